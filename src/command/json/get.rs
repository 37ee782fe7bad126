//! Reading values as JSON text.

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::format::Format;
use super::limits::{Limits, check_reply};
use super::{NO_PATH, command, document};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, KeySpec, Run};
use crate::keyspace::{Key, ReadCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::json::{Budget, Fragment, Layout, Match, Matches, Path};
use crate::value::{Json, Readable};

pub const COMMANDS: &[Command] = &[
    command("json.get", AtLeast(2), Run::Read(get)).docs(
        "key [INDENT indent] [NEWLINE newline] [SPACE space] [FORMAT <STRING | EXPAND1 | EXPAND>] [path]...",
        "Returns a document, or the values at paths in it, as JSON text.",
    ),
    command("json.mget", AtLeast(3), Run::Read(mget))
        .docs("key... path", "Returns the values at one path in several documents.")
        .keys(&[KeySpec::range(1, -2, 1, Access::READ)]),
];

struct Request<'a> {
    layout: Layout<'a>,
    format: Format,
    /// At least one.
    paths: SmallVec<[&'a [u8]; 2]>,
}

impl<'a> Request<'a> {
    #[inline]
    fn parse(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let mut request = Self { layout: Layout::default(), format: Format::Text, paths: SmallVec::new() };
        let operand = |args: &mut Args<'a>| args.bytes().or(Err(CommandError::Arity(args.name)));
        while let Some(word) = args.peek() {
            if !word.first().is_some_and(u8::is_ascii_alphabetic) {
                request.paths.push(args.bytes()?);
                continue;
            }
            match args.keyword().as_deref() {
                Some(b"INDENT") => request.layout.indent = operand(args)?,
                Some(b"NEWLINE") => request.layout.newline = operand(args)?,
                Some(b"SPACE") => request.layout.space = operand(args)?,
                Some(b"FORMAT") => request.format = Format::parse(args)?,
                // Text is never escaped beyond need.
                Some(b"NOESCAPE") => {}
                _ => request.paths.push(word),
            }
        }
        if request.paths.is_empty() {
            request.paths.push(b".");
        }
        Ok(request)
    }
}

fn get(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, request, limits) = (args.key()?, Request::parse(&mut args)?, Limits::of(cx));
    reply.try_with(|out| {
        request.format.check(out.is_resp3())?;
        let Some(json) = document(cx, key)? else {
            out.null();
            return Ok(());
        };
        let (mut text, budget) = (Vec::new(), &mut limits.budget());
        match request.paths[..] {
            _ if request.format != Format::Text => return expand(out, json, &request, budget),
            [path] => {
                let (path, mut matches) = (Path::parse(path)?, Matches::new());
                path.select_into(json, budget, &mut matches)?;
                print(out, &matches, path.is_legacy, &mut text)?;
            }
            _ => print_by_path(out, json, &request.paths, budget, &mut text)?,
        }
        out.bulk(&request.layout.apply(text, || limits.max_text_bytes())?);
        Ok(())
    })
}

/// An array of the matches, or for a legacy path just the first.
#[inline]
fn print(out: &Writer, matches: &[Match], is_legacy: bool, text: &mut Vec<u8>) -> Result<(), CommandError> {
    text.reserve(matches.first().map_or(0, |first| first.item.text_bytes()));
    if is_legacy {
        matches.first().ok_or(NO_PATH)?.item.print(text);
        return Ok(());
    }
    text.push(b'[');
    for (index, found) in matches.iter().enumerate() {
        if index > 0 {
            check_reply(out, text)?;
            text.push(b',');
        }
        found.item.print(text);
    }
    text.push(b']');
    Ok(())
}

/// An object with a member for each path. One JSONPath among them has all of them answered in its way.
fn print_by_path(
    out: &Writer,
    json: &Json,
    texts: &[&[u8]],
    budget: &mut Budget,
    text: &mut Vec<u8>,
) -> Result<(), CommandError> {
    let texts: IndexSet<_> = texts.iter().copied().collect();
    let paths = texts.iter().map(|text| Path::parse(text)).collect::<Result<Vec<_>, _>>()?;
    let is_legacy = paths.iter().all(|path| path.is_legacy);
    for (index, path) in paths.iter().enumerate() {
        check_reply(out, text)?;
        text.push(if index == 0 { b'{' } else { b',' });
        Fragment::build(|builder| builder.string(texts[index])).item().print(text);
        text.push(b':');
        print(out, &path.select(json, budget)?, is_legacy, text)?;
    }
    text.push(b'}');
    Ok(())
}

fn expand(out: &mut Writer, json: &Json, request: &Request, budget: &mut Budget) -> Result<(), CommandError> {
    out.array(request.paths.len());
    for path in &request.paths {
        let matches = Path::parse(path)?.select(json, budget)?;
        out.array(matches.len());
        for found in &matches {
            check_reply(out, &[])?;
            request.format.write(out, found.item);
        }
    }
    Ok(())
}

fn mget(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let keys: Vec<Key> = (1..args.len()).map(|_| args.key()).collect::<Result<_, _>>()?;
    let (path, limits) = (super::path(&mut args)?, Limits::of(cx));
    let documents: Vec<_> = cx.values(&keys).into_iter().map(|value| Json::of(value?)).collect();
    let (mut text, mut budget) = (Vec::new(), limits.budget());
    reply.try_with(|out| {
        out.array(documents.len());
        for json in documents {
            text.clear();
            match json.map(|json| path.select(json, &mut budget)).transpose()? {
                Some(matches) if !(path.is_legacy && matches.is_empty()) => {
                    print(out, &matches, path.is_legacy, &mut text)?;
                    out.bulk(&text);
                }
                _ => out.null(),
            }
        }
        Ok(())
    })
}
