//! SLOWLOG and LATENCY.

mod latency;
mod slowlog;

use crate::command::Command;
use crate::executor::handler::OnStats;

pub const COMMANDS: &[&[Command<OnStats>]] = &[latency::COMMANDS, slowlog::COMMANDS];
