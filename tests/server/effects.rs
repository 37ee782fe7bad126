//! What writes put in the AOF and send to replicas, and which are refused because a replica could not follow.

use std::io::{BufRead, Read};
use std::time::Instant;

use crate::replication::{accept_replica, snapshot_with};
use crate::support::{Client, Launch, Reply, Server, encode, words};

const PROMPT: &[&str] = &["--repl-diskless-sync-delay", "0"];
const REDIS: &[&str] = &[];
const VALKEY: &[&str] = &["REPLCONF version 9.1.0"];
const ZEST: &[&str] = &["REPLCONF capa zest-member-expiry"];

/// Plays a replica as far as the end of the snapshot.
fn attach(primary: &Server, handshake: &[&str]) -> Client {
    let (mut link, mut line) = (primary.client(), String::new());
    link.pipeline(handshake);
    link.send("PSYNC ? -1");
    while !line.starts_with('$') {
        line.clear();
        assert!(link.stream().read_line(&mut line).unwrap() > 0 && !line.starts_with('-'), "{line}");
    }
    link.stream().read_exact(&mut vec![0; line[1..].trim().parse().unwrap()]).unwrap();
    link
}

/// A replica, and the link over which the test plays its primary.
fn replica_of_the_test() -> (Server, Client) {
    let replica = Server::with(PROMPT);
    let mut link = accept_replica(&replica);
    link.send_raw(snapshot_with("SET mark 0"));
    replica.client().wait_for("GET mark", "0");
    (replica, link)
}

/// A primary, with the test as its replica.
struct Tapped {
    client: Client,
    link: Client,
    _primary: Server,
}

impl Tapped {
    fn by(handshake: &[&str]) -> Self {
        let primary = Server::with(PROMPT);
        Self { client: primary.client(), link: attach(&primary, handshake), _primary: primary }
    }

    /// The records that have come since the last call.
    fn records(&mut self) -> Vec<Reply> {
        self.client.run("SET end 1");
        let is_write =
            |it: &Reply| !["PING", "SELECT", "MULTI", "EXEC"].contains(&&*it.texts()[0].to_uppercase());
        std::iter::repeat_with(|| self.link.read())
            .filter(is_write)
            .take_while(|it| it.texts()[1] != "end")
            .collect()
    }

    /// Runs lines of `COMMAND => record; record`, or of a command alone.
    #[track_caller]
    fn sends(&mut self, lines: &str) {
        for line in lines.trim().lines() {
            let (command, expected) =
                line.split_once("=>").map_or((line, None), |(it, rest)| (it, Some(rest)));
            self.client.run(command);
            let sent: Vec<_> = self.records().iter().map(|record| record.texts().join(" ")).collect();
            assert!(
                expected.is_none_or(|it| it.trim().eq_ignore_ascii_case(&sent.join("; "))),
                "{line}\nsent {sent:?}"
            );
        }
    }
}

#[test]
fn what_another_server_may_do_otherwise_is_sent_as_its_effect() {
    Tapped::by(VALKEY).sends(
        "
        RPUSH l c a b
        SORT l BY w* ALPHA LIMIT 0 2 STORE to                      => RPUSH to c a
        SORT none STORE to                                         => DEL to
        SORT none STORE to                                         =>
        ZADD z 1 b 2 a
        ZUNIONSTORE to 2 z z                                       => ZUNIONSTORE to 2 z z
        ZINTERSTORE to 2 z z AGGREGATE COUNT                       => DEL to; ZADD to 2 a 2 b
        ZRANGESTORE names to - + BYLEX                             => ZRANGESTORE names to - + BYLEX
        ZRANGESTORE to z - + BYLEX                                 => DEL to; ZADD to 1 b 2 a
        GEOADD g 0 0 a
        GEOSEARCHSTORE to g FROMMEMBER a BYRADIUS 1 m STOREDIST    => DEL to; ZADD to 0 a
        HSETEX h EX 100 FIELDS 1 a 1
        HPERSIST h FIELDS 1 a                                      => HPEXPIREAT h 70368744177663 FIELDS 1 a; HPERSIST h FIELDS 1 a
        SET bits abc
        BITFIELD bits OVERFLOW SAT SET i2 9 -9223372036854775808   => SETRANGE bits 1 B
        ",
    );
}

#[test]
fn a_collection_with_member_ttls_is_changed_only_by_name() {
    Tapped::by(ZEST).sends(
        "
        ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g
        ZEXPIRE z 1000 MEMBERS 1 e
        ZPOPMIN z                      => ZREM z a
        ZMPOP 1 z MAX                  => ZREM z g
        ZREMRANGEBYRANK z 0 0          => ZREM z b
        ZREMRANGEBYSCORE z 6 9         => ZREM z f
        ZADD z MAXLEN 2 8 h            => ZADD z 8 h; ZREM z c d
        ZRANGESTORE to z 0 0           => ZADD to 5 e
        ZDIFFSTORE to 2 z to           => DEL to; ZADD to 8 h
        SADDEX s EX 1000 MEMBERS 1 a
        SINTERSTORE to s s             => DEL to; SADD to a
        ",
    );
}

#[test]
fn a_board_at_the_defaults_is_sent_as_redis_would_send_it() {
    Tapped::by(VALKEY).sends(
        "
        ZADD z TIEBREAK NAME NX SCORES DOUBLE 1 a   => ZADD z NX 1 a
        ZCONFIG z TIEBREAK NAME                     =>
        ZADD none XX SCORES INT64 1 a               =>
        ",
    );
}

#[test]
fn settings_and_expiries_are_sent_with_exact_scores() {
    let mut tapped = Tapped::by(ZEST);
    tapped.sends(
        "
        ZADD z SCORES INT64 MAXLEN 9 9007199254740993 a   => ZADD z TIEBREAK NAME SCORES INT64 9007199254740993 a
        ZADD z EXAT 4102444800 9007199254740993 a         => ZPEXPIREAT z 4102444800000 MEMBERS 1 a
        ZADD y 1e18 b 1 c
        ZMOVE y z MAX                     => ZREM y b; ZADD z TIEBREAK NAME SCORES INT64 1000000000000000000 b
        ZADD y PX 0 2 d                   => ZADD y 2 d; ZREM y d
        ",
    );
    tapped.client.run("ZMPOP 1 y MIN DUE LEASE 5000");
    let lease_end = tapped.client.call("ZSCORE y c").text();
    assert_eq!(tapped.records(), [Reply::parse(&format!("[ZADD y {lease_end} c]"))]);
}

#[test]
fn redis_gets_no_snapshot_of_a_board_with_settings() {
    let primary = Server::with(PROMPT);
    primary.client().run("ZADD z TIEBREAK FIRSTLOW 1 a");
    primary.client().check("PSYNC ? -1", "-ERR the replica could not load the key...");
}

#[test]
fn an_idempotent_message_is_added_whatever_tokens_the_replica_knows() {
    Tapped::by(REDIS).sends(
        "
        XADD s 9000000000000-1 a 1
        XADD s IDMP p t MAXLEN 0 * a 2   => XADD s 9000000000000-2 a 2; XIDMPRECORD s p t 9000000000000-2; XTRIM s MAXLEN 0
        XADD s IDMP p t * a 2            => XADD s IDMP p t 9000000000000-2 a 2
        XSETID s 1-1
        XADD s IDMP p t * a 2            =>
        ",
    );
}

#[test]
fn a_write_is_refused_while_a_replica_that_would_skip_it_is_attached() {
    let of_redis = [
        "XADD x IDMP p t * a 1",
        "XADD x ACKED MAXLEN 5 * a 1",
        "XTRIM x MAXLEN 5 ACKED",
        "XNACK x g FAIL IDS 1 1-1 FORCE",
        "XCFGSET x IDMP-MAXSIZE 5",
        "XIDMPRECORD x p u 1-1",
        "ZADD z 1 a -0x10 b",
        "ZINCRBY z 0x1 a",
        "GEOADD z 1 0X1 c",
        "ZREMRANGEBYSCORE z \"( 8\" 9",
        "ZRANGESTORE to z 0 0xf BYSCORE",
        "ZUNIONSTORE to 1 z WEIGHTS 0x2",
    ];
    let of_zest = [
        "SEXPIRE s 100 MEMBERS 1 a",
        "SADDEX s EX 100 MEMBERS 1 b",
        "ZPEXPIRE z 100000 MEMBERS 1 a",
        "ZADD z EX 100 1 a",
        "ZADD new SCORES INT64 1 a",
        "ZCONFIG z TIEBREAK FIRSTLOW",
    ];
    let of_all = [
        "SADDEX s MEMBERS 1 c",
        "SEXPIRE s 0 MEMBERS 1 c",
        "HSETEX h EX 100 FIELDS 1 a 1",
        "XTRIM x MAXLEN 5 DELREF",
    ];
    for (level, handshake) in [VALKEY, REDIS, ZEST].into_iter().enumerate() {
        let mut tapped = Tapped::by(handshake);
        tapped.sends("XADD x 1-1 a 1\nXGROUP CREATE x g 0\nSADD s a\nZADD z 1 a");
        for command in [&of_all[..], &of_redis, &of_zest][level + 1..].concat() {
            tapped.client.check(command, "-ERR a replica is attached...");
        }
        assert_eq!(tapped.records(), []);
        tapped.sends(&[&of_all[..], &of_redis, &of_zest][..=level].concat().join("\n"));
    }
}

#[test]
fn a_restored_value_is_sent_in_a_payload_that_the_replica_can_load() {
    let source = Server::start();
    let mut dump = source.client();
    dump.transcript("SET plain v\nHSETEX timed EX 100 FIELDS 1 a 1");
    let [plain, timed] = ["DUMP plain", "DUMP timed"].map(|command| dump.call(command).bytes().to_vec());
    let mut tapped = Tapped::by(VALKEY);
    let mut restore =
        |payload: &[u8]| tapped.client.call_with(&[b"RESTORE", &b"k"[..], b"0", payload]).text();
    assert!(restore(&timed).starts_with("ERR a replica is attached"));
    // Valkey does not take a zero for no checksum.
    assert_eq!(restore(&[&plain[..plain.len() - 8], &[0; 8]].concat()), "OK");
    assert_eq!(tapped.records()[0].items()[3].bytes(), plain);
}

fn started_from_log(commands: &[&str]) -> Server {
    let log = commands.iter().flat_map(|command| encode(&words(command))).collect::<Vec<_>>();
    let flags = ["--appendonly", "yes", "--enable-debug-command", "yes"];
    Launch::in_memory().flags(&flags).file("appendonly.aof", log).start()
}

#[test]
fn a_field_ttl_beyond_what_a_client_may_set_survives_restarts() {
    let mut server = started_from_log(&[
        "HSETEX h PXAT 253402300799000 FIELDS 2 a 1 b 1",
        "HPEXPIREAT h 9223372036854775807 FIELDS 1 b",
    ]);
    server.client().transcript("HINCRBYFLOAT h a 0.5\nHSETEX h KEEPTTL FIELDS 1 b 2");
    server.restart();
    server.client().transcript(
        "HMGET h a b                                    -> [1.5 2]
         HPEXPIRETIME h FIELDS 2 a b                    -> [:253402300799000 :281474976710655]
         HPEXPIREAT h 253402300799000 FIELDS 1 a        -> -ERR invalid expire time...",
    );
}

#[test]
fn a_stream_whose_counters_are_at_their_limit_still_loads() {
    let server = started_from_log(&["XADD s 1-1 a 1", "XSETID s 1-1 ENTRIESADDED 9223372036854775807"]);
    let mut client = server.client();
    client.transcript(
        "XGROUP CREATE s g $ ENTRIESREAD 9223372036854775807\nXADD s * a 2\nXREADGROUP GROUP g c STREAMS s >",
    );
    let groups = client.run("XINFO GROUPS s");
    for reload in ["DEBUG LOADAOF", "DEBUG RELOAD"] {
        client.run(reload);
        assert_eq!(client.run("XINFO GROUPS s"), groups);
    }
}

#[test]
fn a_replica_drops_its_own_replica_rather_than_pass_on_what_that_would_skip() {
    let (replica, mut link) = replica_of_the_test();
    for command in [
        "SET k 1 IFNE 2",
        "BITOP ONE to k",
        "HSETEX h FIELDS 1 a 1 KEEPTTL",
        "ZUNIONSTORE to 1 none AGGREGATE COUNT",
        "XADD s KEEPREF 1-1 a 1",
        "XDELEX s IDS 1 1-1",
    ] {
        let mut valkey = attach(&replica, VALKEY);
        link.send(command);
        assert_eq!(valkey.read(), Reply::Closed, "{command}");
    }
}

/// The read after a write would have to hide again whatever the write had brought back.
#[test]
fn a_write_from_the_primary_brings_back_only_the_expired_members_that_it_names() {
    const OF_KEYS: &str =
        "PEXPIREAT k 9000000000000|PERSIST k|RENAME k j; RENAMENX j k|MOVE k 1; SELECT 1; MOVE k 0; SELECT 0";
    let types = [
        (
            "HSET k live 1 \"m{1..10000} 1\"; HPEXPIREAT k 1 FIELDS 10000 m{1..10000}",
            "HSET k m1 1|HSETNX k m2 1|HINCRBY k m3 1|HINCRBYFLOAT k m4 1|HSETEX k KEEPTTL FIELDS 1 m5 1|HDEL k m6|\
             HPEXPIREAT k 2 FIELDS 1 m7|HPERSIST k FIELDS 1 m8|HGETEX k PXAT 2 FIELDS 1 m9|HGETDEL k FIELDS 1 m10|\
             RPUSH list k; SORT list BY *->m11 STORE to",
        ),
        (
            "SADD k live m{1..10000}; SPEXPIREAT k 1 MEMBERS 10000 m{1..10000}",
            "SADD k m1|SREM k m2|SMOVE k set m3; SMOVE set k m3|SPEXPIREAT k 2 MEMBERS 1 m4|SPERSIST k MEMBERS 1 m5",
        ),
        (
            "ZADD k 1 live \"1 m{1..10000}\"; ZPEXPIREAT k 1 MEMBERS 10000 m{1..10000}",
            "ZADD k 2 m1|ZINCRBY k 1 m2|ZREM k m3|GEOADD k 1 1 m4|ZPEXPIREAT k 2 MEMBERS 1 m5|ZPERSIST k MEMBERS 1 m6",
        ),
    ];
    let (replica, mut link) = replica_of_the_test();
    let (mut reader, mut marks) = (replica.client(), 1..);
    let mut time_read_after = |writes: &str| {
        let mark = marks.next().unwrap();
        format!("{writes}; SET mark {mark}").split(';').for_each(|write| link.send(write));
        reader.wait_for("GET mark", &mark.to_string());
        let start = Instant::now();
        reader.check("EXISTS k", ":1");
        start.elapsed()
    };
    for (fill, writes) in types {
        let hiding_all = (0..3).map(|_| time_read_after(&format!("DEL k; {fill}"))).min().unwrap();
        for write in writes.split('|').chain(OF_KEYS.split('|')) {
            assert!((0..20).any(|_| time_read_after(write) < hiding_all / 4), "{write}");
        }
    }
}
