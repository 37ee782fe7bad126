//! Random commands on lists.

use super::Family;

const RULES: &[(&str, &str)] = &[
    ("item", "{a|b|{0..3}|{word}|{word}|{120..300+z}}"),
    ("end", "{LEFT|RIGHT|left|right|LEFT|RIGHT|UP}"),
    ("count", "{{0..4}|{0..4}|{1..60}|-1|{odd}}"),
    ("timeout", "{0|1|0.5|0|1|-1|x|1e30}"),
    ("keys", "{1 {key}|2 {key} {key}|3 {key} {key} {key}|{count} {key}}"),
];

// LSET gets no huge index, which Redis cuts to 32 bits in a short list.
const COMMANDS: &str = "
    {LPUSH|RPUSH} {key} {1..3*{item}}
    {LPUSH|RPUSH} {key} {1..40*{item}}
    {LPUSHX|RPUSHX} {key} {1..3*{item}}
    {LPOP|RPOP} {key} {||{count}|{count}|1 1}
    LMPOP {keys} {end} {||COUNT {count}|COUNT|COUNT 1 COUNT 1}
    LMOVE {key} {key} {end} {end}
    RPOPLPUSH {key} {key}
    MULTI ; {BLPOP|BRPOP} {1..3*{key}} {timeout} ; EXEC
    MULTI ; BLMPOP {timeout} {keys} {end} {|COUNT {count}} ; EXEC
    MULTI ; {BLMOVE {key} {key} {end} {end}|BRPOPLPUSH {key} {key}} {timeout} ; EXEC
    LLEN {key}
    LINDEX {key} {index}
    LRANGE {key} {{index} {index}|0 -1}
    LPOS {key} {item} {0..3*{RANK {index}|COUNT {count}|MAXLEN {count}}} {|||||RANK}
    LSET {key} {{-6..6}|{-200..200}|x} {item}
    LINSERT {key} {BEFORE|AFTER|after|AT} {item} {item}
    LREM {key} {index} {item}
    LTRIM {key} {{index} {index}|1 -2}
    {EXISTS {key}|EXPIREAT {key} {future}|EXPIRETIME {key}|DEL {key}|SET k0 text}
";

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    for flags in [&["--list-max-listpack-size", "4"], &["--list-max-listpack-size", "-1"]] {
        Family { flags, rules: RULES, commands: COMMANDS }.compare_with_redis();
    }
}
