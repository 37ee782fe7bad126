//! How each kind of row is measured. The servers take turns, so that a drift of the machine hits all alike.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::Result;
use crate::link::Via;
use crate::load::{Load, Outcome};
use crate::plan::{Kind, Row, Section};
use crate::server::{Program, Server};
use crate::template::Generator;

const ONE_CYCLE: Load =
    Load { via: Via::Tcp, connections: 1, depth: 256, cycles: 1, duration: Duration::from_secs(600) };
/// Shorter waits than this are the scheduler's, and count as equal.
const SHORTEST_STALL: Duration = Duration::from_millis(8);

pub struct Bench {
    /// Zest comes last.
    pub programs: Vec<Program>,
    pub round: Duration,
    pub rounds: usize,
    pub depth: usize,
    pub is_logged: bool,
}

struct Subject {
    server: Server,
    empty_bytes: f64,
}

impl Bench {
    /// Runs `rows` on one set of servers, and reports each with a figure a program: NaN for a peer
    /// that lacks the command.
    pub fn measure(&self, section: &Section, rows: &[Row], mut report: impl FnMut(&Row, Result<Vec<f64>>)) {
        let subjects = self.programs.iter().map(|program| self.prepare(program, section, rows));
        match subjects.collect::<Result<Vec<_>>>() {
            Ok(mut subjects) => {
                sleep(Duration::from_secs(rows[0].settle_seconds));
                rows.iter().for_each(|row| report(row, self.figures(&mut subjects, row)));
            }
            Err(error) => rows.iter().for_each(|row| report(row, Err(error.to_string().into()))),
        }
    }

    fn prepare(&self, program: &Program, section: &Section, rows: &[Row]) -> Result<Subject> {
        let has = |kind| rows.iter().any(|row| row.kind == kind);
        // A server with a log would load that, not the snapshot.
        let is_logged = (self.is_logged && !has(Kind::Load)) || has(Kind::Replay);
        let mut server = Server::start(program, is_logged, rows.iter().any(|row| row.via == Via::Tls))?;
        let mut empty_bytes = server.resident_bytes()?;
        for script in &section.scripts {
            server.call::<()>(&["SCRIPT", "LOAD", script])?;
        }
        for (cycles, templates) in &section.fills {
            match server.run(&Load { cycles: *cycles, ..ONE_CYCLE }, templates) {
                // A peer that lacks a type has no figure for its memory either.
                Err(error) if program.name != "Zest" && is_lacking(&error.to_string()) => {
                    empty_bytes = f64::NAN
                }
                outcome => _ = outcome?,
            }
        }
        Ok(Subject { server, empty_bytes })
    }

    fn figures(&self, subjects: &mut [Subject], row: &Row) -> Result<Vec<f64>> {
        let time: fn(&mut Server, &Row) -> Result<Duration> = match row.kind {
            Kind::Speed => return self.speeds(subjects, row),
            Kind::Memory => {
                let grown = |subject: &Subject| Ok(subject.server.resident_bytes()? - subject.empty_bytes);
                return subjects
                    .iter()
                    .map(|subject| grown(subject).map(|bytes| bytes / row.elements as f64))
                    .collect();
            }
            Kind::Stall => longest_stall,
            Kind::Save => |server, _| save(server),
            Kind::Load => |server, _| save(server).and_then(|_| restart(server)),
            Kind::Replay => |server, _| restart(server),
            Kind::Sync => |server, _| full_sync(server),
        };
        subjects
            .iter_mut()
            .map(|subject| Ok(time(&mut subject.server, row)?.as_secs_f64() * 1000.0))
            .collect()
    }

    fn speeds(&self, subjects: &mut [Subject], row: &Row) -> Result<Vec<f64>> {
        let depth = row.depth.unwrap_or(self.depth);
        let load = Load {
            via: row.via,
            connections: row.connections,
            depth,
            cycles: u64::MAX,
            duration: self.round,
        };
        let mut outcomes: Vec<Vec<Outcome>> = subjects.iter().map(|_| Vec::new()).collect();
        let peers = subjects.len() - 1;
        for _ in 0..self.rounds {
            for (index, subject) in subjects.iter_mut().enumerate() {
                let requests = if index < peers { &row.peer_requests } else { &row.requests };
                match subject.server.run(&load, requests) {
                    Err(error) if index < peers && is_lacking(&error.to_string()) => {}
                    outcome => outcomes[index].push(outcome?),
                }
            }
        }
        let medians =
            |figure: fn(&Outcome) -> f64| outcomes.iter().map(move |own| median(own.iter().map(figure)));
        let sizes: Vec<_> = medians(|outcome| outcome.reply_bytes as f64 / outcome.requests as f64).collect();
        // Two bytes allow for a counter that has grown longer on one server.
        if sizes[peers] + 2.0 < 0.8 * sizes[..peers].iter().copied().fold(f64::NAN, f64::min) {
            return Err(format!("Zest's replies are shorter, so the work differs: {sizes:.0?} bytes").into());
        }
        Ok(medians(|outcome| outcome.requests as f64 / outcome.elapsed.as_secs_f64()).collect())
    }
}

fn is_lacking(error: &str) -> bool {
    ["ERR unknown command", "ERR syntax error"].iter().any(|text| error.contains(text))
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied().unwrap_or(f64::NAN)
}

fn longest_stall(server: &mut Server, row: &Row) -> Result<Duration> {
    let (mut bystander, endpoints) = (server.connection()?, &server.endpoints);
    thread::scope(|scope| {
        let run = || {
            ONE_CYCLE
                .run(endpoints, vec![Generator::new(&row.requests, 0)])
                .map_err(|error| error.to_string())
        };
        let (worker, start, mut longest) = (scope.spawn(run), Instant::now(), SHORTEST_STALL);
        // A server may leave work for after its reply.
        while !worker.is_finished() || start.elapsed() < Duration::from_millis(500) {
            let sent = Instant::now();
            redis::cmd("PING").exec(&mut bystander)?;
            longest = longest.max(sent.elapsed());
        }
        worker.join().expect("the load generator does not panic")?;
        Ok(longest)
    })
}

fn save(server: &Server) -> Result<Duration> {
    let start = Instant::now();
    server.call::<()>(&["SAVE"]).map(|()| start.elapsed())
}

fn restart(server: &mut Server) -> Result<Duration> {
    let keys = server.call(&["DBSIZE"])?;
    let elapsed = server.restart()?;
    expect_keys(server, keys).map(|()| elapsed)
}

/// The replica shares the primary's core, so this is the work of both sides.
fn full_sync(primary: &Server) -> Result<Duration> {
    let mut replica = Server::start(&primary.program, false, false)?;
    let start = Instant::now();
    replica.call::<()>(&["REPLICAOF", "127.0.0.1", &primary.endpoints.port.to_string()])?;
    replica.wait_until(|replica| {
        replica
            .call::<String>(&["INFO", "replication"])
            .is_ok_and(|info| info.contains("master_link_status:up"))
    })?;
    let elapsed = start.elapsed();
    expect_keys(&replica, primary.call(&["DBSIZE"])?).map(|()| elapsed)
}

fn expect_keys(server: &Server, expected: u64) -> Result<()> {
    match server.call::<u64>(&["DBSIZE"])? {
        keys if keys == expected => Ok(()),
        keys => Err(format!("{} has {keys} keys of {expected}", server.program.name).into()),
    }
}
