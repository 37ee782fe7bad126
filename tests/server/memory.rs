//! Memory that runs out: the process's own limit, large requests, the backlog and forks.

use std::fs;
use std::io::Write;

use crate::support::{Client, Launch, PROMPT, Reply, Server, encode, wait_until};

const MIB: usize = 1 << 20;

/// Leaves the server about 100 MiB, and logs its writes.
fn limited() -> Launch {
    Launch::bare().flags(PROMPT).after("ulimit -d 140000")
}

fn is_oom(reply: &Reply) -> bool {
    reply.matches(&Reply::parse("-OOM..."))
}

/// Sends `write(0)`, `write(1)` and so on until one is refused, and returns how many were not.
#[track_caller]
fn fill(client: &mut Client, write: impl Fn(usize) -> String) -> usize {
    let mut replies = (0..5000).map(|step| client.call(&write(step)));
    let refused = replies.position(|reply| {
        assert!(is_oom(&reply) || !matches!(reply, Reply::Error(_) | Reply::Closed), "{reply}");
        is_oom(&reply)
    });
    refused.expect("a refusal")
}

fn megabyte(key: usize) -> String {
    format!("SETRANGE {key} {} x", MIB - 1)
}

#[test]
fn writes_stop_at_half_the_limit_and_a_restart_fits() {
    let name = "n".repeat(200);
    let writes: [&dyn Fn(usize) -> String; 3] =
        [&megabyte, &|step| format!("MSET \"{step}:{{1..500}} {name}\""), &|step| {
            format!("ZADD board \"1 {name}{step}:{{1..500}}\"")
        }];
    for (write, limit) in writes.into_iter().zip(["ulimit -v 250000", "ulimit -d 110000", "ulimit -d 110000"])
    {
        let mut server = limited().after(limit).flags(&["--maxmemory-policy", "allkeys-lru"]).start();
        let mut client = server.client();
        fill(&mut client, write);
        let (used, limit) = (client.info_number("used_memory"), client.info_number("process_memory_limit"));
        assert!(used.abs_diff(limit / 2) < 3 * MIB, "{used} of {limit}");
        assert_eq!(client.info_number("evicted_keys"), 0);
        assert!(server.log().contains("memory is limited"));
        let sizes = client.pipeline(["DBSIZE", "ZCARD board"]);
        server.restart();
        let mut client = server.client();
        assert_eq!(client.pipeline(["DBSIZE", "ZCARD board"]), sizes);
        client.run("FLUSHALL");
        client.wait_for("SET k v", "+OK");
    }
}

#[test]
fn space_that_values_of_one_size_have_left_serves_another() {
    let server = limited().flags(&["--appendonly", "no"]).start();
    let mut client = server.client();
    for len in [10 * MIB, 60_000, 9 * MIB, MIB, 12 * MIB] {
        assert!(fill(&mut client, |key| format!("SETRANGE {key} {} x", len - 1)) * len > 30 * MIB);
        client.run("FLUSHALL SYNC");
    }
}

#[test]
fn a_maxmemory_above_the_limit_evicts_below_it() {
    let server = limited().flags(&["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"]).start();
    let mut client = server.client();
    (0..300).for_each(|key| _ = client.run(&megabyte(key)));
    assert!(client.info_number("evicted_keys") > 100);
    assert!(server.log().contains("maxmemory acts as"));
}

#[test]
fn one_command_cannot_take_it_all() {
    let source = Server::start();
    source.client().run("SETRANGE huge 150000000 x");
    let payload = source.client().call("DUMP huge");
    let server = limited().start();
    let mut client = server.client();
    assert!(is_oom(&client.call_with(&[b"RESTORE", &b"k"[..], b"0", payload.bytes()])));
    client.transcript(
        r#"
        SETRANGE k 400000000 x -> -OOM...
        SETBIT k 4000000000 1 -> -OOM...
        BITFIELD k SET u8 4000000000 1 -> -OOM...
        EVAL "return #string.rep('x', 2e8)" 0 -> -ERR not enough memory...
        EVAL "local t = {} for i = 1, 1e6 do t[i] = string.rep('x', 1e5) .. i end" 0 -> -ERR not enough memory...
        DBSIZE -> :0
        "#,
    );
    let piece = "x".repeat(MIB);
    fill(&mut client, |_| format!("APPEND grown {piece}"));
    client.run("FLUSHALL SYNC");
    (0..35).for_each(|member| _ = client.run(&format!("SADD set {member}{piece}")));
    for copy in
        ["COPY set k", "SUNIONSTORE k set", "ZUNIONSTORE k 1 set", "SORT set ALPHA STORE k", "DUMP set"]
    {
        client.check(copy, "-OOM...");
    }
    client.transcript("SCARD set -> :35 \n DEL set -> :1");
    (0..35).for_each(|member| _ = client.run(&format!("ZADD board 1 {member}{piece}")));
    client.transcript("ZMOVE board k MIN COUNT 35 -> -OOM... \n ZCARD board -> :35");
    client.check(&format!("KEYS {}", "?".repeat(200_000)), "-ERR a pattern...");
    let patterns = Vec::from_iter((0..30).map(|number| format!("{number}{}", "?".repeat(100_000))));
    assert!(is_oom(&client.call(&format!("PSUBSCRIBE {}", patterns.join(" ")))));
}

#[test]
#[cfg(target_os = "linux")]
fn a_value_larger_than_the_machine_is_refused() {
    let server = Server::with(&["--proto-max-bulk-len", "100000gb"]);
    server.client().transcript("SETRANGE k 50000000000000 x -> -OOM... \n SET k v -> +OK");
}

#[test]
fn a_script_may_nest_too_deeply_with_its_memory_full() {
    let script = "local fillers, nested, kept = {}, {[0] = 0} \
        for i, size in ipairs{2^20, 2^10, 0} do local s = ('x'):rep(size) \
            fillers[i] = coroutine.create(function() for n = 1, 1e9 do kept = {kept, s .. n} end end) end \
        fillers[4] = coroutine.create(function() for n = 1, 1e4 do nested[0] = n .. '' end end) \
        for i = 1, 250 do nested[i] = coroutine.create(function() coroutine.resume(nested[i + 1]) end) end \
        for i = 1, 4 do coroutine.resume(fillers[i]) end coroutine.resume(nested[1])";
    let server = limited().start();
    server.client().call_with(&["EVAL", script, "0"]);
    server.client().check("PING", "+PONG");
}

#[test]
fn a_payload_that_grows_as_it_is_unpacked_cannot_take_it_all() {
    const LEN: u32 = 24 << 20;
    let (source, server) = (Server::start(), limited().start());
    // As DUMP compresses it, with no type before it and no trailer.
    let string = |head: &[u8], unit: &[u8], tail: &[u8]| {
        let bytes = [head, &unit.repeat(LEN as usize / unit.len()), tail].concat();
        source.client().call_with(&[&b"SET"[..], b"k", &bytes]);
        let payload = source.client().call("DUMP k");
        payload.bytes()[1..payload.bytes().len() - 10].to_vec()
    };
    let listpack = string(&[&(LEN + 7).to_le_bytes()[..], b"\xff\xff"].concat(), b"\x01\x01", b"\xff");
    let nulls = string(&[&[0x9a][..], &LEN.to_be_bytes()].concat(), b"\xf6", b"");
    for body in [
        [&b"\x12\x01\x02"[..], &listpack].concat(),
        [&b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04\x05"[..], &nulls, &[0]].concat(),
    ] {
        let payload = [&body[..], &[11, 0], &[0; 8]].concat();
        let reply = server.client().call_with(&[&b"RESTORE"[..], b"k", b"0", &payload]);
        assert!(is_oom(&reply), "{reply}");
    }
}

#[test]
fn a_stream_whose_entries_share_a_long_name_cannot_take_it_all() {
    const LEN: u32 = 300_000;
    let integer = |number: u16| [0xc0 | (number >> 8) as u8, number as u8, 2];
    let size = [(LEN + 5) >> 14, (LEN + 5) >> 7 | 0x80, (LEN + 5) | 0x80].map(|group| group as u8);
    let name = [&[0xf0][..], &LEN.to_le_bytes(), &vec![b'n'; LEN as usize], &size].concat();
    let mut node = [[1000, 0, 1].map(integer).concat(), name, integer(0).to_vec()].concat();
    node.extend((0..1000).flat_map(|ms| [2, ms, 0, 1, 4]).flat_map(integer));
    let len = node.len() as u32 + 7;
    let listpack = [&len.to_le_bytes()[..], b"\xff\xff", &node, b"\xff"].concat();
    let payload =
        [&b"\x0f\x01\x10"[..], &[1; 16], &[0x80], &len.to_be_bytes(), &listpack, &[11, 0], &[0; 8]].concat();
    let server = limited().start();
    let reply = server.client().call_with(&[&b"RESTORE"[..], b"k", b"0", &payload]);
    assert!(is_oom(&reply), "{reply}");
}

#[test]
fn json_objects_that_outgrow_their_packing_cannot_take_it_all() {
    let mut server = limited().start();
    // Each is just short of the size at which it becomes a table.
    let members: String = (0..484).map(|name| format!(r#","{name:x}":null"#)).collect();
    let document = format!("[{}]", vec![format!(r#"{{"n":0{members}}}"#); 2500].join(","));
    let mut client = server.client();
    assert_eq!(client.call_with(&["JSON.SET", "d", "$", &document]), Reply::parse("+OK"));
    client.call("JSON.NUMINCRBY d $[*].n 1000000000000000000");
    client.check("SAVE", "+OK");
    server.restart();
    server.client().transcript("JSON.GET d [2499].n -> \"1000000000000000000\"");
}

#[test]
fn a_script_or_a_transaction_stops_short_of_the_limit() {
    let mut server = limited().start();
    for write in ["'SETRANGE', i, 1e6, 'x'", "'SET', 'k', string.rep('x', 1e6)"] {
        let script = format!("EVAL \"for i = 1, 500 do redis.call({write}) end\" 0");
        server.client().check(&script, "-OOM...");
        let keys = server.client().call("DBSIZE");
        server.restart();
        assert_eq!(server.client().call("DBSIZE"), keys);
        server.client().run("FLUSHALL SYNC");
    }
    let mut client = server.client();
    client.run("MULTI");
    client.pipeline((0..500).map(megabyte));
    assert!(is_oom(&client.call("EXEC").items()[499]));
    client.check("STRLEN 0", &format!(":{MIB}"));
}

#[test]
fn a_request_that_cannot_be_held_is_refused_and_passed_over() {
    let server = limited().start();
    let (mut client, piece) = (server.client(), "x".repeat(100_000));
    let one_value = encode(&["SET", "k", &piece.repeat(1500)]);
    let many_values = encode(&[vec!["RPUSH", "k"], vec![&piece; 1500]].concat());
    for request in [one_value, many_values] {
        client.send_raw([&b"MULTI\r\n"[..], &request, b"EXEC\r\nEXISTS k\r\n"].concat());
        client.transcript("-> +OK \n -> -OOM... \n -> -EXECABORT... \n -> :0");
    }
}

#[test]
fn a_client_whose_buffers_would_pass_the_limit_is_closed() {
    let server = limited().start();
    let (mut client, mut waiter, piece) = (server.client(), server.client(), "x".repeat(MIB));
    client.run(&megabyte(0));
    server.client().check(&format!("MGET {}", "0 ".repeat(500)), "closed");

    waiter.block("BLPOP queue 0");
    let request = encode(&["ECHO", &piece]);
    assert!((0..500).any(|_| waiter.stream().get_mut().write_all(&request).is_err()));

    let mut subscribers: Vec<_> = (0..20).map(|_| server.client()).collect();
    subscribers.iter_mut().for_each(|subscriber| _ = subscriber.run("SUBSCRIBE news"));
    (0..25).for_each(|_| _ = client.call_with(&["PUBLISH", "news", &piece]));
    assert!(client.call("PUBLISH news last").integer() < 20);
}

#[test]
fn many_short_names_cannot_take_it_all() {
    let server = limited().start();
    let mut client = server.client();
    let names = Vec::from_iter((1_000_000..1_300_000).map(|number| number.to_string()));
    let (names, prefixes) = (names.join(" "), names.join(" PREFIX "));
    for request in [
        format!("SUBSCRIBE {names}"),
        format!("BLPOP {names} 0"),
        format!("CLIENT TRACKING ON BCAST PREFIX {prefixes}"),
        format!("WATCH {names}"),
    ] {
        assert!(is_oom(&client.call_with(&Vec::from_iter(request.split(' ')))), "{}", &request[..20]);
    }
    client.transcript("MULTI \n SET k v \n EXEC \n EXISTS k -> :0");
}

#[test]
fn reports_and_monitors_cannot_take_it_all() {
    let server = limited().flags(&["--appendonly", "no"]).start();
    let (mut client, mut monitor) = (server.resp3_client(), server.client());
    client.run(&format!("CLIENT SETNAME {}", "n".repeat(60_000)));
    client.run("MULTI");
    client.pipeline(vec!["CLIENT INFO"; 3000]);
    client.check("EXEC", "closed");

    monitor.run("MONITOR");
    assert_eq!(server.client().call_with(&[&b"SET"[..], b"k", &vec![0; 15 * MIB]]), Reply::parse("+OK"));
    monitor.expect("closed");
}

#[test]
fn migrate_moves_all_the_data_but_no_key_too_large_to_dump() {
    let (source, target) = (limited().flags(&["--rdbcompression", "no"]).start(), Server::start());
    let (mut client, migrate) = (source.client(), format!("MIGRATE 127.0.0.1 {}", target.port()));
    let keys = Vec::from_iter((0..fill(&mut client, megabyte)).map(|key| key.to_string()));
    client.check(&format!("{migrate} \"\" 0 9000 KEYS {}", keys.join(" ")), "+OK");
    target.client().check("DBSIZE", &format!(":{}", keys.len()));
    let piece = "x".repeat(MIB);
    (0..40).for_each(|_| _ = client.call_with(&["RPUSH", "list", &piece]));
    client.check(&format!("{migrate} list 0 9000"), "-OOM...");
}

#[test]
fn a_replica_outlives_a_primary_with_more_data_than_it_can_hold() {
    let primary = Server::with(PROMPT);
    let replica = primary.replica(limited());
    let mut writer = primary.client();
    (0..200).for_each(|key| _ = writer.run(&megabyte(key)));
    wait_until("the stream is refused", || replica.log().contains("no room for its stream"));
    replica.client().check("STRLEN 0", &format!(":{MIB}"));
    drop(replica);

    let late = limited().start();
    late.client().transcript(&format!("SET old 1 \n REPLICAOF 127.0.0.1 {}", primary.port()));
    wait_until("the snapshot is refused", || late.log().contains("no room for its data"));
    writer.transcript("MULTI \n FLUSHALL \n SETRANGE huge 150000000 x \n EXEC");
    wait_until("the value is refused", || late.log().contains("\"huge\": the memory limit leaves no room"));
    late.client().check("GET old", "1");
}

#[test]
fn a_replica_outlives_a_short_command_that_builds_more_than_it_can_hold() {
    let primary = Launch::in_memory().flags(PROMPT).start();
    let mut writer = primary.client();
    let (zeros, text) = ("0,".repeat(2000), "x".repeat(100_000));
    for commands in [
        vec!["SETRANGE k 400000000 x".into()],
        vec!["BF.RESERVE k 0.01 300000000".into()],
        vec![format!("JSON.SET k $ [{zeros}0]"), format!(r#"JSON.SET k $[*] '"{text}"'"#)],
    ] {
        let replica = primary.replica(limited());
        commands.iter().for_each(|command| _ = writer.run(command));
        wait_until("the command is refused", || replica.log().contains("synced anew: OOM"));
        writer.transcript("FLUSHALL \n SET later 1");
        replica.client().wait_for("GET later", "1");
        writer.run("FLUSHALL");
    }

    // One that passes over other errors must not pass over this one.
    let replica = primary.replica(limited().flags(&["--replica-read-only", "no"]));
    replica.client().run("SET count text");
    writer.transcript("MULTI \n INCR count \n SETRANGE k 400000000 x \n EXEC");
    wait_until("the link is down", || replica.client().info("master_link_status") == "down");
    assert!(replica.log().contains("Replication has stopped"));
    writer.run("FLUSHALL");

    let replica = primary.replica(limited());
    writer.run("MULTI");
    writer.pipeline((0..300).map(megabyte));
    writer.run("EXEC");
    wait_until("the transaction is cut short", || replica.log().contains("synced anew: OOM"));
    replica.client().check("STRLEN 0", &format!(":{MIB}"));
}

#[test]
fn a_large_value_on_its_way_costs_no_key() {
    let piece = "x".repeat(1000);
    let one_value = encode(&["SET", "large", &piece.repeat(9000)]);
    let many_values = encode(&[vec!["RPUSH", "large"], vec![&piece; 9000]].concat());
    for (request, policy) in
        [(&one_value, "allkeys-lru"), (&one_value, "noeviction"), (&many_values, "allkeys-lru")]
    {
        let server = Launch::bare().flags(&["--maxmemory", "15mb", "--maxmemory-policy", policy]).start();
        let (mut client, mut other) = (server.client(), server.client());
        client.run(&format!("MSET \"{{1..2000}} {piece}\""));
        for part in request.chunks(500_000) {
            assert!(other.info_number("mem_clients_normal") < request.len() * 5 / 4);
            client.send_raw(part);
        }
        assert!(!is_oom(&client.read()));
        client.check("DBSIZE", ":2001");
        assert!(client.info_number("mem_not_counted_for_evict") < MIB);
    }
}

#[test]
fn the_input_of_many_stalled_clients_counts_against_maxmemory() {
    let server = Server::with(&["--maxmemory", "8mb"]);
    let mut stalled = [(); 30].map(|()| server.client());
    let request = encode(&[vec!["RPUSH", "list"], vec![&"x".repeat(1000); 300]].concat());
    stalled.iter_mut().for_each(|client| client.send_raw(&request[..request.len() - 1]));
    server.client().wait_for("SET k v", "-OOM...");
    drop(stalled);
    server.client().wait_for("SET k v", "+OK");
}

#[test]
fn the_backlog_keeps_to_its_size() {
    let primary = Launch::in_memory().flags(PROMPT).flags(&["--repl-backlog-size", "9mb"]).start();
    let _replica = primary.replica(Launch::in_memory());
    let (mut client, value) = (primary.client(), "x".repeat(MIB));
    (0..12).for_each(|_| _ = client.call_with(&["SET", "k", &value]));
    assert_eq!(client.info_number("repl_backlog_histlen"), 9 * MIB);
    assert_eq!(client.info_number("mem_replication_backlog") / (MIB / 8), 9 * 8);
    client.transcript("CONFIG SET repl-backlog-size 1mb \n PING");
    assert_eq!(client.info_number("mem_replication_backlog") / (MIB / 8), 8);
}

#[test]
fn huge_pages_are_not_joined_under_a_fork() {
    let server =
        Server::with(&["--enable-debug-command", "yes", "--rdb-key-save-delay", "1000000", "--hz", "500"]);
    let proportional_kib = |pid: &str| -> usize {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        rollup.split("\nPss:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let (mut client, pid) = (server.client(), server.pid().to_string());
    // A pass starts at the tick after this, and the fork meets it.
    client.run("DEBUG POPULATE 50000 key 4096");
    std::thread::sleep(std::time::Duration::from_millis(10));
    let before = proportional_kib(&pid);
    client.run("BGSAVE");
    std::thread::sleep(std::time::Duration::from_millis(500));
    let child = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let during = proportional_kib(&pid) + proportional_kib(child.trim());
    assert!(during < before * 11 / 10, "{before} KiB became {during}");
}
