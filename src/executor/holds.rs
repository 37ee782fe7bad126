//! Output that may tell of a write, kept back until replicas have confirmed the stream up to some offset.

use std::collections::VecDeque;

use super::client::{Client, Origin};
use super::clients::{ClientId, Clients};

/// Positions count all the bytes that the client has ever been given.
pub(super) struct Holds {
    /// How far its output may be sent.
    released_to: u64,
    queue: VecDeque<Hold>,
}

struct Hold {
    offset: u64,
    /// Where the output ends that waits for `offset`.
    end: u64,
    since_ms: i64,
}

impl Client {
    /// As much of the unsent output as is not held.
    #[inline]
    pub fn sendable(&self) -> &[u8] {
        let (unsent, Some(holds)) = (self.unsent(), &self.holds) else { return self.unsent() };
        &unsent[..unsent.len().min((holds.released_to - self.total_output_bytes) as usize)]
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.holds.is_some()
    }
}

impl Clients {
    /// Holds all that a client is yet to be sent.
    pub(super) fn hold_until(&mut self, id: ClientId, offset: u64) {
        let (since_ms, client) = (self.time.monotonic_ms(), &self[id]);
        if client.origin != Origin::User || client.is_replica || client.unsent().is_empty() {
            return;
        }
        if !client.is_held() {
            self.held.push(id);
        }
        let client = &mut self[id];
        let (sent, end) =
            (client.total_output_bytes, client.total_output_bytes + client.unsent().len() as u64);
        let holds =
            client.holds.get_or_insert_with(|| Holds { released_to: sent, queue: VecDeque::new() }.into());
        match holds.queue.back_mut() {
            Some(last) if last.offset == offset => last.end = end,
            _ => holds.queue.push_back(Hold { offset, end, since_ms }),
        }
    }

    /// Lets output go that waits for no more than `confirmed`. Who then still waits since before `oldest_ms` is
    /// disconnected unanswered, as the write can be neither promised nor undone.
    pub fn release_held(&mut self, confirmed: Option<u64>, oldest_ms: i64) {
        let mut held = std::mem::take(&mut self.held);
        held.retain(|&id| {
            let Some(mut holds) = self.get_mut(id).and_then(|client| client.holds.take()) else {
                return false;
            };
            while let Some(hold) = holds.queue.pop_front_if(|hold| Some(hold.offset) <= confirmed) {
                holds.released_to = hold.end;
                self.flush_later(id);
            }
            match holds.queue.front() {
                Some(hold) if hold.since_ms >= oldest_ms => self[id].holds = Some(holds),
                Some(_) => {
                    self.drop_client(id, "too few replicas have confirmed a write that it would hear of")
                }
                None => {}
            }
            self[id].is_held()
        });
        self.held = held;
    }
}
