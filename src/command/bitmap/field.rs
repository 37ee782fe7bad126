//! BITFIELD: a string as small integers.

use super::{BITS_SET, command, parse_offset};
use crate::command::Arity::AtLeast;
use crate::command::string::part::{byte_at, grow, max_len};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Key, ReadCtx, Scope, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::text::parse_integer;
use crate::value::PrefetchHint;
use crate::value::bitmap::{Field, Overflow};

pub const COMMANDS: &[Command] = &[
    command("bitfield", AtLeast(2), Run::Write(bitfield))
        .docs(
            "key [GET type offset:int | OVERFLOW <WRAP | SAT | FAIL> | SET type offset:int value:int | \
             INCRBY type offset:int increment:int]...",
            "Reads, writes and adds to integers of any width inside a string.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE.union(Access::VARIABLE_FLAGS))])
        .keys_by(keys_of_bitfield)
        .lookahead(first_field),
    command("bitfield_ro", AtLeast(2), Run::Read(bitfield_ro))
        .docs("key [GET type offset:int]...", "Reads integers of any width inside a string.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ)])
        .lookahead(first_field),
];

struct Step {
    field: Field,
    action: Action,
    overflow: Overflow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Get,
    Set(i64),
    Add(i64),
}

impl Step {
    /// Redis and Valkey saturate the lowest integers at the top of a field, by an overflow of their own.
    fn is_portable(&self) -> bool {
        self.overflow != Overflow::Saturate
            || !matches!(self.action, Action::Set(value) if value < i64::MIN / 2)
    }

    /// Returns whether the string changed.
    fn apply(&self, string: &mut [u8], out: &mut Writer) -> bool {
        let old = self.field.get(string);
        let wanted = match self.action {
            Action::Get => old.into(),
            Action::Set(value) if self.field.signed => value.into(),
            Action::Set(value) => value.cast_unsigned().into(),
            Action::Add(increment) => i128::from(old) + i128::from(increment),
        };
        let Some(new) = self.field.fit(wanted, self.overflow) else {
            out.null();
            return false;
        };
        out.integer(if matches!(self.action, Action::Set(_)) { old } else { new });
        if new != old {
            self.field.set(string, new);
        }
        new != old
    }
}

fn parse_steps(mut args: Args, max_len: usize) -> Result<Vec<Step>, CommandError> {
    let (mut steps, mut overflow) = (Vec::new(), Overflow::Wrap);
    while let Some(word) = args.keyword() {
        let (field, action) = match (&*word, args.len()) {
            (b"GET", 2..) => (parse_field(&mut args, max_len)?, Action::Get),
            (b"SET", 3..) => (parse_field(&mut args, max_len)?, Action::Set(args.integer()?)),
            (b"INCRBY", 3..) => (parse_field(&mut args, max_len)?, Action::Add(args.integer()?)),
            (b"OVERFLOW", 1..) => {
                overflow = parse_overflow(&mut args)?;
                continue;
            }
            _ => return Err(CommandError::Syntax),
        };
        steps.push(Step { field, action, overflow });
    }
    Ok(steps)
}

fn parse_overflow(args: &mut Args) -> Result<Overflow, CommandError> {
    match args.keyword().as_deref() {
        Some(b"WRAP") => Ok(Overflow::Wrap),
        Some(b"SAT") => Ok(Overflow::Saturate),
        Some(b"FAIL") => Ok(Overflow::Fail),
        _ => Err(CommandError::Err("Invalid OVERFLOW type specified")),
    }
}

fn parse_field(args: &mut Args, max_len: usize) -> Result<Field, CommandError> {
    const BAD_TYPE: &str =
        "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.";
    let (signed, width) = match args.bytes()?.split_first().map(|(sign, width)| (sign, parse_integer(width)))
    {
        Some((b'i', Some(width @ 1..=64))) => (true, width as u32),
        Some((b'u', Some(width @ 1..=63))) => (false, width as u32),
        _ => return Err(CommandError::Err(BAD_TYPE)),
    };
    let offset = match args.bytes()? {
        [b'#', index @ ..] => parse_offset(index, width, max_len)?,
        offset => parse_offset(offset, 1, max_len)?,
    };
    Ok(Field { offset, width, signed })
}

fn first_field<'a>(args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
    let words_before = if args.eat("OVERFLOW") { 2 } else { 1 };
    args.take(words_before)?;
    Ok(byte_at(parse_field(args, usize::MAX)?.offset / 8))
}

/// How long the string must be for the writes, if there are any.
fn written_len(steps: &[Step]) -> Option<usize> {
    steps.iter().filter(|step| step.action != Action::Get).map(|step| step.field.end_byte()).max()
}

fn keys_of_bitfield(argv: &[&[u8]]) -> Vec<(usize, Access)> {
    let mut args = Args::new("bitfield", argv);
    args.seek(2);
    let only_reads = parse_steps(args, usize::MAX).is_ok_and(|steps| written_len(&steps).is_none());
    vec![(1, if only_reads { Access::READ } else { Access::READ_CHANGE })]
}

fn bitfield(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, steps) = (args.key()?, parse_steps(args, max_len(cx))?);
    let Some(len) = written_len(&steps) else { return read(cx, key, &steps, reply) };
    let allowance = cx.allowance();
    cx.upsert(key, |string: &mut Vec<u8>, scope| {
        let (grew, mut changes) = (grow(string, len, allowance)?, 0);
        let replied = reply.with(|out| {
            out.array(steps.len());
            for step in &steps {
                changes += usize::from(step.apply(string, out) || (grew && step.action != Action::Get));
            }
        });
        if changes > 0 && !steps.iter().all(Step::is_portable) {
            log_written_bytes(scope, key, &steps, string);
        }
        scope.counts_as(changes);
        Ok(Edit::changed_if(changes > 0, replied, BITS_SET))
    })
}

fn log_written_bytes(scope: &mut Scope, key: Key, steps: &[Step], string: &[u8]) {
    for Step { field, .. } in steps.iter().filter(|step| step.action != Action::Get) {
        let start = field.offset / 8;
        scope.log_as("SETRANGE", |record| {
            _ = record.arg(key.bytes).integer(start).arg(&string[start..field.end_byte()])
        });
    }
}

fn bitfield_ro(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, steps) = (args.key()?, parse_steps(args, max_len(cx))?);
    if written_len(&steps).is_some() {
        return Err(CommandError::Err("BITFIELD_RO only supports the GET subcommand"));
    }
    read(cx, key, &steps, reply)
}

fn read(cx: &mut ReadCtx, key: Key, steps: &[Step], reply: Reply) -> Answer {
    let string = cx.get(key)?.unwrap_or_default();
    Ok(reply.with(|out| {
        out.array(steps.len());
        steps.iter().for_each(|step| out.integer(step.field.get(string)));
    }))
}
