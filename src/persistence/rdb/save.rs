//! Writes a snapshot.

use std::io::{self, Write};

use super::format::{BLESSING, OWN_VERSION, Version, checksum, opcode};
use super::output::Output;
use super::types;
use crate::config::{Config, MaxmemoryPolicy};
use crate::keyspace::{Database, Entry};
use crate::memory;

/// All that a snapshot holds.
pub struct Snapshot<'a> {
    pub databases: &'a [Database],
    pub now_ms: i64,
    pub config: &'a Config,
    /// The source of each function library.
    pub libraries: Vec<&'a [u8]>,
    /// Further facts by name, such as where the replication stream stood.
    pub aux: Vec<(&'static str, String)>,
}

impl Snapshot<'_> {
    /// Keys that have expired are written too: a log or a replica that goes on from here may still name them.
    pub fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        self.write_with(sink, &|| {})
    }

    pub fn write_with(&self, sink: &mut dyn Write, after_key: &dyn Fn()) -> io::Result<()> {
        let mut digest = checksum();
        let mut output = Output::to(sink, &mut digest, self.config.rdbcompression);
        output.bytes(format!("REDIS{:04}", self.version().0).as_bytes())?;
        for (name, value) in self.own_aux().iter().chain(&self.aux) {
            write_aux(&mut output, name, value)?;
        }
        write_libraries(&mut output, &self.libraries)?;
        for (index, database) in self.databases.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            output.byte(opcode::DATABASE);
            output.count(index);
            output.byte(opcode::DATABASE_SIZES);
            output.count(database.len());
            output.count(database.volatile_len());
            database.iter().try_for_each(|entry| {
                if database.is_blessed(entry.key()) {
                    write_aux(&mut output, BLESSING, "")?;
                }
                self.write_key(&mut output, entry).map(|()| after_key())
            })?;
        }
        output.byte(opcode::END);
        let mut rest = output.into_rest();
        digest.update(&rest);
        rest.extend(if self.config.rdbchecksum { digest.finalize() } else { 0 }.to_le_bytes());
        sink.write_all(&rest)
    }

    fn version(&self) -> Version {
        let entries = self.databases.iter().flat_map(Database::iter);
        entries.map(|entry| types::version_of(entry.value())).max().unwrap_or(Version::COMMON)
    }

    fn own_aux(&self) -> [(&'static str, String); 4] {
        [
            (OWN_VERSION, env!("CARGO_PKG_VERSION").into()),
            ("redis-bits", usize::BITS.to_string()),
            ("ctime", (self.now_ms / 1000).to_string()),
            ("used-mem", memory::used_bytes().to_string()),
        ]
    }

    fn write_key(&self, output: &mut Output, entry: Entry) -> io::Result<()> {
        let (value, now_ms, policy) = (entry.value(), self.now_ms, self.config.maxmemory_policy);
        if let Some(deadline_ms) = entry.deadline_ms() {
            output.byte(opcode::DEADLINE_MS);
            output.time_ms(deadline_ms);
        }
        if policy.is_lfu() {
            output.array([opcode::FREQUENCY, entry.usage().frequency(now_ms, self.config)]);
        } else if matches!(policy, MaxmemoryPolicy::AllkeysLru | MaxmemoryPolicy::VolatileLru) {
            output.byte(opcode::IDLE);
            output.length(entry.usage().idle_seconds(now_ms).unsigned_abs());
        }
        output.byte(types::kind_of(value));
        output.string(entry.key())?;
        types::write(output, value)
    }
}

fn write_aux(output: &mut Output, name: &str, value: &str) -> io::Result<()> {
    output.byte(opcode::AUX);
    output.string(name.as_bytes())?;
    output.string(value.as_bytes())
}

pub fn write_libraries(output: &mut Output, sources: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    sources.into_iter().try_for_each(|source| {
        output.byte(opcode::LIBRARY);
        output.string(source.as_ref())
    })
}
