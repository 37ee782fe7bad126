//! What DUMP and FUNCTION DUMP give: RDB records, then the version, then a checksum.

use std::io;

use super::error::{Error, Result, ensure};
use super::format::{Version, checksum, opcode};
use super::input::Input;
use super::output::Output;
use super::types;
use crate::config::Config;
use crate::value::{Value, ValueRef};

/// A compressed string may always inflate this far, however low `proto-max-bulk-len` is set.
const INFLATED_BYTES: usize = 512 << 20;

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
    let mut payload = Vec::new();
    let mut output = Output::new(&mut payload, config.rdbcompression);
    let written = write(&mut output).and_then(|()| {
        output.array(version.0.to_le_bytes());
        output.finish(true)
    });
    written.expect("a vector takes every write");
    payload
}

/// A payload whose version is known, and whose checksum is right or is the zero that stands for none.
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
}

impl<'a> Payload<'a> {
    pub fn verify(bytes: &'a [u8]) -> Option<Self> {
        let (summed, sum) = bytes.split_last_chunk()?;
        let (body, version) = summed.split_last_chunk()?;
        let (version, mut digest) = (Version(u16::from_le_bytes(*version)), checksum());
        digest.update(summed);
        (version.is_known() && [0, digest.finalize()].contains(&u64::from_le_bytes(*sum)))
            .then_some(Self { body, version })
    }

    /// Whether Redis 7.2 and later and Valkey all take its version.
    pub fn is_portable(&self) -> bool {
        self.version <= Version::COMMON
    }

    pub fn value(&self, config: &Config) -> Result<Value> {
        let value = self.read(config, |input| {
            input.byte().and_then(|kind| types::read(input, kind, self.version, config))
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
        let (mut body, size) = (self.body, self.body.len() as u64);
        read(
            &mut Input::new(&mut body, Some(size))
                .inflating_at_most(config.proto_max_bulk_len.max(INFLATED_BYTES)),
        )
    }
}
