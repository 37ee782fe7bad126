//! A full sync: a forked child writes a snapshot into a pipe, and the executor passes it on to the replicas
//! at the pace of the slowest.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Waker;

use tracing::{info, warn};

use super::history::random_id;
use super::replicas::{Announced, Stage};
use crate::durability::disk::Child as _;
use crate::executor::{ClientId, Closing, Executor};
use crate::keyspace::{Database, Dialect};
use crate::persistence::rdb::{Snapshot, dialect_of};
use crate::server::fork::{Child, key_save_delay};
use crate::text::Quoted;

const CHUNK_BYTES: u64 = 256 << 10;
const CHUNKS_AHEAD: usize = 4;

pub(super) struct Transfer {
    child: Child,
    chunks: Receiver<Vec<u8>>,
    /// Whether the snapshot ends in a mark. If not, it goes by way of a file, to learn its length.
    is_marked: bool,
    has_begun: bool,
}

/// Replicas that agree in this can share a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    dialect: Dialect,
    is_marked: bool,
    omits_keys: bool,
    omits_functions: bool,
}

impl Executor {
    fn form_for(&self, announced: &Announced) -> Form {
        let Announced { takes_marked_snapshot, omits_keys, omits_functions, .. } = *announced;
        Form {
            dialect: announced.dialect(),
            is_marked: takes_marked_snapshot && self.config.repl_diskless_sync,
            omits_keys,
            omits_functions,
        }
    }

    fn replicas_at(&self, stage: Stage) -> Vec<ClientId> {
        self.replicas().filter(|(_, replica)| replica.stage == stage).map(|(id, _)| id).collect()
    }

    pub(super) fn advance_transfer(&mut self) {
        if self.replication.transfer.is_some() {
            self.pass_chunks_on();
        } else if let Some(form) = self.next_form()
            && let Err(error) = self.start_transfer(form)
        {
            self.fail_transfer(&error);
        }
    }

    /// A diskless snapshot waits a little for more replicas to share it.
    fn next_form(&self) -> Option<Form> {
        let mut queued = self.replicas().filter(|(_, replica)| replica.stage == Stage::Queued);
        let (_, first) = queued.next()?;
        let form = self.form_for(&first.announced);
        let has_waited =
            self.time.monotonic_ms() - first.heard_ms >= 1000 * self.config.repl_diskless_sync_delay as i64;
        let are_enough = (1..=1 + queued.count()).contains(&self.config.repl_diskless_sync_max_replicas);
        (!form.is_marked || has_waited || are_enough).then_some(form)
    }

    fn start_transfer(&mut self, form: Form) -> io::Result<()> {
        self.commit();
        let sharing = self
            .replicas()
            .filter(|(_, it)| it.stage == Stage::Queued && self.form_for(&it.announced) == form);
        let sharing: Vec<_> = sharing.map(|(id, it)| (id, it.acknowledges)).collect();
        if let Some(key) =
            unloadable_key(self.keyspace.databases(), form.dialect).filter(|_| !form.omits_keys)
        {
            let why = format!("the replica could not load the key {}", Quoted(&key[..key.len().min(128)]));
            for (id, _) in sharing {
                warn!("Refusing a full sync to {}: {why}", self.clients[id].peer.address);
                self.deliver(id, |out| out.error(format_args!("ERR {why}")));
                self.close_after_reply(id);
                self.lose_replica(id);
            }
            return Ok(());
        }
        self.open_backlog();
        self.durability.count_save();
        let greeting =
            format!("FULLRESYNC {} {}", self.replication.history.id, self.replication.history.offset);
        for (id, acknowledges) in sharing {
            self.set_stage(id, Stage::Receiving);
            if acknowledges {
                self.deliver(id, |out| out.status(&greeting));
            }
        }
        let ((reader, mut writer), mark) = (io::pipe()?, random_id());
        self.update_journal();
        let (config, now_ms, pipe) = (self.config.clone(), self.now_ms(), writer.as_raw_fd());
        let started_ns = self.time.read_ns();
        let child = self.lend_data(|_, data| {
            let mut snapshot = data.snapshot(&config, now_ms);
            snapshot.databases = if form.omits_keys { &[] } else { snapshot.databases };
            snapshot.libraries.retain(|_| !form.omits_functions);
            let job = || match form.is_marked {
                true => write_marked(&snapshot, &mark, &mut writer),
                false => write_measured(&snapshot, &mut writer),
            };
            // SAFETY: writing a snapshot takes no lock and does not log, and the child keeps the pipe.
            #[allow(unsafe_code)]
            unsafe {
                Child::spawn(Some(pipe), job)
            }
        })?;
        self.durability.count_fork(self.time.since(started_ns));
        let ((sender, chunks), waker) = (sync_channel(CHUNKS_AHEAD), self.host.waker());
        std::thread::Builder::new().name("sync".into()).spawn(move || relay(reader, sender, &waker))?;
        info!("Sending a snapshot to replicas from process {}", child.id());
        self.replication.transfer =
            Some(Transfer { child, chunks, is_marked: form.is_marked, has_begun: false });
        self.note_children();
        Ok(())
    }

    fn pass_chunks_on(&mut self) {
        let receivers = self.replicas_at(Stage::Receiving);
        if receivers.is_empty() {
            return self.end_transfer();
        }
        let has_room = |executor: &Self, id: ClientId| {
            executor.clients[id].unsent_bytes() < CHUNKS_AHEAD * CHUNK_BYTES as usize
        };
        for &id in &receivers {
            if has_room(self, id) {
                self.set_stage(id, Stage::Receiving);
            }
        }
        while receivers.iter().all(|&id| has_room(self, id)) {
            let Some(transfer) = &mut self.replication.transfer else { return };
            match transfer.chunks.try_recv() {
                Ok(chunk) => {
                    transfer.has_begun = true;
                    receivers
                        .iter()
                        .for_each(|&id| self.deliver(id, |out| out.bytes.extend_from_slice(&chunk)));
                    // Sending may make room without any socket ringing.
                    self.host.waker().wake();
                }
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => return self.finish_transfer(&receivers),
            }
        }
    }

    fn finish_transfer(&mut self, receivers: &[ClientId]) {
        let Some(transfer) = &mut self.replication.transfer else { return };
        let is_marked = transfer.is_marked;
        match transfer.child.poll() {
            None => return self.schedule.work_soon(self.time.monotonic_ms()),
            Some(Err(error)) => return self.fail_transfer(&error),
            Some(Ok(())) => self.end_transfer(),
        }
        for &id in receivers {
            let Some(replica) = &self.clients[id].replica else { continue };
            if replica.announced.wants_snapshot_only {
                self.clients.close(id, Closing::AfterReply);
            } else if is_marked && !replica.has_acked {
                self.set_stage(id, Stage::Loading);
            } else {
                self.put_online(id);
            }
        }
    }

    fn fail_transfer(&mut self, error: &io::Error) {
        warn!("Could not send a snapshot to replicas: {error}");
        self.replicas_at(Stage::Receiving).into_iter().for_each(|id| self.clients.close(id, Closing::Now));
        self.end_transfer();
    }

    pub(super) fn end_transfer(&mut self) {
        if let Some(transfer) = self.replication.transfer.take() {
            transfer.child.abandon();
            self.note_children();
        }
    }

    /// An empty line keeps a replica from timing out before its snapshot begins.
    pub(super) fn reassure_waiting_replicas(&mut self) {
        let mut waiting = self.replicas_at(Stage::Queued);
        if self.replication.transfer.as_ref().is_some_and(|transfer| !transfer.has_begun) {
            waiting.extend(self.replicas_at(Stage::Receiving));
        }
        waiting.into_iter().for_each(|id| self.deliver(id, |out| out.bytes.push(b'\n')));
    }

    fn set_stage(&mut self, id: ClientId, stage: Stage) {
        if let Some(replica) = &mut self.clients[id].replica {
            (replica.stage, replica.heard_ms) = (stage, self.time.monotonic_ms());
        }
    }
}

/// A key that a server of this dialect would refuse a snapshot for, or die of.
fn unloadable_key(databases: &[Database], dialect: Dialect) -> Option<&[u8]> {
    let with_volatile_members = databases.iter().flat_map(Database::with_volatile_members);
    let all = databases.iter().flat_map(Database::iter).take_while(|_| dialect < Dialect::Redis);
    let mut suspects = with_volatile_members.take_while(|_| dialect < Dialect::Zest).chain(all);
    suspects.find(|entry| dialect_of(entry.value()) > dialect).map(|entry| entry.key())
}

fn write_marked(snapshot: &Snapshot, mark: &str, pipe: &mut impl Write) -> io::Result<()> {
    write!(pipe, "$EOF:{mark}\r\n")?;
    snapshot.write_with(pipe, &key_save_delay(snapshot.config))?;
    pipe.write_all(mark.as_bytes())
}

fn write_measured(snapshot: &Snapshot, pipe: &mut impl Write) -> io::Result<()> {
    let path = snapshot.config.dir.join(format!("temp-sync-{}.rdb", std::process::id()));
    let mut file =
        File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&path)?;
    fs::remove_file(&path)?;
    snapshot.write_with(&mut file, &key_save_delay(snapshot.config))?;
    write!(pipe, "${}\r\n", file.stream_position()?)?;
    file.rewind()?;
    io::copy(&mut file, pipe).map(drop)
}

/// Runs on a thread of its own, since a pipe blocks.
fn relay(mut pipe: PipeReader, sender: SyncSender<Vec<u8>>, waker: &Waker) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
        let has_read = matches!(pipe.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk), Ok(1..));
        if !has_read || sender.send(chunk).is_err() {
            break;
        }
        waker.wake_by_ref();
    }
    drop(sender);
    waker.wake_by_ref();
}
