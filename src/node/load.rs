//! Loading the data, at the start and again for DEBUG. Clients are answered LOADING meanwhile.

use std::io;

use super::Node;
use super::commit::dataset;
use crate::durability::{Source, Target};
use crate::executor::{ClientId, Host, Interruption, Origin, Peer, replay};
use crate::persistence::digest;
use crate::persistence::rdb::{Aux, Loaded, Snapshot};

impl Node {
    /// Loads the data, opens the log and takes up the node's role. Fails if the folder cannot be trusted.
    pub fn start(&mut self) -> Result<(), String> {
        match self.load(Source::Dir) {
            Ok(aux) => {
                let has_data = !dataset(self.executor.data().0, &self.replication).is_empty();
                self.join_cluster(has_data)?;
                self.replication.start(&aux, has_data, self.executor.clients_mut());
            }
            Err(error) if !self.is_shut_down() => return Err(error),
            Err(_) => {}
        }
        self.align_parts();
        // A snapshot with a place in the stream was loaded whole, so that replicas see each removal.
        if self.replication.is_streaming() {
            let expired_keys = self.executor.expire_loaded();
            self.with_data(|durability, _| durability.count_expired_at_start(expired_keys));
        }
        Ok(())
    }

    /// Loads the data as a start would, or as of a Unix second, but changes no file and takes up no role.
    pub fn check(&mut self, until_second: Option<i64>) -> Result<(), String> {
        self.load(Source::Check { until_second }).map(drop)
    }

    pub fn is_loading(&self) -> bool {
        self.durability.is_loading()
    }

    /// The data alone, with no place in any log or stream.
    pub fn write_snapshot(&mut self, sink: &mut dyn io::Write) -> io::Result<()> {
        let (config, now_ms) = (self.config.clone(), self.time.unix_ms());
        self.with_data(|_, data| Snapshot { aux: Vec::new(), ..data.snapshot(&config, now_ms) }.write(sink))
    }

    /// Returns the fields of a snapshot that holds exactly the loaded data, if there is one.
    pub(super) fn load(&mut self, source: Source) -> Result<Aux, String> {
        let loader = self.with_data(|durability, _| durability.begin_load(source))?;
        let outer = self.executor.interrupt(Some(Interruption::Loading));
        let outcome = loader.run(&mut Loading { node: self, client: None });
        self.executor.interrupt(outer);
        self.time.synchronize();
        self.with_data(|durability, data| durability.finish_load(outcome, data))
    }
}

/// The node while it is loaded into, with the client that replays the current file.
struct Loading<'a> {
    node: &'a mut Node,
    client: Option<ClientId>,
}

impl Target for Loading<'_> {
    fn adopt(&mut self, loaded: Loaded) -> Result<(), String> {
        self.node.executor.replace_data(loaded.databases, &loaded.libraries)
    }

    fn begin_file(&mut self) {
        self.client.take().into_iter().for_each(|id| self.node.disconnect(id));
    }

    fn replay(&mut self, commands: &[u8]) -> Result<(), (usize, String)> {
        let id = *self
            .client
            .get_or_insert_with(|| self.node.executor.add_client(Peer::default(), Origin::Log, 0));
        replay(self.node, id, commands)
    }

    fn note_progress(&mut self) -> io::Result<()> {
        self.node.serve_meanwhile(Interruption::Loading);
        if self.node.is_shut_down() { Err(io::Error::other("the server is shutting down")) } else { Ok(()) }
    }

    fn digest(&self, now_ms: i64) -> u128 {
        self.node.digest(now_ms)
    }
}

impl Drop for Loading<'_> {
    fn drop(&mut self) {
        self.begin_file();
    }
}

impl Node {
    /// A fingerprint of all the data that has not expired by then.
    pub fn digest(&self, now_ms: i64) -> u128 {
        digest::of_data(self.executor.keyspace().databases(), self.executor.libraries(), now_ms)
    }
}
