//! I/O threads. With `ZEST_TEST_THREADS=4`, all the other socket tests run on them too.

use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::support::{Client, Reply, Server, encode, wait_until};

const THREADS: &[&str] = &["--io-threads", "3"];

fn thread_of(client: &mut Client) -> usize {
    let info = client.run("CLIENT INFO").text();
    info.split(' ').find_map(|field| field.strip_prefix("io-thread=")?.parse().ok()).unwrap()
}

#[test]
fn connections_are_spread_over_the_threads() {
    let server = Server::with(THREADS);
    let mut clients = Vec::from_iter((0..8).map(|_| server.client()));
    let mut threads = Vec::from_iter(clients.iter_mut().map(thread_of));
    threads.sort();
    threads.dedup();
    assert_eq!(threads, [1, 2]);
    assert_eq!(clients[0].info("io_threads_active"), "1");
    assert!(clients[0].info("io_thread_0").starts_with("clients=0,reads=0,writes=0,busy_usec="));
    assert!(!clients[0].info("io_thread_2").contains("reads=0"));
}

#[test]
fn a_lone_client_stays_with_the_executor_unless_threads_are_asked_for() {
    for flags in [&["--io-threads", "auto"][..], &["--io-threads", "3", "--io-threads-always-active", "no"]] {
        let server = Server::with(flags);
        let mut client = server.client();
        (0..2000).for_each(|_| _ = client.run("INCR n"));
        assert_eq!((thread_of(&mut client), client.info("io_threads_active")), (0, "0".into()));
    }
}

#[test]
fn connections_move_back_and_forth_without_losing_a_byte() {
    let server = Server::with(THREADS);
    let (mut admin, is_done) = (server.client(), AtomicBool::new(false));
    admin.run("SETRANGE long 300000 x");
    thread::scope(|scope| {
        // Few enough never to count as a high load.
        for key in ["a", "b"] {
            let (mut client, is_done) = (server.client(), &is_done);
            scope.spawn(move || {
                for round in (0..).take_while(|_| !is_done.load(Relaxed)) {
                    let counts = (0..200).map(|_| format!("INCR {key}"));
                    let replies =
                        client.pipeline(["GET long".into(), "PING".into()].into_iter().chain(counts));
                    assert_eq!(replies[0].bytes().len(), 300_001);
                    assert!(
                        replies[2..].iter().cloned().eq((1..=200).map(|at| Reply::Integer(200 * round + at)))
                    );
                }
            });
        }
        for _ in 0..40 {
            admin.run("CONFIG SET io-threads-always-active no");
            wait_until("all have come back", || admin.info("io_thread_0").starts_with("clients=3,"));
            admin.run("CONFIG SET io-threads-always-active yes");
            wait_until("all have left", || admin.info("io_thread_0").starts_with("clients=0,"));
        }
        is_done.store(true, Relaxed);
    });
}

#[test]
fn clients_that_arrive_together_are_each_admitted_as_themselves() {
    let server = Server::with(&["--io-threads", "2"]);
    server.client().transcript("SET key value\nACL SETUSER other on nopass ~other +@all");
    let cases = [
        ("AUTH other any", "-NOPERM..."),
        ("MULTI", "+QUEUED"),
        ("SUBSCRIBE channel", "-ERR Can't execute..."),
        ("SELECT 1", "nil"),
    ];
    let cases = cases.into_iter().flat_map(|case| [("PING", "value"), case]);
    let mut clients = Vec::from_iter(cases.map(|(setup, expected)| {
        let mut client = server.client();
        client.run(setup);
        (client, expected)
    }));
    server.signal("STOP");
    clients.iter_mut().for_each(|(client, _)| client.send("GET key"));
    server.signal("CONT");
    clients.iter_mut().for_each(|(client, expected)| client.expect(expected));
}

#[test]
fn a_request_that_is_split_where_its_value_looks_like_a_request_runs_once() {
    let server = Server::with(THREADS);
    let (mut client, inner) = (server.client(), encode(&["DEL", "kept"]));
    client.run("SET kept 1");
    let request = encode(&[b"SET", &b"key"[..], &inner]);
    let (start, rest) = request.split_at(request.len() - inner.len() - 2);
    client.send_raw(start);
    client.expect_quiet();
    client.send_raw(rest);
    client.expect("+OK");
    client.check("EXISTS kept key", ":2");
}

#[test]
fn a_waiter_that_has_hung_up_on_one_thread_takes_nothing_pushed_on_another() {
    let server = Server::with(THREADS);
    let mut pusher = server.client();
    for length in 1..=200 {
        let mut waiter = server.client();
        waiter.send_raw([encode(&["PING"]), encode(&["BLPOP", &format!("list{length}"), "0"])].concat());
        waiter.expect("+PONG");
        // Closing would not do: another test's child process may hold the descriptor for a moment.
        waiter.stream().get_ref().shutdown(Shutdown::Both).unwrap();
        pusher.run(&format!("RPUSH list{length} job"));
        pusher.check("DBSIZE", &format!(":{length}"));
    }
}

#[test]
fn what_is_sent_behind_a_long_script_waits_for_it() {
    let server = Server::with(&[THREADS, &["--busy-reply-threshold", "10"]].concat());
    let (mut client, mut other) = (server.client(), server.client());
    client.send_raw([encode(&["BLPOP", "go", "0"]), encode(&["EVAL", "while true do end", "0"])].concat());
    other.run("RPUSH go now");
    other.wait_for("PING", "-BUSY...");
    client.send("INCR n");
    other.check("GET n", "-BUSY...");
    other.check("SCRIPT KILL", "+OK");
    client.transcript("-> [go now]\n-> -ERR Script killed...\n-> :1");
}

#[test]
fn every_acknowledged_write_survives_a_kill() {
    let mut server = Server::with(&[THREADS, &["--appendonly", "yes"]].concat());
    let writers = Vec::from_iter((0..6).map(|_| server.redis_connection()).map(|mut connection| {
        let increments =
            std::iter::from_fn(move || redis::cmd("INCR").arg("n").query::<i64>(&mut connection).ok());
        thread::spawn(|| increments.take(1_000_000).last())
    }));
    let mut client = server.client();
    wait_until("there are many writes", || matches!(client.run("STRLEN n"), Reply::Integer(4..)));
    server.restart();
    let told = writers.into_iter().filter_map(|writer| writer.join().unwrap()).max().unwrap();
    assert!(server.client().run("GET n").text().parse::<i64>().unwrap() >= told);
}

#[test]
fn bulky_replies_that_leave_in_several_batches_keep_their_order() {
    let server = Server::with(&["--io-threads", "2"]);
    server.client().run("SETRANGE long 3000 x");
    let mut clients = Vec::from_iter((0..8).map(|_| server.client()));
    for round in 0..3 {
        server.signal("STOP");
        for (number, client) in clients.iter_mut().enumerate() {
            let pair = [encode(&["GET", "long"]), encode(&["INCR", &number.to_string()])].concat();
            client.send_raw(pair.repeat(150));
        }
        server.signal("CONT");
        for client in &mut clients {
            for count in 1..=150 {
                assert_eq!(client.read().bytes().len(), 3001);
                assert_eq!(client.read().integer(), 150 * round + count);
            }
        }
    }
}

#[test]
fn a_connection_that_fails_under_its_own_busy_script_outlasts_the_script() {
    let server = Server::with(&["--io-threads", "2", "--busy-reply-threshold", "1"]);
    let (mut author, mut other) = (server.client(), server.client());
    other.run("SETRANGE long 50000 x");
    let describe = format!("CLIENT LIST ID {}", author.call("CLIENT ID").integer());
    wait_until("its socket and its thread are full", || {
        author.send_raw("GET long\r\n".repeat(4));
        thread::sleep(Duration::from_millis(20));
        !other.call(&describe).text().contains(" obl=0 ")
    });
    author.send("EVAL \"while true do end\" 0");
    other.wait_for("PING", "-BUSY...");
    drop(author);
    thread::sleep(Duration::from_millis(100));
    other.check("SCRIPT KILL", "+OK");
    other.wait_for("PING", "+PONG");
    wait_until("it is gone", || other.info_number("connected_clients") == 1);
}
