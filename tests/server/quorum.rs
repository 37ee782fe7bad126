//! `min-replicas-to-ack`.

use crate::support::{Launch, PROMPT, Reply, Server, wait_until};

/// A primary that waits for its one replica.
fn pair(flags: &[&str]) -> (Server, Server) {
    let primary = Server::with(&[PROMPT, &["--min-replicas-to-ack", "1"], flags].concat());
    let replica = primary.replica(Launch::in_memory());
    primary.client().wait_for("SET key old", "+OK");
    (primary, replica)
}

#[test]
fn no_reply_read_or_push_tells_of_a_write_before_the_replica_has_it() {
    let (primary, replica) = pair(&["--notify-keyspace-events", "E$"]);
    let [mut writer, mut reader, mut script, mut watcher, mut waiter, mut subscriber, mut monitor] =
        [(); _].map(|()| primary.client());
    let mut cacher = primary.resp3_client();
    cacher.transcript("CLIENT TRACKING ON\nGET key");
    watcher.transcript("WATCH key\nMULTI");
    waiter.block("BLPOP list 0");
    subscriber.run("SUBSCRIBE __keyevent@0__:set");
    monitor.run("MONITOR");

    replica.signal("STOP");
    writer.send("EVAL \"redis.call('SET', 'key', 'new') return redis.call('RPUSH', 'list', 'job')\" 0");
    wait_until("the write has run", || primary.client().info("blocked_clients") == "0");
    reader.send("GET key");
    script.send("EVAL \"return redis.call('GET', 'key')\" 0");
    watcher.send("EXEC");
    for client in
        [&mut writer, &mut reader, &mut script, &mut watcher, &mut waiter, &mut subscriber, &mut cacher]
    {
        client.expect_quiet();
    }
    primary.client().transcript("PING\nINFO\nROLE\nPUBLISH hello there\nMULTI\nCONFIG GET port\nEXEC");

    replica.signal("CONT");
    writer.expect(":1");
    reader.expect("new");
    script.expect("new");
    assert_eq!(watcher.read(), Reply::NilArray);
    waiter.expect("[list job]");
    subscriber.expect("[message __keyevent@0__:set key]");
    assert!(cacher.read().to_string().contains("invalidate"));
    assert!(monitor.read().text().contains("EVAL"));
}

#[test]
fn a_wait_that_runs_out_does_not_tell_of_an_unconfirmed_pop() {
    let (primary, replica) = pair(&[]);
    let [mut first, mut second, mut admin] = [(); _].map(|()| primary.client());
    first.run("RPUSH list job");
    replica.signal("STOP");
    first.send("LPOP list");
    wait_until("the pop has run", || admin.info_number("rdb_changes_since_last_save") == 3);
    second.send("BLPOP list 0.005");
    second.expect_quiet();
    replica.signal("CONT");
    assert_eq!(second.read(), Reply::NilArray);
}

#[test]
fn a_replica_that_comes_back_no_longer_counts_on_its_old_link() {
    let (primary, replica) = pair(&[]);
    let [mut writer, mut new_link] = [(); _].map(|()| primary.client());
    writer.transcript("SET key new \n WAIT 1 0 -> :1");
    replica.signal("STOP");
    new_link.run(&format!("REPLCONF listening-port {}", replica.port()));
    new_link.send("PSYNC ? -1");
    writer.wait_for("WAIT 1 1", ":0");
}

#[test]
fn those_who_wait_too_long_are_disconnected_unanswered() {
    let (primary, replica) = pair(&[]);
    let [mut writer, mut admin] = [(); _].map(|()| primary.client());
    replica.signal("STOP");
    writer.send("SET key new");
    wait_until("the write has run", || admin.info_number("rdb_changes_since_last_save") == 2);
    admin.run("CONFIG SET min-replicas-max-lag 1");
    assert_eq!(writer.read(), Reply::Closed);

    let refusal = Reply::parse("-NOREPLICAS...");
    wait_until("the replica no longer counts", || primary.client().call("SET key new").matches(&refusal));
    admin.transcript("CONFIG SET min-replicas-to-ack 0\nGET key -> new");
}

#[test]
fn without_the_replica_reads_go_on_and_nothing_changes() {
    let (primary, mut replica) = pair(&["--enable-debug-command", "yes"]);
    let mut client = primary.client();
    client.transcript("DEBUG SET-ACTIVE-EXPIRE 0\nSET brief value PX 1");
    replica.kill();
    wait_until("the replica has gone", || client.info("connected_slaves") == "0");
    client.transcript(
        r#"
        DEBUG SET-ACTIVE-EXPIRE 1
        DEBUG SLEEP 0.01
        SET key new                                     -> -NOREPLICAS...
        EVAL "return redis.call('SET', 'key', 'new')" 0 -> -NOREPLICAS...
        EXISTS brief                                    -> :0
        GET key                                         -> old
        "#,
    );
}

#[test]
fn a_restarted_primary_shows_its_data_once_a_replica_has_it() {
    let (mut primary, replica) = pair(&["--appendonly", "yes", "--min-replicas-max-lag", "0"]);
    replica.signal("STOP");
    primary.kill();
    primary.try_restart(&["--min-replicas-to-ack", "2"]).unwrap_or_else(|log| panic!("{log}"));
    let mut reader = primary.client();
    reader.send("GET key");
    reader.expect_quiet();
    replica.signal("CONT");
    primary.client().run("CONFIG SET min-replicas-to-ack 1");
    reader.expect("old");
}
