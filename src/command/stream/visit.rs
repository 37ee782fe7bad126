//! One command's work for one consumer. Reads and claims hand entries over through a `Visit`, which logs
//! what they did in as few records as it can.

use super::GroupName;
use crate::keyspace::{Edit, Event, Record, Scope};
use crate::value::stream::{ConsumerIndex, Entries, Group, Id, Stream};

pub const CONSUMER_CREATED: Event = Event::stream("xgroup-createconsumer");

pub struct Visit<'a, 's> {
    pub group: &'a mut Group,
    pub entries: &'a Entries,
    pub consumer: ConsumerIndex,
    pub now_ms: i64,
    /// The time that its deliveries are given.
    pub delivery_ms: i64,
    scope: &'a mut Scope<'s>,
    group_name: GroupName<'a>,
    consumer_name: &'a [u8],
    started_at: Id,
    is_changed: bool,
    /// With their new counts of deliveries.
    delivered: Vec<(Id, u64)>,
    dropped: Vec<Id>,
}

impl<'a, 's> Visit<'a, 's> {
    /// Adds the consumer if it is new. `None` means that there is no such group.
    pub fn begin(
        stream: &'a mut Stream,
        scope: &'a mut Scope<'s>,
        group_name: GroupName<'a>,
        consumer_name: &'a [u8],
    ) -> Option<Self> {
        let ((group, entries), now_ms) = (stream.group_mut(group_name.name)?, scope.now_ms());
        let (consumer, is_new) = group.see_consumer(consumer_name, now_ms);
        if is_new {
            let words = [b"CREATECONSUMER", group_name.key, group_name.name, consumer_name];
            scope.log_as("XGROUP", |record| _ = record.args(words));
            scope.notify(CONSUMER_CREATED);
        }
        Some(Self {
            started_at: group.last_delivered_id,
            group,
            entries,
            consumer,
            now_ms,
            delivery_ms: now_ms,
            scope,
            group_name,
            consumer_name,
            is_changed: is_new,
            delivered: Vec::new(),
            dropped: Vec::new(),
        })
    }

    /// Makes an entry pending with the consumer, as one that has been delivered `count` times.
    pub fn deliver(&mut self, id: Id, count: u64) {
        self.redeliver(id, count);
        self.group.consumer_mut(self.consumer).active_ms = Some(self.now_ms);
        self.is_changed = true;
    }

    /// The same for a consumer that reads its own entries again, which counts as no activity or change.
    /// Unlike in Redis it is logged, so that a crash does not undo the count.
    pub fn redeliver(&mut self, id: Id, count: u64) {
        self.group.assign(id, self.consumer, self.delivery_ms, count);
        self.delivered.push((id, count));
    }

    /// Takes an entry that has left the stream off the pending list.
    pub fn drop_deleted(&mut self, id: Id) {
        if self.group.acknowledge(id) {
            self.dropped.push(id);
            self.is_changed = true;
        }
    }

    pub fn finish<T>(self, answer: T) -> Edit<T> {
        let Self { scope, group, group_name, .. } = self;
        for run in self.delivered.chunk_by(|(_, count), (_, next_count)| count == next_count) {
            scope.log_as("XCLAIM", |record| {
                record.args([group_name.key, group_name.name, self.consumer_name, b"0"]);
                record.args(run.iter().map(|(id, _)| id.text()));
                record.arg(b"TIME").integer(self.delivery_ms).arg(b"RETRYCOUNT").integer(run[0].1);
                record.args(["FORCE", "JUSTID"]);
            });
        }
        log_acknowledged(scope, group_name, &self.dropped);
        let has_moved = group.last_delivered_id != self.started_at;
        if has_moved {
            scope.log_as("XGROUP", |record| log_position(record.arg(b"SETID"), group_name, group));
        }
        if self.is_changed || has_moved { Edit::Noted(answer) } else { Edit::Unchanged(answer) }
    }
}

/// Adds the arguments that XGROUP CREATE and SETID share.
pub fn log_position(record: &mut Record, name: GroupName, group: &Group) {
    record.args([name.key, name.name, &group.last_delivered_id.text()]);
    if let Some(entries_read) = group.entries_read {
        record.arg(b"ENTRIESREAD").integer(entries_read);
    }
}

pub fn log_acknowledged(scope: &mut Scope, group: GroupName, ids: &[Id]) {
    if !ids.is_empty() {
        scope.log_as("XACK", |record| {
            _ = record.args([group.key, group.name]).args(ids.iter().map(|id| id.text()))
        });
    }
}
