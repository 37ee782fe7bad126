//! Where an AOF ends, as a snapshot records it: `SEQUENCE:SIZE;` for each file, in the order in which they load.

use std::fmt;
use std::str::FromStr;

/// Of two positions in one AOF, the later is the greater.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub Vec<(u32, u64)>);

impl Position {
    /// The earlier position at `offset` in the file with this index.
    pub fn cut(mut self, index: usize, offset: u64) -> Self {
        self.0.truncate(index + 1);
        self.0[index].1 = offset;
        self
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(sequence, size)| write!(out, "{sequence}:{size};"))
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let file = |text: &str| {
            let (sequence, size) = text.split_once(':')?;
            Some((sequence.parse().ok()?, size.parse().ok()?))
        };
        text.split_terminator(';').map(file).collect::<Option<_>>().map(Self).ok_or(())
    }
}
