//! Long commands on real threads. `tests/simulation` has what can happen while one runs.

use std::net::Shutdown;
use std::thread;

use crate::support::Server;

/// The list `large` has 6 MB.
fn filled(flags: &[&str]) -> Server {
    let server = Server::with(flags);
    let script = "for i = 1, 6000 do redis.call('RPUSH', 'large', string.rep('x', 1000)) end";
    server.client().call_with(&["EVAL", script, "0"]);
    server
}

#[test]
fn a_client_that_has_stopped_sending_gets_every_reply_and_the_slow_log_one_entry() {
    let server = filled(&["--slowlog-log-slower-than", "0"]);
    let (mut client, mut observer) = (server.client(), server.client());
    observer.run("SLOWLOG RESET");
    client.send_raw("LRANGE large 0 9\r\nCOPY large copy\r\nRPUSH copy last\r\nLRANGE copy 0 -1\r\n");
    client.stream().get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read().items().len(), 10);
    client.expect(":1");
    client.expect(":6001");
    assert_eq!(client.read().items().len(), 6001);
    observer.check("SLOWLOG LEN", ":5");
    assert_eq!(observer.info_number("long_commands_started"), 2);
}

#[test]
fn monitor_shows_a_long_xread_once() {
    let server = Server::with(&["--long-command-threshold", "1"]);
    let (mut client, mut monitor) = (server.client(), server.client());
    client.run("XADD x 1 f v");
    monitor.run("MONITOR");
    client.pipeline(["XREAD STREAMS x 0", "ECHO done"]);
    for command in ["XREAD", "ECHO"] {
        assert!(monitor.read().text().contains(command));
    }
}

#[test]
fn a_costly_regex_makes_a_small_search_long() {
    let server = Server::start();
    let mut client = server.client();
    client.run(&format!("ARSET texts 0 {}", "a".repeat(10_000)));
    for (regex, started) in [("b", 0), ("a{200}a{200}", 1)] {
        client.call_with(&["ARGREP", "texts", "-", "+", "RE", regex]).items();
        assert_eq!(client.info_number("long_commands_started"), started);
    }
}

#[test]
fn a_long_reply_keeps_to_the_output_limit() {
    let server = filled(&["--client-output-buffer-limit", "normal 1mb 0 0"]);
    server.client().check("LRANGE large 0 -1", "closed");
    server.client().check("LPUSH large first", ":6001");
}

#[test]
fn a_result_is_not_refused_for_the_memory_that_it_takes() {
    let server = filled(&[]);
    let mut client = server.client();
    let limit_bytes = client.info_number("used_memory") + (3 << 20);
    client.run(&format!("CONFIG SET maxmemory {limit_bytes}"));
    client.check("COPY large copy", ":1");
    client.check("COPY large again", "-OOM...");
}

#[test]
fn unions_are_atomic_beside_writers() {
    let server = Server::with(&["--long-command-threshold", "1"]);
    server.client().pipeline((0..1000).map(|member| format!("SADD a m{member}")));
    thread::scope(|scope| {
        for command in ["SUNIONSTORE out a b", "ZUNIONSTORE ranked 2 a b", "SUNIONCARD 2 b a"] {
            let mut client = server.client();
            scope.spawn(move || (0..30).for_each(|_| client.check(command, ":1000")));
        }
        let mut mover = server.client();
        (0..100).for_each(|member| mover.check(&format!("SMOVE a b m{member}"), ":1"));
    });
    assert_eq!(server.client().info_number("long_commands_redone"), 0);
}
