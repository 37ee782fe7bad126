//! How each type of value is stored.

mod array;
mod bitmap;
mod hash;
mod json;
mod list;
mod module;
mod set;
mod sketch;
mod sorted_set;
mod stream;
mod stream_nodes;
mod templates;

use std::io;

use hash::DeadlineLayout;
pub use module::skip_module_data;
pub use templates::Templates;

use super::error::{Error, Result, ensure};
use super::format::{Version, kind};
use super::input::Input;
use super::output::Output;
use super::packed::Packing::{Intset, Listpack, Ziplist, Zipmap};
use crate::config::Config;
use crate::keyspace::Dialect;
use crate::value::deadlines::MemberExpiry;
use crate::value::{Value, ValueRef};

/// The layout in which `write` stores `value`.
pub fn kind_of(value: ValueRef) -> u8 {
    match (value, value.next_member_deadline_ms()) {
        (ValueRef::String(_), _) => kind::STRING,
        (ValueRef::List(_), _) => kind::LIST,
        (ValueRef::Set(_), None) => kind::SET,
        (ValueRef::Set(_), Some(_)) => kind::SET_DEADLINES,
        (ValueRef::SortedSet(set), None) if set.settings().is_default() => kind::SORTED_SET,
        (ValueRef::SortedSet(set), Some(_)) if set.settings().is_default() => kind::SORTED_SET_DEADLINES,
        (ValueRef::SortedSet(_), None) => kind::SORTED_SET_SETTINGS,
        (ValueRef::SortedSet(_), Some(_)) => kind::SORTED_SET_SETTINGS_DEADLINES,
        (ValueRef::Hash(_), None) => kind::HASH,
        (ValueRef::Hash(_), Some(_)) => kind::HASH_DEADLINES,
        (ValueRef::Stream(stream), _) => stream::kind(stream),
        (ValueRef::Array(_), _) => kind::ARRAY,
        (
            ValueRef::Json(_)
            | ValueRef::Bloom(_)
            | ValueRef::Cuckoo(_)
            | ValueRef::CountMin(_)
            | ValueRef::TopK(_)
            | ValueRef::TDigest(_),
            _,
        ) => kind::MODULE,
    }
}

/// The oldest version that Zest writes and that has the layout of `value`.
pub fn version_of(value: ValueRef) -> Version {
    match kind_of(value) {
        kind::HASH_DEADLINES => Version::FIELD_DEADLINES,
        kind::STREAM_PRODUCERS => Version::STREAM_PRODUCERS,
        kind::STREAM_RELEASES => Version::STREAM_RELEASES,
        kind::ARRAY => Version::ARRAYS,
        _ => Version::COMMON,
    }
}

/// What a server has to understand to load `value`.
pub fn dialect_of(value: ValueRef) -> Dialect {
    match kind_of(value) {
        kind::SET_DEADLINES..=kind::SORTED_SET_SETTINGS_DEADLINES => Dialect::Zest,
        kind::MODULE => Dialect::Modules,
        _ if version_of(value) > Version::COMMON => Dialect::Redis,
        _ => Dialect::Common,
    }
}

pub fn write(output: &mut Output, value: ValueRef) -> io::Result<()> {
    if let Some(whole) = value.with_hidden_members() {
        return write(output, whole.as_ref());
    }
    match value {
        ValueRef::String(string) => output.string(string),
        ValueRef::List(list) => list::write(output, list),
        ValueRef::Set(set) => set::write(output, set).and_then(|()| write_deadlines(output, set)),
        ValueRef::SortedSet(set) => {
            sorted_set::write(output, set).and_then(|()| write_deadlines(output, set))
        }
        ValueRef::Hash(hash) => hash::write(output, hash),
        ValueRef::Stream(stream) => stream::write(output, stream),
        ValueRef::Array(array) => array::write(output, array),
        ValueRef::Json(json) => module::write(output, json),
        ValueRef::Bloom(filter) => module::write(output, filter),
        ValueRef::Cuckoo(filter) => module::write(output, filter),
        ValueRef::CountMin(sketch) => module::write(output, sketch),
        ValueRef::TopK(sketch) => module::write(output, sketch),
        ValueRef::TDigest(sketch) => module::write(output, sketch),
    }
}

/// The collection may turn out to be empty, as old versions of Redis left some.
pub fn read(
    input: &mut Input,
    kind: u8,
    version: Version,
    templates: &Templates,
    config: &Config,
) -> Result<Value> {
    use sorted_set::{binary_score, text_score};
    Ok(match kind {
        kind::HASH_ABSOLUTE_DEADLINES if version.is_valkeys() => {
            hash::read(input, DeadlineLayout::After, config)?.into()
        }
        kind::HASH_ABSOLUTE_DEADLINES.. if version.is_valkeys() => return Err(Error::Type(kind)),

        kind::STRING => input.string()?.to_vec().into(),
        kind::STRING_ROARING if version >= Version::ROARING => bitmap::read(input)?.into(),

        kind::LIST => input.length().and_then(|nodes| list::read(input, nodes, None, config))?.into(),
        kind::LIST_ZIPLIST => list::read(input, 1, Some(Ziplist), config)?.into(),
        kind::LIST_OF_ZIPLISTS => {
            input.length().and_then(|nodes| list::read(input, nodes, Some(Ziplist), config))?.into()
        }
        kind::LIST_OF_LISTPACKS => list::read_mixed(input, config)?.into(),

        kind::SET => set::read(input, config)?.into(),
        kind::SET_INTSET => set::read_packed(input, Intset, config)?.into(),
        kind::SET_LISTPACK => set::read_packed(input, Listpack, config)?.into(),
        kind::SET_LISTPACK_DEADLINES => set::read_packed_with_deadlines(input, config)?.into(),
        kind::SET_RELATIVE_DEADLINES => set::read_with_deadlines(input, config)?.into(),
        kind::SET_DEADLINES => read_deadlines(set::read(input, config)?, input)?.into(),

        kind::SORTED_SET => sorted_set::read(input, binary_score, config)?.into(),
        kind::SORTED_SET_TEXT_SCORES => sorted_set::read(input, text_score, config)?.into(),
        kind::SORTED_SET_ZIPLIST => sorted_set::read_packed(input, Ziplist, config)?.into(),
        kind::SORTED_SET_LISTPACK => sorted_set::read_packed(input, Listpack, config)?.into(),
        kind::SORTED_SET_DEADLINES => {
            read_deadlines(sorted_set::read(input, binary_score, config)?, input)?.into()
        }
        kind::SORTED_SET_SETTINGS => sorted_set::read_with_settings(input, config)?.into(),
        kind::SORTED_SET_SETTINGS_DEADLINES => {
            read_deadlines(sorted_set::read_with_settings(input, config)?, input)?.into()
        }

        kind::HASH => hash::read(input, DeadlineLayout::None, config)?.into(),
        kind::HASH_ZIPMAP => hash::read_packed::<2>(input, Zipmap, config)?.into(),
        kind::HASH_ZIPLIST => hash::read_packed::<2>(input, Ziplist, config)?.into(),
        kind::HASH_LISTPACK => hash::read_packed::<2>(input, Listpack, config)?.into(),
        kind::HASH_ABSOLUTE_DEADLINES => {
            hash::read(input, DeadlineLayout::Before { origin_ms: 0 }, config)?.into()
        }
        kind::HASH_DEADLINES => {
            let origin_ms = input.time_ms()?.saturating_sub(1);
            hash::read(input, DeadlineLayout::Before { origin_ms }, config)?.into()
        }
        kind::HASH_LISTPACK_DEADLINES_PREVIEW => hash::read_packed::<3>(input, Listpack, config)?.into(),
        kind::HASH_LISTPACK_DEADLINES => {
            let _earliest_ms = input.time_ms()?;
            hash::read_packed::<3>(input, Listpack, config)?.into()
        }
        kind::HASH_LISTPACK_WITH_TEMPLATE..=kind::HASH_OF_TEMPLATE => {
            templates.read_hash(input, kind, config)?.into()
        }

        kind::STREAM
        | kind::STREAM_COUNTERS
        | kind::STREAM_ACTIVITY
        | kind::STREAM_PRODUCERS
        | kind::STREAM_RELEASES => stream::read(input, kind, config)?.into(),

        kind::ARRAY => array::read(input)?.into(),
        kind::MODULE => module::read(input)?,
        _ => return Err(Error::Type(kind)),
    })
}

/// Zest's own layouts are the plain ones, followed by a count and that many members with their deadlines.
fn write_deadlines(output: &mut Output, collection: &impl MemberExpiry) -> io::Result<()> {
    let Some(deadlines) = collection.deadlines().filter(|all| all.earliest().is_some()) else {
        return Ok(());
    };
    output.count(deadlines.iter().count());
    deadlines.iter().try_for_each(|(deadline_ms, name)| {
        output.time_ms(deadline_ms);
        output.string(name)
    })
}

fn read_deadlines<C: MemberExpiry>(mut collection: C, input: &mut Input) -> Result<C> {
    for _ in 0..input.length()? {
        let (deadline_ms, name) = (input.time_ms()?, input.string()?);
        ensure(collection.has_member(name), "a deadline belongs to no member")?;
        set_deadline(&mut collection, name, deadline_ms)?;
    }
    Ok(collection)
}

fn set_deadline(collection: &mut impl MemberExpiry, name: &[u8], deadline_ms: i64) -> Result<()> {
    ensure(deadline_ms >= 0, "a member's deadline is negative")?;
    collection.set_deadline(name, deadline_ms);
    Ok(())
}
