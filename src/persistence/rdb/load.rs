//! Reads a snapshot into a keyspace of its own, so that a failure leaves the running one as it was.

use std::io::Read;

use super::error::{Error, Result, ensure};
use super::format::{Version, kind, opcode};
use super::input::Input;
use super::types;
use crate::config::Config;
use crate::keyspace::{Key, Keyspace, OnExpired, ReadCtx, Usage, WriteCtx};
use crate::value::Value;

/// Keys are added this many at a time, so that their cache misses overlap.
const BATCH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum ExpiredKeys {
    Drop,
    /// For a snapshot that a log or a primary goes on from.
    Keep,
}

pub struct Loaded {
    pub keyspace: Keyspace,
    /// The source of each function library.
    pub libraries: Vec<Vec<u8>>,
    aux: Vec<(Vec<u8>, Vec<u8>)>,
    pub keys: u64,
    pub expired_keys: u64,
    /// The snapshot's size. The source may have been read further.
    pub bytes: u64,
}

impl Loaded {
    pub fn aux(&self, name: &str) -> Option<&[u8]> {
        self.aux.iter().find(|(found, _)| found == name.as_bytes()).map(|(_, value)| &**value)
    }
}

/// Whether a file that starts with these bytes is a snapshot, rather than commands.
pub fn is_snapshot(start: &[u8]) -> bool {
    start.starts_with(b"REDIS") || start.starts_with(b"VALKEY")
}

/// `size` is how much `source` holds, if that is known.
pub fn load(
    source: &mut dyn Read,
    size: Option<u64>,
    expired: ExpiredKeys,
    now_ms: i64,
    config: &Config,
) -> Result<Loaded> {
    let mut input = Input::new(source, size);
    let version = read_header(&mut input)?;
    let keyspace = Keyspace::new(config.databases, now_ms);
    let loaded =
        Loaded { keyspace, libraries: Vec::new(), aux: Vec::new(), keys: 0, expired_keys: 0, bytes: 0 };
    let mut loader =
        Loader { input, version, expired, config, loaded, db: 0, names: Vec::new(), waiting: Vec::new() };
    match loader.read_records() {
        Ok(()) => Ok(Loaded { bytes: loader.input.offset(), ..loader.loaded }),
        Err(cause) => Err(Error::At { offset: loader.input.offset(), cause: cause.into() }),
    }
}

fn read_header(input: &mut Input) -> Result<Version> {
    let header: [u8; 9] = input.array()?;
    let digits = header.strip_prefix(b"REDIS").or(header.strip_prefix(b"VALKEY"));
    let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    let version = Version(number.ok_or(Error::Damaged("it is not an RDB file"))?);
    let is_valkeys = header.starts_with(b"VALKEY");
    let is_supported = version.0 > 0 && version.is_known() && is_valkeys == (version == Version::VALKEY);
    if is_supported { Ok(version) } else { Err(Error::Version(version.0)) }
}

/// What the records before a key say about it.
#[derive(Default)]
struct Preface {
    deadline_ms: Option<i64>,
    usage: Option<Usage>,
}

struct Loader<'a> {
    input: Input<'a>,
    version: Version,
    expired: ExpiredKeys,
    config: &'a Config,
    loaded: Loaded,
    db: usize,
    /// The keys that are read but not yet added, with their names laid end to end.
    names: Vec<u8>,
    waiting: Vec<(std::ops::Range<usize>, Value, Preface)>,
}

impl Loader<'_> {
    fn read_records(&mut self) -> Result<()> {
        let (mut preface, now_ms) = (Preface::default(), self.loaded.keyspace.now_ms);
        loop {
            let input = &mut self.input;
            match input.byte()? {
                opcode::END => return self.finish(),
                opcode::DATABASE => self.select()?,
                opcode::DATABASE_SIZES => _ = (input.length()?, input.length()?),
                opcode::SLOT_SIZES => _ = (input.length()?, input.length()?, input.length()?),
                opcode::AUX => self.loaded.aux.push((input.string()?.to_vec(), input.string()?.to_vec())),
                opcode::LIBRARY => self.loaded.libraries.push(input.string()?.to_vec()),
                opcode::MODULE_DATA => skip_module_data(input)?,
                opcode::DEADLINE_MS => preface.deadline_ms = Some(input.time_ms()?),
                opcode::DEADLINE_SECONDS => {
                    preface.deadline_ms = Some(1000 * i64::from(i32::from_le_bytes(input.array()?)));
                }
                opcode::IDLE => {
                    let usage =
                        Usage::at(now_ms.saturating_sub_unsigned(input.length()?.saturating_mul(1000)));
                    preface.usage = (!self.config.maxmemory_policy.is_lfu()).then_some(usage);
                }
                opcode::FREQUENCY => {
                    let usage = Usage::with_frequency(input.byte()?, now_ms);
                    preface.usage = self.config.maxmemory_policy.is_lfu().then_some(usage);
                }
                kind @ ..=kind::SORTED_SET_DEADLINES => self.read_key(kind, std::mem::take(&mut preface))?,
                unknown => return Err(Error::Opcode(unknown)),
            }
        }
    }

    fn select(&mut self) -> Result<()> {
        self.add_waiting()?;
        let index = self.input.length()?;
        self.db = usize::try_from(index)
            .ok()
            .filter(|&db| db < self.config.databases)
            .ok_or(Error::Database(index))?;
        Ok(())
    }

    fn read_key(&mut self, kind: u8, preface: Preface) -> Result<()> {
        let start = self.names.len();
        self.names.extend_from_slice(self.input.string()?);
        let value = types::read(&mut self.input, kind, self.version, self.config)
            .map_err(|cause| in_key(&self.names[start..], cause))?;
        let has_expired =
            preface.deadline_ms.is_some_and(|deadline_ms| deadline_ms < self.loaded.keyspace.now_ms);
        if has_expired && self.expired == ExpiredKeys::Drop {
            self.loaded.expired_keys += 1;
            self.names.truncate(start);
        } else {
            self.waiting.push((start..self.names.len(), value, preface));
        }
        if self.waiting.len() == BATCH { self.add_waiting() } else { Ok(()) }
    }

    fn add_waiting(&mut self) -> Result<()> {
        let Self { db, config, loaded: Loaded { keyspace, keys: count, .. }, .. } = self;
        let keys: Vec<_> =
            self.waiting.iter().map(|(name, ..)| Key::new(&self.names[name.clone()])).collect();
        ReadCtx::new(keyspace, config, *db, OnExpired::Keep).prefetch(&keys);
        for (&key, (_, value, preface)) in keys.iter().zip(self.waiting.drain(..)) {
            if value.as_ref().is_spent() {
                continue;
            }
            if !keyspace.load(*db, key, value, preface.deadline_ms, config) {
                return Err(in_key(key.bytes, Error::Damaged("it is there twice")));
            }
            if let Some(usage) = preface.usage {
                WriteCtx(ReadCtx::new(keyspace, config, *db, OnExpired::Keep)).set_usage(key, usage);
            }
            *count += 1;
        }
        self.names.clear();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.add_waiting()?;
        if self.version < Version::CHECKSUMS {
            return Ok(());
        }
        let (found, stored) = (self.input.checksum(), u64::from_le_bytes(self.input.array()?));
        if stored == 0 || stored == found || !self.config.rdbchecksum { Ok(()) } else { Err(Error::Checksum) }
    }
}

fn in_key(key: &[u8], cause: Error) -> Error {
    Error::InKey { key: key.to_vec(), cause: cause.into() }
}

/// Passes over what a module saved apart from its keys, as those that come with Redis 8 do even when unused.
fn skip_module_data(input: &mut Input) -> Result<()> {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let id = input.length()?;
    loop {
        match input.length()? {
            0 => break,
            1 | 2 => _ = input.length()?,
            3 => _ = input.array::<4>()?,
            4 => _ = input.array::<8>()?,
            tag => {
                ensure(tag == 5, "a module's data is malformed").and_then(|()| input.string().map(drop))?
            }
        }
    }
    let name: String =
        (0..9).map(|place| char::from(ALPHABET[(id >> (58 - 6 * place)) as usize % 64])).collect();
    tracing::warn!("Zest has no modules, so what the module {name} keeps outside its keys is not loaded");
    Ok(())
}
