//! XREAD and XREADGROUP: what is new in several streams, waiting for it if need be.

use std::cell::Cell;

use super::range::{write_entry, write_id_and_fields};
use super::visit::Visit;
use super::{GroupName, ids};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Begin, Command, Find, Flags, Group, KeySpec, Run};
use crate::keyspace::{Key, ReadCtx, Wait, WriteCtx};
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::value::Type;
use crate::value::stream::{Delivery, Entries, Id, Stream, StreamEntry};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Stream, "xread", AtLeast(4), Run::Read(xread))
        .docs(
            "[COUNT count:int] [MAXCOUNT maxcount:int] [MAXSIZE maxsize:int] [BLOCK milliseconds:int] \
             STREAMS key... id...",
            "Returns the entries after given ids, and can wait for some.",
        )
        .flags(&[Flags::BLOCKING])
        .keys(&[streams_from(1)]),
    Command::new(Group::Stream, "xreadgroup", AtLeast(7), Run::Write(xreadgroup))
        .docs(
            "GROUP group consumer [COUNT count:int] [MAXCOUNT maxcount:int] [MAXSIZE maxsize:int] \
             [BLOCK milliseconds:int] [CLAIM min-idle-time:int] [NOACK] STREAMS key... id...",
            "Delivers a group's entries to a consumer, and can wait for some.",
        )
        .flags(&[Flags::BLOCKING])
        .keys(&[streams_from(4)])
        .keys_by(keys_of_request),
];

/// How soon, at the least, a waiting CLAIM looks again at a group in which nothing is pending.
const CLAIM_POLL_MS: i64 = 100;

const fn streams_from(index: isize) -> KeySpec {
    let find = Find::Range { last: -1, step: 1, share: 2 };
    KeySpec { begin: Begin::After("STREAMS", index), find, access: Access::READ }
}

/// GROUP may follow other options and name a group or consumer `STREAMS`, which would fool a key spec.
fn keys_of_request(argv: &[&[u8]]) -> Vec<(usize, Access)> {
    let count = Request::read(Args::new("xreadgroup", argv)).map_or(0, |request| request.keys.len());
    (argv.len() - 2 * count..).take(count).map(|position| (position, Access::READ)).collect()
}

/// MAXCOUNT and MAXSIZE, which hold for all the streams together.
#[derive(Default)]
struct Budget {
    most_entries: Option<usize>,
    most_bytes: Option<usize>,
    /// What has been written so far.
    entries: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    fn is_spent(&self) -> bool {
        let has_reached =
            |most: Option<usize>, spent: &Cell<usize>| most.is_some_and(|most| spent.get() >= most);
        has_reached(self.most_entries, &self.entries) || has_reached(self.most_bytes, &self.bytes)
    }

    /// Has `write` write an entry, unless the budget is spent. So the last entry may pass MAXSIZE.
    fn spend(&self, out: &mut Writer, write: impl FnOnce(&mut Writer)) -> Option<()> {
        let start = (!self.is_spent()).then(|| out.mark())?;
        write(out);
        self.entries.update(|entries| entries + 1);
        self.bytes.update(|bytes| bytes + out.since(start).len());
        Some(())
    }
}

#[derive(Default)]
struct Request<'a> {
    count: usize,
    budget: Option<Budget>,
    blocks: bool,
    timeout_ms: Option<i64>,
    /// The names of the group and the consumer.
    reader: Option<(&'a [u8], &'a [u8])>,
    needs_no_ack: bool,
    min_idle_ms: Option<i64>,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn read(mut args: Args<'a>) -> Result<Self, CommandError> {
        let is_for_group = args.name == "xreadgroup";
        let mut request = Self { count: usize::MAX, ..Self::default() };
        loop {
            let word = args.keyword().ok_or(CommandError::Syntax)?;
            match (&*word, args.len()) {
                (b"STREAMS", 1..) => break,
                (b"COUNT", 1..) => request.count = count_or_all(args.integer()?),
                (b"MAXCOUNT", 1..) => {
                    let most = args.integer_in(1.., "MAXCOUNT must be a positive integer")?;
                    request.budget.get_or_insert_default().most_entries = Some(most as usize);
                }
                (b"MAXSIZE", 1..) => {
                    let most = args.integer_in(1.., "MAXSIZE must be a positive integer")?;
                    request.budget.get_or_insert_default().most_bytes = Some(most as usize);
                }
                (b"BLOCK", 1..) => (request.blocks, request.timeout_ms) = (true, args.timeout_in_ms()?),
                (b"CLAIM", 1..) | (b"GROUP", 2..) | (b"NOACK", _) if !is_for_group => {
                    return Err(CommandError::text(format_args!(
                        "ERR The {} option is only supported by XREADGROUP. You called XREAD instead.",
                        word.escape_ascii()
                    )));
                }
                (b"CLAIM", 1..) => {
                    match args.integer_in(.., "min-idle-time is not an integer or out of range")? {
                        ..0 => return Err(CommandError::Err("min-idle-time must be a positive integer")),
                        min_idle_ms => request.min_idle_ms = Some(min_idle_ms),
                    }
                }
                (b"GROUP", 2..) => request.reader = Some((args.bytes()?, args.bytes()?)),
                (b"NOACK", _) => request.needs_no_ack = true,
                _ => return Err(CommandError::Syntax),
            }
        }
        if args.len() % 2 == 1 {
            return Err(CommandError::text(format_args!(
                "ERR Unbalanced '{}' list of streams: for each stream key an {} must be specified.",
                args.name,
                if is_for_group { "ID or '>'" } else { "ID, '+', or '$'" }
            )));
        }
        if let Some(most) = request.budget.as_ref().and_then(|budget| budget.most_entries) {
            if (most + 1..usize::MAX).contains(&request.count) {
                return Err(CommandError::Err("MAXCOUNT must be greater than or equal to COUNT"));
            }
            request.count = request.count.min(most);
        }
        (request.keys, request.ids) = args.rest().split_at(args.len() / 2);
        Ok(request)
    }

    fn streams(&self) -> impl Iterator<Item = (Key<'a>, &'a [u8])> {
        self.keys.iter().zip(self.ids).map(|(key, &id)| (Key::new(key), id))
    }

    /// Has `write` write entries for as long as COUNT and the budget allow, and counts them.
    fn write_entries<T>(
        &self,
        out: &mut Writer,
        entries: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Writer, T),
    ) -> usize {
        let entries = entries.into_iter().take(self.count);
        match &self.budget {
            None => entries.map(|entry| write(out, entry)).count(),
            Some(budget) => entries.map_while(|entry| budget.spend(out, |out| write(out, entry))).count(),
        }
    }

    /// Answers with the streams for which `write` writes entries and returns true. Returns whether any did.
    fn write_streams(
        &self,
        out: &mut Writer,
        mut write: impl FnMut(&mut Writer, Key<'a>, &'a [u8]) -> Result<bool, CommandError>,
    ) -> Result<bool, CommandError> {
        let (start, mut served, mut outcome) = (out.mark(), 0, Ok(()));
        out.counted(if out.is_resp3() { Aggregate::Map } else { Aggregate::Array }, |out| {
            outcome = self.streams().try_for_each(|(key, id)| {
                let before = out.mark();
                if !out.is_resp3() {
                    out.array(2);
                }
                out.bulk(key.bytes);
                write(out, key, id).map(|is_served| if is_served { served += 1 } else { out.rewind(before) })
            });
            served
        });
        if served == 0 {
            out.rewind(start);
            out.null_array();
        }
        outcome.map(|()| served > 0)
    }
}

/// A COUNT for which zero or less means no limit.
pub fn count_or_all(count: i64) -> usize {
    if count > 0 { count as usize } else { usize::MAX }
}

/// Writes an array through `write`, and returns whether it has any element.
fn write_some(out: &mut Writer, write: impl FnOnce(&mut Writer) -> usize) -> bool {
    let mut len = 0;
    out.counted(Aggregate::Array, |out| {
        len = write(out);
        len
    });
    len > 0
}

fn xread(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    let request = Request::read(args)?;
    let (patience, mut is_short, mut is_served) = (cx.patience(), Ok(()), false);
    let replied = reply.try_with(|out| {
        let outcome = request.write_streams(out, |out, key, id| {
            let entries = cx.get::<Stream>(key)?.map(Stream::entries);
            let (after, Some(entries)) = (last_seen_id(id, entries)?, entries) else { return Ok(false) };
            // A long command cannot go on to wait.
            if is_short.is_ok() && !request.blocks && request.budget.is_none() {
                let bytes = || entries.bytes_in(&(after..=Id::MAX), request.count);
                is_short = patience.check_elements(request.count.min(entries.len()), bytes);
            }
            // The other keys are still looked up, as only here does that count as a use, a hit or a miss.
            Ok(is_short.is_ok()
                && write_some(out, |out| request.write_entries(out, entries.after(after), write_entry)))
        });
        outcome.map(|any| is_served = any)
    })?;
    is_short?;
    if is_served || !request.blocks {
        return Ok(replied);
    }
    // `$` means the end as it is now, not as it will be when the command runs again.
    let mut argv: Vec<Box<[u8]>> = args.argv().iter().map(|&word| word.into()).collect();
    let ids = &mut argv[args.argv().len() - request.ids.len()..];
    for ((key, id), pinned) in request.streams().zip(ids).filter(|((_, id), _)| *id == b"$") {
        *pinned = last_seen_id(id, cx.get::<Stream>(key)?.map(Stream::entries))?.text().as_ref().into();
    }
    let wait = Wait { rerun_as: Some(argv), ..Wait::new(request.keys, Type::Stream, request.timeout_ms) };
    Ok(cx.wait_for(wait, replied))
}

fn last_seen_id(text: &[u8], entries: Option<&Entries>) -> Result<Id, CommandError> {
    match text {
        b"$" => Ok(entries.map_or(Id::MIN, Entries::last_id)),
        b"+" => {
            Ok(entries.and_then(|entries| entries.iter().next_back()?.id.predecessor()).unwrap_or(Id::MIN))
        }
        b">" => Err(CommandError::Err(
            "The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
        )),
        _ => ids::parse(text),
    }
}

fn xreadgroup(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    let request = Request::read(args)?;
    let (name, consumer) = request.reader.ok_or(CommandError::Err("Missing GROUP option for XREADGROUP"))?;
    let missing =
        |key: Key| GroupName { key: key.bytes, name }.missing_in(" in XREADGROUP with GROUP option");
    // Nothing may fail once the first stream has delivered.
    for (key, id) in request.streams() {
        cx.get::<Stream>(key)?.and_then(|stream| stream.group(name)).ok_or_else(|| missing(key))?;
        history_start(id)?;
    }
    let (mut is_served, mut retry_at_ms) = (false, None);
    let replied = reply.try_with(|out| {
        let outcome = request.write_streams(out, |out, key, id| {
            if request.budget.as_ref().is_some_and(Budget::is_spent) {
                return Ok(false);
            }
            let history_start = history_start(id)?;
            let any = cx.update(key, |stream: &mut Stream, scope| {
                let group = GroupName { key: key.bytes, name };
                let mut visit = Visit::begin(stream, scope, group, consumer).ok_or_else(|| missing(key))?;
                let any = write_some(out, |out| match history_start {
                    Some(start) => write_history(out, &mut visit, start, &request),
                    None => write_new(out, &mut visit, &request),
                });
                if let Some(min_idle_ms) = request.min_idle_ms.filter(|_| !any) {
                    retry_at_ms =
                        retry_at_ms.into_iter().chain([next_claim_ms(&mut visit, min_idle_ms)]).min();
                }
                Ok(visit.finish(any))
            })?;
            Ok(any == Some(true) || history_start.is_some())
        });
        outcome.map(|any| is_served = any)
    })?;
    if is_served || !request.blocks {
        return Ok(replied);
    }
    let wait = Wait::new(request.keys, Type::Stream, request.timeout_ms);
    Ok(cx.wait_for(Wait { retry_at_ms, wakes_on_loss: true, ..wait }, replied))
}

/// Where a consumer wants to read its own pending entries from, or `None` if it wants new ones.
fn history_start(text: &[u8]) -> Result<Option<Id>, CommandError> {
    match text {
        b">" => Ok(None),
        b"$" | b"+" => Err(CommandError::text(format_args!(
            "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of this \
             consumer by specifying a proper ID, or use the > ID to get new messages. The {0} ID would just \
             return an empty result set.",
            text.escape_ascii()
        ))),
        _ => ids::parse(text).map(Id::successor),
    }
}

fn write_history(out: &mut Writer, visit: &mut Visit, start: Id, request: &Request) -> usize {
    let own: Vec<_> =
        visit.group.pending_of(visit.group.consumer(visit.consumer), start).take(request.count).collect();
    request.write_entries(out, own, |out, (id, delivery)| {
        if let Some(entry) = visit.entries.get(id) {
            write_entry(out, entry);
            visit.redeliver(id, delivery.next_count());
        } else {
            out.array(2);
            out.bulk(&id.text());
            out.null_array();
        }
    })
}

/// Delivers what CLAIM allows, and then what the group has not read.
fn write_new(out: &mut Writer, visit: &mut Visit, request: &Request) -> usize {
    let claimed = request.min_idle_ms.map_or(0, |min_idle_ms| write_idle(out, visit, min_idle_ms, request));
    let entries = visit.entries;
    let unread = entries.after(visit.group.last_delivered_id).take(request.count - claimed);
    let delivered = request.write_entries(out, unread, |out, entry| {
        visit.group.advance(entry.id, entries);
        if !request.needs_no_ack {
            visit.deliver(entry.id, 1);
        }
        match request.min_idle_ms {
            Some(_) => write_with_history(out, entry, 0, 0),
            None => write_entry(out, entry),
        }
    });
    claimed + delivered
}

fn write_idle(out: &mut Writer, visit: &mut Visit, min_idle_ms: i64, request: &Request) -> usize {
    let now_ms = visit.now_ms;
    let entries = visit.entries;
    let idle = by_age(visit).take_while(|(_, delivery)| delivery.idle_ms(now_ms) >= min_idle_ms);
    let idle: Vec<_> =
        idle.filter_map(|(id, delivery)| Some((entries.get(id)?, delivery))).take(request.count).collect();
    request.write_entries(out, idle, |out, (entry, delivery)| {
        write_with_history(out, entry, delivery.idle_ms(now_ms), delivery.count);
        visit.deliver(entry.id, delivery.next_count());
    })
}

/// The pending entries, longest idle first. The first is still in the stream.
fn by_age(visit: &mut Visit) -> impl Iterator<Item = (Id, Delivery)> {
    let entries = visit.entries;
    let floor = if entries.is_empty() { entries.last_id() } else { entries.first_id() };
    visit.group.pending_by_age(floor, |id| entries.get(id).is_some())
}

/// The earliest time at which an entry can have been idle for long enough.
fn next_claim_ms(visit: &mut Visit, min_idle_ms: i64) -> i64 {
    let if_none_is_pending = visit.now_ms.saturating_add(min_idle_ms.max(CLAIM_POLL_MS));
    by_age(visit).next().map_or(if_none_is_pending, |(_, oldest)| oldest.time_ms.saturating_add(min_idle_ms))
}

fn write_with_history(out: &mut Writer, entry: StreamEntry, idle_ms: i64, deliveries: u64) {
    out.array(4);
    write_id_and_fields(out, entry);
    out.integer(idle_ms);
    out.integer(deliveries as i64);
}
