//! The right to answer a command. It is consumed, so a handler answers exactly once.

use super::writer::Writer;

pub struct Reply<'a>(&'a mut Writer);

/// Proof that a command was answered.
pub struct Replied(());

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(writer: &'a mut Writer) -> Self {
        Self(writer)
    }

    /// Writes a reply of any shape.
    #[inline(always)]
    pub fn with(self, write: impl FnOnce(&mut Writer)) -> Replied {
        write(self.0);
        Replied(())
    }

    /// The same, for work that may fail halfway. Dispatch then drops what was written.
    #[inline]
    pub fn try_with<E>(self, write: impl FnOnce(&mut Writer) -> Result<(), E>) -> Result<Replied, E> {
        write(self.0).map(Replied)
    }

    /// For the few commands that have no reply.
    pub fn nothing(self) -> Replied {
        Replied(())
    }

    #[inline]
    pub fn ok(self) -> Replied {
        self.status("OK")
    }

    #[inline]
    pub fn status(self, text: &str) -> Replied {
        self.with(|out| out.status(text))
    }

    #[inline]
    pub fn integer(self, number: i64) -> Replied {
        self.with(|out| out.integer(number))
    }

    #[inline]
    pub fn count(self, count: usize) -> Replied {
        self.with(|out| out.count(count))
    }

    /// 1 or 0.
    #[inline]
    pub fn flag(self, holds: bool) -> Replied {
        self.integer(holds.into())
    }

    #[inline]
    pub fn bulk(self, bytes: &[u8]) -> Replied {
        self.with(|out| out.bulk(bytes))
    }

    #[inline(always)]
    pub fn bulk_or_null(self, bytes: Option<&[u8]>) -> Replied {
        self.with(|out| out.bulk_or_null(bytes))
    }

    pub fn bulks(self, items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>) -> Replied {
        self.with(|out| out.bulks(items))
    }

    pub fn verbatim(self, text: &[u8]) -> Replied {
        self.with(|out| out.verbatim(text))
    }

    #[inline]
    pub fn null(self) -> Replied {
        self.with(Writer::null)
    }

    #[inline]
    pub fn null_array(self) -> Replied {
        self.with(Writer::null_array)
    }
}
