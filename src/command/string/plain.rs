//! Reading and writing whole strings.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Event, Expiry, ReadCtx, WriteCtx};
use crate::resp::Reply;

pub const COMMANDS: &[Command] = &[
    Command::new(Group::String, "get", Exactly(2), Run::Read(get))
        .docs("key", "Returns the string at a key.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ)]),
    Command::new(Group::String, "set", AtLeast(3), Run::Write(set))
        .docs("key value", "Stores a string at a key, whatever it held.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE.union(Access::VARIABLE_FLAGS))]),
];

fn get(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.bulk_or_null(cx.get::<[u8]>(args.key()?)?))
}

fn set(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, value) = (args.key()?, args.bytes()?);
    args.finish()?;
    cx.set_string(key, value, Expiry::Never, Event::string("set"));
    Ok(reply.ok())
}
