//! Ranks: of one member, and of each member on a page.

use std::ops::Range;

use super::command;
use super::scores::write_score;
use crate::command::Arity::AtLeast;
use crate::command::entry::Lookahead;
use crate::command::set::write_name;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Key, ReadCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::sorted_set::Direction::{self, Ascending, Descending};
use crate::value::sorted_set::algebra::rank_among;
use crate::value::sorted_set::{SortedSet, Ties};
use crate::value::{Collection, PrefetchHint, Readable};

const READS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const RANK: Lookahead = |args| Ok(PrefetchHint::Rank(args.member()?));

pub const COMMANDS: &[Command] = &[
    ranker("zrank", Run::Read(|cx, args, reply| rank(cx, args, reply, Ascending)))
        .docs(RANK_SYNTAX, "Returns a member's rank, counted from the lowest score."),
    ranker("zrevrank", Run::Read(|cx, args, reply| rank(cx, args, reply, Descending)))
        .docs(RANK_SYNTAX, "Returns a member's rank, counted from the highest score."),
    command("zaround", AtLeast(5), Run::Read(zaround))
        .docs(
            "key member before:int after:int [REV] [TIES <SHARED | DENSE>]",
            "Returns a member and its neighbours, with their scores and ranks.",
        )
        .flags(&[Flags::LIGHT])
        .keys(READS)
        .lookahead(RANK),
];

const RANK_SYNTAX: &str = "key member [WITHSCORE] [TIES <SHARED | DENSE>] [AMONG other:key]";

/// AMONG has no key spec. With one, cluster clients would ask the server for the keys of every plain ZRANK.
const fn ranker(name: &'static str, run: Run) -> Command {
    command(name, AtLeast(3), run).flags(&[Flags::FAST]).keys(READS).lookahead(RANK).keys_by(|argv| {
        let other = (4..argv.len()).find(|&position| argv[position - 1].eq_ignore_ascii_case(b"AMONG"));
        [1].into_iter().chain(other).map(|position| (position, Access::READ)).collect()
    })
}

/// The word after TIES.
pub fn take_ties(args: &mut Args) -> Result<Ties, CommandError> {
    match args.keyword().as_deref() {
        Some(b"SHARED") => Ok(Ties::Shared),
        Some(b"DENSE") => Ok(Ties::Dense),
        _ => Err(CommandError::Syntax),
    }
}

/// Triples of member, score and rank, which are nested in RESP2 too.
pub fn write_ranked(
    out: &mut Writer,
    set: &SortedSet,
    ranks: Range<usize>,
    ties: Option<Ties>,
    direction: Direction,
) {
    out.array(ranks.len());
    for (name, score, rank) in set.ranked(ranks, ties, direction) {
        out.array(3);
        write_name(out, name);
        write_score(out, score);
        out.count(rank);
    }
}

#[derive(Default)]
struct Options<'a> {
    with_score: bool,
    ties: Option<Ties>,
    among: Option<&'a [u8]>,
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(mut args: Args<'a>) -> Result<Self, CommandError> {
        let (words, mut options) = (args.len(), Self::default());
        while let Some(word) = args.keyword() {
            match (&*word, options.ties, options.among) {
                (b"WITHSCORE", ..) if !options.with_score => options.with_score = true,
                (b"TIES", None, _) => options.ties = Some(take_ties(&mut args)?),
                (b"AMONG", _, None) => options.among = Some(args.bytes()?),
                (_, None, None) if words > 1 => return Err(CommandError::Arity(args.name)),
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(options)
    }
}

fn rank(cx: &mut ReadCtx, mut args: Args, reply: Reply, direction: Direction) -> Answer {
    let (key, name, Options { with_score, ties, among }) =
        (args.key()?, args.member()?, Options::parse(args)?);
    let found = match among {
        None => cx.get::<SortedSet>(key)?.and_then(|set| set.tied_rank(name, ties, direction)),
        Some(other) => {
            let values = cx.values(&[key, Key::new(other)]);
            let set =
                values[0].map(|value| SortedSet::of(value).ok_or(CommandError::WrongType)).transpose()?;
            let other = super::combine::operand(values[1])?;
            set.and_then(|set| rank_among(set, name, ties, direction, other))
        }
    };
    Ok(match (found, with_score) {
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.count(rank),
        (Some((rank, score)), true) => reply.with(|out| {
            out.array(2);
            out.count(rank);
            write_score(out, score);
        }),
    })
}

fn zaround(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, before, after) = (args.key()?, args.member()?, args.count()?, args.count()?);
    let (mut direction, mut ties) = (Ascending, None);
    while let Some(word) = args.keyword() {
        match &*word {
            b"REV" if direction == Ascending => direction = Descending,
            b"TIES" if ties.is_none() => ties = Some(take_ties(&mut args)?),
            _ => return Err(CommandError::Syntax),
        }
    }
    let patience = cx.patience();
    let found = cx.get::<SortedSet>(key)?.and_then(|set| Some((set, set.rank(name, direction)?.0)));
    let Some((set, rank)) = found else { return Ok(reply.with(|out| out.array(0))) };
    let before = before.min(rank);
    let ranks = direction.window(0..set.len(), rank - before, before + 1 + after);
    patience.check_part(set, ranks.len())?;
    Ok(reply.with(|out| write_ranked(out, set, ranks, ties, direction)))
}
