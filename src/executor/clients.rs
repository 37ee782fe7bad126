//! The table of clients, and the queues of those that need something done.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use super::client::{Client, Closing, Fault, Origin};
use super::stats::Traffic;
use crate::config::Config;
use crate::resp::Writer;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClientId {
    /// The id that clients see. It is never used again.
    pub serial: u64,
    /// A small index, which a later client may get.
    pub slot: usize,
}

/// How many buffers that have been sent are kept until the next tick, and how large they may be.
const SPARE_BUFFERS: usize = 512;
const SPARE_BUFFER_BYTES: usize = 256;

pub struct Clients {
    pub(super) config: Rc<Config>,
    pub(super) time: Rc<Time>,
    pub(super) traffic: Traffic,
    slots: Vec<Option<(u64, Box<Client>)>>,
    free_slots: Vec<usize>,
    slot_by_serial: BTreeMap<u64, usize>,
    last_serial: u64,
    /// Those with requests to run in the next round.
    ready: Vec<ClientId>,
    /// Those with output to send, or a connection to close.
    unflushed: Vec<ClientId>,
    /// Those whose next request waits for a pause or a script to end.
    postponed: Vec<ClientId>,
    /// Those who have written since the last commit.
    writers: Vec<ClientId>,
    /// Those whose output waits for replicas.
    pub(super) held: Vec<ClientId>,
    /// An idle client holds no buffer, and a short reply should not cost an allocation.
    pub(super) spare_buffers: Vec<Vec<u8>>,
    /// The memory of the input buffers that hold a large request.
    pub(super) large_input_bytes: usize,
    /// How many are replicas.
    pub(super) replicas: usize,
    /// The least memory in use since the clients' was last added up.
    pub(super) least_used_bytes: usize,
    /// The memory of the clients dropped in this step, which is freed at its end.
    pub(super) dropped_bytes: usize,
}

impl Clients {
    pub(super) fn new(config: Rc<Config>, time: Rc<Time>) -> Self {
        let (slots, free_slots, slot_by_serial, ready, unflushed, postponed, writers, traffic) =
            Default::default();
        Self {
            config,
            time,
            traffic,
            slots,
            free_slots,
            slot_by_serial,
            last_serial: 0,
            ready,
            unflushed,
            postponed,
            writers,
            held: Vec::new(),
            spare_buffers: Vec::new(),
            large_input_bytes: 0,
            replicas: 0,
            least_used_bytes: 0,
            dropped_bytes: 0,
        }
    }

    pub(super) fn reconfigure(&mut self, config: Rc<Config>) {
        self.config = config;
    }

    pub(super) fn len(&self) -> usize {
        self.slot_by_serial.len()
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        self.slot_by_serial.iter().map(|(&serial, &slot)| ClientId { serial, slot }).map(|id| (id, &self[id]))
    }

    /// Those that have an open connection.
    pub(super) fn connected(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        self.iter().filter(|(_, client)| client.is_connected())
    }

    pub(super) fn ids_where(&self, holds: impl Fn(&Client) -> bool) -> Vec<ClientId> {
        self.iter().filter(|(_, client)| holds(client)).map(|(id, _)| id).collect()
    }

    pub(super) fn find(&self, serial: u64) -> Option<ClientId> {
        self.slot_by_serial.get(&serial).map(|&slot| ClientId { serial, slot })
    }

    #[inline]
    pub fn get(&self, id: ClientId) -> Option<&Client> {
        self.slots[id.slot].as_ref().filter(|(serial, _)| *serial == id.serial).map(|(_, client)| &**client)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ClientId) -> Option<&mut Client> {
        let slot = self.slots[id.slot].as_mut();
        slot.filter(|(serial, _)| *serial == id.serial).map(|(_, client)| &mut **client)
    }

    pub(super) fn insert(&mut self, client: Client) -> ClientId {
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.last_serial += 1;
        self.slots[slot] = Some((self.last_serial, Box::new(client)));
        self.slot_by_serial.insert(self.last_serial, slot);
        ClientId { serial: self.last_serial, slot }
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        self.note_input_heap(id, 0);
        self.replicas -= usize::from(self[id].is_replica);
        self.slot_by_serial.remove(&id.serial);
        self.slots[id.slot] = None;
        self.free_slots.push(id.slot);
    }

    /// Sends a client what is not the reply to its running command. One that has gone gets nothing.
    #[inline]
    pub fn deliver(&mut self, id: ClientId, write: impl FnOnce(&mut Writer)) {
        if let Some(client) = self.get_mut(id).filter(|client| client.closing.is_none()) {
            write(&mut client.output);
            client.shows_data = true;
            self.flush_later(id);
            self.enforce_output_limit(id);
        }
    }

    #[inline]
    pub(super) fn lend_buffer(&mut self, id: ClientId) {
        if self[id].output.bytes.capacity() == 0
            && let Some(buffer) = self.spare_buffers.pop()
        {
            self[id].output.bytes = buffer;
        }
    }

    /// Takes the buffer of a client that has been sent all.
    #[inline]
    pub(super) fn reclaim_buffer(&mut self, id: ClientId) {
        let client = &mut self[id];
        let mut buffer = std::mem::take(&mut client.output.bytes);
        client.sent_bytes = 0;
        if buffer.capacity() <= SPARE_BUFFER_BYTES && self.spare_buffers.len() < SPARE_BUFFERS {
            buffer.clear();
            self.spare_buffers.push(buffer);
        }
    }

    /// Keeps output back until `release_output`. It counts against the client's limits meanwhile.
    pub fn hold_output(&mut self, id: ClientId, bytes: &[u8]) {
        self[id].held_output.extend_from_slice(bytes);
        self.enforce_output_limit(id);
    }

    pub fn release_output(&mut self, id: ClientId) {
        let held = std::mem::take(&mut self[id].held_output);
        self.deliver(id, |out| out.bytes.extend(held));
    }

    /// From now on it is sent no replies, and has a replica's limits.
    pub fn make_replica(&mut self, id: ClientId) {
        self.replicas += usize::from(!std::mem::replace(&mut self[id].is_replica, true));
    }

    pub fn take_fault(&mut self, id: ClientId) -> Option<Box<Fault>> {
        self[id].fault.take()
    }

    /// The client stays in the table until it is disconnected, but runs nothing more.
    pub fn close(&mut self, id: ClientId, closing: Closing) {
        if let Some(client) = self.get_mut(id) {
            client.closing = client.closing.max(Some(closing));
            self.flush_later(id);
        }
    }

    /// Each is sent what it has been answered so far, and runs nothing more.
    pub fn close_all(&mut self) {
        self.ids_where(|_| true).into_iter().for_each(|id| self.close(id, Closing::AfterReply));
    }

    #[inline]
    pub fn flush_later(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].needs_flush, true) {
            self.unflushed.push(id);
        }
    }

    /// Visits those that have output to send or are to be closed, and wakes those that can go on. Output that may
    /// tell of a write is first held for the `unconfirmed` offset, if there is one. While a busy script
    /// `is_ahead_of_log`, subscribers are left for later.
    #[inline]
    pub fn take_unflushed(
        &mut self,
        unconfirmed: Option<u64>,
        is_ahead_of_log: bool,
        mut visit: impl FnMut(ClientId, Option<Closing>),
    ) {
        let mut ids = std::mem::take(&mut self.unflushed);
        ids.retain(|&id| {
            let Some(client) = self.get_mut(id) else { return false };
            if is_ahead_of_log
                && client.shows_data
                && !client.subscriptions.is_empty()
                && client.is_connected()
            {
                return true;
            }
            client.needs_flush = false;
            // One that is running comes up again when it stops.
            if !client.is_running && client.origin != Origin::Log {
                if let (true, Some(offset)) = (std::mem::take(&mut client.shows_data), unconfirmed) {
                    self.hold_until(id, offset);
                }
                self.wake_if_ready(id);
                visit(id, self[id].closing);
            }
            false
        });
        (self.unflushed, self.dropped_bytes) = (ids, 0);
    }

    #[inline]
    pub(super) fn wake_if_ready(&mut self, id: ClientId) {
        let client = &mut self[id];
        if !client.is_ready && client.input.may_hold_request() && client.is_runnable() {
            client.is_ready = true;
            self.ready.push(id);
        }
    }

    /// Swaps the ready queue for an empty one.
    #[inline]
    pub(super) fn take_ready(&mut self, ids: &mut Vec<ClientId>) {
        std::mem::swap(ids, &mut self.ready);
    }

    /// Whether there is something to do for a client without any further input.
    #[inline]
    pub fn have_work(&self) -> bool {
        !self.ready.is_empty() || !self.unflushed.is_empty()
    }

    pub(super) fn postpone(&mut self, id: ClientId) {
        self[id].is_postponed = true;
        self.postponed.push(id);
    }

    /// Returns whether it will run in the next round.
    pub(super) fn set_awaits_long(&mut self, id: ClientId, awaits: bool) -> bool {
        let Some(client) = self.get_mut(id) else { return false };
        (client.is_postponed, client.awaits_long) = (awaits, awaits);
        self.wake_if_ready(id);
        self[id].is_ready
    }

    #[inline]
    pub(super) fn resume_postponed(&mut self) {
        for id in std::mem::take(&mut self.postponed) {
            if let Some(client) = self.get_mut(id) {
                client.is_postponed = false;
                self.wake_if_ready(id);
            }
        }
    }

    #[inline]
    pub(super) fn note_writer(&mut self, id: ClientId) {
        if self.writers.last() != Some(&id) {
            self.writers.push(id);
        }
    }

    /// Ends a commit. A write that may be lost must not be acknowledged, and cannot be undone.
    #[inline]
    pub fn release_writers(&mut self, is_logged: bool) {
        if !is_logged {
            std::mem::take(&mut self.writers).into_iter().for_each(|id| self.close(id, Closing::Now));
        }
        self.writers.clear();
    }
}

/// For a client that is known to be there: the running one, or one in a registry, which it leaves as it goes.
impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        let (serial, client) = self.slots[id.slot].as_ref().expect("the client is connected");
        debug_assert_eq!(*serial, id.serial);
        client
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        let (serial, client) = self.slots[id.slot].as_mut().expect("the client is connected");
        debug_assert_eq!(*serial, id.serial);
        client
    }
}
