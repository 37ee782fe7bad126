//! What DUMP and FUNCTION DUMP give: RDB records, then the version, then a checksum.

use std::io;

use super::error::{Error, Result, ensure};
use super::format::{Version, checksum_of, kind, opcode};
use super::input::Input;
use super::output::Output;
use super::types::{self, Templates};
use crate::config::Config;
use crate::keyspace::Dialect;
use crate::value::{Value, ValueRef};

/// A compressed string may always inflate this far, however low `proto-max-bulk-len` is set.
const INFLATED_BYTES: usize = 512 << 20;
/// A sketch's table or a document is stored as one string, but is not held to the limit on strings.
const INFLATED_MODULE_BYTES: usize = 4 << 30;
/// What a value's payload has beside the value: its type, the version and the checksum.
pub const FRAME_BYTES: usize = 1 + 2 + 8;

pub fn of_value(value: ValueRef, config: &Config) -> Vec<u8> {
    seal(types::version_of(value), config, |output| {
        output.byte(types::kind_of(value));
        types::write(output, value)
    })
}

pub fn of_libraries(sources: impl IntoIterator<Item: AsRef<[u8]>>, config: &Config) -> Vec<u8> {
    seal(Version::COMMON, config, |output| super::save::write_libraries(output, sources))
}

fn seal(version: Version, config: &Config, write: impl FnOnce(&mut Output) -> io::Result<()>) -> Vec<u8> {
    let mut output = Output::in_memory(config.rdbcompression);
    write(&mut output).expect("memory takes every write");
    output.array(version.0.to_le_bytes());
    let mut payload = output.into_rest();
    payload.extend(checksum_of(&payload).to_le_bytes());
    payload
}

/// A payload whose version is plausible, and whose checksum is right or is the zero that stands for none.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
    has_checksum: bool,
    max_inflated_bytes: usize,
}

impl<'a> Payload<'a> {
    pub fn verify(bytes: &'a [u8]) -> Option<Self> {
        let (summed, sum) = bytes.split_last_chunk()?;
        let (body, version) = summed.split_last_chunk()?;
        let version = Version(u16::from_le_bytes(*version));
        let has_checksum = *sum != [0; 8];
        (version.is_plausible() && (!has_checksum || checksum_of(summed) == u64::from_le_bytes(*sum)))
            .then_some(Self { body, version, has_checksum, max_inflated_bytes: INFLATED_BYTES })
    }

    /// Lets a compressed string grow at least this far.
    pub fn inflating_to(self, bytes: usize) -> Self {
        Self { max_inflated_bytes: self.max_inflated_bytes.max(bytes), ..self }
    }

    /// The least dialect whose servers all take its version and its checksum.
    pub fn dialect(&self) -> Dialect {
        match self.version {
            version if version > Version::REDIS_8_8 => Dialect::Zest,
            version if version <= Version::COMMON && self.has_checksum => Dialect::Common,
            _ => Dialect::Redis,
        }
    }

    /// Whether Redis 7.2 and later and Valkey are all sure to read the same value from it.
    pub fn is_portable(&self) -> bool {
        let is_plain =
            matches!(self.body, [kind::STRING | kind::LIST | kind::SET | kind::SORTED_SET | kind::HASH, ..]);
        is_plain && self.dialect() == Dialect::Common
    }

    pub fn value(&self, config: &Config) -> Result<Value> {
        let is_module = self.body.first() == Some(&kind::MODULE);
        let payload = self.inflating_to(if is_module { INFLATED_MODULE_BYTES } else { 0 });
        let value = payload.read(config, |input| {
            input
                .byte()
                .and_then(|kind| types::read(input, kind, self.version, &Templates::default(), config))
        })?;
        ensure(!value.as_ref().is_spent(), "a collection is empty").map(|()| value)
    }

    /// The source of each library.
    pub fn libraries(&self, config: &Config) -> Result<Vec<Vec<u8>>> {
        self.read(config, |input| {
            let mut sources = Vec::new();
            while input.offset() < self.body.len() as u64 {
                match input.byte()? {
                    opcode::LIBRARY => sources.push(input.string()?.to_vec()),
                    other => return Err(Error::Opcode(other)),
                }
            }
            Ok(sources)
        })
    }

    fn read<T>(&self, config: &Config, read: impl FnOnce(&mut Input) -> Result<T>) -> Result<T> {
        read(&mut Input::of(self.body, config.proto_max_bulk_len.max(self.max_inflated_bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::{Config, Payload, Value, of_value};
    use crate::value::sketch::{CountMin, Grid, Room};

    #[test]
    fn a_table_may_be_longer_than_a_string() {
        let mut config = Config::default();
        config.proto_max_bulk_len = 1000;
        let loads = |value: Value| {
            let bytes = of_value(value.as_ref(), &config);
            Payload { max_inflated_bytes: 0, ..Payload::verify(&bytes).unwrap() }.value(&config).is_ok()
        };
        assert!(loads(CountMin { counters: Grid::new(1000, 1, &mut Room(4000)).unwrap(), total: 0 }.into()));
        assert!(!loads(vec![0; 4000].into()));
    }
}
