//! Changing numbers, strings and booleans.

use smallvec::SmallVec;

use super::edit::{Verdict, answer, edit_each};
use super::format::write_number;
use super::{command, finish, path};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Run};
use crate::keyspace::{Event, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::json::{Change, Fragment, Number, Operation, Path};

pub const COMMANDS: &[Command] = &[
    command("json.numincrby", Exactly(4), Run::Write(numincrby))
        .docs("key path number:double", "Adds to numbers."),
    command("json.nummultby", Exactly(4), Run::Write(nummultby))
        .docs("key path number:double", "Multiplies numbers."),
    command("json.numpowby", Exactly(4), Run::Write(numpowby))
        .docs("key path number:double", "Raises numbers to a power."),
    command("json.strappend", AtLeast(3), Run::Write(strappend))
        .docs("key [path] string", "Adds a JSON string to the end of strings.")
        .flags(&[Flags::DENYOOM]),
    command("json.toggle", Exactly(3), Run::Write(toggle)).docs("key path", "Inverts booleans."),
];

fn numincrby(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    calculate(cx, args, reply, Operation::Add, Event::json("json.numincrby"))
}

fn nummultby(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    calculate(cx, args, reply, Operation::Multiply, Event::json("json.nummultby"))
}

fn numpowby(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    calculate(cx, args, reply, Operation::Raise, Event::json("json.numpowby"))
}

fn calculate(cx: &mut WriteCtx, mut args: Args, reply: Reply, operation: Operation, event: Event) -> Answer {
    const NO_NUMBER: CommandError = CommandError::Err("Path does not exist or does not contains a number");
    let (key, path, operand) = (args.key()?, path(&mut args)?, Number::parse(args.bytes()?)?);
    let results = edit_each(cx, key, &path, event, |item, _| {
        let Some(number) = item.number() else { return Ok(Verdict::WrongKind) };
        let result =
            number.combine(operation, operand.ok_or_else(|| CommandError::text("bad input number"))?)?;
        Ok(Verdict::Make(Change::Number(result), result))
    })?;
    reply.try_with(|out| {
        if out.is_resp3() {
            answer(Reply::new(out), false, results, NO_NUMBER, write_number).map(drop)
        } else if path.is_legacy {
            let write = |out: &mut Writer, number: Number| number.with_text(|text| out.bulk(text));
            answer(Reply::new(out), true, results, NO_NUMBER, write).map(drop)
        } else {
            write_as_text(out, &results);
            Ok(())
        }
    })
}

fn write_as_text(out: &mut Writer, numbers: &[Option<Number>]) {
    let mut text = SmallVec::<[u8; 64]>::new();
    text.push(b'[');
    for (index, number) in numbers.iter().enumerate() {
        if index > 0 {
            text.push(b',');
        }
        match number {
            Some(number) => number.with_text(|digits| text.extend_from_slice(digits)),
            None => text.extend_from_slice(b"null"),
        }
    }
    text.push(b']');
    out.bulk(&text);
}

fn strappend(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let path = Path::parse(if args.len() > 1 { args.bytes()? } else { b"." })?;
    let suffix = Fragment::parse(args.bytes()?)?;
    finish(&args)?;
    let lens = edit_each(cx, key, &path, Event::json("json.strappend"), |item, _| {
        match (item.string(), suffix.item().string()) {
            (None, _) => Ok(Verdict::WrongKind),
            (_, None) => Err(CommandError::text("WRONGTYPE wrong type of path value - expected string")),
            (Some(string), Some(suffix)) => {
                Ok(Verdict::Make(Change::Append(suffix), string.len() + suffix.len()))
            }
        }
    })?;
    answer(
        reply,
        path.is_legacy,
        lens,
        CommandError::Err("Path does not exist or not a string"),
        Writer::count,
    )
}

fn toggle(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path) = (args.key()?, path(&mut args)?);
    let results = edit_each(cx, key, &path, Event::json("json.toggle"), |item, _| {
        Ok(item.boolean().map_or(Verdict::WrongKind, |held| Verdict::Make(Change::Boolean(!held), !held)))
    })?;
    let write = |out: &mut Writer, holds: bool| match path.is_legacy {
        true => out.text(if holds { "true" } else { "false" }),
        false => out.integer(holds.into()),
    };
    answer(reply, path.is_legacy, results, CommandError::Err("Path does not exist or not a bool"), write)
}
