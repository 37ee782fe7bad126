//! Commands on keys, expiry and eviction.

use std::collections::BTreeSet;

use crate::support::{Server, transcript, wait_until};

#[test]
fn a_key_keeps_its_deadline_when_renamed_copied_or_moved() {
    transcript(
        "SADD a x y
         PEXPIREAT a 4000000000000 -> :1
         RENAME a b -> +OK
         COPY b c -> :1
         COPY b c -> :0
         SREM b x
         RENAMENX b c -> :0
         MOVE c 1 -> :1
         RENAME a b -> -ERR no such key
         MOVE b 0 -> -ERR source and destination objects are the same
         SWAPDB 0 1 -> +OK
         PEXPIRETIME c -> :4000000000000
         SCARD c -> :2
         EXISTS b c c -> :2",
    );
}

#[test]
fn copying_a_key_counts_as_a_use_of_it() {
    transcript(
        "CONFIG SET maxmemory-policy allkeys-lfu lfu-decay-time 0
         SET a 1
         COPY a b
         OBJECT FREQ a -> :6",
    );
}

#[test]
fn conditions_guard_a_deadline() {
    transcript(
        "SET k v
         EXPIRE k 100 XX -> :0
         EXPIRE k 100 GT -> :0
         EXPIRE k 100 LT -> :1
         EXPIRE k 200 NX -> :0
         EXPIRE k 200 XX GT -> :1
         TTL k -> :200
         EXPIRE k 9223372036854775807 -> -ERR invalid expire time in 'expire' command
         PERSIST k -> :1
         TTL k -> :-1
         GET k -> v
         EXPIRE k -1 -> :1
         TTL k -> :-2",
    );
}

#[test]
fn keys_that_no_one_touches_expire() {
    let server = Server::start();
    let mut client = server.client();
    client
        .pipeline((0..20_000).map(|i| format!("SET k{i} v PX {}", if i % 100 == 0 { 900_000 } else { 50 })));
    client.wait_for("DBSIZE", ":200");
    assert_eq!(client.info("expired_keys"), "19800");
    client.check("GET k19900", "v");
}

#[test]
fn a_scan_returns_every_key_that_stays_while_the_table_resizes() {
    let server = Server::start();
    let mut client = server.client();
    client.run("MSET \"stay{1..300} v\"");
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for step in 0.. {
        let page = client.call(&format!("SCAN {cursor} MATCH stay* COUNT 20"));
        cursor = page.items()[0].text();
        seen.extend(page.items()[1].items().iter().map(|key| key.text()));
        match step % 8 {
            _ if cursor == "0" => break,
            0 => client.run("MSET \"pass{1..3000} v\""),
            4 => client.run("DEL pass{1..3000}"),
            _ => continue,
        };
    }
    assert_eq!(seen.len(), 300);
}

#[test]
fn memory_comes_back_after_most_keys_are_deleted() {
    let server = Server::start();
    let mut client = server.client();
    let used = || server.client().info("used_memory").parse::<i64>().unwrap();
    let before = used();
    client.pipeline((0..50_000).map(|i| format!("SET key:{i} {i:0100}")));
    let grown = used() - before;
    client.pipeline((0..50_000).filter(|i| i % 10 != 0).map(|i| format!("DEL key:{i}")));
    wait_until("compaction", || used() - before < grown / 4);
    client.check("STRLEN key:49990", ":100");
}

#[test]
fn each_policy_evicts_only_what_it_may() {
    let policies =
        ["lru", "lfu", "lrm", "random"].map(|by| [format!("allkeys-{by}"), format!("volatile-{by}")]);
    for policy in policies.into_iter().flatten().chain(["volatile-ttl".into()]) {
        let server = Server::with(&["--maxmemory-policy", &policy]);
        let mut client = server.client();
        client.run("MSET \"lasting{1..100} v\"");
        let limit = client.info_number("used_memory") + (2 << 20);
        client.run(&format!("CONFIG SET maxmemory {limit}"));
        let replies = client.pipeline((0..6000).map(|i| format!("SET k{i} {i:01000} EX 1000")));
        assert!(replies.iter().all(|reply| reply.text() == "OK"), "{policy}");
        assert!((3000..5500).contains(&client.info_number("evicted_keys")), "{policy}");
        if policy.starts_with("volatile") {
            client.check("EXISTS lasting{1..100}", ":100");
        }
    }
}

#[test]
fn keys_of_a_rare_size_are_evicted_no_sooner_than_the_rest() {
    let server = Server::with(&["--maxmemory-policy", "volatile-random"]);
    let mut client = server.client();
    client.pipeline((0..8000).map(|i| format!("SET usual{i:04} {i:0200} EX 1000")));
    client.pipeline((1..=60).map(|i| format!("SET rare{i} {} EX 1000", "x".repeat(i))));
    let limit = client.info_number("used_memory") - 300_000;
    client.run(&format!("CONFIG SET maxmemory {limit}"));
    client.wait_for("SET probe 1", "+OK");
    let kept = (1..=60).filter(|i| client.call(&format!("TYPE rare{i}")).text() == "string").count();
    assert!(client.info_number("evicted_keys") > 0 && kept > 30, "{kept}");
}

#[test]
fn without_eviction_a_full_server_refuses_only_growth() {
    transcript(
        "SET a 1
         CONFIG SET maxmemory 1
         SET b 2 -> -OOM...
         GET a -> 1
         DEL a -> :1",
    );
}
