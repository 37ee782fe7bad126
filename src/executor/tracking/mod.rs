//! Client-side caching: tells a client when a key that it may have cached has changed.
//!
//! Either the server remembers who read what, or with BCAST a client hears of every key under some prefixes.
//! Keys are tracked by name alone, whatever their database.

mod prefixes;
mod readers;

use std::collections::BTreeSet;
use std::mem;

use prefixes::Prefixes;
pub use prefixes::{Prefix, overlapping};
use readers::Readers;

use super::{Client, ClientId, Executor};
use crate::command::{Command, Flags, Group};
use crate::keyspace::{Change, Event, KeyChange};
use crate::resp::Writer;

/// How many keys over `tracking-table-max-keys` are forgotten at a time, which bounds the pause.
const EVICTIONS_PER_STEP: usize = 1000;
/// A table with more keys than this is freed in the background.
const KEYS_FREED_AT_ONCE: usize = 1000;
/// About what a prefix takes beside its own bytes.
const BYTES_PER_PREFIX: usize = 320;

#[derive(Default)]
pub struct Tracking {
    pub clients: BTreeSet<ClientId>,
    pub readers: Readers,
    pub prefixes: Prefixes,
}

impl Tracking {
    #[inline]
    pub fn is_active(&self) -> bool {
        !self.clients.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Off,
    AllReads,
    /// Only the reads after CLIENT CACHING YES.
    OptIn,
    /// All but the reads after CLIENT CACHING NO.
    OptOut,
    Broadcast,
}

#[derive(Default)]
pub struct ClientTracking {
    pub mode: Mode,
    /// The client that is told in its place.
    pub redirect: Option<ClientId>,
    pub is_redirect_broken: bool,
    /// NOLOOP: it is not told of its own writes.
    pub skips_own_writes: bool,
    /// CLIENT CACHING has made an exception of the next command.
    pub has_exception: bool,
    pub prefixes: BTreeSet<Prefix>,
    /// An estimate for the prefixes.
    pub heap_bytes: usize,
}

impl ClientTracking {
    /// As clients see it: -1 if tracking is off, and 0 if it is not redirected.
    pub fn redirect_id(&self) -> i64 {
        if self.mode == Mode::Off { -1 } else { self.redirect.map_or(0, |target| target.serial as i64) }
    }

    fn tracks_reads(&self) -> bool {
        matches!(self.mode, Mode::AllReads | Mode::OptIn | Mode::OptOut)
    }

    fn skips(&self, id: ClientId, author: Option<ClientId>) -> bool {
        self.skips_own_writes && author == Some(id)
    }
}

impl Executor {
    /// Gives a client new options. It keeps the prefixes that it had.
    pub fn start_tracking(&mut self, id: ClientId, options: ClientTracking) {
        self.tracking.clients.insert(id);
        let own = &mut self.clients[id].tracking;
        let ClientTracking { prefixes, has_exception, heap_bytes, .. } = mem::take(own);
        *own = ClientTracking { prefixes, has_exception, heap_bytes, ..options };
        for prefix in options.prefixes {
            self.tracking.prefixes.add(prefix.clone(), id);
            let bytes = prefix.len() + BYTES_PER_PREFIX;
            if own.prefixes.insert(prefix) {
                own.heap_bytes += bytes;
            }
        }
    }

    pub fn stop_tracking(&mut self, id: ClientId) {
        for prefix in mem::take(&mut self.clients[id].tracking).prefixes {
            self.tracking.prefixes.remove(&prefix, id);
        }
        if self.tracking.clients.remove(&id) && !self.tracking.is_active() {
            self.forget_readers();
        }
    }

    /// Follows every call, nested ones too, while tracking is active.
    pub(super) fn track_reads(&mut self, id: ClientId, command: &Command, argv: &[&[u8]]) {
        let own = &self.clients[id].tracking;
        let is_wanted = match own.mode {
            Mode::Off | Mode::Broadcast => false,
            Mode::AllReads => true,
            Mode::OptIn => own.has_exception,
            Mode::OptOut => !own.has_exception,
        };
        // What a script reads is tracked as it reads it, and not by the keys that it declares.
        if is_wanted && command.flags.contains(Flags::READONLY) && command.group != Group::Scripting {
            let Tracking { clients, readers, .. } = &mut self.tracking;
            for (position, _) in command.keys_in(argv) {
                readers.add(argv[position], id, |reader| clients.contains(&reader));
            }
        }
    }

    /// Follows every outermost call while tracking is active.
    pub(super) fn finish_tracked_call(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let was_client_command = client.last_command.is_some_and(|command| command.first_word == "client");
        client.tracking.has_exception &= was_client_command || client.transaction.is_some();
        self.limit_tracked_keys();
    }

    pub(super) fn finish_tracking_turn(&mut self) {
        if self.tracking.is_active() {
            self.limit_tracked_keys();
            self.broadcast_changes();
        }
    }

    pub(super) fn invalidate(&mut self, change: &Change, author: Option<ClientId>) {
        match change {
            _ if !self.tracking.is_active() => {}
            Change::Key(KeyChange { key, event, .. }) => {
                // The client whose command happened to set these off does not know of them.
                let author = author.filter(|_| ![Event::EXPIRED, Event::EVICTED].contains(event));
                self.tracking.prefixes.record(key, author);
                let readers = self.tracking.readers.take(key);
                self.tell_readers(key, readers, author);
            }
            Change::Flushed(_) | Change::Swapped(..) => {
                self.forget_readers();
                for id in self.tracking.clients.clone() {
                    self.send_invalidation(id, Writer::null);
                }
            }
        }
    }

    fn forget_readers(&mut self) {
        let readers = mem::take(&mut self.tracking.readers);
        if readers.key_count() > KEYS_FREED_AT_ONCE {
            self.keyspace.effects.reclaimer.discard_all(readers.key_count(), readers);
        }
    }

    fn limit_tracked_keys(&mut self) {
        let (limit, count) = (self.config.tracking_table_max_keys, self.tracking.readers.key_count());
        let excess = if limit == 0 { 0 } else { count.saturating_sub(limit) };
        for _ in 0..excess.min(EVICTIONS_PER_STEP) {
            if let Some((key, readers)) = self.tracking.readers.take_any() {
                self.tell_readers(&key, readers, None);
            }
        }
    }

    fn tell_readers(&mut self, key: &[u8], readers: Vec<ClientId>, author: Option<ClientId>) {
        for id in readers {
            let listens =
                |client: &Client| client.tracking.tracks_reads() && !client.tracking.skips(id, author);
            if self.clients.get(id).is_some_and(listens) {
                self.send_invalidation(id, |out| out.bulks([key]));
            }
        }
    }

    fn broadcast_changes(&mut self) {
        for (prefix, changes) in self.tracking.prefixes.take_changes() {
            for id in self.tracking.prefixes.listeners(&prefix) {
                let own = &self.clients[id].tracking;
                let wanted = changes.iter().filter(|&(_, &author)| !own.skips(id, author));
                let keys: Vec<_> = wanted.map(|(key, _)| key).collect();
                if !keys.is_empty() {
                    self.send_invalidation(id, |out| out.bulks(keys));
                }
            }
        }
    }

    /// `write_keys` writes an array, or a null for every key.
    fn send_invalidation(&mut self, id: ClientId, write_keys: impl FnOnce(&mut Writer)) {
        let redirect = self.clients[id].tracking.redirect;
        let target = redirect.unwrap_or(id);
        let header: &[&str] = match self.clients.get(target) {
            None => return self.report_broken_redirect(id, target),
            Some(client) if client.closing.is_some() && target != id => {
                return self.report_broken_redirect(id, target);
            }
            Some(client) if client.output.is_resp3() => &["invalidate"],
            Some(client) if redirect.is_some() && client.is_resp2_subscriber() => {
                &["message", "__redis__:invalidate"]
            }
            // RESP2 has no other way to say what was not asked for.
            Some(_) => return,
        };
        self.deliver(target, |out| {
            out.push(header.len() + 1);
            header.iter().for_each(|word| out.text(word));
            write_keys(out);
        });
    }

    fn report_broken_redirect(&mut self, id: ClientId, target: ClientId) {
        self.clients[id].tracking.is_redirect_broken = true;
        if self.clients[id].output.is_resp3() {
            self.deliver(id, |out| {
                out.push(2);
                out.text("tracking-redir-broken");
                out.integer(target.serial as i64);
            });
        }
    }
}
