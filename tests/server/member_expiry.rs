//! The expiry of single members, which hashes, sets and sorted sets share.

use std::collections::BTreeMap;
use std::net::Shutdown;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Server, transcript};

/// How one type spells the commands of a script.
struct Dialect([&'static str; 6]);

const PLACEHOLDERS: [&str; 6] = ["$ADD", "$REM", "$CARD", "$NAMES", "$LIST", "$"];
const DIALECTS: [Dialect; 3] = [
    Dialect(["HSET", "HDEL", "HLEN", "HKEYS k", "FIELDS", "H"]),
    Dialect(["SADD", "SREM", "SCARD", "SMEMBERS k", "MEMBERS", "S"]),
    Dialect(["ZADD", "ZREM", "ZCARD", "ZRANGE k 0 -1", "MEMBERS", "Z"]),
];

impl Dialect {
    /// `$ADD k NAME` adds one member, with a value or score if the type needs one.
    fn spell(&self, script: &str) -> String {
        let spell_line = |line: &str| match (line.trim().strip_prefix("$ADD k "), self.0[0]) {
            (Some(name), "HSET") => format!("HSET k {name} v"),
            (Some(name), "ZADD") => format!("ZADD k 1 {name}"),
            _ => PLACEHOLDERS
                .iter()
                .zip(self.0)
                .fold(line.to_owned(), |line, (from, to)| line.replace(from, to)),
        };
        script.lines().map(spell_line).collect::<Vec<_>>().join("\n")
    }
}

fn for_each_type(script: &str) {
    DIALECTS.iter().for_each(|dialect| transcript(&dialect.spell(script)));
}

#[test]
fn replies_tell_what_became_of_each_member() {
    for_each_type(
        "
        $EXPIRE k 9 $LIST 1 a                       -> [:-2]
        $ADD k a
        $ADD k b
        $EXPIRE k 900 XX $LIST 2 a z                -> [:0 :-2]
        $EXPIRE k 900 GT $LIST 1 a                  -> [:0]
        $PEXPIREAT k 4102444800001 $LIST 1 a LT     -> [:1]
        $EXPIREAT k 4102444800 NX $LIST 1 a         -> [:0]
        $EXPIRETIME k $LIST 3 a b z                 -> [:4102444801 :-1 :-2]
        $PEXPIRETIME k $LIST 1 a                    -> [:4102444800001]
        $PERSIST k $LIST 3 a a z                    -> [:1 :-1 :-2]
        $TTL k $LIST 1 a                            -> [:-1]
        $EXPIRE k 0 $LIST 3 a a b                   -> [:2 :-2 :2]
        EXISTS k                                    -> :0
        ",
    );
}

#[test]
fn bad_arguments_are_named() {
    for_each_type(
        "
        $EXPIRE k -1 $LIST 1 a                      -> -ERR invalid expire time, must be >= 0
        $PEXPIREAT k 70368744177664 $LIST 1 a       -> -ERR invalid expire time in...
        $EXPIRE k 9223372036854775807 $LIST 1 a     -> -ERR invalid expire time in...
        $EXPIRE k 9 $LIST 2 a                       -> -ERR wrong number of arguments
        $EXPIRE k 9 $LIST 1 a b                     -> -ERR unknown argument: b
        $EXPIRE k 9 NX GT $LIST 1 a                 -> -ERR Multiple condition flags specified
        $EXPIRE k 9 $LIST 1 a $LIST 1 b             -> -ERR $LIST keyword specified multiple times
        $TTL k $LIST 9223372036854775807 a          -> -ERR The `num...
        SET k text
        $PERSIST k $LIST 1 a                        -> -WRONGTYPE...
        ",
    );
}

#[test]
fn idle_members_are_reclaimed_and_the_key_goes_with_the_last() {
    for dialect in DIALECTS {
        let server = Server::start();
        let mut client = server.client();
        client.pipeline((1..=1500).map(|n| dialect.spell(&format!("$ADD k m{n}"))));
        client.transcript(&dialect.spell(
            "
            MULTI
            $PEXPIRE k 30 $LIST 1500 m{1..1500}
            RENAME k elsewhere
            EXEC                                    -> [? +OK]
            ",
        ));
        client.wait_for("DBSIZE", ":0");
    }
}

fn assert_holds(client: &mut Client, dialect: &Dialect, model: &BTreeMap<String, Option<i64>>) {
    let mut names = client.run(&dialect.spell("$NAMES")).texts();
    names.sort();
    assert!(names.iter().eq(model.keys()), "{names:?} against {model:?}");
    assert_eq!(client.run(&dialect.spell("$CARD k")).integer(), model.len() as i64);
    for (name, deadline_ms) in model {
        let command = dialect.spell(&format!("$PEXPIRETIME k $LIST 1 {name}"));
        client.check(&command, &format!("[:{}]", deadline_ms.unwrap_or(-1)));
    }
}

#[test]
fn expiry_matches_a_model_and_survives_a_crash() {
    for dialect in DIALECTS {
        let mut server = Server::with(&["--appendonly", "yes", "--hash-max-listpack-entries", "128"]);
        let (mut rng, mut model) = (StdRng::seed_from_u64(1), BTreeMap::<String, Option<i64>>::new());
        let mut client = server.client();
        for step in 0..2000 {
            let name = format!("m{}", rng.random_range(0..300));
            let far_ms = 4_102_444_800_000 + rng.random_range(0..9);
            let command = match (rng.random_range(0..12), model.get_mut(&name)) {
                (_, None) => {
                    model.insert(name.clone(), None);
                    format!("$ADD k {name}")
                }
                (0, _) => {
                    model.remove(&name);
                    format!("$REM k {name}")
                }
                (1, _) => {
                    model.remove(&name);
                    client.run(&dialect.spell(&format!("$PEXPIRE k 1 $LIST 1 {name}")));
                    client.wait_for(&dialect.spell(&format!("$PTTL k $LIST 1 {name}")), "[:-2]");
                    format!("$PERSIST k $LIST 1 {name}")
                }
                (2, Some(deadline_ms)) => {
                    *deadline_ms = None;
                    format!("$PERSIST k $LIST 1 {name}")
                }
                (3..8, Some(deadline_ms)) => {
                    *deadline_ms = Some(deadline_ms.map_or(far_ms, |old_ms| old_ms.min(far_ms)));
                    format!("$PEXPIREAT k {far_ms} LT $LIST 1 {name}")
                }
                (_, Some(deadline_ms)) => {
                    *deadline_ms = deadline_ms.map(|old_ms| old_ms.max(far_ms));
                    format!("$PEXPIREAT k {far_ms} GT $LIST 1 {name}")
                }
            };
            client.run(&dialect.spell(&command));
            if step % 500 == 100 {
                assert_holds(&mut client, &dialect, &model);
            }
        }
        server.restart();
        assert_holds(&mut server.client(), &dialect, &model);
    }
}

#[test]
fn a_removed_member_takes_its_deadline_with_it() {
    transcript(
        "
        SADDEX s EXAT 4102444800 MEMBERS 3 a b c    -> :1
        SADD s d
        SREM s a
        SMOVE s t b
        SADD s a b c
        SEXPIRETIME s MEMBERS 3 a b c               -> [:-1 :-1 :4102444800]
        SEXPIRETIME t MEMBERS 1 b                   -> [:4102444800]
        SUNIONSTORE t s
        STTL t MEMBERS 1 c                          -> [:-1]
        ZADD z 1 a 2 b 3 c 4 d
        ZEXPIREAT z 4102444800 MEMBERS 4 a b c d    -> [:1 :1 :1 :1]
        ZINCRBY z 10 d
        ZPOPMIN z
        ZREMRANGEBYSCORE z 2 2
        ZADD z 5 a 6 b 7 c
        ZEXPIRETIME z MEMBERS 4 a b c d             -> [:-1 :-1 :4102444800 :4102444800]
        ",
    );
}

#[test]
fn algebra_and_ranks_skip_expired_members() {
    let server = Server::with(&["--enable-debug-command", "yes"]);
    let mut client = server.client();
    client.transcript(
        "
        DEBUG SET-ACTIVE-EXPIRE 0
        SADD s a b
        SADD t a b c
        ZADD z 1 a 2 b
        SPEXPIRE s 1 MEMBERS 1 a
        ZPEXPIRE z 1 MEMBERS 1 a
        SET clock 1
        PEXPIRE clock 2
        ",
    );
    client.wait_for("EXISTS clock", ":0");
    client.transcript(
        "
        SINTER t s                                  -> [b]
        ZRANK z b                                   -> :0
        ",
    );
}

#[test]
fn setting_with_an_expiry_is_all_or_nothing() {
    transcript(
        "
        HSETEX h FXX FIELDS 1 a 1                   -> :0
        HSETEX h EXAT 4102444800 FIELDS 3 a 1 b 2 c 3 -> :1
        HSETEX h FNX FIELDS 2 b 3 z 3               -> :0
        HSETEX h KEEPTTL FXX FIELDS 1 a 9           -> :1
        HSETEX h FIELDS 1 b 9                       -> :1
        HGETEX h PERSIST FIELDS 2 c z               -> [3 nil]
        HEXPIRETIME h FIELDS 4 a b c z              -> [:4102444800 :-1 :-1 :-2]
        HGETEX h PXAT 1 FIELDS 2 a a                -> [9 nil]
        HSETEX h EX 0 FIELDS 2 b 1 c 1              -> :1
        EXISTS h                                    -> :0
        SADDEX s MXX MEMBERS 1 a                    -> :0
        SADDEX s MEMBERS 2 a b PXAT 4102444800000   -> :1
        SADDEX s MNX MEMBERS 2 b c                  -> :0
        SADDEX s KEEPTTL MEMBERS 2 a c              -> :1
        SADDEX s MXX MEMBERS 1 b                    -> :1
        SADDEX s MEMBERS 1 b                        -> :0
        SADDEX s KEEPTTL MEMBERS 1 a                -> :0
        SADDEX s EXAT 1 MEMBERS 1 z                 -> :0
        SEXPIRETIME s MEMBERS 3 a b c               -> [:4102444800 :-1 :-1]
        SADDEX s MNX MXX MEMBERS 1 a                -> -ERR Only one of MXX or MNX arguments can be specified
        SADDEX s EXAT 1 MEMBERS 4 a b c d           -> :1
        EXISTS s                                    -> :0
        ",
    );
}

#[test]
fn effects_are_replayed_exactly() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    let mut client = server.client();
    client.transcript(
        "
        HSETEX h EXAT 4102444800 FIELDS 6 a 1 b 1 c 1 d 1 e 1 f 1
        HINCRBYFLOAT h a 0.5
        HSETEX h KEEPTTL FIELDS 2 b 2 g 2
        HGETEX h PERSIST FIELDS 1 c
        HGETDEL h FIELDS 1 d
        HSETEX h FIELDS 1 e 2
        HGETEX h EX 9000 FIELDS 1 f
        SADDEX s PX 9000000 MEMBERS 4 a b c d
        SADDEX s MEMBERS 1 a
        SADDEX s KEEPTTL MEMBERS 2 b e
        SMOVE s t c
        SADD lottery {1..100}
        SPOP lottery 30
        SPOP lottery
        ",
    );
    let state = [
        "HGETALL h",
        "HPEXPIRETIME h FIELDS 7 a b c d e f g",
        "SPEXPIRETIME s MEMBERS 5 a b c d e",
        "SPEXPIRETIME t MEMBERS 1 c",
        "SMEMBERS lottery",
    ];
    let before = client.pipeline(state);
    server.restart();
    assert_eq!(server.client().pipeline(state), before);
}

#[test]
fn a_member_takes_its_deadline_to_another_sorted_set() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    server.client().transcript(
        "ZADD from 1 a 2 b 3 c
         ZPEXPIREAT from 4000000000000 MEMBERS 2 a c
         ZMOVE from to MIN COUNT 2
         ZMOVEMEMBER from to MEMBERS 1 c",
    );
    server.restart();
    server.client().check("ZPEXPIRETIME to MEMBERS 3 a b c", "[:4000000000000 :-1 :4000000000000]");
}

/// Gives `k` the members `m1` to `m{len}`, which expire soon but are left for a command to meet.
fn fill_expiring(client: &mut Client, dialect: &Dialect, len: usize) {
    client.run("DEBUG SET-ACTIVE-EXPIRE 0");
    client.pipeline((1..=len).map(|n| dialect.spell(&format!("$ADD k m{n}"))));
    client.run(&dialect.spell(&format!("$PEXPIRE k 200 $LIST {len} m{{1..{len}}}")));
    client.run("SET clock 1 PX 201");
    client.wait_for("EXISTS clock", ":0");
}

#[test]
fn others_are_served_while_a_command_waits_out_a_mass_expiry() {
    const LEN: usize = 100_000;
    let server = Server::with(&["--enable-debug-command", "yes"]);
    let (mut client, mut other) = (server.client(), server.client());
    client.run("HSET k lasting v");
    fill_expiring(&mut client, &DIALECTS[0], LEN);
    client.send("HLEN k");
    client.stream().get_ref().shutdown(Shutdown::Write).unwrap();
    let removed = std::iter::repeat_with(|| other.info_number("expired_subkeys")).take(100_000);
    assert!(removed.take_while(|&removed| removed < LEN).filter(|&removed| removed > 0).count() > 0);
    client.expect(":1");
}

#[test]
fn a_scan_leaves_a_backlog_of_expired_members_to_the_sweep() {
    for dialect in DIALECTS {
        let server = Server::with(&["--enable-debug-command", "yes"]);
        let mut client = server.client();
        client.run(&dialect.spell("$ADD k lasting"));
        fill_expiring(&mut client, &dialect, 600);
        client.check("SCAN 0", "[0 [k]]");
        client.check("RANDOMKEY", "k");
        assert_eq!(client.info("expired_subkeys"), "0");
        client.run("DEL k");
        fill_expiring(&mut client, &dialect, 600);
        client.check("SCAN 0", "[0 []]");
    }
}

#[test]
fn members_still_expire_once_their_key_has_moved() {
    let server = Server::with(&["--enable-debug-command", "yes"]);
    let mut client = server.client();
    client.run("DEBUG SET-ACTIVE-EXPIRE 0");
    client.pipeline((0..3000).map(|n| format!("HSETEX k{n:04} EX 9000 FIELDS 1 f v")));
    client.pipeline((0..3000).map(|n| format!("EXPIRE k{n:04} 9000")));
    client.pipeline((0..3000).filter(|n| n % 10 > 0).map(|n| format!("DEL k{n:04}")));
    client.run("DEBUG SET-ACTIVE-EXPIRE 1");
    client.pipeline((0..3000).step_by(10).map(|n| format!("HPEXPIRE k{n:04} 300 FIELDS 1 f")));
    client.wait_for("DBSIZE", ":0");
}

#[test]
fn a_pause_hides_expired_members_until_they_may_go() {
    for dialect in DIALECTS {
        let server = Server::with(&["--enable-debug-command", "yes"]);
        let mut client = server.client();
        fill_expiring(&mut client, &dialect, 2000);
        client.transcript(&dialect.spell(
            "
            KEYS *                                  -> []
            CLIENT PAUSE 60000 WRITE
            $CARD k                                 -> :0
            EXISTS k                                -> :0
            KEYS *                                  -> []
            DBSIZE                                  -> :1
            CLIENT UNPAUSE
            $ADD k m1
            $NAMES                                  -> [m1]
            $TTL k $LIST 1 m1                       -> [:-1]
            ",
        ));
        assert_eq!(client.info("expired_subkeys"), "2000");
    }
}

#[test]
fn a_replica_saves_what_it_hides_and_follows_its_removal() {
    for dialect in DIALECTS {
        let primary = Server::with(&["--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0"]);
        let replica = Server::with(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
        let (mut writer, mut reader) = (primary.client(), replica.client());
        writer.run(&dialect.spell("$ADD k lasting"));
        reader.wait_for("EXISTS k", ":1");
        fill_expiring(&mut writer, &dialect, 2000);
        writer.check("WAIT 1 0", ":1");
        reader.check(&dialect.spell("$NAMES"), "[lasting]");
        reader.run("SAVE");
        let saved = std::fs::read(replica.dir().join("dump.rdb")).unwrap();
        assert!(saved.array_windows().any(|bytes| bytes == b"m1234"));
        writer.transcript(&dialect.spell("$ADD k m1 \n $REM k lasting \n WAIT 1 0 -> :1"));
        reader.check(&dialect.spell("$NAMES"), "[m1]");
        writer.transcript(&dialect.spell("$REM k m1 \n WAIT 1 0 -> :1"));
        reader.check("DBSIZE", ":0");
    }
}
