//! MONITOR: every command that runs, as a line to the clients that asked for it.

use std::collections::BTreeSet;

use super::client::{Client, Origin};
use super::clients::{ClientId, Clients};
use super::dispatch::{Call, Caller};
use super::stats::Redacted;
use crate::command::Flags;
use crate::memory::Allowance;

#[derive(Default)]
pub struct Monitors(BTreeSet<ClientId>);

impl Monitors {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, client: &mut Client, id: ClientId) {
        client.is_monitor = true;
        self.0.insert(id);
    }

    pub fn remove(&mut self, client: &mut Client, id: ClientId) {
        client.is_monitor = false;
        self.0.remove(&id);
    }

    /// A script comes before its calls.
    #[cold]
    pub fn show_before(&self, call: Call, argv: &[&[u8]], clients: &mut Clients) {
        if call.command.flags.contains(Flags::SKIP_MONITOR) {
            self.show(call, argv, clients);
        }
    }

    /// Any other command is shown once it has run or begun to wait.
    #[cold]
    pub fn show_after(&self, call: Call, argv: &[&[u8]], clients: &mut Clients) {
        if !call.command.flags.contains(Flags::SKIP_MONITOR) && call.caller != Caller::Waiter {
            self.show(call, argv, clients);
        }
    }

    fn show(&self, Call { id, command, caller }: Call, argv: &[&[u8]], clients: &mut Clients) {
        let client = &clients[id];
        if command.flags.contains(Flags::ADMIN) || client.origin == Origin::Log {
            return;
        }
        // A byte may be shown as four.
        if Allowance::now().check(argv.iter().map(|word| 4 * word.len()).sum()).is_err() {
            let why = "there is no memory to show it a command";
            return self.0.iter().for_each(|&monitor| clients.drop_client(monitor, why));
        }
        let mut request = Redacted::new(client, command, argv, clients.time.unix_us());
        if caller.is_script() {
            request.source = "lua";
        }
        let line = request.monitor_line();
        self.0.iter().for_each(|&monitor| clients.deliver(monitor, |out| out.status(&line)));
    }
}
