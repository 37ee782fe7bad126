//! Three shards of whole nodes, whose clients append numbers to lists while slots move and faults strike.

use std::collections::BTreeSet;

use tracing::info;
use zest::keyspace::slot_of;

use super::{Claims, OwnLine, are_agreed, share};
use crate::Reply;
use crate::chance::{one_in, pick, within};
use crate::world::{Client, Ending, Port, World, now_ms, request};

const SHARDS: Port = 3;
const LISTS: usize = 16;
const PATIENCE_MS: i64 = 120_000;

#[derive(Default)]
struct User {
    client: Option<Client>,
    /// The number that it is appending.
    write: Option<usize>,
}

struct Run {
    world: World,
    users: [User; 2],
    writes: usize,
    is_writing: bool,
    /// Whether a write that is acknowledged now has to last.
    is_calm: bool,
    promised: BTreeSet<usize>,
}

fn list_of(write: usize) -> String {
    format!("list:{}", write % LISTS)
}

impl Run {
    /// With `min-replicas-to-ack`, so that what was written in a calm outlives any storm.
    fn new(seed: u64) -> Self {
        let mut world = World::new(seed, 2 * SHARDS);
        for machine in &mut world.machines {
            let port = machine.port;
            for (name, value) in [
                ("cluster-enabled", "yes"),
                ("cluster-node-timeout", "1000"),
                ("cluster-allow-replica-migration", "no"),
                ("cluster-slot-migration-write-pause-timeout", "3000"),
                ("repl-diskless-sync-delay", "0"),
                ("repl-timeout", "5"),
                ("repl-ping-replica-period", "1"),
                ("min-replicas-to-ack", "1"),
                ("appendfsync", "always"),
            ] {
                machine.set(name, value);
            }
            machine.start().unwrap();
            machine.ask(&format!("CLUSTER SET-CONFIG-EPOCH {port}"));
            machine.ask("CLUSTER MEET 127.0.0.1 1");
            if port <= SHARDS {
                let (first, last) = share(usize::from(port) - 1, SHARDS.into());
                machine.ask(&format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
            }
        }
        let (users, writes, is_writing, promised) = Default::default();
        let mut run = Self { world, users, writes, is_writing, is_calm: true, promised };
        run.until("the nodes have met", |run| are_agreed(&run.files()));
        for port in 1..=SHARDS {
            run.ask(SHARDS + port, &format!("CLUSTER REPLICATE {}", run.line(port).id));
        }
        run.heal();
        run
    }

    fn ask(&mut self, port: Port, line: &str) -> Reply {
        self.world[port].ask(line).unwrap_or(Reply::Closed)
    }

    fn shows(&mut self, port: Port, line: &str, text: &str) -> bool {
        self.ask(port, line).to_string().contains(text)
    }

    fn files(&self) -> Vec<String> {
        self.world.machines.iter().map(|it| it.nodes_file.versions.borrow().last().unwrap().clone()).collect()
    }

    fn line(&self, port: Port) -> OwnLine {
        OwnLine::of(self.world[port].nodes_file.versions.borrow().last().unwrap())
    }

    fn ports_where(&self, holds: impl Fn(OwnLine) -> bool) -> Vec<Port> {
        self.world.ports().into_iter().filter(|&port| holds(self.line(port))).collect()
    }

    fn pass(&mut self, ms: i64) {
        for _ in 0..ms {
            self.world.tick();
            (0..self.users.len()).for_each(|index| self.serve_user(index));
        }
    }

    fn serve_user(&mut self, index: usize) {
        let User { client, write } = &mut self.users[index];
        let append = |number| request(&format!("RPUSH {} {number}", list_of(number)));
        match (client.as_mut().and_then(Client::poll).and_then(|mut replies| replies.pop()), *write) {
            (Some(Reply::Integer(_)), Some(number)) => {
                self.promised.extend(self.is_calm.then_some(number));
                *write = None;
            }
            (Some(error), Some(number)) if error.to_string().contains("MOVED") => {
                let port =
                    error.to_string().trim_end_matches('"').rsplit(':').next().unwrap().parse().unwrap();
                *client = self.world.connect(port);
                client.iter_mut().for_each(|client| client.send(&append(number)));
            }
            (Some(_), _) => *write = None,
            (None, _) => {}
        }
        if client.as_ref().is_none_or(|client| client.is_closed) {
            (*client, *write) = (self.world.connect(within(1..=2 * SHARDS)), None);
        } else if write.is_none() && self.is_writing && one_in(10) {
            self.writes += 1;
            *write = Some(self.writes);
            client.iter_mut().for_each(|client| client.send(&append(self.writes)));
        }
    }

    fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline_ms = now_ms() + PATIENCE_MS;
        while !holds(self) {
            assert!(now_ms() < deadline_ms, "gave up waiting until {what}:\n{}", self.files().join("\n"));
            self.pass(100);
        }
    }

    /// Ends every fault, and waits until all nodes agree and serve, and nothing moves.
    fn heal(&mut self) {
        info!("Healing");
        self.world.network.mend();
        for machine in self.world.machines.iter_mut().filter(|machine| machine.process.is_none()) {
            machine.start().unwrap();
        }
        self.until("the cluster heals", |run| {
            run.provide_replicas();
            are_agreed(&run.files())
                && run.world.ports().into_iter().all(|port| {
                    run.shows(port, "CLUSTER INFO", "cluster_state:ok")
                        && run.shows(port, "CLUSTER INFO", "active_tasks:0")
                        && !run.shows(port, "INFO replication", "master_link_status:down")
                })
        });
    }

    /// A storm may split a shard, which leaves a primary with no replica to confirm its writes.
    fn provide_replicas(&mut self) {
        for port in self.ports_where(|line| line.primary.is_none()) {
            let is_alone = self.ports_where(|other| other.primary == Some(self.line(port).id)).is_empty();
            self.ask(port, &format!("CONFIG SET min-replicas-to-ack {}", u8::from(!is_alone)));
        }
    }

    /// Has a primary take some of another's slots. Returns it with one of them.
    fn start_migration(&mut self) -> Option<(Port, u16)> {
        let slot = slot_of(list_of(within(0..LISTS)).as_bytes());
        let targets = self.ports_where(|line| !line.slots.is_empty() && !line.has(slot));
        let target = *targets.get(within(0..targets.len().max(1)))?;
        info!("Moving slot {slot} to machine {target}");
        self.ask(target, &format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        Some((target, slot))
    }

    fn make_a_planned_change(&mut self) {
        if one_in(2) {
            let (target, slot) = self.start_migration().unwrap();
            self.until("the slot has moved", |run| run.line(target).has(slot));
        } else {
            let replica = pick(&self.ports_where(|line| line.primary.is_some()));
            info!("Failing over to machine {replica}");
            self.until("the replica is promoted", |run| {
                run.ask(replica, "CLUSTER FAILOVER");
                run.pass(500);
                run.line(replica).primary.is_none()
            });
        }
        self.heal();
    }

    fn weather_a_storm(&mut self) {
        self.is_calm = false;
        for _ in 0..3 {
            self.start_migration();
            self.pass(within(0..1500));
            self.world.network.mend();
            let (near, far): (Vec<_>, Vec<_>) = self.world.ports().into_iter().partition(|_| one_in(4));
            info!("Cutting {near:?} off");
            for (a, b) in near.iter().flat_map(|&a| far.iter().map(move |&b| (a, b))) {
                [(a, b), (b, a)].into_iter().for_each(|(from, to)| self.world.network.cut(from, to));
            }
            for machine in &mut self.world.machines {
                match machine.process {
                    Some(_) if one_in(6) => machine.end(pick(&[Ending::Kill, Ending::PowerLoss])),
                    None => machine.start().unwrap(),
                    Some(_) => {}
                }
            }
            self.pass(within(0..3000));
        }
        self.heal();
    }

    /// Each promised write is there, none is there twice, and no node has a key that is another's.
    fn check(&mut self) {
        self.is_writing = false;
        self.until("the writes end", |run| run.users.iter().all(|user| user.write.is_none()));
        self.until("each node has just its shard's keys", |run| {
            let lens = |port| run.world[port].node().unwrap().keyspace().databases()[0].len();
            let primaries = run.ports_where(|line| line.primary.is_none());
            primaries.into_iter().map(lens).sum::<usize>() <= LISTS
        });
        let mut found = BTreeSet::new();
        for list in (0..LISTS).map(list_of) {
            let owner = self.ports_where(|line| line.has(slot_of(list.as_bytes())))[0];
            let (mut client, mut replies) = (self.world.connect(owner).unwrap(), None);
            client.send(&request(&format!("LRANGE {list} 0 -1")));
            while replies.is_none() {
                assert!(!client.is_closed, "machine {owner} does not show {list}");
                self.pass(1);
                replies = client.poll();
            }
            for number in replies.unwrap()[0].texts() {
                assert!(found.insert(number.parse().unwrap()), "write {number} is there twice");
            }
        }
        let lost: Vec<_> = self.promised.difference(&found).map(|&write| (write, list_of(write))).collect();
        assert!(lost.is_empty(), "these writes are lost: {lost:?}");
        (self.is_writing, self.is_calm) = (true, true);
    }
}

#[test]
fn planned_changes_lose_no_write_and_the_cluster_heals_after_a_storm() {
    let _log = (crate::seeds(0..2).count() == 1).then(crate::print_events);
    for seed in crate::seeds(0..2) {
        println!("ZEST_SEEDS={seed}");
        let mut run = Run::new(seed);
        run.world.network.set_most_delay(within(0..4));
        run.check();
        for _ in 0..2 {
            run.pass(500);
            run.make_a_planned_change();
            run.check();
            run.weather_a_storm();
            run.check();
        }
        assert!(!run.promised.is_empty());
        let mut claims = Claims::default();
        for machine in &run.world.machines {
            machine.nodes_file.versions.borrow().iter().for_each(|file| claims.add(file));
        }
    }
}
