//! Commands on arrays.

mod aggregate;
mod grep;
mod read;
mod regex;
mod write;

use std::ops::{ControlFlow, RangeInclusive};

use crate::command::{Access, Answer, Args, Arity, Command, Group, KeySpec, Run};
use crate::keyspace::{Key, Patience, ReadCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::text::parse_integer;
use crate::value::array::{Element, MAX_INDEX};
use crate::value::sorted_set::Direction;
use crate::value::{Array, Collection, PrefetchHint};

pub const COMMANDS: &[&[Command]] = &[aggregate::COMMANDS, grep::COMMANDS, read::COMMANDS, write::COMMANDS];

const BAD_INDEX: CommandError = CommandError::Err("invalid array index");

const fn reading(
    name: &'static str,
    arity: Arity,
    handler: fn(&mut ReadCtx, Args, Reply) -> Answer,
) -> Command {
    Command::new(Group::Array, name, arity, Run::Read(handler))
        .keys(const { &[KeySpec::at(1, Access::READ)] })
}

fn first_index<'a>(args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
    Ok(PrefetchHint::Index(next_index(args)? as i64, Direction::Ascending))
}

/// As C's `strtoull`, which also takes spaces, a sign and zeros in front.
#[inline]
fn parse_unsigned(text: &[u8]) -> Option<u64> {
    match parse_integer(text) {
        Some(integer) => integer.try_into().ok(),
        None => str::from_utf8(text.trim_ascii_start()).ok()?.parse::<i128>().ok()?.try_into().ok(),
    }
}

#[inline]
fn next_index(args: &mut Args) -> Result<u64, CommandError> {
    args.parsed(|text| parse_unsigned(text).filter(|&index| index <= MAX_INDEX), BAD_INDEX)
}

fn next_limit(args: &mut Args) -> Result<usize, CommandError> {
    let limit = usize::try_from(args.integer()?).ok().filter(|&limit| limit > 0);
    limit.ok_or(CommandError::Err("LIMIT must be positive"))
}

/// The indexes from one to another, both included, in either direction.
#[derive(Clone, Copy)]
struct Stretch {
    from: u64,
    to: u64,
}

impl Stretch {
    #[inline]
    fn parse(args: &mut Args) -> Result<Self, CommandError> {
        Ok(Self { from: next_index(args)?, to: next_index(args)? })
    }

    #[inline]
    fn ascending(self) -> RangeInclusive<u64> {
        self.from.min(self.to)..=self.from.max(self.to)
    }

    /// The array at `key`, unless it is too long a job to visit up to `most` of its elements in this stretch.
    #[inline]
    fn open<'c>(self, cx: &'c mut ReadCtx, key: Key, most: usize) -> Result<Option<&'c Array>, CommandError> {
        self.open_with(cx.patience(), cx, key, most)
    }

    fn open_with<'c>(
        self,
        patience: Patience,
        cx: &'c mut ReadCtx,
        key: Key,
        most: usize,
    ) -> Result<Option<&'c Array>, CommandError> {
        let most = most.min(self.len() as usize);
        let Some(array) = cx.get::<Array>(key)? else { return Ok(None) };
        patience.check_elements(most.min(array.len()), || array.bytes_in(self.ascending(), most))?;
        Ok(Some(array))
    }

    fn len(self) -> u64 {
        self.from.abs_diff(self.to) + 1
    }

    /// Visits its elements in its direction, until `visit` has returned true `limit` times. Returns how often.
    #[inline]
    fn walk(self, array: Option<&Array>, limit: usize, mut visit: impl FnMut(u64, Element) -> bool) -> usize {
        let Some(mut elements) = array.map(|array| array.range(self.ascending())) else { return 0 };
        let mut count = 0;
        let step = |(), (index, element)| {
            count += usize::from(visit(index, element));
            if count < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        _ = if self.from <= self.to { elements.try_fold((), step) } else { elements.try_rfold((), step) };
        count
    }
}

/// An index or a length may be too large for an integer reply.
#[inline]
fn write_unsigned(out: &mut Writer, number: u64) {
    match number.try_into() {
        Ok(integer) => out.integer(integer),
        Err(_) => out.big_number(itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[inline]
fn write_element(out: &mut Writer, element: Option<Element>) {
    match element {
        Some(Element::Integer(integer)) => out.bulk_integer(integer),
        Some(element) => element.with_bytes(|text| out.bulk(text)),
        None => out.null(),
    }
}

#[inline]
fn write_pair(out: &mut Writer, index: u64, element: Element) {
    out.array(2);
    write_unsigned(out, index);
    write_element(out, Some(element));
}
