//! Moving an element from an end of one list to an end of another, or of the same.

use super::{command, left_or_right, popped, pushed};
use crate::command::Arity::{self, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Key, Wait, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::list::{Element, End};
use crate::value::{List, Type};

pub const COMMANDS: &[Command] = &[
    moving_one("lmove", Exactly(5), Run::Write(transfer)).docs(
        "source:key destination:key <LEFT | RIGHT> <LEFT | RIGHT>",
        "Moves an element from an end of one list to an end of another.",
    ),
    moving_one("rpoplpush", Exactly(3), Run::Write(transfer))
        .docs("source:key destination:key", "Moves the back of one list to the front of another."),
    moving_one("blmove", Exactly(6), Run::Write(transfer_or_wait)).flags(&[Flags::BLOCKING]).docs(
        "source:key destination:key <LEFT | RIGHT> <LEFT | RIGHT> timeout:double",
        "Moves an element as LMOVE does, or waits until it can.",
    ),
    moving_one("brpoplpush", Exactly(4), Run::Write(transfer_or_wait)).flags(&[Flags::BLOCKING]).docs(
        "source:key destination:key timeout:double",
        "Moves an element as RPOPLPUSH does, or waits until it can.",
    ),
];

pub const fn moving(name: &'static str, arity: Arity, run: Run) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::at(1, Access::READ_REMOVE), KeySpec::at(2, Access::ADD)];
    command(name, arity, run).flags(&[Flags::DENYOOM]).keys(KEYS)
}

const fn moving_one(name: &'static str, arity: Arity, run: Run) -> Command {
    moving(name, arity, run).flags(&[Flags::LIGHT])
}

struct Transfer<'a> {
    source: Key<'a>,
    destination: Key<'a>,
    from: End,
    to: End,
}

impl<'a> Transfer<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let (source, destination) = (args.key()?, args.key()?);
        let (from, to) = match args.len() {
            0 | 1 => (End::Back, End::Front),
            _ => (left_or_right(args)?, left_or_right(args)?),
        };
        Ok(Self { source, destination, from, to })
    }

    /// Pushes before it pops, so that a wrong destination loses nothing and a rotated list keeps its key.
    fn run(&self, cx: &mut WriteCtx) -> Result<Option<Vec<u8>>, CommandError> {
        let outermost = cx.current::<List>(self.source)?.and_then(|list| list.outermost(self.from));
        let Some(element) = outermost.map(Element::to_vec) else { return Ok(None) };
        cx.upsert(self.destination, |list: &mut List, scope| {
            list.push(self.to, Element::new(&element), scope.config);
            scope.counts_as(0);
            Ok(Edit::Changed((), pushed(self.to)))
        })?;
        cx.update(self.source, |list: &mut List, scope| {
            list.pop(self.from, 1, scope.config, |_| {});
            Ok(Edit::Changed((), popped(self.from)))
        })?;
        Ok(Some(element))
    }
}

fn transfer(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.bulk_or_null(Transfer::parse(&mut args)?.run(cx)?.as_deref()))
}

fn transfer_or_wait(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let before_timeout = &args.rest()[..args.len() - 1];
    let transfer = Transfer::parse(&mut args)?;
    let timeout_ms = args.timeout_in_seconds()?;
    Ok(match transfer.run(cx)? {
        Some(element) => {
            let name = if before_timeout.len() == 2 { "RPOPLPUSH" } else { "LMOVE" };
            cx.log_as(name, |record| _ = record.args(before_timeout));
            reply.bulk(&element)
        }
        None if cx.can_wait => {
            cx.wait_for(Wait::new(&[transfer.source.bytes], Type::List, timeout_ms), reply.null_array())
        }
        None => reply.null(),
    })
}
