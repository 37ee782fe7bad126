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
    Bitwise(fn(i64, i64) -> i64),
    Count(Option<Element<'a>>),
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

    #[inline]
    fn plus(self, other: Self) -> Self {
        match (self, other, self.double().zip(other.double())) {
            (Self::Integer(a), Self::Integer(b), _) if let Some(sum) = a.checked_add(b) => Self::Integer(sum),
            (.., Some((a, b))) if (a + b) - a == b && (a + b) - b == a => Self::Double(a + b),
            _ => Self::Long(self.long() + other.long()),
        }
    }

    #[inline]
    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other, self.double().zip(other.double())) {
            (Self::Integer(a), Self::Integer(b), _) => Some(a.cmp(&b)),
            (.., Some((a, b))) => a.partial_cmp(&b),
            _ => self.long().partial_cmp(&other.long()),
        }
    }

    #[inline]
    fn truncated(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Double(double) => (double as i128).try_into().ok(),
            Self::Long(long) => long.truncated(),
        }
    }
}

fn parse_operation<'a>(args: &mut Args<'a>) -> Result<Operation<'a>, CommandError> {
    let operation = match &*Keyword::new(args.bytes()?) {
        b"SUM" => Operation::Sum,
        b"MIN" => Operation::Extreme(Ordering::Less),
        b"MAX" => Operation::Extreme(Ordering::Greater),
        b"AND" => Operation::Bitwise(i64::bitand),
        b"OR" => Operation::Bitwise(i64::bitor),
        b"XOR" => Operation::Bitwise(i64::bitxor),
        b"USED" => Operation::Count(None),
        b"MATCH" if args.len() == 1 => Operation::Count(Some(Element::of(args.bytes()?))),
        b"MATCH" => return Err(CommandError::Err("MATCH requires a value argument")),
        _ => return Err(CommandError::Err("unknown operation")),
    };
    if args.is_empty() { Ok(operation) } else { Err(CommandError::Arity(args.name)) }
}

fn aggregate(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, stretch, operation) = (args.key()?, Stretch::parse(&mut args)?, parse_operation(&mut args)?);
    let ranges = stretch.open(cx, key, usize::MAX)?.map(|array| array.range(stretch.ascending()));
    let elements = ranges.into_iter().flatten().map(|(_, element)| element);
    let number = match operation {
        Operation::Count(None) => return Ok(reply.count(elements.count())),
        Operation::Count(Some(wanted)) => return Ok(reply.count(elements.filter(|it| it.is(wanted)).count())),
        Operation::Bitwise(combine) => {
            let bits = elements.filter_map(|element| Number::of(element)?.truncated()).reduce(combine);
            return Ok(if let Some(bits) = bits { reply.integer(bits) } else { reply.null() });
        }
        Operation::Sum => elements.filter_map(Number::of).reduce(Number::plus),
        Operation::Extreme(wanted) => elements
            .filter_map(Number::of)
            .reduce(|best, next| if next.compare(best) == Some(wanted) { next } else { best }),
    };
    Ok(reply.bulk_or_null(number.map(|number| number.long().general()).as_deref().map(str::as_bytes)))
}
