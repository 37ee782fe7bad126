//! Which files a start believes.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{EVERY_TYPE, HOLDS_EVERY_TYPE, durable, files, is_error, keys, wait_for_background_work};
use crate::support::{Launch, Server, encode, wait_until};

fn snapshot_of(commands: &str) -> Vec<u8> {
    let server = Server::start();
    server.client().transcript(&format!("{commands}\nSAVE"));
    fs::read(server.dir().join("dump.rdb")).unwrap()
}

/// Stops the server, and gives it a snapshot that is newer than its log.
fn copy_in(server: &mut Server, snapshot: &[u8]) {
    server.kill();
    let path = server.dir().join("dump.rdb");
    fs::write(&path, snapshot).unwrap();
    fs::File::open(path).unwrap().set_modified(SystemTime::now() + Duration::from_millis(10)).unwrap();
}

fn set_date(path: &Path, days_ago: u64) {
    fs::File::open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_hours(24 * days_ago))
        .unwrap();
}

/// As `cp -r` leaves the folder, with the snapshot copied first or last.
fn copy_of(server: &Server, is_snapshot_last: bool) -> Launch {
    let launch = Launch::bare();
    files(server.dir()).iter().fold(launch, |launch, (path, bytes)| {
        let launch = launch.file(path.to_str().unwrap(), bytes);
        set_date(&launch.dir().join(path), u64::from(path.ends_with("dump.rdb") != is_snapshot_last));
        launch
    })
}

#[test]
fn a_lone_snapshot_becomes_the_base_of_the_log() {
    let snapshot = snapshot_of(EVERY_TYPE);
    let mut server = Launch::bare().file("dump.rdb", &snapshot).start();
    assert!(fs::read(server.dir().join("appendonlydir/appendonly.aof.1.base.rdb")).unwrap() == snapshot);
    server.client().run("SET later 1");
    server.restart();
    server.client().transcript(&format!("{HOLDS_EVERY_TYPE}\nGET later -> 1"));
}

#[test]
fn a_log_that_never_held_data_hides_no_snapshot() {
    let mut server = durable();
    server.client().run("SAVE");
    server.restart();
    copy_in(&mut server, &snapshot_of("SET restored 1"));
    server.restart();
    assert_eq!(keys(&server), ["restored"]);
}

#[test]
fn a_log_that_was_emptied_does_not_bring_the_snapshot_back() {
    let mut server = durable();
    let mut client = server.client();
    client.transcript("SET gone 1\nSAVE\nDEL gone\nBGREWRITEAOF");
    wait_for_background_work(&mut client);
    server.restart();
    server.client().check("DBSIZE", ":0");
}

#[test]
fn a_newer_snapshot_must_agree_with_the_log() {
    let mut server = durable();
    server.client().transcript(EVERY_TYPE);
    copy_in(&mut server, &snapshot_of(EVERY_TYPE));
    server.restart();
    copy_in(&mut server, &snapshot_of("SET restored 1"));
    let message = server.try_restart(&[]).unwrap_err();
    assert!(message.contains("dump.rdb") && message.contains("appendonlydir"), "{message}");
    fs::remove_dir_all(server.dir().join("appendonlydir")).unwrap();
    server.restart();
    assert_eq!(keys(&server), ["restored"]);
}

#[test]
fn a_save_that_ends_after_the_last_write_does_not_outrank_the_log() {
    let mut server = Launch::bare().flags(&["--rdb-key-save-delay", "100000"]).start();
    let mut client = server.client();
    client.transcript("SET a 1\nBGSAVE\nSET b 2");
    wait_for_background_work(&mut client);
    server.restart();
    assert_eq!(keys(&server), ["a", "b"]);
}

#[test]
fn with_the_log_off_the_newer_of_the_two_is_loaded() {
    let mut server = durable();
    server.client().transcript("SET a 1\nSAVE\nSET b 2");
    server.try_restart(&["--appendonly", "no"]).unwrap();
    assert_eq!(keys(&server), ["a", "b"]);
    server.client().transcript("SET c 3\nSAVE\nSET unsaved 4");
    server.restart();
    assert_eq!(keys(&server), ["a", "b", "c"]);
}

#[test]
fn a_key_that_expired_in_a_lone_snapshot_stays_gone() {
    let snapshot = snapshot_of("SET kept 1\nSET count 5 PX 300");
    std::thread::sleep(Duration::from_millis(300));
    let mut server = Launch::bare().file("dump.rdb", snapshot).start();
    server.client().check("INCR count", ":1");
    server.restart();
    server.client().transcript("GET count -> 1\nTTL count -> :-1");
}

#[test]
fn with_the_log_off_a_rewrite_does_not_outrank_a_save_made_meanwhile() {
    let mut server = Server::with(&["--rdb-key-save-delay", "50000"]);
    let mut client = server.client();
    client.pipeline(["SET a 1", "BGREWRITEAOF", "SET x 1", "SAVE"]);
    wait_for_background_work(&mut client);
    server.restart();
    assert_eq!(keys(&server), ["a", "x"]);
}

#[test]
fn a_copy_of_the_folder_opens_whatever_its_dates() {
    let server = Launch::bare().flags(&["--enable-protected-configs", "yes"]).start();
    server.client().transcript("SET a 1\nSAVE\nSET b 2\nCONFIG SET dbfilename other.rdb\nSAVE\nSET c 3");
    for appendonly in ["yes", "no"] {
        assert_eq!(
            keys(&copy_of(&server, true).flags(&["--appendonly", appendonly]).start()),
            ["a", "b", "c"]
        );
    }
    server.client().transcript("CONFIG SET appendonly no dbfilename dump.rdb\nDEL a\nSAVE");
    assert_eq!(keys(&copy_of(&server, false).flags(&["--appendonly", "no"]).start()), ["b", "c"]);
    assert!(copy_of(&server, false).try_start().is_err());
}

/// A snapshot as another server writes it, with one key whose value is `value`.
fn foreign_snapshot(days_ago: u64, value: char) -> Vec<u8> {
    let taken = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 86_400 * days_ago;
    let time_field = [b"\xfa\x05ctime\x0a", taken.to_string().as_bytes()].concat();
    [b"REDIS0011", &time_field[..], b"\x00\x01k\x01", &[value as u8, 0xff], &[0; 8]].concat()
}

#[test]
fn the_dates_in_another_servers_folder_count_only_if_a_copy_has_kept_them() {
    const MANIFEST: &str = "file base seq 1 type b\nfile increment seq 1 type i\n";
    // How many days ago the snapshot was taken, the dates of the base, the increment and the snapshot,
    // and what is served with the log on and with it off. The base was taken 9 days ago.
    for (taken, [base, increment, snapshot], served) in [
        (7, [9, 5, 7], [Some("l"), Some("l")]),
        (3, [9, 5, 3], [None, Some("s")]),
        (3, [1, 1, 2], [None, None]),
        (7, [2, 2, 1], [None, None]),
        (11, [1, 1, 2], [Some("l"), Some("l")]),
    ] {
        for (appendonly, served) in ["yes", "no"].into_iter().zip(served) {
            let stored = [
                ("appendonlydir/appendonly.aof.manifest", MANIFEST.into(), base),
                ("appendonlydir/base", foreign_snapshot(9, 'b'), base),
                ("appendonlydir/increment", encode(&["SET", "k", "l"]), increment),
                ("dump.rdb", foreign_snapshot(taken, 's'), snapshot),
            ];
            let launch = stored.into_iter().fold(Launch::bare(), |launch, (name, bytes, days_ago)| {
                let launch = launch.file(name, bytes);
                set_date(&launch.dir().join(name), days_ago);
                launch
            });
            match (launch.flags(&["--appendonly", appendonly]).try_start(), served) {
                (Ok(server), Some(value)) => server.client().check("GET k", value),
                (Err(message), None) => assert!(message.contains("holds other data"), "{message}"),
                _ => panic!("wrong for a snapshot taken {taken} days ago, with appendonly {appendonly}"),
            }
        }
    }
}

#[test]
fn a_backup_that_is_put_back_is_never_ignored() {
    for (later, days_ago) in [("SET b 2\nSAVE", 1), ("SET b 2\nSAVE", 0), ("SET b 2", 0)] {
        let mut server = durable();
        server.client().transcript("SET a 1\nSAVE");
        let path = server.dir().join("dump.rdb");
        let backup = fs::read(&path).unwrap();
        server.client().transcript(later);
        copy_in(&mut server, &backup);
        set_date(&path, days_ago);
        assert!(server.try_restart(&[]).unwrap_err().contains("dump.rdb"));
    }
}

#[test]
fn clients_are_told_of_a_load_and_none_starts_in_a_transaction() {
    let server = Server::with(&["--enable-debug-command", "yes"]);
    let (mut loader, mut other) = (server.client(), server.client());
    loader.transcript("DEBUG POPULATE 50000\nMULTI\nDEBUG RELOAD");
    assert!(is_error(&loader.call("EXEC").items()[0], "ERR the data cannot be reloaded"));
    wait_until("a client meets the load", || {
        loader.send("DEBUG RELOAD");
        other.call("PING");
        let replies = other.pipeline(["GET key:1", "INFO persistence"]);
        loader.expect("+OK");
        is_error(&replies[0], "LOADING") && replies[1].text().contains("loading_loaded_perc:")
    });
    other.check("DBSIZE", ":50000");
}

#[test]
fn a_log_in_one_file_is_taken_over() {
    let log = [snapshot_of("SET a 1"), b"#TS:1\r\n".into(), encode(&["INCR", "a"])].concat();
    let mut server = Launch::bare().file("appendonly.aof", log).start();
    server.client().check("INCR a", ":3");
    server.restart();
    server.client().check("GET a", "3");
}

#[test]
fn a_log_without_its_manifest_is_refused() {
    let mut server = durable();
    server.client().run("SET a 1");
    fs::remove_file(server.dir().join("appendonlydir/appendonly.aof.manifest")).unwrap();
    assert!(server.try_restart(&[]).unwrap_err().contains("appendonly.aof.manifest"));
}

#[test]
fn an_unknown_type_is_refused_by_its_key() {
    let message = Launch::bare().file("dump.rdb", b"REDIS0014\x1c\x0ascoreboard").try_start().err().unwrap();
    assert!(message.contains("dump.rdb") && message.contains("\"scoreboard\""), "{message}");
}

#[test]
fn a_second_server_on_a_folder_is_refused() {
    let first = durable();
    let folder = first.dir().to_str().unwrap();
    assert!(Launch::bare().flags(&["--dir", folder]).try_start().err().unwrap().contains(folder));
}

#[test]
fn servers_share_a_folder_but_no_file_that_one_writes() {
    let folder = tempfile::tempdir().unwrap();
    let launch = |flags: &str| {
        let flags: Vec<_> = flags.split_whitespace().collect();
        Launch::in_memory().flags(&["--dir", folder.path().to_str().unwrap()]).flags(&flags)
    };
    let own = |name| format!("--appendonly yes --dbfilename {name}.rdb --appendfilename {name}.aof");
    let mut servers = ["a", "b"].map(|name| (name, launch(&own(name)).start()));
    for (name, server) in &servers {
        server.client().transcript(&format!("SET k {name} \n SAVE \n APPEND k !"));
    }
    let draft = folder.path().join("temp-b.rdb-7.rdb");
    fs::write(&draft, "").unwrap();
    for (name, server) in &mut servers {
        assert!(draft.exists());
        server.restart();
        server.client().check("GET k", &format!("{name}!"));
    }
    assert!(!draft.exists());
    for flags in ["--dbfilename a.rdb", "--appendfilename a.aof"] {
        assert!(launch(flags).try_start().err().unwrap().contains("another server is using"));
    }
    let (cache, other) = (launch("").start(), launch("").start());
    cache.client().transcript("SAVE -> -ERR... \n CONFIG SET appendonly yes -> -ERR CONFIG SET failed...");
    drop(other);
    cache.client().check("SAVE", "+OK");
    assert!(launch("").try_start().is_err());
}

#[test]
fn with_an_empty_dbfilename_there_is_only_the_log() {
    let mut server = Launch::bare().flags(&["--dbfilename", "", "--save", ""]).start();
    server.client().transcript("SET k v \n SAVE -> -ERR...");
    server.restart();
    server.client().check("GET k", "v");
}

#[test]
fn an_old_log_may_hold_scripts_that_failed_but_none_that_zest_cannot_run() {
    let start = |script: &str| {
        let log =
            [crate::support::encode(&["EVAL", script, "0"]), crate::support::encode(&["SET", "later", "1"])];
        Launch::bare().file("appendonly.aof", log.concat()).try_start()
    };
    for ending in ["return redis.error_reply('LIMIT')", "redis.call('LPOP', 'n')", "error('no')"] {
        let server = start(&format!("redis.call('INCR', 'n') {ending}")).unwrap();
        server.client().check("MGET n later", "[1 1]");
    }
    for script in ["redis.pcall('INCRBY', 'n', 'x') redis.pcall('ABSENT', 'n')", "getfenv()", "not lua"] {
        assert!(start(script).is_err(), "{script}");
    }
}
