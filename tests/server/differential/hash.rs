//! Random commands on hashes and the expiry of their fields.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &["--hash-max-listpack-entries", "12"],
        rules: &[
            ("field", "{f{0..5}|f{0..5}|f{0..60}|{word}}"),
            ("value", "{{-9..9}|{-9..9}.{0..99}|{word}}"),
            ("fields", "{FIELDS 1 {field}|FIELDS 3 {3..3*{field}}|FIELDS 3 {3..3*{field}}|{broken}}"),
            ("pairs", "{FIELDS 1 {field} {value}|FIELDS 3 {3..3*{field} {value}}|{broken}}"),
            ("broken", "{FIELDS|fields|x} {|{0..2}|{odd}} {0..3*f{0..5}}"),
            ("time", "{{future}|{future}|{future}|4102444800|0|-1|{odd}}"),
            ("expiry", "{EXAT {time}|PXAT {{future}000|{odd}}|EX 0|PERSIST|KEEPTTL|}"),
            ("condition", "{||NX|XX|GT|LT}"),
        ],
        commands: "
            {HSET|HSET|HMSET} {key} {1..8*{field} {value}} {|||||x}
            HSETNX {key} {field} {value}
            {HGET|HEXISTS|HSTRLEN} {key} {field}
            {HMGET|HDEL} {key} {0..4*{field}}
            HINCRBY {key} {field} {index}
            HINCRBYFLOAT {key} {field} {score}
            HLEN {key}
            !pairs HGETALL {key}
            !unordered {HKEYS|HVALS} {key}
            !shape HRANDFIELD {key} {|{-20..20}|{-20..20} WITHVALUES|1 x|x|4611686018427387904 WITHVALUES}
            !shape HSCAN {key} 0 COUNT 9999 {|MATCH f?} {|NOVALUES|TYPE hash}
            HEXPIREAT {key} {time} {condition} {fields} {|||{condition}|{fields}}
            HPEXPIREAT {key} {future}{100..999} {condition} {fields}
            {HEXPIRE|HPEXPIRE} {key} {0|-1|9223372036854775807} {condition} {fields}
            {HEXPIRETIME|HPEXPIRETIME|HPERSIST|HGETDEL} {key} {fields}
            !shape {HTTL|HPTTL} {key} {fields}
            HGETEX {key} {expiry} {fields} {||||{expiry}|EX}
            HSETEX {key} {||FNX|FXX} {expiry} {pairs} {||||{expiry}|FNX}
            {DEL {key}|DEL {key}|DEL {key}|SET {key} text}
        ",
    };
    family.compare_with_redis();
}
