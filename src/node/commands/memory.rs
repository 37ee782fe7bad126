//! MEMORY: the size of one key, and of the whole server.

use super::Handler;
use super::footprint::Footprint;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Group, KeySpec, Run, human};
use crate::executor::Call;
use crate::keyspace::{Database, ReadCtx};
use crate::node::{Node, ProcessMemory};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Server, "memory", "Shows how memory is used."),
    Command::<Handler>::new(Group::Server, "memory|usage", AtLeast(3), Run::Read(usage))
        .docs("key [SAMPLES count:int]", "Returns the bytes that a key and its value take.")
        .keys(&[KeySpec::at(2, Access::RO)]),
    Command::<Handler>::new(Group::Server, "memory|stats", Exactly(2), Run::Server(stats))
        .docs("", "Breaks the server's memory down."),
    Command::<Handler>::new(Group::Server, "memory|doctor", Exactly(2), Run::Server(doctor))
        .docs("", "Points out memory that may be wasted."),
    Command::<Handler>::new(Group::Server, "memory|malloc-stats", Exactly(2), Run::Server(malloc_stats))
        .docs("", "Returns the allocator's totals."),
    Command::<Handler>::new(Group::Server, "memory|purge", Exactly(2), Run::Server(purge))
        .docs("", "Gives free pages back to the system."),
];

/// MEMORY DOCTOR mentions no waste below this.
const NOTABLE_BYTES: usize = 16 << 20;

/// Every value knows its own size, so SAMPLES changes nothing.
fn usage(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    while args.eat("SAMPLES") {
        if args.integer()? < 0 {
            return Err(CommandError::Syntax);
        }
    }
    args.finish()?;
    Ok(match cx.peek(key) {
        Some(entry) => reply.count(entry.memory_bytes()),
        None => reply.null(),
    })
}

fn stats(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    let memory = Footprint::measure(node);
    let keys: usize = node.keyspace().databases().iter().map(Database::len).sum();
    let sizes = [
        ("peak.allocated", memory.peak),
        ("total.allocated", memory.used),
        ("startup.allocated", memory.startup),
        ("replication.backlog", memory.backlog),
        ("clients.slaves", memory.replicas),
        ("clients.normal", memory.clients),
        ("aof.buffer", memory.log_buffer),
        ("overhead.total", memory.overhead()),
        ("keys.count", keys),
        ("keys.bytes-per-key", memory.dataset().checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", memory.dataset()),
        ("allocator.allocated", memory.process.allocated),
        ("allocator.active", memory.process.active),
        ("allocator.resident", memory.process.allocator_resident),
    ];
    let shares =
        [("dataset.percentage", memory.dataset_percent()), ("peak.percentage", memory.peak_percent())];
    let layers = [
        ("allocator-fragmentation.ratio", "allocator-fragmentation.bytes"),
        ("allocator-rss.ratio", "allocator-rss.bytes"),
        ("rss-overhead.ratio", "rss-overhead.bytes"),
        ("fragmentation", "fragmentation.bytes"),
    ];
    Ok(reply.with(|out| {
        out.map(sizes.len() + shares.len() + 2 * layers.len());
        for (name, size) in sizes {
            out.text(name);
            out.count(size);
        }
        for (name, percent) in shares {
            out.text(name);
            out.double(percent);
        }
        for ((ratio_name, bytes_name), (ratio, bytes)) in layers.into_iter().zip(memory.fragmentation()) {
            out.text(ratio_name);
            out.double(ratio);
            out.text(bytes_name);
            out.integer(bytes);
        }
    }))
}

fn doctor(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    let memory = Footprint::measure(node);
    let suspects = [
        (
            memory.process.resident.saturating_sub(memory.used),
            "is resident but not in use. MEMORY PURGE returns whole free pages",
        ),
        (memory.peak - memory.used, "more was in use at the peak. Size the machine for that"),
        (memory.clients, "is in clients' buffers. CLIENT LIST shows whose, and maxmemory-clients bounds it"),
        (memory.replicas, "is waiting to be sent to replicas. Check their links"),
    ];
    let findings: String = suspects
        .iter()
        .filter(|&&(bytes, _)| bytes > NOTABLE_BYTES.max(memory.used / 3))
        .map(|&(bytes, finding)| format!("{} {finding}.\n", human(bytes)))
        .collect();
    Ok(reply.verbatim(if findings.is_empty() {
        b"No notable waste of memory.\n"
    } else {
        findings.as_bytes()
    }))
}

fn malloc_stats(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    let ProcessMemory { allocator, allocated, active, allocator_resident, .. } = node.platform.memory();
    let text =
        format!("{allocator}\nAllocated: {allocated}, active: {active}, resident: {allocator_resident}\n");
    Ok(reply.verbatim(text.as_bytes()))
}

fn purge(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    if node.platform.purge_memory() {
        Ok(reply.ok())
    } else {
        Err(CommandError::Err("Error purging dirty pages"))
    }
}
