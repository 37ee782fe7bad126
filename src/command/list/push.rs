//! Adding elements at an end.

use super::{command, pushed};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Scope, WriteCtx};
use crate::resp::Reply;
use crate::value::list::Element;
use crate::value::list::End::{self, Back, Front};
use crate::value::{Collection, List};

pub const COMMANDS: &[Command] = &[
    pushing("lpush", Run::Write(|cx, args, reply| push(cx, args, reply, Front)))
        .docs("key element...", "Adds each element at the front of a list."),
    pushing("rpush", Run::Write(|cx, args, reply| push(cx, args, reply, Back)))
        .docs("key element...", "Adds each element at the back of a list."),
    pushing("lpushx", Run::Write(|cx, args, reply| push_if_exists(cx, args, reply, Front)))
        .docs("key element...", "Adds each element at the front of a list that is there already."),
    pushing("rpushx", Run::Write(|cx, args, reply| push_if_exists(cx, args, reply, Back)))
        .docs("key element...", "Adds each element at the back of a list that is there already."),
];

const fn pushing(name: &'static str, run: Run) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::at(1, Access::ADD)];
    command(name, AtLeast(3), run).flags(&[Flags::DENYOOM, Flags::FAST]).keys(KEYS)
}

fn push(cx: &mut WriteCtx, mut args: Args, reply: Reply, end: End) -> Answer {
    let len = cx.upsert(args.key()?, |list, scope| Ok(push_all(list, end, args.rest(), scope)))?;
    Ok(reply.count(len))
}

fn push_if_exists(cx: &mut WriteCtx, mut args: Args, reply: Reply, end: End) -> Answer {
    let len = cx.update(args.key()?, |list, scope| Ok(push_all(list, end, args.rest(), scope)))?;
    Ok(reply.count(len.unwrap_or(0)))
}

/// Answers with the new length.
#[inline]
fn push_all(list: &mut List, end: End, elements: &[&[u8]], scope: &mut Scope) -> Edit<usize> {
    for element in elements {
        list.push(end, Element::new(element), scope.config);
    }
    scope.counts_as(elements.len());
    Edit::Changed(list.len(), pushed(end))
}
