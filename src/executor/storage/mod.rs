use super::Executor;
use crate::config::Config;
use crate::resp::CommandError;

#[derive(Default)]
pub struct Storage {}

impl Storage {
    pub fn is_logging(&self) -> bool {
        false
    }
    pub(super) fn append(&mut self, _effects: &[u8], _config: &Config) -> std::io::Result<()> {
        Ok(())
    }
    #[inline]
    pub(super) fn check_writable(&self, _config: &Config) -> Result<(), CommandError> {
        Ok(())
    }
    pub(super) fn buffered_bytes(&self) -> usize {
        0
    }
}

impl Executor {
    pub fn open_storage(&mut self) -> Result<(), String> {
        if self.config.appendonly { Err("persistence is not available".into()) } else { Ok(()) }
    }
    /// `self.config` is the new one already.
    pub(super) fn reconfigure_storage(&mut self, _old: &Config) -> Result<(), String> {
        Ok(())
    }
    pub(super) fn tick_storage(&mut self) {}
    /// Runs inside FLUSHALL, whose own record is not in the journal yet.
    pub fn after_flush_all(&mut self) {}
    pub fn shut_down_on_signal(&mut self, _is_interrupt: bool) {
        self.is_shut_down = true;
    }
}
