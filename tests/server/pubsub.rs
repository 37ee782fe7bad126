//! Publishing, subscribing and keyspace notifications.

use crate::support::{Client, Server, transcript};

#[test]
fn a_message_reaches_channels_and_patterns_in_each_protocol() {
    let server = Server::start();
    let (mut old, mut new, mut publisher) = (server.client(), server.resp3_client(), server.client());
    old.check("SUBSCRIBE news", "[subscribe news :1]");
    old.check("PSUBSCRIBE n*", "[psubscribe n* :2]");
    new.check("SUBSCRIBE news", ">[subscribe news :1]");
    new.check("SSUBSCRIBE news", ">[ssubscribe news :1]");
    publisher.transcript(
        "
        PUBLISH news hello          -> :3
        SPUBLISH news sharded       -> :1
        PUBLISH other hello         -> :0
        PUBSUB CHANNELS             -> [news]
        PUBSUB SHARDCHANNELS x*     -> []
        PUBSUB NUMSUB news other    -> [news :2 other :0]
        PUBSUB SHARDNUMSUB news     -> [news :1]
        PUBSUB NUMPAT               -> :1
        ",
    );
    old.expect("[message news hello]");
    old.expect("[pmessage n* news hello]");
    new.expect(">[message news hello]");
    new.expect(">[smessage news sharded]");
    drop(old);
    publisher.wait_for("PUBSUB NUMPAT", ":0");
    publisher.check("PUBLISH news again", ":1");
}

#[test]
fn a_resp2_subscriber_can_only_listen_until_it_leaves() {
    transcript(
        "
        UNSUBSCRIBE         -> [unsubscribe nil :0]
        SUBSCRIBE a b a     -> [subscribe a :1]
                            -> [subscribe b :2]
                            -> [subscribe a :2]
        GET k               -> -ERR Can't execute 'get'...
        PING                -> [pong \"\"]
        PUNSUBSCRIBE        -> [punsubscribe nil :2]
        UNSUBSCRIBE a c     -> [unsubscribe a :1]
                            -> [unsubscribe c :1]
        UNSUBSCRIBE         -> [unsubscribe b :0]
        GET k               -> nil
        SSUBSCRIBE a        -> [ssubscribe a :1]
        RESET               -> +RESET
        SPUBLISH a x        -> :0
        ",
    );
}

#[test]
fn a_message_to_oneself_follows_the_whole_reply() {
    Server::start().resp3_client().transcript(
        "
        SUBSCRIBE me        -> >[subscribe me :1]
        MULTI
        PUBLISH me one
        PING
        EXEC                -> [:1 +PONG]
                            -> >[message me one]
        ",
    );
}

#[test]
fn a_subscriber_that_never_reads_is_dropped() {
    let server = Server::start();
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    publisher.run("CONFIG SET client-output-buffer-limit \"pubsub 1mb 0 0\"");
    subscriber.run("SUBSCRIBE flood");
    let message = vec![b'x'; 100_000];
    let is_heard =
        |_: &usize| publisher.call_with(&[b"PUBLISH".as_slice(), b"flood", &message]).integer() == 1;
    assert!((0..1000).take_while(is_heard).count() < 1000);
}

/// A writer, and a client that hears every channel of notifications.
fn listening(server: &Server, classes: &str) -> (Client, Client) {
    let (mut writer, mut listener) = (server.client(), server.client());
    writer.run(&format!("CONFIG SET notify-keyspace-events {classes}"));
    listener.run("PSUBSCRIBE *");
    (writer, listener)
}

#[test]
fn only_the_chosen_classes_are_published() {
    let server = Server::start();
    let (mut writer, mut listener) = listening(&server, "KEl");
    writer.pipeline(["SET text x", "SELECT 3", "RPUSH l a", "DEL l"]);
    listener.expect("[pmessage * __keyspace@3__:l rpush]");
    listener.expect("[pmessage * __keyevent@3__:rpush l]");
    listener.expect_quiet();
}

#[test]
fn events_come_in_the_order_of_their_changes() {
    let server = Server::start();
    let (mut writer, mut listener) = listening(&server, "KAnmoc");
    let steps = [
        ("LLEN a", "a keymiss"),
        ("RPUSH a x", "a new, a rpush"),
        ("RPOPLPUSH a a", "a lpush, a rpop"),
        ("LMOVE a b LEFT RIGHT", "b new, b rpush, a lpop, a del"),
        ("SET b x", "b overwritten, b type_changed, b set"),
        ("PEXPIRE b 1", "b expire, b expired"),
    ];
    for (command, events) in steps {
        writer.run(command);
        events.split(", ").for_each(|event| listener.expect(&format!("[pmessage * __keyspace@0__:{event}]")));
    }
}

#[test]
fn subkey_channels_name_the_fields() {
    let server = Server::start();
    let (mut writer, mut listener) = listening(&server, "ASTIV");
    writer.pipeline(["SET text x", "HSET h a 1 bc 2"]);
    listener.transcript(
        r#"
        -> [pmessage * __subkeyspace@0__:h hset|1:a,2:bc]
        -> [pmessage * __subkeyevent@0__:hset 1:h|1:a,2:bc]
        -> [pmessage * "__subkeyspaceitem@0__:h\na" hset]
        -> [pmessage * "__subkeyspaceitem@0__:h\nbc" hset]
        -> [pmessage * __subkeyspaceevent@0__:hset|h 1:a,2:bc]
        "#,
    );
}

#[test]
fn expired_fields_are_named_in_one_order() {
    let server = Server::with(&["--notify-keyspace-events", "hT", "--hash-max-listpack-entries", "0"]);
    let mut subscriber = server.client();
    subscriber.run("SUBSCRIBE __subkeyevent@0__:hexpired");
    server.client().run("HSETEX h PX 1000 FIELDS 4 10 v 9 v 8 v 11 v");
    subscriber.expect("[message __subkeyevent@0__:hexpired 1:h|1:8,1:9,2:10,2:11]");
}

#[test]
fn a_channels_name_has_to_fit_under_maxmemory() {
    let server = Server::with(&["--maxmemory", "5mb"]);
    let mut client = server.client();
    client.check(&format!("SUBSCRIBE {}", "c".repeat(5 << 20)), "-OOM...");
    client.check("SUBSCRIBE c", "[subscribe c :1]");
}
