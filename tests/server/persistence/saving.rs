//! Saves, rewrites and shutdowns.

use std::fs;

use super::{FIRST_LOG, durable, files, is_error, keys, wait_for_background_work};
use crate::support::{Launch, Server, wait_until};

#[test]
fn clients_are_served_during_a_save_and_one_child_runs_at_a_time() {
    Server::with(&["--rdb-key-save-delay", "60000000"]).client().transcript(
        "
        SET a 1
        BGSAVE now   -> -ERR syntax error
        BGSAVE       -> +Background saving started
        GET a        -> 1
        BGSAVE       -> -ERR Background save already in progress
        SAVE         -> -ERR Background save already in progress
        BGREWRITEAOF -> +Background append only file rewriting scheduled
        ",
    );
}

#[test]
fn a_save_rule_fires_and_flushall_empties_the_snapshot() {
    let mut server = Server::with(&["--save", "1 2"]);
    let mut client = server.client();
    client.run("MSET a 1 b 2");
    wait_until("the rule fires", || client.info("rdb_changes_since_last_save") == "0");
    server.restart();
    assert_eq!(keys(&server), ["a", "b"]);
    server.client().run("FLUSHALL");
    server.restart();
    server.client().check("DBSIZE", ":0");
}

#[test]
fn a_failed_save_stops_writes_and_shutdowns_until_one_succeeds() {
    let server = Server::with(&["--save", "3600 1"]);
    let (mut client, obstacle) = (server.client(), server.dir().join("dump.rdb"));
    fs::create_dir(&obstacle).unwrap();
    client.run("BGSAVE");
    wait_for_background_work(&mut client);
    assert!(is_error(&client.call("SET a 1"), "MISCONF"));
    client.check("SHUTDOWN", "-ERR Errors trying to SHUTDOWN. Check logs.");
    assert_eq!(files(server.dir()), []);
    fs::remove_dir(obstacle).unwrap();
    client.transcript("SAVE\nSET a 1");
}

#[test]
fn shutdown_saves_as_it_is_told() {
    for (rules, command, survivors) in [
        ("", "SHUTDOWN", 0),
        ("", "SHUTDOWN SAVE", 1),
        ("900 1", "SHUTDOWN", 1),
        ("900 1", "SHUTDOWN NOSAVE", 0),
    ] {
        let mut server = Server::with(&["--save", rules]);
        server.client().transcript(&format!(
            "
            SET a 1
            SHUTDOWN SAVE NOSAVE -> -ERR syntax error
            SHUTDOWN ABORT       -> -ERR No shutdown in progress.
            {command}            -> closed
            "
        ));
        assert!(server.wait_for_exit().success());
        server.restart();
        assert_eq!(keys(&server).len(), survivors, "{command} with rules {rules:?}");
    }
}

#[test]
fn a_shutdown_waits_for_a_lagging_replica_and_can_be_called_off() {
    let mut primary = Server::with(&["--repl-diskless-sync-delay", "0", "--shutdown-timeout", "600"]);
    let replica = Server::with(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
    let (mut caller, mut other) = (primary.client(), primary.client());
    caller.transcript("SET a 1\nWAIT 1 0");
    replica.signal("STOP");
    caller.run("SET a 2");
    caller.block("SHUTDOWN");
    assert!(other.info_number("shutdown_in_milliseconds") > 500_000);
    other.transcript("GET a -> 2\nSHUTDOWN ABORT -> +OK\nSET a 3");
    caller.expect("-ERR Errors trying to SHUTDOWN. Check logs.");
    caller.block("SHUTDOWN");
    replica.signal("CONT");
    assert!(primary.wait_for_exit().success());
    replica.client().check("GET a", "3");
}

#[test]
fn the_log_follows_a_change_of_folder() {
    let mut server =
        Launch::bare().flags(&["--enable-protected-configs", "yes"]).file("moved/note", "").start();
    let folder = server.dir().join("moved").display().to_string();
    server.client().transcript(&format!("SET a 1\nCONFIG SET dir {folder}\nSET b 2"));
    server.try_restart(&["--dir", &folder]).unwrap();
    assert_eq!(keys(&server), ["a", "b"]);
}

#[test]
fn a_log_that_has_grown_is_rewritten() {
    let mut server = Launch::bare().flags(&["--auto-aof-rewrite-min-size", "10000"]).start();
    server.client().pipeline(["INCR n"; 1000]);
    wait_until("the first log is replaced", || !server.dir().join(FIRST_LOG).exists());
    server.restart();
    server.client().check("GET n", "1000");
}

#[test]
fn a_rewrite_that_waits_for_the_disk_is_in_progress_and_misses_no_write() {
    let mut server = Launch::bare().flags(&["--appendfsync", "no"]).start();
    let mut client = server.client();
    client.call_with(&["SET", "unsynced", &"x".repeat(4 << 20)]);
    let replies = client.pipeline(["INCR n", "BGREWRITEAOF", "INCR n", "INFO persistence"]);
    assert!(replies[3].text().contains("aof_rewrite_in_progress:1"));
    let mut writes = 2;
    wait_until("the rewrite ends", || {
        writes += 1;
        client.run("INCR n");
        client.info("aof_rewrite_in_progress") == "0"
    });
    assert!(!server.dir().join(FIRST_LOG).exists());
    server.restart();
    server.client().check("GET n", &writes.to_string());
}

#[test]
fn saves_may_meet_a_rewrite_at_any_stage() {
    let mut server = Launch::bare().flags(&["--hz", "500"]).start();
    let mut client = server.client();
    for _ in 0..60 {
        client.pipeline(["INCR n", "BGREWRITEAOF", "INCR n", "SAVE"]);
    }
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
    server.restart();
    server.client().check("GET n", "120");
}

#[test]
fn the_log_can_be_turned_off_and_on() {
    let mut server = durable();
    let mut client = server.client();
    client.transcript("SET a 1\nCONFIG SET appendonly no\nSET b 2");
    assert_eq!(client.info("aof_enabled"), "0");
    client.pipeline(["MULTI", "INCR n", "CONFIG SET appendonly yes", "INCR n", "EXEC", "INCR n"]);
    wait_for_background_work(&mut client);
    client.run("INCR n");
    server.restart();
    server.client().check("MGET a b n", "[1 2 4]");
}
