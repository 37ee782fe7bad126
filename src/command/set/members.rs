//! Commands on the members of one set.

use super::reply_with_set;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::member_expiry::Vocabulary;
use crate::command::sampling::random_members;
use crate::command::scan::Scan;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Edit, Event, Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::deadlines::MemberExpiry;
use crate::value::{Collection, PrefetchHint, Set};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Set, "sadd", AtLeast(3), Run::Write(sadd))
        .docs("key member...", "Adds members to a set, and counts the new ones.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::ADD)])
        .lookahead(|args| args.member().map(PrefetchHint::Member)),
    Command::new(Group::Set, "srem", AtLeast(3), Run::Write(srem))
        .docs("key member...", "Takes members out of a set, and counts those that were there.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)])
        .lookahead(|args| args.member().map(PrefetchHint::Member)),
    Command::new(Group::Set, "smove", Exactly(4), Run::Write(smove))
        .docs("source:key destination:key member", "Takes a member out of one set and adds it to another.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE), KeySpec::at(2, Access::ADD)]),
    Command::new(Group::Set, "spop", AtLeast(2), Run::Write(spop))
        .docs("key [count:int]", "Draws members at random and takes them out of a set.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE)]),
    Command::new(Group::Set, "scard", Exactly(2), Run::Read(scard))
        .docs("key", "Counts the members of a set.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)]),
    Command::new(Group::Set, "sismember", Exactly(3), Run::Read(sismember))
        .docs("key member", "Tells whether a set has a member.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)])
        .lookahead(|args| args.member().map(PrefetchHint::Member)),
    Command::new(Group::Set, "smismember", AtLeast(3), Run::Read(smismember))
        .docs("key member...", "Tells of each member whether a set has it.")
        .flags(&[Flags::FAST])
        .keys(READ),
    Command::new(Group::Set, "smembers", Exactly(2), Run::Read(smembers))
        .docs("key", "Lists the members of a set.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    Command::new(Group::Set, "srandmember", AtLeast(2), Run::Read(random_members::<Set>))
        .docs("key [count:int]", "Draws members at random. A negative count allows repeats.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    Command::new(Group::Set, "sscan", AtLeast(3), Run::Read(sscan))
        .docs("key cursor:int [MATCH pattern:pattern] [COUNT count:int]", "Lists a set a page at a time.")
        .keys(READ),
];

const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const ADDED: Event = Event::set("sadd");
const REMOVED: Event = Event::set("srem");
const POPPED: Event = Event::set("spop");

fn sadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.confine_to(key, args.rest().iter().copied());
    cx.upsert(key, |set: &mut Set, scope| {
        let added = match args.rest() {
            [_] => set.insert(args.member()?, scope.config).into(),
            names => set.insert_all(names.iter().copied(), scope.config),
        };
        Ok(Edit::changed_if(added > 0, reply.count(added), ADDED))
    })
}

fn srem(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.confine_to(key, args.rest().iter().copied());
    cx.upsert(key, |set: &mut Set, _| {
        let removed = match args.rest() {
            [_] => set.remove(args.member()?).into(),
            names => set.remove_all(names),
        };
        Ok(Edit::changed_if(removed > 0, reply.count(removed), REMOVED))
    })
}

/// The member takes its deadline along, or its lack of one.
fn smove(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (source, destination, member) = (args.key()?, args.key()?, args.member()?);
    cx.confine_to(source, [member.bytes]);
    cx.confine_to(destination, [member.bytes]);
    let Some(set) = cx.current::<Set>(source)? else { return Ok(reply.flag(false)) };
    let (is_member, deadline_ms) = (set.contains(member), set.deadline_ms(member.bytes));
    cx.current::<Set>(destination)?;
    if is_member && source != destination {
        cx.update(source, |set: &mut Set, _| Ok(Edit::Changed(set.remove(member), REMOVED)))?;
        cx.upsert(destination, |set: &mut Set, scope| {
            if set.insert(member, scope.config) {
                scope.record(ADDED);
            }
            Ok(match deadline_ms {
                Some(deadline_ms) => {
                    set.set_deadline(member.bytes, deadline_ms);
                    Edit::Changed((), Set::EXPIRE.1)
                }
                None => Edit::changed_if(set.clear_deadline(member.bytes), (), Set::PERSIST.1),
            })
        })?;
    }
    Ok(reply.flag(is_member))
}

fn spop(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    match args.len() {
        0 => pop_one(cx, key, reply),
        1 => pop_several(cx, key, args.count()?, reply),
        _ => Err(CommandError::Syntax),
    }
}

fn pop_one(cx: &mut WriteCtx, key: Key, reply: Reply) -> Answer {
    let mut rng = cx.rng();
    reply.try_with(|out| {
        let popped = cx.update(key, |set: &mut Set, scope| {
            set.pop_random(&mut rng, |name| {
                out.bulk(name);
                scope.log_as("SREM", |record| _ = record.arg(key.bytes).arg(name));
            });
            Ok(Edit::Changed((), POPPED))
        });
        popped.map(|popped| popped.unwrap_or_else(|| out.null()))
    })
}

fn pop_several(cx: &mut WriteCtx, key: Key, count: usize, reply: Reply) -> Answer {
    let mut rng = cx.rng();
    cx.upsert(key, |set: &mut Set, scope| {
        if count == 0 || set.is_empty() {
            return Ok(Edit::Unchanged(reply.with(|out| out.set(0))));
        }
        if count >= set.len() {
            let replied = reply_with_set(reply, set.len(), set.iter());
            scope.discard(std::mem::take(set));
            scope.log_as("DEL", |record| _ = record.arg(key.bytes));
            return Ok(Edit::Changed(replied, POPPED));
        }
        let (mut text, mut bounds) = (Vec::new(), vec![0]);
        for _ in 0..count {
            set.pop_random(&mut rng, |name| text.extend_from_slice(name));
            bounds.push(text.len());
        }
        let names = bounds.array_windows().map(|&[start, end]| &text[start..end]);
        scope.log_as("SREM", |record| _ = record.arg(key.bytes).args(names.clone()));
        Ok(Edit::Changed(reply_with_set(reply, count, names.map(Into::into)), POPPED))
    })
}

fn scard(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<Set>(args.key()?)?.map_or(0, Set::len)))
}

fn sismember(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, member) = (args.key()?, args.member()?);
    Ok(reply.flag(cx.get::<Set>(key)?.is_some_and(|set| set.contains(member))))
}

fn smismember(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let empty = Set::default();
    let set = cx.get(args.key()?)?.unwrap_or(&empty);
    Ok(reply.with(|out| {
        out.array(args.len());
        set.contains_each(args.rest(), |is_member| out.integer(is_member.into()));
    }))
}

fn smembers(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let patience = cx.patience();
    let Some(set) = cx.get::<Set>(args.key()?)? else { return Ok(reply.with(|out| out.set(0))) };
    patience.check_part(set, set.len())?;
    Ok(reply_with_set(reply, set.len(), set.iter()))
}

fn sscan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut scan) = (args.key()?, Scan::start(&mut args)?);
    let Some(set) = cx.get::<Set>(key)? else { return Ok(scan.reply(reply, |_| 0)) };
    scan.read_options(args)?;
    Ok(scan.reply(reply, |page| {
        set.scan(scan.cursor, scan.count, |member| _ = member.with_text(|name| page.offer(name)))
    }))
}
