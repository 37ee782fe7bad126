//! Strings and counters.

use redis::{Commands, ExistenceCheck, SetExpiry, SetOptions};

use crate::support::{Server, encode, transcript, wait_until};

#[test]
fn a_client_library_can_take_a_lock_and_count() {
    let server = Server::start();
    let mut connection = server.redis_connection();
    let lock =
        || SetOptions::default().conditional_set(ExistenceCheck::NX).with_expiration(SetExpiry::EX(60));
    assert_eq!(connection.set_options("lock", b"\0\r\n", lock()), Ok(true));
    assert_eq!(connection.set_options("lock", "other", lock()), Ok(false));
    assert_eq!(connection.get("lock"), Ok(b"\0\r\n".to_vec()));
    assert_eq!(connection.incr("hits", 5), Ok(5));
}

#[test]
fn set_takes_conditions_and_deadlines() {
    transcript(
        "
        SET k a XX                      -> nil
        SET k a NX GET EXAT 4102444800  -> nil
        SET k b NX GET                  -> a
        SET k b KEEPTTL                 -> +OK
        EXPIRETIME k                    -> :4102444800
        GETSET k c                      -> b
        EXPIRETIME k                    -> :-1
        SET k d PXAT 1 GET              -> c
        EXISTS k                        -> :0
        SET k a NX XX                   -> -ERR syntax error
        SET k a EX 9 KEEPTTL            -> -ERR syntax error
        SET k a EX 0                    -> -ERR invalid expire time in 'set' command
        SETEX k 9223372036854775807 a   -> -ERR invalid expire time in 'setex' command
        SADD s a
        SET s a GET                     -> -WRONGTYPE...
        SETNX s a                       -> :0
        ",
    );
}

#[test]
fn set_and_delex_can_test_the_value() {
    transcript(
        "
        SET k 1 IFEQ 0                  -> nil
        SET k 1 IFNE 0                  -> +OK
        DIGEST k                        -> 65cd25028f98f158
        SET k 2 IFDNE 65CD25028F98F158  -> nil
        SET k 2 IFDEQ 65cd25028f98f158  -> +OK
        SET k 3 IFDEQ short             -> -ERR must be exactly 16 hexadecimal characters
        DELEX k IFEQ 1                  -> :0
        DELEX k IFEQ 2                  -> :1
        SADD s a
        DELEX s IFNE a                  -> -ERR Key should be of string type if conditions are specified
        DELEX s                         -> :1
        ",
    );
}

#[test]
fn reading_can_change_the_deadline_or_delete() {
    transcript(
        "
        PSETEX k 100000 v
        GETEX k PERSIST                 -> v
        TTL k                           -> :-1
        GETEX k EXAT 4102444800         -> v
        GETEX k                         -> v
        EXPIRETIME k                    -> :4102444800
        GETDEL k                        -> v
        GETEX k EX 0                    -> nil
        ",
    );
}

#[test]
fn several_strings_are_set_all_or_none() {
    transcript(
        "
        MSET a 1 a 2                        -> +OK
        MSETNX b 1 a 3                      -> :0
        MSETEX 2 a 4 b 5 XX                 -> :0
        MGET a b a                          -> [2 nil 2]
        MSETEX 2 a 4 b 5 EXAT 4102444800    -> :1
        EXPIRETIME b                        -> :4102444800
        MSETEX 2 a 1                        -> -ERR wrong number of key-value pairs
        MSET a 1 b                          -> -ERR wrong number of arguments for 'mset' command
        ",
    );
}

#[test]
fn counters_keep_their_deadline_and_refuse_to_overflow() {
    transcript(
        "
        SET n 9223372036854775806 EXAT 4102444800
        INCR n                          -> :9223372036854775807
        INCR n                          -> -ERR increment or decrement would overflow
        DECRBY n -9223372036854775808   -> -ERR decrement would overflow
        EXPIRETIME n                    -> :4102444800
        INCRBYFLOAT f 0.1               -> 0.1
        INCRBYFLOAT f 0.2               -> 0.3
        INCRBYFLOAT f inf               -> -ERR increment would produce NaN or Infinity
        DECR f                          -> -ERR value is not an integer or out of range
        ",
    );
}

#[test]
fn increx_limits_a_rate() {
    transcript(
        "
        INCREX n BYINT 5 UBOUND 3 EX 100                -> [:0 :0]
        EXISTS n                                        -> :0
        INCREX n BYINT 2 UBOUND 3 EXAT 4102444800 ENX   -> [:2 :2]
        INCREX n BYINT 2 UBOUND 3 SATURATE EX 100 ENX   -> [:3 :1]
        EXPIRETIME n                                    -> :4102444800
        INCREX n BYFLOAT -9 LBOUND 0.5 SATURATE PERSIST -> [0.5 \"-2.5\"]
        TTL n                                           -> :-1
        INCREX n LBOUND 2 UBOUND 1                      -> -ERR LBOUND can't be greater than UBOUND
        ",
    );
}

#[test]
fn parts_are_read_and_written() {
    transcript(
        r#"
        SETRANGE k 5 ""         -> :0
        SETRANGE k 2 cd         -> :4
        APPEND k ef             -> :6
        GETRANGE k 1 -2         -> "\x00cde"
        GETRANGE k 0 -99        -> "\x00"
        SUBSTR k -50 -99        -> ""
        GETRANGE k -9223372036854775808 9223372036854775807 -> "\x00\x00cdef"
        STRLEN k                -> :6
        "#,
    );
}

#[test]
fn a_string_cannot_grow_past_the_limit() {
    Server::with(&["--proto-max-bulk-len", "1mb"]).client().transcript(
        "
        SETRANGE k 1048575 x                -> :1048576
        APPEND k x                          -> -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        SETRANGE k 9223372036854775807 x    -> -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        SETBIT k 8388608 1                  -> -ERR bit offset is not an integer or out of range
        LCS k k                             -> -ERR Insufficient memory...
        ",
    );
}

#[test]
fn lcs_finds_the_common_pieces() {
    transcript(
        r#"
        MSET a grapefruit b ripefrost
        LCS a b                                 -> rpefrt
        LCS a b LEN                             -> :6
        LCS a b IDX MINMATCHLEN 2 WITHMATCHLEN  -> [matches [[[:3 :6] [:2 :5] :4]] len :6]
        LCS a none                              -> ""
        "#,
    );
}

#[test]
fn a_value_that_comes_past_its_deadline_counts_as_expired() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript("SET a 1 \n SET a 2 PXAT 1 \n INCREX b PXAT 1 \n EXISTS a b -> :0");
    assert_eq!(client.info("expired_keys"), "2");
}

#[test]
fn a_large_argument_that_takes_over_the_input_arrives_whole() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    let (mut client, mut other) = (server.client(), server.client());
    let large: Vec<u8> = b"$0\r\n*1".iter().copied().cycle().take(9 << 20).collect();
    other.run("CLIENT PAUSE 1000000 WRITE");
    client.send_raw(encode(&[&b"SET"[..], b"held", &large, b"EX", b"1000"]));
    wait_until("it is held back", || other.info_number("blocked_clients") == 1);
    other.run("CLIENT UNPAUSE");
    client.expect("+OK");
    client.send_raw(
        [encode(&[&b"MSET"[..], b"large", &large, b"small", b"v"]), encode(&["APPEND", "large", "!"])]
            .concat(),
    );
    client.expect("+OK");
    client.expect(&format!(":{}", large.len() + 1));
    for _ in 0..2 {
        let mut client = server.client();
        assert!(client.call("GET held").bytes() == large);
        assert!(client.call("GET large").bytes() == [&large[..], b"!"].concat());
        client.check("GET small", "v");
        server.restart();
    }
}
