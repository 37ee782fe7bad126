//! Calls every command with seeded hostile arguments on every type. The tests' build checks for overflow too.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use zest::command::syntax::plain;
use zest::command::{Command, table};

use crate::support::{Server, encode};

const KEYS: &[&str] = &[
    "text", "number", "list", "ints", "set", "zset", "big-zset", "hash", "timed", "stream", "hll", "geo",
    "missing",
];
const SETUP: &str = "FLUSHALL
    MSET text hello number 10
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
    PFADD hll a b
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

#[test]
fn no_argument_brings_the_server_down() {
    let seed = std::env::var("ZEST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let server = Server::with(&["--proto-max-bulk-len", "1mb"]);
    let mut rng = SmallRng::seed_from_u64(seed);
    let is_included =
        |command: &&Command| !LEFT_OUT.contains(&command.name) && !LEFT_OUT.contains(&command.first_word);
    for command in table().iter().filter(is_included) {
        let mut client = server.client();
        for _ in 0..if command.keys.is_empty() { 1 } else { 4 } {
            client.transcript(SETUP);
            for _ in 0..60 {
                // In a transaction nothing blocks.
                let words = request(command, &mut rng);
                println!("{words:?}");
                client.send_raw([encode(&["MULTI"]), encode(&words), encode(&["EXEC"])].concat());
                (0..3).for_each(|_| assert_ne!(client.read().to_string(), "closed", "{}", server.log()));
            }
        }
    }
}
