//! Where a request has its keys, and what the command does with them.

use bitflags::bitflags;

use crate::text::parse_integer;

bitflags! {
    /// With the names that COMMAND gives.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        /// It shows what is stored, which takes permission to read.
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        const NOT_KEY = 1 << 8;
        const INCOMPLETE = 1 << 9;
        const VARIABLE_FLAGS = 1 << 10;
    }
}

impl Access {
    pub const READ: Self = Self::RO.union(Self::ACCESS);
    pub const ADD: Self = Self::RW.union(Self::INSERT);
    pub const CHANGE: Self = Self::RW.union(Self::UPDATE);
    pub const REMOVE: Self = Self::RW.union(Self::DELETE);
    pub const READ_CHANGE: Self = Self::CHANGE.union(Self::ACCESS);
    pub const READ_REMOVE: Self = Self::REMOVE.union(Self::ACCESS);
    pub const OVERWRITE: Self = Self::OW.union(Self::UPDATE);
    pub const CREATE: Self = Self::OW.union(Self::INSERT);
}

#[derive(Clone, Copy)]
pub enum Begin {
    Index(usize),
    /// After a keyword, looked for from an index on, or backwards from a negative one.
    After(&'static str, isize),
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Find {
    /// `last` counts from the first key, or if negative from the end. A `share` of 2 takes half of the rest.
    Range {
        last: isize,
        step: usize,
        share: usize,
    },
    /// A count, then that many keys.
    Counted {
        step: usize,
    },
    Unknown,
}

#[derive(Clone, Copy)]
pub struct KeySpec {
    pub begin: Begin,
    pub find: Find,
    pub access: Access,
}

impl KeySpec {
    pub const fn at(index: usize, access: Access) -> Self {
        Self::range(index, 0, 1, access)
    }

    /// Every argument from `index` on.
    pub const fn from(index: usize, access: Access) -> Self {
        Self::range(index, -1, 1, access)
    }

    pub const fn range(index: usize, last: isize, step: usize, access: Access) -> Self {
        Self { begin: Begin::Index(index), find: Find::Range { last, step, share: 0 }, access }
    }

    /// `index` is that of the count.
    pub const fn counted(index: usize, access: Access) -> Self {
        Self { begin: Begin::Index(index), find: Find::Counted { step: 1 }, access }
    }

    /// Whether the first, last and step of COMMAND INFO can describe it.
    pub fn is_fixed(&self) -> bool {
        matches!((self.begin, self.find), (Begin::Index(_), Find::Range { .. }))
    }

    /// The position of its key, if it has just the one, always there.
    #[inline]
    pub fn lone_position(&self) -> Option<usize> {
        if let (Begin::Index(position), Find::Range { last: 0, .. }) = (self.begin, self.find) {
            Some(position)
        } else {
            None
        }
    }

    /// None at all if the request is malformed.
    #[inline]
    pub fn positions(&self, argv: &[&[u8]]) -> impl Iterator<Item = usize> + use<> {
        let (first, end, step) =
            self.span(argv).filter(|&(_, end, _)| end <= argv.len()).unwrap_or((0, 0, 1));
        (first..end).step_by(step)
    }

    #[inline]
    fn span(&self, argv: &[&[u8]]) -> Option<(usize, usize, usize)> {
        let first = match self.begin {
            Begin::Index(index) => index,
            Begin::After(keyword, from) => {
                let is_keyword = |&index: &usize| argv[index].eq_ignore_ascii_case(keyword.as_bytes());
                1 + match usize::try_from(from) {
                    Ok(from) => (from..argv.len()).find(is_keyword)?,
                    Err(_) => (1..=argv.len().checked_add_signed(from)?).rfind(is_keyword)?,
                }
            }
            Begin::Unknown => return None,
        };
        match self.find {
            Find::Range { last: last @ 0.., step, .. } => Some((first, first + last as usize + 1, step)),
            Find::Range { last, step, share } => {
                let end = first + argv.len().checked_sub(first)? / share.max(1);
                Some((first, end.checked_add_signed(last + 1)?, step))
            }
            Find::Counted { step } => {
                let count = usize::try_from(parse_integer(argv.get(first)?)?).ok()?;
                Some((first + 1, count.checked_mul(step)?.checked_add(first + 1)?, step))
            }
            Find::Unknown => None,
        }
    }
}
