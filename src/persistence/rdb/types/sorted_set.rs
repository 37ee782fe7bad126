//! Sorted sets: member by member with binary or text scores, or packed.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Error, Result};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::{Packing, records};
use crate::text::parse_float;
use crate::value::Collection;
use crate::value::list::Element;
use crate::value::sorted_set::{Builder, Direction, Score, SortedSet};

/// Highest first, which is the order that Redis loads fastest.
pub fn write(output: &mut Output, set: &SortedSet) -> io::Result<()> {
    output.count(set.len());
    set.iter(Direction::Descending).try_for_each(|(name, score)| {
        output.string(name)?;
        output.array(score.to_le_bytes());
        Ok(())
    })
}

pub fn read(
    input: &mut Input,
    score: impl Fn(&mut Input) -> Result<f64>,
    config: &Config,
) -> Result<SortedSet> {
    let count = input.length()?;
    let (mut builder, mut name) = (Builder::with_capacity(input.room_for(count, 4)), Vec::new());
    for _ in 0..count {
        input.string_into(&mut name)?;
        builder.push(&name, checked(score(input)?)?);
    }
    Ok(builder.finish(config)?)
}

pub fn read_packed(input: &mut Input, packing: Packing, config: &Config) -> Result<SortedSet> {
    let elements = packing.unpack(input.string()?)?;
    let mut builder = Builder::with_capacity(elements.len() / 2);
    for &[name, score] in records(&elements)? {
        let score = checked(match score {
            Element::Integer(integer) => integer as f64,
            Element::Text(text) => parse_score(text),
        })?;
        name.with_bytes(|name| builder.push(name, score));
    }
    Ok(builder.finish(config)?)
}

pub fn binary_score(input: &mut Input) -> Result<f64> {
    input.array().map(f64::from_le_bytes)
}

pub fn text_score(input: &mut Input) -> Result<f64> {
    Ok(match input.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        length => parse_score(input.bytes(length.into())?),
    })
}

fn checked(score: f64) -> Result<Score> {
    Score::new(score).map_err(|_| Error::Damaged("a sorted set has a score that is not a number"))
}

/// NaN for text that is no number.
fn parse_score(text: &[u8]) -> f64 {
    parse_float(text).unwrap_or(f64::NAN)
}
