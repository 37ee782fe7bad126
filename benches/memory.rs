//! Sweeps memory over the shapes that data can have, beside Redis and Valkey.
//!
//! ```text
//! cargo bench --bench memory -- --peer path/to/redis-server --peer path/to/valkey-server
//! ```
//! Each cell loads a few megabytes of keys of one shape, and reads how much `used_memory` they hold. That is exact
//! enough for so little data, and counts the allocator's rounding, but not its free pages.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;
use std::{fmt, thread};

use clap::{arg, value_parser};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use redis::{Cmd, Connection, InfoDict, Pipeline, cmd};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Both sides of where each encoding ends, and sizes between.
const COUNTS: [usize; 10] = [1, 5, 32, 128, 129, 512, 513, 2000, 20_000, 1_000_000];
const LENGTHS: [Length; 11] = {
    use Length::{Digits, Fixed, UpTo};
    [
        Digits(10),
        Fixed(1),
        Fixed(16),
        Fixed(64),
        Fixed(65),
        Fixed(300),
        Fixed(1000),
        Fixed(4096),
        UpTo(64),
        UpTo(300),
        UpTo(4096),
    ]
};
/// A cell has as many keys as make about this much data, and is left out if one key is far larger.
const CELL_BYTES: usize = 1 << 20;
const MOST_CELL_BYTES: usize = 24 << 20;
const ELEMENTS_A_COMMAND: usize = 100;
const LOWEST_GOOD_RATIO: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    String,
    ExpiringString,
    List,
    Set,
    SortedSet,
    Stream,
    /// Hashes with the same names.
    Record,
    /// Hashes with names of their own.
    Map,
    ExpiringRecord,
    ExpiringMap,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [String, ExpiringString, List, Set, SortedSet, Stream, Record, Map, ExpiringRecord, ExpiringMap]
};

/// Of a value, or of a member.
#[derive(Clone, Copy, Debug)]
enum Length {
    Digits(u32),
    Fixed(usize),
    UpTo(usize),
}

impl Length {
    fn mean(self) -> usize {
        match self {
            Self::Digits(digits) => digits as usize,
            Self::Fixed(len) => len,
            Self::UpTo(most) => most / 2,
        }
    }

    fn draw(self, rng: &mut SmallRng) -> Vec<u8> {
        let len = match self {
            Self::Digits(digits) => {
                return rng
                    .random_range(10_u64.pow(digits - 1)..2 * 10_u64.pow(digits - 1))
                    .to_string()
                    .into();
            }
            Self::Fixed(len) => len,
            Self::UpTo(most) => rng.random_range(1..=most),
        };
        let mut bytes = vec![b'x'; len];
        rng.fill(&mut bytes[..len.min(8)]);
        bytes
    }
}

#[derive(Clone, Copy)]
struct Cell {
    kind: Kind,
    count: usize,
    length: Length,
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{:?}/{}/{:?}", self.kind, self.count, self.length))
    }
}

impl Cell {
    fn all() -> impl Iterator<Item = Self> {
        let of_kind = |kind| {
            COUNTS.into_iter().flat_map(move |count| LENGTHS.map(|length| Self { kind, count, length }))
        };
        KINDS.into_iter().flat_map(of_kind).filter(|cell| match (cell.kind, cell.length) {
            (Kind::String | Kind::ExpiringString, _) => cell.count == 1,
            // There are only so many distinct members of one byte.
            (Kind::Set | Kind::SortedSet, Length::Fixed(1)) => cell.count <= 32,
            _ => cell.count * cell.length.mean() <= MOST_CELL_BYTES,
        })
    }

    fn keys(self) -> usize {
        CELL_BYTES.div_ceil(64 + self.count * (self.length.mean() + 8))
    }

    fn commands(self) -> impl Iterator<Item = Cmd> {
        let (mut rng, step) =
            (SmallRng::seed_from_u64(1), if self.kind == Kind::Stream { 1 } else { ELEMENTS_A_COMMAND });
        let starts = (0..self.keys())
            .flat_map(move |key| (0..self.count).step_by(step).map(move |start| (key, start)));
        starts.map(move |(key, start)| self.command(key, start..self.count.min(start + step), &mut rng))
    }

    fn command(self, key: usize, elements: std::ops::Range<usize>, rng: &mut SmallRng) -> Cmd {
        let head = match self.kind {
            Kind::String => format!("SET key:{key}"),
            Kind::ExpiringString => format!("SETEX key:{key} 86400"),
            Kind::List => format!("RPUSH key:{key}"),
            Kind::Set => format!("SADD key:{key}"),
            Kind::SortedSet => format!("ZADD key:{key}"),
            Kind::Stream => format!("XADD key:{key} * field"),
            Kind::Record | Kind::Map => format!("HSET key:{key}"),
            Kind::ExpiringRecord | Kind::ExpiringMap => {
                format!("HSETEX key:{key} EX 86400 FIELDS {}", elements.len())
            }
        };
        let mut command = Cmd::new();
        head.split(' ').for_each(|word| _ = command.arg(word));
        for index in elements {
            match self.kind {
                Kind::SortedSet => _ = command.arg(rng.random_range(0..1_000_000)),
                Kind::Record | Kind::ExpiringRecord => _ = command.arg(format!("field{index}")),
                Kind::Map | Kind::ExpiringMap => _ = command.arg(format!("id:{:08x}", rng.random::<u32>())),
                _ => {}
            }
            command.arg(self.length.draw(rng));
        }
        command
    }
}

/// Dropping it ends the process.
struct Server {
    process: Child,
    client: redis::Client,
    _dir: TempDir,
}

impl Server {
    fn start(path: &Path) -> Result<Self> {
        let (dir, port) =
            (TempDir::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port());
        let client = redis::Client::open(("127.0.0.1", port))?;
        let mut command = Command::new(path);
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
            "--appendonly",
            "no",
        ]);
        command.args(["--slowlog-log-slower-than", "-1", "--dir"]).arg(dir.path());
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, client, _dir: dir })
    }

    fn connect(&self) -> Result<Connection> {
        let attempt =
            |_| self.client.get_connection().inspect_err(|_| thread::sleep(Duration::from_millis(10))).ok();
        Ok((0..500).find_map(attempt).ok_or("a server does not answer")?)
    }

    /// Read once the connection that did the work has gone, with its buffers.
    fn used_bytes(&self) -> Result<f64> {
        let mut connection = self.connect()?;
        loop {
            let info: InfoDict = cmd("INFO").arg(&["clients", "memory"]).query(&mut connection)?;
            if info.get("connected_clients") == Some(1) {
                return Ok(info.get("used_memory").ok_or("INFO has no used_memory")?);
            }
        }
    }

    fn bytes_for(&self, batches: &[Pipeline]) -> Result<f64> {
        let mut connection = self.connect()?;
        batches.iter().try_for_each(|batch| batch.exec(&mut connection))?;
        drop(connection);
        let full = self.used_bytes()?;
        cmd("FLUSHALL").arg("SYNC").exec(&mut self.connect()?)?;
        Ok(full - self.used_bytes()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Returns the cell's ratio to the better peer, and its line of the table. Zest is the last of `servers`.
fn measure(cell: Cell, servers: &[Server]) -> Result<(f64, String)> {
    let mut batches: Vec<Pipeline> = Vec::new();
    for (index, command) in cell.commands().enumerate() {
        batches.resize_with(index / 256 + 1, Pipeline::new);
        batches[index / 256].add_command(command);
    }
    let each = |server: &Server| Ok(server.bytes_for(&batches)? / (cell.keys() * cell.count) as f64);
    let figures = servers.iter().map(each).collect::<Result<Vec<_>>>()?;
    let (own, peers) = figures.split_last().expect("Zest is always measured");
    let ratio = peers.iter().map(|peer| peer / own).fold(f64::INFINITY, f64::min);
    let columns: String = figures.iter().map(|bytes| format!(" {bytes:8.1} |")).collect();
    Ok((ratio, format!("| {cell:36} |{columns} {ratio:.2}x |")))
}

fn main() -> Result<ExitCode> {
    let path = || value_parser!(PathBuf);
    let arguments = clap::Command::new("memory")
        .about(
            "Prints the bytes for each element, in each peer and in Zest, and the ratio to the better peer.",
        )
        .args([
            arg!(--peer <PATH> ... "A redis-server or a valkey-server").value_parser(path()).required(true),
            arg!(--zest <PATH>).value_parser(path()).default_value(env!("CARGO_BIN_EXE_zest-server")),
            arg!(--only <TEXT> ... "Only the cells with this in their name, such as Set/129/")
                .default_value(""),
            arg!(--most <COUNT> "Only the cells with no more elements a key")
                .value_parser(value_parser!(usize)),
            // Cargo passes this to every bench.
            arg!(--bench).hide(true),
        ])
        .get_matches();
    let paths = ["peer", "zest"].into_iter().flat_map(|name| arguments.get_many::<PathBuf>(name)).flatten();
    let servers = paths.map(|path| Server::start(path)).collect::<Result<Vec<_>>>()?;
    let is_wanted = |cell: &Cell| {
        arguments.get_one("most").is_none_or(|&most| cell.count <= most)
            && arguments
                .get_many::<String>("only")
                .into_iter()
                .flatten()
                .any(|text| cell.to_string().contains(text))
    };
    let mut lines = Vec::new();
    for cell in Cell::all().filter(is_wanted) {
        lines.push(measure(cell, &servers).inspect(|(_, line)| println!("{line}"))?);
    }
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    let behind = lines.partition_point(|&(ratio, _)| ratio < LOWEST_GOOD_RATIO);
    println!("\n{behind} of {} cells are over 10% behind the better peer. The worst:", lines.len());
    lines.iter().take(behind.max(10)).for_each(|(_, line)| println!("{line}"));
    Ok(if behind == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
