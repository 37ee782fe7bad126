//! A snapshot for another server: a forked child writes it into a pipe, and a thread reads that, since a pipe blocks.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::{Poll, Waker};

use super::fork::{Child, key_save_delay};
use super::tasks::in_background;
use crate::cluster::write_slots;
use crate::persistence::rdb::Snapshot;
use crate::replication::{Framing, SnapshotPipe};

/// As much as a pipe holds.
const PIECE_BYTES: usize = 64 << 10;
const PIECES_AHEAD: usize = 16;

type Piece = io::Result<Option<Vec<u8>>>;

pub struct Pipe {
    /// Until the pipe has ended, after which a task waits for it.
    child: Option<Child>,
    pieces: Receiver<Piece>,
    waker: Waker,
}

pub fn start(snapshot: &Snapshot, framing: Framing, waker: Waker) -> io::Result<Pipe> {
    let (reader, mut writer) = io::pipe()?;
    let kept = Some(writer.as_raw_fd());
    let job = || match framing {
        Framing::Mark(mark) => write_marked(snapshot, &mark, &mut writer),
        Framing::Length => write_measured(snapshot, &mut writer),
        Framing::Slots(slots, dialect) => {
            write_slots(snapshot, &slots, dialect, &mut writer, &key_save_delay(snapshot.config))
        }
    };
    // SAFETY: writing a snapshot takes no lock and does not log, and the child keeps the pipe.
    let child = unsafe { Child::spawn(kept, job) }?;
    let ((sender, pieces), theirs) = (sync_channel(PIECES_AHEAD), waker.clone());
    std::thread::Builder::new().name("sync".into()).spawn(move || relay(reader, sender, &theirs))?;
    Ok(Pipe { child: Some(child), pieces, waker })
}

impl SnapshotPipe for Pipe {
    fn poll(&mut self) -> Poll<Piece> {
        match self.pieces.try_recv() {
            Ok(piece) => {
                // Sending it may make room for more without any socket waking the server.
                self.waker.wake_by_ref();
                return Poll::Ready(piece);
            }
            Err(TryRecvError::Disconnected) if let Some(child) = self.child.take() => {
                let ((sender, outcome), waker) = (sync_channel(1), self.waker.clone());
                self.pieces = outcome;
                in_background(move || {
                    _ = sender.send(child.finish().map(|()| None));
                    waker.wake();
                });
            }
            Err(_) => {}
        }
        Poll::Pending
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.child.take().into_iter().for_each(Child::abandon);
    }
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

fn relay(mut pipe: PipeReader, sender: SyncSender<Piece>, waker: &Waker) {
    let mut piece = vec![0; PIECE_BYTES];
    while let Ok(len @ 1..) = pipe.read(&mut piece) {
        if sender.send(Ok(Some(piece[..len].to_vec()))).is_err() {
            break;
        }
        waker.wake_by_ref();
    }
    drop(sender);
    waker.wake_by_ref();
}
