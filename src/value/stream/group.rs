//! A consumer group: how far it has read, and who holds each entry that is not yet acknowledged.
//!
//! The pending list is ordered by id, and each consumer keeps its own ids. XREADGROUP's CLAIM wants them by age. For
//! first deliveries that is the order of ids too, so only the others lie in a third list, and the two are merged.

use std::num::NonZeroU32;

use indexmap::IndexMap;

use super::sorted_map::SortedMap;
use super::{Entries, Id};

const LISTED: &str = "the other orders hold only what is pending";

#[derive(Clone, Default)]
pub struct Group {
    pub last_delivered_id: Id,
    /// How many entries the stream had ever been given by `last_delivered_id`, if that is known.
    pub entries_read: Option<u64>,
    consumers: IndexMap<Box<[u8]>, Consumer>,
    /// For each `ConsumerIndex`, where its consumer is in `consumers`.
    positions: Vec<u32>,
    vacant: Vec<ConsumerIndex>,
    pending: SortedMap<Id, Delivery>,
    out_of_order: Option<Box<SortedMap<Age, Id>>>,
    /// No delivery in order that can be claimed has a lower id.
    in_order_from: Id,
    /// The id and time that the next delivery has to follow to be in order.
    in_order_until: (Id, i64),
    turns: u64,
}

/// A consumer's number in its group, valid until that consumer is removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConsumerIndex(NonZeroU32);

impl ConsumerIndex {
    fn offset(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone)]
pub struct Consumer {
    /// When it last asked for entries.
    pub seen_ms: i64,
    /// When it last got some.
    pub active_ms: Option<i64>,
    index: ConsumerIndex,
    pending: SortedMap<Id, ()>,
}

impl Consumer {
    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }
}

/// The latest delivery of a pending entry.
#[derive(Clone, Copy)]
pub struct Delivery {
    /// `None` once it has been released for any consumer to claim. Its time is then 0.
    pub owner: Option<ConsumerIndex>,
    pub time_ms: i64,
    pub count: u64,
    /// Orders the deliveries of one millisecond.
    turn: u64,
    /// Among the deliveries that have this set, a higher id is a later delivery.
    is_in_order: bool,
}

const _: () = assert!(size_of::<Delivery>() == 32);

/// Released entries come first, then the longest idle.
type Age = (Option<i64>, u64);

impl Delivery {
    /// Marks an entry that must not be tried again, so counting stops there.
    pub const MAX_COUNT: u64 = i64::MAX as u64;

    pub fn next_count(&self) -> u64 {
        self.count.saturating_add(1).min(Self::MAX_COUNT)
    }

    pub fn idle_ms(&self, now_ms: i64) -> i64 {
        now_ms.saturating_sub(self.time_ms).max(0)
    }

    /// Whether it has been released, or idle for that long.
    pub fn is_stale(&self, min_idle_ms: i64, now_ms: i64) -> bool {
        self.owner.is_none() || self.idle_ms(now_ms) >= min_idle_ms
    }

    fn age(&self) -> Age {
        (self.owner.map(|_| self.time_ms), self.turn)
    }
}

impl Group {
    pub fn new(last_delivered_id: Id, entries_read: Option<u64>) -> Group {
        Group { last_delivered_id, entries_read, ..Group::default() }
    }

    /// Moves on to `id`, the next entry of `entries`.
    pub fn advance(&mut self, id: Id, entries: &Entries) {
        let last = self.last_delivered_id;
        self.entries_read = match self.entries_read {
            Some(read) if last >= entries.first_id() && !entries.has_gap_from(last) => {
                Some((read + 1).min(Entries::MAX_COUNT))
            }
            _ => entries.added_until(id),
        };
        self.last_delivered_id = id;
    }

    /// How many entries it has yet to read, unless deletions have made that unknowable.
    pub fn lag(&self, entries: &Entries) -> Option<i64> {
        if entries.added == 0 || entries.is_empty() {
            return Some(0);
        }
        let last = self.last_delivered_id;
        if last.max(entries.max_deleted_id) < entries.first_id() {
            return Some(entries.len() as i64);
        }
        let read = self.entries_read.filter(|_| !entries.has_gap_from(last));
        read.or_else(|| entries.added_until(last)).map(|read| entries.added.wrapping_sub(read) as i64)
    }

    pub fn consumer_count(&self) -> usize {
        self.consumers.len()
    }

    /// Its consumers, by name.
    pub fn consumers(&self) -> Vec<(&[u8], &Consumer)> {
        let mut all: Vec<_> = self.consumers.iter().map(|(name, consumer)| (&**name, consumer)).collect();
        all.sort_unstable_by_key(|&(name, _)| name);
        all
    }

    pub fn find_consumer(&self, name: &[u8]) -> Option<ConsumerIndex> {
        self.consumers.get(name).map(|consumer| consumer.index)
    }

    pub fn consumer(&self, index: ConsumerIndex) -> &Consumer {
        &self.consumers[self.positions[index.offset()] as usize]
    }

    pub fn consumer_mut(&mut self, index: ConsumerIndex) -> &mut Consumer {
        &mut self.consumers[self.positions[index.offset()] as usize]
    }

    pub fn owner_name(&self, delivery: &Delivery) -> Option<&[u8]> {
        self.consumers.get_index(self.positions[delivery.owner?.offset()] as usize).map(|(name, _)| &**name)
    }

    /// Notes that a consumer was seen, adding it if need be. Also returns whether it is new.
    pub fn see_consumer(&mut self, name: &[u8], now_ms: i64) -> (ConsumerIndex, bool) {
        if let Some(index) = self.find_consumer(name) {
            self.consumer_mut(index).seen_ms = now_ms;
            return (index, false);
        }
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.positions.push(0);
            ConsumerIndex(NonZeroU32::MIN.saturating_add(self.consumers.len() as u32))
        });
        let consumer = Consumer { seen_ms: now_ms, active_ms: None, index, pending: SortedMap::default() };
        if self.consumers.is_empty() {
            // Many groups have no second one.
            self.consumers.reserve_exact(1);
        }
        self.positions[index.offset()] = self.consumers.insert_full(name.into(), consumer).0 as u32;
        (index, true)
    }

    /// Removes a consumer with its pending entries, and returns how many those were.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let ids = std::mem::take(&mut self.consumers.get_mut(name)?.pending);
        for &(id, ()) in ids.iter() {
            self.acknowledge(id);
        }
        let (position, _, removed) = self.consumers.swap_remove_full(name)?;
        self.vacant.push(removed.index);
        if let Some((_, moved)) = self.consumers.get_index(position) {
            self.positions[moved.index.offset()] = position as u32;
        }
        Some(ids.len())
    }

    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }

    pub fn delivery(&self, id: Id) -> Option<Delivery> {
        self.pending.get(&id).copied()
    }

    /// The pending entries from `start` on, by id. They need not be in the stream any more.
    pub fn pending_from(&self, start: Id) -> impl DoubleEndedIterator<Item = (Id, Delivery)> {
        self.pending.iter_from(start).copied()
    }

    /// The same, of one consumer.
    pub fn pending_of(&self, consumer: &Consumer, start: Id) -> impl Iterator<Item = (Id, Delivery)> {
        consumer.pending.iter_from(start).map(|&(id, ())| (id, self.delivery(id).expect(LISTED)))
    }

    /// The pending entries in the order in which they are claimed. Those at the front that have left the
    /// stream can never be, so they leave this order, and no later call has to step over them.
    /// The stream has nothing below `floor`.
    pub fn pending_by_age(
        &mut self,
        floor: Id,
        is_in_stream: impl Fn(Id) -> bool,
    ) -> impl Iterator<Item = (Id, Delivery)> {
        self.in_order_from = self.in_order_from.max(floor);
        self.skip_to_first_in_order(&is_in_stream);
        if let Some(by_age) = &mut self.out_of_order {
            let gone: Vec<Age> =
                by_age.iter().take_while(|(_, id)| !is_in_stream(*id)).map(|&(age, _)| age).collect();
            gone.iter().for_each(|age| _ = by_age.remove(age));
        }
        let mut in_order = self.in_order().peekable();
        let others = self.out_of_order.iter().flat_map(|by_age| by_age.iter());
        let mut others = others.map(|&(_, id)| (id, self.delivery(id).expect(LISTED))).peekable();
        std::iter::from_fn(move || {
            let is_older = |(_, other): &(Id, Delivery)| {
                in_order.peek().is_none_or(|(_, next)| other.age() < next.age())
            };
            others.next_if(is_older).or_else(|| in_order.next())
        })
    }

    fn in_order(&self) -> impl Iterator<Item = (Id, Delivery)> {
        self.pending_from(self.in_order_from).filter(|(_, delivery)| delivery.is_in_order)
    }

    fn skip_to_first_in_order(&mut self, is_wanted: impl Fn(Id) -> bool) {
        let first = self.in_order().map(|(id, _)| id).find(|&id| is_wanted(id));
        let last = self.pending_from(self.in_order_from).next_back().map(|(id, _)| id);
        self.in_order_from = first.or(last.and_then(Id::successor)).unwrap_or(self.in_order_from);
    }

    /// How many pending entries have no owner.
    pub fn released_len(&self) -> usize {
        self.pending.len() - self.consumers.values().map(Consumer::pending_len).sum::<usize>()
    }

    /// The pending entries that have no owner, in the order of their release.
    pub fn released(&self) -> Vec<Id> {
        let mut all: Vec<_> = self.pending_from(Id::MIN).filter(|(_, last)| last.owner.is_none()).collect();
        all.sort_unstable_by_key(|(_, delivery)| delivery.turn);
        all.into_iter().map(|(id, _)| id).collect()
    }

    /// Makes an entry pending with `owner`. Returns whether it was pending before.
    pub fn assign(&mut self, id: Id, owner: ConsumerIndex, time_ms: i64, count: u64) -> bool {
        if self.pending.len() == 0 {
            (self.in_order_from, self.in_order_until) = Default::default();
        }
        let (last_id, last_ms) = self.in_order_until;
        let is_in_order = id > last_id && id >= self.in_order_from && time_ms >= last_ms;
        if is_in_order {
            self.in_order_until = (id, time_ms);
        }
        self.put(id, Delivery { owner: Some(owner), time_ms, count, turn: self.turns, is_in_order })
    }

    /// Makes an entry pending with no owner. Returns whether it was pending before.
    pub fn release(&mut self, id: Id, count: u64) -> bool {
        self.put(id, Delivery { owner: None, time_ms: 0, count, turn: self.turns, is_in_order: false })
    }

    /// Returns whether the entry was pending.
    pub fn acknowledge(&mut self, id: Id) -> bool {
        self.pending.remove(&id).map(|old| self.unlink(id, old)).is_some()
    }

    fn put(&mut self, id: Id, delivery: Delivery) -> bool {
        self.turns += 1;
        let was_pending = self.pending.insert(id, delivery).map(|old| self.unlink(id, old)).is_some();
        if let Some(owner) = delivery.owner {
            self.consumer_mut(owner).pending.insert(id, ());
        }
        if !delivery.is_in_order {
            self.out_of_order.get_or_insert_default().insert(delivery.age(), id);
            self.skip_to_first_in_order(|_| true);
        }
        was_pending
    }

    fn unlink(&mut self, id: Id, delivery: Delivery) {
        if let Some(owner) = delivery.owner {
            self.consumer_mut(owner).pending.remove(&id);
        }
        if let Some(by_age) = self.out_of_order.as_mut().filter(|_| !delivery.is_in_order) {
            by_age.remove(&delivery.age());
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let consumers = self.consumers.iter().map(|(name, consumer)| {
            name.len() + size_of::<(Box<[u8]>, Consumer)>() + consumer.pending.heap_bytes()
        });
        consumers.sum::<usize>()
            + self.pending.heap_bytes()
            + self.out_of_order.as_deref().map_or(0, SortedMap::heap_bytes)
    }
}
