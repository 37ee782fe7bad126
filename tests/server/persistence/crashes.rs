//! Kills, cuts and a full disk.

use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{fs, thread};

use zest::persistence::aof::TRAILER;

use super::{EVERY_TYPE, FIRST_LOG, HOLDS_EVERY_TYPE, durable, is_error, keys, wait_for_background_work};
use crate::support::{Client, Launch, Reply, Server, encode, wait_until, words};

/// Numbers its transactions and notes the last that was acknowledged, until the server goes away.
fn write_until_killed(mut client: Client, name: usize, acknowledged: &AtomicI64) -> io::Result<()> {
    loop {
        let number = acknowledged.load(Relaxed) + 1;
        let commands =
            ["MULTI", &format!("RPUSH list:{name} {number}"), &format!("INCR count:{name}"), "EXEC"];
        client.stream().get_mut().write_all(&commands.map(|command| encode(&words(command))).concat())?;
        for _ in commands {
            if Reply::read(client.stream())? == Reply::Closed {
                return Ok(());
            }
        }
        acknowledged.store(number, Relaxed);
    }
}

#[test]
fn a_kill_under_load_loses_nothing_that_was_acknowledged() {
    let mut server = Launch::bare().flags(&["--rdb-key-save-delay", "2000"]).start();
    let writers: [AtomicI64; 3] = Default::default();
    let events = [
        ("PING", 50),
        ("BGREWRITEAOF", 0),
        ("BGREWRITEAOF", 20),
        ("BGREWRITEAOF", 400),
        ("BGSAVE", 5),
        ("BGSAVE", 400),
    ];
    for (event, writes_after) in events {
        thread::scope(|scope| {
            for (name, acknowledged) in writers.iter().enumerate() {
                let client = server.client();
                scope.spawn(move || write_until_killed(client, name, acknowledged));
            }
            let wait_for_writes = |more| {
                let goal = writers[0].load(Relaxed) + more;
                wait_until("the writers move on", || writers[0].load(Relaxed) >= goal);
            };
            wait_for_writes(20);
            server.client().run(event);
            wait_for_writes(writes_after);
            server.kill();
        });
        server.restart();
        let mut client = server.client();
        for (name, acknowledged) in writers.iter().enumerate() {
            let numbers = client.run(&format!("LRANGE list:{name} 0 -1")).texts();
            let count = numbers.len() as i64;
            assert!(count >= acknowledged.swap(count, Relaxed), "a write was lost after {event}");
            assert!(numbers.into_iter().eq((1..=count).map(|number| number.to_string())));
            client.check(&format!("INCRBY count:{name} 0"), &format!(":{count}"));
        }
    }
}

#[test]
fn a_log_cut_at_any_byte_gives_a_whole_prefix_and_keeps_the_rest() {
    let mut server = durable();
    let (mut client, log) = (server.client(), server.dir().join(FIRST_LOG));
    let mut states = vec![(0, Vec::new())];
    for step in ["SET a 1", "MULTI\nSET b \"*1\\r\\n\"\nDEL a\nEXEC", "SET c 3"] {
        client.transcript(step);
        states.push((fs::read(&log).unwrap().len(), keys(&server)));
    }
    let whole = fs::read(&log).unwrap();
    for cut in 0..=whole.len() {
        server.kill();
        fs::write(&log, &whole[..cut]).unwrap();
        server.restart();
        let (_, expected) = states.iter().rfind(|(size, _)| *size <= cut + TRAILER.len()).unwrap();
        assert_eq!(&keys(&server), expected, "cut at {cut}");
        let mut kept = fs::read(&log).unwrap();
        let side = log.with_added_extension(format!("cut-{}", kept.len()));
        kept.extend(
            fs::read(&side).and_then(|bytes| fs::remove_file(side).map(|()| bytes)).unwrap_or_default(),
        );
        assert_eq!(kept, whole[..cut]);
    }
}

#[test]
fn writes_after_a_torn_transaction_survive() {
    let mut server = durable();
    server.client().run("SET before 1");
    server.kill();
    let mut log = fs::File::options().append(true).open(server.dir().join(FIRST_LOG)).unwrap();
    log.write_all(&[encode(&["MULTI"]), encode(&["SET", "torn", "1"])].concat()).unwrap();
    assert!(server.try_restart(&["--aof-load-truncated", "no"]).unwrap_err().contains("aof-load-truncated"));
    server.try_restart(&["--aof-load-truncated", "yes"]).unwrap();
    server.client().run("SET after 1");
    server.restart();
    assert_eq!(keys(&server), ["after", "before"]);
}

#[test]
fn every_type_survives_in_the_log_and_in_its_rewrite() {
    let mut server = Launch::bare().flags(&["--appendfsync", "always"]).start();
    server.client().transcript(EVERY_TYPE);
    server.restart();
    let mut client = server.client();
    client.transcript(HOLDS_EVERY_TYPE);
    client.pipeline(["SELECT 3", "INCR n", "BGREWRITEAOF", "INCR n"]);
    wait_for_background_work(&mut client);
    client.run("INCR n");
    assert!(!server.dir().join(FIRST_LOG).exists());
    server.restart();
    server.client().transcript(&format!("{HOLDS_EVERY_TYPE}\nSELECT 3\nGET n -> 3"));
}

#[cfg(target_os = "linux")]
fn limit_files(server: &Server, bytes: &str) {
    let arguments = [format!("--pid={}", server.pid()), format!("--fsize={bytes}:")];
    assert!(std::process::Command::new("prlimit").args(arguments).status().unwrap().success());
}

#[test]
fn a_full_disk_refuses_writes_until_there_is_room() {
    let mut server = durable();
    let (mut writer, mut reader) = (server.client(), server.client());
    writer.run("SET logged 1");
    limit_files(&server, "20000");
    assert_eq!(writer.call_with(&["SET", "large", &"x".repeat(30_000)]), Reply::Closed);
    reader.check("GET logged", "1");
    assert!(is_error(&reader.call("SET refused 1"), "MISCONF"));
    assert_eq!(reader.info("aof_last_write_status"), "err");
    limit_files(&server, "unlimited");
    reader.wait_for("SET later 1", "+OK");
    server.restart();
    assert_eq!(keys(&server), ["large", "later", "logged"]);
}

#[test]
fn a_replica_with_a_full_disk_gives_its_log_up_and_writes_a_new_one() {
    let (primary, mut replica) = (Server::with(&["--repl-diskless-sync-delay", "0"]), durable());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    reader.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    writer.transcript("SET first 1\nWAIT 1 0 -> :1");
    limit_files(&replica, "20000");
    for _ in 0..48 {
        writer.call_with(&["SET", "large", &"x".repeat(1 << 20)]);
    }
    writer.transcript("DEL large\nSET last 1\nWAIT 1 0 -> :1");
    assert!(reader.info_number("aof_buffer_length") < 36 << 20);
    limit_files(&replica, "unlimited");
    wait_until("a new log", || reader.info("aof_last_write_status") == "ok");
    replica.restart();
    assert_eq!(keys(&replica), ["first", "last"]);
}
