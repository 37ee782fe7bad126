//! Places, kept in a sorted set whose scores are their positions.

mod place;
mod query;
mod search;

use super::{Args, Arity, Command, Group, Run};
use crate::resp::{CommandError, Writer};
use crate::value::geohash::Position;
use crate::value::sorted_set::{ScoreKind, SortedSet};

pub const COMMANDS: &[&[Command]] = &[place::COMMANDS, search::COMMANDS];

const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::Geo, name, arity, run)
}

/// Places and distances are doubles.
fn as_places(set: Option<&SortedSet>) -> Result<Option<&SortedSet>, CommandError> {
    match set.map(|set| set.settings().scores) {
        Some(ScoreKind::Int64) => Err(CommandError::Err("geo commands need a sorted set with SCORES DOUBLE")),
        _ => Ok(set),
    }
}

fn parse_position(args: &mut Args) -> Result<Position, CommandError> {
    let (longitude, latitude) = (args.float()?, args.float()?);
    Some(Position { longitude, latitude }).filter(|position| position.is_on_the_grid()).ok_or_else(|| {
        CommandError::text(format_args!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}"))
    })
}

/// Reads a unit, as the meters in it.
fn parse_unit(args: &mut Args) -> Result<f64, CommandError> {
    match args.keyword().as_deref() {
        Some(b"M") => Ok(1.0),
        Some(b"KM") => Ok(1000.0),
        Some(b"FT") => Ok(0.3048),
        Some(b"MI") => Ok(1609.34),
        _ => Err(CommandError::Err("unsupported unit provided. please use M, KM, FT, MI")),
    }
}

fn write_position(out: &mut Writer, position: Position) {
    out.array(2);
    out.double(position.longitude);
    out.double(position.latitude);
}

/// With four decimals.
fn write_distance(out: &mut Writer, distance: f64) {
    let mut text = [b'0'; 24];
    let (mut start, mut rest) = (text.len(), (distance * 10_000.0).round_ties_even() as u64);
    let point = text.len() - 5;
    while rest > 0 || start >= point {
        start -= 1;
        if start == point {
            text[start] = b'.';
        } else {
            text[start] += (rest % 10) as u8;
            rest /= 10;
        }
    }
    out.bulk(&text[start..]);
}
