//! The log and replicas get what happened, in its order, and nothing that is not theirs.

use std::fs;
use std::io::{BufRead, Read};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Client, Launch, PROMPT, Reply, Server, wait_until};

fn logged() -> Launch {
    Launch::bare().flags(PROMPT).flags(&["--enable-debug-command", "yes"])
}

fn pair() -> (Server, Server) {
    let primary = logged().start();
    let replica = primary.replica(logged());
    (primary, replica)
}

fn catch_up(primary: &Server) {
    primary.client().transcript("INCR mark \n WAIT 1 0 -> :1");
}

fn is_on_disk(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| is_on_disk(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

/// Plays a replica that is not Zest, as far as the answer to PSYNC.
fn ask_to_sync(primary: &Server, position: &str) -> (Client, String) {
    let mut link = primary.client();
    link.send(&format!("PSYNC {position}"));
    let answer = read_line(&mut link);
    (link, answer)
}

/// Skips the empty lines with which a primary asks for patience.
fn read_line(link: &mut Client) -> String {
    link.stream().lines().map(Result::unwrap).find(|line| !line.is_empty()).expect("a line")
}

/// Gives the link, at the start of the stream, and the position from which to resume there.
fn follow(primary: &Server) -> (Client, String) {
    let (mut link, answer) = ask_to_sync(primary, "? -1");
    let ["+FULLRESYNC", id, offset] = answer.split(' ').collect::<Vec<_>>()[..] else { panic!("{answer}") };
    let mut snapshot = vec![0; read_line(&mut link)[1..].parse().unwrap()];
    link.stream().read_exact(&mut snapshot).unwrap();
    (link, format!("{id} {}", offset.parse::<u64>().unwrap() + 1))
}

#[test]
fn a_write_onto_an_expired_key_is_logged_after_its_removal() {
    let ((mut primary, replica), other) = (pair(), Server::start());
    let (mut client, mut sender) = (primary.client(), other.client());
    client.transcript("DEBUG SET-ACTIVE-EXPIRE 0 \n SET source new");
    let payload = client.call("DUMP source");
    let keys = ["restored", "combined", "migrated", "copied", "scripted"];
    client.pipeline(keys.map(|key| format!("SET {key} old PX 1")));
    sleep(Duration::from_millis(5));

    client.call_with(&[&b"RESTORE"[..], b"restored", b"0", payload.bytes(), b"REPLACE"]);
    sender.run("SET migrated new");
    sender.run(&format!("MIGRATE 127.0.0.1 {} migrated 0 10000 REPLACE", primary.port()));
    client.transcript(
        r#"
        BITOP ONE combined source
        COPY source copied
        EVAL "redis.call('BITOP', 'ONE', KEYS[1], 'source')" 1 scripted
        "#,
    );
    catch_up(&primary);
    primary.restart();
    for server in [&primary, &replica] {
        server.client().check(&format!("MGET {}", keys.join(" ")), "[new new new new new]");
    }
}

#[test]
fn messages_reach_a_replica_and_no_log() {
    let (primary, replica) = pair();
    let mut listener = replica.client();
    listener.transcript("SUBSCRIBE codes \n SSUBSCRIBE codes");
    primary.client().transcript(
        r#"
        PUBLISH codes secret1
        SPUBLISH codes secret2
        MULTI
        SET k kept
        PUBLISH codes secret3
        EXEC
        EVAL "redis.call('INCR', 'n') redis.call('PUBLISH', 'codes', 'secret4')" 0
        "#,
    );
    (1..=4).for_each(|number| listener.expect(&format!("[? codes secret{number}]")));
    catch_up(&primary);
    for server in [&primary, &replica] {
        assert!(is_on_disk(server.dir(), "kept") && !is_on_disk(server.dir(), "secret"));
    }
}

#[test]
fn a_script_writes_only_to_the_targets_that_it_names() {
    let (mut primary, replica) = pair();
    let writes = ["AOF", "REPLICA", "NONE", "ALL"]
        .map(|target| format!("redis.set_repl(redis.REPL_{target}) redis.call('SET', '{target}', 1)"));
    primary.client().call_with(&["EVAL", &writes.join(" "), "0"]);
    catch_up(&primary);
    replica.client().check("MGET AOF REPLICA NONE ALL", "[nil 1 nil 1]");
    primary.restart();
    primary.client().check("MGET AOF REPLICA NONE ALL", "[1 nil nil 1]");
}

#[test]
fn a_replica_that_was_away_is_sent_no_member_expiry_that_it_lacks() {
    let primary = Server::with(PROMPT);
    let (mut client, (_, position)) = (primary.client(), follow(&primary));
    client.run("SADD banned ann");
    assert!(ask_to_sync(&primary, &position).1.starts_with("+CONTINUE"));
    client.wait_for("SEXPIRE banned 1000 MEMBERS 1 ann", "[:1]");

    for position in [&position, "? -1"] {
        let (mut link, answer) = ask_to_sync(&primary, position);
        assert!(answer.starts_with("-ERR") && answer.contains("banned"), "{answer}");
        link.expect("closed");
    }
    assert!(primary.log().contains("Refusing a full sync"));
    client.run("SPERSIST banned MEMBERS 1 ann");
    assert!(ask_to_sync(&primary, &position).1.starts_with("+FULLRESYNC"));
}

#[test]
fn a_renamed_command_reaches_replicas_under_its_new_name() {
    let renaming = || logged().flags(&["--rename-command", "FLUSHDB", "wipe"]);
    let primary = renaming().start();
    let (replica, (mut link, _)) = (primary.replica(renaming()), follow(&primary));
    primary.client().transcript("SET old 1 \n wipe");
    let names = std::iter::repeat_with(|| link.read().texts()[0].to_lowercase());
    assert_eq!(names.filter(|name| name != "ping" && name != "select").nth(1).unwrap(), "wipe");
    catch_up(&primary);
    replica.client().check("GET old", "nil");
}

fn writable_pair() -> (Server, Server) {
    let primary = Server::with(PROMPT);
    let replica = primary.replica(Launch::in_memory().flags(&["--replica-read-only", "no"]));
    (primary, replica)
}

#[test]
fn a_writable_replica_counts_a_clash_and_goes_on() {
    let (primary, replica) = writable_pair();
    let mut client = replica.client();
    client.run("ZADD scratch 1 a");
    primary.client().transcript("SADD scratch a \n MULTI \n SADD scratch b \n SET after 1 \n EXEC");
    client.wait_for("GET after", "1");
    assert_eq!(client.info_number("unexpected_error_replies"), 2);
    assert_eq!(primary.client().info_number("sync_full"), 1);
}

#[test]
fn renewing_a_ttl_on_a_writable_replica_takes_no_memory() {
    let (_primary, replica) = writable_pair();
    let mut client = replica.client();
    client.run("SET session 1");
    let before = client.info_number("used_memory");
    for round in 0..20 {
        client
            .pipeline((0..1000).map(|step| format!("PEXPIRE session {}", 86_400_000 + 1000 * round + step)));
    }
    assert!(client.info_number("used_memory") < before + (256 << 10));
    client.run("PEXPIRE session 1");
    client.wait_for("DBSIZE", ":0");
}

#[test]
fn a_paused_replica_holds_the_stream() {
    let (primary, replica) = pair();
    let mut reader = replica.client();
    reader.run("CLIENT PAUSE 60000 WRITE");
    primary.client().transcript("SET k 1 \n WAIT 1 200 -> :0");
    reader.transcript("GET k -> nil \n CLIENT UNPAUSE");
    reader.wait_for("GET k", "1");
}

#[test]
fn a_woken_move_obeys_maxmemory() {
    for wait in ["BLMOVE source target LEFT LEFT 0", "BRPOPLPUSH source target 0"] {
        let server = Server::start();
        let (mut waiter, mut client) = (server.client(), server.client());
        waiter.block(wait);
        client.transcript("MULTI \n RPUSH source x \n CONFIG SET maxmemory 1 \n EXEC");
        waiter.expect("-OOM...");
        client.check("KEYS *", "[source]");
    }
}

#[test]
fn ping_tells_of_a_failed_save_until_one_succeeds() {
    let server = Server::with(&["--save", "3600 1"]);
    let (mut client, obstacle) = (server.client(), server.dir().join("dump.rdb"));
    fs::create_dir(&obstacle).unwrap();
    client.transcript("SET k 1 \n BGSAVE");
    client.wait_for("SET k 2", "-MISCONF...");
    client.transcript("PING -> -MISCONF... \n EXISTS k -> :1");
    fs::remove_dir(obstacle).unwrap();
    wait_until("a save succeeds", || client.call("SAVE") == Reply::parse("+OK"));
    client.check("PING", "+PONG");
}

#[test]
fn a_lock_counts_its_time_from_after_a_slow_command_before_it() {
    const LEASE_MS: i64 = 60_000;
    let server = Server::with(&["--enable-debug-command", "yes"]);
    let mut client = server.client();
    client.run("ZADD board \"{1..100000} m{1..100000}\"");
    // Commands that have been called often are timed only now and then.
    client.pipeline(["ZREVRANK none m1", "SET lock mine PX 60000"].iter().cycle().take(2200));
    for slow in ["ZREVRANK board m1 TIES DENSE", "DEBUG SLEEP 0.1"] {
        let lock = format!("SET lock mine PX {LEASE_MS}");
        let replies = client.pipeline(["TIME", slow, &lock, "TIME", "PEXPIRETIME lock"]);
        let [before_ms, after_ms] = [&replies[0], &replies[3]].map(|time| {
            let [seconds, micros] = [0, 1].map(|at| time.texts()[at].parse::<i64>().unwrap());
            1000 * seconds + micros / 1000
        });
        let granted_ms = replies[4].integer() - LEASE_MS;
        assert!(before_ms + 2 < granted_ms && granted_ms <= after_ms, "{slow}: {before_ms} {granted_ms}");
    }
}
