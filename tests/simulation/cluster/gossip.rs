//! The cluster's state machine on a fake bus, with partitions, crashes and slots on the move. There is no data here:
//! each node has all of its shard's, or none.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::{SmallRng, StdRng};
use rand::{RngExt, SeedableRng};
use zest::cluster::{COMMANDS, Cluster, Context, Ends, LinkId, Order, Progress, Sender};
use zest::command::{Args, Run};
use zest::config::Config;
use zest::executor::ClientId;
use zest::keyspace::Database;
use zest::resp::{Reply, Writer};
use zest::time::Time;

use super::{Claims, OwnLine, are_agreed, share};
use crate::world::clock::{self, WallClock};

const FIRST_PORT: u16 = 7000;
const FIRST_BUS_PORT: u16 = 17_000;
const STEP: Duration = Duration::from_millis(25);
const PATIENCE_MS: i64 = 120_000;

/// A node, and its name for a link.
type End = (usize, LinkId);

#[derive(Default)]
struct Machine {
    /// It hears nothing from its primary but what goes by the bus.
    is_unlinked: bool,
    is_empty: bool,
    /// It only answers, and has no offset yet.
    is_loading: bool,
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
    claims: Claims,
    node_timeout_ms: u64,
    sent_bytes: usize,
}

impl World {
    /// The first half of the nodes are primaries, and the rest their replicas.
    fn new(seed: u64, shards: usize, node_timeout_ms: u64) -> Self {
        clock::reset();
        let (rng, time) = (SmallRng::seed_from_u64(seed), Time::new(Box::new(WallClock::default())).into());
        let line = |node: usize, myself| {
            let (shard, port) = (node % shards, FIRST_PORT + node as u16);
            let (mark, (first, last)) = (if node == myself { "myself," } else { "" }, share(shard, shards));
            let start = format!("{node:040} 127.0.0.1:{port},,shard-id={shard:040} {mark}");
            match node == shard {
                true => format!("{start}master - 0 0 {} connected {first}-{last}\n", shard + 1),
                false => format!("{start}slave {shard:040} 0 0 {} connected\n", shard + 1),
            }
        };
        let file = |myself| {
            (0..2 * shards).map(|node| line(node, myself)).collect::<String>()
                + "vars currentEpoch 0 lastVoteEpoch 0"
        };
        let machines =
            (0..2 * shards).map(|node| Machine { saved: file(node), ..Machine::default() }).collect();
        let (wires, claims, sent_bytes) = Default::default();
        let mut world = Self { rng, time, machines, wires, claims, node_timeout_ms, sent_bytes };
        world.heal();
        world
    }

    fn start(&mut self, node: usize) {
        let mut config = Config::default();
        (config.port, config.cluster_node_timeout) = (FIRST_PORT + node as u16, self.node_timeout_ms);
        let (rng, machine) = (StdRng::from_rng(&mut self.rng), &mut self.machines[node]);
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
        let cx = Context {
            keys,
            costs: &[],
            is_tls: false,
            client: ClientId { serial: 0, slot: 0 },
            sender: Sender::User,
        };
        if let Err(error) = handler(cluster, cx, args, Reply::new(&mut out)) {
            panic!("node {node} refuses {request}: {error}");
        }
        self.save(node);
        String::from_utf8(out.bytes).unwrap()
    }

    fn own_line(&self, node: usize) -> OwnLine {
        OwnLine::of(&self.machines[node].saved)
    }

    fn save(&mut self, node: usize) {
        if let Some(text) = self.machines[node].cluster.as_mut().and_then(Cluster::take_unsaved) {
            self.claims.add(&text);
            self.machines[node].saved = text;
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
            let in_touch_ms = (!self.machines[node].is_unlinked).then(clock::now_ms);
            let Machine { is_empty, is_loading, .. } = self.machines[node];
            let offset = u64::from(!is_empty && !is_loading);
            let Some(cluster) = &mut self.machines[node].cluster else { continue };
            cluster.note_progress(Progress { offset, in_touch_ms, is_busy: is_loading });
            if is_loading {
                cluster.read_links();
            } else {
                cluster.advance();
            }
            let orders = cluster.take_orders();
            self.save(node);
            orders.for_each(|order| self.carry_out(node, order));
        }
    }

    fn carry_out(&mut self, node: usize, order: Order) {
        match order {
            Order::Open(link, (_, port)) => {
                let (other, ip) = (usize::from(port - FIRST_BUS_PORT), Ipv4Addr::LOCALHOST.into());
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
                    self.sent_bytes += len;
                    cluster.note_sent(link, len);
                }
            }
            Order::OpenToSource(..) => unreachable!("there is no data to move"),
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
            (0..count).all(|node| world.ask(node, "info").contains(":ok"))
                && are_agreed(&Vec::from_iter(world.machines.iter().map(|machine| machine.saved.clone())))
        });
    }

    fn nodes_where(&self, is_primary: bool) -> Vec<usize> {
        (0..self.machines.len()).filter(|&node| self.own_line(node).primary.is_none() == is_primary).collect()
    }

    fn pick(&mut self, is_primary: bool) -> usize {
        let nodes = self.nodes_where(is_primary);
        nodes[self.rng.random_range(0..nodes.len())]
    }

    fn await_promotion(&mut self, replica: usize) {
        self.run_until("the replica is promoted", |world| world.own_line(replica).primary.is_none());
    }

    fn move_a_slot(&mut self) {
        let (source, target) = (self.pick(true), self.pick(true));
        if source != target {
            let (slot, from, to) =
                (*self.own_line(source).slots[0].start(), self.own_line(source).id, self.own_line(target).id);
            self.ask(target, &format!("setslot {slot} importing {from}"));
            self.ask(source, &format!("setslot {slot} migrating {to}"));
            [target, source]
                .into_iter()
                .for_each(|node| _ = self.ask(node, &format!("setslot {slot} node {to}")));
            self.heal();
            assert!(self.own_line(target).has(slot));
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
        let mut world = World::new(seed, 3, 1000);
        for _ in 0..3 {
            world.wreak_havoc();
            world.heal();
            world.move_a_slot();
        }
    }
}

#[test]
fn a_replica_takes_over_after_a_crash_and_hands_back() {
    let mut world = World::new(0, 3, 1000);
    let slots = world.own_line(0).slots;
    world.crash(0);
    world.await_promotion(3);
    world.heal();
    assert_eq!((world.own_line(3).slots, world.nodes_where(true)), (slots.clone(), vec![1, 2, 3]));
    world.ask(0, "failover");
    world.await_promotion(0);
    world.heal();
    assert_eq!((world.own_line(0).slots, world.nodes_where(true)), (slots, vec![0, 1, 2]));
}

#[test]
fn a_manual_failover_that_times_out_spoils_no_election() {
    for seed in 0..4 {
        let mut world = World::new(seed, 3, 3600);
        world.machines[0].side = true;
        world.ask(3, "failover");
        world.await_promotion(3);
        assert_eq!(world.own_line(3).epoch, 4, "the first election is won");
    }
}

#[test]
fn a_replica_takes_over_from_a_new_primary_that_it_never_reached() {
    let mut world = World::new(0, 4, 1000);
    world.ask(5, &format!("replicate {}", world.own_line(0).id));
    world.heal();
    world.crash(0);
    [4, 5].into_iter().for_each(|node| world.machines[node].is_unlinked = true);
    let follows = |world: &World, node, other| world.own_line(node).primary == Some(world.own_line(other).id);
    world.run_until("one follows the other", |world| follows(world, 4, 5) || follows(world, 5, 4));
    let (heir, other) = if follows(&world, 5, 4) { (4, 5) } else { (5, 4) };
    world.crash(heir);
    world.await_promotion(other);
}

#[test]
fn a_replica_takes_over_from_a_primary_that_comes_back_as_a_stranger() {
    let mut world = World::new(0, 3, 1000);
    world.crash(0);
    world.machines[0].saved.clear();
    world.start(0);
    world.await_promotion(3);
}

#[test]
fn replicas_with_old_data_take_over_when_every_primary_comes_back_empty() {
    for seed in 0..4 {
        let mut world = World::new(seed, 3, 1000);
        (0..3).for_each(|primary| world.crash(primary));
        world.machines.iter_mut().for_each(|machine| machine.is_unlinked = true);
        let end_ms = clock::now_ms() + 30_000;
        world.run_until("the data is too old for a usual failover", |_| clock::now_ms() >= end_ms);
        for primary in 0..3 {
            world.start(primary);
            world.machines[primary].is_empty = true;
            world.machines[primary].cluster.as_mut().unwrap().note_empty_start();
        }
        world.heal();
        assert_eq!(world.nodes_where(true), [3, 4, 5]);
    }
}

#[test]
fn an_empty_primary_waits_for_a_replica_that_is_loading() {
    let mut world = World::new(0, 3, 1000);
    [0, 3].into_iter().for_each(|node| world.crash(node));
    [0, 3].into_iter().for_each(|node| world.start(node));
    (world.machines[0].is_empty, world.machines[3].is_loading) = (true, true);
    world.machines[0].cluster.as_mut().unwrap().note_empty_start();
    let end_ms = clock::now_ms() + 10_000;
    world.run_until("the load ends", |_| clock::now_ms() >= end_ms);
    world.machines[3].is_loading = false;
    world.heal();
    assert_eq!(world.nodes_where(true), [1, 2, 3]);
}

#[test]
fn a_minority_elects_nobody() {
    let mut world = World::new(0, 3, 1000);
    [0, 4, 5].into_iter().for_each(|node| world.machines[node].side = true);
    world.crash(3);
    (0..600).for_each(|_| world.step());
    assert_eq!(world.nodes_where(true), [0, 1, 2]);
    assert!(world.ask(0, "info").contains("cluster_state:fail"));
}

#[test]
fn a_spare_replica_moves_to_a_primary_that_has_none() {
    let mut world = World::new(0, 4, 1000);
    let (rich, poor) = (world.own_line(0).id, Some(world.own_line(2).id));
    world.ask(5, &format!("replicate {rich}"));
    world.heal();
    world.crash(6);
    world.run_until("a replica moves", |world| {
        [4, 5].iter().any(|&node| world.own_line(node).primary == poor)
    });
}

#[test]
fn the_nodes_file_of_every_release_opens() {
    let paths = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/*/nodes.conf")).unwrap();
    let files: Vec<_> = paths.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect();
    assert!(!files.is_empty());
    // A node's own address and names come from its settings, and it has no pings or links yet.
    let lasting_part = |line: &str| {
        let mut words: Vec<_> = line.split(' ').collect();
        if words[0] != "vars" {
            (words[4], words[5], words[7]) = Default::default();
            words[1] = if line.contains("myself") { words[1].rsplit(',').next().unwrap() } else { words[1] };
        }
        words.join(" ")
    };
    for file in files {
        let (time, rng) = (Time::new(Box::new(WallClock::default())), StdRng::seed_from_u64(0));
        let mut cluster = Cluster::new(Config::default().into(), time.into(), rng, file.as_bytes()).unwrap();
        let [stored, written] = [file, cluster.take_unsaved().unwrap()]
            .map(|text| Vec::from_iter(text.lines().map(lasting_part)));
        assert_eq!(written, stored);
    }
}

/// Prints the figures of `docs/scaling.md`.
#[test]
#[ignore = "takes minutes unless it is optimised"]
fn two_hundred_nodes_fail_over() {
    let (shards, seconds) = (100, 30);
    let mut world = World::new(0, shards, Config::default().cluster_node_timeout);
    let mut bytes_in = |seconds| {
        let (sent_bytes, end_ms) = (world.sent_bytes, clock::now_ms() + 1000 * seconds as i64);
        world.run_until("the time is up", |_| clock::now_ms() >= end_ms);
        world.sent_bytes - sent_bytes
    };
    let (_settling, sent_bytes) = (bytes_in(15), bytes_in(seconds));
    println!("Each node sends {} kB a second", sent_bytes / seconds / (2 * shards) / 1000);
    for primary in 0..3 {
        let crashed_ms = clock::now_ms();
        world.crash(primary);
        world.await_promotion(shards + primary);
        world.run_until("all serve", |world| {
            (0..2 * shards).all(|node| node == primary || world.ask(node, "info").contains(":ok"))
        });
        println!("All serve again {} ms after a crash", clock::now_ms() - crashed_ms);
        world.heal();
    }
}
