//! Scripted runs, for what chance would seldom hit upon, and for each fault that it has found.

use std::collections::BTreeSet;

use zest::command::Flags;

use crate::Reply;
use crate::workload::commands::Generator;
use crate::world::{Client, Ending, LONGEST_TASK_MS, Machine, Port, World, now_ms, request};

const HOUR_MS: i64 = 3_600_000;

/// The first machine is the primary of the others.
pub fn started(machines: Port, settings: &[(&str, &str)]) -> World {
    let mut world = World::new(0, machines);
    for machine in &mut world.machines {
        machine.set("repl-diskless-sync-delay", "0");
        settings.iter().for_each(|(name, value)| machine.set(name, value));
        machine.start().unwrap();
    }
    world.machines[1..].iter_mut().for_each(|machine| _ = machine.ask("REPLICAOF host 1"));
    pass(&mut world, 2000);
    world
}

pub fn pass(world: &mut World, duration_ms: i64) {
    (0..duration_ms).for_each(|_| world.tick());
}

pub fn sent(world: &World, port: Port, lines: &[&str]) -> Client {
    let mut client = world.connect(port).unwrap();
    lines.iter().for_each(|line| client.send(&request(line)));
    client
}

/// The last reply, in the notation of the socket tests.
#[track_caller]
pub fn expect(world: &mut World, client: &mut Client, expected: &str) {
    let reply = last_reply(world, client);
    assert!(reply.matches(&Reply::parse(expected)), "{reply} is not {expected}");
}

#[track_caller]
pub fn last_reply(world: &mut World, client: &mut Client) -> Reply {
    let mut ticks = (0..20_000).map(|_| (world.tick(), client.poll()).1);
    ticks.find_map(|replies| replies?.pop()).expect("no reply")
}

#[test]
fn every_write_command_is_generated_in_a_form_that_succeeds() {
    let (mut world, mut generator) =
        (started(1, &[("appendonly", "no"), ("save", "")]), Generator::new(true));
    let table = zest::node::table();
    let mut missing: BTreeSet<_> =
        table.iter().filter(|it| it.flags.contains(Flags::WRITE)).map(|it| it.name).collect();
    // Only a node of a cluster takes it.
    missing.remove("trimslots");
    let mut client = world.connect(1).unwrap();
    while !missing.is_empty() {
        assert!(now_ms() < 200_000, "these never succeed: {missing:?}");
        let request = generator.request(world[1].clock.unix_ms());
        client.send(&request);
        let reply = last_reply(&mut world, &mut client);
        generator.learn(&request, &reply);
        if !matches!(reply, Reply::Error(_)) {
            let argv: Vec<_> = request.iter().map(Vec::as_slice).collect();
            missing.remove(table.named(argv[0]).unwrap().narrowed(&argv).unwrap().name);
        }
    }
}

#[test]
fn a_timeout_is_on_time_whatever_the_wall_clock_does() {
    for jump_ms in [-HOUR_MS, HOUR_MS] {
        let mut world = started(1, &[]);
        for (line, expected) in [("BLPOP list 1", "nil-array"), ("WAIT 1 1000", ":0")] {
            let (mut client, sent_ms) = (sent(&world, 1, &[line]), now_ms());
            world[1].clock.jump(jump_ms, 100);
            expect(&mut world, &mut client, expected);
            assert!((1000..1010).contains(&(now_ms() - sent_ms)), "{line}");
        }
    }
}

#[test]
fn a_replica_reconnects_and_acknowledges_after_its_wall_clock_is_set_back() {
    let mut world = started(2, &[("repl-timeout", "3"), ("repl-ping-replica-period", "1")]);
    world[1].end(Ending::Kill);
    pass(&mut world, 100);
    world[2].clock.jump(-HOUR_MS, 0);
    world[1].start().unwrap();
    let mut client = sent(&world, 1, &["SET key value", "WAIT 1 0"]);
    expect(&mut world, &mut client, ":1");

    world[2].clock.jump(-HOUR_MS, 0);
    pass(&mut world, 10_000);
    let info = world[1].info().unwrap();
    assert_eq!([&info["connected_slaves"], &info["sync_full"], &info["sync_partial_ok"]], ["1", "1", "0"]);
}

#[test]
fn a_script_can_be_killed_after_the_wall_clock_is_set_back() {
    let mut world = started(1, &[("busy-reply-threshold", "3")]);
    let mut runner = sent(&world, 1, &["EVAL 'for i = 1, 1e9 do end' 0"]);
    let mut killer = sent(&world, 1, &["SCRIPT KILL"]);
    world[1].clock.jump(-HOUR_MS, 2);
    expect(&mut world, &mut killer, "+OK");
    expect(&mut world, &mut runner, "-ERR Script killed...");
}

#[track_caller]
pub fn check(machine: &mut Machine, line: &str, expected: &str) {
    let reply = machine.ask(line).unwrap();
    assert!(reply.matches(&Reply::parse(expected)), "{line} gives {reply}, not {expected}");
}

/// Tries many of the states in which a loss of power may leave the disk.
#[track_caller]
fn check_after_power_loss(machine: &Machine, line: &str, expected: &str) {
    for _ in 0..20 {
        let mut copy = machine.copy_after(Ending::PowerLoss);
        copy.start().unwrap();
        check(&mut copy, line, expected);
    }
}

/// Lets a second pass, in which every fsync fails.
fn fail_syncs(world: &mut World) {
    world[1].disk.state().faults.sync_failure_odds = Some(1);
    pass(world, 1000 + LONGEST_TASK_MS);
    world[1].disk.state().faults.sync_failure_odds = None;
}

#[test]
fn a_loss_of_power_as_a_rewrite_begins_leaves_no_file_listed_and_missing() {
    for changes in 1..10 {
        let mut world = started(1, &[("appendfsync", "always")]);
        check(&mut world[1], "SET key value", "+OK");
        world[1].doom(Ending::Kill, changes);
        world[1].ask("BGREWRITEAOF");
        check_after_power_loss(&world[1], "GET key", "value");
    }
}

#[test]
fn a_manifest_that_a_crash_left_unsynced_reaches_the_disk_before_the_other_files() {
    for (first, second) in (1..10).flat_map(|first| (1..14).map(move |second| (first, second))) {
        let mut world = World::new(0, 1);
        for changes in [first, second] {
            world[1].doom(Ending::Kill, changes);
            world[1].start().unwrap();
            world[1].end(Ending::Kill);
        }
        check_after_power_loss(&world[1], "PING", "+PONG");
    }
}

#[test]
fn a_snapshot_saved_after_the_log_has_failed_is_what_a_start_loads() {
    let mut world = started(1, &[]);
    check(&mut world[1], "SET key value", "+OK");
    fail_syncs(&mut world);
    check(&mut world[1], "SET key other", "-MISCONF...");
    check(&mut world[1], "SAVE", "+OK");
    check_after_power_loss(&world[1], "GET key", "value");

    pass(&mut world, 7000);
    check(&mut world[1], "SET key other", "+OK");
    pass(&mut world, 2000);
    check_after_power_loss(&world[1], "GET key", "other");
}

#[test]
fn a_log_whose_fsync_has_failed_for_a_save_is_given_up() {
    let mut world = started(1, &[("appendfsync", "no")]);
    check(&mut world[1], "SET key value", "+OK");
    world[1].ask("BGSAVE");
    fail_syncs(&mut world);
    check(&mut world[1], "SAVE", "+OK");
    check_after_power_loss(&world[1], "GET key", "value");
}

#[test]
fn a_start_does_not_append_after_pages_that_a_failed_fsync_has_dropped() {
    let mut world = started(1, &[]);
    check(&mut world[1], "INCR counter", ":1");
    fail_syncs(&mut world);
    world[1].end(Ending::Kill);
    world[1].start().unwrap();
    let mut client = sent(&world, 1, &["INCR counter", "WAITAOF 1 0 0"]);
    expect(&mut world, &mut client, "[:1 :0]");
    check_after_power_loss(&world[1], "GET counter", "2");
}

#[test]
fn a_snapshot_that_a_loss_of_power_brings_back_is_still_older_than_the_log() {
    for changes in 1..15 {
        let mut world = started(1, &[("appendfsync", "always")]);
        for line in ["SET key 1", "SAVE", "SET key 2"] {
            check(&mut world[1], line, "+OK");
        }
        world[1].doom(Ending::Kill, changes);
        world[1].ask("SAVE");
        world[1].end(Ending::Kill);
        world[1].start().unwrap();
        check_after_power_loss(&world[1], "GET key", "2");
    }
}

#[test]
fn writes_resume_by_themselves_after_a_save_has_met_a_full_disk() {
    let mut world = started(1, &[]);
    world[1].disk.state().faults.free_bytes = Some(0);
    world[1].ask("BGSAVE");
    pass(&mut world, 1000);
    world[1].disk.state().faults.free_bytes = None;
    check(&mut world[1], "SET key value", "-MISCONF...");
    pass(&mut world, 6000);
    check(&mut world[1], "SET key value", "+OK");
}

#[test]
fn a_save_after_a_full_sync_holds_on_a_disk_that_fails_now_and_then() {
    let mut world = started(2, &[("repl-diskless-sync", "no")]);
    for _ in 0..25 {
        world[2].disk.state().faults.sync_failure_odds = Some(6);
        for (port, line) in [(2, "REPLICAOF NO ONE"), (1, "INCR counter"), (2, "REPLICAOF host 1")] {
            world[port].ask(line);
        }
        pass(&mut world, 4 * LONGEST_TASK_MS);
        let counter = world[2].ask("GET counter").unwrap().to_string();
        match world[2].ask("SAVE").unwrap() {
            Reply::Error(_) => check_after_power_loss(&world[2], "PING", "+PONG"),
            _ => check_after_power_loss(&world[2], "GET counter", &counter),
        }
    }
}
