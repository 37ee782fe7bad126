//! What every socket test stands on: a server process, a client, and a notation for exact replies.
//!
//! ```text
//! let server = Server::start();
//! server.client().transcript("
//!     ZADD board 1 ann 2 bob           -> :2
//!     ZRANGE board 0 -1 WITHSCORES     -> [ann 1 bob 2]
//!     GET board                        -> -WRONGTYPE...
//! ");
//! ```
//!
//! Set `ZEST_TEST_SERVER` to the path of another server, such as `redis-server`, to try the tests on it.

mod client;
mod notation;
mod reply;
mod server;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use client::{Client, encode, words};
pub use reply::Reply;
pub use server::{Launch, PROMPT, Server, free_port};

/// Long enough for a debug build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(30);

/// Polls `condition`, and fails the test if it never holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Runs [`Client::transcript`] on a fresh server.
#[track_caller]
pub fn transcript(lines: &str) {
    Server::start().client().transcript(lines);
}
