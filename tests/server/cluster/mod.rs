//! Cluster mode, on real sockets. `tests/simulation/cluster` has the partitions and crashes.

mod migration;
mod rolling;

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::{Launch, PROMPT, Reply, Server, free_port, wait_until};

/// `{b}` is in slot 3300, and `{a}` in 15495.
const HALVES: [&str; 2] = ["0 8191", "8192 16383"];

pub struct Node {
    pub server: Server,
    pub bus_port: u16,
    id: String,
}

impl Node {
    pub fn start(launch: Launch) -> Self {
        let bus_port = free_port();
        let flags = ["--cluster-enabled", "yes", "--cluster-ping-interval", "100", "--cluster-port"];
        let server = launch.flags(PROMPT).flags(&flags).flags(&[&bus_port.to_string()]).start();
        // Equal epochs would still be rising when a test asks for votes.
        server.client().run(&format!("CLUSTER SET-CONFIG-EPOCH {bus_port}"));
        Self { id: server.client().run("CLUSTER MYID").text(), server, bus_port }
    }

    pub fn meet(&self, other: &Self, port: u16) {
        self.server.client().run(&format!("CLUSTER MEET 127.0.0.1 {port} {}", other.bus_port));
        self.wait_for("CLUSTER NODES", &other.id);
        other.wait_for("CLUSTER NODES", &self.id);
    }

    pub fn wait_for(&self, command: &str, text: &str) {
        wait_until(text, || self.server.client().run(command).text().contains(text));
    }

    /// A new node, once it is in sync with this one.
    fn replica(&self, launch: Launch) -> Self {
        let replica = Self::start(launch);
        replica.meet(self, self.server.port());
        replica.server.client().wait_for(&format!("CLUSTER REPLICATE {}", self.id), "+OK");
        replica.server.wait_for_link();
        replica
    }

    /// Waits until other nodes have answered some more pings.
    fn wait_for_pongs(&self) {
        let count = || {
            let info = self.server.client().run("CLUSTER INFO").text();
            let count =
                info.lines().find_map(|line| line.strip_prefix("cluster_stats_messages_pong_received:"));
            count.unwrap().parse::<u64>().unwrap()
        };
        let before = count();
        wait_until("pings are answered", || count() >= before + 4);
    }

    fn moved(&self, slot: u16) -> String {
        format!("-MOVED {slot} 127.0.0.1:{}", self.server.port())
    }
}

fn pair(flags: &[&str]) -> [Node; 2] {
    pair_of([(); 2].map(|()| Launch::bare().flags(flags)))
}

fn pair_of(launches: [Launch; 2]) -> [Node; 2] {
    let nodes = launches.map(Node::start);
    for (node, slots) in nodes.iter().zip(HALVES) {
        node.server.client().run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    nodes[0].meet(&nodes[1], nodes[1].server.port());
    nodes.iter().for_each(|node| node.wait_for("CLUSTER INFO", "cluster_state:ok"));
    nodes
}

/// With names, a replica, a lone slot, and slots on the move.
pub fn nodes_file_with_every_form() -> Vec<u8> {
    let names = ["--cluster-announce-hostname", "node.example", "--cluster-announce-human-nodename", "far"];
    let [near, far] = pair_of([Launch::in_memory(), Launch::in_memory().flags(&names)]);
    let _replica = near.replica(Launch::in_memory().flags(&["--cluster-replica-no-failover", "yes"]));
    near.wait_for("CLUSTER NODES", "slave,nofailover");
    near.server.client().transcript(&format!(
        "CLUSTER DELSLOTS 1\nCLUSTER SETSLOT 3300 MIGRATING {0}\nCLUSTER SETSLOT 15495 IMPORTING {0}",
        far.id
    ));
    fs::read(near.server.dir().join("nodes.conf")).unwrap()
}

#[test]
fn requests_are_sent_to_the_node_of_their_slot() {
    let [near, far] = pair(&["--io-threads", "2"]);
    let moved = far.moved(15495);
    near.server.client().transcript(&format!(
        "
        CLUSTER KEYSLOT 123456789      -> :12739
        MSET {{b}}1 x {{b}}2 y         -> +OK
        GET a                          -> {moved}
        MGET b a                       -> -CROSSSLOT...
        SUNSUBSCRIBE a                 -> [sunsubscribe a :0]
        SELECT 1                       -> -ERR SELECT is not allowed in cluster mode
        SORT b BY w*                   -> -ERR BY option of SORT denied...
        EVAL \"return redis.call('get', 'a')\" 0 -> -ERR Script attempted to access a non local key...
        MULTI                          -> +OK
        GET b                          -> +QUEUED
        GET c                          -> +QUEUED
        EXEC                           -> -CROSSSLOT...
        SET {{b}}1 longer EX 100       -> +OK
        DEL {{b}}2                     -> :1
        CLUSTER GETKEYSINSLOT 3300 9   -> [{{b}}1]
        FLUSHALL                       -> +OK
        SADD b m                       -> :1
        CLUSTER COUNTKEYSINSLOT 3300   -> :1
        "
    ));
    let mut listener = far.server.client();
    listener.run("SUBSCRIBE news");
    near.server.client().check("PUBLISH news hello", ":0");
    listener.expect("[message news hello]");
}

#[test]
fn a_slot_moves_with_its_keys_and_its_waiters() {
    let [source, mut target] = pair(&[]);
    let (mut old, mut new, mut waiter) =
        (source.server.client(), target.server.client(), source.server.client());
    let migrate = |key| format!("MIGRATE 127.0.0.1 {} {key} 0 5000", target.server.port());
    old.run("MSET {b}1 x {b}2 y");
    waiter.block("BLPOP {b}queue 0");
    new.run(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", source.id));
    old.run(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", target.id));
    old.check(&format!("{} KEYS {{b}}1 c", migrate("\"\"")), "-CROSSSLOT...");
    old.run(&migrate("{b}1"));
    old.transcript("GET {b}1 -> -ASK 3300...\nGET {b}2 -> y\nMGET {b}1 {b}2 -> -TRYAGAIN...");
    new.transcript("ASKING -> +OK\nGET {b}1 -> x\nGET {b}1 -> -MOVED 3300...");
    old.run(&migrate("{b}2"));
    for client in [&mut new, &mut old] {
        client.run(&format!("CLUSTER SETSLOT 3300 NODE {}", target.id));
    }
    waiter.expect(&target.moved(3300));
    target.server.restart();
    target.server.client().wait_for("MGET {b}1 {b}2", "[x y]");
}

#[test]
fn a_manual_failover_keeps_confirmed_writes() {
    let ([primary, other], replica) = (pair(&[]), Node::start(Launch::bare()));
    [&primary, &other].into_iter().for_each(|node| replica.meet(node, node.server.port()));
    let (mut old, mut new) = (primary.server.client(), replica.server.client());
    old.transcript("CONFIG SET min-replicas-to-ack 1 -> +OK\nINCR b -> -NOREPLICAS...");
    new.run(&format!("CLUSTER REPLICATE {}", primary.id));
    old.wait_for("INCR b", ":1");
    replica.wait_for("CLUSTER INFO", "cluster_state:ok");
    new.check("GET b", &primary.moved(3300));
    new.transcript("MULTI -> +OK\nSPUBLISH b hello -> +QUEUED\nEXEC -> [:0]");
    new.transcript("READONLY -> +OK\nGET b -> 1");
    other.wait_for("CLUSTER NODES", "slave");
    // A request for a vote, or a vote, is lost if its link is not open yet, or if a handshake's link replaces it.
    for node in [&primary, &other, &replica] {
        wait_until("every link is open", || {
            let lines = node.server.client().run("CLUSTER NODES").text();
            !(lines.contains("disconnected") || lines.contains("handshake"))
        });
    }
    new.run("CLUSTER FAILOVER");
    new.wait_for("INCR b", ":2");
    old.wait_for("GET b", &replica.moved(3300));
}

/// Two voters make a majority only with the vote of the one that steps down.
fn lose_the_data_of_a_primary(others: fn() -> Launch) {
    let [mut primary, other] =
        pair_of([Launch::in_memory().flags(&["--cluster-allow-reads-when-down", "yes"]), others()]);
    let replica = primary.replica(others());
    replica.meet(&other, other.server.port());
    other.wait_for("CLUSTER NODES", "slave");
    primary.server.client().transcript("SET b 1\nWAIT 1 0 -> :1");
    primary.server.restart();
    wait_until("the client is sent to the replica", || {
        let reply = primary.server.client().call("GET b");
        assert!(matches!(reply, Reply::Error(_)), "the empty node answers {reply}");
        reply == Reply::parse(&replica.moved(3300))
    });
    replica.server.client().wait_for("GET b", "1");
    primary.server.wait_for_link();
    primary.server.client().check("DBSIZE", ":1");
}

#[test]
fn a_replica_takes_over_from_a_primary_that_comes_back_empty() {
    lose_the_data_of_a_primary(Launch::bare);
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn a_redis_takes_over_from_a_primary_that_comes_back_empty() {
    lose_the_data_of_a_primary(Launch::redis);
}

#[test]
fn an_empty_primary_goes_on_if_its_log_says_why_or_its_replica_is_empty_too() {
    let [mut primary, _other] = pair(&[]);
    let mut replica = primary.replica(Launch::in_memory());
    primary.server.client().transcript("SET b 1\nDEL b\nWAIT 1 0 -> :1");
    primary.server.restart();
    primary.server.client().wait_for("GET b", "nil");

    [&mut primary, &mut replica].into_iter().for_each(|node| node.server.kill());
    fs::remove_dir_all(primary.server.dir().join("appendonlydir")).unwrap();
    [&mut primary, &mut replica].into_iter().for_each(|node| node.server.restart());
    primary.server.client().wait_for("GET b", "nil");
    replica.server.wait_for_link();
}

#[test]
fn a_replica_does_not_copy_a_stranger_at_its_primarys_address() {
    let [mut primary, _other] = pair_of([Launch::in_memory(), Launch::in_memory()]);
    let replica = primary.replica(Launch::in_memory());
    primary.server.client().transcript("SET b 1\nWAIT 1 0 -> :1");
    primary.server.kill();
    fs::remove_file(primary.server.dir().join("nodes.conf")).unwrap();
    primary.server.restart();
    primary.server.client().check("PSYNC ? -1", "-NOMASTERLINK...");
    replica.wait_for("INFO replication", "master_link_stopped_by");
    replica.server.client().run("CLUSTER FAILOVER TAKEOVER");
    replica.server.client().wait_for("INCR b", ":2");
}

#[test]
fn costs_are_counted_by_slot() {
    let node = Node::start(Launch::in_memory().flags(&["--cluster-slot-stats-enabled", "net"]));
    node.server.client().run("CLUSTER ADDSLOTSRANGE 0 16383");
    node.wait_for("CLUSTER INFO", "cluster_state:ok");
    let mut client = node.server.client();
    client.transcript(
        "
        HOTKEYS START METRICS 1 NET SLOTS 2 3300 3300 -> -ERR duplicate slot number
        HOTKEYS START METRICS 1 NET SLOTS 1 3300      -> +OK
        SET b 1                                       -> +OK
        GET a                                         -> nil
        CLUSTER SLOT-STATS ORDERBY cpu-usec           -> -ERR Unrecognized sort metric for ORDERBY.
        CLUSTER SLOT-STATS ORDERBY network-bytes-in LIMIT 1 -> [[:3300 [key-count :1 network-bytes-in :27 network-bytes-out :5]]]
        ",
    );
    assert_eq!(*client.run("HOTKEYS GET").items()[0].field("by-net-bytes"), Reply::parse("[b :32]"));
}

#[test]
fn the_bus_is_answered_during_a_script() {
    let [busy, other] = pair(&["--busy-reply-threshold", "1"]);
    let mut runner = busy.server.client();
    runner.send("EVAL \"while true do end\" 0");
    busy.server.client().wait_for("PING", "-BUSY...");
    other.wait_for_pongs();
    busy.server.client().run("SCRIPT KILL");
}

#[test]
fn a_message_to_another_node_waits_for_the_write_before_it() {
    let [near, far] = pair(&["--min-replicas-max-lag", "0"]);
    let (replica, mut writer, mut listener) =
        (near.replica(Launch::in_memory()), near.server.client(), far.server.client());
    writer.run("CONFIG SET min-replicas-to-ack 1");
    writer.wait_for("INCR b", ":1");
    listener.run("SUBSCRIBE news");
    replica.server.signal("STOP");
    writer.send("EVAL \"return redis.call('publish', 'news', redis.call('incr', 'b'))\" 1 b");
    far.wait_for_pongs();
    listener.check("PING", "[pong \"\"]");
    replica.server.signal("CONT");
    listener.expect("[message news 2]");
}

#[test]
fn a_damaged_nodes_file_stops_the_start_and_is_kept() {
    let mut node = Node::start(Launch::in_memory());
    let path = node.server.dir().join("nodes.conf");
    let sound = fs::read_to_string(&path).unwrap();
    let (own_line, _) = sound.split_once("vars").unwrap();
    for damaged in [&sound[..50], own_line, &sound.replace("connected", "connected 16384"), &sound.repeat(2)]
    {
        fs::write(&path, damaged).unwrap();
        assert!(node.server.try_restart(&[]).unwrap_err().contains("nodes.conf"));
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }
    for line_end in ["\r\n", "\r"] {
        fs::write(&path, format!("\u{feff}{}", sound.replace('\n', line_end).replace(' ', "\t"))).unwrap();
        node.server.restart();
        assert_eq!(node.server.client().run("CLUSTER MYID").text(), node.id);
    }
}

#[test]
fn a_node_takes_the_names_that_redis_can_start_on() {
    let mut node = Node::start(Launch::in_memory());
    let mut client = node.server.client();
    client.check("CONFIG SET cluster-announce-human-nodename eu:1", "-ERR CONFIG SET failed...");
    let reply = client.call_with(&["CONFIG", "SET", "cluster-announce-human-nodename", "Zürich\u{a0}1"]);
    assert_eq!(reply, Reply::parse("+OK"));
    node.server.restart();
}

#[test]
fn two_nodes_never_share_a_nodes_file() {
    let node = Node::start(Launch::in_memory());
    let launch = || Launch::in_memory().flags(&["--dir", node.server.dir().to_str().unwrap()]);
    let twin = launch().flags(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()]);
    assert!(twin.try_start().err().unwrap().contains("another server is using nodes.conf"));
    assert_ne!(Node::start(launch().flags(&["--cluster-config-file", "other.conf"])).id, node.id);
}

#[test]
fn the_nodes_file_follows_the_data_to_another_folder() {
    let (mut node, folder) = (
        Node::start(Launch::bare().flags(&["--enable-protected-configs", "yes"])),
        tempfile::tempdir().unwrap(),
    );
    let path = folder.path().to_str().unwrap();
    node.server.client().check(&format!("CONFIG SET dir {path}"), "+OK");
    node.server.try_restart(&["--dir", path]).unwrap();
    assert_eq!(node.server.client().run("CLUSTER MYID").text(), node.id);
}

#[test]
fn a_draft_of_the_nodes_file_that_a_crash_has_left_stops_nothing() {
    Node::start(Launch::in_memory().after("touch nodes.conf.$$.tmp"));
}

#[test]
fn a_node_that_cannot_store_its_state_stops() {
    let mut node = Node::start(Launch::in_memory());
    let path = node.server.dir().join("nodes.conf");
    fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
    node.server.client().send("CLUSTER ADDSLOTS 0");
    assert_eq!(node.server.wait_for_exit().code(), Some(1));
}

#[test]
fn garbage_costs_only_its_link() {
    let node = Node::start(Launch::in_memory());
    let framed = |len: u32| [b"RCmb".as_slice(), &len.to_be_bytes(), &[b'f'; 2248]].concat();
    for garbage in [b"PING\r\n".to_vec(), framed(8), framed(2256), framed(u32::MAX)] {
        let mut link = TcpStream::connect(("127.0.0.1", node.bus_port)).unwrap();
        link.write_all(&garbage).unwrap();
        assert_eq!(link.read(&mut [0]).unwrap_or(0), 0);
    }
    node.wait_for("CLUSTER INFO", "cluster_known_nodes:1");
}

#[test]
fn a_handshake_with_an_impossible_answer_adds_no_node() {
    let (node, listener) = (Node::start(Launch::in_memory()), TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut client, port) = (node.server.client(), listener.local_addr().unwrap().port());
    client.run(&format!("CLUSTER MEET 127.0.0.1 {port} {port}"));
    let nodes = client.run("CLUSTER NODES").text();
    let made_up_id = &nodes.lines().find(|line| line.contains("handshake")).unwrap()[..40];
    // The first has both roles, and the second the id that stands in for its own.
    for (id, flags) in [(&*"f".repeat(40), 3), (made_up_id, 1)] {
        let (mut link, mut pong) = (listener.accept().unwrap().0, vec![0; 2256]);
        pong[..14].copy_from_slice(b"RCmb\0\0\x08\xd0\0\x01\0\0\0\x01");
        pong[40..80].copy_from_slice(id.as_bytes());
        pong[2251] = flags;
        link.set_read_timeout(Some(Duration::from_secs(10))).and_then(|()| link.write_all(&pong)).unwrap();
        link.read_to_end(&mut Vec::new()).expect("the node hangs up");
    }
    node.wait_for("CLUSTER INFO", "cluster_known_nodes:1");
}

#[test]
fn the_local_cluster_of_the_manual_starts() {
    let base = (20_000..22_000).step_by(10).find(|base: &u16| {
        (0..6).all(|n| {
            [base + n, base + n + 10_000].iter().all(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        })
    });
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/local-cluster"));
    script
        .arg("--check")
        .env("PORT", base.unwrap().to_string())
        .env("ZEST_SERVER", env!("CARGO_BIN_EXE_zest-server"));
    let output = script.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("Ready"));
}
