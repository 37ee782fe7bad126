use super::{ClientId, Clients, Executor};
use crate::config::Config;
use crate::resp::{CommandError, Writer};

#[derive(Default)]
pub struct Replication {
    pub offset: u64,
}
pub struct Replica;
pub struct AwaitedAcks;

impl Replication {
    pub fn is_replica(&self) -> bool {
        false
    }
    /// Whether anything reads the stream.
    pub fn is_streaming(&self) -> bool {
        false
    }
    pub(super) fn feed(&mut self, _effects: &[u8], _clients: &mut Clients, _config: &Config) {}
}

impl Executor {
    pub fn start_replication(&mut self) {}
    pub fn note_applied(&mut self, _id: ClientId, _input: &[u8]) {}
    /// The lines of INFO replication.
    pub fn replication_info(&self) -> Vec<(String, String)> {
        vec![("role".into(), "master".into()), ("connected_slaves".into(), "0".into())]
    }
    /// Fails on a replica that may not serve data while its link is down.
    pub fn check_fresh(&self) -> Result<(), CommandError> {
        Ok(())
    }
    pub(super) fn check_replication_allows_writes(&self) -> Result<(), CommandError> {
        Ok(())
    }
    pub(super) fn leave_replication(&mut self, _id: ClientId) {}
    pub(super) fn tick_replication(&mut self) {}
    pub(super) fn finish_replication_turn(&mut self) {}
    pub fn replica_output_bytes(&self) -> usize {
        0
    }
    pub(super) fn write_acks(&self, _awaited: &AwaitedAcks, _out: &mut Writer) {}
}
