//! Holding clients back, and letting them go on. Meanwhile the data stands still: nothing expires and nothing is
//! evicted.

use super::Executor;
use super::client::{Client, Origin};
use crate::command::Flags;

#[derive(Clone, Copy)]
pub struct Pause {
    pub until_ms: i64,
    pub is_writes_only: bool,
}

impl Executor {
    /// Whether writes wait: for CLIENT PAUSE, or until replicas have caught up for a failover or a shutdown.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.admission.pause.is_some() || self.admission.conditions.are_writes_held
    }

    pub fn is_paused_by_client(&self) -> bool {
        self.admission.pause.is_some()
    }

    /// Whether a request has to wait for the end of a pause, or of an interruption that cannot refuse it.
    #[inline(always)]
    pub(super) fn holds_back(&self, client: &Client, flags: Flags) -> bool {
        let may_write = flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE);
        match client.origin {
            Origin::User if !self.is_paused() || client.is_replica => false,
            Origin::User => may_write || self.admission.pause.is_some_and(|pause| !pause.is_writes_only),
            Origin::Primary => self.interruption().is_some() || (may_write && self.is_paused()),
            Origin::Log => false,
        }
    }

    /// A second pause only ever adds to the first.
    pub(super) fn pause(&mut self, new: Pause) {
        let old = self.admission.pause.unwrap_or(new);
        let (until_ms, is_writes_only) =
            (old.until_ms.max(new.until_ms), old.is_writes_only && new.is_writes_only);
        self.admission.pause = Some(Pause { until_ms, is_writes_only });
    }

    pub(super) fn unpause(&mut self) {
        self.admission.pause = None;
        self.clients.resume_postponed();
    }

    /// Ends a pause whose time is up, and lets those go on whom nothing holds back any more.
    #[inline]
    pub(super) fn check_pause(&mut self) {
        let is_over = |pause: Pause| pause.until_ms <= self.time.monotonic_ms();
        if self.admission.pause.is_some_and(is_over) || !self.is_paused() {
            self.unpause();
        }
    }
}
