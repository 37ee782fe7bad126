//! Floats of fewer bits, which Redis has for arrays.
//!
//! Such a float is kept as the shortest decimal that stands for it, which is how it prints.

use super::{Builder, Error, Fragment, Item, Kind, Number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Half,
    Brain,
    Single,
    Double,
}

impl Precision {
    /// The shortest decimal that rounds as `float` does, or `None` if it is out of range.
    pub fn shorten(self, float: f64) -> Option<f64> {
        let rounded = self.round(float)?;
        match self {
            Self::Double => Some(rounded),
            Self::Single => zmij::Buffer::new().format_finite(rounded as f32).parse().ok(),
            _ if rounded.fract() == 0.0 => Some(rounded),
            _ => (0..17)
                .filter_map(|digits| format!("{rounded:.digits$e}").parse().ok())
                .find(|&decimal| self.round(decimal) == Some(rounded)),
        }
    }

    fn round(self, float: f64) -> Option<f64> {
        let (fraction_bits, max_exponent) = match self {
            Self::Half => (10, 15),
            Self::Brain => (7, 127),
            Self::Single => (23, 127),
            Self::Double => return float.is_finite().then_some(float),
        };
        let exponent = (float.abs().to_bits() >> 52) as i32 - 1023;
        let unit = 2f64.powi(exponent.max(1 - max_exponent) - fraction_bits);
        Some((float / unit).round_ties_even() * unit)
            .filter(|float| float.abs() < 2f64.powi(max_exponent + 1))
    }

    /// Rounds each array of numbers that has a float in it.
    pub fn narrow(self, value: &Fragment) -> Result<Fragment, Error> {
        let mut builder = Builder::with_capacity(value.size());
        self.narrow_into(value.item(), &mut builder).map(|()| builder.finish())
    }

    fn narrow_into(self, item: Item, builder: &mut Builder) -> Result<(), Error> {
        if !item.is_container() {
            builder.item(item);
            return Ok(());
        }
        let is_vector = item.kind() == Kind::Array
            && item.children().all(|(_, element)| matches!(element.kind(), Kind::Integer | Kind::Float))
            && item.children().any(|(_, element)| element.kind() == Kind::Float);
        let container = builder.open(item.kind());
        for (name, child) in item.children() {
            if item.kind() == Kind::Object {
                builder.string(name);
            }
            match child.number().filter(|_| is_vector) {
                Some(number) => {
                    builder.number(Number::Float(self.shorten(number.to_float()).ok_or(Error::Precision)?))
                }
                None => self.narrow_into(child, builder)?,
            }
        }
        builder.close(container);
        Ok(())
    }
}
