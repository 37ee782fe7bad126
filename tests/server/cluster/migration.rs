//! CLUSTER MIGRATION. Every key here is in slot 3300, which starts on the first node of a pair.

use super::{Node, pair, pair_of};
use crate::support::{Client, Launch, Reply, wait_until};

const DEBUG: &[&str] = &["--enable-debug-command", "yes"];

/// Makes values of each type that are large enough to go in pieces, and small ones.
const FILL: &str = r"
    for i = 1, 1500 do
        local name = 'member-number-' .. i
        redis.call('RPUSH', '{b}list', name, i)
        redis.call('SADD', '{b}set', name)
        redis.call('ZADD', '{b}board', i / 7, name)
        redis.call('HSET', '{b}hash', name, i)
        redis.call('ARSET', '{b}array', 3 * i, name)
        redis.call('XADD', '{b}stream', i, 'field', name)
    end
    redis.call('XGROUP', 'CREATE', '{b}stream', 'group', 0)
    redis.call('XREADGROUP', 'GROUP', 'group', 'ann', 'COUNT', 39, 'STREAMS', '{b}stream', '>')
    redis.call('XNACK', '{b}stream', 'group', 'FAIL', 'IDS', 1, 38)
    redis.call('XGROUP', 'CREATE', '{b}stream', 'late', 1499, 'ENTRIESREAD', 1499)
    redis.call('XACK', '{b}stream', 'group', 3, 4, 5)
    redis.call('XTRIM', '{b}stream', 'MINID', 30)
    redis.call('XDEL', '{b}stream', 35, 1500)
    redis.call('HEXPIRE', '{b}hash', 1000, 'FIELDS', 1, 'member-number-1')
    redis.call('EXPIRE', '{b}list', 1000)
    redis.call('ARSEEK', '{b}array', 77)
    redis.call('SETRANGE', '{b}long', 1100000, 'end')
    redis.call('SET', '{b}short', '', 'EX', 1000)
    redis.call('ZADD', '{b}small', 1, 'one')
    redis.call('EXPIRE', '{b}small', 1000)";

const FILL_OWN_KINDS: &str = r"
    for i = 1, 1500 do
        redis.call('ZADD', '{b}race', 'TIEBREAK', 'FIRSTHIGH', 'SCORES', 'INT64', i % 3, 'runner-number-' .. i)
    end
    redis.call('ZEXPIRE', '{b}race', 1000, 'MEMBERS', 1, 'runner-number-1')
    redis.call('SEXPIRE', '{b}set', 1000, 'MEMBERS', 1, 'member-number-1')
    redis.call('JSON.SET', '{b}json', '$', '[1]')";

impl Node {
    fn eval(&self, script: &str) {
        assert_eq!(self.server.client().call_with(&["EVAL", script, "1", "b"]), Reply::Nil);
    }

    fn import(&self) {
        self.server.client().run("CLUSTER MIGRATION IMPORT 3000 3999");
    }

    fn wait_for_task(&self, field: &str, text: &str) {
        wait_until(text, || {
            let tasks = self.server.client().run("CLUSTER MIGRATION STATUS ALL");
            tasks.items().first().is_some_and(|task| task.field(field).text().contains(text))
        });
    }

    /// With those that are hidden.
    fn wait_for_keys(&self, count: usize) {
        let wanted = if count == 0 { "Keyspace\r\n".into() } else { format!("keys={count},") };
        wait_until(&wanted, || {
            let info = self.server.client().run("INFO keyspace").text();
            info.contains(&wanted) && info.contains("db0") == (count > 0)
        });
    }

    fn contents(&self) -> Vec<Reply> {
        let mut client = self.server.client();
        client.run("READONLY");
        client.wait_for("EXISTS {b}list", ":1");
        let keys = "{b}list {b}set {b}board {b}hash {b}array {b}long {b}short {b}small {b}race {b}json";
        let mut replies = client.pipeline([
            &format!("DEBUG DIGEST-VALUE {keys}"),
            "PEXPIRETIME {b}list",
            "PEXPIRETIME {b}small",
            "ARNEXT {b}array",
            "ZRANGE {b}race 0 9",
            "XRANGE {b}stream - +",
            "XINFO GROUPS {b}stream",
            "XPENDING {b}stream group",
        ]);
        let info = client.run("XINFO STREAM {b}stream");
        replies.extend(
            ["last-generated-id", "max-deleted-entry-id", "entries-added"].map(|it| info.field(it).clone()),
        );
        replies
    }
}

/// Counts up, in every way that there is, until the slot has gone. Returns how far it got.
fn write_until_moved(client: &mut Client, mut count: i64) -> i64 {
    loop {
        let mut replies = match count % 3 {
            0 => client.pipeline(["INCR {b}count"]),
            1 => client.pipeline(["MULTI", "SET {b}brief 1 PX 1", "DEL {b}brief", "INCR {b}count", "EXEC"]),
            _ => client.pipeline(["EVAL \"return redis.call('incr', KEYS[1])\" 1 {b}count"]),
        };
        let is_moved = replies.iter().any(|reply| reply.matches(&Reply::parse("-MOVED...")));
        match replies.pop().unwrap() {
            _ if is_moved => return count,
            Reply::Array(results) => assert_eq!(results[2], Reply::Integer(count + 1)),
            reply => assert_eq!(reply, Reply::Integer(count + 1)),
        }
        count += 1;
    }
}

/// Has the source send most of one list, and then stall.
fn start_and_stall(source: &Node, target: &Node) {
    source.eval("for i = 1, 200 do redis.call('RPUSH', '{b}list', string.rep('x', 1000)) end");
    source.server.client().run("CONFIG SET rdb-key-save-delay 100000000");
    target.import();
    target.wait_for_keys(1);
}

#[test]
fn slots_move_whole_under_writes() {
    let [source, mut target] = pair(DEBUG);
    let [old_replica, new_replica] = [&source, &target].map(|node| node.replica(Launch::bare().flags(DEBUG)));
    [FILL, FILL_OWN_KINDS].into_iter().for_each(|script| source.eval(script));
    let (contents, mut writer, mut waiter) =
        (source.contents(), source.server.client(), source.server.client());
    writer.call_with(&[
        "FUNCTION",
        "LOAD",
        "#!lua name=lib\nredis.register_function('one', function() return 1 end)",
    ]);
    writer.run("SET c stays");
    waiter.block("BLPOP {b}queue 0");
    target.import();
    let count = write_until_moved(&mut writer, 0);
    waiter.expect(&target.moved(3300));
    [&source, &target].into_iter().for_each(|node| node.wait_for_task("state", "completed"));
    [&source, &old_replica].into_iter().for_each(|node| node.wait_for_keys(1));
    assert_eq!(new_replica.contents(), contents);
    target.server.restart();
    assert_eq!(target.contents(), contents);
    target.server.client().transcript(&format!("INCR {{b}}count -> :{}\nFCALL one 0 -> :1", count + 1));
}

#[test]
fn an_unfinished_import_is_hidden_and_leaves_nothing() {
    let [source, mut target] = pair(&[]);
    let mut client = target.server.client();
    start_and_stall(&source, &target);
    client.transcript(&format!(
        "
        DBSIZE                                 -> :0
        KEYS *                                 -> []
        SCAN 0                                 -> [0 []]
        RANDOMKEY                              -> nil
        CLUSTER COUNTKEYSINSLOT 3300           -> :0
        LLEN {{b}}list                         -> {}
        CLUSTER MIGRATION IMPORT 3999 4000     -> -ERR overlapping import exists for slot range: 3999-4000
        CLUSTER MIGRATION IMPORT 1 1           -> -ERR another ASM task is already in progress
        CLUSTER SETSLOT 3300 STABLE            -> -ERR Slot 3300 is currently in an active atomic...
        TRIMSLOTS RANGES 1 0 3000              -> -ERR the slot 3000 is being imported
        TRIMSLOTS RANGES 1 8000 9000           -> -ERR the slot 8192 is served by this node
        CONFIG SET maxmemory 1 maxmemory-policy allkeys-random -> +OK
        SET a 1                                -> -OOM...
        CONFIG SET maxmemory 0                 -> +OK
        ",
        source.moved(3300)
    ));
    target.wait_for_keys(1);
    client.check("CLUSTER MIGRATION CANCEL ALL", ":1");
    target.wait_for_task("state", "canceled");
    target.wait_for_keys(0);
    source.wait_for_task("state", "failed");

    start_and_stall(&source, &target);
    client.run("FLUSHALL");
    target.wait_for_task("last_error", "flush");

    start_and_stall(&source, &target);
    target.server.restart();
    target.wait_for_keys(0);
    source.server.client().check("LLEN {b}list", ":600");
}

#[test]
fn an_import_takes_no_place_of_a_client() {
    let [source, target] = pair(&[]);
    start_and_stall(&source, &target);
    let mut client = target.server.client();
    wait_until("the others have gone", || client.info("connected_clients") == "1");
    client.run("CONFIG SET maxclients 2");
    target.server.client().check("PING", "+PONG");
}

#[test]
fn a_replica_that_takes_over_drops_an_unfinished_import() {
    let [source, target] = pair(&[]);
    let replica = target.replica(Launch::bare());
    start_and_stall(&source, &target);
    replica.wait_for_keys(1);
    replica.server.client().run("CLUSTER FAILOVER TAKEOVER");
    target.wait_for_task("state", "canceled");
    [&replica, &target].into_iter().for_each(|node| node.wait_for_keys(0));
}

#[test]
fn a_replica_that_takes_over_finishes_a_trim_that_began_before_its_sync() {
    let [source, target] = pair(&[]);
    let (mut near, mut far) = (source.server.client(), target.server.client());
    // Nothing is removed while it could not be confirmed.
    near.transcript("SET b 1\nSET c 1\nCONFIG SET min-replicas-to-ack 2");
    far.transcript(&format!("CLUSTER SETSLOT 3300 NODE {}\nCLUSTER BUMPEPOCH", target.id));
    near.wait_for("GET b", &target.moved(3300));
    let replica = source.replica(Launch::bare());
    let mut heir = replica.server.client();
    let synced = heir.info_number("master_repl_offset");
    wait_until("more than a ping has come", || heir.info_number("master_repl_offset") > synced + 100);
    replica.wait_for_keys(2);
    heir.run("CLUSTER FAILOVER TAKEOVER");
    replica.wait_for_keys(1);
}

#[test]
fn a_replica_that_takes_over_keeps_the_keys_of_a_slot_that_is_coming_back() {
    let [first, second] = pair(&[]);
    let (replica, mut near, mut far) =
        (first.replica(Launch::bare()), first.server.client(), second.server.client());
    near.run("SET b 1");
    second.import();
    far.wait_for("GET b", "1");
    first.wait_for_keys(0);
    near.check("SET c 1", "+OK");
    near.check("WAIT 1 0", ":1");
    replica.wait_for_pongs();
    near.run(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", second.id));
    far.check(&format!("MIGRATE 127.0.0.1 {} b 0 5000", first.server.port()), "+OK");
    replica.wait_for_keys(2);
    let mut heir = replica.server.client();
    heir.run("CLUSTER FAILOVER TAKEOVER");
    heir.check(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", second.id), "+OK");
    heir.wait_for("GET c", "1");
    heir.transcript("ASKING -> +OK\nGET b -> 1");
}

#[test]
fn an_import_starts_again_after_its_source_has_crashed_and_finds_it_by_name() {
    let [mut source, target] = pair(&["--cluster-announce-ip", "localhost"]);
    start_and_stall(&source, &target);
    source.server.restart();
    target.wait_for_task("state", "completed");
    target.server.client().check("LLEN {b}list", ":200");
    source.server.client().wait_for("GET b", &format!("-MOVED 3300 localhost:{}", target.server.port()));
}

#[test]
fn only_a_node_may_ask_for_slots() {
    let node = Node::start(Launch::in_memory());
    node.server.client().transcript(
        "
        CLUSTER MIGRATION IMPORT 1 2 3         -> -ERR wrong number of arguments...
        CLUSTER MIGRATION IMPORT 2 1           -> -ERR start slot number 2 is greater than end slot number 1
        CLUSTER MIGRATION IMPORT 1 2 2 3       -> -ERR Slot 2 specified multiple times
        CLUSTER MIGRATION IMPORT 1 2           -> -ERR slot has no owner: 1
        CLUSTER MIGRATION STATUS ID none       -> []
        ACL SETUSER ann -cluster|migrate       -> -ERR Error in ACL SETUSER modifier...
        AUTH \"internal connection\" guess     -> -WRONGPASS invalid internal password
        CLUSTER SYNCSLOTS CONF NODE-ID me      -> -ERR CLUSTER SYNCSLOTS subcommands are only allowed for internal clients
        ",
    );
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn slots_move_to_redis_and_back() {
    let [zest, redis] = pair_of([Launch::bare().flags(DEBUG), Launch::redis()]);
    let follower = redis.replica(Launch::bare());
    zest.eval(FILL);
    let (contents, mut client) = (zest.contents(), zest.server.client());
    client.run("ZADD {b}race TIEBREAK FIRSTLOW 1 ann");
    redis.import();
    [&zest, &redis]
        .into_iter()
        .for_each(|node| node.wait_for_task("last_error", "cannot hold the key \"{b}race\""));
    client.check("DEL {b}race", ":1");
    redis.server.client().run("CLUSTER MIGRATION CANCEL ALL");

    redis.import();
    let count = write_until_moved(&mut client, 0);
    zest.wait_for_keys(0);
    follower.wait_for_keys(9 + usize::from(count > 0));
    zest.import();
    let count = write_until_moved(&mut redis.server.client(), count);
    client.wait_for("INCR {b}count", &format!(":{}", count + 1));
    follower.wait_for_keys(0);
    // Redis leaves out pending entries that have been deleted, which the last few replies show.
    assert_eq!(zest.contents()[..6], contents[..6]);

    client.run("CONFIG SET rdb-key-save-delay 100000000");
    redis.import();
    zest.wait_for_task("state", "send-bulk-and-stream");
    client.check(
        "ZADD {b}race EX 100 1 ann",
        "-ERR the key's slot is on its way to a node that may not support this",
    );
    client.check("ZADD c EX 100 1 ann", ":1");
}
