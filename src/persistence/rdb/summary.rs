//! What some data consists of, and which servers could load a snapshot of it.

use std::collections::BTreeMap;
use std::fmt;

use super::format::Version;
use super::types::{dialect_of, version_of};
use crate::keyspace::{Database, Dialect};

pub struct Summary {
    keys_by_type: BTreeMap<&'static str, u64>,
    version: Version,
    dialect: Dialect,
}

impl Summary {
    pub fn of(databases: &[Database]) -> Self {
        let mut summary =
            Self { keys_by_type: BTreeMap::new(), version: Version::COMMON, dialect: Dialect::Common };
        for value in databases.iter().flat_map(Database::iter).map(|entry| entry.value()) {
            *summary.keys_by_type.entry(value.kind().name()).or_default() += 1;
            summary.version = summary.version.max(version_of(value));
            summary.dialect = summary.dialect.max(dialect_of(value));
        }
        summary
    }

    fn readers(&self) -> &'static str {
        match (self.dialect, self.version) {
            (Dialect::Zest, _) => "Zest only",
            (Dialect::Modules, _) => "Zest, and Redis 8.8 with its JSON and Bloom modules",
            (_, Version::COMMON) => "Zest, Redis 7.2 and later, and Valkey",
            (_, Version::FIELD_DEADLINES) => "Zest, and Redis 7.4 and later",
            (_, Version::STREAM_PRODUCERS) => "Zest, and Redis 8.6 and later",
            _ => "Zest, and Redis 8.8 and later",
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "keys: {}", self.keys_by_type.values().sum::<u64>())?;
        self.keys_by_type.iter().try_for_each(|(name, keys)| writeln!(out, "  {name}: {keys}"))?;
        writeln!(out, "Zest's snapshot of them loads in: {}", self.readers())
    }
}
