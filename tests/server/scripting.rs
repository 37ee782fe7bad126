//! EVAL, SCRIPT, FUNCTION and FCALL. The sandbox and the libraries are tested beside their code.

use zest::text::Quoted;

use crate::support::{Client, Server, transcript};

const COUNTER: &str = r##""#!lua name=counter\nredis.register_function('bump', function(keys) return redis.call('INCR', keys[1]) end)""##;

#[test]
fn values_become_replies() {
    transcript(
        r#"
        EVAL "return {7.9, true, false, 'x', {}, nil, 9}" 0 -> [:7 :1 nil x []]
        EVAL "return {KEYS, ARGV}" 1 k "a\x00b" "" -> [[k] ["a\x00b" ""]]
        EVAL "local t = {} t[3] = 3 t[2] = 2 t[1] = 1 t.other = 0 return t" 0 -> [:1 :2 :3]
        EVAL "return {ok = 'two\\nlines', 1}" 0 -> +two lines
        EVAL "return {ok = 5, 1}" 0 -> [:1]
        EVAL "return {1, {err = 'BAD thing'}}" 0 -> [:1 -"BAD thing"]
        EVAL "return redis.error_reply('alone')" 0 -> -ERR alone
        EVAL "return {map = {k = 'v'}}" 0 -> [k v]
        HELLO 3
        EVAL "return {true, false, {double = 2}, {map = {k = 'v'}}, {set = {m = 1}}}" 0
        -> [:1 null ,2 %[k v] ~[m]]
        EVAL "redis.setresp(3) return {true, false, {big_number = '12'}}" 0 -> [#t #f (12]
        "#,
    );
}

#[test]
fn replies_become_values() {
    transcript(
        r#"
        ZADD z 1.5 a
        EVAL "return type(redis.call('GET', 'none'))" 0 -> boolean
        EVAL "return redis.call('SET', 'k', 0.1 + 0.2).ok .. redis.call('GET', 'k')" 0 -> OK0.30000000000000004
        EVAL "return redis.call('ECHO', 1e15)" 0 -> 1000000000000000
        EVAL "return redis.call('ZRANGE', 'z', 0, -1, 'WITHSCORES')" 0 -> [a 1.5]
        EVAL "redis.setresp(3) return redis.call('ZSCORE', 'z', 'a').double * 2" 0 -> :3
        EVAL "redis.setresp(3) return type(redis.call('GET', 'none'))" 0 -> "nil"
        EVAL "return type(redis.call('ZSCORE', 'z', 'a'))" 0 -> string
        EVAL "local t = {} for i = 1, 7999 do t[i] = i end return redis.call('RPUSH', 'l', unpack(t))" 0 -> :7999
        "#,
    );
}

#[test]
fn call_raises_and_pcall_returns() {
    transcript(
        r#"
        SET text v
        EVAL "redis.call('SET', 'before', 1) redis.call('SADD', 'text', 'a') redis.call('SET', 'after', 1)" 0
        -> -WRONGTYPE Operation against a key holding the wrong kind of value script: a05a0ac64b196da4857f68a617d7a46a2b76bf7c, on @user_script:1.
        MGET before after -> [1 nil]
        EVAL "return {pcall(redis.call, 'INCR', 'text')}" 0 -> [nil "ERR value is not an integer or out of range"]
        EVAL "return redis.pcall('NOPE')" 0 -> -ERR Unknown Redis command called from script
        EVAL "return redis.pcall('GET')" 0 -> -ERR Wrong number of args calling Redis command from script
        EVAL "return redis.pcall('EVAL', 'return 1', 0)" 0 -> -ERR This Redis command is not allowed from script
        EVAL "return redis.pcall('ECHO', {})" 0 -> -ERR Lua redis lib command arguments must be strings or integers
        EVAL "return redis.call('BLPOP', 'none', 0)" 0 -> nil
        EVAL "redis.call('SELECT', 3) return redis.call('SET', 'k', 'v')" 0 -> +OK
        GET k -> nil
        "#,
    );
}

#[test]
fn a_failed_command_is_counted_once() {
    let server = Server::start();
    let mut client = server.client();
    client.check(r#"EVAL "return redis.call('SELECT', 99)" 0"#, "-ERR DB index is out of range...");
    client.check(r#"EVAL "error({err = 'MINE own'})" 0"#, "-MINE own script:...");
    assert_eq!(client.info("total_error_replies"), "2");
}

#[test]
fn scripts_are_cached_until_a_flush() {
    transcript(
        r#"
        EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0 -> -NOSCRIPT No matching script. Please use EVAL.
        SCRIPT LOAD "return 1" -> e0e1f9fabfc9d4800c877a703b823ac0578ff8db
        EVALSHA_RO E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0 -> :1
        SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db nope -> [:1 :0]
        SCRIPT FLUSH LATER -> -ERR SCRIPT FLUSH only support SYNC|ASYNC option
        SCRIPT FLUSH ASYNC -> +OK
        SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db -> [:0]
        SCRIPT LOAD "return (" -> -ERR Error compiling script (new function): user_script:1: unexpected symbol near '<eof>'
        EVAL "return 1" 2 k -> -ERR Number of keys can't be greater than number of args
        EVAL "return 1" -1 -> -ERR Number of keys can't be negative
        "#,
    );
}

#[test]
fn flags_decide_what_a_script_may_do() {
    transcript(
        r##"
        EVAL_RO "return redis.pcall('PUBLISH', 'c', 'm')" 0 -> -ERR Write commands are not allowed from read-only scripts.
        EVAL "#!lua flags=no-writes\nreturn redis.pcall('DEL', 'k')" 0 -> -ERR Write commands are not allowed from read-only scripts.
        EVAL_RO "#!lua\nreturn 1" 0 -> -ERR Can not execute a script with write flag using *_ro command.
        EVAL "#!lua flags=odd\nreturn 1" 0 -> -ERR Unexpected flag in script shebang: odd
        CONFIG SET maxmemory 1
        EVAL "return redis.pcall('SET', 'k', 1)" 0 -> -OOM command not allowed when used memory > 'maxmemory'.
        EVAL "#!lua\nreturn 1" 0 -> -OOM...
        EVAL "#!lua flags=allow-oom\nreturn redis.call('SET', 'k', 1)" 0 -> +OK
        # A script that has written is not stopped halfway.
        EVAL "redis.call('DEL', 'k') return redis.call('SET', 'k', 2)" 0 -> +OK
        "##,
    );
}

#[test]
fn libraries_load_whole_or_not_at_all() {
    transcript(&format!(
        r##"
        FUNCTION LOAD {COUNTER} -> counter
        FCALL BUMP 1 n -> :1
        FCALL_RO bump 1 n -> -ERR Can not execute a script with write flag using *_ro command.
        FUNCTION LOAD {COUNTER} -> -ERR Library 'counter' already exists
        FUNCTION LOAD "#!lua name=other\nredis.register_function('bump', function() end)" -> -ERR Function bump already exists
        FUNCTION LOAD REPLACE "#!lua name=counter\nredis.call('PING')" -> -ERR Error registering functions:...
        FUNCTION LOAD REPLACE "#!lua name=counter\nwhile true do end" -> -ERR Error registering functions: ERR FUNCTION LOAD timeout
        FCALL bump 1 n -> :2
        FUNCTION LIST LIBRARYNAME C* -> [[library_name counter engine LUA functions [[name bump description nil flags []]]]]
        FUNCTION STATS -> [running_script nil engines [LUA [libraries_count :1 functions_count :1]]]
        FUNCTION DELETE counter -> +OK
        FCALL bump 1 n -> -ERR Function not found
        "##
    ));
}

#[test]
fn a_dump_restores_libraries() {
    let server = Server::start();
    let mut client = server.client();
    client.check(&format!("FUNCTION LOAD {COUNTER}"), "counter");
    let dump = Quoted(client.call("FUNCTION DUMP").bytes()).to_string();
    client.transcript(&format!(
        "
        FUNCTION RESTORE {dump} -> -ERR Library counter already exists
        FUNCTION RESTORE {dump} REPLACE -> +OK
        FUNCTION FLUSH -> +OK
        FUNCTION RESTORE damaged-payload -> -ERR DUMP payload version or checksum are wrong
        FUNCTION RESTORE {dump} -> +OK
        FCALL bump 1 n -> :1
        "
    ));
}

#[test]
fn libraries_and_effects_survive_a_crash() {
    let mut server = Server::with(&["--appendonly", "yes", "--appendfsync", "always"]);
    server.client().transcript(&format!(
        r#"
        FUNCTION LOAD {COUNTER}
        FCALL bump 1 n -> :1
        EVAL "redis.set_repl(redis.REPL_NONE) redis.call('SET', 'unlogged', 1)" 0
        EVAL "redis.call('SELECT', 2) redis.call('SET', 'logged', 1)" 0
        "#
    ));
    server.restart();
    server
        .client()
        .transcript("FCALL bump 1 n -> :2 \n EXISTS unlogged -> :0 \n SELECT 2 \n GET logged -> 1");
}

/// Starts a command that never ends. Gives its connection and another, which has been told BUSY.
fn make_busy(server: &Server, command: &str) -> (Client, Client) {
    let (mut runner, mut other) = (server.client(), server.client());
    other.check("CONFIG SET busy-reply-threshold 10", "+OK");
    runner.send(command);
    other.wait_for("PING", "-BUSY...");
    (runner, other)
}

#[test]
fn a_busy_script_can_be_killed_from_a_new_connection() {
    let server = Server::start();
    let (mut runner, mut other) =
        make_busy(&server, r#"EVAL "while true do pcall(redis.call, 'PING') end" 0"#);
    runner.send("ECHO next");
    other.check(
        "FUNCTION KILL",
        "-BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
    );
    server.client().check("SCRIPT KILL", "+OK");
    runner.expect("-ERR Script killed by user with SCRIPT KILL...");
    runner.expect("next");
    other.check("SCRIPT KILL", "-NOTBUSY No scripts in execution right now.");
}

#[test]
fn a_busy_function_is_shown_and_can_be_killed() {
    let server = Server::start();
    let library = r##""#!lua name=lib\nredis.register_function('spin', function() while true do end end)""##;
    server.client().check(&format!("FUNCTION LOAD {library}"), "lib");
    let (mut runner, mut other) = make_busy(&server, "FCALL spin 0 x");
    other.check(
        "FUNCTION STATS",
        "[running_script [name spin command [FCALL spin 0 x] duration_ms ?] engines ?]",
    );
    other.check("FUNCTION KILL", "+OK");
    runner.expect("-ERR Script killed by user...");
}

#[test]
fn a_script_that_wrote_ends_only_with_the_server() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    let (_runner, mut other) =
        make_busy(&server, r#"EVAL "redis.call('SET', 'half', 1) while true do end" 0"#);
    other.check("SCRIPT KILL", "-UNKILLABLE...");
    other.check("SHUTDOWN", "-BUSY...");
    other.check("SHUTDOWN NOSAVE", "closed");
    server.restart();
    server.client().check("EXISTS half", ":0");
}

#[test]
fn subscribers_hear_of_a_busy_scripts_write_only_once_the_log_has_it() {
    let server = Server::with(&["--appendonly", "yes", "--notify-keyspace-events", "E$"]);
    let mut subscriber = server.client();
    subscriber.run("SUBSCRIBE __keyevent@0__:set");
    server.client().run("CONFIG SET busy-reply-threshold 1");
    server.client().run("EVAL \"redis.call('SET', 'kept', 1) for _ = 1, 1e7 do end\" 0");
    subscriber.expect("[message __keyevent@0__:set kept]");
    let (_caller, mut other) =
        make_busy(&server, "EVAL \"redis.call('SET', 'lost', 1) while true do end\" 0");
    other.check("SHUTDOWN NOSAVE", "closed");
    subscriber.expect("closed");
}

#[test]
fn a_busy_script_outlives_its_caller() {
    let server = Server::start();
    let (runner, mut other) = make_busy(&server, r#"EVAL "while true do redis.call('PING') end" 0"#);
    drop(runner);
    server.client().check("PING", "-BUSY...");
    other.check("SCRIPT KILL", "+OK");
    other.wait_for("PING", "+PONG");
}

#[test]
fn what_expires_under_a_muted_script_is_still_logged() {
    let mut server = Server::with(&["--appendonly", "yes", "--enable-debug-command", "yes"]);
    server.client().transcript(
        "DEBUG SET-ACTIVE-EXPIRE 0
         SET k 5 PX 1
         DEBUG SLEEP 0.01
         EVAL \"redis.set_repl(redis.REPL_NONE) return redis.call('get', 'k')\" 0 -> nil
         INCR k -> :1",
    );
    server.restart();
    server.client().check("GET k", "1");
}

#[test]
fn a_log_replays_whatever_the_output_limit() {
    let mut server =
        Server::with(&["--appendonly", "yes", "--client-output-buffer-limit", "normal 64kb 0 0"]);
    let script = "redis.call('rpush', 'l', string.rep('x', 200000)) redis.call('lpop', 'l')";
    server.client().transcript(&format!("EVAL \"{script}\" 0\nSET after 1"));
    server.restart();
    server.client().check("GET after", "1");
}

#[test]
fn a_flush_breaks_a_watch_that_began_under_a_busy_script() {
    let server = Server::start();
    server.client().run("SET k v");
    let (mut runner, mut watcher) = make_busy(&server, r#"EVAL "while true do end" 0"#);
    watcher.transcript("WATCH k \n SCRIPT KILL");
    runner.expect("-ERR Script killed...");
    runner.run("FLUSHALL");
    watcher.transcript("MULTI \n EXEC -> nil-array");
}

#[test]
fn a_long_comment_may_hold_an_opening_bracket() {
    transcript(r#"EVAL "--[[ gives [[member, score], ...] ]] return [[a[[b]]" 0 -> "a[[b""#);
}

#[test]
fn a_weak_table_that_loses_entries_still_makes_a_whole_reply() {
    let script = "local weak, strong = setmetatable({}, {__mode = 'v'}), {} \
        for i = 1, 5000 do strong[i] = {ok = 'x'} weak[i] = strong[i] end \
        strong = nil string.rep('x', 2^20) return {map = weak}";
    let server = Server::start();
    let mut client = server.client();
    client.send(&format!("EVAL \"{script}\" 0"));
    client.send("PING");
    assert!(client.read().items().len() < 10_000);
    client.expect("+PONG");
}
