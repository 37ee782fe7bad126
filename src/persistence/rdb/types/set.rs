//! Sets: member by member, or packed.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::Packing;
use crate::value::Collection;
use crate::value::list::Element;
use crate::value::set::{Member, Set};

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
    Ok(set)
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
    Ok(set)
}
