//! The four ways in which commands give a deadline, and the conditions on changing one. Keys and members
//! share them.

use crate::command::Keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Milliseconds,
    UnixSeconds,
    UnixMilliseconds,
}

impl Unit {
    /// EX, PX, EXAT or PXAT.
    pub fn named(word: &Keyword) -> Option<Self> {
        match &**word {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Milliseconds),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMilliseconds),
            _ => None,
        }
    }

    /// None if it overflows.
    pub fn deadline_ms(self, amount: i64, now_ms: i64) -> Option<i64> {
        amount.checked_mul(self.scale())?.checked_add(self.origin_ms(now_ms))
    }

    pub fn scale(self) -> i64 {
        if matches!(self, Self::Seconds | Self::UnixSeconds) { 1000 } else { 1 }
    }

    pub fn origin_ms(self, now_ms: i64) -> i64 {
        if matches!(self, Self::Seconds | Self::Milliseconds) { now_ms } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Nx,
    Xx,
    Gt,
    Lt,
}

impl Condition {
    pub fn named(word: &Keyword) -> Option<Self> {
        match &**word {
            b"NX" => Some(Self::Nx),
            b"XX" => Some(Self::Xx),
            b"GT" => Some(Self::Gt),
            b"LT" => Some(Self::Lt),
            _ => None,
        }
    }

    /// No deadline counts as an infinite one.
    pub fn allows(self, current_ms: Option<i64>, new_ms: i64) -> bool {
        match self {
            Self::Nx => current_ms.is_none(),
            Self::Xx => current_ms.is_some(),
            Self::Gt => current_ms.is_some_and(|current_ms| new_ms > current_ms),
            Self::Lt => current_ms.is_none_or(|current_ms| new_ms < current_ms),
        }
    }
}
