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
                b"MATCH" => self.pattern = glob_unless_star(args.bytes()?)?,
                b"TYPE" if args.name == "scan" => self.type_name = Some(args.bytes()?),
                b"NOVALUES" if args.name == "hscan" => self.omits_values = true,
                b"NOVALUES" => return Err(CommandError::Err("NOVALUES option can only be used in HSCAN")),
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(())
    }

    /// Replies with one page. `fill` offers it names, and returns the next cursor.
    pub fn reply(&self, reply: Reply, fill: impl FnOnce(&mut Page) -> u64) -> Replied {
        let body = |out: &mut Writer| {
            let mut page = Page { pattern: self.pattern.as_ref(), out, len: 0 };
            (fill(&mut page), page.len)
        };
        reply.with(|out| {
            out.array(2);
            out.headed(body, |out, (cursor, len)| {
                out.bulk_integer(cursor);
                out.start(Aggregate::Array, len);
            });
        })
    }
}

/// The elements of one reply.
pub struct Page<'a> {
    pattern: Option<&'a Glob>,
    out: &'a mut Writer,
    len: usize,
}

impl Page<'_> {
    /// Adds a name if it matches the pattern, and returns whether it did.
    #[inline]
    pub fn offer(&mut self, name: &[u8]) -> bool {
        let is_match = self.pattern.is_none_or(|pattern| pattern.matches(name));
        if is_match {
            self.push(name);
        }
        is_match
    }

    /// Adds the value or score of the name that was just taken.
    #[inline]
    pub fn push(&mut self, element: &[u8]) {
        self.out.bulk(element);
        self.len += 1;
    }
}

/// A lone star matches every name, even the empty one, which as a pattern it would not.
pub fn glob_unless_star(pattern: &[u8]) -> Result<Option<Glob>, CommandError> {
    Ok((pattern != b"*").then(|| Glob::new(pattern)).transpose()?)
}
