//! The claim of `docs/scaling.md`: under `min-replicas-to-ack N`, whatever a client has heard of is in the logs of N
//! replicas, and the replica with the greatest offset has it all.

use std::collections::BTreeSet;

use crate::Reply;
use crate::chance::{one_in, pick, within};
use crate::world::{Client, Ending, Faults, Port, World, request};

const PRIMARY: Port = 1;
const REPLICAS: [Port; 3] = [2, 3, 4];

/// Each way to hear of the write `ID`, which is named `wID`.
const ROLES: [&[&str]; 6] = [
    &["MULTI", "RPUSH all wID", "RPUSH queue wID", "PUBLISH news wID", "ECHO wID", "LINDEX all -1", "EXEC"],
    &["EVAL \"redis.call('RPUSH', 'all', ARGV[1]) return ARGV[1]\" 0 wID"],
    &["RPUSH all wID", "LINDEX all -1", "SET brief 1 PX 5"],
    &["LRANGE all -2 -1"],
    &["BLPOP queue 0.05"],
    &["SUBSCRIBE news"],
];

#[test]
fn what_a_client_has_heard_of_outlives_the_primary() {
    let heard: usize = crate::seeds(32..38).map(run).sum();
    assert!(heard > 0);
}

/// Returns how many writes were heard of.
fn run(seed: u64) -> usize {
    let (mut world, wanted) = (World::new(seed, 4), within(1..=2));
    for machine in &mut world.machines {
        machine.set("repl-diskless-sync-delay", "0");
        machine.set("repl-backlog-size", pick(&["16kb", "1mb"]));
        machine.set("min-replicas-max-lag", "1");
        machine.set("min-replicas-to-ack", &wanted.to_string());
        if machine.port != PRIMARY {
            machine.set("replicaof", "host 1");
        }
    }
    let (mut users, mut heard, mut writes) = (ROLES.map(|_| None::<Client>), BTreeSet::new(), 0);
    let has_restarts = one_in(2);
    for _ in 0..20 {
        for machine in world.machines.iter_mut().filter(|machine| machine.process.is_none()) {
            _ = machine.start();
        }
        for _ in 0..within(0..400) {
            world.tick();
            for (user, lines) in users.iter_mut().zip(ROLES) {
                let is_new = user.as_ref().is_none_or(|client| client.is_closed);
                if is_new {
                    *user = world.connect(PRIMARY);
                }
                let Some(client) = user else { continue };
                client.poll().iter().flatten().for_each(|reply| note_writes_in(reply, &mut heard));
                if is_new || (client.is_idle() && !lines[0].starts_with("SUBSCRIBE") && one_in(5)) {
                    writes += 1;
                    lines
                        .iter()
                        .for_each(|line| client.send(&request(&line.replace("ID", &writes.to_string()))));
                }
            }
        }
        check(&mut world, &heard, wanted, has_restarts, seed);
        inject_fault(&mut world, has_restarts);
    }
    heard.len()
}

fn note_writes_in(reply: &Reply, heard: &mut BTreeSet<String>) {
    match reply {
        Reply::Array(items) => items.iter().for_each(|item| note_writes_in(item, heard)),
        Reply::Bulk(word) if word.starts_with(b"w") => _ = heard.insert(reply.text()),
        _ => {}
    }
}

fn inject_fault(world: &mut World, has_restarts: bool) {
    let replica = pick(&REPLICAS);
    match within(0..9) {
        0 => world.network.cut(PRIMARY, replica),
        1 => world.network.cut(replica, PRIMARY),
        2 => world.network.set_most_delay(pick(&[0, 10, 200])),
        3 => world[replica].disk.state().faults.free_bytes = Some(within(0..100)),
        4 if has_restarts => world[pick(&[PRIMARY, replica])].end(Ending::Kill),
        5 => _ = world[replica].ask(pick(&["BGREWRITEAOF", "CLIENT KILL TYPE master"])),
        _ => {
            world.network.mend();
            world.machines.iter().for_each(|machine| machine.disk.state().faults = Faults::default());
        }
    }
}

/// Supposes that the primary were lost now, and every replica killed as well.
fn check(world: &mut World, heard: &BTreeSet<String>, wanted: usize, has_restarts: bool, seed: u64) {
    let list_of = |reply: Option<Reply>| BTreeSet::from_iter(reply.iter().flat_map(Reply::texts));
    let logs = REPLICAS.map(|port| {
        let mut copy = world[port].copy_after(Ending::Kill);
        copy.start().unwrap();
        list_of(copy.ask("LRANGE all 0 -1"))
    });
    for write in heard {
        let copies = logs.iter().filter(|log| log.contains(write)).count();
        assert!(copies >= wanted, "seed {seed}: {write} is in {copies} logs, and not in {wanted}");
    }
    if !has_restarts {
        let offset = |port: &Port| world[*port].info().unwrap()["slave_repl_offset"].parse::<u64>().unwrap();
        let heir = REPLICAS.into_iter().max_by_key(offset).unwrap();
        assert!(
            heard.is_subset(&list_of(world[heir].ask("LRANGE all 0 -1"))),
            "seed {seed}: the heir lacks some"
        );
    }
}
