//! Hashes that share their field names, as Redis 8.10 stores them. They load as ordinary hashes.
//!
//! A snapshot defines each template once, and its hashes refer to that by id. A payload carries its own.

use std::collections::HashMap;

use crate::config::Config;
use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::format::kind;
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::packed::{Packing, integer};
use crate::value::hash::Hash;
use crate::value::list::Element;

const MISMATCH: &str = "a hash does not fit its template";

type Names = Vec<Vec<u8>>;

#[derive(Default)]
pub struct Templates(HashMap<u64, Names>);

impl Templates {
    pub fn define(&mut self, input: &mut Input) -> Result<()> {
        ensure(self.0.insert(input.length()?, counted_names(input)?).is_none(), "a template is there twice")
    }

    pub(super) fn read_hash(&self, input: &mut Input, kind: u8, config: &Config) -> Result<Hash> {
        match kind {
            kind::HASH_OF_TEMPLATE => read_values(self.names(input.length()?)?, input, config),
            kind::HASH_WITH_TEMPLATE => read_values(&own_names(input)?, input, config),
            kind::HASH_LISTPACK_WITH_TEMPLATE => {
                let names = own_names(input)?;
                read_packed_values(|_| Ok(&names), input, config)
            }
            kind::HASH_LISTPACK_OF_TEMPLATE => {
                read_packed_values(|id| self.names(integer(id)?.cast_unsigned()), input, config)
            }
            _ => Err(Error::Type(kind)),
        }
    }

    fn names(&self, id: u64) -> Result<&Names> {
        self.0.get(&id).ok_or(Error::Damaged("a hash's template is missing"))
    }
}

fn counted_names(input: &mut Input) -> Result<Names> {
    (0..input.length()?).map(|_| input.string().map(Vec::from)).collect()
}

fn own_names(input: &mut Input) -> Result<Names> {
    match input.length()? {
        0 => Ok(Packing::Listpack.unpack(input.string()?)?.into_iter().map(Element::to_vec).collect()),
        1 => counted_names(input),
        _ => Err(Error::Damaged("a template is malformed")),
    }
}

fn read_values(names: &Names, input: &mut Input, config: &Config) -> Result<Hash> {
    let mut hash = Hash::with_capacity(names.len(), config);
    for name in names {
        ensure(hash.insert(name, input.string()?, config), MISMATCH)?;
    }
    Ok(hash)
}

/// The first element is the template's id.
fn read_packed_values<'a>(
    names_of: impl FnOnce(Element) -> Result<&'a Names>,
    input: &mut Input,
    config: &Config,
) -> Result<Hash> {
    let elements = Packing::Listpack.unpack(input.string()?)?;
    let (&id, values) = elements.split_first().ok_or(Error::Damaged(MISMATCH))?;
    let (names, mut hash) = (names_of(id)?, Hash::with_capacity(values.len(), config));
    ensure(names.len() == values.len(), MISMATCH)?;
    for (name, value) in names.iter().zip(values) {
        ensure(value.with_bytes(|value| hash.insert(name, value, config)), MISMATCH)?;
    }
    Ok(hash)
}
