//! INFO, CLIENT, SLOWLOG, MONITOR, LATENCY, MEMORY and DEBUG.

use crate::support::{Client, Reply, Server, transcript};

fn with_debug() -> Server {
    Server::with(&["--enable-debug-command", "local"])
}

fn id_of(client: &mut Client) -> i64 {
    client.run("CLIENT ID").integer()
}

#[test]
fn info_gives_the_sections_asked_for() {
    let server = Server::start();
    let mut client = server.client();
    let mut headings = |command| {
        let info = client.run(command).text();
        info.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(headings("INFO CPU nothing server cpu"), "Server CPU");
    assert!(headings("INFO").contains("Keyspace") && !headings("INFO").contains("Commandstats"));
    assert!(headings("INFO all").contains("Commandstats"));
}

#[test]
fn info_counts_what_happened_until_it_is_reset() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript(
        "
        CONFIG RESETSTAT
        SET a x EX 100
        SET b x
        GET a
        GET missing
        INCR a  -> -ERR value is not...
        INCR    -> -ERR wrong number...
        ",
    );
    assert_eq!(client.info("total_commands_processed"), "6");
    assert_eq!([client.info("keyspace_hits"), client.info("keyspace_misses")], ["1", "1"]);
    assert_eq!(client.info("errorstat_ERR"), "count=2");
    assert!(client.info("cmdstat_incr").ends_with("rejected_calls=1,failed_calls=1"));
    assert!(client.info("latency_percentiles_usec_set").starts_with("p50="));
    assert!(client.info("db0").starts_with("keys=2,expires=1,avg_ttl="));
    client.run("CONFIG RESETSTAT");
    assert_eq!([client.info("keyspace_hits"), client.info("total_error_replies")], ["0", "0"]);
}

#[test]
fn client_list_shows_each_clients_state() {
    let server = Server::start();
    let (mut worker, mut admin) = (server.resp3_client(), server.client());
    let id = id_of(&mut worker);
    worker.transcript("SELECT 2\nCLIENT SETNAME worker\nCLIENT SETINFO lib-name py\nCLIENT NO-EVICT on");
    worker.block("BZPOPMIN jobs 0");
    let line = admin.run(&format!("CLIENT LIST ID {id} 999")).text();
    for field in ["name=worker", "flags=be", "db=2", "cmd=bzpopmin", "resp=3", "lib-name=py", "user=default"]
    {
        assert!(line.split_whitespace().any(|own| own == field), "{field} is not in {line}");
    }
    assert_eq!(admin.run("CLIENT LIST TYPE normal").text().lines().count(), 2);
    admin.transcript(
        "
        CLIENT LIST TYPE pubsub        -> \"\"
        CLIENT LIST TYPE other         -> -ERR Unknown client type 'other'
        CLIENT SETNAME 'a b'           -> -ERR Client names cannot contain spaces...
        CLIENT SETINFO lib-ver 'a b'   -> -ERR lib-ver cannot contain spaces...
        CLIENT GETNAME                 -> nil
        ",
    );
}

#[test]
fn client_kill_closes_those_that_match_every_filter() {
    let server = Server::start();
    let (mut victim, mut admin) = (server.client(), server.client());
    let id = id_of(&mut victim);
    admin.check(&format!("CLIENT KILL ID {id} TYPE pubsub"), ":0");
    admin.check(&format!("CLIENT KILL ID {id} USER default"), ":1");
    victim.expect("closed");
    admin.transcript(
        "
        CLIENT KILL 127.0.0.1:1    -> -ERR No such client
        CLIENT KILL USER nobody    -> -ERR No such user 'nobody'
        CLIENT KILL MAXAGE 1000    -> :0
        CLIENT KILL TYPE normal    -> :0
        CLIENT KILL SKIPME no      -> :1
        -> closed
        ",
    );
}

#[test]
fn client_unblock_ends_a_wait_either_way() {
    let server = Server::start();
    let (mut waiter, mut admin) = (server.client(), server.client());
    let id = id_of(&mut waiter);
    admin.check(&format!("CLIENT UNBLOCK {id}"), ":0");
    for (reason, answer) in
        [("TIMEOUT", "nil-array"), ("ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK")]
    {
        waiter.block("BZPOPMIN jobs 0");
        admin.check(&format!("CLIENT UNBLOCK {id} {reason}"), ":1");
        waiter.expect(answer);
    }
}

#[test]
fn a_write_pause_holds_writes_but_not_reads() {
    let server = Server::start();
    let (mut writer, mut admin) = (server.client(), server.client());
    admin.run("CLIENT PAUSE 100000 WRITE");
    writer.block("SET a 1");
    admin.transcript("GET a -> nil\nCLIENT UNPAUSE -> +OK");
    writer.expect("+OK");
    admin.transcript("CLIENT PAUSE 50\nGET a -> 1");
}

#[test]
fn client_reply_silences_one_reply_or_all() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw(
        "CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nBAD\r\nCLIENT REPLY ON\r\n",
    );
    client.transcript("-> :2\n-> +OK\nGET n -> 3");
}

#[test]
fn slowlog_keeps_slow_commands_abridged_and_without_passwords() {
    with_debug().client().transcript(
        "
        CONFIG SET slowlog-log-slower-than 200000
        SLOWLOG RESET
        CLIENT SETNAME me
        DEBUG SLEEP 0.25
        SLOWLOG GET        -> [[? ? ? [DEBUG SLEEP 0.25] ? me]]
        CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2
        CONFIG SET masterauth secret
        SLOWLOG GET 1      -> [[? ? ? [CONFIG SET masterauth \"(redacted)\"] ? me]]
        CONFIG SET slowlog-entry-max-argc 3 slowlog-entry-max-string-len 3
        DEL abcde b c
        SLOWLOG GET 1      -> [[? ? ? [DEL \"abc... (2 more bytes)\" \"... (2 more arguments)\"] ? me]]
        SLOWLOG LEN        -> :2
        SLOWLOG GET -2     -> -ERR count should be greater than or equal to -1
        ",
    );
}

#[test]
fn monitor_shows_commands_but_no_passwords() {
    let server = Server::start();
    let (mut monitor, mut client) = (server.client(), server.client());
    monitor.check("MONITOR", "+OK");
    client.transcript("SET k \"a\\n\"\nCONFIG SET masterauth secret\nAUTH ann secret -> -WRONGPASS...");
    assert!(monitor.read().text().ends_with(r#"] "SET" "k" "a\n""#));
    assert!(monitor.read().text().ends_with(r#"] "AUTH" "(redacted)" "(redacted)""#));
    monitor.check("RESET", "+RESET");
    client.run("PING");
    monitor.expect_quiet();
}

#[test]
fn latency_records_stalls_and_histograms() {
    let server = with_debug();
    let mut client = server.client();
    client.transcript(
        "
        CONFIG SET latency-monitor-threshold 200
        DEBUG SLEEP 0.25
        LATENCY LATEST                -> [[command ? ? ?]]
        LATENCY HISTORY command       -> [[? ?]]
        LATENCY HISTOGRAM debug nope  -> [debug [calls :1 histogram_usec [? :1]]]
        LATENCY GRAPH fork            -> -ERR No samples available for event 'fork'
        ",
    );
    assert!(client.run("LATENCY GRAPH command").text().starts_with("command - high "));
    assert!(client.run("LATENCY DOCTOR").text().contains("command"));
    client.transcript("LATENCY RESET fork -> :0\nLATENCY RESET -> :1\nLATENCY LATEST -> []");
}

#[test]
fn memory_usage_follows_the_size_of_a_value() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript("SETRANGE big 99999 x\nMEMORY USAGE missing -> nil\nMEMORY PURGE -> +OK");
    assert!((100_000..250_000).contains(&client.run("MEMORY USAGE big SAMPLES 0").integer()));
    let stats = client.run("MEMORY STATS");
    assert_eq!(stats.field("keys.count").integer(), 1);
    assert!(stats.field("dataset.bytes").integer() >= 100_000);
}

#[test]
fn debug_and_cluster_mode_are_off_by_default() {
    transcript(
        "
        DEBUG SLEEP 0  -> -ERR DEBUG command not allowed...
        CLUSTER INFO   -> -ERR This instance has cluster support disabled
        READONLY       -> -ERR This instance has cluster support disabled
        ",
    );
}

#[test]
fn debug_reloads_the_data_but_never_from_a_log_that_is_off() {
    with_debug().client().transcript(
        "
        SET k v
        DEBUG RELOAD   -> +OK
        DEBUG LOADAOF  -> -ERR appendonly is off
        GET k          -> v
        ",
    );
}

#[test]
fn populated_keys_replay_from_the_log_to_the_same_digest() {
    let server = Server::with(&["--enable-debug-command", "yes", "--appendonly", "yes"]);
    let mut client = server.client();
    client.transcript("SET key:1 mine\nDEBUG POPULATE 3\nMGET key:0 key:1 -> [value:0 mine]");
    let digest = client.run("DEBUG DIGEST");
    client.run("DEBUG LOADAOF");
    assert_eq!(client.run("DEBUG DIGEST"), digest);
    client.run("SET key:2 other");
    assert_ne!(client.run("DEBUG DIGEST"), digest);
}

#[test]
fn debug_can_stop_active_expiry() {
    let server = with_debug();
    let mut client = server.client();
    client.transcript("DEBUG SET-ACTIVE-EXPIRE 0\nSET k v PX 1\nDEBUG SLEEP 0.2\nPING\nDBSIZE -> :1");
    client.run("DEBUG SET-ACTIVE-EXPIRE 1");
    client.wait_for("DBSIZE", ":0");
}

#[test]
fn a_name_that_would_swell_the_logs_is_refused() {
    let (server, long) = (Server::start(), "n".repeat(65_537));
    for command in ["CLIENT SETNAME", "CLIENT SETINFO LIB-NAME", "HELLO 2 SETNAME"] {
        let error = server.client().call(&format!("{command} {long}")).text();
        assert!(error.ends_with("cannot be longer than 65536 bytes."), "{command}");
    }
}

#[test]
fn subscriptions_and_watches_count_for_about_the_memory_that_they_take() {
    let server = Server::start();
    let (mut client, mut observer) = (server.client(), server.client());
    let mut measure =
        || ["used_memory", "mem_clients_normal"].map(|it| observer.info(it).parse::<i64>().unwrap());
    for command in ["WATCH", "SUBSCRIBE"] {
        let before = measure();
        client.pipeline((0..10_000).map(|number| format!("{command} name:{number}")));
        let after = measure();
        let (used, counted) = (after[0] - before[0], after[1] - before[1]);
        assert!((used / 2..2 * used).contains(&counted), "{command}: {counted} of {used} bytes");
    }
}

#[test]
fn used_memory_keeps_to_maxmemory_under_eviction() {
    const LIMIT: usize = 8 << 20;
    let server = Server::with(&["--maxmemory", &LIMIT.to_string(), "--maxmemory-policy", "allkeys-lru"]);
    let mut client = server.client();
    for round in 0..60 {
        let value = "v".repeat(40 + 3 * round);
        client.pipeline((0..1000).map(|number| format!("SET {round}:{number} {value}")));
    }
    assert_ne!(client.info("evicted_keys"), "0");
    let used = client.info_number("used_memory");
    assert!(used < LIMIT + (64 << 10), "{used}");
}

#[test]
fn clients_are_listed_in_the_order_asked_for() {
    let server = Server::start();
    let mut clients = [server.client(), server.client()];
    let [first, second] = clients.each_mut().map(|client| client.call("CLIENT ID").integer());
    let lines = clients[0].call(&format!("CLIENT LIST ID {second} 9999 {first}")).text();
    let listed: Vec<_> = lines.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(listed, [format!("id={second}"), format!("id={first}")]);
}

#[test]
fn monitor_shows_a_command_that_waited_once() {
    let server = Server::start();
    let [mut monitor, mut waiter, mut writer] = [(); 3].map(|()| server.client());
    waiter.run("PING");
    monitor.run("MONITOR");
    waiter.send("BLPOP queue 0");
    assert!(monitor.read().text().contains("BLPOP"));
    writer.pipeline(["RPUSH queue job", "ECHO done"]);
    for command in ["RPUSH", "ECHO"] {
        assert!(monitor.read().text().contains(command));
    }
}

#[test]
fn the_server_stops_listening_before_a_shutdown_closes_its_callers_connection() {
    let server = Server::with(&["--unixsocket", "zest.sock"]);
    let socket = server.dir().join("zest.sock");
    assert!(socket.exists());
    assert_eq!(server.client().call("SHUTDOWN"), Reply::Closed);
    assert!(!socket.exists());
}
