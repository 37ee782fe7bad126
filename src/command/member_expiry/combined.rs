//! Commands that read or write members and change their expiry in one step.

use super::Vocabulary;
use super::change::{Change, log_keeping_deadlines, prepare};
use super::parse::{self, Grammar, List, Options};
use crate::command::Arity::AtLeast;
use crate::command::hash::write_value as write_field_value;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Edit, Event, Key, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::deadlines::MemberExpiry;
use crate::value::{Hash, Set};

macro_rules! expiry_or {
    ($alternative:literal) => {
        concat!(
            "[EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time | ",
            $alternative,
            "]"
        )
    };
}

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Hash, "hgetdel", AtLeast(5), Run::Write(hgetdel))
        .docs("key FIELDS numfields:int field...", "Returns the values of fields, and takes them out.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE)])
        .lookahead(parse::first_listed::<Hash>),
    Command::new(Group::Hash, "hgetex", AtLeast(5), Run::Write(hgetex))
        .docs(
            concat!("key ", expiry_or!("PERSIST"), " FIELDS numfields:int field..."),
            "Returns the values of fields, and changes when they expire.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)])
        .lookahead(parse::first_listed::<Hash>),
    Command::new(Group::Hash, "hsetex", AtLeast(6), Run::Write(hsetex))
        .docs(
            concat!("key [FNX | FXX] ", expiry_or!("KEEPTTL"), " FIELDS numfields:int <field value>..."),
            "Sets fields, and when they expire.",
        )
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)])
        .lookahead(parse::first_listed::<Hash>),
    Command::new(Group::Set, "saddex", AtLeast(5), Run::Write(saddex))
        .docs(
            concat!("key [MNX | MXX] ", expiry_or!("KEEPTTL"), " MEMBERS nummembers:int member..."),
            "Adds members to a set, and sets when they expire.",
        )
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)])
        .lookahead(parse::first_listed::<Set>),
];

const HGETEX: Grammar = Grammar { width: 1, alternative: "PERSIST", requirements: None };
const HSETEX: Grammar = Grammar { width: 2, alternative: "KEEPTTL", requirements: Some(["FXX", "FNX"]) };
const SADDEX: Grammar = Grammar { width: 1, alternative: "KEEPTTL", requirements: Some(["MXX", "MNX"]) };

fn hgetdel(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    get_and_change(cx, key, parse::lone_list::<Hash>(args).map(|names| (names, Some(Change::Remove))), reply)
}

fn hgetex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let request = HGETEX
        .parse::<Hash>(args, cx)
        .map(|options| (options.list, options.expiry.or(options.has_alternative.then_some(Change::Persist))));
    get_and_change(cx, key, request, reply)
}

/// A key of the wrong type is reported ahead of a bad `request`.
fn get_and_change(
    cx: &mut WriteCtx,
    key: Key,
    request: Result<(List, Option<Change>), CommandError>,
    reply: Reply,
) -> Answer {
    if let Ok((names, change)) = request {
        prepare::<Hash>(cx, key, names.iter().copied(), change)?;
    }
    reply.try_with(|out| {
        cx.upsert(key, |hash: &mut Hash, scope| {
            let (names, change) = request?;
            out.array(names.len());
            let mut write_value = |hash: &Hash, name: &[u8]| {
                let value = hash.get(name);
                write_field_value(out, value);
                value.is_some()
            };
            let Some(change) = change else {
                names.iter().for_each(|name| _ = write_value(hash, name));
                return Ok(Edit::Unchanged(()));
            };
            Ok(change.apply(hash, scope, key, names.iter().copied(), write_value))
        })
    })
}

fn meets_requirement<'a>(
    collection: &impl Vocabulary,
    options: &Options,
    mut names: impl Iterator<Item = &'a [u8]>,
) -> bool {
    options.must_exist.is_none_or(|must_exist| names.all(|name| collection.has_member(name) == must_exist))
}

fn hsetex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, HSETEX.parse::<Hash>(args, cx)?);
    let (pairs, keeps_deadlines) = (options.list.as_chunks().0, options.has_alternative);
    let names = pairs.iter().map(|&[name, _]| name);
    prepare::<Hash>(cx, key, names.clone(), options.expiry)?;
    let mut is_met = false;
    cx.upsert(key, |hash: &mut Hash, scope| {
        is_met = meets_requirement(hash, &options, names.clone());
        if !is_met {
            return Ok(Edit::Unchanged(()));
        }
        if keeps_deadlines {
            log_keeping_deadlines(hash, scope, key, pairs);
        } else {
            scope.log_as("HSET", |record| _ = record.arg(key.bytes).args(options.list));
        }
        hash.batch(pairs.len(), scope.config, |hash| {
            for [name, value] in pairs {
                hash.overwrite(name, value, scope.config);
                if !keeps_deadlines && options.expiry.is_none() {
                    hash.clear_deadline(name);
                }
            }
        });
        scope.name_members(names.clone());
        let Some(expiry) = options.expiry else { return Ok(Edit::Changed((), Event::hash("hset"))) };
        scope.record(Event::hash("hset"));
        Ok(expiry.apply(hash, scope, key, names, |_, _| true))
    })?;
    Ok(reply.flag(is_met))
}

fn saddex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, SADDEX.parse::<Set>(args, cx)?);
    let names = options.list.iter().copied();
    prepare::<Set>(cx, key, names.clone(), options.expiry)?;
    let mut is_changed = false;
    cx.upsert(key, |set: &mut Set, scope| {
        let change = options.expiry.or((!options.has_alternative).then_some(Change::Persist));
        let would_change = |name| match change {
            Some(Change::Remove) => set.has_member(name),
            Some(Change::Persist) => !set.has_member(name) || set.deadline_ms(name).is_some(),
            Some(_) => true,
            None => !set.has_member(name),
        };
        is_changed = meets_requirement(set, &options, names.clone()) && names.clone().any(would_change);
        if !is_changed {
            return Ok(Edit::Unchanged(()));
        }
        if options.expiry != Some(Change::Remove) {
            set.insert_all(names.clone(), scope.config);
            scope.log_as("SADD", |record| _ = record.arg(key.bytes).args(options.list));
            scope.record(Event::set("sadd"));
        }
        Ok(change.map_or(Edit::Unchanged(()), |change| change.apply(set, scope, key, names, |_, _| true)))
    })?;
    Ok(reply.flag(is_changed))
}
