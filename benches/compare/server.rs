//! One server under measurement, pinned to its cores, with a scratch folder. Dropping it ends both.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use tempfile::TempDir;

use crate::Result;
use crate::link::{Endpoints, free_port};
use crate::load::{Load, Outcome};
use crate::template::{Generator, Template};

#[derive(Clone)]
pub struct Program {
    pub name: &'static str,
    pub path: PathBuf,
    /// A list, as `taskset` takes it.
    pub cores: String,
    pub threads: usize,
    /// It is the one node of a cluster.
    pub is_node: bool,
}

impl Program {
    pub fn version(&self) -> Result<String> {
        let output = Command::new(&self.path).arg("--version").output();
        let output = output.map_err(|error| format!("{}: {error}", self.path.display()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        // Zest first names the Redis that it stands in for.
        let own = text.split_once("Zest").map_or(&*text, |(_, own)| own);
        let version = own.split([' ', '=', '\n']).find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Ok(format!("{} {}", self.name, version.unwrap_or_default()))
    }
}

pub struct Server {
    pub program: Program,
    pub endpoints: Endpoints,
    command: Command,
    process: Child,
    dir: TempDir,
    runs: u64,
}

impl Server {
    pub fn start(program: &Program, is_logged: bool, wants_tls: bool) -> Result<Self> {
        let dir = TempDir::new()?;
        let (endpoints, log) =
            (Endpoints::new(dir.path(), wants_tls)?, File::create(dir.path().join("log"))?);
        let mut command = Command::new("taskset");
        command
            .args(["-c", &program.cores])
            .arg(&program.path)
            .args(&endpoints.flags)
            .arg("--dir")
            .arg(dir.path());
        command.args(["--save", "", "--appendonly", if is_logged { "yes" } else { "no" }]);
        command.args(["--io-threads", &program.threads.to_string()]);
        command.args(["--auto-aof-rewrite-percentage", "0", "--repl-diskless-sync-delay", "0"]);
        if program.is_node {
            command.args(["--cluster-enabled", "yes", "--cluster-port", &free_port()?.to_string()]);
        }
        let process = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        let mut server = Self { program: program.clone(), endpoints, command, process, dir, runs: 0 };
        server.wait_until_ready()?;
        if program.is_node {
            server.call::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"])?;
            server.wait_until(|server| server.call::<bool>(&["EXISTS", "any"]).is_ok())?;
        }
        Ok(server)
    }

    /// Shuts it down, and returns how long it then takes to serve again.
    pub fn restart(&mut self) -> Result<Duration> {
        // A server that obeys hangs up without a reply.
        self.call::<()>(&["SHUTDOWN", "NOSAVE"]).ok();
        self.process.wait()?;
        let start = Instant::now();
        self.process = self.command.spawn()?;
        self.wait_until_ready().map(|()| start.elapsed())
    }

    pub fn connection(&self) -> Result<redis::Connection> {
        Ok(redis::Client::open(("127.0.0.1", self.endpoints.port))?.get_connection()?)
    }

    pub fn call<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        Ok(redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connection()?)?)
    }

    pub fn run(&mut self, load: &Load, templates: &[Template]) -> Result<Outcome> {
        let generator = |_| {
            self.runs += 1;
            Generator::new(templates, self.runs)
        };
        let outcome = load
            .run(&self.endpoints, (0..self.program.threads.min(load.connections)).map(generator).collect());
        outcome.map_err(|error| format!("{}: {error}", self.program.name).into())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes = status.split_whitespace().skip_while(|&word| word != "VmRSS:").nth(1);
        Ok(kilobytes.ok_or("the server has ended")?.parse::<f64>()? * 1024.0)
    }

    pub fn wait_until(&mut self, condition: impl Fn(&Self) -> bool) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !condition(self) {
            if self.process.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(self.dir.path().join("log"))?;
                return Err(
                    format!("{}: {}", self.program.name, log.lines().last().unwrap_or("no answer")).into()
                );
            }
            sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        self.wait_until(|server| server.call::<u64>(&["DBSIZE"]).is_ok())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
