//! The cursor, the options and the reply that SCAN, SSCAN, HSCAN and ZSCAN share.

use super::Args;
use crate::resp::{Aggregate, CommandError, Replied, Reply, Writer};
use crate::text::Glob;

pub struct Scan<'a> {
    pub cursor: u64,
    pub count: usize,
    pattern: Option<Glob>,
    /// TYPE, for SCAN.
    pub type_name: Option<&'a [u8]>,
    /// NOVALUES, for HSCAN.
    pub omits_values: bool,
}

impl<'a> Scan<'a> {
    /// Takes the cursor. The options come later, since a missing key ends a scan before they are read.
    pub fn start(args: &mut Args) -> Result<Self, CommandError> {
        let parse = |text: &[u8]| str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok();
        let cursor = args.parsed(parse, CommandError::Err("invalid cursor"))?;
        Ok(Self { cursor, count: 10, pattern: None, type_name: None, omits_values: false })
    }

    pub fn read_options(&mut self, mut args: Args<'a>) -> Result<(), CommandError> {
        while let Some(word) = args.keyword() {
            match &*word {
                b"COUNT" => match args.integer()? {
                    count @ 1.. => self.count = count as usize,
                    _ => return Err(CommandError::Syntax),
                },
                b"MATCH" => self.pattern = glob_unless_star(args.bytes()?),
                b"TYPE" if args.name == "scan" => self.type_name = Some(args.bytes()?),
                b"NOVALUES" if args.name == "hscan" => self.omits_values = true,
                b"NOVALUES" => return Err(CommandError::Err("NOVALUES option can only be used in HSCAN")),
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
    }

    /// Replies with one page. `write` adds its elements, and returns how many, and the next cursor.
    pub fn reply(reply: Reply, write: impl FnOnce(&mut Writer) -> (usize, u64)) -> Replied {
        reply.with(|out| {
            out.array(2);
            out.headed(write, |out, (len, cursor)| {
                out.bulk_integer(cursor);
                out.start(Aggregate::Array, len);
            });
        })
    }
}

/// A lone star matches every name, even the empty one, which as a pattern it would not.
pub fn glob_unless_star(pattern: &[u8]) -> Option<Glob> {
    (pattern != b"*").then(|| Glob::new(pattern))
}
