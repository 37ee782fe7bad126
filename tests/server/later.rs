//! Commands and settings of Redis 8.10 and 8.12.

use crate::support::{Launch, PROMPT, Server, transcript};

#[test]
fn a_blessing_follows_its_key_and_ends_with_it() {
    transcript(
        "
        BLESS SET a NO-EVICT           -> -ERR no such key
        MSET a 1 b 2 c 3
        BLESS SET a EVER               -> -ERR syntax error
        BLESS SET a no-evict           -> :1
        BLESS SET a NO-EVICT           -> :0
        SET a other
        COPY a copy                    -> :1
        RENAME a b
        BLESS GET b                    -> [NO-EVICT]
        BLESS GET c                    -> []
        BLESS GET copy                 -> [NO-EVICT]
        BLESS CLEAR copy NO-EVICT      -> :1
        BLESS SCAN 0 NO-EVICT COUNT 5  -> [0 [b]]
        RENAME c b
        BLESS SCAN 0 NO-EVICT          -> [0 []]
        BLESS SET b NO-EVICT           -> :1
        DEL b
        SET b again
        BLESS GET b                    -> []
        ",
    );
}

#[test]
fn blessed_keys_outlast_eviction_restarts_and_syncs() {
    let mut server = Launch::bare().flags(PROMPT).flags(&["--maxmemory-policy", "allkeys-random"]).start();
    let mut client = server.client();
    client.transcript("MSET \"k{1..2000} v\" \n RPUSH list 2 1");
    client.pipeline((1..=600).map(|number| format!("BLESS SET k{number} NO-EVICT")));
    client.transcript("SORT list STORE k1 \n SAVE");
    assert_eq!(client.run("BLESS SCAN 0 NO-EVICT").items()[1].items().len(), 600);
    server.restart();
    let replica = server.replica(Launch::in_memory());
    assert_eq!(replica.client().info("blessed_keys"), "600");
    let mut client = server.client();
    client.run("CONFIG SET maxmemory 1");
    client.wait_for("DBSIZE", ":600");
    client.transcript("EXISTS k{1..600} -> :600 \n SET more 1 -> -OOM... \n BLESS CLEAR k1 NO-EVICT -> :1");
}

#[test]
fn hashes_are_imported_by_a_connections_fieldsets() {
    let mut server = Launch::bare().start();
    server.client().transcript(
        "
        HIMPORT PREPARE user name name   -> -ERR duplicate field name in fieldset
        HIMPORT SET h user ann 30        -> -ERR no such fieldset
        HIMPORT PREPARE user name age    -> +OK
        HIMPORT SET h user ann           -> -ERR value count does not match fieldset field count
        SET text 1
        HIMPORT SET text user ann 30     -> -WRONGTYPE...
        HSET h stale 1
        EXPIRE h 9000
        HIMPORT SET h user ann 30        -> +OK
        HIMPORT PREPARE other f          -> +OK
        HIMPORT DISCARD other            -> :1
        HIMPORT DISCARD other            -> :0
        HIMPORT DISCARDALL               -> :1
        HIMPORT PREPARE other f          -> +OK
        RESET
        HIMPORT SET h other 1            -> -ERR no such fieldset
        ",
    );
    server.restart();
    server.client().transcript("!pairs HGETALL h -> [name ann age 30] \n TTL h -> :-1");
}

#[test]
fn the_offsets_of_bits_come_in_pages() {
    transcript(
        r#"
        BITRANGEINTARRAY k 0 -1                   -> []
        SET k "\x41\x00\xa0"
        BITRANGEINTARRAY k 0 -1                   -> [:1 :7 :16 :18]
        BITRANGEINTARRAY k 2 16 BIT               -> [:7 :16]
        BITRANGEINTARRAY k 0 -1 BIT LIMIT 1       -> [:1]
        BITRANGEINTARRAY k 0 -1 LIMIT 1           -> [:1 :7]
        BITRANGEINTARRAY k 0 -1 LIMIT 0           -> []
        BITRANGEINTARRAY k -1 99 ZEROS            -> [:17 :19 :20 :21 :22 :23]
        BITRANGEINTARRAY k 2 1                    -> []
        BITRANGEINTARRAY k 0 1 LIMIT -1           -> -ERR LIMIT...
        SETBIT k 9000000 1
        BITRANGEINTARRAY k 0 -1 ZEROS             -> -ERR more than 4000000 offsets: use LIMIT
        "#,
    );
}

#[test]
fn a_read_of_several_streams_keeps_to_one_budget() {
    let server = Server::start();
    let mut client = server.client();
    for key in ["a", "b"] {
        client.pipeline([1, 2].map(|id| format!("XADD {key} {id}-0 f v")));
        client.run(&format!("XGROUP CREATE {key} g 0"));
    }
    client.transcript(
        "
        XREAD MAXCOUNT 3 STREAMS a b 0 0                  -> [[a [[1-0 [f v]] [2-0 [f v]]]] [b [[1-0 [f v]]]]]
        XREAD MAXSIZE 1 STREAMS a b 0 0                   -> [[a [[1-0 [f v]]]]]
        XREAD COUNT 1 MAXSIZE 40 STREAMS a b 0 0          -> [[a [[1-0 [f v]]]] [b [[1-0 [f v]]]]]
        XREAD COUNT 2 MAXCOUNT 1 STREAMS a 0              -> -ERR MAXCOUNT must be greater than or equal to COUNT
        XREAD MAXSIZE 0 STREAMS a 0                       -> -ERR MAXSIZE must be a positive integer
        XREADGROUP GROUP g c MAXSIZE 1 STREAMS a b > >    -> [[a [[1-0 [f v]]]]]
        XREADGROUP GROUP g c MAXCOUNT 2 STREAMS a b > >   -> [[a [[2-0 [f v]]]] [b [[1-0 [f v]]]]]
        XREADGROUP GROUP g c MAXCOUNT 1 STREAMS a b 0 0   -> [[a [[1-0 [f v]]]]]
        XACK b g 1-0 2-0                                  -> :1
        ",
    );
}

#[test]
fn later_settings_start_the_server_unless_they_choose_its_data() {
    let config = "backupdirname copies\nhash-min-template-entries 4\nbitmap-default-roaring yes\n";
    Launch::in_memory()
        .config(config)
        .start()
        .client()
        .check("CONFIG GET backupdirname", "[backupdirname copies]");
    let refusal = Launch::in_memory().config("preload-file rdb:other.rdb").try_start().err().unwrap();
    assert!(refusal.contains("preload-file"));
}
