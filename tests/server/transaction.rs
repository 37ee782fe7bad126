//! MULTI, EXEC and WATCH.

use crate::support::{Server, transcript};

#[test]
fn an_error_while_queueing_discards_all_and_one_while_running_stops_nothing() {
    transcript(
        "MULTI
         SET a 1 -> +QUEUED
         GET -> -ERR wrong number of arguments for 'get' command
         EXEC -> -EXECABORT...
         MULTI
         SET a x
         INCR a
         BZPOPMIN z 0
         GET a
         EXEC -> [+OK -\"ERR value is not an integer or out of range\" nil-array x]",
    );
}

#[test]
fn only_a_real_change_breaks_a_watch() {
    let server = Server::start();
    let (mut watcher, mut other) = (server.client(), server.client());
    let breaking =
        ["SADD s b", "DEL s", "EXPIRE s 100", "FLUSHALL", "SWAPDB 0 1", "SET missing 1", "RENAME s t"];
    let harmless = ["SADD s a", "SREM s b", "DEL missing", "SCARD s", "SWAPDB 1 2", "PERSIST s"];
    for (commands, outcome) in [(&breaking[..], "nil-array"), (&harmless[..], "[]")] {
        for command in commands {
            watcher.transcript("FLUSHALL\nSADD s a\nWATCH s missing\nMULTI");
            other.run(command);
            watcher.check("EXEC", outcome);
        }
    }
}

#[test]
fn a_waiter_sees_only_the_end_of_a_transaction() {
    let server = Server::start();
    let (mut waiter, mut writer) = (server.client(), server.client());
    waiter.block("BZPOPMIN z 0");
    writer.transcript("MULTI\nZADD z 1 gone\nDEL z\nZADD z 2 stays\nEXEC");
    waiter.expect("[z stays 2]");
}

#[test]
fn a_client_library_can_wrap_a_pipeline_in_one() {
    let server = Server::start();
    let mut pipeline = redis::pipe();
    pipeline.atomic().zadd("board", "ann", 3).ignore().zincr("board", "ann", 2).zcard("board");
    assert_eq!(pipeline.query(&mut server.redis_connection()), Ok((5.0, 1)));
}

#[test]
fn a_key_that_the_sweep_expires_breaks_a_watch() {
    let server = Server::start();
    let mut watcher = server.client();
    watcher.pipeline(["SET k v PX 500", "WATCH k"]);
    watcher.wait_for("DBSIZE", ":0");
    watcher.transcript("MULTI\nEXEC -> nil-array");
}

#[test]
fn a_disturbed_watcher_holds_no_key() {
    let server = Server::start();
    let (mut watcher, mut other) = (server.client(), server.client());
    watcher.run("WATCH a b");
    other.run("SET a 1");
    watcher.run("WATCH c");
    assert_eq!(other.info("total_watched_keys"), "0");
    watcher.transcript("MULTI \n EXEC -> nil-array \n WATCH a \n MULTI \n EXEC -> []");
}

#[test]
fn a_field_that_expired_before_a_watch_does_not_break_it_while_writes_are_paused() {
    let server = Server::with(&["--enable-debug-command", "yes"]);
    server.client().transcript(
        "DEBUG SET-ACTIVE-EXPIRE 0
         HSET h old 1 kept 2
         HPEXPIRE h 20 FIELDS 1 old
         CLIENT PAUSE 60000 WRITE
         DEBUG SLEEP 0.05
         WATCH h
         MULTI
         HGETALL h
         EXEC -> [[kept 2]]",
    );
}
