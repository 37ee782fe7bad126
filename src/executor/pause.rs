//! Holding clients back, and letting them go on.

use super::Executor;

/// While clients are paused the data stands still: nothing expires and nothing is evicted.
#[derive(Clone, Copy)]
pub struct Pause {
    pub until_ms: i64,
    pub is_writes_only: bool,
}

impl Executor {
    /// Whether writes wait: for CLIENT PAUSE, or until replicas have caught up for a failover or a shutdown.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pause.is_some() || self.is_failing_over() || self.is_shutting_down()
    }

    /// A second pause only ever adds to the first.
    pub fn pause_clients(&mut self, new: Pause) {
        let old = self.pause.unwrap_or(new);
        let (until_ms, is_writes_only) =
            (old.until_ms.max(new.until_ms), old.is_writes_only && new.is_writes_only);
        self.pause = Some(Pause { until_ms, is_writes_only });
    }

    pub fn unpause_clients(&mut self) {
        self.pause = None;
        self.resume_postponed();
    }

    pub(super) fn resume_postponed(&mut self) {
        for id in std::mem::take(&mut self.postponed) {
            self.clients.get_mut(id).into_iter().for_each(|client| client.is_postponed = false);
            self.clients.attend(id);
        }
    }
}
