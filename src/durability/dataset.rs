//! The data, as durability is lent it.

use crate::config::Config;
use crate::keyspace::Database;
use crate::persistence::rdb::Snapshot;

pub struct Dataset<'a> {
    pub databases: &'a [Database],
    /// The source of each function library.
    pub libraries: Vec<&'a [u8]>,
    /// Where the replication stream stands, for a snapshot to record.
    pub replication: Vec<(&'static str, String)>,
    /// How many changes have ever been made.
    pub changes: u64,
    /// Whether a running transaction has made changes that the AOF is yet to get.
    pub is_ahead_of_aof: bool,
}

impl Dataset<'_> {
    pub fn keys(&self) -> usize {
        self.databases.iter().map(Database::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.keys() == 0 && self.libraries.is_empty()
    }

    /// It records where the replication stream stands, and nothing of the AOF.
    pub fn snapshot<'a>(&'a self, config: &'a Config, now_ms: i64) -> Snapshot<'a> {
        let (libraries, aux) = (self.libraries.clone(), self.replication.clone());
        Snapshot { databases: self.databases, now_ms, config, libraries, aux }
    }
}
