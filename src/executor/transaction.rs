//! A client's queued commands, and the keys that it watches.

use super::Executor;
use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::Caller;
use super::key_queues::KeyQueues;
use super::resolve::Request;
use crate::command::{Args, Command, Flags};
use crate::keyspace::{Change, Entry, Key};
use crate::resp::Writer;

#[derive(Default)]
pub struct Transaction {
    /// Each with its flags and its number of words.
    commands: Vec<(&'static Command, Flags, usize)>,
    word_lens: Vec<usize>,
    bytes: Vec<u8>,
    /// A command was refused while it was being queued.
    pub is_doomed: bool,
}

impl Transaction {
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub fn flags(&self) -> impl Iterator<Item = Flags> {
        self.commands.iter().map(|&(_, flags, _)| flags)
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.word_lens) + size_of_val(&*self.commands)
    }

    pub(super) fn push(&mut self, command: &'static Command, flags: Flags, argv: &[&[u8]]) {
        if self.is_empty() {
            self.word_lens.reserve(32);
            self.bytes.reserve(256);
        }
        self.commands.push((command, flags, argv.len()));
        self.word_lens.extend(argv.iter().map(|word| word.len()));
        argv.iter().for_each(|word| self.bytes.extend_from_slice(word));
    }
}

#[derive(Default)]
pub struct Watched {
    keys: Vec<WatchedKey>,
    pub heap_bytes: usize,
    pub is_disturbed: bool,
}

struct WatchedKey {
    db: usize,
    key: Box<[u8]>,
    existed: bool,
    /// A replica or a paused server keeps expired members. Those from before the watch are no change.
    was_due: bool,
}

impl Watched {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }
}

/// A watcher's ticket also says whether the key existed, which decides if a flush concerns it.
fn ticket(id: ClientId, existed: bool) -> u64 {
    id.serial << 1 | u64::from(existed)
}

impl Executor {
    pub fn run_transaction(&mut self, id: ClientId, transaction: &Transaction, out: &mut Writer) {
        let mut bytes = transaction.bytes.as_slice();
        let words: Vec<&[u8]> =
            transaction.word_lens.iter().filter_map(|&len| bytes.split_off(..len)).collect();
        let mut words = words.as_slice();
        let request = |&(command, _, len): &(&'static Command, Flags, usize)| {
            Some(Request { command: Some(command), args: Args::of(command, words.split_off(..len)?) })
        };
        let mut requests: Vec<Request> = transaction.commands.iter().filter_map(request).collect();
        out.array(requests.len());
        for window in requests.chunks_mut(crate::resp::Batch::FULL) {
            self.prefetch(self.clients[id].db, window);
            for (command, args) in window.iter().filter_map(|request| Some((request.command?, request.args)))
            {
                // The user's rights may have changed since the command was queued.
                let is_user = self.clients[id].origin == Origin::User;
                match is_user.then(|| self.check_access(id, command, args.argv(), Caller::Transaction)) {
                    Some(Err(error)) => self.reject(id, Some(command), &error, out),
                    _ => _ = self.call(id, command, args, Caller::Transaction, out),
                }
            }
        }
    }

    pub fn watch(&mut self, id: ClientId, key: Key) {
        // What has expired by now is old news to this watcher.
        if self.interruption.is_none() && self.may_expire() {
            self.context(id, false).peek(key);
            self.spread_news(None);
        }
        let db = self.clients[id].db;
        let entry = self.unexpired(db, key);
        let (existed, was_due) = (entry.is_some(), entry.is_some_and(|entry| entry.is_due(&self.time)));
        let watched = &mut self.clients[id].watched;
        if !watched.is_disturbed && self.watchers.join(db, key.bytes, ticket(id, existed), id) {
            watched.keys.push(WatchedKey { db, key: key.bytes.into(), existed, was_due });
            watched.heap_bytes += 2 * key.bytes.len() + size_of::<WatchedKey>() + KeyQueues::BYTES_PER_KEY;
        }
    }

    pub fn unwatch(&mut self, id: ClientId) {
        for WatchedKey { db, key, existed, .. } in std::mem::take(&mut self.clients[id].watched).keys {
            self.watchers.leave(db, &key, ticket(id, existed));
        }
    }

    /// Unwatches, and returns whether a key changed or expired while it was watched.
    pub fn finish_watching(&mut self, id: ClientId) -> bool {
        let watched = &self.clients[id].watched;
        let has_expired = |watched: &WatchedKey| {
            let entry = self.unexpired(watched.db, Key::new(&watched.key));
            watched.existed && entry.is_none_or(|entry| entry.is_due(&self.time) && !watched.was_due)
        };
        let is_disturbed = watched.is_disturbed || watched.keys.iter().any(has_expired);
        self.unwatch(id);
        is_disturbed
    }

    /// A watcher that is disturbed stops watching, so later changes cost nothing on its account.
    pub(super) fn disturb_watchers(&mut self, change: &Change) {
        let mut disturbed = Vec::new();
        self.watchers.concerned(change, |db, key, queue| {
            let is_changed = matches!(change, Change::Key(_)) || self.unexpired(db, Key::new(key)).is_some();
            let concerned = queue.iter().filter(|&(&held, &id)| is_changed || held == ticket(id, true));
            disturbed.extend(concerned.map(|(_, &id)| id));
        });
        for id in disturbed {
            self.unwatch(id);
            self.clients[id].watched.is_disturbed = true;
        }
    }

    fn unexpired(&self, db: usize, key: Key) -> Option<Entry<'_>> {
        self.keyspace.databases()[db].get(key).filter(|entry| !entry.is_expired(self.now_ms()))
    }
}
