//! A full sync: a snapshot comes through a pipe, and is passed on to the replicas at the pace of the slowest.

use std::io;
use std::task::Poll;

use tracing::{info, warn};

use super::replicas::{Replica, Stage};
use super::{Replication, random_id};
use crate::config::Config;
use crate::executor::{Clients, Closing};
use crate::keyspace::{Database, Dialect, Slots};
use crate::persistence::rdb::dialect_of;
use crate::text::Quoted;

/// A replica is given more once it has less than this to take.
const UNSENT_BYTES: usize = 1 << 20;

/// A snapshot that is being written elsewhere, as by a forked child. Dropping it stops that.
pub trait SnapshotPipe {
    /// The next piece, or None at a good end. Unless a replica's connection is full, a step follows each piece
    /// and whatever makes this ready.
    fn poll(&mut self) -> Poll<io::Result<Option<Vec<u8>>>>;
}

/// How another server is to tell where the snapshot ends.
pub enum Framing {
    /// `$EOF:mark\r\n`, the snapshot, and the mark again.
    Mark(String),
    /// `$length\r\n` and the snapshot, which so has to go by way of a file.
    Length,
    /// Just the keys of some slots, as commands in a dialect. The last command marks the end.
    Slots(Slots, Dialect),
}

/// Replicas that agree in this can share a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SnapshotForm {
    pub omits_keys: bool,
    pub omits_functions: bool,
    is_marked: bool,
    dialect: Dialect,
}

impl SnapshotForm {
    fn of(Replica { announced, .. }: &Replica, config: &Config) -> Self {
        Self {
            omits_keys: announced.omits_keys,
            omits_functions: announced.omits_functions,
            is_marked: announced.takes_marked_snapshot && config.repl_diskless_sync,
            dialect: announced.dialect(),
        }
    }
}

pub(super) struct Transfer {
    pipe: Box<dyn SnapshotPipe>,
    is_marked: bool,
    has_begun: bool,
}

impl Replication {
    #[inline]
    pub fn is_transferring(&self) -> bool {
        self.transfer.is_some()
    }

    /// Whether a snapshot that went by way of a file is complete, and on its way.
    pub(super) fn is_sending_file(&self) -> bool {
        self.transfer.as_ref().is_some_and(|transfer| transfer.has_begun && !transfer.is_marked)
    }

    /// The snapshot that is to be started now. A diskless one waits a little for more replicas to share it.
    #[inline]
    pub fn due_snapshot(&self) -> Option<SnapshotForm> {
        let mut queued = self.replicas.iter().filter(|replica| replica.stage == Stage::Queued);
        let first = queued.next().filter(|_| self.transfer.is_none())?;
        let (form, enough) =
            (SnapshotForm::of(first, &self.config), self.config.repl_diskless_sync_max_replicas);
        let has_waited = self.time.seconds_since(first.heard_ms) >= self.config.repl_diskless_sync_delay;
        (!form.is_marked || has_waited || (enough > 0 && 1 + queued.count() >= enough)).then_some(form)
    }

    /// Tells those who wait for `form` that it is coming, or refuses them if they could not load it.
    pub fn begin_full_sync(
        &mut self,
        form: SnapshotForm,
        databases: &[Database],
        clients: &mut Clients,
    ) -> Option<Framing> {
        let config = &*self.config;
        let is_waiting = |it: &mut Replica| it.stage == Stage::Queued && SnapshotForm::of(it, config) == form;
        if let Some(key) = unloadable_key(if form.omits_keys { &[] } else { databases }, form.dialect) {
            let why = format!("the replica could not load the key {}", Quoted(&key[..key.len().min(128)]));
            for Replica { id, .. } in self.replicas.extract_if(.., is_waiting) {
                warn!("Refusing a full sync to {}: {why}", clients[id].peer().address);
                clients.deliver(id, |out| out.error(format_args!("ERR {why}")));
                clients.close(id, Closing::AfterReply);
            }
            return None;
        }
        let greeting = format!("FULLRESYNC {} {}", self.stream.id, self.stream.offset);
        for replica in &mut self.replicas {
            if is_waiting(replica) {
                (replica.stage, replica.heard_ms) = (Stage::Receiving, self.time.monotonic_ms());
                if replica.acknowledges {
                    clients.deliver(replica.id, |out| out.status(&greeting));
                }
            }
        }
        self.open_backlog();
        Some(if form.is_marked { Framing::Mark(random_id(&mut self.rng)) } else { Framing::Length })
    }

    /// Follows `begin_full_sync`.
    pub fn take_pipe(
        &mut self,
        form: SnapshotForm,
        pipe: io::Result<Box<dyn SnapshotPipe>>,
        clients: &mut Clients,
    ) {
        match pipe {
            Ok(pipe) => {
                info!("Sending a snapshot to replicas");
                self.transfer = Some(Transfer { pipe, is_marked: form.is_marked, has_begun: false });
            }
            Err(error) => self.fail_transfer(&error, clients),
        }
    }

    #[inline]
    pub(super) fn advance_transfer(&mut self, clients: &mut Clients) {
        while let Some(transfer) = &mut self.transfer {
            let (mut has_receiver, mut all_have_room) = (false, true);
            for replica in self.replicas.iter_mut().filter(|replica| replica.stage == Stage::Receiving) {
                has_receiver = true;
                // One that waits for a slower one is not silent.
                match clients[replica.id].unsent().len() < UNSENT_BYTES {
                    true => replica.heard_ms = self.time.monotonic_ms(),
                    false => all_have_room = false,
                }
            }
            if !has_receiver {
                self.transfer = None;
                return;
            }
            match if all_have_room { transfer.pipe.poll() } else { Poll::Pending } {
                Poll::Pending => return,
                Poll::Ready(Ok(Some(piece))) => {
                    transfer.has_begun = true;
                    for replica in self.replicas.iter().filter(|replica| replica.stage == Stage::Receiving) {
                        clients.deliver(replica.id, |out| out.bytes.extend_from_slice(&piece));
                    }
                }
                Poll::Ready(Ok(None)) => self.finish_transfer(clients),
                Poll::Ready(Err(error)) => self.fail_transfer(&error, clients),
            }
        }
    }

    fn finish_transfer(&mut self, clients: &mut Clients) {
        let is_marked = self.transfer.take().is_some_and(|transfer| transfer.is_marked);
        for replica in self.replicas.iter_mut().filter(|replica| replica.stage == Stage::Receiving) {
            if replica.announced.wants_snapshot_only {
                replica.stage = Stage::Loading;
                clients.close(replica.id, Closing::AfterReply);
            } else if is_marked && replica.acked_offset.is_none() {
                replica.stage = Stage::Loading;
            } else {
                replica.put_online(clients);
            }
        }
    }

    fn fail_transfer(&mut self, error: &io::Error, clients: &mut Clients) {
        warn!("Could not send a snapshot to replicas: {error}");
        for replica in self.replicas.extract_if(.., |replica| replica.stage == Stage::Receiving) {
            clients.close(replica.id, Closing::Now);
        }
        self.transfer = None;
    }

    /// An empty line keeps a replica from timing out before its snapshot begins.
    pub(super) fn reassure_waiting_replicas(&self, clients: &mut Clients) {
        let has_begun = self.transfer.as_ref().is_none_or(|transfer| transfer.has_begun);
        for replica in &self.replicas {
            if replica.stage == Stage::Queued || (replica.stage == Stage::Receiving && !has_begun) {
                clients.deliver(replica.id, |out| out.bytes.push(b'\n'));
            }
        }
    }
}

/// A key that a server of this dialect would refuse a snapshot for, or die of.
fn unloadable_key(databases: &[Database], dialect: Dialect) -> Option<&[u8]> {
    let mut suspects = databases.iter().flat_map(Database::iter).take_while(|_| dialect < Dialect::Zest);
    suspects.find(|entry| dialect_of(entry.value()) > dialect).map(|entry| entry.key())
}
