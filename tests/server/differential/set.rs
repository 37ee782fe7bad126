//! Random commands on sets.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &["--set-max-intset-entries", "24", "--set-max-listpack-entries", "16"],
        rules: &[
            ("number", "{{0..30}|{0..30}|{-40..40}|{-9..9}0000|{-3..3}000000000000}"),
            ("member", "{{number}|{number}|m{0..30}|{word}}"),
            ("keys", "{1..6*{key}}"),
        ],
        commands: "
            SADD {key} {1..20*{number}} ; SCARD {key}
            SADD {key} {1..8*{member}}
            DEL fresh ; SADD fresh {1..30*{number}} ; SADD fresh {member} ; OBJECT ENCODING fresh
            SREM {key} {0..12*{member}}
            SISMEMBER {key} {member}
            SMISMEMBER {key} {0..5*{member}}
            SMOVE {key} {key} {member}
            !unordered SMEMBERS {key}
            !unordered {SINTER|SUNION|SDIFF} {keys}
            {SINTERSTORE|SUNIONSTORE|SDIFFSTORE} {key} {keys}
            SINTERCARD {2 {key} {key}|{-1..3} {keys}} {|LIMIT {0..5}|LIMIT {index}|LIMIT|x}
            !shape SRANDMEMBER {key} {|{-40..40}|x|1 2|-9223372036854775808}
            COPY {key} pot REPLACE ; !shape SPOP pot {|{0..40}|{odd}|1 2} ; SCARD pot ; DEL pot
            !shape SSCAN {key} 0 COUNT 9999 {|MATCH {1*|m?|*}|NOVALUES|COUNT 0|x}
            {DEL {key}|DEL {key}|DEL {key}|SET {key} text}
        ",
    };
    family.compare_with_redis();
}
