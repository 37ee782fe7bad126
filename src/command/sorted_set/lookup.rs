//! Reading single members: their scores, and a scan.

use super::scores::{with_text, write_score_or_null};
use super::{command, in_batches};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::entry::Lookahead;
use crate::command::scan::Scan;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::Reply;
use crate::value::sorted_set::SortedSet;
use crate::value::{Collection, PrefetchHint};

const READS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const MEMBER: Lookahead = |args| Ok(PrefetchHint::Member(args.member()?));

pub const COMMANDS: &[Command] = &[
    command("zcard", Exactly(2), Run::Read(zcard))
        .docs("key", "Counts the members of a sorted set.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)]),
    command("zscore", Exactly(3), Run::Read(zscore))
        .docs("key member", "Returns a member's score.")
        .flags(&[Flags::FAST])
        .keys(READS)
        .lookahead(MEMBER),
    command("zmscore", AtLeast(3), Run::Read(zmscore))
        .docs("key member...", "Returns the scores of several members.")
        .flags(&[Flags::FAST])
        .keys(READS)
        .lookahead(MEMBER),
    command("zscan", AtLeast(3), Run::Read(zscan))
        .docs(
            "key cursor:int [MATCH pattern:pattern] [COUNT count:int]",
            "Goes through members and scores, a page a call.",
        )
        .keys(READS),
];

fn zcard(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<SortedSet>(args.key()?)?.map_or(0, SortedSet::len)))
}

fn zscore(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name) = (args.key()?, args.member()?);
    let score = cx.get::<SortedSet>(key)?.and_then(|set| set.score(name));
    Ok(reply.with(|out| write_score_or_null(out, score)))
}

fn zmscore(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let empty = SortedSet::default();
    let set = cx.get::<SortedSet>(args.key()?)?.unwrap_or(&empty);
    Ok(reply.with(|out| {
        out.array(args.len());
        in_batches(args, |names| {
            set.prefetch_all(names.iter().copied().map(PrefetchHint::Member));
            names.iter().for_each(|&name| write_score_or_null(out, set.score(name)));
        });
    }))
}

fn zscan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut scan) = (args.key()?, Scan::start(&mut args)?);
    let Some(set) = cx.get::<SortedSet>(key)? else { return Ok(scan.reply(reply, |_| 0)) };
    scan.read_options(args)?;
    Ok(scan.reply(reply, |page| {
        set.scan(scan.cursor, scan.count, |name, score| {
            if page.offer(name) {
                with_text(score, |text| page.push(text));
            }
        })
    }))
}
