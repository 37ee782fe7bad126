//! Sets: membership, encodings, algebra, and the fairness of draws.

use std::collections::{BTreeSet, HashMap};

use crate::support::{Client, Server, transcript};

#[test]
fn members_come_and_go() {
    transcript(
        r#"
        SADD s a b a ""                 -> :3
        SMISMEMBER s a z ""             -> [:1 :0 :1]
        SMOVE s t a                     -> :1
        SMOVE s t a                     -> :0
        SMOVE s s b                     -> :1
        SREM s b b ""                   -> :2
        EXISTS s                        -> :0
        SET text x
        SMOVE t text a                  -> -WRONGTYPE...
        SMOVE none text a               -> :0
        SISMEMBER t a                   -> :1
        SPOP t 0                        -> []
        SPOP t -1                       -> -ERR value is out of range, must be positive
        SPOP t                          -> a
        SPOP t                          -> nil
        "#,
    );
}

#[test]
fn only_canonical_integers_are_integers() {
    transcript(
        r#"
        SADD s 7 -9223372036854775808 0 -> :3
        OBJECT ENCODING s               -> intset
        SMEMBERS s                      -> ["-9223372036854775808" 0 7]
        SADD s {1..600}                 -> :599
        OBJECT ENCODING s               -> hashtable
        SMISMEMBER s 7 07 +7 -0 "\x07"  -> [:1 :0 :0 :0 :0]
        SADD s 07 "\x07" -8             -> :3
        SCARD s                         -> :605
        "#,
    );
}

#[test]
fn a_setting_names_the_packed_form() {
    transcript(
        "
        SADD s a b                      -> :2
        OBJECT ENCODING s               -> hashtable
        CONFIG SET set-max-listpack-entries 3
        SADD t a b c                    -> :3
        OBJECT ENCODING t               -> listpack
        SADD t d                        -> :1
        SREM t a b c                    -> :3
        OBJECT ENCODING t               -> hashtable
        ",
    );
}

#[test]
fn algebra_crosses_encodings() {
    transcript(
        "
        SADD numbers {1..400}
        SADD few 2 3 x
        SADD many {3..900} m{1..900}
        SINTER many few numbers         -> [3]
        !unordered SDIFF few many       -> [2 x]
        SINTERSTORE out many numbers    -> :398
        OBJECT ENCODING out             -> intset
        SUNIONSTORE many many few numbers none -> :1801
        SDIFFSTORE out many numbers few -> :1400
        SINTERSTORE out many none       -> :0
        EXISTS out                      -> :0
        SET text x
        SINTER none text                -> -WRONGTYPE...
        HELLO 3
        SUNION few none                 -> ~[2 3 x]
        ",
    );
}

#[test]
fn counts_stop_at_their_limit() {
    transcript(
        "
        SADD a m{1..300}
        SADD b m{201..600}
        SINTERCARD 2 a b                -> :100
        SINTERCARD 2 a b LIMIT 7        -> :7
        SUNIONCARD 3 a b none           -> :600
        SUNIONCARD 2 a b APPROX LIMIT 450 -> :450
        SDIFFCARD 2 a b LIMIT 0         -> :200
        SDIFFCARD 2 b a LIMIT 299       -> :299
        SDIFFCARD 2 none a              -> :0
        SDIFFCARD 2 a b APPROX          -> -ERR syntax error
        SUNIONCARD 3 a b                -> -ERR Number of keys can't be greater than number of args
        SUNIONCARD 1 a LIMIT -1         -> -ERR LIMIT can't be negative
        ",
    );
}

#[test]
fn a_scan_misses_nothing_while_the_set_grows_and_shrinks() {
    let server = Server::start();
    let mut client = server.client();
    client.run("SADD s kept{1..500} {1..500}");
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for step in 0.. {
        let reply = client.run(&format!("SSCAN s {cursor} COUNT 60"));
        seen.extend(reply.items()[1].texts().into_iter().filter(|member| !member.starts_with("guest")));
        cursor = reply.items()[0].text();
        if cursor == "0" {
            break;
        }
        client.run(&format!("{} s guest{{1..4000}}", ["SADD", "SREM"][step / 3 % 2]));
    }
    assert_eq!(seen.len(), 1000);
}

/// Pearson's test. A fair draw fails it less than once in a million runs.
#[track_caller]
fn assert_uniform(draws: impl IntoIterator<Item = String>, members: usize) {
    let mut counts = HashMap::<String, f64>::new();
    draws.into_iter().for_each(|member| *counts.entry(member).or_default() += 1.0);
    assert_eq!(counts.len(), members, "some member was never drawn");
    let expected = counts.values().sum::<f64>() / members as f64;
    let statistic: f64 = counts.values().map(|count| (count - expected).powi(2) / expected).sum();
    let bound = members as f64 + 7.0 * (2.0 * members as f64).sqrt();
    assert!(statistic < bound, "chi-squared is {statistic} for {members} members");
}

fn draws_are_uniform(client: &mut Client) {
    let members = client.run("SCARD s").integer() as usize;
    let total = members * 30;
    assert_uniform(client.run(&format!("SRANDMEMBER s -{total}")).texts(), members);
    assert_uniform(client.pipeline(vec!["SRANDMEMBER s"; total]).iter().map(|reply| reply.text()), members);
    for count in [members / 10, members / 2] {
        let samples = client.pipeline(vec![format!("SRANDMEMBER s {count}"); total / count]);
        assert!(samples.iter().all(|sample| BTreeSet::from_iter(sample.texts()).len() == count));
        assert_uniform(samples.iter().flat_map(|sample| sample.texts()), members);
    }
    let count = members / 4;
    let pop_from_a_copy = ["COPY s t REPLACE".to_owned(), format!("SPOP t {count}")];
    let replies = client.pipeline(pop_from_a_copy.iter().cycle().take(2 * total / count));
    assert_uniform(replies.iter().skip(1).step_by(2).flat_map(|popped| popped.texts()), members);
}

#[test]
fn draws_are_uniform_in_small_sets() {
    let server = Server::start();
    for fill in ["SADD s {1..100}", "SADD s m{1..100}"] {
        let mut client = server.client();
        client.pipeline(["DEL s", fill]);
        draws_are_uniform(&mut client);
    }
}

#[test]
fn draws_are_uniform_halfway_through_a_rehash() {
    let server = Server::start();
    let mut client = server.client();
    // A table of 32 buckets splits one for each member past 288.
    client.pipeline((0..304).map(|member| format!("SADD s m{member}")));
    draws_are_uniform(&mut client);
}

#[test]
fn draws_are_uniform_after_many_deletions() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline(["SADD s m{1..20000}", "SREM s m{151..19900}"]);
    draws_are_uniform(&mut client);
}

#[test]
fn a_huge_negative_count_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.call_with(&["SADD", "long", &"x".repeat(1 << 20)]);
    client.transcript(
        "
        SADD s a
        SRANDMEMBER s -3                -> [a a a]
        SRANDMEMBER s -10000000000      -> -ERR value is out of range...
        SRANDMEMBER long -100000        -> -ERR value is out of range...
        SRANDMEMBER s 9223372036854775807 -> [a]
        SRANDMEMBER none -10000000000   -> []
        ",
    );
}

#[test]
fn a_batch_of_repeats_leaves_no_oversized_table() {
    let server = Server::start();
    let mut client = server.client();
    client.check(&format!("SADD s{}", " a".repeat(50_000)), ":1");
    assert!(client.run("MEMORY USAGE s").integer() < 2000);
}
