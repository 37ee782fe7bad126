//! Asking about the values that a path selects.

use super::format::write_bracketed;
use super::limits::{Limits, check_reply};
use super::{NO_ARRAY, NO_KEY, NO_PATH, command, document, finish, index, path};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, KeySpec, Run};
use crate::keyspace::{Key, ReadCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::Json;
use crate::value::json::{Fragment, Item, Kind, Path};

pub const COMMANDS: &[Command] = &[
    command("json.type", AtLeast(2), Run::Read(type_of)).docs("key [path]", "Returns the types of values."),
    command("json.strlen", AtLeast(2), Run::Read(strlen)).docs("key [path]", "Returns the bytes in strings."),
    command("json.arrlen", AtLeast(2), Run::Read(arrlen))
        .docs("key [path]", "Counts the elements of arrays."),
    command("json.objlen", AtLeast(2), Run::Read(objlen))
        .docs("key [path]", "Counts the members of objects."),
    command("json.objkeys", AtLeast(2), Run::Read(objkeys))
        .docs("key [path]", "Returns the names of the members of objects."),
    command("json.arrindex", AtLeast(4), Run::Read(arrindex))
        .docs("key path value [start:int [stop:int]]", "Finds the first position of a value in arrays."),
    command("json.resp", AtLeast(2), Run::Read(resp))
        .docs("key [path]", "Returns values as nested replies, in place of JSON text."),
    command("json.debug", AtLeast(2), Run::Read(debug))
        .docs("<MEMORY key [path] | HELP>", "Returns the bytes that values take.")
        .keys(&[KeySpec::at(2, Access::RO)]),
];

const NO_OBJECT: CommandError = CommandError::Err("Path does not exist or not an object");

/// What a command answers if there is nothing to ask about.
#[derive(Clone)]
enum Otherwise {
    Null,
    Zero,
    Empty,
    Fail(CommandError),
    /// Fails by naming the kind that it needs.
    Expected(&'static str),
}

use Otherwise::{Empty, Expected, Fail, Null, Zero};

struct Question {
    /// The kind of value that it is about, if not any, and a legacy path's answer for another.
    kind: Option<(Kind, Otherwise)>,
    no_key: Otherwise,
    legacy_no_key: Otherwise,
    legacy_no_value: Otherwise,
}

impl Otherwise {
    fn write(self, out: &mut Writer) -> Result<(), CommandError> {
        match self {
            Null => out.null(),
            Zero => out.integer(0),
            Empty => out.array(0),
            Fail(error) => return Err(error),
            Expected(kind) => {
                return Err(CommandError::text(format_args!(
                    "WRONGTYPE wrong type of path value - expected {kind}"
                )));
            }
        }
        Ok(())
    }
}

impl Question {
    const ANY: Self = Self { kind: None, no_key: Null, legacy_no_key: Null, legacy_no_value: Fail(NO_PATH) };

    fn about(kind: Kind, otherwise: Otherwise) -> Self {
        Self { kind: Some((kind, otherwise)), no_key: Fail(NO_KEY), ..Self::ANY }
    }

    /// For a command that takes just a key and a path.
    fn answer(
        self,
        cx: &mut ReadCtx,
        mut args: Args,
        reply: Reply,
        write: impl Fn(&mut Writer, Item),
    ) -> Answer {
        let (key, path) = (args.key()?, path(&mut args)?);
        finish(&args)?;
        reply.try_with(|out| self.ask(cx, key, &path, out, &write))
    }

    fn ask(
        self,
        cx: &mut ReadCtx,
        key: Key,
        path: &Path,
        out: &mut Writer,
        write: &dyn Fn(&mut Writer, Item),
    ) -> Result<(), CommandError> {
        let limits = Limits::of(cx);
        let Some(json) = document(cx, key)? else {
            return if path.is_legacy { self.legacy_no_key } else { self.no_key }.write(out);
        };
        let mut matches = path.select(json, &mut limits.budget())?;
        if !path.is_legacy {
            out.array(matches.len());
        } else if matches.is_empty() {
            return self.legacy_no_value.write(out);
        } else {
            matches.truncate(1);
        }
        for found in &matches {
            check_reply(out, &[])?;
            match self.kind.as_ref().filter(|(kind, _)| *kind != found.item.kind()) {
                None => write(out, found.item),
                Some((_, otherwise)) if path.is_legacy => otherwise.clone().write(out)?,
                Some(_) => out.null(),
            }
        }
        Ok(())
    }
}

fn write_len(out: &mut Writer, item: Item) {
    out.count(item.len());
}

fn strlen(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Question::about(Kind::String, Expected("string")).answer(cx, args, reply, write_len)
}

fn arrlen(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Question::about(Kind::Array, Fail(NO_ARRAY)).answer(cx, args, reply, write_len)
}

fn objlen(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Question {
        no_key: Fail(NO_OBJECT),
        legacy_no_value: Null,
        ..Question::about(Kind::Object, Expected("object"))
    }
    .answer(cx, args, reply, write_len)
}

fn objkeys(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    let question = Question { legacy_no_value: Null, ..Question::about(Kind::Object, Fail(NO_OBJECT)) };
    question.answer(cx, args, reply, |out, object| {
        out.array(object.len());
        object.children().for_each(|(name, _)| out.bulk(name));
    })
}

fn resp(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Question::ANY.answer(cx, args, reply, write_bracketed)
}

fn debug(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.eat("HELP") {
        return Ok(reply.bulks(["MEMORY <key> [path] - the bytes that values take", "HELP - this text"]));
    } else if !args.eat("MEMORY") {
        return Err(CommandError::Err("unknown subcommand - try `JSON.DEBUG HELP`"));
    } else if args.is_empty() {
        return Err(CommandError::Arity(args.name));
    }
    let question = Question { no_key: Empty, legacy_no_key: Zero, ..Question::ANY };
    question.answer(cx, args, reply, |out, item| out.count(item.size()))
}

fn type_of(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path) = (args.key()?, path(&mut args)?);
    finish(&args)?;
    reply.try_with(|out| {
        if out.is_resp3() {
            out.array(1);
        }
        Question { legacy_no_value: Null, ..Question::ANY }.ask(cx, key, &path, out, &|out, item| {
            out.text(match item.kind() {
                Kind::Null => "null",
                Kind::Boolean => "boolean",
                Kind::Integer => "integer",
                Kind::Float => "number",
                Kind::String => "string",
                Kind::Array => "array",
                Kind::Object => "object",
            })
        })
    })
}

fn arrindex(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path, wanted) = (args.key()?, path(&mut args)?, Fragment::parse(args.bytes()?)?);
    let mut bound = || if args.is_empty() { Ok(0) } else { index(&mut args) };
    let (start, stop, wanted) = (bound()?, bound()?, Json::from(&wanted));
    finish(&args)?;
    let search = |out: &mut Writer, array: Item| {
        let len = array.len() as i64;
        let start = if start < 0 { start + len } else { start.min(len - 1) }.max(0);
        let positions = start..if stop <= 0 { stop + len } else { stop };
        let mut elements = positions.zip(array.children().skip(start as usize));
        out.integer(
            elements.find(|(_, (_, element))| element.equals(wanted.root())).map_or(-1, |(at, _)| at),
        );
    };
    let question = Question::about(Kind::Array, Expected("array"));
    let question = Question { no_key: Fail(NO_PATH), legacy_no_key: Fail(NO_PATH), ..question };
    reply.try_with(|out| question.ask(cx, key, &path, out, &search))
}
