//! Random rules, and what the users that they make may do.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &[],
        rules: &[
            ("user", "u{0..2}"),
            ("name", "{get|set|zadd|select|config|config|client|acl|publish|eval|nope}"),
            ("part", r#""{+|-}{config\x7cget|client\x7cid|select\x7c1|get\x7ck1|acl\x7cnope}""#),
            ("category", "@{all|read|write|fast|slow|admin|string|sortedset|pubsub|connection|nope}"),
            ("keys", "{{~|%R~|%W~|%RW~}{k1|k2|k[01]|k?}|allkeys|resetkeys|%X~k}"),
            ("channels", "{&{c1|c*|d}|allchannels|resetchannels}"),
            ("right", "{{+|+|-}{name}|{part}|{+|+|-}{category}|{keys}|{keys}|{channels}}"),
            (
                "login",
                "{on|off|nopass|resetpass|>p{1..2}|<p1|#00|skip-sanitize-payload|clearselectors|reset}",
            ),
        ],
        commands: "
            ACL SETUSER {user} {1..4*{{right}|{right}|{login}}}
            ACL SETUSER {user} (+get {1..3*{right}} +del)
            ACL GETUSER {user}
            ACL DRYRUN {user} {GET {key}|SET {key} v {|GET}|DEL {key} {key}|ZADD {key} 1 a|STRLEN {key}}
            ACL DRYRUN {user} {ZUNIONSTORE {key} 2 {key} {key}|EVAL{|_RO} x 1 {key}|RENAME {key} {key}}
            ACL DRYRUN {user} {SELECT {0..2}|CONFIG {GET|SET} a b|CLIENT ID|AUTH x|GET|NOPE}
            ACL DRYRUN {user} {PUBLISH {c1|c2|d} m|SUBSCRIBE c1 {c2|d}|PSUBSCRIBE {c*|c1|*}|UNSUBSCRIBE e}
            ACL DELUSER {u0|nobody|nobody|default}
        ",
    };
    family.compare_with_redis();
}
