//! What the executor needs of the server around it.

use std::task::Waker;

use super::{Executor, replication};
use crate::config::Config;
use crate::durability::disk::Ports;

pub trait Host {
    /// Gives the other connections a turn in the middle of long work. Cheap enough to call often.
    fn serve_meanwhile(&self, executor: &mut Executor);

    /// Has the server take a turn, from any thread.
    fn waker(&self) -> Waker;

    fn ports(&self) -> Ports;

    /// Hangs up on any call to a primary that is under way, and starts this one.
    fn call_primary(&self, call: Option<replication::Call>, config: &Config, now_ms: i64);

    /// Puts changed settings for sockets and the process into effect, or says why not.
    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result<(), String>;
}
