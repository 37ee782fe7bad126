//! Pages with ranks, sums, weighted draws, leases, and adding with an expiry.

use super::in_both_forms;
use crate::support::Server;

#[test]
fn pages_come_with_ranks() {
    in_both_forms(
        "
        ZADD z 1 a 2 b 2 c 3 d
        ZRANGE z 2 3 WITHRANKS WITHSCORES               -> [[c 2 :2] [d 3 :3]]
        ZRANGE z 2 3 TIES SHARED WITHRANKS              -> [[c 2 :1] [d 3 :3]]
        ZRANGE z 2 -inf BYSCORE REV LIMIT 1 5 WITHRANKS TIES DENSE -> [[b 2 :1] [a 1 :2]]
        ZRANGE z 0 1 TIES DENSE                         -> -ERR syntax error
        ZRANGE z - + BYLEX WITHRANKS                    -> -ERR...
        ZRANGESTORE out z 0 1 WITHRANKS                 -> -ERR syntax error
        ZREVRANGE z 0 1 WITHRANKS                       -> -ERR syntax error
        ZAROUND z d 2 1 REV                             -> [[d 3 :0] [c 2 :1]]
        ZAROUND z c 0 9223372036854775807 TIES DENSE    -> [[c 2 :1] [d 3 :2]]
        ZAROUND z absent 1 1                            -> []
        ZAROUND absent a 1 1                            -> []
        ZAROUND absent a 1 -1                           -> -ERR...
        ",
    );
}

#[test]
fn among_names_a_key() {
    in_both_forms(
        "
        ZADD z 1 a 2 b 3 AMONG
        SADD friends b
        SET text 1
        ZRANK z AMONG AMONG friends WITHSCORE           -> [:1 3]
        ZRANK z AMONG AMONG absent                      -> :0
        ZRANK z absent AMONG friends                    -> nil
        ZRANK absent a AMONG text                       -> -WRONGTYPE...
        ZRANK z a AMONG                                 -> -ERR syntax error
        ZRANK z a AMONG friends AMONG text              -> -ERR syntax error
        COMMAND GETKEYS ZRANK z AMONG WITHSCORE         -> [z]
        COMMAND GETKEYS ZREVRANK z AMONG among AMONG    -> [z AMONG]
        ACL SETUSER narrow on nopass +@all ~z
        AUTH narrow any
        ZRANK z a AMONG friends                         -> -NOPERM...
        ",
    );
}

#[test]
fn sums_are_free_of_drift_and_of_overflow_on_the_way() {
    in_both_forms(
        r#"
        ZADD z 1e30 whale 0.25 a 0.5 b
        ZSUM z 0 -1                      -> 1e+30
        ZSUM z 1 2 REV                   -> 0.75
        ZSUM z (1 0.5 BYSCORE REV        -> 0.5
        ZSUM z - + BYLEX                 -> -ERR syntax error
        ZADD wide -1e308 a -1e308 b 1e308 c 1e308 d
        ZSUM wide 0 -1                   -> 0
        ZADD wide inf e
        ZSUM wide 0 -1                   -> inf
        ZADD wide -inf f
        ZSUM wide 0 -1                   -> -ERR...
        ZADD coins SCORES INT64 -9223372036854775808 a -2 b 9223372036854775807 c
        ZSUM coins 0 -1                  -> "-3"
        ZSUM coins 0 1                   -> -ERR...
        HELLO 3
        ZSUM coins 5 9                   -> 0
        ZSUM absent 0 -1                 -> ,0
        "#,
    );
}

#[test]
fn weighted_draws_take_only_positive_scores() {
    in_both_forms(
        "
        ZADD z 1e30 whale 1 small 0 zero -inf negative
        ZRANDMEMBER z 9 WEIGHTED WITHSCORES     -> [whale 1e+30 small 1]
        ZRANDMEMBER z -3 WEIGHTED               -> [whale whale whale]
        ZRANDMEMBER z 0 WITHSCORES WEIGHTED     -> []
        ZRANDMEMBER z -4000001 WEIGHTED         -> -ERR value is out of range...
        ZRANDMEMBER z 1 WEIGHTED other          -> -ERR syntax error
        ZRANDMEMBER absent 1 WEIGHTED           -> []
        ZREM z whale small
        ZRANDMEMBER z -3 WEIGHTED               -> []
        ZADD z 1e308 a 1e308 b
        ZRANDMEMBER z 1 WEIGHTED                -> -ERR...
        ZADD z 1 a inf b
        ZRANDMEMBER z 1 WEIGHTED                -> -ERR...
        ZADD coins SCORES INT64 9223372036854775807 a 9223372036854775807 b 1 c
        ZRANDMEMBER coins 3 WEIGHTED            -> [? ? c]
        ",
    );
}

#[test]
fn a_single_weighted_draw_is_fair_on_even_scores_and_on_skewed_ones() {
    const DRAWS: usize = 4000;
    let server = Server::with(&[]);
    let mut client = server.client();
    for crowd in [1, 20, 400] {
        client.run(&format!("ZADD {crowd} 60 whale 20 middle 0 zero -50 debtor"));
        client
            .pipeline((0..crowd).map(|member| format!("ZADD {crowd} {} {member}", 20.0 / f64::from(crowd))));
        let drawn = client.pipeline((0..DRAWS).map(|_| format!("ZRANDMEMBER {crowd} 1 WEIGHTED")));
        for (name, chance) in [("whale", 0.6_f64), ("middle", 0.2), ("zero", 0.0), ("debtor", 0.0)] {
            let wins = drawn.iter().filter(|reply| reply.texts() == [name]).count() as f64;
            let (mean, deviation) = (DRAWS as f64 * chance, (DRAWS as f64 * chance * (1.0 - chance)).sqrt());
            assert!((wins - mean).abs() <= 7.0 * deviation, "{name} won {wins} times beside {crowd}");
        }
    }
}

#[test]
fn a_lease_leaves_its_jobs_in_the_set() {
    in_both_forms(
        "
        ZADD jobs TIEBREAK FIRSTLOW 2 a 1 b 3 c
        ZMPOP 1 jobs MIN LEASE 100                    -> -ERR syntax error
        ZMPOP 1 jobs MIN DUE LEASE 0                  -> -ERR...
        ZMPOP 1 jobs MIN DUE LEASE 9007199254740992   -> -ERR...
        ZMPOP 1 jobs MIN COUNT 2 DUE LEASE 100000     -> [jobs [[b 1] [a 2]]]
        ZRANGE jobs 0 -1                              -> [c b a]
        ZMPOP 1 jobs MIN DUE COUNT 9                  -> [jobs [[c 3]]]
        ZMPOP 1 jobs MIN DUE LEASE 1                  -> nil-array
        ",
    );
}

#[test]
fn members_that_pass_get_the_expiry() {
    in_both_forms(
        "
        ZADD z 1 a 1 b 1 c
        ZADD z CH EXAT 4102444800 1 a 1 d             -> :1
        ZADD z GT EXAT 4102444801 1 b 2 c             -> :0
        ZADD z NX EXAT 4102444802 5 a                 -> :0
        ZADD z 7 a
        ZEXPIRETIME z MEMBERS 4 a b c d               -> [:4102444800 :-1 :4102444801 :4102444800]
        ZADD z EX -1 1 a                              -> -ERR invalid expire time, must be >= 0
        ZADD z EX 1 PX 1 1 a                          -> -ERR...
        ZADD z EX 9223372036854775807 1 a             -> -ERR invalid expire time in 'zadd' command
        ZADD z MAXLEN 3 PX 0 9 a 9 new                -> :1
        ZRANGE z 0 -1                                 -> [b d c]
        ZADD brief PXAT 1 INCR 2 a                    -> 2
        EXISTS brief                                  -> :0
        ",
    );
}

#[test]
fn subscribers_hear_of_each_part() {
    let server = Server::with(&["--notify-keyspace-events", "Kz"]);
    let (mut subscriber, mut client) = (server.client(), server.client());
    subscriber.run("SUBSCRIBE __keyspace@0__:z");
    for (command, events) in [
        ("ZADD z EX 100 1 a", "zadd zexpire"),
        ("ZADD z EX 200 1 a", "zexpire"),
        ("ZCONFIG z SCORES INT64", "zconfig"),
        ("ZMPOP 1 z MIN DUE LEASE 1000", "zadd"),
        ("ZADD z PX 0 1 b", "zadd zrem"),
    ] {
        client.run(command);
        events.split(' ').for_each(|event| subscriber.expect(&format!("[message ? {event}]")));
    }
    subscriber.expect_quiet();
}
