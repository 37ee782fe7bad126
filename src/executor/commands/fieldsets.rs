//! HIMPORT: a connection names a list of fields once, and then makes hashes from their values alone.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::effect::{self, Logged};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::executor::handler::OnExecutor;
use crate::executor::{Call, Executor};
use crate::keyspace::{Dialect, Event};
use crate::resp::{CommandError, Reply};
use crate::value::Hash;

pub const COMMANDS: &[Command<OnExecutor>] = &[
    Command::container(Group::Hash, "himport", "Makes many hashes with the same fields."),
    command("himport|prepare", AtLeast(4), prepare)
        .docs("fieldset field...", "Names a list of fields, for this connection.")
        .flags(&[Flags::DENYOOM]),
    command("himport|set", AtLeast(5), set)
        .docs("key fieldset value...", "Replaces a hash by the fields of a fieldset, with these values.")
        .flags(&[Flags::WRITE, Flags::DENYOOM])
        .keys(&[KeySpec::at(2, Access::OVERWRITE)]),
    command("himport|discard", Exactly(3), discard).docs("fieldset", "Forgets a fieldset."),
    command("himport|discardall", Exactly(2), discard_all)
        .docs("", "Forgets all fieldsets, and counts them."),
];

const fn command(name: &'static str, arity: Arity, handler: OnExecutor) -> Command<OnExecutor> {
    Command::new(Group::Hash, name, arity, Run::Server(handler))
}

type Name = Box<[u8]>;

#[derive(Default)]
pub struct Fieldsets {
    by_name: BTreeMap<Name, Rc<[Name]>>,
    pub heap_bytes: usize,
}

impl Fieldsets {
    fn insert(&mut self, name: &[u8], fields: &[&[u8]]) {
        self.remove(name);
        self.heap_bytes += Self::bytes_for(name, fields);
        self.by_name.insert(name.into(), fields.iter().map(|&field| field.into()).collect());
    }

    fn remove(&mut self, name: &[u8]) -> bool {
        self.by_name.remove(name).map(|fields| self.heap_bytes -= Self::bytes_for(name, &fields)).is_some()
    }

    fn bytes_for(name: &[u8], fields: &[impl AsRef<[u8]>]) -> usize {
        fields.iter().map(AsRef::as_ref).chain([name]).map(|it| size_of::<Name>() + it.len()).sum()
    }
}

fn prepare(executor: &mut Executor, call: Call, mut args: Args, reply: Reply) -> Answer {
    let (name, fields) = (args.bytes()?, args.rest());
    if HashSet::<_>::from_iter(fields).len() < fields.len() {
        return Err(CommandError::Err("duplicate field name in fieldset"));
    }
    executor.clients[call.id].fieldsets.insert(name, fields);
    Ok(reply.ok())
}

fn set(executor: &mut Executor, call: Call, mut args: Args, reply: Reply) -> Answer {
    let (key, name, values) = (args.key()?, args.bytes()?, args.rest());
    let fields = executor.clients[call.id].fieldsets.by_name.get(name).cloned();
    let mut cx = executor.writer(call);
    cx.current::<Hash>(key)?;
    let fields = fields.ok_or(CommandError::Err("no such fieldset"))?;
    if fields.len() != values.len() {
        return Err(CommandError::Err("value count does not match fieldset field count"));
    }
    cx.allowance().check(Fieldsets::bytes_for(name, &fields))?;
    cx.relays(Dialect::Zest);
    let mut hash = Hash::with_capacity(fields.len(), cx.config);
    fields.iter().zip(values).for_each(|(field, value)| _ = hash.insert(&**field, value, cx.config));
    effect::store(&mut cx, key, hash, Event::hash("hset"), Logged::Result);
    Ok(reply.ok())
}

fn discard(executor: &mut Executor, call: Call, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.flag(executor.clients[call.id].fieldsets.remove(args.bytes()?)))
}

fn discard_all(executor: &mut Executor, call: Call, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(std::mem::take(&mut executor.clients[call.id].fieldsets).by_name.len()))
}
