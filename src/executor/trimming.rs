//! Removing the keys of slots, a slice at a time.

use std::time::Duration;

use super::Executor;
use super::client::Origin;
use super::clients::ClientId;
use super::commands::NO_CLUSTER;
use super::dispatch::Call;
use super::handler::OnExecutor;
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::keyspace::{Dialect, SLOTS, Slots};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnExecutor>] =
    &[Command::<OnExecutor>::new(Group::Server, "trimslots", AtLeast(5), Run::Server(trimslots))
        .docs(
            "RANGES count:int <first:int last:int>...",
            "Deletes the keys of slots that this node does not serve.",
        )
        .flags(&[Flags::WRITE])
        .in_categories(&[Categories::KEYSPACE, Categories::DANGEROUS])];

const SLICE: Duration = Duration::from_micros(500);

fn trimslots(executor: &mut Executor, call: Call, args: Args, reply: Reply) -> Answer {
    let slots = executor.slots_to_trim(call.id, args)?;
    executor.writer(call).relays(Dialect::Redis);
    let mut left = executor.keyspace.databases()[0].count_in(&slots);
    while left > 0 {
        left -= executor.keyspace.trim_step(&slots);
    }
    Ok(reply.ok())
}

impl Executor {
    /// Removes keys of `slots` for a short while, if the data may change. Returns how many are left.
    pub fn trim(&mut self, slots: &Slots) -> usize {
        let (mut left, started_ns) = (self.keyspace.databases()[0].count_in(slots), self.time.read_ns());
        while left > 0 && self.may_change_data() {
            left -= self.own_unit(|executor| executor.keyspace.trim_step(slots));
            if self.time.since(started_ns) > SLICE {
                break;
            }
        }
        left
    }

    /// Does a slice of a TRIMSLOTS ahead of it. Returns whether it has to wait for more, while others have their turn.
    #[cold]
    pub(super) fn trim_ahead(&mut self, id: ClientId, argv: &[&[u8]]) -> bool {
        let client = &self.clients[id];
        let may_wait = client.origin != Origin::Log && client.transaction.is_none() && self.may_change_data();
        may_wait
            && self.slots_to_trim(id, Args::new("trimslots", argv)).is_ok_and(|slots| self.trim(&slots) > 0)
    }

    /// A Redis node's log or stream may have the command, whether or not this server is in a cluster.
    fn slots_to_trim(&self, id: ClientId, mut args: Args) -> Result<Slots, CommandError> {
        let is_user = self.clients[id].origin == Origin::User;
        let routes =
            is_user.then(|| self.router.as_ref().map(|it| &it.routes).ok_or(NO_CLUSTER)).transpose()?;
        if !args.eat("RANGES") {
            return Err(CommandError::Err("missing ranges argument"));
        }
        let count = args.integer()?;
        if !(1..=SLOTS as i64).contains(&count) || args.len() != 2 * count as usize {
            return Err(CommandError::Err("invalid number of ranges"));
        }
        let slots = args.slot_ranges()?;
        let Some(routes) = routes else { return Ok(slots) };
        match (
            slots.without(&routes.foreign).iter().next(),
            slots.shared_with(&routes.arriving).iter().next(),
        ) {
            (Some(slot), _) => {
                Err(CommandError::text(format_args!("ERR the slot {slot} is served by this node")))
            }
            (_, Some(slot)) => Err(CommandError::text(format_args!("ERR the slot {slot} is being imported"))),
            _ => Ok(slots),
        }
    }
}
