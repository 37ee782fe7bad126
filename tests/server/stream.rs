//! Streams: entries, consumer groups, blocking reads, and what a restart keeps of them.

use std::fs;

use crate::support::{Client, Launch, Reply, Server, encode, transcript, wait_until, words};

/// A stream `s` of the entries 1 to `len`, with a group `g` that has read none.
fn filled(server: &Server, len: usize) -> Client {
    let mut client = server.client();
    client.pipeline((1..=len).map(|ms| format!("XADD s {ms} n {ms}")));
    client.run("XGROUP CREATE s g 0");
    client
}

#[test]
fn ids_only_rise() {
    transcript(
        "
        XADD s 0-0 f v               -> -ERR The ID specified in XADD must be greater than 0-0
        XADD s NOMKSTREAM * f v      -> nil
        EXISTS s                     -> :0
        XADD s 0-* f v               -> 0-1
        XADD s 5 f v                 -> 5-0
        XADD s 5-* f v               -> 5-1
        XADD s 4-* f v               -> -ERR The ID specified in XADD is equal or smaller...
        XADD s 6 f v g               -> -ERR wrong number of arguments for 'xadd' command
        XSETID s 5-0                 -> -ERR The ID specified in XSETID is smaller than the target...
        XSETID s 99999999999999-18446744073709551615 -> +OK
        XADD s 99999999999999-* f v  -> -ERR The ID specified in XADD is equal or smaller...
        XADD s * f v                 -> 100000000000000-0
        XADD s 18446744073709551615-18446744073709551615 f v
        XADD s * f v                 -> -ERR The stream has exhausted the last possible ID...
        ",
    );
}

#[test]
fn an_empty_stream_keeps_its_key_and_its_last_id() {
    transcript(
        "
        XADD s MAXLEN 0 7 f v  -> 7-0
        XLEN s                 -> :0
        TYPE s                 -> +stream
        XADD s 7 f v           -> -ERR The ID specified in XADD is equal or smaller...
        XADD s 8 f v
        XDEL s 8 8 9           -> :1
        COPY s t               -> :1
        XADD t 8-* f v         -> 8-1
        ",
    );
}

#[test]
fn ranges_take_open_and_partial_bounds() {
    transcript(
        r#"
        XADD s 1-1 a 1 a -2
        XADD s 1-2 b 007
        XADD s 2-0 "" ""
        XRANGE s 1 1                 -> [[1-1 [a 1 a "-2"]] [1-2 [b 007]]]
        XRANGE s (1-2 +              -> [[2-0 ["" ""]]]
        XREVRANGE s (2-0 - COUNT 1   -> [[1-2 [b 007]]]
        XRANGE s + -                 -> []
        XRANGE s - + COUNT 0         -> nil-array
        XRANGE s - (0-0              -> -ERR invalid end ID for the interval
        XREAD COUNT 1 STREAMS none s 0 1-1 -> [[s [[1-2 [b 007]]]]]
        XREAD STREAMS s +            -> [[s [[2-0 ["" ""]]]]]
        XREAD STREAMS s $            -> nil-array
        HELLO 3
        XREAD STREAMS s 1-2          -> %[s [[2-0 ["" ""]]]]
        "#,
    );
}

#[test]
fn an_approximate_trim_removes_whole_blocks() {
    filled(&Server::with(&["--stream-node-max-entries", "10"]), 100).transcript(
        "
        XTRIM s MAXLEN ~ 85          -> :10
        XTRIM s MAXLEN ~ 0 LIMIT 25  -> :20
        XTRIM s MINID ~ 50           -> :10
        XTRIM s MINID 50             -> :9
        XTRIM s MAXLEN 1 LIMIT 5     -> -ERR syntax error, LIMIT cannot be used without the special ~ option
        ",
    );
    // Counted in bytes, 20 of these entries fill a node of Redis.
    filled(&Server::with(&["--stream-node-max-bytes", "218"]), 100).check("XTRIM s MAXLEN ~ 70", ":20");
}

#[test]
fn a_group_delivers_each_entry_once_and_holds_it_until_acknowledged() {
    filled(&Server::start(), 3).transcript(
        "
        XGROUP CREATE s g $                          -> -BUSYGROUP Consumer Group name already exists
        XREADGROUP GROUP g bob COUNT 2 STREAMS s >   -> [[s [[1-0 [n 1]] [2-0 [n 2]]]]]
        XINFO GROUPS s
        -> [[name g consumers :1 pending :2 last-delivered-id 2-0 entries-read :2 lag :1]]
        XREADGROUP GROUP g ann STREAMS s >           -> [[s [[3-0 [n 3]]]]]
        XREADGROUP GROUP g ann STREAMS s >           -> nil-array
        XPENDING s g                                 -> [:3 1-0 3-0 [[ann 1] [bob 2]]]
        XDEL s 1
        XREADGROUP GROUP g bob STREAMS s 0           -> [[s [[1-0 nil-array] [2-0 [n 2]]]]]
        XPENDING s g - + 9 bob                       -> [[1-0 bob ? :1] [2-0 bob ? :2]]
        XACK s g 2 x                                 -> -ERR Invalid stream ID...
        XACK s g 2 2                                 -> :1
        XGROUP DELCONSUMER s g bob                   -> :1
        XPENDING s g - + 9                           -> [[3-0 ann ? :1]]
        XREADGROUP GROUP h ann STREAMS s >           -> -NOGROUP No such key 's' or consumer group 'h' in...
        ",
    );
}

#[test]
fn idle_entries_can_be_claimed() {
    filled(&Server::start(), 4).transcript(
        "
        XREADGROUP GROUP g ann STREAMS s >
        XCLAIM s g bob 100000 1                           -> []
        XCLAIM s g ann 0 1 2 3 IDLE 200000 JUSTID         -> [1-0 2-0 3-0]
        XCLAIM s g bob 100000 1 1                         -> [[1-0 [n 1]]]
        XDEL s 2
        XAUTOCLAIM s g bob 100000 - COUNT 2               -> [4-0 [[3-0 [n 3]]] [2-0]]
        XPENDING s g - + 9                                -> [[1-0 bob ? :2] [3-0 bob ? :2] [4-0 ann ? :1]]
        XAUTOCLAIM s g bob 0 - COUNT 576460752303423488   -> -ERR COUNT must be > 0
        ",
    );
}

#[test]
fn released_entries_are_claimed_first_in_the_order_of_release() {
    filled(&Server::start(), 4).transcript(
        r#"
        XREADGROUP GROUP g ann COUNT 3 STREAMS s >
        XNACK s g SILENT IDS 2 3 4    -> :1
        XNACK s g FATAL IDS 1 1       -> :1
        XPENDING s g IDLE 100000 - + 9 -> [[1-0 "" :-1 :9223372036854775807] [3-0 "" :-1 :0]]
        XREADGROUP GROUP g bob CLAIM 100000 STREAMS s >
        -> [[s [[3-0 [n 3] ? :0] [1-0 [n 1] ? :9223372036854775807] [4-0 [n 4] :0 :0]]]]
        XPENDING s g                  -> [:4 1-0 4-0 [[ann 1] [bob 3]]]
        "#,
    );
}

#[test]
fn deletion_keeps_drops_or_respects_references() {
    filled(&Server::start(), 6).transcript(
        "
        XGROUP CREATE s h 0
        XREADGROUP GROUP g ann COUNT 5 STREAMS s >
        XREADGROUP GROUP h bob COUNT 5 STREAMS s >
        XACKDEL s g ACKED IDS 2 1 6   -> [:2 :-1]
        XACKDEL s h ACKED IDS 1 1     -> [:1]
        XDELEX s IDS 2 2 1            -> [:1 :-1]
        XDELEX s DELREF IDS 1 3       -> [:1]
        XDELEX s ACKED IDS 2 4 6      -> [:2 :2]
        XPENDING s h                  -> [:3 2-0 5-0 [[bob 3]]]
        XACK s g 5
        XACK s h 5
        XTRIM s MAXLEN 0 ACKED        -> :1
        XTRIM s MAXLEN 1 DELREF       -> :1
        XPENDING s g                  -> [:1 2-0 2-0 [[ann 1]]]
        ",
    );
}

#[test]
fn a_message_sent_twice_is_added_once_while_it_is_remembered() {
    let server = Server::with(&["--stream-idmp-maxsize", "2"]);
    let mut client = server.client();
    let first = client.run("XADD s IDMP p a * n 1");
    assert_eq!(client.run("XADD s IDMP p a * n 2"), first);
    assert_ne!(client.run("XADD s IDMP q a * n 1"), first);
    assert_eq!(client.run("XADD s IDMPAUTO p * x 1 y 2"), client.run("XADD s IDMPAUTO p * y 2 x 1"));
    client.run("XADD s IDMP p b * n 1");
    assert_ne!(client.run("XADD s IDMP p a * n 1"), first);
    let info = client.run("XINFO STREAM s");
    let counts = ["length", "pids-tracked", "iids-tracked", "iids-added", "iids-duplicates"];
    assert_eq!(counts.map(|name| info.field(name).to_string()), [":5", ":2", ":3", ":5", ":2"]);

    client.check("XADD s IDMP p a 5-* n 1", "-ERR syntax error, IDMP/IDMPAUTO can be used only with...");
    client.check("XCFGSET s IDMP-DURATION 1", "+OK");
    let last = client.run("XADD s IDMP p a * n 1");
    wait_until("the token expires", || client.run("XADD s IDMP p a * n 1") != last);
}

#[test]
fn a_blocked_read_gets_what_came_after_it_began() {
    let server = Server::start();
    let (mut writer, mut ahead, mut reader) = (filled(&server, 1), server.client(), server.client());
    ahead.block("XREAD BLOCK 0 STREAMS s 50");
    reader.block("XREAD BLOCK 0 STREAMS other s $ $");
    writer.pipeline(["MULTI", "XADD s 2 n 2", "XADD s 3 n 3", "EXEC"]);
    reader.expect("[[s [[2-0 [n 2]] [3-0 [n 3]]]]]");
    reader.check("XREAD BLOCK 1 STREAMS s $", "nil-array");
    writer.pipeline(["SET s text", "DEL s", "XADD s 51 n 51"]);
    ahead.expect("[[s [[51-0 [n 51]]]]]");
}

#[test]
fn a_blocked_group_read_ends_with_its_key_or_group() {
    let server = Server::start();
    let (mut writer, mut reader) = (server.client(), server.client());
    for (command, reply) in [
        ("XADD s 1 n 1", "[[s [[1-0 [n 1]]]]]"),
        ("XGROUP DESTROY s g", "-NOGROUP..."),
        ("DEL s", "-NOGROUP..."),
        ("RENAME s t", "-NOGROUP..."),
        ("FLUSHALL", "-NOGROUP..."),
        ("SET s text", "-WRONGTYPE..."),
    ] {
        writer.pipeline(["DEL s", "XGROUP CREATE s g $ MKSTREAM"]);
        reader.block("XREADGROUP GROUP g ann BLOCK 0 STREAMS s >");
        writer.run(command);
        reader.expect(reply);
    }
}

#[test]
fn a_blocked_claim_wakes_when_an_entry_has_idled() {
    filled(&Server::start(), 1).transcript(
        "
        XREADGROUP GROUP g ann STREAMS s >
        XREADGROUP GROUP g bob BLOCK 0 CLAIM 200 STREAMS s > -> [[s [[1-0 [n 1] ? :1]]]]
        ",
    );
}

#[test]
fn only_changes_to_entries_break_a_watch() {
    filled(&Server::start(), 1).transcript(
        "
        WATCH s
        XREADGROUP GROUP g ann STREAMS s >
        XNACK s g FAIL IDS 1 1
        XACK s g 1
        XGROUP DESTROY s g
        MULTI
        EXEC         -> []
        WATCH s
        XDEL s 1
        MULTI
        EXEC         -> nil-array
        ",
    );
}

#[test]
fn a_release_wakes_a_blocked_claim() {
    let server = Server::start();
    let (mut ann, mut bob) = (filled(&server, 1), server.client());
    ann.run("XREADGROUP GROUP g ann STREAMS s >");
    bob.block("XREADGROUP GROUP g bob BLOCK 0 CLAIM 1000000 STREAMS s >");
    ann.run("XNACK s g FAIL IDS 1 1");
    bob.expect("[[s [[1-0 [n 1] ? :1]]]]");
}

/// All that XINFO tells of `s`, apart from its blocks and from when its consumers were last there.
fn state(server: &Server) -> String {
    fn lasting(reply: &Reply) -> String {
        let is_passing = |name: &Reply| {
            ["radix-tree-", "seen-time", "active-time"].iter().any(|start| name.text().starts_with(start))
        };
        match reply {
            Reply::Map(items) => {
                items.chunks(2).filter(|pair| !is_passing(&pair[0])).flatten().map(lasting).collect()
            }
            Reply::Array(items) => items.iter().map(lasting).collect(),
            _ => format!("{reply} "),
        }
    }
    lasting(&server.resp3_client().run("XINFO STREAM s FULL COUNT 0"))
}

/// Runs the commands, and checks that the log gives back their state after a crash. Returns the log.
fn survives_a_crash(commands: &str) -> (Server, String) {
    let mut server = Server::with(&["--appendonly", "yes", "--stream-node-max-entries", "3"]);
    filled(&server, 20).transcript(commands);
    let before = state(&server);
    server.try_restart(&["--stream-node-max-entries", "100"]).unwrap();
    assert_eq!(state(&server), before);
    let log = fs::read(server.dir().join("appendonlydir/appendonly.aof.1.incr.aof")).unwrap();
    (server, String::from_utf8_lossy(&log).to_uppercase())
}

#[test]
fn the_log_replays_in_commands_that_older_servers_know() {
    let (_, log) = survives_a_crash(
        "
        XADD s MAXLEN ~ 16 * n now
        XGROUP CREATE s h 10 ENTRIESREAD 10
        XREADGROUP GROUP g ann COUNT 12 STREAMS s >
        XREADGROUP GROUP h bob COUNT 2 NOACK STREAMS s >
        XREADGROUP GROUP h bob COUNT 3 STREAMS s >
        XREADGROUP GROUP h cat STREAMS s 0
        XREADGROUP GROUP g ann COUNT 9 STREAMS s 0
        XREADGROUP GROUP g dan CLAIM 0 COUNT 2 STREAMS s >
        XACKDEL s g IDS 1 4
        XTRIM s MINID 6 DELREF
        XACK s g 6
        XTRIM s MINID 8 ACKED      -> :1
        XDELEX s DELREF IDS 1 14
        XDELEX s IDS 1 8
        XAUTOCLAIM s g eve 0 - COUNT 3
        XCLAIM s h eve 0 13 20 IDLE 5000 FORCE LASTID 18
        ",
    );
    for word in ["XACKDEL", "XDELEX", "XREADGROUP", "DELREF", "ACKED", "~"] {
        assert!(!log.contains(word), "the log has {word}");
    }
}

#[test]
fn the_log_keeps_what_only_redis_8_can_say() {
    let (server, _) = survives_a_crash(
        "
        XCFGSET s IDMP-MAXSIZE 5
        XADD s IDMPAUTO p * n 1
        XADD s IDMPAUTO p * n 1
        XREADGROUP GROUP g ann COUNT 9 STREAMS s >
        XNACK s g SILENT IDS 2 3 1
        XACK s g 2 4 8
        XTRIM s MAXLEN 0 ACKED     -> :3
        ",
    );
    server.client().transcript("XADD s IDMPAUTO p * n 1\n XLEN s -> :18");
}

#[test]
fn a_log_from_redis_replays_as_it_first_ran() {
    let commands = [
        "XADD s 1-0 n 1",
        "XADD s IDMP p a 2-0 n 2",
        // A duplicate, whose token has long expired, and then the token used anew.
        "XADD s IDMP p a * n 2",
        "XADD s MAXLEN = 2 LIMIT 1 IDMP p a 3-0 n 3",
    ];
    let log = commands.map(|command| encode(&words(command))).concat();
    let server = Launch::in_memory().flags(&["--appendonly", "yes"]).file("appendonly.aof", log).start();
    server.client().check("XRANGE s - +", "[[2-0 [n 2]] [3-0 [n 3]]]");
}
