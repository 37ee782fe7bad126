//! Records packed in pages behind 32-bit handles.
//!
//! A page holds records of one kind and one size, so a short record carries neither a header nor padding. Only a small
//! slab with many sizes rounds them, since a page of its own would cost a rare size more.
//! Holes are reused first, and `compact` gives back those that stay.

mod page;
mod partial_pages;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use self::page::{Class, Page, SLOT_BITS};
use self::partial_pages::PartialPages;
use super::simd::{are_equal, prefetch, prefetch_at, set_bits};

const MOST_PAGES: usize = 1 << (u32::BITS - SLOT_BITS);
const RECENT_CLASSES: usize = 4;
/// A slab affords a few partial pages, and one more for each so many bytes that it holds.
const FEW_PAGES: usize = 3;
const BYTES_A_PARTIAL_PAGE: usize = 4 << 10;

/// How many slabs have nearly run out of page numbers.
static CROWDED: AtomicUsize = AtomicUsize::new(0);

/// While this holds, the server has to refuse whatever adds data. The pages left cover any one request.
#[inline]
pub fn is_any_table_full() -> bool {
    CROWDED.load(Relaxed) > 0
}

/// Counts its slab in `CROWDED` for as long as it lives.
struct Crowded;

impl Crowded {
    const PAGES: usize = MOST_PAGES - MOST_PAGES / 16;

    fn new() -> Arc<Self> {
        CROWDED.fetch_add(1, Relaxed);
        Arc::new(Self)
    }
}

impl Drop for Crowded {
    fn drop(&mut self) {
        CROWDED.fetch_sub(1, Relaxed);
    }
}

/// A page's number and a slot in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub u32);

impl Handle {
    #[inline(always)]
    fn new(page: usize, slot: usize) -> Self {
        Self((page << SLOT_BITS | slot) as u32)
    }

    #[inline(always)]
    pub fn page(self) -> usize {
        (self.0 >> SLOT_BITS) as usize
    }

    #[inline(always)]
    fn slot(self) -> usize {
        self.0 as usize & ((1 << SLOT_BITS) - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Means what the slab's owner wants it to, and costs the record nothing.
    pub kind: u8,
    pub bytes: &'a [u8],
}

impl Record<'_> {
    /// `==`, but quicker for short records.
    #[inline(always)]
    pub fn equals(self, other: Record) -> bool {
        self.kind == other.kind && are_equal(self.bytes, other.bytes)
    }
}

/// A record may have a `T` attached, for what is not plain bytes. Its place follows from the handle too,
/// so both are fetched at once.
#[derive(Clone)]
pub struct Slab<T = ()> {
    pages: Vec<Page<T>>,
    /// The lowest of a class is filled first.
    partial_pages: PartialPages,
    /// For a few classes, the page that was last used, which spares most inserts a search for one.
    recent: [u32; RECENT_CLASSES],
    retired: Vec<u32>,
    crowded: Option<Arc<Crowded>>,
    live_bytes: usize,
    hole_bytes: usize,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            partial_pages: PartialPages::default(),
            recent: [0; RECENT_CLASSES],
            retired: Vec::new(),
            crowded: None,
            live_bytes: 0,
            hole_bytes: 0,
        }
    }
}

impl<T> Slab<T> {
    pub fn heap_bytes(&self) -> usize {
        self.live_bytes + self.hole_bytes + self.pages.capacity() * size_of::<Page<T>>()
    }

    /// The bytes that removals have freed for later records, or for `compact` to give back.
    pub fn hole_bytes(&self) -> usize {
        self.hole_bytes
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.hole_bytes > 1024 + self.live_bytes / 4
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Record<'_> {
        let page = &self.pages[handle.page()];
        Record { kind: page.class.kind, bytes: &page.bytes[page.span(handle.slot())] }
    }

    /// Whether any number at all is the handle of a record.
    #[inline(always)]
    pub fn is_live(&self, handle: Handle) -> bool {
        self.pages.get(handle.page()).is_some_and(|page| page.is_live(handle.slot()))
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self, handle: Handle) -> &mut [u8] {
        let page = &mut self.pages[handle.page()];
        let span = page.span(handle.slot());
        &mut page.bytes[span]
    }

    /// Edits a record in place, and returns it with what is attached, having looked for it once.
    #[inline(always)]
    pub fn edit(&mut self, handle: Handle, edit: impl FnOnce(&mut [u8])) -> (Record<'_>, Option<&T>) {
        let page = &mut self.pages[handle.page()];
        let (span, kind) = (page.span(handle.slot()), page.class.kind);
        let (bytes, attached) = (&mut page.bytes[span], page.attached.get(handle.slot()));
        edit(bytes);
        (Record { kind, bytes }, attached.and_then(Option::as_ref))
    }

    /// Starts fetching a record and what is attached to it, without reading either.
    #[inline(always)]
    pub fn prefetch(&self, handle: Handle) {
        let page = &self.pages[handle.page()];
        let (slot, stride) = (handle.slot(), page.class.stride());
        let first = page.bytes.as_ptr().wrapping_add(slot * stride);
        prefetch_at(first);
        prefetch_at(first.wrapping_add(stride).wrapping_sub(1));
        if let Some(attached) = page.attached.get(slot) {
            prefetch(attached);
        }
    }

    /// Starts fetching what `remove` needs besides the record.
    #[inline]
    pub fn prefetch_for_removal(&self, handle: Handle) {
        prefetch(&self.pages[handle.page()].live[handle.slot() / 64]);
    }

    /// Stores the concatenation of `parts`.
    #[inline]
    pub fn insert(&mut self, kind: u8, parts: &[&[u8]]) -> Handle {
        let number = self.page_for(kind, parts.iter().map(|part| part.len()).sum());
        self.insert_in(number, parts)
    }

    #[inline]
    fn insert_in(&mut self, number: usize, parts: &[&[u8]]) -> Handle {
        let page = &mut self.pages[number];
        let class = page.class;
        if page.len < page.slots {
            self.hole_bytes -= class.stride();
        }
        let slot = page.claim(|| self.live_bytes / 16 / self.partial_pages.len());
        page.write(slot, parts);
        if page.len == page.most_slots {
            self.partial_pages.remove(class, number);
        }
        self.live_bytes += class.stride();
        Handle::new(number, slot)
    }

    /// Rewrites a record, in place if it still fits. What is attached stays with it.
    #[inline]
    pub fn replace(&mut self, handle: Handle, kind: u8, parts: &[&[u8]]) -> Handle {
        let page = &mut self.pages[handle.page()];
        let len = parts.iter().map(|part| part.len()).sum();
        if page.class == Class::of(kind, len) || page.class == Class::rough(kind, len) {
            page.write(handle.slot(), parts);
            return handle;
        }
        let number = self.page_for(kind, len);
        self.move_to(number, handle, parts)
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<T> {
        let attached = self.detach(handle);
        let (number, slot) = (handle.page(), handle.slot());
        let page = &mut self.pages[number];
        if page.len == page.most_slots {
            self.partial_pages.insert(page.class, number);
            // The next record of its class goes where this one was, which is in the cache.
            self.recent[place_of(page.class)] = number as u32;
        }
        page.live[slot / 64] &= !(1 << (slot % 64));
        page.len -= 1;
        self.live_bytes -= page.class.stride();
        self.hole_bytes += page.class.stride();
        if page.len == 0 {
            self.retire_page(number);
        }
        attached
    }

    /// Answers without reading what is attached.
    #[inline(always)]
    pub fn may_have_attached(&self, handle: Handle) -> bool {
        handle.slot() < self.pages[handle.page()].attached.len()
    }

    #[inline(always)]
    pub fn attached(&self, handle: Handle) -> Option<&T> {
        self.pages[handle.page()].attached.get(handle.slot())?.as_ref()
    }

    #[inline(always)]
    pub fn attached_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.pages[handle.page()].attached.get_mut(handle.slot())?.as_mut()
    }

    pub fn attach(&mut self, handle: Handle, item: T) {
        let page = &mut self.pages[handle.page()];
        if page.attached.len() <= handle.slot() {
            let slots = (page.bytes.capacity() / page.class.stride().max(1)).max(page.slots.into());
            page.attached.reserve_exact(slots - page.attached.len());
            page.attached.resize_with(page.slots.into(), || None);
        }
        page.attached[handle.slot()] = Some(item);
    }

    #[inline]
    pub fn detach(&mut self, handle: Handle) -> Option<T> {
        self.pages[handle.page()].attached.get_mut(handle.slot())?.take()
    }

    /// Every handle, in the order of memory.
    #[inline]
    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        (0..self.pages.len()).flat_map(|page| self.handles_in(page))
    }

    #[inline]
    pub fn handles_in(&self, page: usize) -> impl Iterator<Item = Handle> {
        handles_of(page, &self.pages[page].live)
    }

    /// Every handle but those `left_out`, in the order of memory.
    pub fn handles_but(&self, left_out: impl Iterator<Item = Handle>) -> Vec<Handle> {
        let mut pages = Vec::from_iter(self.pages.iter().map(|page| page.live.clone()));
        left_out.for_each(|handle| pages[handle.page()][handle.slot() / 64] &= !(1 << (handle.slot() % 64)));
        let mut handles = Vec::new();
        for (page, live) in pages.iter().enumerate() {
            handles_of(page, live).for_each(|handle| handles.push(handle));
        }
        handles
    }

    /// Asks `renumber` for a new handle for each record, in the order of memory, and returns a table of the answers.
    pub fn renumbered<F: FnMut(Record) -> Handle>(
        &self,
        mut renumber: F,
    ) -> impl Fn(Handle) -> Handle + use<T, F> {
        let mut pages =
            Vec::from_iter(self.pages.iter().map(|page| vec![Handle::default(); page.slots.into()]));
        self.handles().for_each(|handle| pages[handle.page()][handle.slot()] = renumber(self.get(handle)));
        move |handle| pages[handle.page()][handle.slot()]
    }

    pub fn nth_in(&self, page: usize, nth: usize) -> Option<Handle> {
        self.pages[page].nth_live_slot(nth).map(|slot| Handle::new(page, slot))
    }

    /// Moves up to `budget` records from the last pages of their class into the holes of the first, and
    /// tells `moved` of each. Returns whether there is more to do.
    pub fn compact(&mut self, mut budget: usize, mut moved: impl FnMut(&Self, Handle, Handle)) -> bool {
        let mut bytes = Vec::new();
        let mut class_bound = u64::MAX;
        while let Some(number) = self.partial_pages.last_below(class_bound) {
            let page = &self.pages[number];
            let class = page.class;
            let last_slot = page.last_live_slot().expect("an empty page is retired");
            let first = self.partial_pages.first_of(class).unwrap_or(number);
            if first == number && last_slot < page.len.into() {
                self.hole_bytes -= self.pages[number].trim();
                class_bound = class.number();
                continue;
            }
            if budget == 0 {
                return true;
            }
            budget -= 1;
            let from = Handle::new(number, last_slot);
            self.get(from).bytes.clone_into(&mut bytes);
            let to = self.move_to(first, from, &[&bytes]);
            self.recent = [u32::MAX; RECENT_CLASSES];
            moved(self, from, to);
        }
        false
    }

    fn move_to(&mut self, number: usize, from: Handle, parts: &[&[u8]]) -> Handle {
        let to = self.insert_in(number, parts);
        if let Some(attached) = self.remove(from) {
            self.attach(to, attached);
        }
        to
    }

    /// A page with room for such a record.
    #[inline]
    fn page_for(&mut self, kind: u8, len: usize) -> usize {
        let class = Class::of(kind, len);
        let place = place_of(class);
        let has_room = |page: &Page<T>| page.class == class && (1..page.most_slots).contains(&page.len);
        if !self.pages.get(self.recent[place] as usize).is_some_and(has_room) {
            let number = self.partial_pages.first_of(class);
            self.recent[place] = number.unwrap_or_else(|| self.page_for_new(class, len)) as u32;
        }
        self.recent[place] as usize
    }

    /// For a class that has no room.
    fn page_for_new(&mut self, class: Class, len: usize) -> usize {
        if self.partial_pages.len() < FEW_PAGES + self.live_bytes / BYTES_A_PARTIAL_PAGE {
            return self.open_page(class);
        }
        let rough = Class::rough(class.kind, len);
        self.partial_pages.first_of(rough).unwrap_or_else(|| self.open_page(rough))
    }

    fn open_page(&mut self, class: Class) -> usize {
        let number = self.retired.pop().map_or(self.pages.len(), |number| number as usize);
        assert!(number < MOST_PAGES, "a full table takes no more records");
        match self.pages.get_mut(number) {
            Some(page) => *page = Page::new(class),
            None => {
                // A small slab would feel the spare room of a doubling.
                if number == self.pages.capacity() {
                    self.pages.reserve_exact(1 + number / 8);
                }
                self.pages.push(Page::new(class));
            }
        }
        self.partial_pages.insert(class, number);
        self.note_crowding();
        number
    }

    fn retire_page(&mut self, number: usize) {
        let page = std::mem::replace(&mut self.pages[number], Page::new(Class::default()));
        self.hole_bytes -= page.bytes.len();
        self.partial_pages.remove(page.class, number);
        self.retired.push(number as u32);
        self.note_crowding();
    }

    fn note_crowding(&mut self) {
        self.crowded = (self.pages.len() - self.retired.len() > Crowded::PAGES).then(Crowded::new);
    }
}

#[inline]
fn handles_of(page: usize, live: &[u64]) -> impl Iterator<Item = Handle> {
    let words = live.iter().enumerate();
    words.flat_map(move |(word, &bits)| set_bits(bits).map(move |bit| Handle::new(page, word * 64 + bit)))
}

/// Where a class is remembered in `Slab::recent`.
#[inline]
fn place_of(class: Class) -> usize {
    (class.stride() + usize::from(class.kind)) % RECENT_CLASSES
}

#[test]
fn a_slab_is_full_only_while_it_is_short_of_pages() {
    let mut slab = Slab::<()>::default();
    slab.pages.resize(Crowded::PAGES, Page::new(Class::default()));
    let handle = slab.insert(0, &[b"one page too many"]);
    assert!(is_any_table_full());
    slab.remove(handle);
    assert!(!is_any_table_full());
}
