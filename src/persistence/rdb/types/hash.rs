//! Hashes: field by field or packed, with each of the ways in which fields' deadlines have been stored.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::{Packing, integer, records};
use crate::value::Collection;
use crate::value::deadlines::MemberExpiry;
use crate::value::hash::{FieldValue, Hash};
use crate::value::list::Element;

#[derive(Clone, Copy)]
pub enum DeadlineLayout {
    None,
    /// A length before each field: 0 for no deadline, or else its distance from this time.
    Before {
        origin_ms: i64,
    },
    /// A time after each value, or -1, as Valkey has it.
    After,
}

pub fn write(output: &mut Output, hash: &Hash) -> io::Result<()> {
    let earliest_ms = hash.next_deadline_ms();
    if let Some(earliest_ms) = earliest_ms {
        output.time_ms(earliest_ms);
    }
    output.count(hash.len());
    hash.iter_timed().try_for_each(|((name, value), deadline_ms)| {
        if let Some(earliest_ms) = earliest_ms {
            output.length(deadline_ms.map_or(0, |deadline_ms| deadline_ms.abs_diff(earliest_ms) + 1));
        }
        output.string(name)?;
        match value {
            FieldValue::Integer(integer) => output.integer(integer),
            FieldValue::Text(text) => output.string(text),
        }
    })
}

pub fn read(input: &mut Input, layout: DeadlineLayout, config: &Config) -> Result<Hash> {
    let count = input.length()?;
    let (mut hash, mut name) = (Hash::with_capacity(input.room_for(count, 3), config), Vec::new());
    for _ in 0..count {
        let mut deadline_ms = None;
        if let DeadlineLayout::Before { origin_ms } = layout {
            let distance = input.length()?;
            deadline_ms = (distance > 0).then(|| origin_ms.saturating_add_unsigned(distance));
        }
        input.string_into(&mut name)?;
        insert(&mut hash, &name, input.string()?, config)?;
        if let DeadlineLayout::After = layout {
            deadline_ms = Some(input.time_ms()?).filter(|&time_ms| time_ms != -1);
        }
        if let Some(deadline_ms) = deadline_ms {
            super::set_deadline(&mut hash, &name, deadline_ms)?;
        }
    }
    Ok(hash)
}

/// `WIDTH` is 2, or 3 if each value is followed by its deadline or 0.
pub fn read_packed<const WIDTH: usize>(input: &mut Input, packing: Packing, config: &Config) -> Result<Hash> {
    let elements = packing.unpack(input.string()?)?;
    let mut hash = Hash::with_capacity(elements.len() / WIDTH, config);
    for record in records::<WIDTH>(&elements)? {
        record[0].with_bytes(|name| {
            record[1].with_bytes(|value| insert(&mut hash, name, value, config))?;
            match record.get(2) {
                None | Some(Element::Integer(0)) => Ok(()),
                Some(&deadline_ms) => super::set_deadline(&mut hash, name, integer(deadline_ms)?),
            }
        })?;
    }
    Ok(hash)
}

fn insert(hash: &mut Hash, name: &[u8], value: &[u8], config: &Config) -> Result<()> {
    ensure(hash.insert(name, value, config), "a hash has the same field twice")
}
