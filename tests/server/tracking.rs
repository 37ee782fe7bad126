//! Client-side caching: who is told that a key has changed, and when.

use crate::support::{Client, Server, encode, transcript, wait_until, words};

/// A RESP3 client that tracks with `options`, and another that writes.
fn tracking(server: &Server, options: &str) -> (Client, Client) {
    let mut cache = server.resp3_client();
    cache.run(&format!("CLIENT TRACKING ON {options}"));
    (cache, server.client())
}

#[test]
fn a_key_that_was_read_is_invalidated_once() {
    let server = Server::start();
    let (mut cache, mut writer) = tracking(&server, "");
    cache.run("MGET a b");
    writer.pipeline(["SET a 1", "SET a 2", "SET unread 1"]);
    cache.expect(">[invalidate [a]]");
    cache.pipeline(["MULTI", "SET c 1 PX 20", "GET c", "EXEC"]);
    cache.expect(">[invalidate [c]]");
    writer.run("FLUSHALL");
    cache.expect(">[invalidate null]");
    writer.run("SET b 1");
    cache.expect_quiet();
}

#[test]
fn ones_own_change_is_told_after_the_reply_unless_noloop() {
    tracking(&Server::start(), "").0.transcript(
        "
        MULTI
        GET a
        SET a 1
        PING
        EXEC                        -> [null +OK +PONG]
                                    -> >[invalidate [a]]
        CLIENT TRACKING ON NOLOOP
        GET a                       -> 1
        SET a 2                     -> +OK
        PING                        -> +PONG
        ",
    );
}

#[test]
fn caching_decides_for_the_next_command_or_transaction() {
    for (mode, answer, tracked) in [("OPTIN", "YES", ["a", "c"]), ("OPTOUT", "NO", ["b", "d"])] {
        let server = Server::start();
        let (mut cache, mut writer) = tracking(&server, mode);
        let caching = &format!("CLIENT CACHING {answer}");
        cache.pipeline([caching, "GET a", "GET b", caching, "MULTI", "PING", "GET c", "EXEC", "GET d"]);
        writer.run("MSET a 1 b 1 c 1 d 1");
        tracked.iter().for_each(|key| cache.expect(&format!(">[invalidate [{key}]]")));
        cache.expect_quiet();
    }
}

#[test]
fn broadcasts_gather_the_keys_of_each_prefix() {
    let server = Server::start();
    let (mut narrow, mut writer) = tracking(&server, "BCAST PREFIX user:1 PREFIX post: PREFIX user:0");
    let (mut wide, _) = tracking(&server, "BCAST NOLOOP PREFIX user:");
    writer.run("MSET user:12 x user:2 x post:1 x user:11 x other x");
    narrow.expect(">[invalidate [post:1]]");
    narrow.expect(">[invalidate [user:11 user:12]]");
    wide.expect(">[invalidate [user:11 user:12 user:2]]");
    wide.check("SET user:1 x", "+OK");
    narrow.expect(">[invalidate [user:1]]");
    wide.expect_quiet();
}

#[test]
fn invalidations_follow_a_redirection_until_it_breaks() {
    let server = Server::start();
    let mut listener = server.client();
    let id = listener.run("CLIENT ID").integer();
    listener.run("SUBSCRIBE __redis__:invalidate");
    let (mut cache, mut writer) = tracking(&server, &format!("REDIRECT {id}"));
    cache.check("CLIENT GETREDIR", &format!(":{id}"));
    cache.run("MGET a b");
    writer.run("SET a 1");
    listener.expect("[message __redis__:invalidate [a]]");
    writer.run(&format!("CLIENT KILL ID {id}"));
    writer.run("SET b 1");
    cache.expect(&format!(">[tracking-redir-broken :{id}]"));
    cache.check("CLIENT TRACKINGINFO", &format!("%[flags ~[on broken_redirect] redirect :{id} prefixes []]"));
}

#[test]
fn a_full_table_invalidates_what_it_forgets() {
    let server = Server::with(&["--tracking-table-max-keys", "2"]);
    let (mut cache, mut other) = tracking(&server, "");
    cache.run("MGET k{1..5}");
    (0..3).for_each(|_| cache.expect(">[invalidate [?]]"));
    assert_eq!(other.info("tracking_total_keys"), "2");
}

#[test]
fn options_that_conflict_are_refused() {
    transcript(
        "
        CLIENT TRACKINGINFO                 -> [flags [off] redirect :-1 prefixes []]
        CLIENT CACHING YES                  -> -ERR CLIENT CACHING can be called only...
        CLIENT TRACKING ON PREFIX a         -> -ERR PREFIX option requires BCAST mode to be enabled
        CLIENT TRACKING ON OPTIN OPTOUT     -> -ERR You can't specify both OPTIN mode and OPTOUT mode
        CLIENT TRACKING ON BCAST OPTIN      -> -ERR OPTIN and OPTOUT are not compatible with BCAST
        CLIENT TRACKING ON REDIRECT 99999   -> -ERR The client ID you want redirect to does not exist
        CLIENT TRACKING ON BCAST PREFIX ab PREFIX a
            -> -ERR Prefix 'ab' overlaps with another provided prefix 'a'...
        CLIENT TRACKING ON BCAST PREFIX ab  -> +OK
        CLIENT TRACKING ON BCAST PREFIX abc -> -ERR Prefix 'abc' overlaps with an existing prefix 'ab'...
        CLIENT TRACKING ON                  -> -ERR You can't switch BCAST mode...
        CLIENT TRACKINGINFO                 -> [flags [on bcast] redirect :0 prefixes [ab]]
        RESET
        CLIENT GETREDIR                     -> :-1
        ",
    );
}

#[test]
fn an_eviction_is_told_before_the_reply_that_it_made_room_for() {
    let server = Server::with(&["--maxmemory-policy", "volatile-random"]);
    let (mut cache, _) = tracking(&server, "");
    let limit = cache.info_number("used_memory") + 1_000_000;
    cache.run(&format!("CONFIG SET maxmemory {limit}"));
    cache.pipeline(["SET a 1 EX 1000", "GET a"]);
    cache.send_raw([encode(&words("SETRANGE big 5000000 x")), encode(&words("EXISTS big"))].concat());
    [":5000001", ">[invalidate [a]]", ":1"].iter().for_each(|reply| cache.expect(reply));
}

#[test]
fn a_refused_command_uses_up_the_exception() {
    let server = Server::start();
    let (mut cache, mut writer) = tracking(&server, "OPTOUT");
    cache.pipeline(["CLIENT CACHING NO", "GET", "GET a"]);
    writer.run("SET a 1");
    cache.expect(">[invalidate [a]]");
}

#[test]
fn client_caching_holds_for_a_read_that_had_to_wait() {
    for (mode, choice, tracked) in [("OPTIN", "YES", "1"), ("OPTOUT", "NO", "0")] {
        let server = Server::start();
        let (mut reader, mut writer) = (server.client(), server.client());
        reader.transcript(&format!("CLIENT TRACKING ON {mode} \n CLIENT CACHING {choice}"));
        reader.send("XREAD BLOCK 0 STREAMS s $");
        wait_until("the reader waits", || writer.info("blocked_clients") == "1");
        writer.run("XADD s 1-1 f v");
        reader.expect("[[s [[1-1 [f v]]]]]");
        assert_eq!(writer.info("tracking_total_keys"), tracked, "{mode}");
    }
}
