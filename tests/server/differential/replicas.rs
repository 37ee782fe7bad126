//! Real servers as replicas of Zest. They have to apply every record without an error, and end with the same data.

use std::time::{Duration, Instant};

use super::{Family, split_mode};
use crate::support::{Client, Launch, Server};

const FLAGS: &[&str] = &["--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0"];
/// Short enough that keys which a wrong replica has are not all overwritten before the next look.
const COMMANDS_PER_LOOK: usize = 30;

impl Family {
    pub(super) fn replicate_to_peers(&self) {
        for variable in ["ZEST_TEST_REDIS", "ZEST_TEST_VALKEY"] {
            let primary = Launch::in_memory().flags(self.flags).flags(FLAGS).start();
            let address = ["--replicaof", "127.0.0.1", &primary.port().to_string()];
            let Some(launch) = Launch::peer(variable) else {
                assert_ne!(variable, "ZEST_TEST_REDIS", "it is the path of a redis-server");
                continue;
            };
            let (replica, judge) = (launch.flags(&address).start(), Server::with(FLAGS));
            replica.wait_for_link();
            for (seed, lines) in self.rounds() {
                let (mut client, mut observer) = (primary.client(), primary.client());
                for lines in lines.chunks(COMMANDS_PER_LOOK) {
                    let commands: Vec<_> = lines.iter().map(|line| split_mode(line).1).collect();
                    // The replica gets the commands only once the shorter TTLs have passed.
                    replica.signal("STOP");
                    client.pipeline(&commands);
                    std::thread::sleep(Duration::from_millis(3));
                    replica.signal("CONT");
                    let has_followed = has_followed(&mut observer, &replica, &judge);
                    assert!(has_followed, "{}\nwith ZEST_TEST_SEED={seed}", commands.join("\n"));
                }
            }
        }
    }
}

/// Servers have digests of their own, so `judge` loads the replica's snapshot to give that of its data.
fn has_followed(primary: &mut Client, replica: &Server, judge: &Server) -> bool {
    primary.transcript("SET mark 1\nWAIT 1 0 -> :1");
    let mut follower = replica.client();
    follower.run("SAVE");
    std::fs::copy(replica.dir().join("dump.rdb"), judge.dir().join("dump.rdb")).unwrap();
    let (mut judge, deadline) = (judge.client(), Instant::now() + Duration::from_secs(1));
    judge.run("DEBUG RELOAD NOSAVE");
    // Something may expire between two digests.
    let mut looks = std::iter::repeat_with(|| primary.run("DEBUG DIGEST") == judge.run("DEBUG DIGEST"));
    looks.find(|&is_same| is_same || Instant::now() > deadline) == Some(true)
        && follower.info("unexpected_error_replies") == "0"
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn peers_follow_what_they_lack_or_would_do_otherwise() {
    let family = Family {
        flags: &[],
        rules: &[
            ("name", "m{0..9}"),
            ("number", r#"{{0..3}|{0..3}|{score}|0x{1..9}|-0X.8p1|5e-324|1e308|+1.|infinity}"#),
            ("bound", r#"{{number}|({number}|" 1"|""|1e999|"( 2"}"#),
            ("ttl", "{1|2|{3..9}|900000}"),
            ("trim", "MAXLEN {|~} {0..9} {|KEEPREF|DELREF|ACKED}"),
        ],
        commands: "
            ZADD z{0..2} {|MAXLEN {2..9}} {1..5*{number} {name}}
            {ZINCRBY z{0..2} {number} {name}|ZREMRANGEBYSCORE z{0..2} {bound} {bound}}
            {ZMOVE z{0..2} z{0..2} MIN|ZMPOP 1 z{0..2} MAX BYSCORE {bound} {bound}}
            ZRANGESTORE z{0..2} z{0..2} {[{name} [{name} BYLEX|{bound} {bound} BYSCORE}
            {ZUNIONSTORE|ZINTERSTORE} z{0..2} 3 z0 z1 z2 WEIGHTS {3..3*{number}} {|AGGREGATE COUNT}
            GEOADD places {number} {number} {name} ; GEORADIUS places 1 1 999 km COUNT 2 {|ANY} {STORE|STOREDIST} z0
            RPUSH list {1..3*{name}} ; SET w{name} {0..2} ; SORT list {|BY w*} {|ALPHA} {|DESC} LIMIT 0 3 STORE sorted
            BITFIELD bits OVERFLOW {SAT|WRAP|FAIL} {SET|INCRBY} {i|u}{1..64} {0..70} {odd}
            HSETEX hash {|PX {ttl}|KEEPTTL} FIELDS 1 {name} 1 ; {HINCRBY|HINCRBYFLOAT} hash {name} 1
            {HPEXPIRE hash {ttl}|HPERSIST hash|HGETEX hash PX {ttl}} FIELDS 1 {name}
            {SET {key} 1 PX {ttl}|MSETEX 2 {key} 1 {key} 2 PXAT 1|INCREX {key} PX {ttl}|APPEND {key} 1}
            {SADDEX set {|EX 900} MEMBERS 1 {name}|SPOP set|ZEXPIRE z0 {0|900} MEMBERS 1 {name}}
            XADD stream {|IDMP p {0..9999}{0..9999}} {|{trim}} * a {word} ; XGROUP CREATE stream g 0
            XREADGROUP GROUP g {name} COUNT 2 {|CLAIM 0} STREAMS stream >
        ",
    };
    family.replicate_to_peers();
}
