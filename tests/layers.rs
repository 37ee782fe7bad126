//! The rules of `docs/architecture.md` that the compiler does not enforce within one crate.

use std::fs;

/// Each may import only from those before it.
const LAYERS: [&str; 18] = [
    "time",
    "collections",
    "text",
    "resp",
    "memory",
    "config",
    "value",
    "keyspace",
    "script",
    "persistence",
    "command",
    "acl",
    "executor",
    "durability",
    "replication",
    "cluster",
    "node",
    "server",
];

/// What only `server` may touch.
const MACHINE: [&str; 13] = [
    "tokio",
    "TcpStream",
    "socket2",
    "thread::",
    "fs::",
    "Instant",
    "SystemTime::now",
    "std::process",
    "std::env",
    "quanta",
    "rand::random",
    "rand::make_rng",
    "rand::rng(",
];

/// The path and the code of each file of a layer, without comments and tests.
fn sources(layer: &str) -> Vec<(String, String)> {
    let root = env!("CARGO_MANIFEST_DIR");
    let paths = [format!("{root}/src/{layer}.rs"), format!("{root}/src/{layer}/**/*.rs")];
    let paths = paths.iter().flat_map(|pattern| glob::glob(pattern).unwrap().flatten());
    let read = |path: std::path::PathBuf| {
        let text = fs::read_to_string(&path).unwrap().replace("#[cfg(test)]\nmod tests;", "");
        let code = text.lines().take_while(|line| !["#[cfg(test)]", "#[test]"].contains(line));
        (path.display().to_string(), code.filter(|line| !line.trim_start().starts_with("//")).collect())
    };
    let sources: Vec<_> = paths.filter(|path| !path.ends_with("tests.rs")).map(read).collect();
    assert!(!sources.is_empty(), "there is no layer {layer}");
    sources
}

#[test]
fn imports_run_one_way() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for (path, code) in sources(layer) {
            assert!(!code.contains("crate::{"), "{path} hides its imports in braces");
            for later in &LAYERS[index + 1..] {
                assert!(!code.contains(&format!("crate::{later}")), "{path} imports {later}");
            }
        }
    }
}

#[test]
fn only_the_server_touches_the_machine() {
    for (path, code) in LAYERS.iter().filter(|&&layer| layer != "server").flat_map(|layer| sources(layer)) {
        // The hash key is secret unless it is set, which is the safe way round.
        let code = code.replace("Hashers::new(rand::random())", "");
        for word in MACHINE {
            assert!(!code.contains(word), "{path} uses {word}");
        }
    }
}
