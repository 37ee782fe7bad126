//! Subscribing and unsubscribing. Each name gets a confirmation of its own.

use super::{Handler, PubSub, command};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec};
use crate::config::MaxmemoryPolicy;
use crate::executor::client::ReplyMode;
use crate::executor::pubsub::Kind::{self, Channel, Pattern, Shard};
use crate::executor::pubsub::Subscriptions;
use crate::executor::{Caller, Session};
use crate::memory::{self, Allowance};
use crate::resp::{CommandError, Reply, Writer};
use crate::text::Glob;

pub const COMMANDS: &[Command<Handler>] = &[
    joining("subscribe", |pubsub, session, args, reply| subscribe(pubsub, session, args, reply, Channel))
        .docs("channel...", "Starts listening to channels."),
    joining("psubscribe", |pubsub, session, args, reply| subscribe(pubsub, session, args, reply, Pattern))
        .docs("pattern:pattern...", "Starts listening to every channel that matches a pattern."),
    joining("ssubscribe", |pubsub, session, args, reply| subscribe(pubsub, session, args, reply, Shard))
        .docs("channel...", "Starts listening to shard channels.")
        .keys(SHARD_CHANNELS),
    leaving("unsubscribe", |pubsub, session, args, reply| unsubscribe(pubsub, session, args, reply, Channel))
        .docs("[channel...]", "Stops listening to some channels, or to all."),
    leaving("punsubscribe", |pubsub, session, args, reply| {
        unsubscribe(pubsub, session, args, reply, Pattern)
    })
    .docs("[pattern:pattern...]", "Stops listening to some patterns, or to all."),
    leaving("sunsubscribe", |pubsub, session, args, reply| unsubscribe(pubsub, session, args, reply, Shard))
        .docs("[channel...]", "Stops listening to some shard channels, or to all.")
        .keys(SHARD_CHANNELS),
];

const SHARD_CHANNELS: &[KeySpec] = &[KeySpec::from(1, Access::NOT_KEY)];

const fn joining(name: &'static str, handler: Handler) -> Command<Handler> {
    command(name, AtLeast(2), handler).flags(&[Flags::DENYOOM, Flags::NOSCRIPT, Flags::WHILE_SUBSCRIBED])
}

const fn leaving(name: &'static str, handler: Handler) -> Command<Handler> {
    command(name, AtLeast(1), handler).flags(&[Flags::NOSCRIPT, Flags::WHILE_SUBSCRIBED])
}

fn subscribe(pubsub: &mut PubSub, session: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    if kind == Shard && session.caller != Caller::Client {
        return Err(CommandError::Err("SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    check_room(session, kind, args.rest())?;
    Ok(reply.with(|out| {
        for name in args.rest() {
            pubsub.subscribe(&mut session.clients[session.id], session.id, kind, name);
            confirm(session, args.name, kind, Some(name), out);
        }
    }))
}

/// Admission does not count the request itself, and no eviction could win back what its names take.
fn check_room(session: &Session, kind: Kind, names: &[&[u8]]) -> Result<(), CommandError> {
    let held_bytes = session.client().subscriptions.heap_bytes;
    let mut new_bytes = 0;
    for name in names {
        new_bytes +=
            Subscriptions::bytes_for(name) + if kind == Pattern { Glob::weigh(name, false)? } else { 0 };
    }
    Allowance::now().check_derived(held_bytes + new_bytes)?;
    let bytes: usize = names.iter().map(|name| name.len()).sum();
    let unevictable_bytes = match session.config.maxmemory_policy {
        MaxmemoryPolicy::NoEviction => memory::used_bytes().saturating_sub(session.clients.large_input_bytes),
        _ => held_bytes,
    };
    let room_bytes = memory::effective_maxmemory(session.config.maxmemory).saturating_sub(unevictable_bytes);
    if bytes > room_bytes.max(memory::SMALL_BYTES) { Err(CommandError::OutOfMemory) } else { Ok(()) }
}

fn unsubscribe(pubsub: &mut PubSub, session: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    let all =
        if args.is_empty() { session.client().subscriptions.names(kind).clone() } else { Default::default() };
    Ok(reply.with(|out| {
        if args.is_empty() && all.is_empty() {
            confirm(session, args.name, kind, None, out);
        }
        for name in args.rest().iter().copied().chain(all.iter().map(AsRef::as_ref)) {
            pubsub.unsubscribe(&mut session.clients[session.id], session.id, kind, name);
            confirm(session, args.name, kind, Some(name), out);
        }
    }))
}

fn confirm(session: &mut Session, action: &str, kind: Kind, name: Option<&[u8]>, out: &mut Writer) {
    let count = |kind| session.client().subscriptions.names(kind).len();
    let count = if kind == Shard { count(Shard) } else { count(Channel) + count(Pattern) };
    let write = |out: &mut Writer| {
        out.push(3);
        out.text(action);
        out.bulk_or_null(name);
        out.count(count);
    };
    // A confirmation is a push, which CLIENT REPLY does not silence.
    match session.client().reply_mode {
        ReplyMode::On => write(out),
        _ => session.clients.deliver(session.id, write),
    }
}
