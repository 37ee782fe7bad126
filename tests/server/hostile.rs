//! Calls every command with seeded hostile arguments on every type. The tests' build checks for overflow too.
//! Whatever they do has to come back from the AOF, and from a snapshot.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use zest::command::Command;
use zest::command::syntax::plain;
use zest::node::table;

use crate::support::{Launch, Server, encode, wait_until};

const KEYS: &[&str] = &[
    "text",
    "number",
    "list",
    "ints",
    "set",
    "zset",
    "big-zset",
    "hash",
    "timed",
    "stream",
    "hll",
    "geo",
    "missing",
    "timed-set",
    "timed-zset",
    "full-stream",
    "json",
    "array",
    "bloom",
    "cuckoo",
    "cms",
    "topk",
    "tdigest",
];
const SETUP: &str = "MSET text hello number 10
    RPUSH list a b c 1 2
    SADD ints 1 2 3
    SADD set a b m{1..200}
    ZADD zset 1 a 2 b inf c
    ZADD big-zset \"1 m{1..200}\" -inf a
    HSET hash a 1 b x
    HSETEX timed EX 1000 FIELDS 2 a 1 b 2
    XADD stream 1-1 a 1
    XADD stream 2-1 a 2
    XGROUP CREATE stream a 0
    XREADGROUP GROUP a b COUNT 1 STREAMS stream >
    XADD full-stream 1-1 a 1
    XSETID full-stream 18446744073709551615-18446744073709551613 ENTRIESADDED 9223372036854775807
    XGROUP CREATE full-stream a 0 ENTRIESREAD 9223372036854775807
    SADDEX timed-set EX 1000 MEMBERS 3 a b 1
    ZADD timed-zset 1 a 2 b 3 1
    ZEXPIRE timed-zset 1000 MEMBERS 1 a
    JSON.SET json $ '{\"a\":[1,[]],\"b\":\"s\",\"0\":true,\"1\":9,\"2\":0.5}'
    PFADD hll a b
    ARMSET array 0 a 1 2.5 3 7 18446744073709551614 b
    BF.INSERT bloom CAPACITY 2 ITEMS a b c
    CF.INSERT cuckoo CAPACITY 4 ITEMS a a a a a b
    CMS.INITBYDIM cms 2 2
    TOPK.RESERVE topk 2
    TDIGEST.CREATE tdigest COMPRESSION 1
    TDIGEST.ADD tdigest 1 2 1e308 -1e308
    GEOADD geo 1 1 a 2 2 b";
const PLAIN: &[&str] = &["0", "1", "1", "2", "3", "-1", "a", "a", "b"];
const HOSTILE: &[&str] = &[
    "",
    "-0",
    "-2",
    "63",
    "64",
    "2147483648",
    "-2147483649",
    "4294967296",
    "281474976710655",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "inf",
    "-inf",
    "nan",
    "1e308",
    "-1e308",
    "5e-324",
    "0.5",
    "(1",
    "(inf",
    "[a",
    "(",
    "+",
    "-",
    "*",
    "$",
    ">",
    "~",
    "#",
    "1-1",
    "0-*",
    "18446744073709551615-18446744073709551615",
    "(0-0",
    "u63",
    "i64",
    "#9223372036854775807",
    "*->a",
    "\r\n",
    "\0\u{ff}",
];

/// These end or redirect the connection, reach outside the server, or hold it up on purpose.
const LEFT_OUT: &[&str] = &[
    "shutdown",
    "quit",
    "replicaof",
    "slaveof",
    "migrate",
    "failover",
    "sync",
    "psync",
    "replconf",
    "monitor",
    "debug",
    "client|reply",
    "client|pause",
    "client|kill",
    "acl|setuser",
    "subscribe",
    "psubscribe",
    "ssubscribe",
    "unsubscribe",
    "punsubscribe",
    "sunsubscribe",
    "multi",
    "exec",
    "discard",
    "watch",
    "reset",
    "save",
    "bgsave",
    "bgrewriteaof",
];

/// Follows the command's own syntax loosely, so that many requests get past the parser.
fn request(command: &Command, rng: &mut SmallRng) -> Vec<String> {
    let mut words: Vec<String> = command.name.split('|').map(Into::into).collect();
    let (syntax, mut skipping) = (plain(command.syntax), 0_usize);
    for piece in syntax.split_whitespace() {
        let opens = piece.matches(['[', '<']).count();
        if skipping > 0 || piece == "|" || (piece.starts_with('[') && rng.random_bool(0.6)) {
            skipping += opens + usize::from(skipping == 0 && piece == "|");
            skipping = skipping.saturating_sub(piece.matches([']', '>']).count());
            if piece == "|" && skipping == 1 && rng.random_bool(0.4) {
                words.pop();
                skipping = 0;
            }
            continue;
        }
        let word = piece.trim_matches(|letter| "[]<>.".contains(letter));
        let is_key = ["key", "newkey", "source", "destination"].contains(&word);
        let pool = if is_key {
            KEYS
        } else if rng.random_bool(0.35) {
            HOSTILE
        } else {
            PLAIN
        };
        let choice = if word.contains(char::is_lowercase) { pool.choose(rng).unwrap() } else { word };
        words.push(choice.into());
    }
    if rng.random_bool(0.15) {
        words.push((*[HOSTILE, KEYS, PLAIN].choose(rng).unwrap().choose(rng).unwrap()).into());
    }
    words
}

/// Each round has a database of its own, so that all are there to compare at the end.
const FLAGS: &[&str] = &[
    "--appendonly",
    "yes",
    "--auto-aof-rewrite-percentage",
    "0",
    "--databases",
    "2000",
    "--enable-debug-command",
    "yes",
];

#[test]
fn no_argument_brings_the_server_down_or_spoils_its_files() {
    let seed = std::env::var("ZEST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let server = Launch::in_memory().flags(FLAGS).flags(&["--proto-max-bulk-len", "1mb"]).start();
    let mut rng = SmallRng::seed_from_u64(seed);
    let is_included =
        |command: &&Command| !LEFT_OUT.contains(&command.name) && !LEFT_OUT.contains(&command.first_word);
    let (mut commands, mut databases) = (Vec::from_iter(table().iter().filter(is_included)), 4..);
    commands.sort_by_key(|command| command.name != "flushall");
    for command in commands {
        let mut client = server.client();
        for _ in 0..if command.keys.is_empty() { 1 } else { 4 } {
            client.transcript(&format!("SELECT {}\nFLUSHDB\n{SETUP}", databases.next().unwrap()));
            for _ in 0..60 {
                // In a transaction nothing blocks.
                let words = request(command, &mut rng);
                println!("{words:?}");
                client.send_raw([encode(&["MULTI"]), encode(&words), encode(&["EXEC"])].concat());
                (0..3).for_each(|_| assert_ne!(client.read().to_string(), "closed", "{}", server.log()));
            }
        }
    }
    assert_files_hold_the_data(&server);
}

fn assert_files_hold_the_data(server: &Server) {
    let copy = std::fs::read_dir(server.dir().join("appendonlydir")).unwrap().fold(
        Launch::in_memory(),
        |launch, file| {
            let path = file.unwrap().path();
            launch.file(
                path.strip_prefix(server.dir()).unwrap().to_str().unwrap(),
                std::fs::read(&path).unwrap(),
            )
        },
    );
    let copy = copy.flags(FLAGS).start();
    let (mut ours, mut theirs) = (server.client(), copy.client());
    // Something may expire between two digests.
    wait_until("the AOF gives the same data", || ours.run("DEBUG DIGEST") == theirs.run("DEBUG DIGEST"));
    theirs.run("DEBUG RELOAD");
    wait_until("the snapshot gives the same data", || ours.run("DEBUG DIGEST") == theirs.run("DEBUG DIGEST"));
}
