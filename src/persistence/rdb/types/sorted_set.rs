//! Sorted sets: member by member with binary or text scores, or packed.
//! Zest's own layout starts with the settings, and lists ties in the order in which they arrived.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Error, Result};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::{Packing, records};
use crate::text::parse_float;
use crate::value::Collection;
use crate::value::list::Element;
use crate::value::sorted_set::{Builder, Direction, Score, ScoreKind, Settings, SortedSet, Tiebreak};

/// With the default settings the highest comes first, which is the order that Redis loads fastest.
pub fn write(output: &mut Output, set: &SortedSet) -> io::Result<()> {
    let (settings, mut order) = (set.settings(), Direction::Descending);
    if !settings.is_default() {
        output.array([settings.tiebreak as u8, settings.scores as u8]);
        order = settings.tiebreak.arrival_order();
    }
    output.count(set.len());
    set.iter(order).try_for_each(|(name, score)| {
        name.with_text(|name| output.string(name))?;
        output.array(score.to_le_bytes());
        Ok(())
    })
}

pub fn read(
    input: &mut Input,
    score: impl Fn(&mut Input) -> Result<f64>,
    config: &Config,
) -> Result<SortedSet> {
    read_members(input, Settings::default(), |input| checked(score(input)?), config)
}

pub fn read_with_settings(input: &mut Input, config: &Config) -> Result<SortedSet> {
    let [tiebreak, scores] = input.array()?.map(usize::from);
    let (Some(&tiebreak), Some(&scores)) = (Tiebreak::ALL.get(tiebreak), ScoreKind::ALL.get(scores)) else {
        return Err(Error::Damaged("a sorted set has an unknown setting"));
    };
    let score = |input: &mut Input| match scores {
        ScoreKind::Double => checked(binary_score(input)?),
        ScoreKind::Int64 => input.array().map(i64::from_le_bytes).map(Score::Int64),
    };
    read_members(input, Settings { tiebreak, scores }, score, config)
}

fn read_members(
    input: &mut Input,
    settings: Settings,
    score: impl Fn(&mut Input) -> Result<Score>,
    config: &Config,
) -> Result<SortedSet> {
    let count = input.length()?;
    let (mut builder, mut name) = (Builder::new(settings, input.room_for(count, 4)), Vec::new());
    for _ in 0..count {
        input.string_into(&mut name)?;
        builder.push(&name, score(input)?);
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
    Score::try_from(score).map_err(|_| Error::Damaged("a sorted set has a score that is not a number"))
}

/// NaN for text that is no number.
fn parse_score(text: &[u8]) -> f64 {
    parse_float(text).unwrap_or(f64::NAN)
}
