//! What dispatch calls around each command.

use super::{Request, Timer};
use crate::command::{Command, Flags};
use crate::executor::{Caller, ClientId, Executor};

impl Executor {
    #[inline]
    pub(in crate::executor) fn begin_batch(&mut self) {
        self.stats.calls.begin_batch();
    }

    #[inline]
    pub(in crate::executor) fn begin_call(
        &mut self,
        _id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        _caller: Caller,
    ) -> Timer {
        let is_small = argv.len() <= 6 && argv[argv.len() - 1].len() < 4096;
        self.stats.calls.begin(
            command.id,
            is_small && command.flags.intersects(Flags::FAST | Flags::LIGHT),
            &self.config,
        )
    }

    /// Not called for a command that blocks, until it is served.
    #[inline]
    pub(in crate::executor) fn end_call(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        _caller: Caller,
        timer: Timer,
        reply_bytes: usize,
    ) {
        if let Some(took) = self.stats.calls.end(timer, reply_bytes, &self.config)
            && !command.flags.contains(Flags::SKIP_SLOWLOG)
        {
            let client = &self.clients[id];
            let request = Request {
                command: command.name,
                words: argv.to_vec(),
                now_us: self.now_us as u64,
                db: client.db,
                source: &client.peer.address,
                client_name: client.name.as_bytes(),
            };
            self.stats.record_slow(&request, took, command.flags.contains(Flags::FAST), &self.config);
        }
    }

    /// Counts a blocked command that timed out or was unblocked.
    pub(in crate::executor) fn end_unserved_call(&mut self, command: &Command, has_failed: bool) {
        let timer = self.stats.calls.begin(command.id, false, &self.config);
        self.stats.calls.end(timer, 0, &self.config);
        if has_failed {
            self.stats.calls.fail(command.id);
        }
    }

    pub(in crate::executor) fn stop_monitoring(&mut self, id: ClientId) {
        self.clients[id].is_monitor = false;
    }
}
