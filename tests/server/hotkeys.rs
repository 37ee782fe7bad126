//! HOTKEYS, and INFO's counts of slow commands and of background work.

use crate::support::{Reply, Server, wait_until};

#[test]
fn keys_are_ranked_by_their_traffic_while_tracking_is_on() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript(
        r#"
        HOTKEYS START METRICS 1 GPU          -> -ERR METRICS no valid metrics...
        HOTKEYS START METRICS 1 NET COUNT 2  -> +OK
        HOTKEYS START METRICS 1 CPU          -> -ERR hotkey tracking session already in progress
        SET a 1
        MULTI
        GET a
        EXEC
        MGET b c
        GET b
        HOTKEYS RESET                        -> -ERR hotkey tracking session in progress...
        HOTKEYS STOP                         -> +OK
        GET b
        "#,
    );
    let Reply::Array(nodes) = client.call("HOTKEYS GET") else { panic!("no array") };
    let Reply::Array(fields) = &nodes[0] else { panic!("no fields") };
    // SET is 27 + 5 bytes, GET is 20 + 7 or 20 + 5, and MGET's 28 + 14 are shared.
    assert_eq!(fields.last(), Some(&Reply::parse("[a :59 b :46]")));
    client.run("HOTKEYS START METRICS 1 CPU DURATION 1");
    wait_until("tracking stops", || client.info("hotkeys-tracking-active") == "0");
    client.check("HOTKEYS RESET", "+OK");
}

#[test]
fn info_counts_slow_commands_and_what_the_sweep_removes() {
    let server = Server::with(&["--slowlog-log-slower-than", "0"]);
    let mut client = server.client();
    client.transcript("CONFIG RESETSTAT \n SET a 1 PX 1 \n CONFIG SET slowlog-log-slower-than -1");
    wait_until("the key is swept", || client.info("expired_keys_active") == "1");
    assert_eq!(client.info("slowlog_commands_count"), "2");
    assert!(client.info("cmdstat_set").contains("slowlog_count=1,"));
    assert!(client.info_number("eventloop_cycles") >= 3);
}
