//! Arguments for the families that the general ones would not suit.

mod array;
mod json;
mod sketch;
mod sorted_set;

use zest::command::syntax::Argument;
use zest::command::{Command, Group};

/// None leaves the argument to the general rules.
pub fn of_family(command: &Command, argument: &Argument) -> Option<Vec<u8>> {
    let word = match command.group {
        Group::Array => array::word,
        Group::Json => json::word,
        Group::SortedSet => sorted_set::word,
        Group::Bloom | Group::Cuckoo | Group::CountMin | Group::TopK | Group::TDigest => sketch::word,
        _ => return None,
    };
    word(command.name, &argument.name)
}
