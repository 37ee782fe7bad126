//! The sorted-set commands.

mod add;
mod combine;
mod lookup;
mod pop;
mod range;
mod rank;
mod remove;
mod scores;
mod selection;
mod settings;
mod sums;
mod transfer;

pub use self::scores::{record_zadd, write_score};
use super::set::write_name;
use super::{Args, Arity, Command, Group, Run};
use crate::collections::Hashed;
use crate::keyspace::{Dialect, ReadCtx};
use crate::resp::{CommandError, Writer};
use crate::value::Member;
use crate::value::sorted_set::Score;

pub const COMMANDS: &[&[Command]] = &[
    add::COMMANDS,
    combine::COMMANDS,
    lookup::COMMANDS,
    pop::COMMANDS,
    range::COMMANDS,
    rank::COMMANDS,
    remove::COMMANDS,
    settings::COMMANDS,
    sums::COMMANDS,
    transfer::COMMANDS,
];

/// How many members of one request are fetched together.
const LOOKAHEAD: usize = 16;

const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::SortedSet, name, arity, run)
}

/// For a request that is logged as it came. Valkey reads no hexadecimal score, and no bound that starts with a space.
#[inline]
pub fn require_plain_numbers<'a>(
    cx: &mut ReadCtx,
    numbers: impl IntoIterator<Item = &'a &'a [u8]>,
) -> Result<(), CommandError> {
    let is_odd = |text: &&[u8]| {
        matches!(
            text.strip_prefix(b"(").unwrap_or(text),
            [..=b' ', ..] | [b'0', b'x' | b'X', ..] | [b'+' | b'-', b'0', b'x' | b'X', ..]
        )
    };
    if numbers.into_iter().any(is_odd) { cx.require(Dialect::Redis) } else { Ok(()) }
}

/// Hashes the remaining arguments a few at a time, so that `visit` can fetch those members together.
#[inline]
fn in_batches<'a>(mut args: Args<'a>, mut visit: impl FnMut(&[Hashed<'a>])) {
    while let Ok(first) = args.member() {
        let (mut batch, mut len) = ([first; LOOKAHEAD], 1);
        while len < LOOKAHEAD
            && let Ok(name) = args.member()
        {
            batch[len] = name;
            len += 1;
        }
        visit(&batch[..len]);
    }
}

#[inline]
fn write_members<'a>(
    out: &mut Writer,
    members: impl ExactSizeIterator<Item = (impl Into<Member<'a>>, Score)>,
    with_scores: bool,
) {
    if !with_scores {
        out.array(members.len());
        return members.for_each(|(name, _)| write_name(out, name.into()));
    }
    out.pairs(members.len());
    for member in members {
        out.pair();
        write_member(out, member);
    }
}

/// Pairs that are nested in RESP2 too.
fn write_nested<'a>(
    out: &mut Writer,
    members: impl ExactSizeIterator<Item = (impl Into<Member<'a>>, Score)>,
) {
    out.array(members.len());
    for member in members {
        out.array(2);
        write_member(out, member);
    }
}

#[inline(always)]
fn write_member<'a>(out: &mut Writer, (name, score): (impl Into<Member<'a>>, Score)) {
    write_name(out, name.into());
    write_score(out, score);
}
