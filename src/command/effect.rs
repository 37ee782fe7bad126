//! Logging a stored result in place of the command that computed it.
//!
//! That is for a result that another server may compute differently, or not at all. It is also for one that comes
//! from a collection with member TTLs: a replica keeps expired members aside, and would have to bring them all back.

use super::sorted_set::record_zadd;
use crate::keyspace::{Event, Expiry, Key, WriteCtx};
use crate::persistence::rdb::payload;
use crate::value::{Value, ValueRef};

/// What the AOF and replicas get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logged {
    Command,
    Result,
}

impl Logged {
    pub fn result_if(condition: bool) -> Self {
        if condition { Self::Result } else { Self::Command }
    }
}

/// Replaces whatever is at `key` by a list, set, sorted set or hash that has no TTLs.
pub fn store(cx: &mut WriteCtx, key: Key, result: impl Into<Value>, event: Event, logged: Logged) {
    let result = result.into();
    if logged == Logged::Result {
        log_result(cx, key, result.as_ref());
    }
    cx.store(key, result, Expiry::Never, event);
}

fn log_result(cx: &mut WriteCtx, key: Key, result: ValueRef) {
    let exists = cx.peek(key).is_some();
    // A DEL would end the blessing.
    if exists && cx.is_blessed(key) && !result.is_spent() {
        let payload = payload::of_value(result, cx.config);
        return cx
            .log_as("RESTORE", |record| _ = record.arg(key.bytes).integer(0).arg(&payload).arg(b"REPLACE"));
    }
    if exists {
        cx.log_as("DEL", |record| _ = record.arg(key.bytes));
    }
    log_members(cx, key, result);
}

fn log_members(cx: &mut WriteCtx, key: Key, value: ValueRef) {
    match value {
        _ if value.is_spent() => {}
        ValueRef::List(list) => cx.log_as("RPUSH", |record| {
            record.arg(key.bytes);
            list.iter().for_each(|element| element.with_bytes(|bytes| _ = record.arg(bytes)));
        }),
        ValueRef::Set(set) => cx.log_as("SADD", |record| {
            record.arg(key.bytes);
            set.iter().for_each(|member| member.with_text(|name| _ = record.arg(name)));
        }),
        ValueRef::SortedSet(set) => cx.log_as("ZADD", |record| {
            record_zadd(record, key, set.settings(), [], set.iter(set.settings().tiebreak.arrival_order()));
        }),
        ValueRef::Hash(hash) => cx.log_as("HSET", |record| {
            record.arg(key.bytes);
            hash.iter().for_each(|(name, value)| value.with_text(|value| _ = record.arg(name).arg(value)));
        }),
        _ => unreachable!("no command computes a value of another type to store"),
    }
}
