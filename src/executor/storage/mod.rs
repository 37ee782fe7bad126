//! Joins `durability` to the journal, the data and the clients.

mod migration;
mod shutdown;

use std::io;
use std::rc::Rc;

use tracing::warn;

use super::{Caller, ClientId, Executor, Interruption, Origin, Peer, Session};
use crate::command::{Answer, Args};
use crate::config::ShutdownFlags;
use crate::durability::commands::Context;
use crate::durability::{self, Dataset, Draft, Durability, Source};
use crate::keyspace::Targets;
use crate::persistence::digest;
use crate::persistence::rdb::{Aux, Loaded};
use crate::resp::Reply;
use crate::script::{self, OnClash};
pub use migration::Target;
pub use shutdown::SHUTDOWN_FAILED;

#[derive(Default)]
pub struct Storage {
    shutdown: Option<shutdown::Pending>,
    pub targets: migration::Targets,
}

impl Executor {
    /// Loads the data and opens the log. Fails if the folder cannot be trusted.
    /// Returns the fields of a snapshot that holds exactly the loaded data, if there is one.
    pub fn open_storage(&mut self) -> Result<Aux, String> {
        self.load(Source::Dir)
            .or_else(|error| if self.is_shut_down { Ok(Aux::default()) } else { Err(error) })
    }

    /// Replaces the data with the snapshot's, which `saves_first` brings up to date.
    pub fn reload_snapshot(&mut self, saves_first: bool) -> Result<(), String> {
        if saves_first {
            self.commit_all();
            self.lend_data(Durability::save).map_err(|error| error.to_string())?;
        }
        self.load(Source::Snapshot { is_current: saves_first }).map(drop)
    }

    /// Replaces the data with the log's. A log that fails to load ends the server, as half of it is applied.
    pub fn reload_log(&mut self) -> Result<(), String> {
        let outcome = self.load(Source::Aof);
        self.is_shut_down |= outcome.is_err();
        outcome.map(drop).inspect_err(|error| warn!("Exiting: {error}"))
    }

    fn load(&mut self, source: Source) -> Result<Aux, String> {
        self.commit_all();
        let loader = self.durability.begin_load(source)?;
        self.keyspace.effects.journal.set_readers(Targets::empty(), None);
        let outcome = loader.run(&mut Loading { executor: self, client: None });
        self.time.synchronize();
        self.lend_data(|durability, data| durability.finish_load(outcome, data))
    }

    /// Replaces the data and the libraries with those of a snapshot, or changes nothing.
    pub fn adopt(&mut self, loaded: Loaded) -> Result<Aux, String> {
        let sources = loaded.libraries.iter().map(Vec::as_slice);
        let restored = self.scripts.libraries.restore(sources, OnClash::Flush, script::Origin::Storage);
        restored.map_err(|error| format!("a function library is refused: {error}"))?;
        self.keyspace.replace_data(loaded.databases);
        self.spread_news(None);
        Ok(loaded.aux)
    }

    /// `has_displaced` says that the sync took the place of data of another history.
    pub fn store_synced(&mut self, copy: Option<Draft>, aux: &Aux, has_displaced: bool) {
        self.commit_all();
        self.lend_data(|durability, data| durability.store_synced(copy, aux, has_displaced, data));
    }

    pub fn after_flush_all(&mut self) {
        self.lend_data(Durability::after_flush_all);
    }

    /// `self.config` is the new one already.
    pub(super) fn reconfigure_storage(&mut self) -> Result<(), String> {
        let config = Rc::new(self.config.clone());
        if self.durability.is_disturbed_by(&config) {
            self.commit();
        }
        self.lend_data(|durability, data| durability.reconfigure(config, data))
    }

    fn store_for_exit(&mut self, flags: ShutdownFlags) -> io::Result<()> {
        let is_at_rest = self.interruption.is_none();
        if is_at_rest {
            self.commit_all()
        } else {
            self.commit()
        }
        self.lend_data(|durability, data| durability.store_for_exit(flags, is_at_rest.then_some(data)))
    }

    pub(super) fn tick_storage(&mut self) {
        self.continue_shutdown();
        if !self.is_shut_down {
            self.storage.targets.close_idle(self.time.monotonic_ms());
            self.tick_durability();
        }
    }

    #[inline]
    pub(super) fn finish_storage_turn(&mut self) {
        if self.durability.poll() {
            self.tick_durability();
        }
    }

    fn tick_durability(&mut self) {
        self.commit_all();
        self.lend_data(Durability::tick);
    }

    /// Takes in that a child of durability's or of replication's has come or gone.
    pub(super) fn note_children(&mut self) {
        self.keyspace.is_forked = self.durability.is_forked() || self.replication.is_forked();
        if let Some(took) = self.durability.take_fork_latency() {
            self.stats.latency.record("fork", took, self.now_ms() as u64, &self.config);
        }
    }

    /// Lends durability the data, and then brings the rest in line with what it has done.
    pub(super) fn lend_data<T>(&mut self, work: impl FnOnce(&mut Durability, &Dataset) -> T) -> T {
        let data = Dataset {
            databases: self.keyspace.databases(),
            libraries: self.scripts.libraries.sources().collect(),
            replication: self.replication_aux(),
            changes: self.keyspace.effects.changes_made,
            is_ahead_of_aof: self.keyspace.effects.journal.pending_bytes(Targets::LOG) > 0,
        };
        let outcome = work(&mut self.durability, &data);
        if self.durability.take_new_file() {
            self.keyspace.effects.journal.log().forget_database();
        }
        if !self.durability.is_loading() {
            self.update_journal();
        }
        self.note_children();
        outcome
    }

    /// Leaves nothing in the journal, so that the log ends exactly where the data stands.
    fn commit_all(&mut self) {
        self.keyspace.effects.journal.seal();
        self.commit();
    }
}

impl Session<'_> {
    /// Runs one of `durability::commands`.
    pub fn drive_durability(
        &mut self,
        run: fn(Context, Args, Reply) -> Answer,
        args: Args,
        reply: Reply,
    ) -> Answer {
        let in_multi = self.caller != Caller::Client;
        if !in_multi {
            self.commit_all();
        }
        self.lend_data(|durability, data| run(Context { durability, data, in_multi }, args, reply))
    }
}

/// The executor while it is loaded into, with the client that replays the current file.
struct Loading<'a> {
    executor: &'a mut Executor,
    client: Option<ClientId>,
}

impl durability::Target for Loading<'_> {
    fn adopt(&mut self, loaded: Loaded) -> Result<(), String> {
        self.executor.adopt(loaded).map(drop)
    }

    fn begin_file(&mut self) {
        self.client.take().into_iter().for_each(|id| self.executor.disconnect(id));
    }

    fn replay(&mut self, commands: &[u8]) -> Result<(), (usize, String)> {
        let id = *self.client.get_or_insert_with(|| self.executor.add_client(Peer::default(), Origin::Log));
        self.executor.replay(id, commands)
    }

    fn note_progress(&mut self) -> io::Result<()> {
        self.executor.serve_meanwhile(Interruption::Loading);
        if self.executor.is_shut_down { Err(io::Error::other("the server is shutting down")) } else { Ok(()) }
    }

    fn digest(&self, now_ms: i64) -> u128 {
        let Executor { keyspace, scripts, .. } = &*self.executor;
        digest::of_data(keyspace.databases(), scripts.libraries.sources(), now_ms)
    }
}

impl Drop for Loading<'_> {
    fn drop(&mut self) {
        durability::Target::begin_file(self);
    }
}
