//! A deterministic simulation: real nodes and their clients in one thread, on fake clocks, disks and a fake network.
//!
//! ```text
//!   run ── faults, failovers and checks
//!    ├── workload ── clients: random commands, a ledger of acknowledged writes, waiters
//!    └── world ── machines, each a `Node` with a disk and a clock, and the network
//! ```
//! `ZEST_SEEDS=7` replays a run and prints its events, and `ZEST_VERBOSE=1` adds its requests and replies.
//! `ZEST_SEEDS=0..1000` tries a range, for no longer than `ZEST_SECONDS` if that is set.

mod chance;
mod cluster;
mod long_commands;
#[allow(dead_code)]
#[path = "../server/support/notation.rs"]
mod notation;
mod quorum;
#[allow(dead_code)]
#[path = "../server/support/reply.rs"]
mod reply;
mod run;
mod scenarios;
mod workload;
mod world;

use std::ops::Range;
use std::time::Instant;
use std::{env, fmt, panic};

use reply::Reply;
use tracing::Level;
use tracing_subscriber::fmt::format::Writer;

const USUAL_SEEDS: Range<u64> = 0..3;

fn range_of_seeds(usual: Range<u64>) -> Range<u64> {
    env::var("ZEST_SEEDS").map_or(usual, |text| match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap_or(u64::MAX),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    })
}

/// Those that the environment asks for, as long as it allows.
fn seeds(usual: Range<u64>) -> impl Iterator<Item = u64> {
    let seconds = env::var("ZEST_SECONDS").map_or(u64::MAX, |text| text.parse().unwrap());
    let started = Instant::now();
    range_of_seeds(usual).take_while(move |_| started.elapsed().as_secs() < seconds)
}

#[test]
fn random_runs_keep_every_promise() {
    let range = range_of_seeds(USUAL_SEEDS);
    let _log = (range.end - range.start == 1).then(print_events);

    let (mut end, mut simulated_ms, mut writes, mut failed) = (0, 0, 0, Vec::new());
    for seed in seeds(USUAL_SEEDS) {
        match panic::catch_unwind(|| run::run(seed)) {
            Ok(run) => {
                (simulated_ms, writes) = (simulated_ms + run.simulated_ms, writes + run.acknowledged_writes)
            }
            Err(_) => {
                println!("To replay it: ZEST_SEEDS={seed} cargo test --test simulation random_runs");
                failed.push(seed);
            }
        }
        end = seed + 1;
    }
    println!(
        "Seeds {}..{end}: {} s simulated, {writes} writes acknowledged",
        range.start,
        simulated_ms / 1000
    );
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(run::run(USUAL_SEEDS.end), run::run(USUAL_SEEDS.end));
}

/// Prints the nodes' logs and the run's own, by simulated time, until the result is dropped.
fn print_events() -> impl Sized {
    let timer: fn(&mut Writer) -> fmt::Result = |out| write!(out, "{:>6}", world::now_ms());
    let level = if env::var_os("ZEST_VERBOSE").is_some() { Level::DEBUG } else { Level::INFO };
    let printer = tracing_subscriber::fmt().with_max_level(level).with_timer(timer).with_target(false);
    tracing::subscriber::set_default(printer.with_test_writer().finish())
}
