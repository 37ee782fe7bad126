//! Reads a snapshot into databases of its own, so that a failure leaves the running ones as they were.

use std::io::Read;
use std::str::FromStr;

use super::compressed;
use super::error::{Error, Result};
use super::format::{BLESSING, OWN_VERSION, Version, kind, opcode};
use super::input::Input;
use super::types::{self, Templates};
use crate::config::Config;
use crate::keyspace::{Database, Key, Usage};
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
    pub databases: Vec<Database>,
    /// The source of each function library.
    pub libraries: Vec<Vec<u8>>,
    pub aux: Aux,
    pub keys: u64,
    pub expired_keys: u64,
    /// The snapshot's size. The source may have been read further.
    pub bytes: u64,
}

impl Loaded {
    pub fn empty(config: &Config) -> Self {
        Self {
            databases: Database::all_empty(config),
            libraries: Vec::new(),
            aux: Aux::default(),
            keys: 0,
            expired_keys: 0,
            bytes: 0,
        }
    }
}

/// The named facts at the start of a snapshot.
#[derive(Default)]
pub struct Aux(Vec<(Vec<u8>, Vec<u8>)>);

impl Aux {
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(found, _)| found == name.as_bytes()).map(|(_, value)| &**value)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        str::from_utf8(self.get(name)?).ok()?.parse().ok()
    }

    /// Whether Zest wrote the snapshot, and so in the oldest version that holds its data.
    pub fn is_own(&self) -> bool {
        self.get(OWN_VERSION).is_some()
    }

    fn read_one(&mut self, input: &mut Input) -> Result<()> {
        self.0.push((input.string()?.to_vec(), input.string()?.to_vec()));
        Ok(())
    }
}

pub fn read_aux(source: &mut dyn Read) -> Option<Aux> {
    read_start(source).ok().map(|(aux, _)| aux)
}

/// Whether it is a snapshot with no key and no library.
pub fn holds_nothing(source: &mut dyn Read) -> bool {
    matches!(read_start(source), Ok((_, opcode::END)))
}

/// Also returns the first byte of the next record.
fn read_start(source: &mut dyn Read) -> Result<(Aux, u8)> {
    let mut source = compressed::open(source)?;
    let (mut input, mut aux) = (Input::new(&mut source, None), Aux::default());
    read_header(&mut input)?;
    loop {
        match input.byte()? {
            opcode::AUX => aux.read_one(&mut input)?,
            next => return Ok((aux, next)),
        }
    }
}

/// Whether a file that starts with these bytes is a snapshot, rather than commands.
pub fn is_snapshot(start: &[u8]) -> bool {
    [b"REDIS", &b"VALKEY"[..], compressed::MAGIC].iter().any(|magic| start.starts_with(magic))
}

/// `size` is how much `source` holds, if that is known.
pub fn load(
    source: &mut dyn Read,
    size: Option<u64>,
    expired: ExpiredKeys,
    now_ms: i64,
    config: &Config,
) -> Result<Loaded> {
    let mut stored = source.take(u64::MAX);
    let mut source = compressed::open(&mut stored)?;
    let is_compressed = source.is_compressed();
    let loaded = read(Input::new(&mut source, size.filter(|_| !is_compressed)), expired, now_ms, config)?;
    source.finish()?;
    Ok(Loaded { bytes: if is_compressed { u64::MAX - stored.limit() } else { loaded.bytes }, ..loaded })
}

fn read<'a>(mut input: Input<'a>, expired: ExpiredKeys, now_ms: i64, config: &'a Config) -> Result<Loaded> {
    let version = read_header(&mut input)?;
    let loaded = Loaded::empty(config);
    let mut loader = Loader {
        input,
        version,
        expired,
        now_ms,
        config,
        loaded,
        db: 0,
        templates: Templates::default(),
        names: Vec::new(),
        waiting: Vec::new(),
    };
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
    let is_supported = version.0 > 0 && version.is_valkeys() == header.starts_with(b"VALKEY");
    if is_supported { Ok(version) } else { Err(Error::Version(version.0)) }
}

/// What the records before a key say about it.
#[derive(Default)]
struct Preface {
    deadline_ms: Option<i64>,
    idle_seconds: Option<i64>,
    frequency: Option<u8>,
    is_blessed: bool,
}

struct Loader<'a> {
    input: Input<'a>,
    version: Version,
    expired: ExpiredKeys,
    now_ms: i64,
    config: &'a Config,
    loaded: Loaded,
    db: usize,
    templates: Templates,
    /// The keys that are read but not yet added, with their names laid end to end.
    names: Vec<u8>,
    waiting: Vec<(std::ops::Range<usize>, Value, Preface)>,
}

impl Loader<'_> {
    fn read_records(&mut self) -> Result<()> {
        let mut preface = Preface::default();
        loop {
            let input = &mut self.input;
            match input.byte()? {
                opcode::END => return self.finish(),
                opcode::DATABASE => self.select()?,
                opcode::DATABASE_SIZES => {
                    let (keys, _volatile_keys) = (input.length()?, input.length()?);
                    self.loaded.databases[self.db].reserve(input.room_for(keys, 4));
                }
                opcode::SLOT_SIZES => _ = (input.length()?, input.length()?, input.length()?),
                opcode::AUX => {
                    self.loaded.aux.read_one(input)?;
                    preface.is_blessed |=
                        self.loaded.aux.0.pop_if(|(name, _)| name == BLESSING.as_bytes()).is_some();
                }
                opcode::LIBRARY => self.loaded.libraries.push(input.string()?.to_vec()),
                opcode::MODULE_DATA => types::skip_module_data(input)?,
                opcode::HASH_TEMPLATE if !self.version.is_valkeys() => self.templates.define(input)?,
                opcode::NO_EVICTION if !self.version.is_valkeys() => preface.is_blessed = true,
                opcode::DEADLINE_MS => preface.deadline_ms = Some(input.time_ms()?),
                opcode::DEADLINE_SECONDS => {
                    preface.deadline_ms = Some(1000 * i64::from(i32::from_le_bytes(input.array()?)));
                }
                opcode::IDLE => preface.idle_seconds = input.length()?.try_into().ok(),
                opcode::FREQUENCY => preface.frequency = Some(input.byte()?),
                kind @ ..=kind::SORTED_SET_SETTINGS_DEADLINES => {
                    self.read_key(kind, std::mem::take(&mut preface))?
                }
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
        let value = types::read(&mut self.input, kind, self.version, &self.templates, self.config)
            .map_err(|cause| in_key(&self.names[start..], cause))?;
        let has_expired = preface.deadline_ms.is_some_and(|deadline_ms| deadline_ms < self.now_ms);
        if has_expired && self.expired == ExpiredKeys::Drop {
            self.loaded.expired_keys += 1;
            self.names.truncate(start);
        } else {
            self.waiting.push((start..self.names.len(), value, preface));
        }
        if self.waiting.len() == BATCH { self.add_waiting() } else { Ok(()) }
    }

    fn add_waiting(&mut self) -> Result<()> {
        let database = &mut self.loaded.databases[self.db];
        let keys: Vec<_> =
            self.waiting.iter().map(|(name, ..)| Key::new(&self.names[name.clone()])).collect();
        database.prefetch(&keys);
        for (&key, (_, value, preface)) in keys.iter().zip(self.waiting.drain(..)) {
            if value.as_ref().is_spent() {
                continue;
            }
            let usage = restored_usage(preface.idle_seconds, preface.frequency, self.now_ms, self.config);
            if !database.load(key, value, preface.deadline_ms, usage) {
                return Err(in_key(key.bytes, Error::Damaged("it is there twice")));
            }
            database.set_blessed(key, preface.is_blessed, self.config);
            self.loaded.keys += 1;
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

/// A stored measure of use counts only under the kind of eviction policy that it is for.
pub fn restored_usage(
    idle_seconds: Option<i64>,
    frequency: Option<u8>,
    now_ms: i64,
    config: &Config,
) -> Usage {
    match (config.maxmemory_policy.is_lfu(), idle_seconds, frequency) {
        (true, _, Some(frequency)) => Usage::with_frequency(frequency, now_ms),
        (false, Some(seconds), _) => Usage::at(now_ms.saturating_sub(seconds.saturating_mul(1000))),
        _ => Usage::fresh(now_ms, config),
    }
}

fn in_key(key: &[u8], cause: Error) -> Error {
    Error::InKey { key: key.to_vec(), cause: cause.into() }
}
