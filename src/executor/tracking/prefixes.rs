//! BCAST mode: who hears of every key under a prefix, and which of those keys changed in this round.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Bound::{Included, Unbounded};
use std::rc::Rc;

use crate::executor::ClientId;

pub type Prefix = Rc<[u8]>;
/// Changed keys, each with its author if it had only one.
pub type Changes = BTreeMap<Box<[u8]>, Option<ClientId>>;

#[derive(Default)]
pub struct Prefixes {
    listeners: BTreeMap<Prefix, BTreeSet<ClientId>>,
    changes: BTreeMap<Prefix, Changes>,
}

impl Prefixes {
    pub fn count(&self) -> usize {
        self.listeners.len()
    }

    pub fn add(&mut self, prefix: Prefix, client: ClientId) {
        self.listeners.entry(prefix).or_default().insert(client);
    }

    pub fn remove(&mut self, prefix: &[u8], client: ClientId) {
        let Some(listeners) = self.listeners.get_mut(prefix) else { return };
        listeners.remove(&client);
        if listeners.is_empty() {
            self.listeners.remove(prefix);
            self.changes.remove(prefix);
        }
    }

    pub fn listeners(&self, prefix: &[u8]) -> BTreeSet<ClientId> {
        self.listeners.get(prefix).cloned().unwrap_or_default()
    }

    /// Notes a change under each prefix of `key`, visiting only the prefixes that sort next to its own.
    pub fn record(&mut self, key: &[u8], author: Option<ClientId>) {
        let mut stem = key;
        while let Some((prefix, _)) = self.listeners.range::<[u8], _>((Unbounded, Included(stem))).next_back()
        {
            let shared = prefix.iter().zip(stem).take_while(|(a, b)| a == b).count();
            stem = &stem[..shared];
            if shared == prefix.len() {
                let noted =
                    self.changes.entry(prefix.clone()).or_default().entry(key.into()).or_insert(author);
                *noted = noted.filter(|_| *noted == author);
                let Some((_, shorter)) = stem.split_last() else { return };
                stem = shorter;
            }
        }
    }

    pub fn take_changes(&mut self) -> BTreeMap<Prefix, Changes> {
        mem::take(&mut self.changes)
    }
}

/// One of `prefixes` that covers a key that `new` covers too. Only the empty one may overlap others of them.
pub fn overlapping<'a>(prefixes: &'a BTreeSet<Prefix>, new: &[u8]) -> Option<&'a Prefix> {
    let before = prefixes.range::<[u8], _>((Unbounded, Included(new))).next_back();
    let after = prefixes.range::<[u8], _>((Included(new), Unbounded)).next();
    [prefixes.first(), before, after]
        .into_iter()
        .flatten()
        .find(|old| old.starts_with(new) || new.starts_with(old))
}
