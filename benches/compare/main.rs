//! Measures Zest beside Redis and Valkey on loopback, with cores for the servers and others for the load.
//!
//! ```text
//! cargo bench --bench compare -- --redis PATH --valkey PATH            # workloads.txt
//! cargo bench --bench compare -- --redis PATH --valkey PATH --sweep    # sweep/: every data command
//! cargo bench --bench compare -- --cluster [--redis PATH]              # cluster.txt
//! ```
//! It needs Linux, for `taskset` and `/proc`, and an otherwise idle machine.

mod chart;
mod link;
mod load;
mod measure;
mod plan;
mod report;
mod server;
mod sweep;
mod template;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use clap::{ArgMatches, arg, value_parser};
use zest::text::Glob;

use measure::Bench;
use plan::{Row, Section};
use report::Report;
use server::Program;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn arguments() -> ArgMatches {
    let path = || value_parser!(PathBuf);
    let about =
        "Measures Zest beside Redis and Valkey. A ratio above 1 means that Zest beats the better peer.";
    let command = clap::Command::new("compare").about(about).args([
        arg!(--redis <PATH> "A redis-server").value_parser(path()).required_unless_present_any(["valkey", "cluster"]),
        arg!(--valkey <PATH> "A valkey-server").value_parser(path()),
        arg!(--zest <PATH> "Another zest-server than the one just built").value_parser(path()),
        arg!(--sweep "Time every data command, briefly, and rank the rows"),
        arg!(--cluster "Run each server as a cluster of one. With no peer, Zest's rival is a standalone Zest"),
        arg!(--plan <FILE> "Rows of your own, in the form of workloads.txt").value_parser(path()),
        arg!(--only <GLOB> ... "Only the rows with this in their name, such as speed/z"),
        arg!(--depth <N> "Requests in flight on a connection; 1 is unpipelined")
            .value_parser(1..)
            .default_value("16"),
        arg!(--seconds <S> "The length of a round [default: 0.6, or 0.03 in a sweep]")
            .value_parser(value_parser!(f64)),
        arg!(--rounds <N> "A speed is the median of these [default: 5, or 3 in a sweep]").value_parser(1..),
        arg!(--runs <N> "Go through the plan so often, with new servers, and keep each row's median")
            .value_parser(1..)
            .default_value("1"),
        arg!(--logged "Turn on every server's append log"),
        arg!(--threads <N> "Every server's io-threads, and as many for the load")
            .value_parser(1..=128)
            .default_value("1"),
        arg!(--"server-core" <LIST> "One for each thread, such as 0-3").default_value("0"),
        arg!(--"client-core" <LIST>).default_value("1"),
        arg!(--out <DIR> "Where the table and the chart go")
            .value_parser(path())
            .default_value("target/compare"),
        // Cargo passes this to every bench.
        arg!(--bench).hide(true),
    ]);
    command.get_matches()
}

fn bench(arguments: &ArgMatches) -> Bench {
    let path = |name| arguments.get_one::<PathBuf>(name).cloned();
    let zest = path("zest").unwrap_or(env!("CARGO_BIN_EXE_zest-server").into());
    let core = arguments.get_one::<String>("server-core").unwrap();
    let threads = *arguments.get_one::<i64>("threads").unwrap() as usize;
    let is_node = arguments.get_flag("cluster");
    let program = |name, path, is_node| Program { name, path, cores: core.clone(), threads, is_node };
    let peers = [("Redis", path("redis")), ("Valkey", path("valkey"))].into_iter();
    let mut programs: Vec<_> = peers.filter_map(|(name, path)| Some(program(name, path?, is_node))).collect();
    if programs.is_empty() {
        programs.push(program("Standalone", zest.clone(), false));
    }
    programs.push(program("Zest", zest, is_node));
    let (seconds, rounds) = if arguments.get_flag("sweep") { (0.03, 3) } else { (0.6, 5) };
    Bench {
        programs,
        round: Duration::from_secs_f64(*arguments.get_one("seconds").unwrap_or(&seconds)),
        rounds: *arguments.get_one::<i64>("rounds").unwrap_or(&rounds) as usize,
        depth: *arguments.get_one::<i64>("depth").unwrap() as usize,
        is_logged: arguments.get_flag("logged"),
    }
}

fn sections(arguments: &ArgMatches) -> Result<Vec<Section>> {
    let mut sections = match arguments.get_one::<PathBuf>("plan") {
        Some(path) => plan::parse(&fs::read_to_string(path)?)?,
        None if arguments.get_flag("sweep") => plan::parse(sweep::PLAN)?,
        None if arguments.get_flag("cluster") => plan::parse(include_str!("cluster.txt"))?,
        None => plan::parse(include_str!("workloads.txt"))?,
    };
    if let Some(patterns) = arguments.get_many::<String>("only") {
        let globs = patterns.map(|pattern| Ok(Glob::new(format!("*{pattern}*").as_bytes())?));
        let globs = globs.collect::<Result<Vec<_>>>()?;
        let is_wanted = |row: &Row| globs.iter().any(|glob| glob.matches(row.label.as_bytes()));
        sections.iter_mut().for_each(|section| section.rows.retain(is_wanted));
    }
    Ok(sections)
}

fn run(arguments: &ArgMatches) -> Result<()> {
    let (bench, is_sweep) = (bench(arguments), arguments.get_flag("sweep"));
    let core = arguments.get_one::<String>("client-core").unwrap();
    let mut pin = Command::new("taskset");
    if !pin.args(["-pc", core, &std::process::id().to_string()]).stdout(Stdio::null()).status()?.success() {
        return Err(format!("cannot run on core {core}").into());
    }
    let mut report = Report::new(&bench.programs)?;
    let sections = sections(arguments)?;
    for section in (0..*arguments.get_one::<i64>("runs").unwrap()).flat_map(|_| &sections) {
        // A sweep's rows leave their data as they found it, so they share servers. Others start afresh.
        for rows in section.rows.chunks(if is_sweep { usize::MAX } else { 1 }) {
            bench.measure(section, rows, |row, figures| report.add(row, figures));
        }
    }
    report.finish(arguments.get_one::<PathBuf>("out").unwrap(), is_sweep)
}

fn main() -> ExitCode {
    run(&arguments())
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
