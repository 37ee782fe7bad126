//! Random commands on keys of any type, and their expiry.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &[],
        rules: &[("db", "{0|0|1|1|16|-1|x}"), ("glob", r"{1..4+{k|*|?|[0-1]|[^2]|3|[|\\}}")],
        commands: "
            {SET {key} {word}|SADD {key} {word}|ZADD {key} 1 {word}|RPUSH {key} {word}|HSET {key} f {word}}
            {SET {key} {word}|SADD {key} {word}|ZADD {key} 1 {word}|RPUSH {key} {word}|HSET {key} f {word}}
            {DEL|UNLINK|EXISTS|TOUCH} {1..3*{key}}
            {TYPE|PERSIST|EXPIRETIME|PEXPIRETIME} {key}
            {RENAME|RENAMENX} {key} {key}
            COPY {key} {key} {|REPLACE} {|DB {db}}
            MOVE {key} {db}
            {SELECT {db}|SWAPDB {db} {db}|DBSIZE|DBSIZE|DBSIZE|FLUSHDB {|SYNC|ASYNC|x}}
            EXPIREAT {key} {{future}|{future}|1|{odd}} {0..2*{NX|XX|GT|LT}}
            PEXPIREAT {key} {{future}{100..999}|{odd}} {|NX|XX|GT|LT|SOON}
            {EXPIRE|PEXPIRE} {key} {0|-1|x|9223372036854775807|-9223372036854775808}
            !shape {TTL {key}|PTTL {key}|RANDOMKEY}
            !unordered KEYS {glob}
            MULTI ; {SET {key} 1|INCR {key}|GET} ; TYPE {key} ; {EXEC|EXEC|DISCARD}
            {WATCH {key}|UNWATCH}
        ",
    };
    family.compare_with_redis();
}
