//! LCS: what two strings have in common.

use super::command;
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::text::{Alignment, Match};
use crate::value::ValueRef;

pub const COMMANDS: &[Command] = &[command("lcs", AtLeast(3), Run::Read(lcs))
    .docs(
        "key1:key key2:key [LEN] [IDX] [MINMATCHLEN length:int] [WITHMATCHLEN]",
        "Returns the longest common subsequence of two strings, its length, or where its pieces lie.",
    )
    .keys(&[KeySpec::range(1, 1, 1, Access::READ)])];

#[derive(Default)]
struct Options {
    only_len: bool,
    places: bool,
    min_match_len: usize,
    with_match_len: bool,
}

impl Options {
    fn parse(mut args: Args) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match &*word {
                b"LEN" => options.only_len = true,
                b"IDX" => options.places = true,
                b"WITHMATCHLEN" => options.with_match_len = true,
                b"MINMATCHLEN" => options.min_match_len = args.integer()?.try_into().unwrap_or(0),
                _ => return Err(CommandError::Syntax),
            }
        }
        if options.only_len && options.places {
            return Err(CommandError::Err("If you want both the length and indexes, please just use IDX."));
        }
        Ok(options)
    }

    fn write_match(&self, out: &mut Writer, Match { starts, len }: Match) {
        out.array(2 + usize::from(self.with_match_len));
        for start in starts {
            out.array(2);
            out.count(start);
            out.count(start + len - 1);
        }
        if self.with_match_len {
            out.count(len);
        }
    }
}

fn lcs(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let max_bytes = cx.config.proto_max_bulk_len;
    let values = cx.values(&[args.key()?, args.key()?]);
    let (first, second, options) = (as_string(values[0])?, as_string(values[1])?, Options::parse(args)?);
    // Redis's limit, on a table of four bytes a cell. Here it bounds the time more than the memory.
    if (first.len() + 1).saturating_mul(second.len() + 1) > max_bytes / 4 {
        return Err(CommandError::Err(
            "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    let alignment = Alignment::new(first, second);
    if options.only_len {
        return Ok(reply.count(alignment.common_len()));
    }
    if !options.places {
        return Ok(reply.bulk(&alignment.common_bytes()));
    }
    Ok(reply.with(|out| {
        out.map(2);
        out.text("matches");
        out.counted(Aggregate::Array, |out| {
            let long_enough = alignment.matches().filter(|found| found.len >= options.min_match_len);
            long_enough.map(|found| options.write_match(out, found)).count()
        });
        out.text("len");
        out.count(alignment.common_len());
    }))
}

fn as_string(value: Option<ValueRef<'_>>) -> Result<&[u8], CommandError> {
    match value {
        None => Ok(b""),
        Some(ValueRef::String(string)) => Ok(string),
        Some(_) => Err(CommandError::Err("The specified keys must contain string values")),
    }
}
