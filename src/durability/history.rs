//! How the saves, or the rewrites, have gone.

/// How long the server leaves it before it tries again of its own accord.
pub const RETRY_MS: i64 = 5000;

#[derive(Default)]
pub struct History {
    pub is_scheduled: bool,
    pub begun: u64,
    /// How many in a row.
    pub failures: u32,
    /// Of the last that ran in the background.
    pub last_took_ms: Option<i64>,
    last_begun_ms: i64,
}

impl History {
    pub fn begin(&mut self, now_ms: i64) {
        (self.is_scheduled, self.last_begun_ms) = (false, now_ms);
        self.begun += 1;
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// Whether the last attempt went well, or began at least `pause_ms` ago.
    pub fn may_try(&self, now_ms: i64, pause_ms: i64) -> bool {
        !self.is_failing() || now_ms - self.last_begun_ms >= pause_ms
    }
}
