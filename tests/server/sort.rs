//! SORT and SORT_RO.

use crate::support::{Launch, encode, transcript};

#[test]
fn elements_sort_as_numbers_or_as_text() {
    transcript(
        r#"
        RPUSH l 10 9 -1.5 1e1
        SORT l                          -> ["-1.5" 9 10 1e1]
        SORT_RO l ALPHA DESC LIMIT 1 2  -> [1e1 10]
        SORT l BY nosort DESC LIMIT 1 2 -> ["-1.5" 9]
        SORT l LIMIT 9223372036854775807 9223372036854775807 -> []
        RPUSH l word
        SORT l                          -> -ERR One or more scores can't be converted into double
        SORT_RO l STORE out             -> -ERR syntax error
        "#,
    );
}

#[test]
fn other_keys_give_the_weights_and_the_results() {
    transcript(
        r#"
        SADD users 1 2 3
        MSET age:1 40 age:2 30
        HSET user:1 name ann
        HSET user:2 name bob
        SORT users BY age:* GET # GET user:*->name              -> [3 nil 2 bob 1 ann]
        SORT users BY user:*->name ALPHA DESC GET age:* STORE l -> :3
        LRANGE l 0 -1                                           -> [30 40 ""]
        SORT none STORE l                                       -> :0
        EXISTS l                                                -> :0
        "#,
    );
}

#[test]
fn a_stored_set_never_shows_its_own_order() {
    transcript(
        "
        SADD s e d c b a
        SORT s BY nosort STORE l        -> :5
        LRANGE l 0 -1                   -> [a b c d e]
        ",
    );
}

#[test]
fn texts_that_share_a_prefix_sort_by_what_follows() {
    transcript(
        "
        RPUSH l customer:b customer: customer:a0 customer:a
        SORT l ALPHA                    -> [customer: customer:a customer:a0 customer:b]
        MSET w:customer:b weight w:customer: weight2 w:customer:a0 weight1
        SORT l BY w:* ALPHA             -> [customer:a customer:b customer:a0 customer:]
        ",
    );
}

#[test]
fn an_empty_weight_is_refused_except_in_a_log() {
    transcript(
        r#"
        RPUSH l 2 ""
        SORT l                          -> -ERR One or more scores can't be converted into double
        "#,
    );
    let log = [encode(&["RPUSH", "l", "2", ""]), encode(&["SORT", "l", "STORE", "sorted"])].concat();
    let server = Launch::bare().flags(&["--appendonly", "yes"]).file("appendonly.aof", log).start();
    server.client().check("LINDEX sorted 1", "2");
}
