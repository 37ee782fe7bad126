//! XTRIM, and the trimming options that XADD shares with it.

use super::delete::parse_references;
use super::visit::log_acknowledged;
use super::{GroupName, ids};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Group, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, ReadCtx, Record, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::stream::{Goal, Id, References, Stream, Trim, Trimmed};

pub const COMMANDS: &[Command] = &[Command::new(Group::Stream, "xtrim", AtLeast(4), Run::Write(xtrim))
    .docs(
        "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count:int] [KEEPREF | DELREF | ACKED]",
        "Removes a stream's oldest entries.",
    )
    .keys(&[KeySpec::at(1, Access::REMOVE)])];

pub const TRIMMED: Event = Event::stream("xtrim");

#[derive(Default)]
pub struct TrimOptions {
    goal: Option<Goal>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Returns whether `word`, in capitals, begins one of these options, and if so takes the rest of it.
    pub fn read(&mut self, word: &[u8], args: &mut Args) -> Result<bool, CommandError> {
        match word {
            b"MAXLEN" | b"MINID" if !args.is_empty() => {
                if self.goal.is_some() {
                    return Err(CommandError::Err(
                        "syntax error, MAXLEN and MINID options at the same time are not compatible",
                    ));
                }
                if args.len() > 1 && !args.eat("=") {
                    self.is_approximate = args.eat("~");
                }
                self.goal = Some(match word {
                    b"MINID" => Goal::MinId(ids::parse(args.bytes()?)?),
                    _ => Goal::MaxLen(size(args, "The MAXLEN argument must be >= 0.")?),
                });
            }
            b"LIMIT" if !args.is_empty() => {
                self.limit = Some(size(args, "The LIMIT argument must be >= 0.")?)
            }
            _ if self.references.is_none() => {
                self.references = parse_references(word);
                return Ok(self.references.is_some());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn check_limit_has_goal(&self) -> Result<(), CommandError> {
        if self.goal.is_none() && self.limit.is_some_and(|limit| limit > 0) {
            return Err(CommandError::Err(
                "syntax error, LIMIT cannot be used without specifying a trimming strategy",
            ));
        }
        Ok(())
    }

    pub fn finish(self, cx: &mut ReadCtx) -> Result<Option<Trim>, CommandError> {
        self.check_limit_has_goal()?;
        let limit = match (self.limit, self.is_approximate) {
            // Redis logs an approximate trim as an exact one, but leaves its limit in.
            _ if cx.is_replaying() => usize::MAX,
            (Some(_), false) => {
                return Err(CommandError::Err(
                    "syntax error, LIMIT cannot be used without the special ~ option",
                ));
            }
            (None, false) | (Some(0), true) => usize::MAX,
            (Some(limit), true) => limit,
            (None, true) => default_limit(cx.config.stream_node_max_entries),
        };
        match self.references {
            // Only ACKED itself can say the effect of a trim that leaves holes.
            Some(References::Respect) if self.goal.is_some() => cx.require(Dialect::Redis)?,
            Some(_) => cx.relays(Dialect::Redis),
            None => {}
        }
        let references = self.references.unwrap_or_default();
        Ok(self.goal.map(|goal| Trim { goal, is_approximate: self.is_approximate, limit, references }))
    }
}

/// A hundred blocks, so that an approximate trim never stalls the server.
fn default_limit(block_len: usize) -> usize {
    100 * if block_len == 0 { 100 } else { block_len.min(10_000) }
}

fn size(args: &mut Args, if_negative: &'static str) -> Result<usize, CommandError> {
    args.integer()?.try_into().map_err(|_| CommandError::Err(if_negative))
}

fn xtrim(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    const NO_GOAL: CommandError =
        CommandError::Err("syntax error, XTRIM must be called with a trimming strategy");
    let key = args.key()?;
    let mut options = TrimOptions::default();
    while let Some(word) = args.keyword() {
        if !options.read(&word, &mut args)? {
            return Err(CommandError::Syntax);
        }
    }
    options.check_limit_has_goal()?;
    options.goal.ok_or(NO_GOAL)?;
    let trim = options.finish(cx)?.ok_or(NO_GOAL)?;
    let count = cx.update(key, |stream: &mut Stream, scope| {
        let trimmed = stream.trim(&trim);
        if trimmed.count > 0 {
            log_trim(scope, key.bytes, stream, &trimmed);
            log_lost_references(scope, key.bytes, stream, &trimmed);
            scope.counts_as(trimmed.count);
        }
        Ok(Edit::changed_if(trimmed.count > 0, trimmed.count, TRIMMED))
    })?;
    Ok(reply.count(count.unwrap_or(0)))
}

pub fn log_trim(scope: &mut Scope, key: &[u8], stream: &Stream, trimmed: &Trimmed) {
    scope.log_as("XTRIM", |record| log_options(record.arg(key), stream, trimmed));
}

/// Adds the options of an exact trim that removes the same entries, wherever blocks end.
pub fn log_options(record: &mut Record, stream: &Stream, trimmed: &Trimmed) {
    // XDEL cannot stand in for a trim that leaves holes, as it moves the greatest deleted id.
    match trimmed.last_hole.map(Id::successor) {
        None => record.arg(b"MAXLEN").integer(stream.entries().len()),
        Some(Some(min_id)) => record.arg(b"ACKED").arg(b"MINID").arg(&min_id.text()),
        Some(None) => record.args(["ACKED", "MAXLEN", "0"]),
    };
}

pub fn log_lost_references(scope: &mut Scope, key: &[u8], stream: &Stream, trimmed: &Trimmed) {
    for (ids, (name, _)) in trimmed.acknowledged.iter().zip(stream.groups()) {
        log_acknowledged(scope, GroupName { key, name }, ids);
    }
}
