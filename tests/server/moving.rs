//! Takes the steps of `docs/moving.md` from the page, and runs them there and back while a client writes.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, fs};

use crate::support::{Client, Launch, Reply, Server, encode, wait_until, words};

const MOVING: &str = include_str!("../../docs/moving.md");
const PERSISTENCE: &str = include_str!("../../docs/persistence.md");

const PASSWORD: &str = "sesame";
const CONFIG: &str = "requirepass sesame\nrepl-diskless-sync-delay 0\n";
/// Only Redis starts out with this user.
const WRITER: &str = "user app on >apple ~ledger:* +sadd (~other:* +get)\n";

/// The shell blocks of one section.
fn steps(page: &'static str, heading: &str) -> Vec<&'static str> {
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A step that waits in vain is ended, with all that it has started.
fn bash(script: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["120", "bash", "-ec", script]).stdin(Stdio::null());
    command
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&text));
}

fn restore(snapshot: &Path, stopped: &Server) {
    let recipe = steps(PERSISTENCE, "Backup and restore")[0];
    run(bash(recipe).env("SNAPSHOT", snapshot).current_dir(stopped.dir()));
}

/// Logs in, and waits until the data is loaded.
fn admin(server: &Server) -> Client {
    let mut client = server.client();
    client.run(&format!("AUTH {PASSWORD}"));
    client.wait_for("PING", "+PONG");
    client
}

fn redis_and_zest(more_for_redis: &str) -> [Server; 2] {
    [Launch::redis().config(&[CONFIG, WRITER, more_for_redis].concat()), Launch::bare().config(CONFIG)]
        .map(Launch::start)
}

/// The ports of a move. The page's own example addresses are never used.
#[derive(Clone, Copy)]
struct Move {
    old: u16,
    new: u16,
    sentinel: u16,
}

impl Move {
    fn new(old: &Server, new: &Server) -> Self {
        Self { old: old.port(), new: new.port(), sentinel: 0 }
    }

    fn command(self, heading: &str, index: usize) -> Command {
        let mut command =
            bash(&[steps(MOVING, "Before you start")[1], steps(MOVING, heading)[index]].concat());
        for (name, port) in [("OLD", self.old), ("NEW", self.new), ("SENTINEL", self.sentinel)] {
            command.env(format!("{name}_HOST"), "127.0.0.1").env(format!("{name}_PORT"), port.to_string());
        }
        // redis-cli lies beside the server.
        let programs = PathBuf::from(env::var_os("ZEST_TEST_REDIS").unwrap()).with_file_name("");
        command.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        command.env("GROUP", "main").env("REDISCLI_AUTH", PASSWORD).current_dir(env!("CARGO_MANIFEST_DIR"));
        command
    }

    #[track_caller]
    fn run(self, heading: &str, index: usize) {
        run(&mut self.command(heading, index));
    }
}

/// A client that adds one number after another, and keeps to one server for as long as that takes them.
struct Writer {
    progress: Arc<Progress>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Writer {
    const KEYS: usize = 50;
    const MOST_TRIES: usize = 200_000;

    fn start(first_number: usize, ports: Vec<u16>) -> Self {
        let progress = Arc::new(Progress { acknowledged: first_number.into(), ..Progress::default() });
        let shared = progress.clone();
        let write = move || {
            let (mut ports, mut client) = (ports.into_iter().cycle(), None);
            for _ in (0..Self::MOST_TRIES).take_while(|_| !shared.is_stopped.load(SeqCst)) {
                let number = shared.acknowledged.load(SeqCst);
                client = client.or_else(|| Self::log_in(ports.next()?)).and_then(|mut client| {
                    let reply = ask(&mut client, &format!("SADD ledger:{} {number}", number % Self::KEYS));
                    matches!(reply, Ok(Reply::Integer(_))).then_some(client)
                });
                shared.acknowledged.fetch_add(client.is_some().into(), SeqCst);
                thread::sleep(Duration::from_millis(1));
            }
        };
        let writer = Self { progress, thread: Some(thread::spawn(write)) };
        writer.wait_for_more();
        writer
    }

    fn log_in(port: u16) -> Option<Client> {
        let mut client = Client::connect(port).ok()?;
        ask(&mut client, "AUTH app apple").ok().map(|_| client)
    }

    fn wait_for_more(&self) {
        let goal = self.progress.acknowledged.load(SeqCst) + 100;
        wait_until("writes are acknowledged", || self.progress.acknowledged.load(SeqCst) >= goal);
    }

    /// Returns how many numbers have been acknowledged.
    fn stop(&mut self) -> usize {
        self.progress.is_stopped.store(true, SeqCst);
        self.thread.take().map(JoinHandle::join);
        self.progress.acknowledged.load(SeqCst)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn ask(client: &mut Client, command: &str) -> io::Result<Reply> {
    client.stream().get_mut().write_all(&encode(&words(command)))?;
    Reply::read(client.stream())
}

#[track_caller]
fn assert_primary_with(acknowledged: usize, server: &Server) {
    let mut client = admin(server);
    assert_eq!(client.info("role"), "master");
    let members = client.run(&format!("SUNION ledger:{{0..{}}}", Writer::KEYS)).texts();
    let kept: HashSet<usize> = members.iter().map(|number| number.parse().unwrap()).collect();
    assert_eq!((0..acknowledged).find(|number| !kept.contains(number)), None, "a write is lost");
}

/// Runs `steps` from Redis to Zest and then back, under load. Zest is killed and restarted after each.
fn there_and_back([redis, zest]: &mut [Server; 2], mut steps: impl FnMut(Move)) {
    let mut acknowledged = 0;
    for is_to_zest in [true, false] {
        let way = if is_to_zest { Move::new(redis, zest) } else { Move::new(zest, redis) };
        let mut writer = Writer::start(acknowledged, vec![way.old, way.new]);
        way.run("Passwords and users", 0);
        steps(way);
        writer.wait_for_more();
        acknowledged = writer.stop();
        zest.restart();
        assert_primary_with(acknowledged, if is_to_zest { zest } else { redis });
    }
    assert_eq!(admin(zest).info("role"), "slave");
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn a_live_server_hands_over_and_takes_back() {
    there_and_back(&mut redis_and_zest(""), |way| {
        way.run("From a live server", 0);
        way.run("From a live server", 1);
    });
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn sentinel_promotes_the_chosen_server() {
    let mut servers = redis_and_zest("");
    let port = servers[0].port();
    let follow = format!("{CONFIG}masterauth {PASSWORD}\nreplicaof 127.0.0.1 {port}\n");
    let _other_replica = Launch::redis().config(&follow).start();
    let watch = format!(
        "requirepass {PASSWORD}\nsentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main {PASSWORD}\n\
         sentinel down-after-milliseconds main 600000\n"
    );
    let sentinel = Launch::redis().config(&watch).flags(&["--sentinel"]).start();
    // Sentinel is to notice things soon, and to take no stall of the machine for a fault.
    let tune = |periods: &str| admin(&sentinel).run(&format!("SENTINEL DEBUG {periods}"));
    tune("TILT-TRIGGER 600000 PUBLISH-PERIOD 600000 PING-PERIOD 2000");
    there_and_back(&mut servers, |way| {
        let way = Move { sentinel: sentinel.port(), ..way };
        tune("INFO-PERIOD 100");
        way.run("From a live server", 0);
        way.run("Under Sentinel", 0);
        tune("INFO-PERIOD 600000");
        way.run("Under Sentinel", 1);
    });
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn a_snapshot_moves_there_and_back() {
    let [mut old, mut new] = redis_and_zest("");
    let mut acknowledged = 0;
    Move::new(&old, &new).run("Passwords and users", 0);
    for _ in ["there", "back"] {
        new.kill();
        let mut writer = Writer::start(acknowledged, vec![old.port()]);
        Move::new(&old, &new).run("With a stop", 0);
        acknowledged = writer.stop();
        assert!(old.wait_for_exit().success());
        restore(&old.dir().join("dump.rdb"), &new);
        new.restart();
        assert_primary_with(acknowledged, &new);
        (old, new) = (new, old);
    }
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn keys_are_copied_from_a_service_that_forbids_replication_and_back() {
    let forbidden =
        ["psync", "sync", "replicaof", "failover", "config", "migrate", "save", "bgsave", "debug"];
    let [mut old, mut new] =
        redis_and_zest(&forbidden.map(|name| format!("rename-command {name} \"\"\n")).concat());
    admin(&new).run("ACL SETUSER app on >apple ~* +sadd");
    let mut acknowledged = 0;
    for _ in ["there", "back"] {
        admin(&new).transcript("FLUSHALL \n FUNCTION FLUSH");
        let mut source = admin(&old);
        source.transcript(
            r##"
            FUNCTION LOAD REPLACE "#!lua name=lib\nredis.register_function('one', function() return 1 end)"
            SELECT 3
            MSET "bulk{1..1500} 1" doomed 1
            SET "\xff\r\n" "\x00\r\n" EX 9000
            DEL jobs
            XADD jobs 1-1 a b
            XGROUP CREATE jobs group 0
            "##,
        );
        let mut writer = Writer::start(acknowledged, vec![old.port()]);
        let mut command = Move::new(&old, &new).command("From a managed service", 0);
        let mut copier = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(copier.stdout.take().unwrap()).lines();
        assert!(lines.next().unwrap().unwrap().starts_with("Caught up"));
        source
            .transcript("DEL doomed \n XREADGROUP GROUP group ann STREAMS jobs > \n SELECT 5 \n SET late 1");
        writer.wait_for_more();
        acknowledged = writer.stop();
        writeln!(copier.stdin.as_ref().unwrap()).unwrap();
        assert!(copier.wait().unwrap().success());

        assert_primary_with(acknowledged, &new);
        let mut target = admin(&new);
        target.transcript(
            r#"
            FCALL one 0          -> :1
            SELECT 5
            GETDEL late          -> 1
            SELECT 3
            DBSIZE               -> :1502
            XACK jobs group 1-1  -> :1
            GET "\xff\r\n"       -> "\x00\r\n"
            PERSIST "\xff\r\n"   -> :1
            "#,
        );
        (old, new) = (new, old);
    }
}

#[test]
fn a_backup_is_restored_again_and_again() {
    let (mut server, backup) = (Launch::bare().start(), tempfile::NamedTempFile::new().unwrap());
    server.client().transcript("SET state saved \n SAVE");
    fs::rename(server.dir().join("dump.rdb"), &backup).unwrap();
    for _ in 0..3 {
        server.client().run("SET state spoilt");
        server.kill();
        restore(backup.path(), &server);
        server.restart();
        server.client().check("GET state", "saved");
    }
}
