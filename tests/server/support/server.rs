//! A server process on a free loopback port, with a folder of its own. Dropping it ends both.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::ops::Range;
use std::path::Path;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use tempfile::{NamedTempFile, TempDir};

use super::{Client, Reply, encode, wait_until};

const NO_PERSISTENCE: [&str; 4] = ["--save", "", "--appendonly", "no"];

/// Flags for a primary that starts a full sync at once.
pub const PROMPT: &[&str] = &["--repl-diskless-sync-delay", "0"];

/// Each test gets ports of its own, and none that the kernel gives to outgoing connections, so that a port stays
/// free until its server binds it, and through a restart.
pub fn free_port() -> u16 {
    const PORTS: Range<u32> = 12_100..20_000;
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || PORTS.start + (process::id() * 101 + TAKEN.fetch_add(1, Relaxed)) % PORTS.len() as u32;
    PORTS.map(|_| next() as u16).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A server that is yet to start, so that a test can put files in its folder first.
pub struct Launch {
    program: OsString,
    config: Option<OsString>,
    flags: Vec<String>,
    /// A shell command that sets the process up.
    setup: Option<String>,
    port: u16,
    dir: TempDir,
    log: NamedTempFile,
}

impl Launch {
    /// The server with nothing set but its address and folder.
    pub fn bare() -> Self {
        Self {
            program: env::var_os("ZEST_TEST_SERVER").unwrap_or(env!("CARGO_BIN_EXE_zest-server").into()),
            config: None,
            flags: env::var("ZEST_TEST_THREADS")
                .map_or(Vec::new(), |count| vec!["--io-threads".into(), count]),
            setup: None,
            port: free_port(),
            dir: TempDir::new().unwrap(),
            log: NamedTempFile::new().unwrap(),
        }
    }

    pub fn in_memory() -> Self {
        Self::bare().flags(&NO_PERSISTENCE)
    }

    /// The real Redis that `ZEST_TEST_REDIS` names, for tests that are ignored by default.
    pub fn redis() -> Self {
        Self::peer("ZEST_TEST_REDIS").expect("ZEST_TEST_REDIS is the path of a redis-server")
    }

    /// The server whose path is in an environment variable, if that is set.
    pub fn peer(variable: &str) -> Option<Self> {
        let mut launch = Self::bare();
        (launch.program, launch.flags) = (env::var_os(variable)?, Vec::new());
        Some(launch.flags(&NO_PERSISTENCE))
    }

    /// Adds flags, which override earlier ones.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.add_flags(flags);
        self
    }

    /// Starts it from a shell that has run `command`, such as `ulimit -n 100`.
    pub fn after(mut self, command: &str) -> Self {
        self.setup = Some(command.into());
        self
    }

    /// Writes `redis.conf` in the folder and starts from it.
    pub fn config(mut self, text: &str) -> Self {
        self.config = Some(self.dir().join("redis.conf").into());
        self.file("redis.conf", text)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        self
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// The error is the log of a server that exited with a failure.
    pub fn try_start(mut self) -> Result<Server, String> {
        loop {
            let mut server = Server { process: self.spawn(), launch: self };
            match server.await_ready() {
                Ok(()) => return Ok(server),
                // Another process took the port between its choice and its use.
                Err(_) if TcpListener::bind(("127.0.0.1", server.port())).is_err() => {
                    self = server.launch;
                    self.port = free_port();
                }
                Err(log) => return Err(log),
            }
        }
    }

    fn add_flags(&mut self, flags: &[&str]) {
        self.flags.extend(flags.iter().map(|&flag| flag.into()));
    }

    fn spawn(&self) -> Process {
        let log = || File::options().append(true).open(&self.log).unwrap();
        let mut command = Command::new(&self.program);
        if let Some(setup) = &self.setup {
            command = Command::new("sh");
            command.args(["-c", &format!("{setup} && exec \"$@\""), "sh"]).arg(&self.program);
        }
        command.args(&self.config).args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--dir"]);
        command.arg(self.dir()).args(&self.flags).current_dir(self.dir());
        Process(
            command
                .stdin(Stdio::null())
                .stdout(log())
                .stderr(log())
                .spawn()
                .expect("the server's program runs"),
        )
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(Some(status)) = self.0.try_wait()
            && thread::panicking()
        {
            eprintln!("the server had ended with {status}");
        }
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub struct Server {
    process: Process,
    launch: Launch,
}

impl Drop for Launch {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!(
                "the log of port {}:\n{}",
                self.port,
                fs::read_to_string(&self.log).unwrap_or_default()
            );
        }
    }
}

impl Server {
    /// A server that keeps nothing on disk.
    #[track_caller]
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// The same, with flags that may turn persistence back on.
    #[track_caller]
    pub fn with(flags: &[&str]) -> Self {
        Launch::in_memory().flags(flags).start()
    }

    pub fn port(&self) -> u16 {
        self.launch.port
    }

    pub fn dir(&self) -> &Path {
        self.launch.dir()
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// All that it has printed, over every restart.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.launch.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port()).expect("the server accepts a connection")
    }

    #[track_caller]
    pub fn resp3_client(&self) -> Client {
        let mut client = self.client();
        client.run("HELLO 3");
        client
    }

    /// Starts `launch` as a replica of this server, and waits until it is in sync.
    #[track_caller]
    pub fn replica(&self, launch: Launch) -> Self {
        let replica =
            launch.flags(PROMPT).flags(&["--replicaof", "127.0.0.1", &self.port().to_string()]).start();
        replica.wait_for_link();
        replica
    }

    #[track_caller]
    pub fn wait_for_link(&self) {
        wait_until("the link is up", || self.client().info("master_link_status") == "up");
    }

    /// A connection through a real client library.
    pub fn redis_connection(&self) -> redis::Connection {
        redis::Client::open(("127.0.0.1", self.port())).and_then(|client| client.get_connection()).unwrap()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status();
        assert!(kill.unwrap().success());
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the server exits", || self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap()
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        self.process.0.kill().and_then(|()| self.process.0.wait()).unwrap();
    }

    /// Kills it if it runs, and starts it again on the same port and folder.
    #[track_caller]
    pub fn restart(&mut self) {
        self.try_restart(&[]).unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
    }

    /// Restarts with more flags. The error is the log of a server that exited with a failure.
    pub fn try_restart(&mut self, flags: &[&str]) -> Result<(), String> {
        self.kill();
        self.launch.add_flags(flags);
        self.process = self.launch.spawn();
        self.await_ready()
    }

    fn await_ready(&mut self) -> Result<(), String> {
        let mut exit = None;
        wait_until("the server is ready", || {
            exit = self.process.0.try_wait().unwrap();
            exit.is_some() || self.answers()
        });
        let Some(status) = exit else { return Ok(()) };
        assert!(status.code().is_some_and(|code| code != 0), "the server ended with {status}");
        Err(self.log())
    }

    fn answers(&self) -> bool {
        let ping = Client::connect(self.port()).and_then(|mut client| {
            client.stream().get_mut().write_all(&encode(&["PING"]))?;
            Reply::read(client.stream())
        });
        ping.is_ok_and(|reply| reply != Reply::Closed && !reply.matches(&Reply::parse("-LOADING...")))
    }
}
