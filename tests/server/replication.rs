//! Zest as primary and as replica.

use std::io::{BufRead, Read, Write};
use std::net::TcpListener;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Launch, PROMPT, Reply, Server, encode, wait_until};

fn pair() -> (Server, Server) {
    let primary = Server::with(PROMPT);
    let replica = primary.replica(Launch::in_memory());
    (primary, replica)
}

fn syncs(primary: &Server) -> [String; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| primary.client().info(field))
}

/// Writes whose effects depend on chance, on the clock and on the order.
fn churn(client: &mut Client, step: usize) {
    let commands = [
        format!("SADD s {step}a {step}b {step}c"),
        "SPOP s".into(),
        format!("SET timed {step} EX 1000"),
        "MULTI".into(),
        "INCRBYFLOAT float 0.1".into(),
        "SELECT 3".into(),
        format!("RPUSH list {step}"),
        "SELECT 0".into(),
        format!("ZINCRBY z 1 {}", step % 300),
        "EXEC".into(),
        "XADD stream * f v".into(),
    ];
    client.pipeline(commands.iter().cycle().take(10 * commands.len()));
}

fn contents(server: &Server) -> Vec<Reply> {
    let reads = [
        "SORT_RO s ALPHA",
        "PEXPIRETIME timed",
        "GET float",
        "ZRANGE z 0 -1 WITHSCORES",
        "XRANGE stream - +",
    ];
    server.client().pipeline(reads.into_iter().chain(["SELECT 3", "LRANGE list 0 -1"]))
}

fn assert_caught_up(primary: &Server, replica: &Server) {
    let mark = rand::random::<u64>();
    primary.client().run(&format!("SET mark m{mark}"));
    replica.client().wait_for("GET mark", &format!("m{mark}"));
    assert!(contents(primary) == contents(replica));
}

#[test]
fn a_chain_stays_equal_under_load_while_links_are_cut_at_random() {
    for (diskless, backlog) in [("yes", "1mb"), ("no", "16kb")] {
        let primary = Launch::in_memory()
            .flags(PROMPT)
            .flags(&["--repl-diskless-sync", diskless, "--repl-backlog-size", backlog])
            .start();
        let middle = primary.replica(Launch::in_memory());
        let last = middle.replica(Launch::in_memory());
        let (mut writer, mut rng) = (primary.client(), SmallRng::seed_from_u64(1));
        for step in 0..150 {
            churn(&mut writer, step);
            let cuts = [(&primary, "replica"), (&middle, "master"), (&middle, "replica"), (&last, "master")];
            if let Some((server, kind)) = cuts.get(rng.random_range(0..20)) {
                server.client().run(&format!("CLIENT KILL TYPE {kind}"));
            }
        }
        assert_caught_up(&primary, &middle);
        assert_caught_up(&primary, &last);
    }
}

#[test]
fn a_replica_refuses_writes_and_only_hides_what_has_expired() {
    let primary = Launch::in_memory().flags(PROMPT).flags(&["--enable-debug-command", "yes"]).start();
    let (replica, mut writer) = (primary.replica(Launch::in_memory()), primary.client());
    writer.run("DEBUG SET-ACTIVE-EXPIRE 0");
    writer.transcript("SET k v PX 50\nSADD s a b\nSPEXPIRE s 50 MEMBERS 1 a\nWAIT 1 0 -> :1");
    let mut reader = replica.client();
    reader.wait_for("SMEMBERS s", "[b]");
    reader.transcript("GET k -> nil\nSCARD s -> :1\nDBSIZE -> :2\nSET k v -> -READONLY...");
    writer.run("DEBUG SET-ACTIVE-EXPIRE 1");
    reader.wait_for("DBSIZE", ":1");
}

#[test]
fn wait_and_waitaof_count_the_replicas_that_have_the_write() {
    let primary = Launch::bare().flags(PROMPT).start();
    let replica = primary.replica(Launch::bare().flags(&["--appendfsync", "always"]));
    let mut client = primary.client();
    client.transcript("SET k 1\nWAIT 1 0 -> :1\nWAIT 2 50 -> :1\nWAITAOF 1 1 0 -> [:1 :1]");
    replica.signal("STOP");
    client.transcript(
        "SET k 2\nWAIT 1 50 -> :0\nCONFIG SET min-replicas-to-write 2\nSET k 3 -> -NOREPLICAS...",
    );
}

#[test]
fn a_failover_swaps_the_roles_without_a_full_sync_and_survives_a_kill() {
    let old = Server::with(PROMPT);
    let mut new = Launch::bare().start();
    churn(&mut old.client(), 0);
    new.client().run(&format!("REPLICAOF 127.0.0.1 {}", old.port()));
    new.wait_for_link();
    churn(&mut old.client(), 1);
    old.client().check("FAILOVER", "+OK");
    wait_until("the failover", || old.client().info("master_failover_state") == "no-failover");
    churn(&mut new.client(), 2);
    assert_caught_up(&new, &old);
    assert_eq!(syncs(&new), ["0", "1"]);
    let before = contents(&new);
    new.restart();
    assert!(contents(&new) == before);
}

#[test]
fn either_side_resumes_after_a_clean_restart() {
    let mut primary = Launch::bare().flags(PROMPT).start();
    let mut replica = primary.replica(Launch::bare());
    churn(&mut primary.client(), 0);
    assert_caught_up(&primary, &replica);
    replica.signal("TERM");
    replica.wait_for_exit();
    churn(&mut primary.client(), 1);
    replica.restart();
    assert_caught_up(&primary, &replica);
    assert_eq!(syncs(&primary), ["1", "1"]);
    primary.signal("TERM");
    primary.wait_for_exit();
    primary.restart();
    assert_caught_up(&primary, &replica);
    assert_eq!(syncs(&primary), ["0", "1"]);
}

#[test]
fn a_restarted_primary_tells_its_replica_of_what_expired_meanwhile() {
    let mut primary = Launch::in_memory().flags(PROMPT).flags(&["--enable-debug-command", "yes"]).start();
    let replica = primary.replica(Launch::in_memory());
    primary.client().transcript("DEBUG SET-ACTIVE-EXPIRE 0\nSET gone v PX 1\nSET kept v\nWAIT 1 0 -> :1");
    replica.client().wait_for("TTL gone", ":-2");
    primary.client().send("SHUTDOWN SAVE");
    primary.wait_for_exit();
    primary.restart();
    primary.client().check("DBSIZE", ":1");
    assert_eq!(primary.client().info("rdb_last_load_keys_expired"), "1");
    replica.client().wait_for("DBSIZE", ":1");
    assert_eq!(syncs(&primary), ["0", "1"]);
}

#[test]
fn member_expiry_is_refused_while_a_replica_without_it_is_attached() {
    let primary = Server::with(PROMPT);
    let (mut plain, mut client) = (primary.client(), primary.client());
    client.run("SADD s a");
    plain.send("PSYNC ? -1");
    wait_until("the replica", || client.info("connected_slaves") == "1");
    client.check(
        "SEXPIRE s 100 MEMBERS 1 a",
        "-ERR a replica is attached that does not support member expiry...",
    );
    drop(plain);
    client.wait_for("SEXPIRE s 100 MEMBERS 1 a", "[:1]");
    primary
        .replica(Launch::in_memory())
        .client()
        .check("SPEXPIRETIME s MEMBERS 1 a", &client.call("SPEXPIRETIME s MEMBERS 1 a").to_string());
}

/// Plays a primary as far as the start of a snapshot.
pub fn accept_replica(replica: &Server) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", listener.local_addr().unwrap().port()));
    let mut link = Client::over(listener.accept().unwrap().0).unwrap();
    while link.read().texts()[0] != "PSYNC" {
        link.send_raw("+OK\r\n");
    }
    link.send_raw(format!("+FULLRESYNC {} 0\r\n", "a".repeat(40)));
    link
}

/// As `redis-cli --rdb` fetches it, with its length before it.
pub fn snapshot_with(command: &str) -> Vec<u8> {
    let source = Server::start();
    let (mut client, mut header) = (source.client(), String::new());
    client.run(command);
    client.send("SYNC");
    while header.trim().is_empty() {
        header.clear();
        client.stream().read_line(&mut header).unwrap();
    }
    let mut snapshot = header.clone().into_bytes();
    client.stream().take(header[1..].trim().parse().unwrap()).read_to_end(&mut snapshot).unwrap();
    snapshot
}

#[test]
fn a_sync_that_fails_halfway_leaves_the_old_data() {
    let (replica, snapshot) = (Server::start(), snapshot_with("MSET \"new{1..500} v\""));
    replica.client().run("SET old 1");
    accept_replica(&replica).stream().get_mut().write_all(&snapshot[..snapshot.len() / 2]).unwrap();
    wait_until("the failure", || replica.log().contains("Could not sync"));
    replica.client().check("KEYS *", "[old]");
}

#[test]
fn the_snapshot_that_was_received_becomes_the_base_of_the_log() {
    let (sized, mark) = (snapshot_with("SET a 1"), "m".repeat(40));
    let snapshot = sized.splitn(2, |&byte| byte == b'\n').nth(1).unwrap();
    let marked = [format!("$EOF:{mark}\r\n").as_bytes(), snapshot, mark.as_bytes()].concat();
    for transfer in [&sized, &marked] {
        let mut replica = Launch::bare().start();
        replica.client().run("SET old 1");
        let mut link = accept_replica(&replica);
        link.send_raw(transfer);
        assert_eq!(link.read().texts()[1], "ACK");
        let base = replica.dir().join("appendonlydir/appendonly.aof.2.base.rdb");
        assert!(std::fs::read(base).unwrap() == snapshot);
        replica.client().transcript("REPLICAOF NO ONE\nINCR a -> :2");
        replica.restart();
        replica.client().check("MGET a old", "[2 nil]");
    }
}

#[test]
fn a_command_that_cannot_be_applied_stops_the_link() {
    let replica = Server::start();
    let mut link = accept_replica(&replica);
    link.send_raw(snapshot_with("SET a 1"));
    link.send_raw([encode(&["VREM", "k", "v"]), encode(&["SET", "after", "1"])].concat());
    wait_until("the stop", || replica.log().contains("Replication has stopped"));
    assert!(replica.client().info("master_link_stopped_by").contains("VREM"));
    replica.client().check("KEYS *", "[a]");
}

#[test]
fn a_writable_replica_expires_the_keys_of_its_own_clients() {
    let (_primary, replica) = pair();
    let mut client = replica.client();
    client.transcript(
        "CONFIG SET replica-read-only no -> +OK
         SET brief v PX 20 -> +OK
         SET kept v PX 100000 -> +OK",
    );
    client.wait_for("DBSIZE", ":1");
    client.check("GET kept", "v");
}

#[test]
fn a_wait_for_the_log_ends_when_the_log_is_turned_off() {
    let server = Server::with(&["--appendonly", "yes", "--appendfsync", "no"]);
    let mut waiter = server.client();
    waiter.run("SET k v");
    waiter.block("WAITAOF 1 0 0");
    server.client().run("CONFIG SET appendonly no");
    waiter.expect("-ERR WAITAOF cannot be used when numlocal is set...");
}

#[test]
fn a_failover_and_a_client_pause_end_independently() {
    let (primary, replica) = pair();
    replica.signal("STOP");
    let mut client = primary.client();
    client.transcript("SET k 1\nFAILOVER\nCLIENT PAUSE 20\nFAILOVER ABORT -> +OK\nSET k 2 -> +OK");
    client.transcript("CLIENT PAUSE 60000 WRITE\nFAILOVER\nFAILOVER ABORT");
    client.block("SET k 3");
}

#[test]
fn a_replica_that_sends_blank_lines_while_it_loads_is_kept() {
    let primary = Launch::in_memory().flags(PROMPT).flags(&["--repl-timeout", "2"]).start();
    let mut replica = primary.client();
    replica.send_raw("REPLCONF capa eof\r\nPSYNC ? -1\r\n");
    for _ in 0..16 {
        std::thread::sleep(std::time::Duration::from_millis(250));
        replica.send_raw("\n");
    }
    assert_eq!(primary.client().info("connected_slaves"), "1");
}

#[test]
fn a_replica_without_a_log_saves_what_a_full_sync_brought() {
    let mut primary = Server::with(PROMPT);
    primary.client().run("SET synced 1");
    let mut replica = primary.replica(Launch::in_memory().flags(&["--save", "3600 1"]));
    wait_until("a snapshot", || replica.dir().join("dump.rdb").exists());
    primary.kill();
    replica.restart();
    replica.client().check("GET synced", "1");
}

#[test]
fn nothing_counts_as_on_disk_before_the_log_has_its_base() {
    let (primary, replica) = pair();
    let mut writer = primary.client();
    writer.transcript("SET a 1\nWAIT 1 0 -> :1");
    for server in [&primary, &replica] {
        server.client().run("CONFIG SET rdb-key-save-delay 60000000 appendonly yes");
        wait_until("the rewrite starts", || server.client().info("aof_rewrite_in_progress") == "1");
    }
    writer.check("WAITAOF 1 1 100", "[:0 :0]");
}
