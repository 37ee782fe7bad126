//! Random commands on sorted sets.

use super::Family;

const RULES: &[(&str, &str)] = &[
    ("name", "{m{0..9}|m{0..60}|m{0..60}|m{0..400}|{0..20}|{word}}"),
    ("valid", "{{-5..5}|{-999..999}|{-99999..99999}|{-99..99}.{0..99}|17000000{10000..99999}}"),
    ("edge", "{{|(}{{score}|{valid}|-inf|+inf}|-inf|+inf|{odd}}"),
    ("lex", "{-|+|{[|(}m{0..60}|{[|(}m{0..60}|{[|(}{0..9}|[|m|-x}"),
    ("limit", "{||LIMIT {0..4} {-1..9}|LIMIT {index} {index}|LIMIT 1}"),
    ("end", "{MIN|MAX|min|MAX|MIDDLE}"),
    ("weight", "{{-3..3}|{0..9}.{0..9}|{score}}"),
    ("aggregate", "{||AGGREGATE {SUM|MIN|MAX|COUNT|MEAN}}"),
    ("input", "{{key}|{key}|{key}|plain|names}"),
    ("inputs", "{1 {input}|2 {2..2*{input}}|3 {3..3*{input}}|5 {5..5*{input}}|{index} {input}}"),
    (
        "weighted",
        "{{inputs}|2 {2..2*{input}} WEIGHTS {2..2*{weight}}|3 {3..3*{input}} WEIGHTS {2..3*{weight}}}",
    ),
];

/// Ranges by name are defined only where all scores are equal, so they have the key `names` to themselves.
const COMMANDS: &str = "
    ZADD {key} {1..12*{valid} {name}}
    ZADD {key} {1..90*{valid} m{0..400}}
    ZADD {key} {0..3*{NX|XX|GT|LT|CH|INCR}} {1..2*{score} {name}} {|||||1}
    ZADD {key} {XX|GT|LT|NX} CH {1..12*{valid} {name}}
    ZINCRBY {key} {score} {name}
    ZADD names {1..40*0 {name}}
    SADD plain {1..30*{name}}
    {ZREM|ZMSCORE} {key} {1..9*{name}}
    {ZSCORE {key} {name}|ZCARD {key}|OBJECT ENCODING {key}}
    {ZRANK|ZREVRANK} {key} {name} {||WITHSCORE|WITHSCORE|x|WITHSCORE x}
    ZCOUNT {key} {edge} {edge}
    {ZRANGE|ZREVRANGE} {key} {index} {index} {0..2*{WITHSCORES|WITHSCORES|REV|{limit}}}
    ZRANGE {key} {edge} {edge} BYSCORE {|REV} {limit} {|WITHSCORES}
    {ZRANGEBYSCORE|ZREVRANGEBYSCORE} {key} {edge} {edge} {|WITHSCORES} {limit} {||||REV|BYLEX}
    {ZLEXCOUNT|ZLEXCOUNT|ZREMRANGEBYLEX} names {lex} {lex}
    {ZRANGEBYLEX|ZREVRANGEBYLEX} names {lex} {lex} {limit} {||||WITHSCORES}
    ZRANGE names {lex} {lex} BYLEX {|REV} {limit}
    ZRANGESTORE {key} {{key} {index} {index}|{key} {edge} {edge} BYSCORE {limit}|names {lex} {lex} BYLEX} {||REV|WITHSCORES}
    {ZREMRANGEBYRANK {key} {index} {index}|ZREMRANGEBYSCORE {key} {edge} {edge}}
    {ZPOPMIN|ZPOPMAX} {key} {||{0..5}|{index}|1 1}
    ZMPOP {1 {key}|2 {key} {key}|{index} {key}} {end} {||COUNT {1..5}|COUNT {index}|COUNT|COUNT 1 COUNT 1}
    MULTI ; {BZPOPMIN|BZPOPMAX} {1..3*{key}} {0|1.5|-1|x} ; BZMPOP {0|-1} 2 {key} {key} {end} {|COUNT 3} ; EXEC
    !shape ZRANDMEMBER {key} {|{-9..9}|{-300..300} WITHSCORES|1 x|x}
    {ZUNION|ZINTER} {weighted} {aggregate} {|WITHSCORES}
    {ZUNIONSTORE|ZINTERSTORE} {key} {weighted} {aggregate} {||||WITHSCORES}
    {ZDIFF {inputs} {|WITHSCORES|AGGREGATE MIN}|ZDIFFSTORE {key} {inputs}}
    ZINTERCARD {inputs} {|LIMIT {0..4}|LIMIT {index}|WITHSCORES}
    ZRANGE {key} 0 -1 WITHSCORES
    {DEL {key}|DEL {key}|DEL {key}|DEL plain|SET {key} text}
";

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    Family { flags: &[], rules: RULES, commands: COMMANDS }.compare_with_redis();
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis_when_nearly_every_set_is_large() {
    Family { flags: &["--zset-max-listpack-entries", "4"], rules: RULES, commands: COMMANDS }
        .compare_with_redis();
}
