//! A client's queued commands, and the keys that it watches.

use super::Executor;
use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::{Caller, Request};
use crate::command::{Args, Command, Flags};
use crate::keyspace::{Change, Key};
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
    /// Each with its database, and whether it existed.
    keys: Vec<(usize, Box<[u8]>, bool)>,
    pub heap_bytes: usize,
    pub is_disturbed: bool,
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
        let exists = self.interruption.is_none() && self.context(id, false).peek(key).is_some();
        // If that expired the key, it is old news to this watcher.
        self.spread_news(None);
        let client = &mut self.clients[id];
        if self.watchers.join(client.db, key.bytes, ticket(id, exists), id) {
            client.watched.keys.push((client.db, key.bytes.into(), exists));
            client.watched.heap_bytes += 2 * key.bytes.len() + size_of::<(usize, Box<[u8]>, bool)>();
        }
    }

    pub fn unwatch(&mut self, id: ClientId) {
        for (db, key, existed) in std::mem::take(&mut self.clients[id].watched).keys {
            self.watchers.leave(db, &key, ticket(id, existed));
        }
    }

    /// Unwatches, and returns whether a key changed or expired while it was watched.
    pub fn finish_watching(&mut self, id: ClientId) -> bool {
        let (watched, now_ms) = (&self.clients[id].watched, self.now_ms());
        let has_expired = |(db, key, existed): &(usize, Box<[u8]>, bool)| {
            *existed
                && self.keyspace.databases()[*db].get(Key::new(key)).is_none_or(|entry| entry.is_due(now_ms))
        };
        let is_disturbed = watched.is_disturbed || watched.keys.iter().any(has_expired);
        self.unwatch(id);
        is_disturbed
    }

    pub(super) fn disturb_watchers(&mut self, change: &Change) {
        self.watchers.concerned(change, |db, key, queue| {
            let entry = || self.keyspace.databases()[db].get(Key::new(key));
            let is_changed = matches!(change, Change::Key(_))
                || entry().is_some_and(|entry| !entry.is_expired(self.keyspace.now_ms));
            for (_, &id) in queue.iter().filter(|&(&held, &id)| is_changed || held == ticket(id, true)) {
                self.clients[id].watched.is_disturbed = true;
            }
        });
    }
}
