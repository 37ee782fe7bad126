//! Random commands on streams. Ids are explicit, and replies that tell the time are compared by shape.

use super::Family;

const RULES: &[(&str, &str)] = &[
    ("key", "k{0|0|0|1}"),
    ("id", "{{1..9}-{0..4}|{1..9}-{0..4}|{1..9}|{1..9}-{0..20}}"),
    ("any-id", "{{id}|{id}|{id}|{id}|{id}|{id}|0|-|+|$|{odd}|1-x}"),
    ("bound", "{{any-id}|({any-id}|-|+}"),
    ("fields", "{a {word}|a {word}|a {word} b {word}|{word} {word}}"),
    ("group", "g{0|0|1}"),
    ("consumer", "c{0..3}"),
    ("references", "{|||KEEPREF|DELREF|ACKED|ACKED}"),
    ("goal", "{MAXLEN {|=|~|~} {3..40}|MINID {|=|~|~} {id}}"),
    ("trim", "{goal} {|||LIMIT {0..9}} {references}"),
    ("ids", "IDS {1 {any-id}|3 {id} {id} {id}|8 {8..8*{id}}|{0..3} {id}}"),
    ("count", "{|COUNT {1..5}|COUNT {1..5}|COUNT {index}}"),
    ("idle", "{0|0|-1|1000000}"),
    ("read", "{||ENTRIESREAD {-2..30}}"),
    (
        "pending-without-times",
        "local rows = redis.pcall('XPENDING', KEYS[1], ARGV[1], '-', '+', 99) \
         for _, row in ipairs(rows) do row[3] = 0 end return rows",
    ),
    ("stray", "{MAXLEN|MINID|LIMIT|IDS|COUNT|FORCE|ACKED|NOACK|BLOCK|~|1|1|{odd}}"),
];

const COMMANDS: &str = "
    XADD {key} {1..3}-* {fields} ; XADD {key} {3..5}-* {fields} ; XADD {key} {5..9}-* {fields}
    XADD k0 9-* {fields} ; XADD k0 9-* {fields} ; XADD k0 9-* {fields}
    XADD {key} {|NOMKSTREAM} {|{trim}} {{any-id}|{1..9}-*} {fields} {|||||x}
    XTRIM {key} {trim} ; XRANGE k0 - +
    {XDEL {key} {1..4*{any-id}}|XDELEX {key} {references} {ids}}
    {XACK {key} {group} {1..6*{any-id}}|XACKDEL {key} {group} {references} {ids}}
    {XRANGE|XREVRANGE} {key} {bound} {bound} {count}
    XREAD {count} STREAMS {{key} {any-id}|{key} {key} {any-id} {any-id}}
    XGROUP CREATE {key} {group} {0|{any-id}} {|MKSTREAM} {read}
    XGROUP {SETID {key} {group} {any-id} {read}|{CREATECONSUMER|DELCONSUMER} {key} {group} {consumer}}
    XREADGROUP GROUP {group} {consumer} {count} {|||NOACK} STREAMS {{key} >|{key} {key} > {>|{any-id}}}
    XREADGROUP GROUP {group} {consumer} {count} STREAMS {key} {>|0|{any-id}}
    !shape XREADGROUP GROUP {group} {consumer} {count} CLAIM {idle} STREAMS {key} > ; XPENDING k0 g0
    XCLAIM {key} {group} {consumer} {idle} {1..6*{id}} {0..2*{FORCE|JUSTID|RETRYCOUNT 3|LASTID {id}|x}}
    XAUTOCLAIM {key} {group} {consumer} {idle} {bound} {|COUNT {0..4}} {|JUSTID}
    XNACK {key} {group} {SILENT|FAIL|FATAL} {ids} {|FORCE} {|RETRYCOUNT {-1..5}}
    XPENDING {key} {group} ; XINFO GROUPS {key} ; XLEN {key}
    EVAL \"{pending-without-times}\" 1 {key} {group}
    !shape XPENDING {key} {group} {|IDLE {idle}} {bound} {bound} {index} {|{consumer}}
    !shape XINFO {STREAM {key} {|FULL {count}}|CONSUMERS {key} {group}}
    XSETID {key} {id} {|ENTRIESADDED {-1..60}} {|MAXDELETEDID {id}}
    {XTRIM|XDELEX|XCFGSET|XRANGE} {key} {1..4*{stray}}
    {!shape XPENDING|XACKDEL|XSETID} {key} {group} {1..4*{stray}}
    {XGROUP DESTROY {key} {group}|DEL {key}|XLEN {key}|XLEN {key}|SET k1 text}
";

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let flags = &["--stream-node-max-entries", "5", "--stream-node-max-bytes", "150"];
    Family { flags, rules: RULES, commands: COMMANDS }.compare_with_redis();
}
