//! Hashes. The expiry of fields is in `member_expiry`.

use crate::support::{Server, transcript};

#[test]
fn fields_come_and_go() {
    transcript(
        "
        HSET h a 1 b 2 a 3              -> :2
        HSET h a 1 b                    -> -ERR wrong number of arguments for 'hset' command
        HMSET h c b                     -> +OK
        HSETNX h a 9                    -> :0
        HSETNX h d long                 -> :1
        HMGET h a z b                   -> [3 nil 2]
        HGETALL h                       -> [a 3 b 2 c b d long]
        HSTRLEN h d                     -> :4
        HEXISTS h 3                     -> :0
        HGETDEL h FIELDS 3 a a z        -> [3 nil nil]
        HKEYS h                         -> [b c d]
        HVALS h                         -> [2 b long]
        HDEL h b c d d                  -> :3
        EXISTS h                        -> :0
        ",
    );
}

#[test]
fn a_failed_increment_changes_nothing() {
    transcript(
        "
        HINCRBY h n 9223372036854775807 -> :9223372036854775807
        HINCRBY h n 1                   -> -ERR increment or decrement would overflow
        HINCRBYFLOAT h f 10.5           -> 10.5
        HINCRBYFLOAT h f 0.1            -> 10.6
        HINCRBY h f 1                   -> -ERR hash value is not an integer
        HSET h t text big 1e4932
        HINCRBYFLOAT h t 1              -> -ERR hash value is not a float
        HINCRBYFLOAT h big 1e4932       -> -ERR increment would produce NaN or Infinity
        HMGET h n f                     -> [9223372036854775807 10.6]
        HINCRBYFLOAT new f inf          -> -ERR value is NaN or Infinity
        EXISTS new                      -> :0
        ",
    );
}

#[test]
fn either_limit_ends_the_packed_form() {
    transcript(
        "
        CONFIG SET hash-max-listpack-entries 2 hash-max-listpack-value 3
        HSET many a 1 b 2
        HSET long a 999
        OBJECT ENCODING many            -> listpack
        HSET many c 3
        HINCRBY long a 1                -> :1000
        OBJECT ENCODING many            -> hashtable
        OBJECT ENCODING long            -> hashtable
        !pairs HGETALL many             -> [a 1 b 2 c 3]
        HGETALL long                    -> [a 1000]
        ",
    );
}

#[test]
fn a_batch_of_repeats_leaves_no_large_table() {
    let (server, pairs) = (Server::start(), " f v".repeat(50_000));
    for write in [format!("HSET a{pairs}"), format!("HSETEX a FIELDS 50000{pairs}")] {
        let replies = server.client().pipeline(["MULTI", "DEL a", &write, "MEMORY USAGE a", "EXEC"]);
        assert!(replies[4].items()[2].integer() < 2000, "{}", replies[4]);
    }
}

#[test]
fn draws_and_scans_have_their_shapes() {
    transcript(
        "
        HSET h f v
        HRANDFIELD h -2 WITHVALUES      -> [f v f v]
        HRANDFIELD h 5                  -> [f]
        HRANDFIELD h 1 WITHSCORES       -> -ERR syntax error
        HSCAN h 0                       -> [0 [f v]]
        HSCAN h 0 NOVALUES              -> [0 [f]]
        HSCAN h 0 MATCH v               -> [0 []]
        HELLO 3
        HRANDFIELD h 1 WITHVALUES       -> [[f v]]
        HRANDFIELD none                 -> null
        HGETALL h                       -> %[f v]
        ",
    );
}
