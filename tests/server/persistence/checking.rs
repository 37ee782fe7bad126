//! `--check`, and the restore to a given time.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::FIRST_LOG;
use crate::support::{Launch, encode};

/// What it prints, as `Ok` if it succeeds.
fn check(dir: &Path, flags: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zest-server"));
    let output =
        command.arg("--check").arg(dir).args(flags.split_whitespace()).current_dir(dir).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[test]
fn a_check_counts_keys_finds_damage_and_changes_nothing() {
    let mut server = Launch::bare().start();
    server.client().transcript("MSET a 1 b 2 \n SAVE \n HSETEX h EX 1000 FIELDS 1 f v");
    let summary =
        "keys: 3\n  hash: 1\n  string: 2\nZest's snapshot of them loads in: Zest, and Redis 7.4 and later\n";
    assert_eq!(check(server.dir(), "").unwrap(), summary);
    assert_eq!(check(server.dir(), "--aclfile elsewhere.acl").unwrap(), summary);
    server.kill();
    let (log, snapshot) = (server.dir().join(FIRST_LOG), server.dir().join("dump.rdb"));
    let torn = [fs::read(&log).unwrap(), b"*2\r\n".into()].concat();
    fs::write(&log, &torn).unwrap();
    assert!(check(server.dir(), "").unwrap().contains("A start would cut"));
    assert_eq!(fs::read(&log).unwrap(), torn);
    fs::write(&snapshot, &fs::read(&snapshot).unwrap()[..30]).unwrap();
    assert!(check(server.dir(), "").unwrap_err().contains("dump.rdb"));
    assert!(check(tempfile::tempdir().unwrap().path(), "").is_err());
}

#[test]
fn the_data_is_restored_as_of_a_time() {
    let log =
        [&b"#TS:100\r\n"[..], &encode(&["SET", "k", "v"]), b"#TS:102\r\n", &encode(&["FLUSHALL"])].concat();
    let launch = Launch::bare().file("appendonly.aof", log);
    assert!(check(launch.dir(), "--until 102").unwrap().starts_with("keys: 0"));
    check(launch.dir(), "--until 101 --save-as restored.rdb").unwrap();
    assert!(check(launch.dir(), "--save-as restored.rdb").unwrap_err().contains("cannot write"));
    let restored = fs::read(launch.dir().join("restored.rdb")).unwrap();
    Launch::bare().file("dump.rdb", restored).start().client().check("GET k", "v");
}

#[test]
fn only_a_log_with_timestamps_goes_back_to_a_time_and_only_to_its_base() {
    let mut server = Launch::bare().start();
    server.client().run("SET a 1");
    assert!(check(server.dir(), "--until 9000000000").unwrap_err().contains("aof-timestamp-enabled"));
    server.client().transcript("CONFIG SET aof-timestamp-enabled yes \n SET b 2");
    assert!(check(server.dir(), "--until 9000000000").unwrap().starts_with("keys: 2"));
    assert!(check(server.dir(), "--until 100").unwrap_err().contains("last rewrite"));
    server.restart();
    server.client().check("MGET a b", "[1 2]");
}
