//! Reading single members: their scores and ranks, a scan, and random draws.

use super::{command, in_batches, write_score};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::entry::Lookahead;
use crate::command::sampling::random_members;
use crate::command::scan::Scan;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply};
use crate::text::FloatBuffer;
use crate::value::sorted_set::Direction::{self, Ascending, Descending};
use crate::value::sorted_set::{SortedSet, Ties};
use crate::value::{Collection, PrefetchHint};

const READS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const MEMBER: Lookahead = |args| Ok(PrefetchHint::Member(args.member()?));
const RANK: Lookahead = |args| Ok(PrefetchHint::Rank(args.member()?));
const RANK_SYNTAX: &str = "key member [WITHSCORE] [TIES <SHARED | DENSE>]";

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
    command("zrank", AtLeast(3), Run::Read(|cx, args, reply| rank(cx, args, reply, Ascending)))
        .docs(RANK_SYNTAX, "Returns a member's rank, counted from the lowest score.")
        .flags(&[Flags::FAST])
        .keys(READS)
        .lookahead(RANK),
    command("zrevrank", AtLeast(3), Run::Read(|cx, args, reply| rank(cx, args, reply, Descending)))
        .docs(RANK_SYNTAX, "Returns a member's rank, counted from the highest score.")
        .flags(&[Flags::FAST])
        .keys(READS)
        .lookahead(RANK),
    command("zrandmember", AtLeast(2), Run::Read(random_members::<SortedSet>))
        .docs(
            "key [count:int [WITHSCORES]]",
            "Draws members at random: distinct ones, or for a negative count any.",
        )
        .keys(READS),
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
    Ok(reply.with(|out| write_score(out, score)))
}

fn zmscore(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let empty = SortedSet::default();
    let set = cx.get::<SortedSet>(args.key()?)?.unwrap_or(&empty);
    Ok(reply.with(|out| {
        out.array(args.len());
        in_batches(args, |names| {
            set.prefetch_all(names.iter().copied().map(PrefetchHint::Member));
            names.iter().for_each(|&name| write_score(out, set.score(name)));
        });
    }))
}

fn rank(cx: &mut ReadCtx, mut args: Args, reply: Reply, direction: Direction) -> Answer {
    let (key, name, (with_score, ties)) = (args.key()?, args.member()?, rank_options(args)?);
    let found = cx.get::<SortedSet>(key)?.and_then(|set| match ties {
        None => set.rank(name, direction),
        Some(ties) => set.tied_rank(name, ties, direction),
    });
    Ok(match (found, with_score) {
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.count(rank),
        (Some((rank, score)), true) => reply.with(|out| {
            out.array(2);
            out.count(rank);
            out.double(score);
        }),
    })
}

#[inline]
fn rank_options(mut args: Args) -> Result<(bool, Option<Ties>), CommandError> {
    let (words, mut with_score, mut ties) = (args.len(), false, None);
    while let Some(word) = args.keyword() {
        match &*word {
            b"WITHSCORE" if !with_score => with_score = true,
            b"TIES" if ties.is_none() => {
                ties = Some(match args.keyword().as_deref() {
                    Some(b"SHARED") => Ties::Shared,
                    Some(b"DENSE") => Ties::Dense,
                    _ => return Err(CommandError::Syntax),
                });
            }
            _ if words > 1 && ties.is_none() => return Err(CommandError::Arity(args.name)),
            _ => return Err(CommandError::Syntax),
        }
    }
    Ok((with_score, ties))
}

fn zscan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut scan) = (args.key()?, Scan::start(&mut args)?);
    let Some(set) = cx.get::<SortedSet>(key)? else { return Ok(scan.reply(reply, |_| 0)) };
    scan.read_options(args)?;
    Ok(scan.reply(reply, |page| {
        set.scan(scan.cursor, scan.count, |name, score| {
            if page.offer(name) {
                page.push(FloatBuffer::new().format(score));
            }
        })
    }))
}
