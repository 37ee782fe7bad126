//! The protocol, and a connection from its first byte to its last.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use zest::node::table;

use crate::support::{Launch, Server, encode, transcript, wait_until};

#[test]
fn inline_and_framed_requests_mix_and_may_come_a_byte_at_a_time() {
    let server = Server::start();
    let mut client = server.client();
    let requests =
        [b"*0\r\n\r\nSET k \"a\\r\\nb\"\r\n".as_slice(), &encode(&["GET", "k"]), b"ping\n"].concat();
    requests.iter().for_each(|&byte| client.send_raw([byte]));
    ["+OK", "\"a\\r\\nb\"", "+PONG"].into_iter().for_each(|reply| client.expect(reply));
}

#[test]
fn a_malformed_frame_ends_the_connection_after_the_earlier_replies() {
    let server = Server::start();
    let long = "a".repeat(70_000);
    for frame in [
        "*x\r\n",
        "*1\r\n$-5\r\n",
        "*1\r\n:1\r\n",
        "*1\r\n\r\n",
        "*1\r\n$536870913\r\n",
        "GET \"a\r\n",
        &long,
    ] {
        let mut client = server.client();
        client.send_raw(format!("PING\r\n{frame}"));
        ["+PONG", "-ERR Protocol error...", "closed"].into_iter().for_each(|reply| client.expect(reply));
    }
}

#[test]
fn a_client_that_sends_everything_before_it_reads_is_served() {
    let server = Server::start();
    let (mut client, message) = (server.client(), "x".repeat(100));
    client.send_raw(encode(&["ECHO", &message]).repeat(300_000));
    client.stream().get_ref().shutdown(Shutdown::Write).unwrap();
    let mut replies = String::new();
    client.stream().read_to_string(&mut replies).unwrap();
    assert!(replies == format!("$100\r\n{message}\r\n").repeat(300_000));
}

#[test]
fn a_client_that_never_reads_is_held_back() {
    let server = Server::start();
    let (mut deaf, mut other) = (server.client(), server.client());
    deaf.run("SETRANGE big 1000000 x");
    deaf.send_raw("GET big\r\n".repeat(2000));
    other.expect_quiet();
    assert!(other.info_number("used_memory") < 32 << 20);
}

#[test]
fn waiters_are_served_oldest_first_and_one_that_left_takes_nothing() {
    let server = Server::start();
    let [mut gone, mut first, mut second, mut writer] = [(); 4].map(|()| server.client());
    [&mut gone, &mut first, &mut second].into_iter().for_each(|client| client.block("BZPOPMIN other z 0"));
    first.send("PING");
    drop(gone);
    wait_until("the hang-up", || writer.info("blocked_clients") == "2");
    writer.run("ZADD z 1 a 2 b 3 c");
    first.expect("[z a 1]");
    first.expect("+PONG");
    second.expect("[z b 2]");
    writer.check("BZPOPMIN other 0.01", "nil-array");
}

#[test]
fn hello_and_reset_switch_the_protocol() {
    transcript(
        "HELLO 4 -> -NOPROTO unsupported protocol version
         HELLO 3 SETNAME me -> %[server redis version 8.8.0 proto :3 id ? mode standalone role master modules [? ?]]
         GET none -> null
         RESET -> +RESET
         CLIENT GETNAME -> nil
         NONESUCH \"a\\nb\" -> -\"ERR unknown command 'NONESUCH', with args beginning with: 'a b' \"
         QUIT -> +OK
         -> closed",
    );
}

#[test]
fn an_http_request_runs_nothing() {
    let server = Server::start();
    let mut browser = server.client();
    browser.send_raw("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET owned 1\r\n");
    browser.expect("closed");
    server.client().check("DBSIZE", ":0");
}

#[test]
fn it_serves_a_unix_socket_and_removes_it_on_sigterm() {
    let mut server = Server::with(&["--unixsocket", "zest.sock"]);
    let path = server.dir().join("zest.sock");
    let (mut socket, mut reply) = (UnixStream::connect(&path).unwrap(), String::new());
    socket.write_all(b"PING\r\nQUIT\r\n").and_then(|()| socket.read_to_string(&mut reply)).unwrap();
    assert_eq!(reply, "+PONG\r\n+OK\r\n");
    server.signal("TERM");
    assert!(server.wait_for_exit().success() && !path.exists());
}

#[test]
fn a_port_in_use_stops_the_start() {
    let first = Server::start();
    let second = Launch::in_memory().flags(&["--unixsocket", "no/such/folder/zest.sock"]).try_start();
    assert!(second.err().unwrap().contains("cannot listen on no/such/folder/zest.sock"));
    let (server, port) = (Server::start(), first.port());
    server.client().check(&format!("CONFIG SET port {port}"), "-ERR CONFIG SET failed...");
    server.client().check("PING", "+PONG");
}

#[test]
fn a_renamed_command_answers_only_to_its_new_name() {
    let server = Launch::in_memory().config("rename-command GET fetch\nrename-command KEYS \"\"\n").start();
    server
        .client()
        .transcript("FETCH k -> nil\nGET k -> -ERR unknown command...\nKEYS * -> -ERR unknown command...");
}

#[test]
fn command_describes_the_table() {
    assert!(table().iter().all(|command| command.summary.ends_with('.')));
    transcript(
        "COMMAND GETKEYS ZUNIONSTORE out 2 a b WEIGHTS 1 2 -> [out a b]
         COMMAND GETKEYSANDFLAGS RENAME a b -> [[a [+RW +access +delete]] [b [+OW +update]]]
         COMMAND GETKEYS ZUNION 3 a -> -ERR Invalid arguments specified for command
         COMMAND GETKEYS ZUNIONSTORE out 3 a -> -ERR Invalid arguments specified for command
         COMMAND INFO cluster|slots -> [[? :2 [+loading +stale] :0 :0 :0 ? [nondeterministic_output] [] []]]
         COMMAND LIST FILTERBY PATTERN pexpire* -> [pexpire pexpireat pexpiretime]
         COMMAND INFO mset nonesuch -> [[mset :-3 [+write +denyoom] :1 :-1 :2 [+@write +@string +@slow] [request_policy:multi_shard ?] ? []] nil]
         COMMAND DOCS flushdb -> [flushdb [summary ? group server arguments [[name ? type oneof flags [+optional] arguments [? ?]]]]]",
    );
}

#[test]
fn a_reply_is_cut_off_at_the_output_limit_before_it_is_built() {
    let server = Server::with(&["--client-output-buffer-limit", "normal 10mb 0 0"]);
    let mut client = server.client();
    client.run("SETRANGE big 1000000 x");
    client.check(&format!("MGET{}", " big".repeat(100_000)), "closed");
    server.client().check("STRLEN big", ":1000001");
}

#[test]
fn the_soft_output_limit_runs_out_in_silence() {
    let server = Server::with(&["--client-output-buffer-limit", "normal 0 1000 1"]);
    let (mut client, mut slow) = (server.client(), server.client());
    client.run("SETRANGE big 30000000 x");
    slow.send("GET big");
    // The reply to INFO is over the limit too, but not for long.
    wait_until("the drop", || server.client().info("client_output_buffer_limit_disconnections") == "1");
}

#[test]
fn one_request_past_the_input_limit_is_not_run() {
    let server = Server::with(&["--client-query-buffer-limit", "1mb"]);
    let mut client = server.client();
    _ = client.stream().get_mut().write_all(&encode(&["SET", "k", &"v".repeat(1 << 20)]));
    wait_until("the drop", || server.client().info("client_query_buffer_limit_disconnections") == "1");
    server.client().check("EXISTS k", ":0");
}

#[test]
fn a_wait_does_not_count_towards_the_idle_timeout() {
    // With so many ticks, some wait ends in the same step as a search for idle clients.
    let server = Server::with(&["--hz", "500"]);
    let mut waiters: Vec<_> = (0..20).map(|_| server.client()).collect();
    for (number, waiter) in waiters.iter_mut().enumerate() {
        waiter.send(&format!("BLPOP nothing {}", 1.3 + 0.007 * number as f64));
        waiter.send("PING");
    }
    server.client().check("CONFIG SET timeout 1", "+OK");
    for waiter in &mut waiters {
        waiter.expect("nil-array");
        waiter.expect("+PONG");
    }
}

#[test]
fn the_log_replays_the_commands_that_ran_though_their_names_are_swapped() {
    let renames = ["--rename-command", "SET", "PUT", "--rename-command", "SETNX", "SET"];
    let mut server = Launch::bare().flags(&renames).start();
    server.client().transcript("PUT k 1 -> +OK \n PUT k 2 -> +OK \n SET k 3 -> :0");
    server.restart();
    server.client().check("GET k", "2");
}

#[test]
fn a_tiny_limit_on_clients_memory_can_be_undone() {
    let server = Server::start();
    let mut client = server.client();
    client.run("CONFIG SET maxmemory-clients 1");
    client.check("BLPOP nothing 0.3", "nil-array");
    client.run("CONFIG SET maxmemory-clients 0");
}

#[test]
fn a_client_past_its_share_of_memory_costs_no_keys() {
    let server = Server::with(&["--maxmemory", "8mb", "--maxmemory-clients", "2mb"]);
    let (mut hoarder, mut other) = (server.client(), server.client());
    other.run("CONFIG SET maxmemory-policy allkeys-lru");
    other.run("SETRANGE kept 3000000 x");
    hoarder.run("MULTI");
    let queued = encode(&["SET", "k", &"x".repeat(100_000)]).repeat(100);
    _ = hoarder.stream().get_mut().write_all(&queued);
    wait_until("the eviction", || other.info("evicted_clients") == "1");
    assert_eq!(other.info("evicted_keys"), "0");
}
