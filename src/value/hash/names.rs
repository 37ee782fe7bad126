//! Lists of field names that many small hashes have in common, each stored once.
//!
//! A hash shares its names for as long as each change of them leads to a list that was asked for before. So hashes
//! that serve as records soon share, and one whose names are its data leaves at once and pays nothing more.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::collections::listpack::{framed_len, write_entry};

const LONGEST_LIST_BYTES: usize = 4 << 10;
/// Past this the registry starts afresh. A list lives on while any hash uses it.
const MOST_REGISTRY_BYTES: usize = 2 << 20;
/// About what it costs to register a list, apart from its own bytes.
const REGISTRATION_BYTES: usize = 80;
const SIGHTINGS: usize = 512;

/// Framed as in a listpack. The box makes the pointer one word.
pub type Names = Arc<Box<[u8]>>;

#[derive(Default)]
struct Registry {
    /// By fingerprint.
    lists: HashMap<u64, Names>,
    bytes: usize,
    /// The fingerprints of some lists that were asked for once.
    sightings: Vec<u64>,
    scratch: Vec<u8>,
}

thread_local! {
    static REGISTRY: RefCell<Registry> = RefCell::default();
}

/// Frees the lists that no hash uses. Sharing starts anew.
pub fn forget_shared_names() {
    REGISTRY.take();
}

/// The list in which `added` takes the place of the `span` of `names`, if it is worth sharing.
pub fn spliced(names: &[u8], span: Range<usize>, added: Option<&[u8]>) -> Option<Names> {
    let added_end = span.start + added.map_or(0, framed_len);
    if added_end + names.len() - span.end > LONGEST_LIST_BYTES {
        return None;
    }
    REGISTRY.with_borrow_mut(|registry| {
        let list = &mut registry.scratch;
        names[..span.start].clone_into(list);
        list.resize(added_end, 0);
        added.inspect(|name| _ = write_entry(list, span.start, name));
        list.extend_from_slice(&names[span.end..]);
        registry.share_scratch()
    })
}

impl Registry {
    fn share_scratch(&mut self) -> Option<Names> {
        let fingerprint = xxh3_64(&self.scratch);
        if let Some(list) = self.lists.get(&fingerprint) {
            return (list[..] == self.scratch).then(|| Arc::clone(list));
        }
        self.sightings.resize(SIGHTINGS, 0);
        let sighting = &mut self.sightings[fingerprint as usize % SIGHTINGS];
        if std::mem::replace(sighting, fingerprint) != fingerprint {
            return None;
        }
        if self.bytes > MOST_REGISTRY_BYTES {
            (self.lists, self.bytes) = Default::default();
        }
        self.bytes += REGISTRATION_BYTES + self.scratch.len();
        Some(Arc::clone(self.lists.entry(fingerprint).or_insert(Arc::new(self.scratch[..].into()))))
    }
}
