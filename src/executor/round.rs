//! A round: each client that has sent requests runs its share of them.

use bumpalo::Bump;

use super::Executor;
use super::client::{Closing, Origin};
use super::clients::ClientId;
use super::dispatch::Host;
use super::requests::{SHARE_NS, execute};
use crate::keyspace::Targets;
use crate::resp::{Batch, CommandError, Parser};

/// One client's share of a round.
const BATCHES_A_ROUND: usize = 16;

/// More output than this is better sent while it is still in the cache than at the end of the round.
const BULKY_OUTPUT_BYTES: usize = 32 << 10;

/// Longer input is a pipeline, which overlaps its own cache misses.
const LONE_REQUEST_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Round {
    ids: Vec<ClientId>,
    served: usize,
    scratch: Bump,
}

/// Goes on with the round, or begins one. It stops early where a bulky reply can go out with no commit.
#[inline]
pub fn serve_round(host: &mut impl Host) {
    let executor = host.as_mut();
    if !executor.is_in_round() {
        executor.round.ids.clear();
        executor.round.served = 0;
        executor.clients.take_ready(&mut executor.round.ids);
    }
    // A long script serves the rest of the round from within, with a scratch space of its own.
    let mut scratch = std::mem::take(&mut executor.round.scratch);
    while let Some(id) = host.as_mut().next_in_round(&scratch) {
        serve(host, id, &mut scratch);
        let executor = host.as_mut();
        let is_bulky = executor.clients[id].unsent().len() >= BULKY_OUTPUT_BYTES;
        if is_bulky && executor.keyspace.effects.journal.pending_bytes(Targets::LOG) == 0 {
            break;
        }
    }
    host.as_mut().round.scratch = scratch;
}

#[inline]
fn serve(host: &mut impl Host, id: ClientId, scratch: &mut Bump) {
    let executor = host.as_mut();
    let until_ns = executor.time.read_ns() + SHARE_NS;
    let client = &mut executor.clients[id];
    let mut input = std::mem::take(&mut client.input);
    (client.is_ready, client.is_running) = (false, true);
    for _ in 0..BATCHES_A_ROUND {
        let executor = host.as_mut();
        if !input.may_hold_request()
            || !executor.clients[id].is_runnable()
            || executor.time.monotonic_ns() >= until_ns
        {
            break;
        }
        scratch.reset();
        let limits = executor.clients.request_limits(id, executor.is_logged_in(id));
        // A primary's requests are passed on as they came.
        if executor.clients[id].origin == Origin::User
            && let Some(string) = input.detach_large_argument(limits)
        {
            executor.keyspace.expect_string(executor.clients[id].db, string);
        }
        let error = input.offer(limits, scratch, |batch| execute(host, id, batch, until_ns));
        if let Some(error) = error.filter(|_| host.as_mut().clients[id].is_runnable()) {
            let error = CommandError::text(format_args!("ERR Protocol error: {error}"));
            super::requests::with_output(host, id, |host, out, _| {
                host.as_mut().write_error(id, None, &error, out)
            });
            host.as_mut().clients.close(id, Closing::AfterReply);
        }
    }
    let executor = host.as_mut();
    let client = &mut executor.clients[id];
    input.append(&client.input);
    (client.input, client.is_running) = (input, false);
    client.output.trim();
    executor.check_input(id);
}

impl Executor {
    #[inline]
    pub fn is_in_round(&self) -> bool {
        self.round.served < self.round.ids.len()
    }

    #[inline]
    fn next_in_round(&mut self, scratch: &Bump) -> Option<ClientId> {
        loop {
            let rest = &self.round.ids[self.round.served..];
            let id = *rest.first()?;
            if rest.len() > 1 && self.round.served.is_multiple_of(Batch::FULL) {
                self.prefetch_across(&rest[..rest.len().min(Batch::FULL)], scratch);
            }
            self.round.served += 1;
            if self.clients.get(id).is_some() {
                return Some(id);
            }
        }
    }

    /// Overlaps the cache misses of clients that each sent one request, for the database of the first.
    fn prefetch_across(&self, ids: &[ClientId], scratch: &Bump) {
        let (mut words, mut spans) = (Vec::with_capacity(4 * ids.len()), Vec::with_capacity(ids.len()));
        let mut db = None;
        for (id, client) in ids.iter().filter_map(|&id| Some((id, self.clients.get(id)?))) {
            if client.input.len() <= LONE_REQUEST_BYTES && client.db == *db.get_or_insert(client.db) {
                let (limits, start) = (self.clients.request_limits(id, self.is_logged_in(id)), words.len());
                _ = Parser::default().parse(client.input.unparsed(), limits, scratch, &mut words);
                spans.push(start..words.len());
            }
        }
        let mut requests =
            self.resolve_all(Origin::User, spans.iter().map(|span| &words[span.clone()]), spans.len());
        self.prefetch(db.unwrap_or(0), &mut requests);
    }
}
