//! Moving pending entries to another consumer.

use super::range::write_entry;
use super::visit::Visit;
use super::{GroupName, ids, read_and_update, unrecognized_option};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::WriteCtx;
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::value::stream::{Delivery, Id, StreamEntry};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Stream, "xclaim", AtLeast(6), Run::Write(xclaim))
        .docs(
            "key group consumer min-idle-time id... [IDLE ms:int] [TIME unix-time-milliseconds:time] \
             [RETRYCOUNT count:int] [FORCE] [JUSTID] [LASTID lastid]",
            "Gives pending entries to a consumer, if they have been idle long enough.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    Command::new(Group::Stream, "xautoclaim", AtLeast(6), Run::Write(xautoclaim))
        .docs(
            "key group consumer min-idle-time start [COUNT count:int] [JUSTID]",
            "Gives a consumer the next pending entries that have been idle long enough.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
];

/// How many pending entries XAUTOCLAIM looks at for each that it may claim.
const ATTEMPTS_PER_CLAIM: usize = 10;

#[derive(Default)]
struct Claim {
    min_idle_ms: i64,
    time_ms: Option<i64>,
    deliveries: Option<u64>,
    is_forced: bool,
    wants_only_ids: bool,
    last_id: Id,
}

impl Claim {
    fn read_options(&mut self, mut args: Args, now_ms: i64) -> Result<(), CommandError> {
        while let Some(word) = args.keyword() {
            match (&*word, args.len()) {
                (b"FORCE", _) => self.is_forced = true,
                (b"JUSTID", _) => self.wants_only_ids = true,
                (b"IDLE", 1..) => {
                    self.time_ms =
                        now_ms.checked_sub(args.integer_in(.., "Invalid IDLE option argument for XCLAIM")?);
                }
                (b"TIME", 1..) => {
                    self.time_ms = Some(args.integer_in(.., "Invalid TIME option argument for XCLAIM")?)
                }
                (b"RETRYCOUNT", 1..) => {
                    self.deliveries =
                        args.integer_in(.., "Invalid RETRYCOUNT option argument for XCLAIM")?.try_into().ok();
                }
                (b"LASTID", 1..) => self.last_id = ids::parse(args.bytes()?)?,
                _ => return Err(unrecognized_option("XCLAIM", word.as_sent)),
            }
        }
        Ok(())
    }

    /// Returns whether the entry was claimed.
    fn try_take(&self, out: &mut Writer, visit: &mut Visit, id: Id) -> bool {
        let Some(entry) = visit.entries.get(id) else {
            visit.drop_deleted(id);
            return false;
        };
        match visit.group.delivery(id) {
            Some(last) if last.is_stale(self.min_idle_ms, visit.now_ms) => {
                self.take(out, visit, entry, last.count)
            }
            None if self.is_forced => self.take(out, visit, entry, 1),
            _ => return false,
        }
        true
    }

    fn take(&self, out: &mut Writer, visit: &mut Visit, entry: StreamEntry, deliveries: u64) {
        let counted = deliveries.saturating_add(u64::from(!self.wants_only_ids)).min(Delivery::MAX_COUNT);
        visit.deliver(entry.id, self.deliveries.unwrap_or(counted));
        if self.wants_only_ids { out.bulk(&entry.id.text()) } else { write_entry(out, entry) }
    }
}

fn xclaim(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let (group, consumer) = (GroupName { key: key.bytes, name: args.bytes()? }, args.bytes()?);
    let replied = read_and_update(cx, key, |stream, scope| {
        stream.group(group.name).ok_or_else(|| group.missing())?;
        let min_idle_ms = args.integer_in(.., "Invalid min-idle-time argument for XCLAIM")?;
        let ids: Vec<Id> = args.rest().iter().map_while(|text| ids::parse(text).ok()).collect();
        args.take(ids.len())?;
        let mut claim = Claim { min_idle_ms, ..Claim::default() };
        claim.read_options(args, scope.now_ms())?;

        let mut visit = Visit::begin(stream, scope, group, consumer).ok_or_else(|| group.missing())?;
        // A client's clock may be ahead, which is no reason to fail.
        visit.delivery_ms = claim.time_ms.filter(|ms| (0..visit.now_ms).contains(ms)).unwrap_or(visit.now_ms);
        visit.group.last_delivered_id = visit.group.last_delivered_id.max(claim.last_id);
        let write = |out: &mut Writer| ids.iter().filter(|&&id| claim.try_take(out, &mut visit, id)).count();
        let replied = reply.with(|out| out.counted(Aggregate::Array, write));
        Ok(visit.finish(replied))
    })?;
    replied.ok_or_else(|| group.missing())
}

fn xautoclaim(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let (group, consumer) = (GroupName { key: key.bytes, name: args.bytes()? }, args.bytes()?);
    let min_idle_ms = args.integer_in(.., "Invalid min-idle-time argument for XAUTOCLAIM")?;
    let start = ids::parse_start(args.bytes()?)?;
    let (mut claim, mut count) = (Claim { min_idle_ms, ..Claim::default() }, 100);
    while let Some(word) = args.keyword() {
        match (&*word, args.len()) {
            (b"COUNT", 1..) => count = args.integer_in(1..=i64::MAX / 16, "COUNT must be > 0")? as usize,
            (b"JUSTID", _) => claim.wants_only_ids = true,
            _ => return Err(CommandError::Syntax),
        }
    }
    let replied = read_and_update(cx, key, |stream, scope| {
        let mut visit = Visit::begin(stream, scope, group, consumer).ok_or_else(|| group.missing())?;
        let Page { stale, deleted, next } = Page::find(&visit, start, count, claim.min_idle_ms);
        let replied = reply.with(|out| {
            out.array(3);
            out.bulk(&next.text());
            out.array(stale.len());
            stale.into_iter().for_each(|(entry, deliveries)| claim.take(out, &mut visit, entry, deliveries));
            out.bulks(deleted.iter().map(|id| id.text()));
        });
        deleted.into_iter().for_each(|id| visit.drop_deleted(id));
        Ok(visit.finish(replied))
    })?;
    replied.ok_or_else(|| group.missing())
}

/// What XAUTOCLAIM finds in a stretch of the pending list.
struct Page<'a> {
    /// With their counts of deliveries.
    stale: Vec<(StreamEntry<'a>, u64)>,
    deleted: Vec<Id>,
    /// Where the next page starts, or `Id::MIN` at the end.
    next: Id,
}

impl<'a> Page<'a> {
    fn find(visit: &Visit<'a, '_>, start: Id, count: usize, min_idle_ms: i64) -> Self {
        let (mut stale, mut deleted) = (Vec::new(), Vec::new());
        let mut pending = visit.group.pending_from(start);
        for (id, last) in pending.by_ref().take(count * ATTEMPTS_PER_CLAIM) {
            match visit.entries.get(id) {
                Some(entry) if last.is_stale(min_idle_ms, visit.now_ms) => stale.push((entry, last.count)),
                Some(_) => {}
                None => deleted.push(id),
            }
            if stale.len() + deleted.len() == count {
                break;
            }
        }
        Self { stale, deleted, next: pending.next().map_or(Id::MIN, |(id, _)| id) }
    }
}
