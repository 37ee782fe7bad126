//! Commands about the connection itself, and about the commands.

mod greeting;
mod introspection;
mod tips;

pub(super) use greeting::{client_label, client_name};

use super::Command;

pub const COMMANDS: &[&[Command]] = &[greeting::COMMANDS, introspection::COMMANDS];
