//! What calls have cost, for HOTKEYS and CLUSTER SLOT-STATS.

use std::time::Duration;

use crate::executor::Call;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    pub request_bytes: u64,
    pub reply_bytes: u64,
}

impl Cost {
    /// None for a call that is counted otherwise: a script counts whole, and a transaction as the calls that it makes.
    pub(super) fn of(
        Call { command, caller, .. }: Call,
        argv: &[&[u8]],
        time: Duration,
        reply_bytes: usize,
    ) -> Option<Self> {
        let header_bytes = |count: usize| count.checked_ilog10().unwrap_or(0) as usize + "*0\r\n".len();
        let word_bytes = argv.iter().map(|word| header_bytes(word.len()) + word.len() + "\r\n".len());
        let request_bytes = (header_bytes(argv.len()) + word_bytes.sum::<usize>()) as u64;
        let is_counted = !caller.is_script() && command.name != "exec";
        is_counted.then_some(Self { time, request_bytes, reply_bytes: reply_bytes as u64 })
    }

    pub fn bytes(self) -> u64 {
        self.request_bytes + self.reply_bytes
    }

    pub(super) fn add(&mut self, other: Self) {
        self.time += other.time;
        self.request_bytes += other.request_bytes;
        self.reply_bytes += other.reply_bytes;
    }
}
