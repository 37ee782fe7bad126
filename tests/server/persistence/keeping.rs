//! Who may read the files, and what becomes of those that the server leaves behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{FIRST_LOG, durable, keys, wait_for_background_work};
use crate::support::{Launch, Server, wait_until};

fn paths_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| paths_under(&path).into_iter().chain([path])).collect()
}

#[track_caller]
fn assert_modes_lack(server: &Server, bits: u32) {
    for path in paths_under(server.dir()) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & bits, 0, "{}", path.display());
    }
}

#[test]
fn files_are_closed_to_others_and_stay_closed_to_the_group() {
    let mut server = durable();
    server.client().transcript("SET a 1\nSAVE");
    assert_modes_lack(&server, 0o027);
    for path in paths_under(server.dir()) {
        fs::set_permissions(&path, Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))
            .unwrap();
    }
    server.kill();
    let log = server.dir().join(FIRST_LOG);
    fs::write(&log, [fs::read(&log).unwrap(), "*".into()].concat()).unwrap();
    server.restart();
    let mut client = server.client();
    for command in ["SAVE", "BGSAVE", "BGREWRITEAOF", "CONFIG SET appendonly no"] {
        client.run(command);
        wait_for_background_work(&mut client);
        assert_modes_lack(&server, 0o077);
    }
}

#[test]
fn a_log_that_was_turned_off_brings_no_key_back() {
    let mut server = Launch::bare().flags(&["--save", ""]).start();
    server.client().transcript("SET token 1\nCONFIG SET appendonly no\nDEL token");
    server.try_restart(&["--appendonly", "no"]).unwrap();
    server.client().check("DBSIZE", ":0");
    assert!(server.try_restart(&["--appendonly", "yes"]).unwrap_err().contains("appendonly.aof.retired"));
    fs::remove_file(server.dir().join("appendonlydir/appendonly.aof.retired")).unwrap();
    server.restart();
    assert_eq!(keys(&server), ["token"]);
}

#[test]
fn a_start_with_the_log_off_takes_it_in_only_once() {
    for (rules, survivors) in [("", 0), ("3600 1", 1)] {
        let mut server = Launch::bare().flags(&["--save", rules]).start();
        server.client().run("SET a 1");
        server.try_restart(&["--appendonly", "no"]).unwrap();
        assert_eq!(keys(&server), ["a"]);
        server.restart();
        assert_eq!(keys(&server).len(), survivors);
    }
}

#[test]
fn a_backup_by_way_of_dir_loses_nothing() {
    let (backup, flags) = (tempfile::tempdir().unwrap(), ["--enable-protected-configs", "yes"]);
    let mut server = Launch::bare().flags(&flags).start();
    let (home, away) = (server.dir().display().to_string(), backup.path().display());
    for round in 1..=2 {
        let trip = format!("INCR n\nCONFIG SET dir {away}\nINCR n\nSAVE\nCONFIG SET dir {home}\nINCR n");
        server.client().transcript(&trip);
        server.restart();
        server.client().check("GET n", &(3 * round).to_string());
    }
    server.client().transcript(&format!("CONFIG SET dir {away}\nINCR n"));
    assert!(server.try_restart(&[]).unwrap_err().contains(&format!("went on in {away}")));

    // That folder's log is now somebody's latest data.
    let other = Launch::bare().flags(&flags).start();
    other.client().check(&format!("CONFIG SET dir {away}"), "-ERR...");
    server.try_restart(&["--dir", &away.to_string()]).unwrap();
    server.client().check("GET n", "7");
}

#[test]
fn a_replica_keeps_its_files_when_its_primary_comes_back_empty() {
    for appendonly in ["yes", "no"] {
        let mut primary = Server::with(&["--repl-diskless-sync-delay", "0"]);
        primary.client().run("SET precious 1");
        let flags = ["--appendonly", appendonly, "--replicaof", "127.0.0.1", &primary.port().to_string()];
        let replica = Launch::bare().flags(&flags).start();
        let (mut reader, kept) = (replica.client(), replica.dir().join("before-sync"));
        let mut await_sync = |primary: &Server| {
            wait_until("the replica has synced", || {
                reader.info("master_replid") == primary.client().info("master_replid")
            });
            wait_until("it is stored", || appendonly == "yes" || replica.dir().join("dump.rdb").exists());
            wait_for_background_work(&mut reader);
        };
        await_sync(&primary);
        assert!(!kept.exists());
        for _ in 0..2 {
            primary.restart();
            await_sync(&primary);
        }
        replica.client().check("DBSIZE", ":0");
        assert!(replica.log().contains("before-sync"));
        assert_modes_lack(&replica, 0o007);
        assert_eq!(keys(&Launch::bare().flags(&["--dir", kept.to_str().unwrap()]).start()), ["precious"]);
    }
}

#[test]
fn a_snapshot_records_the_log_as_it_was_at_the_fork() {
    let server = durable();
    let mut client = server.client();
    for _ in 0..5 {
        client.run("INCR n");
        let size = fs::read(server.dir().join(FIRST_LOG)).unwrap().len();
        client.pipeline(["BGSAVE", "INCR n"]);
        wait_for_background_work(&mut client);
        let snapshot = fs::read(server.dir().join("dump.rdb")).unwrap();
        assert!(String::from_utf8_lossy(&snapshot).contains(&format!(";1:{size};")));
    }
}

#[test]
fn a_restarted_primary_skips_no_write_for_its_replica() {
    const TO_LOG: &str = "EVAL \"redis.set_repl(redis.REPL_AOF) redis.call('INCR', 'n')\" 0";
    for (after_save, partial_syncs) in [("PING", "1"), ("INCR n", "0"), (TO_LOG, "0"), ("PUBLISH c m", "0")] {
        let flags = ["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "3600"];
        let mut primary = Launch::bare().flags(&flags).start();
        let replica = Server::with(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
        let (mut writer, mut reader) = (primary.client(), replica.client());
        replica.wait_for_link();
        writer.pipeline(["INCR n", "BGSAVE", after_save]);
        wait_for_background_work(&mut writer);
        wait_until("it has all", || reader.info("master_repl_offset") == writer.info("master_repl_offset"));
        primary.restart();
        let mut writer = primary.client();
        writer.run("INCR n");
        wait_until("the replica agrees", || reader.call("GET n") == writer.call("GET n"));
        assert_eq!(writer.info("sync_partial_ok"), partial_syncs, "after {after_save}");
    }
}
