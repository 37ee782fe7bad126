//! What one request of a pipeline leaves behind must never mislead the next.

use crate::support::{Client, Server, encode, wait_until};

/// Sends all the requests in one write, so that they make one batch.
fn check_batch(client: &mut Client, steps: &[(&str, &str)]) {
    client.send_raw(steps.iter().map(|(request, _)| format!("{request}\r\n")).collect::<String>());
    steps.iter().for_each(|(_, reply)| client.expect(reply));
}

#[test]
fn a_key_is_looked_up_afresh_after_its_entry_has_gone_or_moved() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline(["SET a 1", "SET b 2", "SELECT 1", "SET b 3", "SET a 4", "SELECT 0"]);
    #[rustfmt::skip]
    check_batch(&mut client, &[
        ("DEL a", ":1"), ("GET a", "nil"),
        ("SET c 5", "+OK"), ("GET a", "nil"),
        ("APPEND b 0", ":2"), ("GET b", "20"),
        ("SELECT 1", "+OK"), ("GET a", "4"), ("GET b", "3"),
        ("SWAPDB 0 1", "+OK"), ("GET b", "20"),
        ("FLUSHALL", "+OK"), ("GET b", "nil"),
    ]);
}

#[test]
fn a_repeated_command_is_still_checked_for_arity_state_and_keys() {
    let server = Server::start();
    #[rustfmt::skip]
    check_batch(&mut server.client(), &[
        ("GET a", "nil"), ("GET a b", "-ERR wrong number..."),
        ("GET a", "nil"), ("MULTI", "+OK"), ("GET a", "+QUEUED"), ("GET a", "+QUEUED"), ("DISCARD", "+OK"),
        ("OBJECT ENCODING a", "nil"), ("OBJECT OTHER a", "-ERR unknown subcommand..."),
        ("GET b", "nil"), ("ACL SETUSER default resetkeys ~a", "+OK"),
        ("GET a", "nil"), ("GET b", "-NOPERM..."),
    ]);
}

#[test]
fn a_run_of_writes_stops_at_maxmemory() {
    let server = Server::with(&["--maxmemory", "20mb"]);
    let replies = server.client().pipeline((0..40).map(|key| format!("SETRANGE {key} 4000000 x")));
    assert!((1..=6).contains(&replies.iter().filter(|reply| !reply.to_string().contains("OOM")).count()));
}

#[test]
fn time_passes_during_a_fast_command_with_many_arguments() {
    let server = Server::start();
    let mut client = server.client();
    let members = (0..200_000).map(|member| member.to_string());
    let heavy = encode(&Vec::from_iter(["SADD".into(), "s".into()].into_iter().chain(members)));
    // The heavy request is held back until the others have come, so that all three run in one turn.
    client.block("BLPOP nothing 0");
    client.send_raw([b"SET brief v PX 1\r\n".as_slice(), &heavy, b"EXISTS brief\r\n"].concat());
    let mut other = server.client();
    wait_until("all is read", || other.info_number("total_net_input_bytes") > heavy.len());
    other.run("RPUSH nothing x");
    ["[nothing x]", "+OK", ":200000", ":0"].into_iter().for_each(|reply| client.expect(reply));
}

#[test]
fn replies_that_wait_to_be_sent_cost_no_more_keys_than_their_size() {
    let server = Server::with(&["--maxmemory", "6mb", "--maxmemory-policy", "allkeys-lru"]);
    let (mut readers, mut other) = (Vec::from_iter((0..100).map(|_| server.client())), server.client());
    other.run("SETRANGE value 10000 x");
    other.run("CLIENT PAUSE 300");
    readers.iter_mut().for_each(|reader| reader.send_raw("GET value\r\nGET value\r\n"));
    readers.iter_mut().for_each(|reader| assert_eq!(reader.read().bytes().len(), 10_001));
    assert_eq!(other.info("evicted_keys"), "0");
}
