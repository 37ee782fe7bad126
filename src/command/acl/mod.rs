//! ACL.

mod inspect;
mod users;

use super::{Command, Flags};

pub const COMMANDS: &[&[Command]] = &[users::COMMANDS, inspect::COMMANDS];

const FOR_ANYONE: &[Flags] = &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];
const FOR_ADMINS: &[Flags] = &[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];
