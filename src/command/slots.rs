//! Hash slots as arguments.

use std::ops::RangeInclusive;

use super::Args;
use crate::keyspace::{SLOTS, Slot, Slots};
use crate::resp::CommandError;

impl Args<'_> {
    pub fn slot(&mut self) -> Result<Slot, CommandError> {
        self.integer_in(0..SLOTS as i64, "Invalid or out of range slot").map(|slot| slot as Slot)
    }

    pub fn slot_range(&mut self) -> Result<RangeInclusive<Slot>, CommandError> {
        match (self.slot()?, self.slot()?) {
            (first, last) if first <= last => Ok(first..=last),
            (first, last) => Err(CommandError::text(format_args!(
                "ERR start slot number {first} is greater than end slot number {last}"
            ))),
        }
    }

    /// All that is left, as one or more ranges that do not overlap.
    pub fn slot_ranges(&mut self) -> Result<Slots, CommandError> {
        if self.is_empty() || !self.len().is_multiple_of(2) {
            return Err(CommandError::Arity(self.name));
        }
        let mut slots = Slots::default();
        while !self.is_empty() {
            if let Some(slot) = self.slot_range()?.find(|&slot| !slots.insert(slot)) {
                return Err(CommandError::text(format_args!("ERR Slot {slot} specified multiple times")));
            }
        }
        Ok(slots)
    }
}
