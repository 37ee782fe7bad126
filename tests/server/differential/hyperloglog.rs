//! Random commands on HyperLogLogs, whose bytes must be Redis's.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &["--hll-sparse-max-bytes", "600"],
        rules: &[],
        commands: "
            PFADD {key} {0..3*{word}}
            PFADD {key} {0..120*{0..999999}}
            PFCOUNT {1..3*{key}}
            PFMERGE {1..3*{key}}
            GET {key}
            {DEL {key}|DEL {key}|DEL {key}|DEL {key}|SET {key} {word}|SADD {key} member}
        ",
    };
    family.compare_with_redis();
}
