//! WAIT and WAITAOF, and the acknowledgements that they count.

use std::collections::VecDeque;

use super::Replication;
use super::replicas::Replica;
use crate::executor::{ClientId, Clients, Session};
use crate::resp::{CommandError, Writer, write_request};

const MOST_CHECKPOINTS: usize = 1024;
pub(super) const NO_LOCAL_LOG: CommandError =
    CommandError::Err("WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

/// How far the append log has got, in bytes that it was ever handed.
#[derive(Clone, Copy, Default)]
pub struct LogProgress {
    pub is_on: bool,
    /// It is meant to hold all the data, and does not.
    pub is_behind: bool,
    pub appended: u64,
    /// None while nothing of it is safe.
    pub synced: Option<u64>,
}

/// What a client in WAIT or WAITAOF waits for.
#[derive(Clone, Copy)]
struct Awaited {
    offset: u64,
    replicas: i64,
    /// For WAITAOF: how much of the local log has to be on the disk, and whether that is waited for.
    on_disk: Option<(u64, bool)>,
}

/// What such a client would be told now.
#[derive(Clone, Copy)]
pub struct Acks {
    local: Option<bool>,
    replicas: i64,
    pub are_enough: bool,
}

impl Acks {
    pub fn write(self, out: &mut Writer) {
        if let Some(local) = self.local {
            out.array(2);
            out.integer(local.into());
        }
        out.integer(self.replicas);
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    clients: Vec<(ClientId, Awaited)>,
    pub should_ask: bool,
    /// On a replica: the primary awaits an acknowledgement, which follows the next commit.
    pub is_asked: bool,
    log: LogProgress,
    /// On a replica: lengths of the log that are yet to reach the disk, and the offsets that they stand for.
    checkpoints: VecDeque<(u64, u64)>,
    fsynced_offset: u64,
    /// On a replica: how much of the stream it confirms, as its own log has that.
    logged_offset: u64,
}

impl Waiting {
    pub fn forget_checkpoints(&mut self) {
        self.checkpoints.clear();
        (self.fsynced_offset, self.logged_offset) = (0, 0);
    }
}

impl Replication {
    /// Answers once `replicas` have the client's writes. With `local` they have to have them on disk, and
    /// if that is true, so has this server.
    pub(super) fn await_acks(
        &mut self,
        session: &mut Session,
        replicas: i64,
        local: Option<bool>,
        timeout_ms: Option<i64>,
    ) -> Acks {
        let log_bytes = self.acks.log.appended + session.unlogged_bytes();
        let awaited = Awaited {
            offset: session.client().write_offset(),
            replicas,
            on_disk: local.map(|local| (log_bytes, local)),
        };
        let acks = self.count_acks(awaited);
        if !acks.are_enough && session.block(timeout_ms) {
            self.acks.clients.retain(|&(id, _)| id != session.id);
            self.acks.clients.push((session.id, awaited));
            self.acks.should_ask = true;
        }
        acks
    }

    /// Tells `answer` how each waiting client stands. It returns whether that one goes on waiting.
    #[inline]
    pub fn review_waiting(&mut self, mut answer: impl FnMut(ClientId, Result<Acks, CommandError>) -> bool) {
        if !self.acks.clients.is_empty() {
            let mut clients = std::mem::take(&mut self.acks.clients);
            clients.retain(|&(id, awaited)| match awaited.on_disk {
                Some((_, true)) if !self.config.appendonly => answer(id, Err(NO_LOCAL_LOG)),
                _ => answer(id, Ok(self.count_acks(awaited))),
            });
            self.acks.clients = clients;
        }
    }

    /// Follows each commit and each fsync. A replica tells its primary how much of the stream is in its log, and on
    /// its disk.
    #[inline]
    pub fn note_log(&mut self, log: LogProgress, clients: &mut Clients) {
        self.acks.log = log;
        if !self.is_replica() {
            return;
        }
        let acks = &mut self.acks;
        if !log.is_behind {
            acks.logged_offset = self.stream.offset;
        }
        let last_offset = acks.checkpoints.back().map_or(acks.fsynced_offset, |&(_, offset)| offset);
        if log.is_on && last_offset != self.stream.offset {
            acks.checkpoints.truncate(MOST_CHECKPOINTS - 1);
            acks.checkpoints.push_back((log.appended, self.stream.offset));
        }
        let before = acks.fsynced_offset;
        while let Some((_, offset)) = acks.checkpoints.pop_front_if(|(bytes, _)| Some(*bytes) <= log.synced) {
            acks.fsynced_offset = offset;
        }
        if std::mem::take(&mut acks.is_asked) || acks.fsynced_offset != before {
            self.send_ack(clients);
        }
    }

    /// Tells the primary how far this replica has got.
    pub(super) fn send_ack(&mut self, clients: &mut Clients) {
        let Some(upstream) = &mut self.upstream else { return };
        let Some(id) = upstream.client() else { return };
        upstream.acked_ms = self.time.monotonic_ms();
        let mut words = vec!["ACK".to_owned(), self.acks.logged_offset.to_string()];
        if self.acks.log.is_on {
            words.extend(["FACK".to_owned(), self.acks.fsynced_offset.to_string()]);
        }
        clients.deliver(id, |out| write_request(&mut out.bytes, "REPLCONF", &words));
    }

    #[inline]
    pub(super) fn ask_for_acks(&mut self, is_paused: bool, clients: &mut Clients) {
        if std::mem::take(&mut self.acks.should_ask) && !self.replicas.is_empty() && !is_paused {
            self.send_command("REPLCONF", &["GETACK", "*"], clients);
        }
    }

    fn count_acks(&self, Awaited { offset, replicas: wanted, on_disk }: Awaited) -> Acks {
        let reached = |it: &Replica| if on_disk.is_some() { it.fsynced_offset } else { it.acked_offset };
        let replicas =
            self.online_replicas().filter(|replica| reached(replica) >= Some(offset)).count() as i64;
        let local = on_disk.map(|(bytes, _)| Some(bytes) <= self.acks.log.synced);
        let needs_local = on_disk.is_some_and(|(_, needs_local)| needs_local);
        Acks { local, replicas, are_enough: replicas >= wanted && (!needs_local || local == Some(true)) }
    }
}
