//! Runs a node on the real machine: sockets, TLS, signals, timers, threads, fork, the disk and the clocks.
//!
//! ```text
//!   the executor's thread                                      other threads and processes
//!
//!   tokio ── wakes ──▶ ready queue ──▶ one turn:               io-N         read, parse and send for clients
//!                          ▲             read what is ready    background   fsync, rename, unlink
//!                          │             Node::step            reclaim      free large values
//!                          └── wake ──   send the replies      huge-pages   join full pages
//!                                        accept                dial         a replica's handshake and load
//!                                                              sync         read a child's snapshot for replicas
//!                                                              long         run long commands
//!                                                              (a child)    write a snapshot
//! ```
//! tokio only says which sockets are ready. The sockets belong to `Server`, not to tasks, so that a long script
//! or load can take turns too, while tokio cannot be re-entered.

mod bus;
mod check;
mod clock;
mod config_files;
mod dial;
pub mod disk;
mod fork;
mod listener;
mod network;
mod outbound;
mod platform;
pub mod process;
mod readiness;
mod ready;
mod resolver;
mod signals;
mod snapshot_pipe;
mod table;
mod tasks;
mod threads;
mod tls;
mod transport;
mod turn;
mod workers;

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

pub use check::check;
pub use config_files::ConfigFiles;
use network::Server;
use tokio::time::{Instant, sleep};

use crate::config::Config;
use crate::node::Node;

/// Serves until told to shut down. Fails with a one-line cause.
pub fn run(config: Config) -> Result<(), String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    // A turn bounds its own work, so tokio's budget would only hide ready sockets from it.
    runtime.map_err(|error| error.to_string())?.block_on(tokio::task::unconstrained(serve(config)))
}

async fn serve(config: Config) -> Result<(), String> {
    crate::memory::count_locally();
    let server = Rc::new(Server::listen(&config)?);
    let mut node = Node::new(config, platform::environment(server.clone(), server.waker()))?;
    node.start()?;
    server.announce_ready(node.config());

    let (mut timer, mut timer_ms) = (pin!(sleep(Duration::ZERO)), 0);
    loop {
        server.turn(&mut node);
        let Some(step_ms) = node.next_step_ms().filter(|_| server.ready.is_empty()) else {
            tokio::task::yield_now().await;
            continue;
        };
        if step_ms != timer_ms || timer.is_elapsed() {
            timer_ms = step_ms;
            let wait_us = timer_ms.saturating_mul(1000) - (node.time().monotonic_ns() / 1000) as i64;
            timer.as_mut().reset(Instant::now() + Duration::from_micros(wait_us.clamp(0, 1_000_000) as u64));
        }
        tokio::select! {
            biased;
            () = server.ready.wait() => {}
            () = &mut timer => {}
        }
    }
}
