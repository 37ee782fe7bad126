//! The cluster's state machine on a fake bus, with partitions, crashes and slots on the move. There is no data here:
//! each replica has all that its primary has.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use zest::cluster::{COMMANDS, Cluster, Context, Ends, LinkId, Order, Progress};
use zest::command::{Args, Run};
use zest::config::Config;
use zest::keyspace::Database;
use zest::resp::{Reply, Writer};
use zest::time::Time;

use crate::world::clock::{self, WallClock};

const FIRST_PORT: u16 = 7000;
const FIRST_BUS_PORT: u16 = 17_000;
const STEP: Duration = Duration::from_millis(25);
const PATIENCE_MS: i64 = 120_000;

/// A node, and its name for a link.
type End = (usize, LinkId);

#[derive(Default)]
struct Machine {
    cluster: Option<Cluster>,
    /// Its `nodes.conf`, which is all that outlives a crash.
    saved: String,
    /// Bytes pass only between machines on the same side.
    side: bool,
}

struct World {
    rng: SmallRng,
    time: Rc<Time>,
    machines: Vec<Machine>,
    /// From each end: the other end, and what is on its way there.
    wires: BTreeMap<End, (End, VecDeque<u8>)>,
    /// Each range of slots that a node has ever claimed, by its epoch.
    claims: BTreeMap<u64, BTreeSet<(usize, u16, u16)>>,
}

impl World {
    /// The first half of the nodes are primaries, and the rest their replicas.
    fn new(seed: u64, shards: usize) -> Self {
        clock::reset();
        let (rng, time) = (SmallRng::seed_from_u64(seed), Time::new(Box::new(WallClock::default())).into());
        let machines = (0..2 * shards).map(|_| Machine::default()).collect();
        let mut world = Self { rng, time, machines, wires: BTreeMap::new(), claims: BTreeMap::new() };
        for node in 0..2 * shards {
            world.start(node);
            world.ask(node, &format!("set-config-epoch {}", node + 1));
            world.ask(node, &format!("meet 127.0.0.1 {FIRST_PORT}"));
        }
        for node in 0..shards {
            world.ask(
                node,
                &format!("addslotsrange {} {}", 16384 * node / shards, 16384 * (node + 1) / shards - 1),
            );
        }
        world.heal();
        for node in 0..shards {
            let id = world.id(node);
            world.ask(shards + node, &format!("replicate {id}"));
        }
        world.heal();
        world
    }

    fn start(&mut self, node: usize) {
        let mut config = Config::default();
        (config.port, config.cluster_node_timeout) = (FIRST_PORT + node as u16, 1000);
        let (rng, machine) = (SmallRng::from_rng(&mut self.rng), &mut self.machines[node]);
        machine.cluster =
            Some(Cluster::new(config.into(), self.time.clone(), rng, machine.saved.as_bytes()).unwrap());
    }

    fn crash(&mut self, node: usize) {
        self.machines[node].cluster = None;
        let ends: Vec<_> = self.wires.keys().copied().filter(|end| end.0 == node).collect();
        ends.into_iter().for_each(|end| self.cut(end));
    }

    fn cut(&mut self, end: End) {
        if let Some((other, _)) = self.wires.remove(&end) {
            self.wires.remove(&other);
            self.machines[other.0].cluster.iter_mut().for_each(|cluster| cluster.close_link(other.1));
        }
    }

    /// Runs a subcommand of CLUSTER, and returns its reply as RESP.
    fn ask(&mut self, node: usize, request: &str) -> String {
        let words: Vec<_> = request.split(' ').map(str::as_bytes).collect();
        let name = format!("cluster|{}", words[0].escape_ascii());
        let command = COMMANDS.iter().copied().flatten().find(|command| command.name == name).unwrap();
        let (Run::Server(handler), mut out) = (command.run, Writer::default()) else { unreachable!() };
        let (cluster, keys) = (self.machines[node].cluster.as_mut().unwrap(), &Database::default());
        let args = Args::new(command.name, &words);
        if let Err(error) = handler(cluster, Context { keys, is_tls: false }, args, Reply::new(&mut out)) {
            panic!("node {node} refuses {request}: {error}");
        }
        self.save(node);
        String::from_utf8(out.bytes).unwrap()
    }

    fn id(&mut self, node: usize) -> String {
        self.ask(node, "myid").lines().nth(1).unwrap().into()
    }

    /// What a node has on its disk about itself: its primary, its epoch and its ranges of slots.
    fn own_line(&self, node: usize) -> (&str, u64, Vec<(u16, u16)>) {
        let line = self.machines[node].saved.lines().find(|line| line.contains("myself")).unwrap();
        let words: Vec<_> = line.split(' ').collect();
        let ranges = words[8..].iter().filter_map(|word| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            first.parse().ok().zip(last.parse().ok())
        });
        (words[3], words[6].parse().unwrap(), ranges.collect())
    }

    fn save(&mut self, node: usize) {
        let Some(text) = self.machines[node].cluster.as_mut().and_then(Cluster::take_unsaved) else { return };
        self.machines[node].saved = text;
        let (_, epoch, ranges) = self.own_line(node);
        let claims = self.claims.entry(epoch).or_default();
        for (first, last) in ranges {
            let rival = claims.iter().find(|claim| claim.0 != node && claim.1 <= last && first <= claim.2);
            assert!(rival.is_none(), "in epoch {epoch}, node {node} has {first}-{last} and so has {rival:?}");
            claims.insert((node, first, last));
        }
    }

    fn step(&mut self) {
        clock::advance(STEP);
        self.time.synchronize();
        for (from, ((to, link), bytes)) in self.wires.iter_mut().filter(|(_, wire)| !wire.1.is_empty()) {
            if self.machines[from.0].side == self.machines[*to].side && self.rng.random_ratio(3, 4) {
                let len = self.rng.random_range(1..=4 * bytes.len()).min(bytes.len());
                let cluster = self.machines[*to].cluster.as_mut().unwrap();
                cluster.receive(*link, |input| input.extend_from_slice(&bytes.make_contiguous()[..len]));
                bytes.drain(..len);
            }
        }
        for node in 0..self.machines.len() {
            let Some(cluster) = &mut self.machines[node].cluster else { continue };
            cluster.note_progress(Progress { offset: 1, in_touch_ms: Some(clock::now_ms()) });
            cluster.advance();
            let orders = cluster.take_orders();
            self.save(node);
            orders.for_each(|order| self.carry_out(node, order));
        }
    }

    fn carry_out(&mut self, node: usize, order: Order) {
        match order {
            Order::Open(link, address) => {
                let (other, ip) = (usize::from(address.port() - FIRST_BUS_PORT), Ipv4Addr::LOCALHOST.into());
                let Some(cluster) = &mut self.machines[other].cluster else {
                    return self.machines[node].cluster.as_mut().unwrap().close_link(link);
                };
                let (near, far) =
                    ((node, link), (other, cluster.accept_link(Ends { local: ip, remote: ip })));
                self.wires.extend([(near, (far, VecDeque::new())), (far, (near, VecDeque::new()))]);
            }
            Order::Send(link) => {
                let cluster = self.machines[node].cluster.as_mut().unwrap();
                while let (Some((_, wire)), len @ 1..) =
                    (self.wires.get_mut(&(node, link)), cluster.unsent(link).len())
                {
                    wire.extend(cluster.unsent(link));
                    cluster.note_sent(link, len);
                }
            }
            Order::Close(link) => self.cut((node, link)),
        }
    }

    fn run_until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline_ms = clock::now_ms() + PATIENCE_MS;
        while !holds(self) {
            assert!(
                clock::now_ms() < deadline_ms,
                "gave up waiting until {what}:\n{}",
                self.machines[0].saved
            );
            (0..10).for_each(|_| self.step());
        }
    }

    /// Ends every fault, and waits until all nodes serve and agree.
    fn heal(&mut self) {
        let count = self.machines.len();
        for node in 0..count {
            self.machines[node].side = false;
            if self.machines[node].cluster.is_none() {
                self.start(node);
            }
        }
        self.run_until("the cluster heals", |world| {
            let views: BTreeSet<_> = (0..count).map(|node| world.view(node)).collect();
            let is_sound = |view: &Vec<String>| view.len() == count && !view.concat().contains("fail");
            views.len() == 1
                && views.iter().all(is_sound)
                && (0..count).all(|node| world.ask(node, "info").contains(":ok"))
        });
    }

    /// Each node's line as this one has it on its disk, without what is the viewer's own.
    fn view(&self, node: usize) -> Vec<String> {
        let lines = self.machines[node].saved.lines().filter(|line| !line.starts_with("vars"));
        let agreed = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            [&words[..4], &words[6..7], &words[8..]]
                .concat()
                .join(" ")
                .replace("myself,", "")
                .replace(",fail?", "")
        };
        lines.map(agreed).collect()
    }

    fn nodes_where(&self, is_primary: bool) -> Vec<usize> {
        (0..self.machines.len()).filter(|&node| (self.own_line(node).0 == "-") == is_primary).collect()
    }

    fn pick(&mut self, is_primary: bool) -> usize {
        let nodes = self.nodes_where(is_primary);
        nodes[self.rng.random_range(0..nodes.len())]
    }

    fn await_promotion(&mut self, replica: usize) {
        self.run_until("the replica is promoted", |world| world.own_line(replica).0 == "-");
    }

    fn move_a_slot(&mut self) {
        let (source, target) = (self.pick(true), self.pick(true));
        if source != target {
            let (slot, from, to) = (self.own_line(source).2[0].0, self.id(source), self.id(target));
            self.ask(target, &format!("setslot {slot} importing {from}"));
            self.ask(source, &format!("setslot {slot} migrating {to}"));
            [target, source]
                .into_iter()
                .for_each(|node| _ = self.ask(node, &format!("setslot {slot} node {to}")));
            self.heal();
            assert!(self.own_line(target).2.iter().any(|&(first, last)| (first..=last).contains(&slot)));
        }
    }

    fn wreak_havoc(&mut self) {
        for _ in 0..3 {
            for node in 0..self.machines.len() {
                self.machines[node].side = self.rng.random_ratio(1, 4);
                match self.machines[node].cluster {
                    Some(_) if self.rng.random_ratio(1, 6) => self.crash(node),
                    None => self.start(node),
                    Some(_) => {}
                }
            }
            (0..self.rng.random_range(0..200)).for_each(|_| self.step());
        }
    }
}

#[test]
fn the_cluster_heals_and_no_slot_has_two_owners_in_an_epoch() {
    for seed in 0..4 {
        let mut world = World::new(seed, 3);
        for _ in 0..3 {
            world.wreak_havoc();
            world.heal();
            world.move_a_slot();
        }
    }
}

#[test]
fn a_replica_takes_over_after_a_crash_and_hands_back() {
    let mut world = World::new(0, 3);
    let slots = world.own_line(0).2;
    world.crash(0);
    world.await_promotion(3);
    world.heal();
    assert_eq!((world.own_line(3).2, world.nodes_where(true)), (slots.clone(), vec![1, 2, 3]));
    world.ask(0, "failover");
    world.await_promotion(0);
    world.heal();
    assert_eq!((world.own_line(0).2, world.nodes_where(true)), (slots, vec![0, 1, 2]));
}

#[test]
fn a_minority_elects_nobody() {
    let mut world = World::new(0, 3);
    [0, 4, 5].into_iter().for_each(|node| world.machines[node].side = true);
    world.crash(3);
    (0..600).for_each(|_| world.step());
    assert_eq!(world.nodes_where(true), [0, 1, 2]);
    assert!(world.ask(0, "info").contains("cluster_state:fail"));
}

#[test]
fn a_spare_replica_moves_to_a_primary_that_has_none() {
    let mut world = World::new(0, 4);
    let (rich, poor) = (world.id(0), world.id(2));
    world.ask(5, &format!("replicate {rich}"));
    world.heal();
    world.crash(6);
    world.run_until("a replica moves", |world| [4, 5].iter().any(|&node| world.own_line(node).0 == poor));
}
