//! Client-side caching: tells a client when a key that it may have cached has changed.
//!
//! Either the server remembers who read what, or with BCAST a client hears of every key under some prefixes.
//! Keys are tracked by name alone, whatever their database.

mod commands;
mod prefixes;
mod readers;

use std::collections::BTreeSet;
use std::mem;

pub use commands::COMMANDS;
use prefixes::{Prefix, Prefixes, overlapping};
use readers::Readers;

use super::{Client, ClientId, Clients};
use crate::command::{Command, Flags, Group, Report};
use crate::keyspace::{Change, Event, KeyChange, Reclaimer};
use crate::resp::Writer;

/// How many keys over `tracking-table-max-keys` are forgotten at a time, which bounds the pause.
const EVICTIONS_PER_STEP: usize = 1000;
/// A table with more keys than this is freed in the background.
const KEYS_FREED_AT_ONCE: usize = 1000;
/// About what a prefix takes beside its own bytes.
const BYTES_PER_PREFIX: usize = 320;

#[derive(Default)]
pub struct Tracking {
    clients: BTreeSet<ClientId>,
    readers: Readers,
    prefixes: Prefixes,
    /// Large tables of readers that are yet to be freed.
    forgotten: Vec<Readers>,
}

impl Tracking {
    #[inline]
    pub fn is_active(&self) -> bool {
        !self.clients.is_empty()
    }

    pub fn client_count(&self) -> usize {
        self.clients.len()
    }

    pub fn report(&self, report: &mut Report) {
        report.fields([
            ("tracking_total_keys", self.readers.key_count()),
            ("tracking_total_items", self.readers.item_count()),
            ("tracking_total_prefixes", self.prefixes.count()),
        ]);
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

    pub fn tracks_reads(&self) -> bool {
        matches!(self.mode, Mode::AllReads | Mode::OptIn | Mode::OptOut)
    }

    fn skips(&self, id: ClientId, author: Option<ClientId>) -> bool {
        self.skips_own_writes && author == Some(id)
    }
}

impl Tracking {
    /// Gives a client new options. It keeps the prefixes that it had.
    fn start(&mut self, client: &mut Client, id: ClientId, options: ClientTracking) {
        self.clients.insert(id);
        let own = &mut client.tracking;
        let ClientTracking { prefixes, has_exception, heap_bytes, .. } = mem::take(own);
        *own = ClientTracking { prefixes, has_exception, heap_bytes, ..options };
        for prefix in options.prefixes {
            self.prefixes.add(prefix.clone(), id);
            let bytes = prefix.len() + BYTES_PER_PREFIX;
            if own.prefixes.insert(prefix) {
                own.heap_bytes += bytes;
            }
        }
    }

    pub fn stop(&mut self, client: &mut Client, id: ClientId) {
        for prefix in mem::take(&mut client.tracking).prefixes {
            self.prefixes.remove(&prefix, id);
        }
        if self.clients.remove(&id) && !self.is_active() {
            self.forget_readers();
        }
    }

    /// Follows every call, nested ones too, while tracking is active.
    pub fn track_reads(&mut self, client: &Client, id: ClientId, command: &Command, argv: &[&[u8]]) {
        let own = &client.tracking;
        let is_wanted = match own.mode {
            Mode::Off | Mode::Broadcast => false,
            Mode::AllReads => true,
            Mode::OptIn => own.has_exception,
            Mode::OptOut => !own.has_exception,
        };
        // What a script reads is tracked as it reads it, and not by the keys that it declares.
        if is_wanted && command.flags.contains(Flags::READONLY) && command.group != Group::Scripting {
            let Self { clients, readers, .. } = self;
            for (position, _) in command.keys_in(argv) {
                readers.add(argv[position], id, |reader| clients.contains(&reader));
            }
        }
    }

    /// Follows every request of a client's while tracking is active.
    pub fn finish_request(&mut self, id: ClientId, clients: &mut Clients) {
        let client = &mut clients[id];
        let was_client_command = client.last_command.is_some_and(|command| command.first_word == "client");
        client.tracking.has_exception &=
            was_client_command || client.transaction.is_some() || client.awaits_long;
        self.limit_tracked_keys(clients);
    }

    pub fn finish_round(&mut self, clients: &mut Clients, reclaimer: &mut Reclaimer) {
        self.forgotten.drain(..).for_each(|readers| reclaimer.discard_all(readers.key_count(), readers));
        if self.is_active() {
            self.limit_tracked_keys(clients);
            self.broadcast_changes(clients);
        }
    }

    pub fn invalidate(&mut self, change: &Change, author: Option<ClientId>, clients: &mut Clients) {
        match change {
            _ if !self.is_active() => {}
            Change::Key(KeyChange { key, event, .. }) => {
                // The client whose command happened to set these off does not know of them.
                let author = author.filter(|_| ![Event::EXPIRED, Event::EVICTED].contains(event));
                self.prefixes.record(key, author);
                let readers = self.readers.take(key);
                tell_readers(key, readers, author, clients);
            }
            Change::Flushed(_) | Change::Swapped(..) => {
                self.forget_readers();
                for &id in &self.clients {
                    send_invalidation(id, clients, Writer::null);
                }
            }
        }
    }

    fn forget_readers(&mut self) {
        let readers = mem::take(&mut self.readers);
        if readers.key_count() > KEYS_FREED_AT_ONCE {
            self.forgotten.push(readers);
        }
    }

    fn limit_tracked_keys(&mut self, clients: &mut Clients) {
        let (limit, count) = (clients.config.tracking_table_max_keys, self.readers.key_count());
        let excess = if limit == 0 { 0 } else { count.saturating_sub(limit) };
        for _ in 0..excess.min(EVICTIONS_PER_STEP) {
            if let Some((key, readers)) = self.readers.take_any() {
                tell_readers(&key, readers, None, clients);
            }
        }
    }

    fn broadcast_changes(&mut self, clients: &mut Clients) {
        for (prefix, changes) in self.prefixes.take_changes() {
            for id in self.prefixes.listeners(&prefix) {
                let own = &clients[id].tracking;
                let wanted = changes.iter().filter(|&(_, &author)| !own.skips(id, author));
                let keys: Vec<_> = wanted.map(|(key, _)| key).collect();
                if !keys.is_empty() {
                    send_invalidation(id, clients, |out| out.bulks(keys));
                }
            }
        }
    }
}

fn tell_readers(key: &[u8], readers: Vec<ClientId>, author: Option<ClientId>, clients: &mut Clients) {
    for id in readers {
        let listens = |client: &Client| client.tracking.tracks_reads() && !client.tracking.skips(id, author);
        if clients.get(id).is_some_and(listens) {
            send_invalidation(id, clients, |out| out.bulks([key]));
        }
    }
}

/// `write_keys` writes an array, or a null for every key.
fn send_invalidation(id: ClientId, clients: &mut Clients, write_keys: impl FnOnce(&mut Writer)) {
    let redirect = clients[id].tracking.redirect;
    let target = redirect.unwrap_or(id);
    let header: &[&str] = match clients.get(target) {
        None => return report_broken_redirect(id, target, clients),
        Some(client) if client.closing.is_some() && target != id => {
            return report_broken_redirect(id, target, clients);
        }
        Some(client) if client.output.is_resp3() => &["invalidate"],
        Some(client) if redirect.is_some() && client.is_resp2_subscriber() => {
            &["message", "__redis__:invalidate"]
        }
        // RESP2 has no other way to say what was not asked for.
        Some(_) => return,
    };
    clients.deliver(target, |out| {
        out.push(header.len() + 1);
        header.iter().for_each(|word| out.text(word));
        write_keys(out);
    });
}

fn report_broken_redirect(id: ClientId, target: ClientId, clients: &mut Clients) {
    clients[id].tracking.is_redirect_broken = true;
    if clients[id].output.is_resp3() {
        clients.deliver(id, |out| {
            out.push(2);
            out.text("tracking-redir-broken");
            out.integer(target.serial as i64);
        });
    }
}
