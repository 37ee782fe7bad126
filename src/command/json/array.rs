//! Changing arrays.

use super::edit::{Verdict, answer, edit_each};
use super::format::Format;
use super::limits::Limits;
use super::{NO_ARRAY, command, finish, index, path};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Run};
use crate::keyspace::{Event, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::json::{Builder, Change, Error, Fragment, Kind};

pub const COMMANDS: &[Command] = &[
    command("json.arrappend", AtLeast(4), Run::Write(arrappend))
        .docs("key path value...", "Adds values to the end of arrays.")
        .flags(&[Flags::DENYOOM]),
    command("json.arrinsert", AtLeast(5), Run::Write(arrinsert))
        .docs("key path index:int value...", "Puts values before a position in arrays.")
        .flags(&[Flags::DENYOOM]),
    command("json.arrpop", AtLeast(2), Run::Write(arrpop)).docs(
        "key [FORMAT <STRING | EXPAND1 | EXPAND>] [path [index:int]]",
        "Removes and returns an element of arrays, by default the last.",
    ),
    command("json.arrtrim", Exactly(5), Run::Write(arrtrim))
        .docs("key path start:int stop:int", "Keeps only a range of the elements of arrays."),
];

fn arrappend(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    insert(cx, args, reply, Event::json("json.arrappend"), |_| Ok(None))
}

fn arrinsert(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    insert(cx, args, reply, Event::json("json.arrinsert"), |args| index(args).map(Some))
}

fn insert(
    cx: &mut WriteCtx,
    mut args: Args,
    reply: Reply,
    event: Event,
    parse_index: fn(&mut Args) -> Result<Option<i64>, CommandError>,
) -> Answer {
    let (key, path, index) = (args.key()?, path(&mut args)?, parse_index(&mut args)?);
    let bytes = args.rest().iter().map(|text| text.len()).sum();
    Limits::of(cx).check_growth(bytes)?;
    let mut builder = Builder::with_capacity(bytes + 64);
    let list = builder.open(Kind::Array);
    args.rest().iter().try_for_each(|text| builder.text(text))?;
    builder.close(list);
    let elements = builder.finish();
    let lens = edit_each(cx, key, &path, event, |array, depth| {
        if array.kind() != Kind::Array {
            return Ok(Verdict::WrongKind);
        }
        let len = array.len();
        let position = index.map_or(len as i64, |index| if index < 0 { index + len as i64 } else { index });
        match usize::try_from(position).ok().filter(|&position| position <= len) {
            None => Err(CommandError::Err("index out of bounds")),
            Some(_) if !elements.fits_at(depth) => Err(Error::TooDeep.into()),
            Some(position) => Ok(Verdict::Make(Change::Insert(position, &elements), len + args.len())),
        }
    })?;
    answer(reply, path.is_legacy, lens, NO_ARRAY, Writer::count)
}

/// The position nearest to an index, in an array that is not empty.
fn nearest(index: i64, len: usize) -> usize {
    if index < 0 { index + len as i64 } else { index }.clamp(0, len as i64 - 1) as usize
}

fn arrpop(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let format = if args.len() > 1 && args.eat("FORMAT") { Format::parse(&mut args)? } else { Format::Text };
    let (path, index) = (path(&mut args)?, if args.is_empty() { -1 } else { index(&mut args)? });
    finish(&args)?;
    reply.try_with(|out| {
        // A Redis primary passes FORMAT on.
        format.check(out.is_resp3() || cx.is_replaying())?;
        let popped = edit_each(cx, key, &path, Event::json("json.arrpop"), |array, _| {
            Ok(match array.kind() {
                Kind::Array if array.is_empty() => Verdict::Leave(None),
                Kind::Array => {
                    let position = nearest(index, array.len());
                    Verdict::Make(
                        Change::Remove(position..position + 1),
                        array.child(position).map(Fragment::copy_of),
                    )
                }
                _ => Verdict::WrongKind,
            })
        })?;
        // The log and replicas speak RESP2, which has no FORMAT.
        if format != Format::Text && popped.iter().flatten().any(Option::is_some) {
            cx.log_as("JSON.ARRPOP", |record| _ = record.arg(key.bytes).args(&args.argv()[4..]));
        }
        let write = |out: &mut Writer, element: Option<Fragment>| match element {
            Some(element) => format.write(out, element.item()),
            None => out.null(),
        };
        answer(Reply::new(out), path.is_legacy, popped, NO_ARRAY, write).map(drop)
    })
}

fn arrtrim(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path, start, stop) = (args.key()?, path(&mut args)?, index(&mut args)?, index(&mut args)?);
    let lens = edit_each(cx, key, &path, Event::json("json.arrtrim"), |array, _| {
        if array.kind() != Kind::Array {
            return Ok(Verdict::WrongKind);
        }
        let len = array.len();
        let kept =
            if len == 0 || start >= len as i64 { 0..0 } else { nearest(start, len)..nearest(stop, len) + 1 };
        Ok(match kept.len() {
            kept_len if kept_len == len => Verdict::Leave(len),
            0 => Verdict::Make(Change::Keep(0..0), 0),
            kept_len => Verdict::Make(Change::Keep(kept), kept_len),
        })
    })?;
    answer(reply, path.is_legacy, lens, NO_ARRAY, Writer::count)
}
