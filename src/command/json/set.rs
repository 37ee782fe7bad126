//! Putting values in documents, and making documents.

use smallvec::SmallVec;

use super::edit::outermost;
use super::limits::Limits;
use super::{command, path, reworded};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, Key, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::Json;
use crate::value::json::{Addition, Budget, Change, Fragment, Kind, Path, Place, Precision};

pub const COMMANDS: &[Command] = &[
    command("json.set", AtLeast(4), Run::Write(set))
        .docs(
            "key path value [NX | XX] [FPHA <FP16 | BF16 | FP32 | FP64>]",
            "Makes a document, replaces values in it, or adds a member.",
        )
        .flags(&[Flags::DENYOOM]),
    command("json.mset", AtLeast(4), Run::Write(mset))
        .docs("<key path value>...", "Sets values in several documents at once.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::range(1, -1, 3, Access::READ_CHANGE)]),
    command("json.merge", AtLeast(4), Run::Write(merge))
        .docs("key path value", "Applies a merge patch to values, in which null removes a member.")
        .flags(&[Flags::DENYOOM]),
];

/// What becomes of a value that is there already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Replace,
    Merge,
    /// NX
    OnlyAdd,
    /// XX
    OnlyReplace,
}

struct Write<'a> {
    key: Key<'a>,
    path: Path<'a>,
    value: Fragment,
    mode: Mode,
    limits: Limits,
}

/// Where a value goes.
enum Target<'a> {
    Nowhere,
    /// In place of the whole document, if there is one.
    Document,
    Values(SmallVec<[Place; 1]>),
    NewMember(Place, &'a [u8]),
}

impl<'a> Write<'a> {
    #[inline]
    fn parse(cx: &WriteCtx, args: &mut Args<'a>, mode: Mode) -> Result<Self, CommandError> {
        let (key, path, text, limits) = (args.key()?, path(args)?, args.bytes()?, Limits::of(cx));
        limits.check_growth(text.len())?;
        let value = Fragment::parse(text)?;
        limits.check_growth(value.size())?;
        Ok(Self { key, path, value, mode, limits })
    }

    #[inline]
    fn target(&self, json: Option<&Json>, budget: &mut Budget) -> Result<Target<'_>, CommandError> {
        match (json, self.mode) {
            (None, _) if !self.path.is_root() => {
                Err(CommandError::Err("new objects must be created at the root"))
            }
            (None, Mode::OnlyReplace) => Ok(Target::Nowhere),
            (None, _) => Ok(Target::Document),
            (Some(_), Mode::OnlyAdd) if self.path.is_root() => Ok(Target::Nowhere),
            (Some(_), Mode::Replace | Mode::OnlyReplace) if self.path.is_root() => Ok(Target::Document),
            (Some(json), _) => self.target_inside(json, budget),
        }
    }

    fn target_inside(&self, json: &Json, budget: &mut Budget) -> Result<Target<'_>, CommandError> {
        let places = outermost(self.path.select(json, budget)?);
        if self.mode == Mode::OnlyReplace || (self.mode != Mode::OnlyAdd && !places.is_empty()) {
            self.limits.check_growth(places.len() * self.value.size())?;
            let fits = !places.is_empty() && places.iter().all(|place| self.value.fits_at(place.len()));
            return Ok(if fits { Target::Values(places) } else { Target::Nowhere });
        }
        match self.path.addition() {
            Addition::Unclear => Err(CommandError::text("Err wrong static path")),
            _ if !places.is_empty() => Ok(Target::Nowhere),
            Addition::Element => Err(CommandError::Err("array index out of range")),
            Addition::Member(name) => Ok(match self.path.select_parents(json, budget)?.pop() {
                Some(parent)
                    if parent.item.kind() == Kind::Object && self.value.fits_at(parent.place.len() + 1) =>
                {
                    Target::NewMember(parent.place, name)
                }
                _ => Target::Nowhere,
            }),
        }
    }

    /// Returns whether the value went anywhere.
    fn run(&self, cx: &mut WriteCtx, event: Event, budget: &mut Budget) -> Result<bool, CommandError> {
        cx.require(Dialect::Modules)?;
        let is_written = cx.upsert(self.key, |json: &mut Json, scope| {
            match self.target(Some(&*json).filter(|_| !scope.is_new()), budget)? {
                Target::Nowhere => return Ok(Edit::Unchanged(false)),
                Target::Document => scope.discard(std::mem::replace(json, Json::from(&self.value))),
                Target::Values(places) if self.mode == Mode::Merge => {
                    places.iter().for_each(|place| json.merge(place, self.value.item()))
                }
                Target::Values(places) => {
                    places.iter().for_each(|place| json.apply(place, &Change::Replace(&self.value)))
                }
                Target::NewMember(place, name) => json.apply(&place, &Change::AddMember(name, &self.value)),
            }
            Ok(Edit::Changed(true, event))
        });
        is_written.map_err(reworded)
    }
}

fn ok_or_null(reply: Reply, is_written: bool) -> Answer {
    Ok(if is_written { reply.ok() } else { reply.null() })
}

/// Takes a FORMAT that says that a value is JSON text, as all are.
fn eat_format(args: &mut Args) -> Result<bool, CommandError> {
    match args.eat("FORMAT") {
        true if !args.eat("JSON") && !args.eat("STRING") => Err(CommandError::Err("wrong format")),
        is_given => Ok(is_given),
    }
}

fn set(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (mut write, mut precision) = (Write::parse(cx, &mut args, Mode::Replace)?, Precision::Double);
    while !args.is_empty() {
        if eat_format(&mut args)? {
            continue;
        }
        match args.keyword().as_deref() {
            Some(b"NX") if write.mode == Mode::Replace => write.mode = Mode::OnlyAdd,
            Some(b"XX") if write.mode == Mode::Replace => write.mode = Mode::OnlyReplace,
            Some(b"FPHA") => precision = parse_precision(&mut args)?,
            _ => return Err(CommandError::Syntax),
        }
    }
    if precision != Precision::Double {
        write.value = precision.narrow(&write.value)?;
    }
    ok_or_null(reply, write.run(cx, Event::json("json.set"), &mut write.limits.budget())?)
}

fn parse_precision(args: &mut Args) -> Result<Precision, CommandError> {
    match args.keyword().as_deref() {
        Some(b"FP16") => Ok(Precision::Half),
        Some(b"BF16") => Ok(Precision::Brain),
        Some(b"FP32") => Ok(Precision::Single),
        Some(b"FP64") => Ok(Precision::Double),
        _ => Err(CommandError::Err("invalid FPHA type")),
    }
}

fn merge(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let write = Write::parse(cx, &mut args, Mode::Merge)?;
    eat_format(&mut args)?;
    args.finish()?;
    ok_or_null(reply, write.run(cx, Event::json("json.merge"), &mut write.limits.budget())?)
}

/// Nothing is written unless every path leads somewhere in the documents as they are. One that an earlier write
/// then spoils is left out.
fn mset(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (triples, []) = args.rest().as_chunks::<3>() else { return Err(CommandError::Arity(args.name)) };
    cx.require(Dialect::Modules)?;
    let (mut writes, budget) = (Vec::with_capacity(triples.len()), &mut Limits::of(cx).budget());
    let mut leads_nowhere = false;
    for _ in triples {
        let write = Write::parse(cx, &mut args, Mode::Replace)?;
        let json = cx.current(write.key).map_err(reworded)?;
        leads_nowhere |= matches!(write.target(json, budget)?, Target::Nowhere);
        writes.push(write);
    }
    // Whoever logged the command may have made the other writes.
    if leads_nowhere && !cx.is_replaying() {
        return Ok(reply.null());
    }
    let budget = &mut Limits::of(cx).budget();
    let written = writes
        .iter()
        .zip(triples)
        .filter(|(write, _)| write.run(cx, Event::json("json.mset"), budget) == Ok(true));
    let written: Vec<_> = written.map(|(_, triple)| triple).collect();
    // A replay has no limits, so it must not be asked for a write that met one.
    if (1..triples.len()).contains(&written.len()) {
        cx.log_as("JSON.MSET", |record| _ = record.args(written.iter().copied().flatten()));
    }
    ok_or_null(reply, written.len() == triples.len())
}
