//! Random commands on arrays.

use super::Family;

const RULES: &[(&str, &str)] = &[
    ("near", "{{0..8}|{0..8}|{0..40}|{0..700}}"),
    ("at", "{{near}|{near}|{near}|{near}|{near}|{65500..65600}|1844674407370955161{0..6}|{odd}}"),
    ("item", "{a|Ab|{word}|{score}|{score}|{-9..9}.{0..9}|{1020..1030+z}}"),
    ("atom", r"{a|A|y|w|[0-5]|[^a-z]|[[:digit:]]|.|\.|(w1|-)|\d}{|||*|+|?}"),
    // No `$`, which Redis also matches before a zero byte.
    ("test", "{EXACT {item}|MATCH {a|1|W|.}|GLOB {w*|?|*1*|A*}|RE {|^}{1..3+{atom}}}"),
];

const COMMANDS: &str = "
    ARSET {key} {at} {1..3*{item}}
    ARSET {key} {near} {1..300*{0..99}}
    ARMSET {key} {1..4*{at} {item}} {||||||1}
    ARINSERT {key} {1..4*{item}}
    ARRING {key} {4|4|{1..9}|300|0|x} {1..6*{item}} ; ARSCAN k0 0 20
    ARSEEK {key} {at}
    ARDEL {key} {1..4*{at}}
    ARDELRANGE {key} {1..2*{at} {at}} {||||||1}
    ARGET {key} {at}
    ARMGET {key} {1..4*{at}}
    ARGETRANGE {key} {near} {{near}|{near}|{odd}}
    ARSCAN {key} {at} {at} {||LIMIT {-1..5}|LIMIT|ALL 1}
    ARLASTITEMS {key} {{-1..9}|1000|x} {||REV|rev|REV 1|ALL}
    {ARLEN|ARCOUNT|ARNEXT} {key}
    !shape ARINFO {key} {|ALL}
    AROP {key} {at} {at} {SUM|sum|MIN|MAX|AND|OR|XOR|USED|MATCH {item}|MATCH|AVG|SUM 1}
    ARGREP {key} {- +|+ -|{at} {at}} {1..3*{test}} {0..2*{AND|OR|NOCASE|WITHVALUES|LIMIT {0..4}}}
    {TYPE {key}|OBJECT ENCODING {key}|COPY {key} {key} REPLACE|DEL {key}|DEL {key}|SET k0 text}
";

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    Family { flags: &[], rules: RULES, commands: COMMANDS }.compare_with_redis();
}
