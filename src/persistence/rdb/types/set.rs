//! Sets: member by member, or packed, and both with the deadlines that Redis 8.12 stores.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::{Packing, integer, records};
use crate::value::Collection;
use crate::value::list::Element;
use crate::value::{Member, Set};

/// Members are inserted this many at a time, so that their cache misses overlap.
const BATCH: usize = 128;
const DUPLICATE: &str = "a set has the same member twice";

pub fn write(output: &mut Output, set: &Set) -> io::Result<()> {
    output.count(set.len());
    set.iter().try_for_each(|member| match member {
        Member::Integer(integer) => output.integer(integer),
        Member::Text(text) => output.string(text),
    })
}

pub fn read(input: &mut Input, config: &Config) -> Result<Set> {
    let count = input.length()?;
    let mut set = Set::with_capacity(input.room_for(count, 2), config);
    let (mut text, mut spans) = (Vec::new(), Vec::new());
    for left in (0..count).rev() {
        let start = text.len();
        text.extend_from_slice(input.string()?);
        spans.push(start..text.len());
        if spans.len() == BATCH || left == 0 {
            let batch = spans.len();
            ensure(set.insert_all(spans.drain(..).map(|span| &text[span]), config) == batch, DUPLICATE)?;
            text.clear();
        }
    }
    Ok(set.fitted())
}

pub fn read_packed(input: &mut Input, packing: Packing, config: &Config) -> Result<Set> {
    let elements = packing.unpack(input.string()?)?;
    let mut set = Set::with_capacity(elements.len(), config);
    for element in elements {
        let member = match element {
            Element::Integer(integer) => Member::Integer(integer),
            Element::Text(text) => Member::Text(text),
        };
        ensure(set.insert(member, config), DUPLICATE)?;
    }
    Ok(set.fitted())
}

/// Before each member is 0 for no deadline, or else one more than its distance from the earliest.
pub fn read_with_deadlines(input: &mut Input, config: &Config) -> Result<Set> {
    let (origin_ms, count) = (input.time_ms()?.saturating_sub(1), input.length()?);
    let mut set = Set::with_capacity(input.room_for(count, 3), config);
    for _ in 0..count {
        let distance = input.length()?;
        let deadline_ms = (distance > 0).then(|| origin_ms.saturating_add_unsigned(distance));
        insert(&mut set, input.string()?, deadline_ms, config)?;
    }
    Ok(set.fitted())
}

/// After each member is its deadline, or 0.
pub fn read_packed_with_deadlines(input: &mut Input, config: &Config) -> Result<Set> {
    let (_earliest_ms, elements) = (input.time_ms()?, Packing::Listpack.unpack(input.string()?)?);
    let mut set = Set::with_capacity(elements.len() / 2, config);
    for &[member, deadline_ms] in records(&elements)? {
        let deadline_ms = Some(integer(deadline_ms)?).filter(|&time_ms| time_ms != 0);
        member.with_bytes(|name| insert(&mut set, name, deadline_ms, config))?;
    }
    Ok(set.fitted())
}

fn insert(set: &mut Set, name: &[u8], deadline_ms: Option<i64>, config: &Config) -> Result<()> {
    ensure(set.insert(Member::Text(name), config), DUPLICATE)?;
    deadline_ms.map_or(Ok(()), |deadline_ms| super::set_deadline(set, name, deadline_ms))
}
