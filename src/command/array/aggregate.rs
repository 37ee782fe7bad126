//! AROP: one answer from the elements of a range. Those that are not numbers play no part in arithmetic.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor};

use super::{Stretch, reading};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Keyword};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply};
use crate::text::LongDouble;
use crate::value::array::Element;

pub const COMMANDS: &[Command] = &[reading("arop", AtLeast(5), aggregate).docs(
    "key start:int end:int <SUM | MIN | MAX | AND | OR | XOR | USED | <MATCH value>>",
    "Sums up the elements of a range.",
)];

enum Operation<'a> {
    Sum,
    /// The element that compares so with all others.
    Extreme(Ordering),
    And,
    Or,
    Xor,
    Used,
    Match(Element<'a>),
}

/// Redis works in `long double`. That is done in software here, so it is put off while nothing would be rounded.
#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Double(f64),
    Long(LongDouble),
}

impl Number {
    #[inline]
    fn of(element: Element) -> Option<Self> {
        match element {
            Element::Integer(integer) => Some(Self::Integer(integer)),
            Element::Double(double) => Some(Self::Double(double)),
            Element::Text(text) => LongDouble::parse(text).map(Self::Long),
        }
    }

    fn long(self) -> LongDouble {
        match self {
            Self::Integer(integer) => integer.into(),
            Self::Double(double) => double.into(),
            Self::Long(long) => long,
        }
    }

    /// If a double holds it exactly.
    #[inline]
    fn double(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => (integer.unsigned_abs() < 1 << 53).then_some(integer as f64),
            Self::Double(double) => Some(double),
            Self::Long(_) => None,
        }
    }

    #[inline(always)]
    fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Integer(a), Self::Integer(b)) if let Some(sum) = a.checked_add(b) => *a = sum,
            _ => match self.double().zip(other.double()) {
                Some((a, b)) if (a + b) - a == b && (a + b) - b == a => *self = Self::Double(a + b),
                _ => *self = Self::Long(self.long() + other.long()),
            },
        }
    }

    #[inline(always)]
    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            _ => match self.double().zip(other.double()) {
                Some((a, b)) => a.partial_cmp(&b),
                None => self.long().partial_cmp(&other.long()),
            },
        }
    }

    #[inline]
    fn truncated(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Double(double) if double.abs() < i64::MAX as f64 => Some(double as i64),
            _ => self.long().truncated(),
        }
    }
}

/// As `Iterator::reduce`, but in place: to pass a `Number` along costs more than to add to it.
#[inline(always)]
fn reduce<'a>(
    elements: impl Iterator<Item = Element<'a>>,
    combine: impl Fn(&mut Number, Number),
) -> Option<Number> {
    let mut numbers = elements.filter_map(Number::of);
    let mut result = numbers.next()?;
    numbers.for_each(|number| combine(&mut result, number));
    Some(result)
}

#[inline(always)]
fn bits<'a>(elements: impl Iterator<Item = Element<'a>>, combine: impl Fn(i64, i64) -> i64) -> Option<i64> {
    elements.filter_map(|element| Number::of(element)?.truncated()).reduce(combine)
}

fn parse_operation<'a>(args: &mut Args<'a>) -> Result<Operation<'a>, CommandError> {
    let operation = match &*Keyword::new(args.bytes()?) {
        b"SUM" => Operation::Sum,
        b"MIN" => Operation::Extreme(Ordering::Less),
        b"MAX" => Operation::Extreme(Ordering::Greater),
        b"AND" => Operation::And,
        b"OR" => Operation::Or,
        b"XOR" => Operation::Xor,
        b"USED" => Operation::Used,
        b"MATCH" if args.len() == 1 => Operation::Match(Element::of(args.bytes()?)),
        b"MATCH" => return Err(CommandError::Err("MATCH requires a value argument")),
        _ => return Err(CommandError::Err("unknown operation")),
    };
    if args.is_empty() { Ok(operation) } else { Err(CommandError::Arity(args.name)) }
}

fn aggregate(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, stretch, operation) = (args.key()?, Stretch::parse(&mut args)?, parse_operation(&mut args)?);
    let array = stretch.open(cx, key, usize::MAX)?;
    let elements = array.into_iter().flat_map(|array| array.elements(stretch.ascending()));
    let integer = |reply: Reply, bits| if let Some(bits) = bits { reply.integer(bits) } else { reply.null() };
    let number = match operation {
        Operation::Used => {
            return Ok(reply.count(array.map_or(0, |array| array.count_in(stretch.ascending()))));
        }
        Operation::Match(wanted) => return Ok(reply.count(elements.filter(|it| it.is(wanted)).count())),
        Operation::And => return Ok(integer(reply, bits(elements, i64::bitand))),
        Operation::Or => return Ok(integer(reply, bits(elements, i64::bitor))),
        Operation::Xor => return Ok(integer(reply, bits(elements, i64::bitxor))),
        Operation::Sum => reduce(elements, Number::add),
        Operation::Extreme(wanted) => reduce(elements, |best, next| {
            if next.compare(best) == Some(wanted) {
                *best = next;
            }
        }),
    };
    Ok(reply.bulk_or_null(number.map(|number| number.long().general()).as_deref().map(str::as_bytes)))
}
