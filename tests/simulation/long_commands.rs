//! Long commands, and what can happen while one runs. Every command that can be long is so here.

use crate::scenarios::{check, expect, last_reply, pass, sent, started};
use crate::world::{Client, Ending, Port, World, request};

const DATA: &[&str] = &[
    "SADD a 1 2 3",
    "SADD b 3 4",
    "ZADD z 1 x 2 y 3 3",
    "HSET h f v g w",
    "RPUSH l 3 1 2",
    "XADD x 1 f v",
    "ARSET r 0 p q",
    "GEOADD g 13 38 here 13.1 38 there",
    "SET text value EX 1000",
    "BLESS SET l NO-EVICT",
];

fn filled(machines: Port) -> World {
    let mut world = started(machines, &[("long-command-threshold", "1"), ("enable-debug-command", "yes")]);
    DATA.iter().for_each(|line| _ = world[1].ask(line));
    pass(&mut world, 100);
    world
}

fn stall(world: &World, port: Port, are_stalled: bool) {
    world[port].process.as_ref().unwrap().server.workers.are_stalled.set(are_stalled);
}

/// Sends requests of which the last is not answered, since no long command gets anywhere.
#[track_caller]
fn stuck(world: &mut World, port: Port, lines: &[&str]) -> Client {
    stall(world, port, true);
    let mut client = sent(world, port, lines);
    pass(world, 50);
    assert_eq!(client.poll(), None, "{lines:?} have not waited");
    client
}

#[track_caller]
fn resume(world: &mut World, port: Port, client: &mut Client, expected: &str) {
    stall(world, port, false);
    expect(world, client, expected);
}

fn stat(world: &mut World, port: Port, field: &str) -> usize {
    world[port].info().unwrap()[field].parse().unwrap()
}

#[track_caller]
fn check_log_and_replicas(world: &mut World) {
    pass(world, 3000);
    let mut copy = world[1].copy_after(Ending::Kill);
    copy.start().unwrap();
    let digest = copy.node().unwrap().digest(0);
    assert!(world.machines.iter().all(|machine| machine.node().unwrap().digest(0) == digest));
}

#[test]
fn a_long_command_does_all_that_it_would_do_at_once() {
    let lines = "SMEMBERS a, SINTER a b, SUNION a b none, SDIFF a b, SINTERCARD 2 a b, SUNIONCARD 2 a b LIMIT 3, \
        SUNIONSTORE out a b, SINTERSTORE out out b, SDIFFSTORE out a a, SDIFFSTORE out a a, SRANDMEMBER a 9, \
        ZRANGE z 0 -1 WITHSCORES, ZREVRANGEBYSCORE z 9 2, ZRANGESTORE out z 1 -1, ZUNION 2 z a REV LIMIT 0 2, \
        ZINTER 2 z a, ZDIFF 2 z a, ZINTERCARD 2 z a, ZUNIONSTORE out 2 z a AGGREGATE COUNT, ZINTERSTORE z 2 z z, \
        HGETALL h, HKEYS h, HVALS h, LRANGE l 0 -1, XRANGE x - +, XREVRANGE x + -, XREAD STREAMS x none 0 0, \
        ARGETRANGE r 0 3, ARSCAN r 0 9, \
        ARLASTITEMS r 2, AROP r 0 9 USED, ARGREP r - + RE p, ZAROUND z y 1 1, \
        ZINTERSTORE out 2 z a, ZRANDMEMBER out -2 WEIGHTED, \
        GEOSEARCH g FROMMEMBER here BYRADIUS 99 km ASC, GEOSEARCHSTORE out g FROMMEMBER here BYRADIUS 99 km, \
        SORT l DESC, SORT z, SORT a BY nosort, SORT l STORE out, DUMP z, COPY text out REPLACE, COPY z z DB 2, \
        SORT l BY w:* GET # GET w:* GET none, SORT a BY w:* ALPHA LIMIT 1 2, SORT l BY none GET w:* STORE out, \
        SORT z GET *->f ALPHA, SORT l BY w:* GET w:* LIMIT 9 9, \
        COPY l out REPLACE, COPY h text REPLACE, COPY x other";
    let [long, at_once] = ["1", "0"].map(|threshold| {
        let (mut world, mut heard) = (filled(2), Vec::new());
        world[1].ask("MSET w:1 9 w:3 5");
        world[1].ask(&format!("CONFIG SET long-command-threshold {threshold} notify-keyspace-events KAmnoc"));
        let mut listener = sent(&world, 1, &["PSUBSCRIBE *"]);
        let mut client = sent(&world, 1, &["HELLO 3"]);
        last_reply(&mut world, &mut client);
        for (count, line) in lines.split(", ").enumerate() {
            client.send(&request(line));
            heard.push(format!("{line}: {}", last_reply(&mut world, &mut client)));
            pass(&mut world, 10);
            heard.extend(listener.poll().into_iter().flatten().map(|event| event.to_string()));
            let info = world[1].info().unwrap();
            let fields =
                ["keyspace_hits", "keyspace_misses", "rdb_changes_since_last_save", "master_repl_offset"];
            heard.extend(fields.map(|field| format!("{field} {}", info[field])));
            let expected = if threshold == "1" { count + 1 } else { 0 };
            assert_eq!(info["long_commands_started"], expected.to_string(), "{line}");
        }
        assert_eq!(stat(&mut world, 1, "long_commands_redone"), 0);
        check_log_and_replicas(&mut world);
        heard
    });
    long.iter().zip(&at_once).for_each(|(long, at_once)| assert_eq!(long, at_once));
}

#[test]
fn only_those_wait_who_would_change_its_keys() {
    let mut world = filled(2);
    let mut long = stuck(&mut world, 1, &["SUNIONSTORE out a b"]);
    for (line, expected) in [("SCARD a", ":3"), ("EXISTS out", ":0"), ("LPUSH l 0", ":4"), ("DBSIZE", ":9")] {
        check(&mut world[1], line, expected);
    }
    let mut nested =
        sent(&world, 1, &["MULTI", "SMEMBERS a", "EVAL \"return redis.call('SDIFF', 'a', 'b')\" 0", "EXEC"]);
    expect(&mut world, &mut nested, "[[1 2 3] [1 2]]");
    let writers: [(&[&str], &str); 4] = [
        (&["SADD a 5"], ":1"),
        (&["MULTI", "SCARD out", "SREM out 1", "EXEC"], "[:4 :1]"),
        (&["EVAL \"return redis.call('SADD', KEYS[1], 6)\" 1 b"], ":1"),
        (&["RENAME b c"], "+OK"),
    ];
    let writers = writers.map(|(lines, expected)| (stuck(&mut world, 1, lines), expected));
    resume(&mut world, 1, &mut long, ":4");
    writers.into_iter().for_each(|(mut writer, expected)| expect(&mut world, &mut writer, expected));
    assert_eq!(stat(&mut world, 1, "long_commands_redone"), 0);
    check_log_and_replicas(&mut world);
}

#[test]
fn long_commands_and_writers_take_turns() {
    let mut world = filled(1);
    let lines = ["LRANGE l 1 -1", "LRANGE l 2 -1", "RPUSH l 4", "LRANGE l 2 -1"];
    let clients = lines.map(|line| stuck(&mut world, 1, &[line]));
    for (mut client, expected) in clients.into_iter().zip(["[1 2]", "[2]", ":4", "[2 4]"]) {
        resume(&mut world, 1, &mut client, expected);
    }
}

#[test]
fn a_store_runs_again_if_its_keys_have_changed_all_the_same() {
    for (line, expected) in [
        ("FLUSHALL", ":0"),
        ("SWAPDB 0 1", ":0"),
        ("EVAL \"redis.call('SADD', 'a', 9)\" 0", ":5"),
        ("EVAL \"redis.call('SADD', 'none', 8, 9)\" 0", ":6"),
        ("EVAL \"redis.call('RENAME', 'a', 'c')\" 0", ":2"),
        ("DEBUG RELOAD", ":4"),
        ("DEBUG SLEEP 20", ":3"),
        ("CONFIG SET maxmemory-policy volatile-ttl maxmemory 1", "-OOM..."),
    ] {
        let mut world = filled(2);
        world[1].ask("EXPIRE b 10");
        let mut long = stuck(&mut world, 1, &["SUNIONSTORE out a b none"]);
        world[1].ask(line);
        pass(&mut world, 200);
        resume(&mut world, 1, &mut long, expected);
        check_log_and_replicas(&mut world);
    }
}

/// Has a SORT make its lookups, and then get no further.
fn sorted_by_weights(world: &mut World) -> Client {
    world[1].ask("MSET w:1 9 w:3 5");
    world[1].ask("EXPIRE w:1 10");
    let client = stuck(world, 1, &["SORT l BY w:*"]);
    stall(world, 1, false);
    assert!(world[1].process.as_ref().unwrap().server.workers.run_until(i64::MAX));
    stall(world, 1, true);
    pass(world, 300);
    client
}

#[test]
fn a_sort_claims_the_keys_that_its_patterns_may_name() {
    let mut world = filled(2);
    let mut long = sorted_by_weights(&mut world);
    check(&mut world[1], "GET w:1", "9");
    check(&mut world[1], "SET other 1", "+OK");
    let mut writer = stuck(&mut world, 1, &["SET w:2 99"]);
    resume(&mut world, 1, &mut long, "[2 3 1]");
    expect(&mut world, &mut writer, "+OK");
    assert_eq!(stat(&mut world, 1, "long_commands_redone"), 0);
    check_log_and_replicas(&mut world);
}

#[test]
fn a_later_sort_does_not_overtake_who_waits_to_change_a_weight() {
    let mut world = filled(1);
    let mut long = sorted_by_weights(&mut world);
    let [mut writer, mut later] = ["SET w:2 99", "SORT a BY w:*"].map(|line| stuck(&mut world, 1, &[line]));
    assert_eq!(stat(&mut world, 1, "long_commands_running"), 1);
    resume(&mut world, 1, &mut long, "[2 3 1]");
    expect(&mut world, &mut writer, "+OK");
    expect(&mut world, &mut later, "[3 1 2]");
}

#[test]
fn a_sort_runs_again_if_a_key_of_its_patterns_has_changed_all_the_same() {
    for (line, expected) in [
        ("EVAL \"redis.call('SET', 'w:2', 99)\" 0", "[3 1 2]"),
        ("EVAL \"redis.call('RPUSH', 'l', 0)\" 0", "[0 2 3 1]"),
        ("DEBUG SLEEP 20", "[1 2 3]"),
        ("SWAPDB 0 1", "[]"),
        ("FLUSHALL", "[]"),
    ] {
        let mut world = filled(1);
        let mut long = sorted_by_weights(&mut world);
        world[1].ask(line);
        pass(&mut world, 200);
        resume(&mut world, 1, &mut long, expected);
        assert_eq!(stat(&mut world, 1, "long_commands_redone"), 1, "{line}");
    }
}

#[test]
fn members_expire_only_after_it() {
    let mut world = filled(2);
    world[1].ask("SPEXPIRE a 100 MEMBERS 2 1 2");
    let mut long = stuck(&mut world, 1, &["SUNIONSTORE out a b"]);
    pass(&mut world, 300);
    check(&mut world[1], "SCAN 0 MATCH a COUNT 99", "[0 [a]]");
    let mut reader = stuck(&mut world, 1, &["SCARD a"]);
    resume(&mut world, 1, &mut long, ":4");
    expect(&mut world, &mut reader, ":1");
    check_log_and_replicas(&mut world);
}

#[test]
fn it_takes_effect_for_watchers_and_waiters_when_it_ends() {
    let mut world = filled(1);
    let mut waiter = sent(&world, 1, &["BZPOPMIN out 0"]);
    let mut mover = sent(&world, 1, &["BZMOVE jobs z MIN 0"]);
    pass(&mut world, 20);
    let mut long = stuck(&mut world, 1, &["ZRANGESTORE out z 0 -1"]);
    let mut watcher = sent(&world, 1, &["WATCH out"]);
    expect(&mut world, &mut watcher, "+OK");
    check(&mut world[1], "ZADD jobs 0 job", ":1");
    check(&mut world[1], "ZCARD z", ":3");
    resume(&mut world, 1, &mut long, ":3");
    expect(&mut world, &mut waiter, "[out x 1]");
    last_reply(&mut world, &mut mover);
    check(&mut world[1], "ZCARD z", ":4");
    ["MULTI", "EXEC"].iter().for_each(|line| watcher.send(&request(line)));
    expect(&mut world, &mut watcher, "nil-array");
}

#[test]
fn a_cache_gets_no_stale_reply_and_hears_of_the_next_change() {
    let mut world = filled(1);
    let mut cache =
        stuck(&mut world, 1, &["HELLO 3", "CLIENT TRACKING ON OPTIN", "CLIENT CACHING YES", "LRANGE l 0 0"]);
    world[1].ask("EVAL \"redis.call('LPUSH', 'l', 'new')\" 0");
    resume(&mut world, 1, &mut cache, "[new]");
    world[1].ask("DEL l");
    expect(&mut world, &mut cache, ">[invalidate [l]]");
}

#[test]
fn the_claims_of_a_killed_client_end_with_its_work() {
    let mut world = filled(1);
    let _clients = ["SUNIONSTORE out a b", "SDIFFSTORE out a b"].map(|line| stuck(&mut world, 1, &[line]));
    check(&mut world[1], "CLIENT KILL TYPE normal", ":2");
    let mut writer = stuck(&mut world, 1, &["SADD a 9"]);
    resume(&mut world, 1, &mut writer, ":1");
    check(&mut world[1], "EXISTS out", ":0");
}

#[test]
fn it_is_admitted_anew_when_it_ends() {
    let mut world = filled(2);
    let mut long = stuck(&mut world, 1, &["SUNIONSTORE out a b"]);
    world[1].ask("CLIENT PAUSE 100000 WRITE");
    stall(&world, 1, false);
    pass(&mut world, 200);
    check(&mut world[1], "EXISTS out", ":0");
    world[1].ask("CLIENT UNPAUSE");
    expect(&mut world, &mut long, ":4");

    let mut long = stuck(&mut world, 1, &["SDIFFSTORE out a b", "SMEMBERS out"]);
    check(&mut world[1], "FAILOVER", "+OK");
    pass(&mut world, 3000);
    resume(&mut world, 1, &mut long, "[1 2 3 4]");
    check_log_and_replicas(&mut world);
}

#[test]
fn a_rewrite_or_a_full_sync_that_begins_meanwhile_misses_nothing() {
    let mut world = filled(2);
    let mut long = stuck(&mut world, 1, &["SORT l STORE l"]);
    for (port, line) in
        [(1, "BGREWRITEAOF"), (2, "REPLICAOF NO ONE"), (2, "FLUSHALL"), (2, "REPLICAOF host 1")]
    {
        world[port].ask(line);
    }
    pass(&mut world, 3000);
    resume(&mut world, 1, &mut long, ":3");
    check_log_and_replicas(&mut world);
    check(&mut world[2], "LRANGE l 0 -1", "[1 2 3]");
}

#[test]
fn a_replica_holds_its_stream_back_for_a_long_read() {
    let mut world = filled(2);
    let mut long = stuck(&mut world, 2, &["SMEMBERS a"]);
    world[1].ask("SADD a 4");
    pass(&mut world, 100);
    check(&mut world[2], "SCARD a", ":3");
    resume(&mut world, 2, &mut long, "[1 2 3]");
    check_log_and_replicas(&mut world);
}

#[test]
fn a_shutdown_does_not_wait_for_it() {
    let mut world = filled(1);
    let _long = stuck(&mut world, 1, &["SUNIONSTORE out a b"]);
    world[1].terminate();
    pass(&mut world, 100);
    assert_eq!(world[1].ending, Some(Ending::Exit));
    world[1].start().unwrap();
    check(&mut world[1], "EXISTS a out", ":1");
}
