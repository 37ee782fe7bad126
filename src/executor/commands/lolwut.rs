//! LOLWUT, which names the version and draws nothing.

use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::REDIS_VERSION;
use crate::executor::handler::OnClients;
use crate::keyspace::ReadCtx;
use crate::resp::Reply;

pub const COMMANDS: &[Command<OnClients>] =
    &[Command::<OnClients>::new(Group::Server, "lolwut", AtLeast(1), Run::Read(lolwut))
        .docs("[VERSION version:int]", "Names the server's version.")
        .flags(&[Flags::FAST])];

fn lolwut(_: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.len() >= 2 && args.eat("VERSION") {
        args.integer()?;
    }
    Ok(reply
        .verbatim(format!("Zest {}, as Redis ver. {REDIS_VERSION}\n", env!("CARGO_PKG_VERSION")).as_bytes()))
}
