//! The commands that concern several parts at once.

mod config;
mod debug;
mod flush;
mod footprint;
mod hotkeys;
mod info;
mod memory;
mod migrate;
mod migration_targets;

pub(super) use info::Run;
pub(super) use migration_targets::MigrationTargets;

use super::{Node, shutdown};
use crate::command::{Answer, Args, Command};
use crate::executor::Call;
use crate::resp::Reply;

pub type Handler = fn(&mut Node, Call, Args, Reply) -> Answer;

pub const COMMANDS: &[&[Command<Handler>]] = &[
    config::COMMANDS,
    debug::COMMANDS,
    flush::COMMANDS,
    hotkeys::COMMANDS,
    info::COMMANDS,
    memory::COMMANDS,
    migrate::COMMANDS,
    shutdown::COMMANDS,
];
