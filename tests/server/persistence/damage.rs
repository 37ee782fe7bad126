//! Damage stops a start, and the repairs that its message gives work.

use std::fs;
use std::path::PathBuf;

use super::{FIRST_LOG, durable, files, keys, wait_for_background_work};
use crate::support::{Launch, Server, encode};

const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

/// A killed server that has run `steps`, its log, and the size of that before each step.
fn killed_after(steps: &[&str]) -> (Server, PathBuf, Vec<usize>) {
    let mut server = durable();
    let (mut client, log) = (server.client(), server.dir().join(FIRST_LOG));
    let sizes = steps.iter().map(|step| {
        let size = fs::read(&log).unwrap().len();
        client.transcript(step);
        size
    });
    let sizes = sizes.collect();
    server.kill();
    (server, log, sizes)
}

fn replace_in(path: &PathBuf, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old));
    fs::write(path, text.replace(old, new)).unwrap();
}

fn truncate(path: &PathBuf, size: usize) {
    fs::File::options().write(true).open(path).unwrap().set_len(size as u64).unwrap();
}

/// The last message of a start that refuses, and changes nothing.
#[track_caller]
fn refusal(server: &mut Server, flags: &[&str]) -> String {
    let before = files(server.dir());
    let log = server.try_restart(flags).unwrap_err();
    assert_eq!(files(server.dir()), before);
    log.lines().last().unwrap().into()
}

#[test]
fn a_changed_value_or_length_is_refused_and_can_be_cut_off() {
    for (old, new, step) in [("100.00", "900.00", 1), ("$6\r\n100", "$999\r\n1", 1), ("last", "lost", 2)] {
        let (mut server, log, sizes) = killed_after(&["SET a 1", "SET b 100.00", "SET c last"]);
        replace_in(&log, old, new);
        let message = refusal(&mut server, &["--aof-load-truncated", "no"]);
        assert!(message.contains(&format!("{FIRST_LOG}: at offset {}: ", sizes[step])), "{message}");
        assert!(message.contains("checksum") && message.contains(&format!("truncate -s {}`", sizes[step])));
        truncate(&log, sizes[step]);
        server.restart();
        assert_eq!(keys(&server), ["a", "b"][..step]);
    }
}

#[test]
fn a_log_that_another_server_has_appended_to_loads_unless_a_command_fails() {
    let (mut server, log, _) = killed_after(&["INCR n"]);
    let append = |bytes: &[u8]| fs::write(&log, [&fs::read(&log).unwrap(), bytes].concat()).unwrap();
    append(&[b"#TS:1\r\n".into(), encode(&["INCR", "n"])].concat());
    server.restart();
    server.client().check("INCR n", ":3");
    server.restart();
    server.client().check("GET n", "3");
    let place = format!("at offset {}", fs::read(&log).unwrap().len());
    append(&encode(&["SIT", "n"]));
    let message = refusal(&mut server, &[]);
    assert!(message.contains(&place) && message.contains("SIT"), "{message}");
}

#[test]
fn a_corrupt_tail_is_cut_if_it_is_smaller_than_the_setting() {
    let (mut server, log, sizes) = killed_after(&["SET a 1", "SET b old", "SET c 3"]);
    replace_in(&log, "old", "odd");
    let tail = fs::read(&log).unwrap().split_off(sizes[1]);
    refusal(&mut server, &["--aof-load-corrupt-tail-max-size", &tail.len().to_string()]);
    server.try_restart(&["--aof-load-corrupt-tail-max-size", &(tail.len() + 1).to_string()]).unwrap();
    assert_eq!(keys(&server), ["a"]);
    assert_eq!(fs::read(log.with_added_extension(format!("cut-{}", sizes[1]))).unwrap(), tail);
}

#[test]
fn a_log_shorter_than_its_snapshot_says_is_refused() {
    for (step, torn_bytes) in [(0, 0), (1, 0), (1, 9)] {
        let (mut server, log, sizes) = killed_after(&["SET a 1", "SET b 2", "SAVE"]);
        truncate(&log, sizes[step] + torn_bytes);
        assert!(refusal(&mut server, &[]).contains("shorter"));
        fs::remove_dir_all(log.parent().unwrap()).unwrap();
        server.restart();
        server.client().run("SET c 3");
        server.restart();
        assert_eq!(keys(&server), ["a", "b", "c"]);
    }
}

#[test]
fn damage_before_the_snapshot_is_not_to_be_cut_off() {
    let (mut server, log, _) = killed_after(&["SET a old", "SAVE", "SET b 2"]);
    replace_in(&log, "old", "odd");
    let message = refusal(&mut server, &["--aof-load-corrupt-tail-max-size", "0"]);
    assert!(message.contains("dump.rdb") && !message.contains("truncate"), "{message}");
    refusal(&mut server, &["--aof-load-corrupt-tail-max-size", "4096"]);
}

#[test]
fn a_file_that_the_manifest_has_lost_is_refused() {
    for is_rewritten in [false, true] {
        let mut server = durable();
        let mut client = server.client();
        if is_rewritten {
            client.transcript("SET a 1\nBGREWRITEAOF");
            wait_for_background_work(&mut client);
        }
        client.run("SET b 2");
        server.kill();
        let path = server.dir().join(MANIFEST);
        let whole = fs::read_to_string(&path).unwrap();
        for line in whole.split_inclusive('\n') {
            fs::write(&path, whole.replace(line, "")).unwrap();
            assert!(refusal(&mut server, &[]).contains(line.split(' ').nth(1).unwrap()));
        }
    }
}

#[test]
fn what_another_servers_rewrite_has_replaced_is_not_missed() {
    let (old, new) = ("appendonly.aof.1.incr.aof", "appendonly.aof.2.incr.aof");
    let launch = Launch::bare()
        .file(MANIFEST, format!("file {old} seq 1 type h\nfile {new} seq 2 type i\n"))
        .file(&format!("appendonlydir/{old}"), encode(&["SET", "old", "1"]))
        .file(&format!("appendonlydir/{new}"), encode(&["SET", "new", "1"]));
    assert_eq!(keys(&launch.start()), ["new"]);
}
