//! The options that SET, MSETEX, GETEX and INCREX share.

use std::mem::discriminant;

use super::condition::Test;
use crate::command::keys::deadline::Unit;
use crate::command::{Args, Keyword};
use crate::keyspace::Expiry;
use crate::resp::CommandError;
use crate::text::parse_integer;

/// What is to become of a key's deadline. The amount is read last, as Redis reports its faults last.
#[derive(Clone, Copy)]
pub enum Lifetime<'a> {
    Keep,
    Persist,
    For(Unit, &'a [u8]),
}

impl<'a> Lifetime<'a> {
    /// Reads the option that `word` starts.
    pub fn parse(word: &Keyword, args: &mut Args<'a>) -> Result<Self, CommandError> {
        match &**word {
            b"KEEPTTL" => Ok(Self::Keep),
            b"PERSIST" => Ok(Self::Persist),
            _ => Ok(Self::For(Unit::named(word).ok_or(CommandError::Syntax)?, args.bytes()?)),
        }
    }

    #[inline]
    pub fn expiry(self, command: &'static str, now_ms: i64) -> Result<Expiry, CommandError> {
        match self {
            Self::Keep => Ok(Expiry::Keep),
            Self::Persist => Ok(Expiry::Never),
            Self::For(unit, amount) => {
                let amount = parse_integer(amount).ok_or(CommandError::NotInteger)?;
                let deadline_ms = unit.deadline_ms(amount, now_ms).filter(|_| amount > 0);
                deadline_ms.map(Expiry::AtMs).ok_or(CommandError::ExpireTime(command))
            }
        }
    }

    fn is_same_option(self, other: Self) -> bool {
        match (self, other) {
            (Self::For(unit, _), Self::For(other, _)) => unit == other,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grammar {
    Set,
    SetMany,
    Get,
}

#[derive(Default)]
pub struct Options<'a> {
    /// True for XX and false for NX.
    pub must_exist: Option<bool>,
    pub test: Option<(Test, &'a [u8])>,
    pub returns_old: bool,
    pub lifetime: Option<Lifetime<'a>>,
}

impl<'a> Options<'a> {
    /// An option may be repeated, but not contradicted.
    #[inline]
    pub fn parse(mut args: Args<'a>, grammar: Grammar) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            if !options.add(&word, &mut args, grammar)? {
                return Err(CommandError::Syntax);
            }
        }
        Ok(options)
    }

    /// Returns whether the option is allowed here.
    fn add(&mut self, word: &Keyword, args: &mut Args<'a>, grammar: Grammar) -> Result<bool, CommandError> {
        Ok(match (&**word, grammar) {
            (b"NX", Grammar::Set | Grammar::SetMany) => self.must_exist.replace(false) != Some(true),
            (b"XX", Grammar::Set | Grammar::SetMany) => self.must_exist.replace(true) != Some(false),
            (b"GET", Grammar::Set) => {
                self.returns_old = true;
                true
            }
            (b"KEEPTTL", Grammar::Get) | (b"PERSIST", Grammar::Set | Grammar::SetMany) => false,
            (_, Grammar::Set) if let Some(test) = Test::named(word) => {
                let earlier = self.test.replace((test, args.bytes()?));
                self.must_exist.is_none() && earlier.is_none_or(|(earlier, _)| earlier == test)
            }
            _ => {
                let lifetime = Lifetime::parse(word, args)?;
                self.lifetime.replace(lifetime).is_none_or(|earlier| earlier.is_same_option(lifetime))
            }
        })
    }

    /// The deadline of a key that gets a new value.
    #[inline]
    pub fn expiry(&self, command: &'static str, now_ms: i64) -> Result<Expiry, CommandError> {
        self.lifetime.unwrap_or(Lifetime::Persist).expiry(command, now_ms)
    }
}
