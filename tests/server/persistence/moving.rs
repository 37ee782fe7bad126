//! DUMP, RESTORE and MIGRATE.

use std::net::TcpListener;

use super::{EVERY_TYPE, HOLDS_EVERY_TYPE, durable, is_error, keys};
use crate::support::{Reply, Server, transcript};

/// What Redis 8.8 gives for the string `v`.
const PAYLOAD: &str = r#""\x00\x01\x76\x0e\x00\xe3\x53\x16\xcd\x4a\x0b\x9e\xbf""#;

#[test]
fn restore_checks_its_arguments_as_redis_does() {
    transcript(&format!(
        "
        DUMP k                                   -> nil
        RESTORE k 0 junk                         -> -ERR DUMP payload version or checksum are wrong
        RESTORE k -1 junk                        -> -ERR Invalid TTL value, must be >= 0
        RESTORE k 0 junk FREQ 256                -> -ERR Invalid FREQ value, must be >= 0 and <= 255
        RESTORE k 0 junk IDLETIME -1             -> -ERR Invalid IDLETIME value, must be >= 0
        RESTORE k 0 junk IDLETIME 1 FREQ 1       -> -ERR syntax error
        RESTORE k 0 {PAYLOAD}                    -> +OK
        GET k                                    -> v
        RESTORE k 0 junk                         -> -BUSYKEY Target key name already exists.
        RESTORE k 1 {PAYLOAD} ABSTTL REPLACE     -> +OK
        EXISTS k                                 -> :0
        "
    ));
}

#[test]
fn a_restored_key_replays_with_its_first_deadline() {
    let mut server = durable();
    server.client().run(&format!("RESTORE k 900000 {PAYLOAD}"));
    let deadline = server.client().run("PEXPIRETIME k");
    server.restart();
    assert_eq!(server.client().run("PEXPIRETIME k"), deadline);
}

#[test]
fn every_type_migrates_and_both_sides_log_it() {
    let (mut source, mut target) = (durable(), durable());
    let (mut client, port) = (source.client(), target.port());
    client.transcript(EVERY_TYPE);
    let names = keys(&source).join(" ");
    client.transcript(&format!(
        r#"
        MIGRATE 127.0.0.1 {port} "" 0 9000 KEYS missing {names} -> +OK
        MIGRATE 127.0.0.1 {port} missing 0 9000                 -> +NOKEY
        SELECT 9
        MIGRATE 127.0.0.1 {port} elsewhere 9 9000 COPY          -> +OK
        EXISTS elsewhere                                        -> :1
        "#
    ));
    source.restart();
    source.client().check("DBSIZE", ":0");
    target.restart();
    // A key's deadline travels as a time to live, so it arrives a little later.
    assert!((0..9000).contains(&(target.client().run("PEXPIRETIME text").integer() - 9_000_000_000_000)));
    target.client().transcript(&format!("PEXPIREAT text 9000000000000\n{HOLDS_EVERY_TYPE}"));
}

#[test]
fn only_what_the_target_took_is_removed() {
    let (source, target) = (Server::start(), Server::start());
    target.client().transcript("SET b taken\nCONFIG SET requirepass secret");
    let migrate = format!(r#"MIGRATE 127.0.0.1 {} "" 0 9000"#, target.port());
    source.client().transcript(&format!(
        "
        MSET a 1 b 2
        {migrate} AUTH wrong KEYS a b          -> -ERR Target instance replied with error: WRONGPASS...
        EXISTS a b                             -> :2
        {migrate} AUTH2 default secret KEYS a b -> -ERR Target instance replied with error: BUSYKEY...
        KEYS *                                 -> [b]
        {migrate} REPLACE AUTH secret KEYS b   -> +OK
        "
    ));
}

#[test]
fn a_silent_target_times_out_and_the_key_stays() {
    let (server, silent) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut client = server.client();
    client.run("SET a 1");
    let reply = client.call(&format!("MIGRATE 127.0.0.1 {} a 0 50", silent.local_addr().unwrap().port()));
    assert!(is_error(&reply, "IOERR"));
    assert_eq!(client.call("EXISTS a"), Reply::Integer(1));
}
