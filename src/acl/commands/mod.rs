//! The ACL command.

mod inspect;
mod users;

use super::{Acl, Login};
use crate::command::{Answer, Args, Command, Flags, Names};
use crate::resp::Reply;

pub type Handler = fn(&mut Acl, Asker, Args, Reply) -> Answer;

/// Who asks, and by what names it knows commands.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub login: &'a Login,
    pub names: &'a Names,
}

pub const COMMANDS: &[&[Command<Handler>]] = &[users::COMMANDS, inspect::COMMANDS];

const FOR_ANYONE: &[Flags] = &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];
const FOR_ADMINS: &[Flags] = &[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];
