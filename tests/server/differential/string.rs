//! Random commands on strings.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
flags: &[],
rules: &[
("expiry", "{||EXAT {future}|PXAT {future}123|PXAT 1|KEEPTTL|PERSIST|EX {0|x|-1}}"),
("condition", "{|||NX|XX|IFEQ {word}|IFNE {0..3}|IFDEQ {digest}|IFDNE {digest}}"),
("digest", "{65cd25028f98f158|1982E3A7BB241055|0000000000000000}"),
("number", "{{-9..9}|{-9..9}|{-999..999}|{odd}|{score}}"),
],
commands: "
            SET {key} {{0..3}|{word}}
            SET e {{number}|{odd}|{50..60+y}} ; OBJECT ENCODING e
            SET {key} {word} {condition} {GET|} {expiry}
            SET {key} {word} {0..3*{{condition}|{expiry}|GET}}
            {GET|GETDEL|STRLEN|DIGEST|PEXPIRETIME|INCR|DECR} {key}
            GET {key} ; PEXPIRETIME {key}
            {SETNX|GETSET|APPEND} {key} {word}
            {SETEX|PSETEX} {key} {0|-1|x|9223372036854775807} {word}
            GETEX {key} {expiry} {|||{expiry}}
            DELEX {key} {{condition}|{condition}|IFDEQ short}
            {INCRBY|DECRBY|INCRBYFLOAT} {key} {number}
            INCREX {key} {|BYINT {number}|BYFLOAT {number}} {|LBOUND {number}} {|UBOUND {number}} {|SATURATE}
            INCREX {key} {|UBOUND {0..9}} {expiry} {|ENX} ; PEXPIRETIME {key}
            {GETRANGE|SUBSTR} {key} {index} {index}
            SETRANGE {key} {{-1..90}|{odd}} {word}
            MGET {1..4*{key}}
            {MSET|MSETNX} {1..3*{key} {word}} {||||||{key}}
            MSETEX {2|2|2|{0..3}|x} {key} {word} {key} {word} {0..2*{NX|XX|{expiry}}}
            SET {key} {1..30+{a|b|c}} ; LCS {key} {key} {0..2*{LEN|IDX|IDX WITHMATCHLEN|IDX MINMATCHLEN {-1..3}}}
            {DEL {key}|DEL {key}|DEL {key}|RPUSH {key} element}
        ",
};
    family.compare_with_redis();
}
