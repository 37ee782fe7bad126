//! Taking elements from an end, at once or when there are some. All are logged as LPOP or RPOP.

use super::{command, left_or_right, popped, write_element};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Key, Wait, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::list::End::{self, Back, Front};
use crate::value::{Collection, List, Type};

pub const COMMANDS: &[Command] = &[
    command("lpop", AtLeast(2), Run::Write(|cx, args, reply| pop(cx, args, reply, Front)))
        .docs("key [count:int]", "Takes elements from the front of a list.")
        .flags(&[Flags::FAST])
        .keys(ONE_KEY),
    command("rpop", AtLeast(2), Run::Write(|cx, args, reply| pop(cx, args, reply, Back)))
        .docs("key [count:int]", "Takes elements from the back of a list.")
        .flags(&[Flags::FAST])
        .keys(ONE_KEY),
    command("blpop", AtLeast(3), Run::Write(|cx, args, reply| pop_or_wait(cx, args, reply, Front)))
        .docs("key... timeout:double", "Takes the front of the first list that exists, or waits for one.")
        .flags(&[Flags::BLOCKING, Flags::LIGHT])
        .keys(KEYS_BEFORE_TIMEOUT),
    command("brpop", AtLeast(3), Run::Write(|cx, args, reply| pop_or_wait(cx, args, reply, Back)))
        .docs("key... timeout:double", "Takes the back of the first list that exists, or waits for one.")
        .flags(&[Flags::BLOCKING, Flags::LIGHT])
        .keys(KEYS_BEFORE_TIMEOUT),
    command("lmpop", AtLeast(4), Run::Write(lmpop))
        .docs(
            "numkeys:int key... <LEFT | RIGHT> [COUNT count:int]",
            "Takes elements from the first list that exists.",
        )
        .keys(&[KeySpec::counted(1, Access::READ_REMOVE)]),
    command("blmpop", AtLeast(5), Run::Write(blmpop))
        .docs(
            "timeout:double numkeys:int key... <LEFT | RIGHT> [COUNT count:int]",
            "Takes elements as LMPOP does, or waits until it can.",
        )
        .flags(&[Flags::BLOCKING])
        .keys(&[KeySpec::counted(2, Access::READ_REMOVE)]),
];

const ONE_KEY: &[KeySpec] = &[KeySpec::at(1, Access::READ_REMOVE)];
const KEYS_BEFORE_TIMEOUT: &[KeySpec] = &[KeySpec::range(1, -2, 1, Access::READ_REMOVE)];

#[derive(Clone, Copy)]
struct Pop {
    end: End,
    /// Without a count it takes one element, and does not put it in an array.
    count: Option<usize>,
    /// Whether it chooses among keys, and so names the one that it takes from.
    names_key: bool,
}

impl Pop {
    /// Writes what it takes from `key`. Returns whether there was a list.
    #[inline]
    fn take(self, cx: &mut WriteCtx, key: Key, out: &mut Writer) -> Result<bool, CommandError> {
        let taken = cx.update(key, |list: &mut List, scope| {
            let count = self.count.unwrap_or(1).min(list.len());
            if self.names_key {
                out.array(2);
                out.bulk(key.bytes);
                scope.log_as(if self.end == Front { "LPOP" } else { "RPOP" }, |record| {
                    record.arg(key.bytes);
                    if self.count.is_some() {
                        record.integer(count);
                    }
                });
            }
            if self.count.is_some() {
                out.array(count);
            }
            list.pop(self.end, count, scope.config, |element| write_element(out, element));
            scope.counts_as(count);
            Ok(Edit::changed_if(count > 0, (), popped(self.end)))
        })?;
        Ok(taken.is_some())
    }
}

/// A pop from the first of several keys that has a list.
struct Choice<'a> {
    /// Stands at the first key.
    args: Args<'a>,
    keys: &'a [&'a [u8]],
    pop: Pop,
}

impl<'a> Choice<'a> {
    /// Reads LMPOP's arguments.
    fn parse(mut args: Args<'a>) -> Result<Self, CommandError> {
        let key_count = args.integer_in(1.., "numkeys should be greater than 0")?;
        let mut options = args;
        let (keys, end) = (options.take(key_count as usize)?, left_or_right(&mut options)?);
        let count = match options.eat("COUNT") {
            true => options.integer_in(1.., "count should be greater than 0")? as usize,
            false => 1,
        };
        options.finish()?;
        Ok(Self { args, keys, pop: Pop { end, count: Some(count), names_key: true } })
    }

    /// Writes the reply if there was a list, and returns whether there was.
    fn take(&mut self, cx: &mut WriteCtx, out: &mut Writer) -> Result<bool, CommandError> {
        for _ in self.keys {
            if self.pop.take(cx, self.args.key()?, out)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_or_wait(mut self, cx: &mut WriteCtx, timeout_ms: Option<i64>, reply: Reply) -> Answer {
        reply.try_with(|out| {
            if !self.take(cx, out)? {
                cx.wait_for(Wait::new(self.keys, Type::List, timeout_ms), Reply::new(out).null_array());
            }
            Ok(())
        })
    }
}

fn pop(cx: &mut WriteCtx, mut args: Args, reply: Reply, end: End) -> Answer {
    let key = args.key()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.count()?),
        _ => return Err(CommandError::Arity(args.name)),
    };
    reply.try_with(|out| {
        match (Pop { end, count, names_key: false }.take(cx, key, out)?, count) {
            (true, _) => {}
            (false, None) => out.null(),
            (false, Some(_)) => out.null_array(),
        }
        Ok(())
    })
}

fn pop_or_wait(cx: &mut WriteCtx, args: Args, reply: Reply, end: End) -> Answer {
    let mut timeout = args;
    let keys = timeout.take(args.len() - 1)?;
    let timeout_ms = timeout.timeout_in_seconds()?;
    Choice { args, keys, pop: Pop { end, count: None, names_key: true } }.take_or_wait(cx, timeout_ms, reply)
}

fn lmpop(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    reply.try_with(|out| {
        if !Choice::parse(args)?.take(cx, out)? {
            out.null_array();
        }
        Ok(())
    })
}

fn blmpop(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let timeout_ms = args.timeout_in_seconds();
    Choice::parse(args)?.take_or_wait(cx, timeout_ms?, reply)
}
