//! Sums of scores, and draws that are weighted by score.

use super::command;
use super::scores::write_score;
use super::selection::{By, Selection};
use crate::command::Arity::AtLeast;
use crate::command::sampling::{Draws, random_members};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply};
use crate::value::Collection;
use crate::value::sorted_set::Direction::{Ascending, Descending};
use crate::value::sorted_set::{Lottery, ScoreKind, SortedSet};

const READS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];

pub const COMMANDS: &[Command] = &[
    command("zsum", AtLeast(4), Run::Read(zsum))
        .docs("key start stop [BYSCORE] [REV]", "Adds up the scores in a range of indexes or scores.")
        .flags(&[Flags::FAST])
        .keys(READS),
    command("zrandmember", AtLeast(2), Run::Read(zrandmember))
        .docs(
            "key [count:int [WITHSCORES] [WEIGHTED]]",
            "Draws members at random, evenly or by their scores: distinct ones, or for a negative count any.",
        )
        .keys(READS),
];

fn zsum(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let (mut by, mut direction) = (By::Index, Ascending);
    while let Some(word) = args.keyword() {
        match &*word {
            b"BYSCORE" if by == By::Index => by = By::Score,
            b"REV" if direction == Ascending => direction = Descending,
            _ => return Err(CommandError::Syntax),
        }
    }
    let (selection, empty) = (Selection::parse_from_to(by, from, to, direction)?, SortedSet::default());
    let set = cx.get(key)?.unwrap_or(&empty);
    let sum =
        set.sum(selection.ranks(set, direction)?).ok_or(CommandError::Err(match set.settings().scores {
            ScoreKind::Double => "the sum is not a number (NaN)",
            ScoreKind::Int64 => "the sum would overflow",
        }))?;
    Ok(reply.with(|out| write_score(out, sum)))
}

fn zrandmember(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if !args.rest().iter().skip(2).any(|word| word.eq_ignore_ascii_case(b"WEIGHTED")) {
        return random_members::<SortedSet>(cx, args, reply);
    }
    let (key, draws, mut rng) = (args.key()?, Draws::parse::<SortedSet>(args, Some("WEIGHTED"))?, cx.rng());
    let patience = cx.patience();
    let Some(set) = cx.get::<SortedSet>(key)? else { return Ok(reply.with(|out| out.array(0))) };
    patience.check_part(set, if draws.may_repeat { draws.count } else { draws.count.min(set.len()) })?;
    if draws.count == 1
        && let Some(winner) = set.try_weighted_draw(&mut rng)
    {
        return reply.try_with(|out| draws.write::<SortedSet>(out, 1, std::iter::once(winner)));
    }
    let mut lottery = Lottery::new(set, draws.count)
        .ok_or(CommandError::Err("the scores have no finite total to draw by"))?;
    let entrants = lottery.entrants();
    // The last winner need not be taken out, and often is the only one.
    let drawn = (1..=draws.count).map_while(|turn| {
        let is_left_in = draws.may_repeat || turn == draws.count;
        if is_left_in { lottery.draw(&mut rng) } else { lottery.take(&mut rng) }
    });
    reply.try_with(|out| draws.write::<SortedSet>(out, entrants, drawn))
}
