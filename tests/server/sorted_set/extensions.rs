//! What Redis 8.8 lacks: tied ranks, caps, pops within a range, pages of a combination, and moves.

use super::in_both_forms;
use crate::support::Server;

#[test]
fn ranks_with_ties() {
    in_both_forms(
        "
        ZADD z 50 a 40 b 40 c 30 d
        ZREVRANK z b TIES SHARED             -> :1
        ZREVRANK z d TIES SHARED             -> :3
        ZREVRANK z d ties dense WITHSCORE    -> [:2 30]
        ZRANK z a WITHSCORE TIES DENSE       -> [:2 50]
        ZRANK z x TIES DENSE                 -> nil
        ZRANK z a TIES FAIR                  -> -ERR syntax error
        ZRANK z a TIES                       -> -ERR syntax error
        ZRANK z a WITHSCORE x                -> -ERR wrong number of arguments for 'zrank' command
        ",
    );
}

#[test]
fn caps_a_board() {
    in_both_forms(
        "
        ZADD z MAXLEN 2 1 a 2 b 3 c          -> :3
        ZADD z CH maxlen 2 keep low 0 d      -> :1
        ZADD z MAXLEN 2 INCR -9 e            -> \"-9\"
        ZRANGE z 0 -1                        -> [d b]
        ZADD z XX MAXLEN 1 5 x               -> :0
        ZRANGE z 0 -1                        -> [b]
        ZADD z MAXLEN -1 1 a                 -> -ERR MAXLEN can't be negative
        ZADD z MAXLEN 1 KEEP ALL 1 a         -> -ERR syntax error
        ZADD z KEEP LOW 1 a                  -> -ERR syntax error
        ZADD z MAXLEN 0 1 a                  -> :1
        ZADD z MAXLEN 0 1 a                  -> :1
        EXISTS z                             -> :0
        ",
    );
}

#[test]
fn pops_within_a_range() {
    in_both_forms(
        "
        ZADD low 1 a
        ZADD z 1 a 5 b 6 c 7 d 4102444800000 e
        ZMPOP 2 low z MAX BYSCORE (1 6 COUNT 9    -> [z [[c 6] [b 5]]]
        ZMPOP 1 z MIN BYSCORE 100 200             -> nil-array
        ZMPOP 1 z MIN COUNT 9 DUE                 -> [z [[a 1] [d 7]]]
        ZMPOP 1 z MIN DUE                         -> nil-array
        ZMPOP 1 z MAX DUE                         -> -ERR syntax error
        ZMPOP 1 z MIN DUE BYSCORE 0 1             -> -ERR syntax error
        ZMPOP 1 z MIN BYSCORE 0                   -> -ERR syntax error
        ZMPOP 1 z MIN BYSCORE 0 x                 -> -ERR min or max is not a float
        ",
    );
}

#[test]
fn pages_through_a_combination() {
    in_both_forms(
        "
        ZADD a 1 x 2 y 3 z
        ZADD b 5 x 1 z 0 w
        ZUNION 2 a b REV LIMIT 0 2 WITHSCORES     -> [x 6 z 4]
        ZUNION 2 a b LIMIT 3 -1                   -> [x]
        ZUNION 2 a b LIMIT -1 1                   -> []
        ZINTER 2 a b REV                          -> [x z]
        ZDIFF 1 a LIMIT 1 9223372036854775807     -> [y z]
        ZUNIONSTORE c 2 a b REV                   -> -ERR syntax error
        ",
    );
}

#[test]
fn moves_members() {
    in_both_forms(
        "
        ZADD from 1 a 2 b 3 c 4 d 5 e 6 f
        ZADD to 99 a 0 e
        ZMOVE from to MIN                              -> [[a 1]]
        ZMOVE from to BYSCORE (1 3                     -> [[b 2] [c 3]]
        ZMOVE from to MAX COUNT 0                      -> -ERR count should be greater than 0
        ZMOVE from from MAX                            -> nil-array
        BZMOVE from to MAX 0 COUNT 0                   -> -ERR count should be greater than 0
        ZMOVEMEMBER from to NX MEMBERS 4 x e f f       -> [[f 6]]
        ZMOVEMEMBER from to MEMBERS 2 d e XX           -> [[e 5]]
        ZMOVEMEMBER from to NX MEMBERS 1 d XX          -> -ERR XX and NX options at the same time are not compatible
        ZMOVEMEMBER from to MEMBERS 2 d                -> -ERR...
        ZRANGE to 0 -1 WITHSCORES                      -> [a 1 b 2 c 3 e 5 f 6]
        SET text x
        ZMOVE from text MIN                            -> -WRONGTYPE...
        ZMOVE none text MIN                            -> nil-array
        BZMOVE from to MIN 0 COUNT 7                   -> [[d 4]]
        EXISTS from                                    -> :0
        ",
    );
}

const EVERY_KIND_OF_WRITE: &str = r#"
    ZADD a MAXLEN 8 "{1..10} m{1..10}"
    ZADD a INCR MAXLEN 7 KEEP LOW 0.5 m3
    ZMPOP 1 a MIN DUE
    BZMPOP 0 1 a MAX BYSCORE 5 6
    ZMOVE a b MAX COUNT 2
    BZMOVE a b MIN 0
    ZMOVEMEMBER b a MEMBERS 1 m9
"#;

const THEIR_RESULT: &str = "
    ZRANGE a 0 -1 WITHSCORES     -> [m5 5 m7 7 m9 9]
    ZRANGE b 0 -1 WITHSCORES     -> [m4 4 m8 8]
    ZRANK a m9 TIES DENSE        -> :2
";

#[test]
fn effects_are_logged_as_plain_commands_and_survive_a_crash() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    server.client().transcript(EVERY_KIND_OF_WRITE);
    server.kill();
    let folder = std::fs::read_dir(server.dir().join("appendonlydir")).unwrap();
    let log: Vec<u8> = folder.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let log = String::from_utf8_lossy(&log).to_uppercase();
    assert!(log.contains("ZREMRANGEBYRANK"));
    assert!(!["MAXLEN", "DUE", "BYSCORE", "ZMOVE"].iter().any(|word| log.contains(word)));
    server.restart();
    server.client().transcript(THEIR_RESULT);
}

#[test]
fn effects_reach_a_replica_by_a_full_sync_and_by_the_stream() {
    let (primary, replica) = (Server::with(&["--repl-diskless-sync-delay", "0"]), Server::start());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    for db in 0..2 {
        writer.run(&format!("SELECT {db}"));
        reader.run(&format!("SELECT {db}"));
        writer.transcript(EVERY_KIND_OF_WRITE);
        reader.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
        reader.wait_for("ZSCORE b m4", "4");
        reader.wait_for("ZSCORE b m9", "nil");
        reader.transcript(THEIR_RESULT);
    }
}

#[test]
fn scripts_and_access_rules_cover_them() {
    Server::start().client().transcript(
        r#"
        EVAL "return redis.call('ZADD', KEYS[1], 'MAXLEN', 2, 1, 'a', 2, 'b', 3, 'c')" 1 mine     -> :3
        EVAL "return redis.call('BZMPOP', 0, 1, KEYS[1], 'MIN', 'BYSCORE', 7, 9)" 1 mine          -> nil
        ACL SETUSER worker on nopass ~mine* +@sortedset
        AUTH worker any
        ZMOVE mine theirs MIN          -> -NOPERM...
        ZMOVE mine mine:2 MIN          -> [[b 2]]
        "#,
    );
}

#[test]
fn a_lasting_member_stays_so_when_it_is_moved_onto_an_expiring_one() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    server.client().transcript(
        "ZADD from 1 a 2 b
         ZADD to 1 a 9 b 3 c
         ZEXPIREAT to 4000000000 MEMBERS 3 a b c
         ZMOVE from to MIN COUNT 2
         ZEXPIRETIME to MEMBERS 3 a b c      -> [:-1 :-1 :4000000000]",
    );
    server.restart();
    server.client().check("ZEXPIRETIME to MEMBERS 3 a b c", "[:-1 :-1 :4000000000]");
}
