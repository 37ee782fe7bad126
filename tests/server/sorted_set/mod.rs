//! The sorted-set commands.

mod blocking;
mod boards;
mod extensions;
mod model;
mod settings;
mod settings_model;

use std::collections::BTreeSet;

use crate::support::{Server, transcript};

/// Runs a transcript with small sets packed, and again with every set a skiplist.
#[track_caller]
fn in_both_forms(lines: &str) {
    for entries in ["128", "0"] {
        Server::with(&["--zset-max-listpack-entries", entries]).client().transcript(lines);
    }
}

#[test]
fn adds_with_every_flag() {
    in_both_forms(
        "
        ZADD z XX 1 a                -> :0
        EXISTS z                     -> :0
        ZADD z 1 a 2 b 3 a           -> :2
        ZADD z NX CH 9 a 4 c         -> :1
        ZADD z GT CH 1 a 5 b 0 d     -> :2
        ZADD z LT XX CH 1 a 9 b 0 e  -> :1
        ZADD z INCR 0.5 a            -> 1.5
        ZADD z INCR GT -1 a          -> nil
        ZINCRBY z inf a              -> inf
        ZINCRBY z -inf a             -> -ERR resulting score is not a number (NaN)
        ZADD z 7 b nan c             -> -ERR value is not a valid float
        ZADD z NX XX 1 a             -> -ERR XX and NX options at the same time are not compatible
        ZADD z NX GT 1 a             -> -ERR GT, LT, and/or NX options at the same time are not compatible
        ZADD z INCR 1 a 2 b          -> -ERR INCR option supports a single increment-element pair
        ZADD z 1 a 2                 -> -ERR syntax error
        ZRANGE z 0 -1 WITHSCORES     -> [d 0 c 4 b 5 a inf]
        ZMSCORE z b x                -> [5 nil]
        ZREM z a b c d x             -> :4
        EXISTS z                     -> :0
        ",
    );
}

#[test]
fn reads_and_removes_ranges() {
    in_both_forms(
        r#"
        ZADD z 1 a 2 b 2 c 3 d 4 e
        ZRANK z c WITHSCORE                          -> [:2 2]
        ZREVRANK z a                                 -> :4
        ZRANK z x WITHSCORE                          -> nil-array
        ZCOUNT z (1 3                                -> :3
        ZRANGE z -2 100                              -> [d e]
        ZREVRANGE z 0 1                              -> [e d]
        ZRANGE z (4 2 BYSCORE REV LIMIT 1 5          -> [c b]
        ZRANGEBYSCORE z -inf +inf LIMIT -1 5         -> []
        ZRANGEBYSCORE z 3 1                          -> []
        ZRANGEBYSCORE z x 1                          -> -ERR min or max is not a float
        ZRANGE z 0 -1 LIMIT 0 1                      -> -ERR syntax error, LIMIT is only...
        ZRANGESTORE top z 0 1 REV                    -> :2
        ZRANGE top 0 -1 WITHSCORES                   -> [d 3 e 4]
        ZRANGESTORE top z 9 10                       -> :0
        EXISTS top                                   -> :0
        ZREMRANGEBYSCORE z 2 (3                      -> :2
        ZREMRANGEBYRANK z -1 -1                      -> :1
        ZPOPMAX z 5                                  -> [d 3 a 1]
        ZADD names "0 m{1..9}"
        ZLEXCOUNT names (m2 [m5                      -> :3
        ZREVRANGEBYLEX names + [m7 LIMIT 1 -1        -> [m8 m7]
        ZRANGEBYLEX names m1 +                       -> -ERR min or max not valid string range item
        ZREMRANGEBYLEX names - +                     -> :9
        "#,
    );
}

#[test]
fn combines_sorted_sets_and_plain_sets() {
    in_both_forms(
        "
        ZADD a 1 x 2 y inf z
        ZADD b 10 y -inf z 5 w
        SADD plain y 7
        ZUNION 3 a b none WITHSCORES                        -> [z 0 x 1 w 5 y 12]
        ZINTER 3 a b plain WEIGHTS 1 2 3 WITHSCORES         -> [y 25]
        ZINTER 2 a b AGGREGATE MAX WITHSCORES               -> [y 10 z inf]
        ZUNION 2 a plain AGGREGATE COUNT WITHSCORES         -> [7 1 x 1 z 1 y 2]
        ZDIFF 3 a plain none                                -> [x z]
        ZINTERCARD 2 a b LIMIT 1                            -> :1
        ZUNIONSTORE a 2 a a WEIGHTS 0 1                     -> :3
        ZSCORE a z                                          -> inf
        ZINTERSTORE a 2 a none                              -> :0
        EXISTS a                                            -> :0
        ZUNION 0 b                                          -> -ERR at least 1 input key is needed for 'zunion' command
        ZUNION 9 b                                          -> -ERR syntax error
        SET text x
        ZDIFF 2 none text                                   -> -WRONGTYPE...
        ",
    );
}

#[test]
fn replies_with_pairs_and_doubles_in_resp3() {
    Server::start().resp3_client().transcript(
        "
        ZADD z 1.5 a 2 b 3 c 4 d
        ZRANGE z 0 0 WITHSCORES      -> [[a ,1.5]]
        ZMSCORE z a x                -> [,1.5 null]
        ZPOPMIN z                    -> [a ,1.5]
        ZPOPMIN z 1                  -> [[b ,2]]
        ZMPOP 1 z MAX                -> [z [[d ,4]]]
        ZRANDMEMBER z -2 WITHSCORES  -> [[c ,3] [c ,3]]
        ZSCAN z 0                    -> [0 [c 3]]
        ZMOVE z other MIN            -> [[c ,3]]
        ",
    );
}

#[test]
fn becomes_a_skiplist_past_either_limit() {
    transcript(&format!(
        r#"
        ZADD z "1 m{{1..128}}"
        OBJECT ENCODING z      -> listpack
        ZADD z 1 more
        OBJECT ENCODING z      -> skiplist
        ZRANGESTORE few z 0 127
        OBJECT ENCODING few    -> listpack
        ZADD long 1 {}
        OBJECT ENCODING long   -> skiplist
        "#,
        "x".repeat(65)
    ));
}

#[test]
fn trims_and_copies_most_of_a_large_set() {
    transcript(
        r#"
        ZADD z "{1..5000} m{1..5000}"     -> :5000
        ZRANGESTORE copy z 10 -11         -> :4980
        ZREMRANGEBYRANK z 1 -3            -> :4997
        ZRANGE z 0 -1                     -> [m1 m4999 m5000]
        ZRANK copy m2500                  -> :2489
        ZSCORE copy m10                   -> nil
        "#,
    );
}

#[test]
fn a_scan_returns_every_member_while_the_set_grows() {
    let server = Server::start();
    let mut client = server.client();
    client.run(r#"ZADD z "{1..600} m{1..600}""#);
    let (mut cursor, mut seen) = (String::from("0"), BTreeSet::new());
    for round in 0.. {
        let reply = client.run(&format!("ZSCAN z {cursor} MATCH m* COUNT 30"));
        seen.extend(reply.items()[1].texts().chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())));
        cursor = reply.items()[0].text();
        if cursor == "0" {
            break;
        }
        client.run(&format!(r#"ZADD z "0 new{round}:{{1..30}}""#));
    }
    assert_eq!(seen, (1..=600).map(|n| (format!("m{n}"), n.to_string())).collect());
}

#[test]
fn draws_distinct_members_or_repeats_them() {
    let server = Server::start();
    let mut client = server.client();
    client.run(r#"ZADD z "0 m{1..300}""#);
    for (count, distinct) in [(5, 5), (250, 250), (999, 300), (-9000, 300)] {
        let drawn = client.run(&format!("ZRANDMEMBER z {count}")).texts();
        assert_eq!(drawn.len(), if count < 0 { 9000 } else { distinct });
        assert_eq!(BTreeSet::from_iter(drawn).len(), distinct);
    }
}

#[test]
fn a_payload_cannot_bring_a_score_that_is_not_a_number() {
    transcript(
        r#"
        RESTORE z 0 "\x05\x01\x01a\x00\x00\x00\x00\x00\x00\xf8\x7f\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00" -> -ERR Bad data format
        RESTORE z 0 "\x05\x01\x01a\x00\x00\x00\x00\x00\x00\xf0\x7f\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00" -> +OK
        ZSCORE z a -> inf
        "#,
    );
}
