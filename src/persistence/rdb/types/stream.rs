//! Streams: nodes of entries, then counters, groups and producers. Each newer kind only adds fields to the last.

use std::collections::BTreeMap;
use std::io;

use super::stream_nodes;
use crate::config::Config;
use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::format::kind;
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::value::stream::{Delivery, Entries, Group, Id, Idempotency, Retention, Stream};

/// Stands for an `entries_read` that is not known.
const UNKNOWN: u64 = u64::MAX;
const NEVER_MS: i64 = -1;
/// A time at which no token has expired yet, so that saving needs no clock.
const DAWN_MS: i64 = 0;
const MISMATCH: &str = "a group's pending entries do not match its consumers'";

/// The oldest kind that holds all of `stream`.
pub fn kind(stream: &Stream) -> u8 {
    let tokens = stream.idempotency();
    if stream.groups().any(|(_, group)| group.released_len() > 0) {
        kind::STREAM_RELEASES
    } else if tokens.added > 0 || tokens.retention() != Retention::default() {
        kind::STREAM_PRODUCERS
    } else {
        kind::STREAM_ACTIVITY
    }
}

pub fn write(output: &mut Output, stream: &Stream) -> io::Result<()> {
    let (entries, kind) = (stream.entries(), kind(stream));
    stream_nodes::write(output, entries)?;
    output.count(entries.len());
    for id in [entries.last_id(), entries.first_id(), entries.max_deleted_id] {
        write_id(output, id);
    }
    output.length(entries.added);
    output.count(stream.groups().count());
    for (name, group) in stream.groups() {
        output.string(name)?;
        write_group(output, group)?;
        if kind >= kind::STREAM_RELEASES {
            output.count(group.released_len());
            group.released().into_iter().try_for_each(|id| write_raw_id(output, id))?;
        }
    }
    if kind >= kind::STREAM_PRODUCERS {
        write_producers(output, stream.idempotency())?;
    }
    Ok(())
}

fn write_group(output: &mut Output, group: &Group) -> io::Result<()> {
    write_id(output, group.last_delivered_id);
    output.length(group.entries_read.unwrap_or(UNKNOWN));
    output.count(group.pending_len());
    for (id, delivery) in group.pending_from(Id::MIN) {
        write_raw_id(output, id)?;
        output.time_ms(delivery.time_ms);
        output.length(delivery.count);
    }
    output.count(group.consumer_count());
    for (name, consumer) in group.consumers() {
        output.string(name)?;
        output.time_ms(consumer.seen_ms);
        output.time_ms(consumer.active_ms.unwrap_or(NEVER_MS));
        output.count(consumer.pending_len());
        group.pending_of(consumer, Id::MIN).try_for_each(|(id, _)| write_raw_id(output, id))?;
    }
    Ok(())
}

fn write_producers(output: &mut Output, idempotency: &Idempotency) -> io::Result<()> {
    output.length(idempotency.retention().duration_s);
    output.count(idempotency.retention().max_tokens);
    output.count(idempotency.producers(DAWN_MS).count());
    for (name, tokens) in idempotency.producers(DAWN_MS) {
        output.string(name)?;
        output.count(tokens.len());
        for (token, id) in tokens {
            output.string(token)?;
            write_id(output, id);
        }
    }
    output.length(idempotency.added);
    output.length(idempotency.duplicates);
    Ok(())
}

fn write_id(output: &mut Output, id: Id) {
    output.length(id.ms);
    output.length(id.sequence);
}

fn write_raw_id(output: &mut Output, id: Id) -> io::Result<()> {
    output.bytes(&u128::from(id).to_be_bytes())
}

pub fn read(input: &mut Input, kind: u8, config: &Config) -> Result<Stream> {
    let mut stream = Stream::new(config);
    let entries = stream.entries_mut();
    stream_nodes::read(input, entries, config)?;
    ensure(input.length()? == entries.len() as u64, "a stream's length is wrong")?;
    ensure(entries.set_last_id(read_id(input)?), "a stream has entries past its last id")?;
    if kind >= kind::STREAM_COUNTERS {
        let _first_id = read_id(input)?;
        (entries.max_deleted_id, entries.added) = (read_id(input)?, input.length()?.min(Entries::MAX_COUNT));
        ensure(entries.added >= entries.len() as u64, "a stream's counters are wrong")?;
    }
    for _ in 0..input.length()? {
        let name = input.string()?.to_vec();
        let group = read_group(input, kind, stream.entries())?;
        ensure(stream.add_group(&name, group), "a stream has the same group twice")?;
    }
    if kind >= kind::STREAM_PRODUCERS {
        read_producers(input, stream.idempotency_mut())?;
    }
    Ok(stream)
}

fn read_group(input: &mut Input, kind: u8, entries: &Entries) -> Result<Group> {
    let last_id = read_id(input)?;
    let entries_read = match kind {
        kind::STREAM => entries.added_until(last_id),
        _ => {
            Some(input.length()?).filter(|&count| count != UNKNOWN).map(|count| count.min(Entries::MAX_COUNT))
        }
    };
    let mut group = Group::new(last_id, entries_read);
    let mut unclaimed = BTreeMap::new();
    for _ in 0..input.length()? {
        let (id, time_ms, count) = (read_raw_id(input)?, input.time_ms()?, input.length()?);
        ensure(unclaimed.insert(id, (time_ms, count.min(Delivery::MAX_COUNT))).is_none(), MISMATCH)?;
    }
    let mut claim =
        |input: &mut Input| unclaimed.remove_entry(&read_raw_id(input)?).ok_or(Error::Damaged(MISMATCH));
    for _ in 0..input.length()? {
        let (name, seen_ms) = (input.string()?.to_vec(), input.time_ms()?);
        let active_ms = if kind >= kind::STREAM_ACTIVITY { input.time_ms()? } else { seen_ms };
        let (consumer, is_new) = group.see_consumer(&name, seen_ms.max(0));
        ensure(is_new, "a group has the same consumer twice")?;
        group.consumer_mut(consumer).active_ms = (active_ms >= 0).then_some(active_ms);
        for _ in 0..input.length()? {
            let (id, (time_ms, count)) = claim(input)?;
            group.assign(id, consumer, time_ms, count);
        }
    }
    if kind >= kind::STREAM_RELEASES {
        for _ in 0..input.length()? {
            let (id, (_, count)) = claim(input)?;
            group.release(id, count);
        }
    }
    ensure(unclaimed.is_empty(), MISMATCH).map(|()| group)
}

fn read_producers(input: &mut Input, idempotency: &mut Idempotency) -> Result<()> {
    let (duration_s, max_tokens) = (input.length()?, input.length()?);
    let in_range =
        Retention::DURATIONS_S.contains(&duration_s) && Retention::MAX_TOKENS.contains(&max_tokens);
    ensure(in_range, "a stream's limits on producers are out of range")?;
    idempotency.set_retention(Retention { duration_s, max_tokens: max_tokens as usize });
    let (mut producer, mut token) = (Vec::new(), Vec::new());
    for _ in 0..input.length()? {
        input.string_into(&mut producer)?;
        for _ in 0..input.length()? {
            input.string_into(&mut token)?;
            idempotency.record(&producer, &token, read_id(input)?);
        }
    }
    (idempotency.added, idempotency.duplicates) = (input.length()?, input.length()?);
    Ok(())
}

fn read_id(input: &mut Input) -> Result<Id> {
    Ok(Id::new(input.length()?, input.length()?))
}

fn read_raw_id(input: &mut Input) -> Result<Id> {
    Ok(u128::from_be_bytes(input.array()?).into())
}
