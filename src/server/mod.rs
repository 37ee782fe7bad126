//! Sockets, signals and timers around the executor, all on one thread.
//!
//! ```text
//!   tokio ── wakes ──▶ Bells ──▶ one turn: read every ready connection
//!                                          parse, prefetch and execute, client by client
//!                                          write the log, once
//!                                          send the replies
//! ```
//! tokio only says which sockets are ready. The sockets and their buffers belong to `Server`, not to
//! tasks, so that a long script or load can take turns too, while tokio cannot be re-entered.

mod bells;
mod clock;
mod connection;
mod dial;
pub mod disk;
pub mod fork;
mod listener;
mod network;
pub mod process;
mod readiness;
mod tasks;
mod tls;
mod transport;
mod turn;

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use crate::config::Config;
use crate::executor::{Executor, Host};
use crate::time::Time;
use bells::Token;
pub use clock::SystemClock;
use network::Server;

/// Serves until told to shut down. Fails with a one-line cause.
pub fn run(config: Config) -> Result<(), String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    // A turn bounds its own work, so tokio's budget would only hide ready sockets from it.
    runtime.map_err(|error| error.to_string())?.block_on(tokio::task::unconstrained(serve(config)))
}

async fn serve(config: Config) -> Result<(), String> {
    let server = Rc::new(Server::listen(&config)?);
    let mut executor = Executor::new(
        config,
        Rc::new(Time::new(Box::<SystemClock>::default())),
        Rc::clone(&server) as Rc<dyn Host>,
    )?;
    let aux = executor.open_storage()?;
    executor.start_replication(&aux);
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut arrivals = signal(kind).map_err(|error| error.to_string())?;
        let bell = server.bells.waker(Token::Signal(kind));
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() {
                bell.wake_by_ref();
            }
        });
    }
    server.announce_ready(&executor.config);

    let (mut timer, mut timer_ms) = (pin!(sleep(Duration::ZERO)), 0);
    loop {
        server.turn(&mut executor);
        if executor.is_shut_down {
            server.exit(&executor.config);
        }
        if server.bells.have_rung() || executor.has_unfinished_turn() {
            tokio::task::yield_now().await;
            continue;
        }
        if executor.next_duty_ms() != timer_ms || timer.is_elapsed() {
            timer_ms = executor.next_duty_ms();
            let wait_us = timer_ms.saturating_mul(1000) - (executor.time.monotonic_ns() / 1000) as i64;
            timer.as_mut().reset(Instant::now() + Duration::from_micros(wait_us.clamp(0, 1_000_000) as u64));
        }
        tokio::select! {
            biased;
            () = server.bells.rung() => {}
            () = &mut timer => {}
        }
    }
}
