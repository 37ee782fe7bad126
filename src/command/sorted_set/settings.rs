//! ZCONFIG, and the words that it shares with ZADD.

use super::command;
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sorted_set::{ScoreKind, Settings, SortedSet, Tiebreak};

pub const COMMANDS: &[Command] = &[command("zconfig", AtLeast(2), Run::Write(zconfig))
    .docs(
        "key [TIEBREAK <NAME | FIRSTHIGH | FIRSTLOW>] [SCORES <DOUBLE | INT64>]",
        "Changes how a sorted set breaks ties and holds its scores, or returns those settings.",
    )
    .flags(&[Flags::DENYOOM])
    .bare_read(show)
    .keys(&[KeySpec::at(1, Access::READ_CHANGE.union(Access::VARIABLE_FLAGS))])
    .keys_by(|argv| vec![(1, if argv.len() > 2 { Access::CHANGE } else { Access::READ })])];

const CONVERTED: Event = Event::sorted_set("zconfig");

/// The settings that a request names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Requested {
    tiebreak: Option<Tiebreak>,
    scores: Option<ScoreKind>,
}

impl Requested {
    pub const NOTHING: Self = Self { tiebreak: None, scores: None };

    /// Takes a setting, and returns true, if one comes next.
    pub fn take(&mut self, args: &mut Args) -> Result<bool, CommandError> {
        if args.eat("TIEBREAK") {
            choose(&mut self.tiebreak, Tiebreak::ALL.into_iter().find(|it| args.eat(it.name())))
        } else if args.eat("SCORES") {
            choose(&mut self.scores, ScoreKind::ALL.into_iter().find(|it| args.eat(it.name())))
        } else {
            Ok(false)
        }
    }

    /// `present`, with what the request names in its place.
    #[inline]
    pub fn over(self, present: Settings) -> Settings {
        Settings {
            tiebreak: self.tiebreak.unwrap_or(present.tiebreak),
            scores: self.scores.unwrap_or(present.scores),
        }
    }
}

/// A setting may be repeated, but not contradicted.
fn choose<T: Copy + PartialEq>(chosen: &mut Option<T>, named: Option<T>) -> Result<bool, CommandError> {
    match named {
        Some(named) if *chosen.get_or_insert(named) == named => Ok(true),
        _ => Err(CommandError::Syntax),
    }
}

fn show(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let Some(settings) = cx.get(args.key()?)?.map(SortedSet::settings) else { return Ok(reply.null()) };
    Ok(reply.with(|out| {
        out.map(2);
        for text in ["tiebreak", settings.tiebreak.name(), "scores", settings.scores.name()] {
            out.text(text);
        }
    }))
}

fn zconfig(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut requested) = (args.key()?, Requested::NOTHING);
    while requested.take(&mut args)? {}
    args.finish()?;
    let present = cx.current(key)?.map(SortedSet::settings).ok_or(CommandError::NoSuchKey)?;
    let settings = requested.over(present);
    if settings == present {
        // It is not logged, as a replica may be Redis.
        cx.notify(key, CONVERTED);
        return Ok(reply.ok());
    }
    cx.require(Dialect::Zest)?;
    cx.check_copy(key)?;
    cx.upsert(key, |set: &mut SortedSet, scope| {
        let inexact = CommandError::Err("the conversion would change a score");
        let old = set.convert(settings, scope.config).or(Err(inexact))?;
        scope.discard(old);
        Ok(Edit::Changed(reply.ok(), CONVERTED))
    })
}
