//! Fetches what a run of requests will need before any of them executes.
//!
//! A lookup is a chain of cache misses. Taking one link of every request's chain at a time overlaps them.
//! It is only a hint, since an earlier request may delete a key or select another database.

use std::ops::Range;

use super::Executor;
use super::resolve::Request;
use crate::collections::Handle;
use crate::collections::simd::{prefetch, prefetch_slice};
use crate::command::Command;
use crate::value::{Collection, PrefetchHint, Value};

/// A command with more keys overlaps the rest itself.
const KEYS_A_REQUEST: usize = 2;

struct Lookup {
    hash: u64,
    found: Option<Handle>,
    request: usize,
    /// Where the request goes on after its first key, to say what it will touch there.
    sequel: Option<usize>,
}

/// What successive requests will touch in one collection.
struct Probe<'a> {
    collection: &'a dyn Collection,
    hints: Range<usize>,
}

impl Executor {
    /// Also leaves the hashes and the entries that it finds in the requests.
    pub(super) fn prefetch(&self, db: usize, requests: &mut [Request]) {
        let database = &self.keyspace.databases()[db];
        let mut lookups = Vec::with_capacity(KEYS_A_REQUEST * requests.len());
        for (request, Request { command, args }) in requests.iter_mut().enumerate() {
            let (argv, mut is_first) = (args.argv(), true);
            for_first_keys(*command, argv, |position| {
                let hash = args.hash_at(position);
                lookups.push(Lookup {
                    hash,
                    found: None,
                    request,
                    sequel: std::mem::take(&mut is_first).then_some(position + 1),
                });
            });
        }
        // A prefetch waits for its page walk, and only in a tight loop do those overlap.
        lookups.iter().for_each(|lookup| database.prefetch_bucket(lookup.hash));
        for lookup in &mut lookups {
            lookup.found = database.guess(lookup.hash);
            if lookup.sequel.is_some() {
                requests[lookup.request].args.likely_entry = lookup.found;
            }
        }
        // A short string lies in its entry, so most lookups of strings end here.
        let mut goes_further = false;
        for handle in lookups.iter().filter_map(|lookup| lookup.found) {
            goes_further |= database.prefetch_entry(handle);
        }
        if !goes_further {
            return;
        }
        let (mut hints, mut probes) =
            (Vec::with_capacity(lookups.len()), Vec::<Probe>::with_capacity(lookups.len()));
        for lookup in &lookups {
            let Some(value) = lookup.found.and_then(|handle| database.attached(handle)) else { continue };
            let hint = requests[lookup.request].hint(lookup.sequel);
            match (probes.last_mut(), value.as_ref().collection()) {
                (_, None) => prefetch_string(value, &hint),
                (Some(last), Some(collection)) if std::ptr::addr_eq(last.collection, collection) => {
                    // A queue's pops and a board's top all ask for the same.
                    if !hints[last.hints.clone()].iter().rev().take(2).any(|other| *other == hint) {
                        hints.push(hint);
                        last.hints.end += 1;
                    }
                }
                (_, Some(collection)) => {
                    hints.push(hint);
                    probes.push(Probe { collection, hints: hints.len() - 1..hints.len() });
                }
            }
        }
        let mut step = 0;
        while !probes.is_empty() {
            probes.retain(|probe| match &mut hints[probe.hints.clone()] {
                [hint] => probe.collection.prefetch(hint, step),
                several => probe.collection.prefetch_each(several, step),
            });
            step += 1;
        }
    }
}

/// An index is that of a byte.
#[inline]
fn prefetch_string(value: &Value, hint: &PrefetchHint) {
    match (value, hint) {
        (Value::String(bytes), &PrefetchHint::Index(index, _)) => {
            bytes.get(index as usize).into_iter().for_each(prefetch)
        }
        (Value::String(bytes), _) => prefetch_slice(bytes),
        _ => {}
    }
}

impl<'a> Request<'a> {
    #[inline]
    fn hint(&mut self, sequel: Option<usize>) -> PrefetchHint<'a> {
        let (Some(lookahead), Some(sequel)) = (self.command.and_then(|command| command.lookahead), sequel)
        else {
            return PrefetchHint::Start;
        };
        let start = self.args.seek(sequel);
        let hint = lookahead(&mut self.args);
        self.args.seek(start);
        hint.unwrap_or(PrefetchHint::Start)
    }
}

#[inline(always)]
fn for_first_keys(command: Option<&Command>, argv: &[&[u8]], mut visit: impl FnMut(usize)) {
    match command.map_or(&[][..], |command| command.keys) {
        [spec] if let Some(position) = spec.lone_position() => {
            if position < argv.len() {
                visit(position);
            }
        }
        specs => specs.iter().flat_map(|spec| spec.positions(argv)).take(KEYS_A_REQUEST).for_each(visit),
    }
}
