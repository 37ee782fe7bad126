//! The databases, expiry and eviction, and the one path by which a key changes.
//!
//! Commands read through a `ReadCtx` and write through a `WriteCtx`. Every change, theirs or that of expiry
//! or eviction, ends in `Effects`, from where the log, WATCH, waiters, notifications and client caches hear
//! of it.

mod blessing;
mod chance;
mod database;
mod effects;
mod entry;
mod errand;
mod eviction;
mod expiry;
mod foreign;
mod journal;
mod loan;
mod patience;
mod read;
mod reclaim;
mod scope;
mod slot_index;
mod slot_set;
mod slots;
mod tally;
mod usage;
mod wait;
mod write;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use rand::SeedableRng;
use rand::rngs::{SmallRng, StdRng};

pub use chance::Chance;
pub use database::Database;
pub use effects::{Change, Effects, Event, KeyChange};
pub use entry::Entry;
pub use errand::{Errand, Errands, Findings};
pub use eviction::Eviction;
pub use journal::{Dialect, Journal, Record, Targets};
pub use loan::{Changes, Loan, Place, Workspace};
pub use patience::Patience;
pub use read::ReadCtx;
pub use reclaim::{Garbage, Reclaimer};
pub use scope::{Edit, Scope};
pub use slot_set::Slots;
pub use slots::{SLOTS, Slot, hash_tag, slot_of};
pub use usage::Usage;
pub use wait::Wait;
pub use write::{Expiry, WriteCtx};

use crate::collections::Hashed;
use crate::config::Config;
use crate::time::Time;
use crate::value::Value;
use crate::value::hash::forget_shared_names;

pub type Key<'a> = Hashed<'a>;

/// What a command does about a key or a member whose time has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnExpired {
    Remove,
    /// A replica leaves removal to its primary, and a paused server to later.
    Hide,
    /// A command from the log or from a primary has to meet what it met when it first ran.
    Keep,
    /// A long command sees its keys as they were lent, with what had expired by then removed or hidden.
    Ignore,
}

#[derive(Clone, Default)]
pub struct Counters {
    pub hits: u64,
    pub misses: u64,
    pub expired_keys: u64,
    pub expired_members: u64,
    pub evicted_keys: u64,
}

pub struct Keyspace {
    databases: Vec<Database>,
    time: Rc<Time>,
    pub effects: Effects,
    pub counters: Counters,
    /// Set while a forked child shares the pages, which a mere read or a compaction should not copy.
    pub is_forked: bool,
    /// Only in a cluster: the slots that the node does not serve.
    pub foreign_slots: Option<Slots>,
    trim_cursor: usize,
    /// Only in the keyspace of a long command.
    errands: Option<Errands>,
    /// For eviction and the like. What clients draw comes from `chance`.
    rng: SmallRng,
    chance: Chance,
    sweep: expiry::Sweep,
    candidates: eviction::Candidates,
}

impl Keyspace {
    pub fn new(config: &Config, time: Rc<Time>, rng: StdRng, reclaimer: Option<Sender<Garbage>>) -> Self {
        // Or a seeded run would depend on what its thread did before.
        forget_shared_names();
        Self::of(Database::all_empty(config), Effects::new(config, reclaimer), time, rng)
    }

    fn of(databases: Vec<Database>, effects: Effects, time: Rc<Time>, mut rng: StdRng) -> Self {
        Self {
            databases,
            time,
            effects,
            counters: Counters::default(),
            is_forked: false,
            foreign_slots: None,
            trim_cursor: 0,
            errands: None,
            rng: SmallRng::from_rng(&mut rng),
            chance: Chance::new(rng),
            sweep: expiry::Sweep::default(),
            candidates: eviction::Candidates::default(),
        }
    }

    #[inline]
    pub fn databases(&self) -> &[Database] {
        &self.databases
    }

    #[inline(always)]
    fn now_ms(&self) -> i64 {
        self.time.unix_ms()
    }

    /// A key that is set to the very bytes of this string will share it, and not copy them.
    pub fn expect_string(&mut self, db: usize, string: &Arc<Value>) {
        self.databases[db].expected = Arc::downgrade(string);
    }

    pub fn reset_stats(&mut self) {
        self.counters = Counters::default();
        self.effects.reclaimer.reset_freed_objects();
    }

    /// Takes data that was loaded aside, and frees its own in the background.
    pub fn replace_data(&mut self, loaded: Vec<Database>) {
        let old = std::mem::replace(&mut self.databases, loaded);
        self.effects.reclaimer.discard_all(old.iter().map(Database::len).sum(), old);
        self.effects.changes_made += self.databases.iter().map(Database::len).sum::<usize>() as u64 + 1;
        self.effects.announce(Change::Flushed(0..self.databases.len()));
    }
}
