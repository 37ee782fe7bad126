//! MONITOR: every command that runs, as a line to the clients that asked for it.

use std::collections::{BTreeSet, HashMap};

use super::Request;
use crate::command::{Command, Flags};
use crate::executor::{Caller, ClientId, Executor, Origin};

#[derive(Default)]
pub struct Monitors {
    clients: BTreeSet<ClientId>,
    /// The number of each client's last blocking request, which is shown once however often it is retried.
    last_blocking: HashMap<ClientId, u64>,
}

impl Monitors {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }
}

/// A command is shown once it has run. But a script comes before its calls, and a wait may never end.
pub(super) fn is_shown_first(command: &Command) -> bool {
    command.flags.intersects(Flags::SKIP_MONITOR | Flags::BLOCKING)
}

impl Executor {
    pub fn start_monitoring(&mut self, id: ClientId) {
        self.clients[id].is_monitor = true;
        self.stats.monitors.clients.insert(id);
    }

    pub(in crate::executor) fn stop_monitoring(&mut self, id: ClientId) {
        self.clients[id].is_monitor = false;
        self.stats.monitors.clients.remove(&id);
        self.stats.monitors.last_blocking.remove(&id);
    }

    #[cold]
    pub(super) fn show_to_monitors(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        caller: Caller,
    ) {
        let client = &self.clients[id];
        let is_retry = command.flags.contains(Flags::BLOCKING)
            && caller == Caller::Client
            && self.stats.monitors.last_blocking.insert(id, client.total_commands)
                == Some(client.total_commands);
        if is_retry || command.flags.contains(Flags::ADMIN) || client.origin == Origin::Log {
            return;
        }
        let mut request = Request::new(client, command, argv, self.time.unix_us());
        if caller == Caller::Script {
            request.source = "lua";
        }
        let line = request.monitor_line();
        for monitor in self.stats.monitors.clients.clone() {
            self.deliver(monitor, |out| out.status(&line));
        }
    }
}
