//! BLESS: exempting keys from eviction.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::scan::Scan;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Dialect, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::container(Group::Generic, "bless", "Exempts keys from eviction."),
    setter("bless|set", Run::Write(|cx, args, reply| set(cx, args, reply, true)))
        .docs("key NO-EVICT", "Exempts a key from eviction.")
        .flags(&[Flags::DENYOOM]),
    setter("bless|clear", Run::Write(|cx, args, reply| set(cx, args, reply, false)))
        .docs("key NO-EVICT", "Lets a key be evicted again."),
    Command::new(Group::Generic, "bless|get", Exactly(3), Run::Read(get))
        .docs("key", "Lists a key's blessings.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(2, Access::RO)]),
    Command::new(Group::Generic, "bless|scan", AtLeast(4), Run::Read(scan)).docs(
        "cursor:int NO-EVICT [COUNT count:int]",
        "Returns the next page of exempt keys, or all of them.",
    ),
];

const NO_EVICT: &str = "NO-EVICT";

const fn setter(name: &'static str, run: Run) -> Command {
    Command::new(Group::Generic, name, Exactly(4), run)
        .flags(&[Flags::FAST])
        .keys(const { &[KeySpec::at(2, Access::CHANGE)] })
}

fn parse_flag(args: &mut Args) -> Result<(), CommandError> {
    if args.eat(NO_EVICT) { Ok(()) } else { Err(CommandError::Syntax) }
}

fn set(cx: &mut WriteCtx, mut args: Args, reply: Reply, is_blessed: bool) -> Answer {
    let (key, ()) = (args.key()?, parse_flag(&mut args)?);
    cx.confine_to(key, []);
    cx.peek(key).ok_or(CommandError::NoSuchKey)?;
    cx.require(Dialect::Zest)?;
    Ok(reply.flag(cx.set_blessed(key, is_blessed)))
}

fn get(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.peek(key).ok_or(CommandError::NoSuchKey)?;
    Ok(reply.bulks(cx.is_blessed(key).then_some(NO_EVICT)))
}

fn scan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (mut scan, ()) = (Scan::start(&mut args)?, parse_flag(&mut args)?);
    scan.count = usize::MAX;
    scan.read_options(args)?;
    Ok(scan.reply(reply, |page| cx.scan_blessed(scan.cursor, scan.count, |name| _ = page.offer(name))))
}
