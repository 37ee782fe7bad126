//! What several connections have sent, read and parsed on an I/O thread, and handed over in one piece.
//!
//! Commands on keys run straight from it. All else joins its client's input, and takes its turn in a round: so
//! does what the thread cannot judge alone, such as the rest of a split request or anything before a login.

use std::ops::Range;

use bumpalo::Bump;

use super::Executor;
use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::Host;
use super::input::Flow;
use super::requests::{SHARE_NS, run_in_order};
use super::resolve::Request;
use crate::keyspace::Targets;
use crate::memory::recycle;
use crate::resp::{Batch, Limits, Parser};

/// No setting refuses a request within these from a client that has logged in.
const SAFE_LIMITS: Limits = Limits { bulk_len: 1 << 20, is_logged_in: true };

/// Enough to be worth waking a thread for.
const BULKY_OUTPUT_BYTES: usize = 96 << 10;

/// Each part takes its share of the other three, in order. Its offsets count from the start of that share.
#[derive(Default)]
pub struct Arrivals {
    parts: Vec<Part>,
    bytes: Vec<u8>,
    words: Vec<Range<u32>>,
    ends: Vec<End>,
}

/// Up to a batch of one client's requests, and perhaps bytes that are not parsed.
struct Part {
    id: ClientId,
    bytes: u32,
    requests: u16,
    flow: Flow,
}

/// Where a request ends.
#[derive(Clone, Copy, Default)]
struct End {
    words: u32,
    bytes: u32,
}

impl Arrivals {
    /// Has `read` append what has come on a connection, and parses it. Returns whether that is any news.
    pub fn read(&mut self, id: ClientId, read: impl FnOnce(&mut Vec<u8>) -> Flow) -> bool {
        let start = self.bytes.len();
        let flow = read(&mut self.bytes);
        let (mut rest, scratch) = (&self.bytes[start..], Bump::new());
        if rest.is_empty() && flow != Flow::Ended {
            return false;
        }
        loop {
            let (batch, first_word) = (
                Batch::parse(&mut Parser::default(), rest, Batch::FULL, SAFE_LIMITS, &scratch),
                self.words.len(),
            );
            // An inline request's words may lie elsewhere than in the input.
            let requests = (0..batch.len()).take_while(|&index| batch.raw(index).starts_with(b"*")).count();
            for (index, argv) in batch.requests().take(requests).enumerate() {
                self.words.extend(argv.iter().map(|word| {
                    let offset = word.as_ptr().addr() - rest.as_ptr().addr();
                    offset as u32..(offset + word.len()) as u32
                }));
                let (words, bytes) = (self.words.len() - first_word, batch.bytes_of(index + 1));
                self.ends.push(End { words: words as u32, bytes: bytes as u32 });
            }
            let bytes = if requests == Batch::FULL { batch.bytes_of(requests) } else { rest.len() };
            rest = &rest[bytes..];
            let flow = if rest.is_empty() { flow } else { Flow::More };
            self.parts.push(Part { id, bytes: bytes as u32, requests: requests as u16, flow });
            if rest.is_empty() {
                return true;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether it has enough for the executor to overlap its cache misses, and so should wait no longer.
    pub fn is_ample(&self) -> bool {
        self.parts.len() >= Batch::FULL / 4 || self.ends.len() >= Batch::FULL
    }

    pub fn append(&mut self, other: &mut Self) {
        self.parts.append(&mut other.parts);
        self.bytes.append(&mut other.bytes);
        self.words.append(&mut other.words);
        self.ends.append(&mut other.ends);
    }

    pub fn clear(&mut self) {
        recycle(&mut self.parts);
        recycle(&mut self.bytes);
        recycle(&mut self.words);
        recycle(&mut self.ends);
    }

    pub fn unserved(&self) -> Unserved<'_> {
        Unserved { parts: &self.parts, bytes: &self.bytes, words: &self.words, ends: &self.ends }
    }
}

/// The parts of some `Arrivals` that the executor is yet to take.
pub struct Unserved<'a> {
    parts: &'a [Part],
    bytes: &'a [u8],
    words: &'a [Range<u32>],
    ends: &'a [End],
}

impl<'a> Unserved<'a> {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The next part, unless it has more requests than there is `room` for.
    #[inline]
    fn take(&mut self, room: usize) -> Option<Share<'a>> {
        let requests = Some(self.parts.first()?.requests.into()).filter(|&requests| requests <= room)?;
        let (part, ends) = (self.parts.split_off_first()?, self.ends.split_off(..requests)?);
        let words = self.words.split_off(..ends.last().map_or(0, |end| end.words as usize))?;
        Some(Share {
            id: part.id,
            flow: part.flow,
            bytes: self.bytes.split_off(..part.bytes as usize)?,
            words,
            ends,
        })
    }
}

#[derive(Clone, Copy)]
struct Share<'a> {
    id: ClientId,
    flow: Flow,
    bytes: &'a [u8],
    words: &'a [Range<u32>],
    ends: &'a [End],
}

impl<'a> Share<'a> {
    fn words(self) -> impl Iterator<Item = &'a [u8]> {
        self.words.iter().map(|word| &self.bytes[word.start as usize..word.end as usize])
    }

    /// How many words each request has.
    fn lengths(self) -> impl Iterator<Item = usize> {
        let mut start = 0;
        self.ends.iter().map(move |end| (end.words - std::mem::replace(&mut start, end.words)) as usize)
    }
}

/// Takes the requests a batch at a time, whoever has sent them. It stops early where bulky output can go out with
/// no commit, so that the thread sends that while the rest runs.
pub fn serve_arrivals(host: &mut impl Host, unserved: &mut Unserved) {
    let (mut batch, mut words, mut expected_bytes) = (Vec::new(), Vec::new(), 0);
    while let Some(first) = unserved.parts.first() {
        let executor = host.as_mut();
        let may_stop = executor.keyspace.effects.journal.pending_bytes(Targets::LOG) == 0;
        let is_bulky = |bytes| may_stop && bytes >= BULKY_OUTPUT_BYTES;
        if is_bulky(expected_bytes) {
            return;
        }
        let (db, mut room) = (executor.clients.get(first.id).map_or(0, |client| client.db), Batch::FULL);
        while !is_bulky(expected_bytes)
            && let Some(share) = unserved.take(room)
        {
            room -= share.ends.len();
            expected_bytes +=
                share.ends.len() * executor.clients.get(share.id).map_or(0, |it| it.reply_bytes);
            words.extend(share.words());
            batch.push(share);
        }
        let mut rest = &words[..];
        let argvs = batch.iter().flat_map(|share| share.lengths()).map_while(|len| rest.split_off(..len));
        let mut requests = executor.resolve_all(Origin::User, argvs, Batch::FULL - room);
        executor.prefetch(db, &mut requests);
        executor.time.read_ns();
        executor.admission.clear_cache();

        let mut rest = &requests[..];
        for share in batch.drain(..) {
            let own;
            (own, rest) = rest.split_at(share.ends.len());
            if host.as_mut().clients.get(share.id).is_some() {
                serve_share(host, share, own);
            }
        }
        words.clear();
    }
}

#[inline]
fn serve_share(host: &mut impl Host, Share { id, flow, bytes, ends, .. }: Share, requests: &[Request]) {
    // No command on keys serves other clients from within, who would be unseen while they are only here.
    let is_on_keys = |request: &&Request| request.command.is_some_and(|command| command.is_about_keys());
    let on_keys = &requests[..requests.iter().take_while(is_on_keys).count()];
    let mut taken = 0;
    if !on_keys.is_empty() && host.as_mut().is_between_requests(id) {
        let executor = host.as_mut();
        let until_ns = executor.time.monotonic_ns() + SHARE_NS;
        executor.admission.turn_to(&executor.clients[id]);
        taken = run_in_order(host, id, on_keys, until_ns, |_, _| true);
        host.as_mut().clients[id].output.trim();
    }
    let (run, rest) = bytes.split_at(taken.checked_sub(1).map_or(0, |last| ends[last].bytes as usize));
    let executor = host.as_mut();
    if taken > 0 && rest.is_empty() && flow != Flow::Ended && !executor.clients[id].is_in_transaction() {
        return executor.count_read(id, run.len());
    }
    executor.take_input(id, run.len(), |input| {
        input.extend_from_slice(rest);
        flow
    });
}

impl Executor {
    /// Whether the next byte from a client starts a request, which would run at once.
    #[inline]
    fn is_between_requests(&self, id: ClientId) -> bool {
        let client = &self.clients[id];
        client.origin == Origin::User
            && client.input.is_between_requests()
            && !client.is_running
            && client.is_runnable()
            && self.is_logged_in(id)
    }
}
