//! TIEBREAK and SCORES, and how they are kept.

use super::in_both_forms;
use crate::support::{Launch, Server};

#[test]
fn settings_come_with_the_key_and_go_with_its_last_member() {
    in_both_forms(
        "
        ZCONFIG z                                      -> nil
        ZCONFIG z SCORES INT64                         -> -ERR no such key
        ZADD z XX TIEBREAK FIRSTLOW 1 a                -> :0
        ZADD z scores int64 NX tiebreak firsthigh 1 a  -> :1
        ZCONFIG z                                      -> [tiebreak firsthigh scores int64]
        ZADD z TIEBREAK NAME XX 1 absent               -> -ERR...
        ZADD z SCORES DOUBLE NX 1 a                    -> -ERR...
        ZADD z SCORES INT64 SCORES DOUBLE 1 b          -> -ERR syntax error
        ZADD z TIEBREAK LAST 1 b                       -> -ERR syntax error
        ZCONFIG z TIEBREAK                             -> -ERR syntax error
        ZADD z SCORES INT64 INCR 2 a                   -> 3
        COPY z copy
        RENAME copy renamed
        ZCONFIG renamed                                -> [tiebreak firsthigh scores int64]
        ZREM z a
        ZADD z 0.5 a
        ZCONFIG z                                      -> [tiebreak name scores double]
        SET text 1
        ZCONFIG text                                   -> -WRONGTYPE...
        ZCONFIG text TIEBREAK NAME                     -> -WRONGTYPE...
        ",
    );
}

#[test]
fn ties_go_by_arrival() {
    in_both_forms(
        "
        ZADD z TIEBREAK FIRSTHIGH 5 b 5 a 5 c
        ZRANGE z 0 -1 REV                   -> [b a c]
        ZADD z MAXLEN 3 5 late              -> :1
        ZADD z 5 b
        ZINCRBY z 0 b
        ZRANGE z 0 -1 REV                   -> [b a c]
        ZADD z CH 6 b 5 b                   -> :2
        ZRANGE z 0 -1 REV                   -> [a c b]
        ZCONFIG z TIEBREAK FIRSTLOW         -> +OK
        ZADD z 5 d 0 x 0 y -0 x
        ZRANGE z 0 -1                       -> [x y b c a d]
        SORT z BY nosort                    -> [x y b c a d]
        ZRANGE z - + BYLEX                  -> -ERR...
        ZRANGESTORE out z - + BYLEX         -> -ERR...
        ZLEXCOUNT z - +                     -> -ERR...
        ZREMRANGEBYLEX z - +                -> -ERR...
        ZUNION 1 z                          -> [x y a b c d]
        ZCONFIG z TIEBREAK NAME
        ZRANGE z 0 -1                       -> [x y a b c d]
        ",
    );
}

#[test]
fn integer_scores_are_exact() {
    in_both_forms(
        r#"
        ZADD z SCORES INT64 9007199254740992 a 9223372036854775807 max -9223372036854775808 min
        ZINCRBY z 1 a                                        -> 9007199254740993
        ZADD z 1 b 1.0 c                                     -> -ERR value is not an integer or out of range
        ZADD z inf b                                         -> -ERR value is not an integer or out of range
        ZINCRBY z text b                                     -> -ERR value is not an integer or out of range
        ZADD new SCORES INT64 +1 b                           -> -ERR value is not an integer or out of range
        ZADD z INCR LT 1 max                                 -> -ERR increment or decrement would overflow
        ZADD z INCR NX 1 max                                 -> nil
        ZCARD z                                              -> :3
        ZCOUNT z (9007199254740992 9007199254740993          -> :1
        ZCOUNT z 0.5 9007199254740993.0                      -> :0
        ZCOUNT z 9223372036854775807 +inf                    -> :1
        ZCOUNT z (9223372036854775807 +inf                   -> :0
        ZCOUNT z 9223372036854775808 +inf                    -> :0
        ZCOUNT z (-inf (9223372036854775808                  -> :3
        ZCOUNT z -1e30 (-9223372036854775808                 -> :0
        ZCOUNT z -9223372036854775809 -9223372036854775809   -> :1
        ZREVRANK z max TIES DENSE                            -> :0
        ZSCAN z 0 MATCH a                                    -> [0 [a 9007199254740993]]
        ZCONFIG z TIEBREAK FIRSTLOW SCORES DOUBLE            -> -ERR the conversion would change a score
        ZCONFIG z                                            -> [tiebreak name scores int64]
        GEOADD z 1 1 place                                   -> -ERR...
        GEOPOS z a                                           -> -ERR...
        GEOSEARCH z FROMLONLAT 1 1 BYRADIUS 1 km             -> -ERR...
        ZADD doubles 9223372036854775808 huge 1e18 fits
        ZMOVE z doubles MAX                                  -> -ERR the destination cannot hold a score exactly
        ZMOVEMEMBER doubles z MEMBERS 2 fits huge            -> -ERR the destination cannot hold a score exactly
        ZMOVE doubles z MIN
        HELLO 3
        ZSCORE z fits                                        -> 1000000000000000000
        ZPOPMIN z                                            -> [min "-9223372036854775808"]
        ZCONFIG z                                            -> %[tiebreak name scores int64]
        "#,
    );
}

#[test]
fn integer_algebra_is_exact_or_fails() {
    in_both_forms(
        "
        ZADD big SCORES INT64 TIEBREAK FIRSTLOW 9223372036854775807 a 1 b
        ZADD doubles 2 b 0.5 half
        SADD plain a
        ZUNION 3 big big big WEIGHTS 1 1 -1 WITHSCORES           -> [b 1 a 9223372036854775807]
        ZUNION 2 big plain LIMIT 0 1                             -> -ERR...
        ZUNION 2 big big WEIGHTS 2 1 AGGREGATE MIN               -> -ERR...
        ZUNION 2 big doubles WEIGHTS 1 0                         -> -ERR...
        ZUNION 1 big WEIGHTS 1.0                                 -> -ERR value is not an integer or out of range
        ZUNION 2 big doubles AGGREGATE COUNT WITHSCORES          -> [a 1 half 1 b 2]
        ZINTERCARD 2 big plain                                   -> :1
        ZINTERSTORE out 2 doubles big WEIGHTS 3 1                -> :1
        ZRANGE out 0 -1 WITHSCORES                               -> [b 7]
        ZCONFIG out                                              -> [tiebreak name scores int64]
        ZDIFF 2 big doubles WITHSCORES                           -> [a 9223372036854775807]
        ZDIFFSTORE out 2 doubles big
        ZCONFIG out                                              -> [tiebreak name scores double]
        ",
    );
}

#[test]
fn a_replica_reads_the_settings_and_keeps_the_order_around_expired_members() {
    let primary = Server::with(&["--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0"]);
    let (replica, mut client) = (primary.replica(Launch::in_memory()), primary.client());
    client.transcript("DEBUG SET-ACTIVE-EXPIRE 0\nZADD z TIEBREAK FIRSTLOW 1 c\nZADD z PX 1 1 b");
    client.transcript("DEBUG SLEEP 0.005\nWAIT 1 0");
    let mut reader = replica.client();
    reader.wait_for("ZRANGE z 0 -1", "[c]");
    client.run("ZADD z 1 b 1 a");
    reader.wait_for("ZRANGE z 0 -1", "[c b a]");
    reader.check("ZCONFIG z", "[tiebreak firstlow scores double]");
    reader.check("ZCONFIG z TIEBREAK NAME", "-READONLY...");
}
