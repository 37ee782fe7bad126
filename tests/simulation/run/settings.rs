//! The settings of a run's machines. Limits and periods are small, so that a short run reaches them.

use tracing::info;

use crate::chance::pick;
use crate::world::Machine;

pub const MAXMEMORY: usize = 1 << 20;

const CHOICES: &[(&str, &[&str])] = &[
    ("databases", &["3"]),
    ("enable-debug-command", &["yes"]),
    ("hz", &["10", "10", "100"]),
    ("appendonly", &["yes", "yes", "yes", "yes", "yes", "no"]),
    ("appendfsync", &["everysec", "everysec", "always", "no"]),
    ("auto-aof-rewrite-min-size", &["4kb", "32kb", "64mb"]),
    ("save", &["", "2 1", "3600 1"]),
    ("rdbcompression", &["yes", "no"]),
    ("repl-backlog-size", &["16kb", "1mb"]),
    ("repl-diskless-sync", &["yes", "no"]),
    ("repl-diskless-sync-delay", &["0", "0", "0", "1"]),
    ("repl-ping-replica-period", &["1"]),
    ("repl-timeout", &["3"]),
    ("shutdown-timeout", &["0", "1"]),
    ("maxmemory", &["0", "1mb"]),
    ("long-command-threshold", &["1", "1", "100", "2mb"]),
    ("notify-keyspace-events", &["", "KEA"]),
    ("hash-max-listpack-entries", &["2", "128"]),
    ("set-max-listpack-entries", &["2", "128"]),
    ("set-max-intset-entries", &["2", "512"]),
    ("zset-max-listpack-entries", &["2", "128"]),
    ("list-max-listpack-size", &["2", "-2"]),
    ("stream-node-max-entries", &["2", "100"]),
];

pub fn choose(machine: &mut Machine, may_evict_all: bool) {
    let policies: &[&str] = match may_evict_all {
        true => &["allkeys-lru", "allkeys-lfu", "allkeys-random"],
        false => &["volatile-lru", "volatile-ttl", "volatile-random", "noeviction"],
    };
    for &(name, values) in CHOICES.iter().chain(&[("maxmemory-policy", policies)]) {
        let value = pick(values);
        info!("Machine {} has {name} {value}", machine.port);
        machine.set(name, value);
    }
}
