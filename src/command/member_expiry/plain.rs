//! The nine commands that set, read and clear deadlines. Each answers with a number for every member.

use super::change::{Change, prepare};
use super::{Vocabulary, parse};
use crate::command::Arity::AtLeast;
use crate::command::keys::deadline::Unit::{self, Milliseconds, Seconds, UnixMilliseconds, UnixSeconds};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{ReadCtx, WriteCtx};
use crate::resp::Reply;
use crate::value::{Hash, Set, SortedSet};

const NO_MEMBER: i64 = -2;
const NO_DEADLINE: i64 = -1;
const CONDITION_UNMET: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

macro_rules! commands {
    ($type:ident, $prefix:literal, $nouns:literal, $list:literal) => {{
        macro_rules! setter {
            ($name:literal, $unit:expr, $time:literal, $when:literal) => {
                Command::new(
                    Group::$type,
                    concat!($prefix, $name),
                    AtLeast(6),
                    Run::Write(|cx, args, reply| expire::<$type>(cx, args, reply, $unit)),
                )
                .docs(
                    concat!("key ", $time, " [NX | XX | GT | LT] ", $list),
                    concat!("Makes ", $nouns, " expire ", $when, "."),
                )
                .flags(&[Flags::FAST])
                .keys(&[KeySpec::at(1, Access::CHANGE)])
                .lookahead(parse::first_listed::<$type>)
            };
        }
        macro_rules! getter {
            ($name:literal, $unit:expr, $when:literal) => {
                Command::new(
                    Group::$type,
                    concat!($prefix, $name),
                    AtLeast(5),
                    Run::Read(|cx, args, reply| ttl::<$type>(cx, args, reply, $unit)),
                )
                .docs(concat!("key ", $list), concat!("Returns when ", $nouns, " expire, in ", $when, "."))
                .flags(&[Flags::FAST])
                .keys(&[KeySpec::at(1, Access::READ)])
                .lookahead(parse::first_listed::<$type>)
            };
        }
        &[
            setter!("expire", Seconds, "seconds:int", "in so many seconds"),
            setter!("pexpire", Milliseconds, "milliseconds:int", "in so many milliseconds"),
            setter!("expireat", UnixSeconds, "unix-seconds:time", "at a Unix time in seconds"),
            setter!(
                "pexpireat",
                UnixMilliseconds,
                "unix-milliseconds:time",
                "at a Unix time in milliseconds"
            ),
            getter!("ttl", Seconds, "seconds from now"),
            getter!("pttl", Milliseconds, "milliseconds from now"),
            getter!("expiretime", UnixSeconds, "Unix seconds"),
            getter!("pexpiretime", UnixMilliseconds, "Unix milliseconds"),
            Command::new(Group::$type, concat!($prefix, "persist"), AtLeast(5), Run::Write(persist::<$type>))
                .docs(concat!("key ", $list), concat!("Stops ", $nouns, " from expiring."))
                .flags(&[Flags::FAST])
                .keys(&[KeySpec::at(1, Access::CHANGE)])
                .lookahead(parse::first_listed::<$type>),
        ]
    }};
}

pub const OF_HASHES: &[Command] = commands!(Hash, "h", "fields", "FIELDS numfields:int field...");
pub const OF_SETS: &[Command] = commands!(Set, "s", "members", "MEMBERS nummembers:int member...");
pub const OF_SORTED_SETS: &[Command] =
    commands!(SortedSet, "z", "members", "MEMBERS nummembers:int member...");

/// A member's deadline, or else the code for why it has none.
fn deadline_or_code(collection: &impl Vocabulary, name: &[u8]) -> Result<i64, i64> {
    collection
        .deadline_ms(name)
        .ok_or_else(|| if collection.has_member(name) { NO_DEADLINE } else { NO_MEMBER })
}

fn expire<C: Vocabulary>(cx: &mut WriteCtx, mut args: Args, reply: Reply, unit: Unit) -> Answer {
    let key = args.key()?;
    // A key of the wrong type is reported ahead of a bad argument.
    let request = parse::Lifetime::take(&mut args, unit).and_then(|lifetime| {
        let deadline_ms = lifetime.deadline_ms(args.name, cx)?;
        let (change, (names, condition)) =
            (parse::expire_at(deadline_ms, cx), parse::conditional_list::<C>(args)?);
        parse::relay_order(cx, args, names);
        prepare::<C>(cx, key, names.iter().copied(), Some(change))?;
        Ok((deadline_ms, change, names, condition))
    });
    reply.try_with(|out| {
        cx.upsert(key, |collection: &mut C, scope| {
            let (deadline_ms, change, names, condition) = request?;
            out.array(names.len());
            Ok(change.apply(collection, scope, key, names.iter().copied(), |collection, name| {
                let code = match condition {
                    _ if !collection.has_member(name) => NO_MEMBER,
                    Some(it) if !it.allows(collection.deadline_ms(name), deadline_ms) => CONDITION_UNMET,
                    _ if change == Change::Remove => REMOVED,
                    _ => CHANGED,
                };
                out.integer(code);
                code >= CHANGED
            }))
        })
    })
}

fn persist<C: Vocabulary>(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let names = parse::lone_list::<C>(args).inspect(|names| cx.confine_to(key, names.iter().copied()));
    reply.try_with(|out| {
        cx.upsert(key, |collection: &mut C, scope| {
            let names = names?;
            out.array(names.len());
            Ok(Change::Persist.apply(collection, scope, key, names.iter().copied(), |collection, name| {
                let code = deadline_or_code(collection, name).err().unwrap_or(CHANGED);
                out.integer(code);
                code == CHANGED
            }))
        })
    })
}

fn ttl<C: Vocabulary>(cx: &mut ReadCtx, mut args: Args, reply: Reply, unit: Unit) -> Answer {
    let (origin_ms, scale) = (unit.origin_ms(cx.now_ms()), unit.scale());
    let collection = cx.get::<C>(args.key()?)?;
    let names = parse::lone_list::<C>(args)?;
    Ok(reply.with(|out| {
        out.array(names.len());
        for name in names {
            out.integer(match collection.map_or(Err(NO_MEMBER), |it| deadline_or_code(it, name)) {
                Ok(deadline_ms) => deadline_ms.saturating_sub(origin_ms).saturating_add(scale - 1) / scale,
                Err(code) => code,
            });
        }
    }))
}
