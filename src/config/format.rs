//! The ways in which a setting's text maps to its field, with Redis's wording for each mistake.

use std::ffi::OsStr;
use std::fmt::{Display, Octal};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

/// Why a value was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("argument must be between {0} and {1} inclusive")]
    Range(i128, i128),
    #[error("argument(s) must be one of the following: {}", .0.join(", "))]
    Choice(&'static [&'static str]),
    #[error("not supported. {0}")]
    Unsupported(&'static str),
    #[error("{0}")]
    Because(&'static str),
}

pub(super) trait Format<T> {
    /// Leaves `field` as it was on an error.
    fn read(&self, text: &[u8], field: &mut T) -> Result<(), Invalid>;
    fn show(&self, field: &T) -> Vec<u8>;
}

/// A type that has one spelling, whichever setting holds it.
pub(super) trait Value: Sized {
    fn parse(text: &[u8]) -> Result<Self, Invalid>;
    fn render(&self) -> Vec<u8>;
}

/// The type's own spelling.
pub(super) struct Plain;

impl<T: Value> Format<T> for Plain {
    fn read(&self, text: &[u8], field: &mut T) -> Result<(), Invalid> {
        *field = T::parse(text)?;
        Ok(())
    }

    fn show(&self, field: &T) -> Vec<u8> {
        field.render()
    }
}

/// A list of values, one a word.
pub(super) struct Words;

impl<T: Value> Format<Vec<T>> for Words {
    fn read(&self, text: &[u8], field: &mut Vec<T>) -> Result<(), Invalid> {
        *field = words(text).into_iter().map(T::parse).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn show(&self, field: &Vec<T>) -> Vec<u8> {
        field.iter().map(T::render).collect::<Vec<_>>().join(&b' ')
    }
}

/// The largest value of a setting that Redis keeps in 32 bits.
pub(super) const INT: i128 = i32::MAX as i128;
/// The largest value of a setting that Redis keeps in 64 bits.
pub(super) const LONG: i128 = i64::MAX as i128;

/// A whole number between two bounds.
pub(super) struct Integer(pub i128, pub i128);

impl<T: TryFrom<i128> + Display> Format<T> for Integer {
    fn read(&self, text: &[u8], field: &mut T) -> Result<(), Invalid> {
        let value: i64 =
            number(text).ok_or(Invalid::Because("argument couldn't be parsed into an integer"))?;
        *field = within(value.into(), self.0, self.1)?;
        Ok(())
    }

    fn show(&self, field: &T) -> Vec<u8> {
        field.to_string().into_bytes()
    }
}

/// A whole number that is moved to the nearer bound if it lies outside.
pub(super) struct Clamped(pub u32, pub u32);

impl Format<u32> for Clamped {
    fn read(&self, text: &[u8], field: &mut u32) -> Result<(), Invalid> {
        Integer(0, INT).read(text, field)?;
        *field = (*field).clamp(self.0, self.1);
        Ok(())
    }

    fn show(&self, field: &u32) -> Vec<u8> {
        Integer(0, INT).show(field)
    }
}

/// A number above 0 and below 1.
pub(super) struct Fraction;

impl Format<f64> for Fraction {
    fn read(&self, text: &[u8], field: &mut f64) -> Result<(), Invalid> {
        let fraction = number(text).filter(|&fraction| fraction > 0.0 && fraction < 1.0);
        *field = fraction.ok_or(Invalid::Because("argument must be above 0 and below 1"))?;
        Ok(())
    }

    fn show(&self, field: &f64) -> Vec<u8> {
        field.to_string().into_bytes()
    }
}

/// A size between two bounds, with an optional unit: `1k` is 1000 bytes and `1kb` is 1024.
pub(super) struct Size(pub i128, pub i128);

impl Format<usize> for Size {
    fn read(&self, text: &[u8], field: &mut usize) -> Result<(), Invalid> {
        let bytes = size(text).ok_or(Invalid::Because("argument must be a memory value"))?;
        *field = within(bytes as i128, self.0, self.1)?;
        Ok(())
    }

    fn show(&self, field: &usize) -> Vec<u8> {
        field.to_string().into_bytes()
    }
}

/// File permission bits, in octal.
pub(super) struct Mode;

impl<T: TryFrom<i128> + Octal> Format<T> for Mode {
    fn read(&self, text: &[u8], field: &mut T) -> Result<(), Invalid> {
        let bits = str::from_utf8(text).ok().and_then(|digits| i128::from_str_radix(digits, 8).ok());
        *field = within(
            bits.ok_or(Invalid::Because("argument couldn't be parsed as an octal number"))?,
            0,
            0o777,
        )?;
        Ok(())
    }

    fn show(&self, field: &T) -> Vec<u8> {
        format!("{field:o}").into_bytes()
    }
}

/// A name within the data folder. Holds the complaint about anything else.
pub(super) struct FileName(pub &'static str);

impl Format<String> for FileName {
    fn read(&self, text: &[u8], field: &mut String) -> Result<(), Invalid> {
        if matches!(text, b"" | b"." | b"..") || text.iter().any(|byte| b"/\\\0".contains(byte)) {
            return Err(Invalid::Because(self.0));
        }
        Plain.read(text, field)
    }

    fn show(&self, field: &String) -> Vec<u8> {
        field.render()
    }
}

/// The same format, or else nothing at all.
pub(super) struct OrEmpty<F>(pub F);

impl<F: Format<String>> Format<String> for OrEmpty<F> {
    fn read(&self, text: &[u8], field: &mut String) -> Result<(), Invalid> {
        if text.is_empty() { Plain.read(text, field) } else { self.0.read(text, field) }
    }

    fn show(&self, field: &String) -> Vec<u8> {
        self.0.show(field)
    }
}

impl Value for bool {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        let choice = choose(text, &["no", "yes"]);
        choice.map(|index| index == 1).map_err(|_| Invalid::Because("argument must be 'yes' or 'no'"))
    }

    fn render(&self) -> Vec<u8> {
        if *self { "yes" } else { "no" }.into()
    }
}

impl Value for Vec<u8> {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        Ok(text.to_vec())
    }

    fn render(&self) -> Vec<u8> {
        self.clone()
    }
}

impl Value for String {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        String::from_utf8(text.to_vec()).map_err(|_| Invalid::Because("argument must be UTF-8 text"))
    }

    fn render(&self) -> Vec<u8> {
        self.clone().into_bytes()
    }
}

impl Value for PathBuf {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        Ok(OsStr::from_bytes(text).into())
    }

    fn render(&self) -> Vec<u8> {
        self.as_os_str().as_bytes().to_vec()
    }
}

/// The empty string is `None`.
impl<T: Value> Value for Option<T> {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        (!text.is_empty()).then(|| T::parse(text)).transpose()
    }

    fn render(&self) -> Vec<u8> {
        self.as_ref().map(T::render).unwrap_or_default()
    }
}

pub(super) fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect()
}

pub(super) fn number<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

pub(super) fn size(text: &[u8]) -> Option<usize> {
    let (digits, unit) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let scale = match unit.to_ascii_lowercase().as_slice() {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    number::<usize>(digits)?.checked_mul(scale)
}

/// The position of `text` among `names`, in any case.
pub(super) fn choose(text: &[u8], names: &'static [&'static str]) -> Result<usize, Invalid> {
    names.iter().position(|name| text.eq_ignore_ascii_case(name.as_bytes())).ok_or(Invalid::Choice(names))
}

fn within<T: TryFrom<i128>>(value: i128, min: i128, max: i128) -> Result<T, Invalid> {
    T::try_from(value).ok().filter(|_| (min..=max).contains(&value)).ok_or(Invalid::Range(min, max))
}
