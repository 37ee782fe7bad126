//! What is acknowledged survives, what is damaged is refused, and data moves between servers.

mod checking;
mod crashes;
mod damage;
mod keeping;
mod moving;
mod ports;
mod releases;
mod saving;
mod starting;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Client, Launch, Reply, Server, wait_until};

const FIRST_LOG: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// Leaves one key of every type, with deadlines on keys and members, in two databases.
const EVERY_TYPE: &str = r#"
    MSET text "a\x00b" number -70000 long aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    PEXPIREAT text 9000000000000
    RPUSH list a 2 ""
    SADD integers 3 -1 5000000000
    SADD set a b
    SPEXPIREAT set 9000000000001 MEMBERS 1 a
    ZADD board "0.5 m{100..299}" -inf low
    ZPEXPIREAT board 9000000000002 MEMBERS 1 low
    HSET hash a 1 b two
    HPEXPIREAT hash 9000000000003 FIELDS 1 b
    XADD stream 1-1 f v
    XADD stream 2-0 g 7
    XGROUP CREATE stream readers 0
    XREADGROUP GROUP readers ann COUNT 1 STREAMS stream >
    SELECT 9
    SET elsewhere 9
    SELECT 0
"#;

const HOLDS_EVERY_TYPE: &str = r#"
    MGET text number long                 -> ["a\x00b" "-70000" aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
    PEXPIRETIME text                      -> :9000000000000
    LRANGE list 0 -1                      -> [a 2 ""]
    SMEMBERS integers                     -> ["-1" 3 5000000000]
    SPEXPIRETIME set MEMBERS 2 a b        -> [:9000000000001 :-1]
    ZCARD board                           -> :201
    ZRANGE board 0 1 WITHSCORES           -> [low "-inf" m100 0.5]
    ZPEXPIRETIME board MEMBERS 2 low m100 -> [:9000000000002 :-1]
    HMGET hash a b                        -> [1 two]
    HPEXPIRETIME hash FIELDS 2 a b        -> [:-1 :9000000000003]
    XRANGE stream - +                     -> [[1-1 [f v]] [2-0 [g 7]]]
    XPENDING stream readers               -> [:1 1-1 1-1 [[ann 1]]]
    SELECT 9
    GET elsewhere                         -> 9
    SELECT 0
"#;

/// A server with the default settings, so with a log.
fn durable() -> Server {
    Launch::bare().start()
}

fn wait_for_background_work(client: &mut Client) {
    let flags = ["rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"];
    wait_until("no save or rewrite runs", || flags.iter().all(|flag| client.info(flag) == "0"));
}

fn keys(server: &Server) -> Vec<String> {
    server.client().run("KEYS *").unordered(1).texts()
}

/// Every file under `folder` with its bytes, by its path from there.
fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            found.push((name, fs::read(entry.path()).unwrap()));
        }
    }
    found.sort();
    found
}

fn is_error(reply: &Reply, code: &str) -> bool {
    matches!(reply, Reply::Error(text) if text.starts_with(code))
}
