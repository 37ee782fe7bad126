//! DEBUG: the few subcommands that mean the same in Zest, for tests of applications and of failover.

use std::time::Duration;

use tracing::warn;

use super::Handler;
use crate::cluster::Cluster;
use crate::collections::Hashed;
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Group};
use crate::durability::{Durability, Source};
use crate::executor::{Call, NO_CLUSTER};
use crate::keyspace::{Event, Expiry};
use crate::node::Node;
use crate::persistence::digest;
use crate::persistence::rdb::payload;
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<Handler>] =
    &[Command::<Handler>::admin(Group::Server, "debug", AtLeast(2), debug)
        .docs("subcommand [argument]...", "Aids for testing. Needs enable-debug-command.")];

const NOT_ALLOWED: &str = "DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you can \
    run it from a local connection, otherwise you need to set this option in the configuration file, and then \
    restart the server.";

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> ...]. The subcommands are:",
    "CLUSTERLINK KILL <TO | FROM | ALL> <node | ALL>",
    "    Closes links of the cluster bus.",
    "DIGEST",
    "    Gives a fingerprint of all the data, to compare with another Zest's.",
    "DIGEST-VALUE [key]...",
    "    Gives a fingerprint of each value.",
    "DROP-CLUSTER-PACKET-FILTER kind",
    "    Ignores the bus's messages of one kind, or with -1 none.",
    "INTERNAL_SECRET",
    "    Gives a checksum of the cluster's secret.",
    "LOADAOF",
    "    Replaces the data with what the append log holds.",
    "LOG message",
    "    Writes a line to the server's log.",
    "OBJECT key",
    "    Shows how a key is stored.",
    "POPULATE count [prefix [size]]",
    "    Adds the strings key:0, key:1 and so on, where they are missing.",
    "RELOAD [NOSAVE]",
    "    Saves a snapshot, unless told not to, and replaces the data with what it holds.",
    "SET-ACTIVE-EXPIRE <0 | 1>",
    "    Stops or resumes the removal of expired keys that no command meets.",
    "SLEEP seconds",
    "    Holds the whole server up.",
];

fn debug(node: &mut Node, call: Call, mut args: Args, reply: Reply) -> Answer {
    if !node.config.enable_debug_command.allows(node.executor.clients()[call.id].peer().is_local) {
        return Err(CommandError::Err(NOT_ALLOWED));
    }
    if let Some(answer) = Cluster::debug_subcommand(&mut args) {
        return answer(node.cluster().ok_or(NO_CLUSTER)?, args, reply);
    }
    match (args.keyword().as_deref().unwrap_or_default(), args.len()) {
        (b"HELP", 0) => {
            return Ok(reply.with(|out| {
                out.array(HELP.len());
                HELP.iter().for_each(|line| out.status(line));
            }));
        }
        (b"DIGEST", 0) => return Ok(reply.status(&hex(node.digest(node.time.unix_ms())))),
        (b"DIGEST-VALUE", _) => return digest_values(node, call, args, reply),
        (b"OBJECT", 1) => return object(node, call, args, reply),
        (b"POPULATE", 1..=3) => populate(node, call, args)?,
        (b"LOG", 1) => warn!("DEBUG LOG: {}", args.bytes()?.escape_ascii()),
        (b"LOADAOF", 0) if !node.config.appendonly => return Err(CommandError::Err("appendonly is off")),
        (b"LOADAOF", 0) => reload(node, call, Source::Aof)?,
        (b"RELOAD", 0) => reload(node, call, Source::Snapshot { is_current: true })?,
        (b"RELOAD", 1) if args.eat("NOSAVE") => reload(node, call, Source::Snapshot { is_current: false })?,
        (b"SET-ACTIVE-EXPIRE", 1) => node.executor.set_active_expiry(args.integer()? != 0),
        (b"SLEEP", 1) => node.time.sleep(Duration::try_from_secs_f64(args.float()?).unwrap_or_default()),
        _ => return Err(args.bad_subcommand()),
    }
    Ok(reply.ok())
}

/// A load serves other clients as it goes, so it may not start within another load or a transaction.
fn reload(node: &mut Node, call: Call, source: Source) -> Result<(), CommandError> {
    if node.executor.interruption().is_some() || call.caller.is_nested() {
        return Err(CommandError::Err("the data cannot be reloaded during a load or in a transaction"));
    }
    let (failure, is_log) =
        (|cause| CommandError::text(format_args!("ERR {cause}")), matches!(source, Source::Aof));
    if let Source::Snapshot { is_current: true } = source {
        node.with_data(Durability::save).map_err(|error| failure(error.to_string()))?;
    }
    node.load(source).map(drop).map_err(|cause| {
        // Half of a log is applied by the time that it fails.
        if is_log {
            warn!("Exiting: {cause}");
            node.exit();
        }
        failure(cause)
    })
}

fn populate(node: &mut Node, call: Call, mut args: Args) -> Result<(), CommandError> {
    let (count, prefix) = (args.count()?, args.bytes().unwrap_or(b"key"));
    let size = if args.is_empty() { 0 } else { args.count()?.min(node.config.proto_max_bulk_len) };
    node.executor.check_writable()?;
    let mut cx = node.executor.writer(call);
    for index in 0..count {
        let name = [prefix, format!(":{index}").as_bytes()].concat();
        let mut value = format!("value:{index}").into_bytes();
        if size > 0 {
            value.resize(size, 0);
        }
        let key = Hashed::new(&name);
        if cx.peek(key).is_none() {
            cx.set_string(key, &value, Expiry::Never, Event::string("set"));
            cx.log_as("SET", |record| _ = record.arg(&name).arg(&value));
        }
    }
    Ok(())
}

fn digest_values(node: &mut Node, call: Call, args: Args, reply: Reply) -> Answer {
    let database = &node.keyspace().databases()[node.executor.clients()[call.id].db()];
    Ok(reply.with(|out| {
        out.array(args.len());
        for key in args.rest() {
            let entry = database.get(Hashed::new(key));
            out.status(&hex(entry.and_then(|it| digest::of_value(it, node.time.unix_ms())).unwrap_or(0)));
        }
    }))
}

/// As wide as Redis's, where forty zeros stand for no data.
fn hex(digest: u128) -> String {
    format!("{digest:040x}")
}

fn object(node: &mut Node, call: Call, mut args: Args, reply: Reply) -> Answer {
    let entry = node.keyspace().databases()[node.executor.clients()[call.id].db()]
        .get(args.key()?)
        .ok_or(CommandError::NoSuchKey)?;
    let (encoding, idle_seconds) =
        (entry.encoding(&node.config), entry.usage().idle_seconds(node.time.unix_ms()));
    let last_use = node.time.unix_ms() / 1000 - idle_seconds;
    let stored_bytes = payload::of_value(entry.value(), &node.config).len() - payload::FRAME_BYTES;
    Ok(reply.status(&format!(
        "Value refcount:1 encoding:{encoding} serializedlength:{stored_bytes} lru:{last_use} lru_seconds_idle:{idle_seconds}"
    )))
}
