//! Commands about connections.

mod client;
mod client_list;
mod fieldsets;
mod greeting;
mod lolwut;
mod modules;
mod routing;

pub(super) use client::own;
pub(super) use client_list::describe;
pub(super) use fieldsets::Fieldsets;
pub use modules::report_modules;
pub use routing::NO_CLUSTER;

use super::handler::{OnClients, OnExecutor};
use crate::command::Command;

pub const ON_CLIENTS: &[&[Command<OnClients>]] = &[
    client::ON_CLIENTS,
    client_list::ON_CLIENTS,
    greeting::ON_CLIENTS,
    lolwut::COMMANDS,
    modules::COMMANDS,
    routing::COMMANDS,
];
pub const ON_EXECUTOR: &[&[Command<OnExecutor>]] =
    &[client::ON_EXECUTOR, client_list::ON_EXECUTOR, fieldsets::COMMANDS, greeting::ON_EXECUTOR];
