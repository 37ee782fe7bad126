//! Lists, and the clients that wait on them.

use crate::support::{Server, transcript};

#[test]
fn pushes_and_pops_work_at_both_ends() {
    transcript(
        "
        LPUSHX l a              -> :0
        RPUSH l c 007 -5        -> :3
        LPUSH l b a             -> :5
        RPUSHX l z              -> :6
        LRANGE l 0 -1           -> [a b c 007 \"-5\" z]
        LPOP l                  -> a
        RPOP l 2                -> [z \"-5\"]
        LPOP l 0                -> []
        LPOP l -1               -> -ERR value is out of range, must be positive
        LPOP l 1 1              -> -ERR wrong number of arguments for 'lpop' command
        LMPOP 2 none l RIGHT    -> [l [007]]
        LMPOP 1 l LEFT COUNT 9223372036854775807 -> [l [b c]]
        EXISTS l                -> :0
        LPOP l                  -> nil
        LPOP l 1                -> nil-array
        LMPOP 1 l LEFT          -> nil-array
        ",
    );
}

#[test]
fn indexes_reach_across_blocks() {
    Server::with(&["--list-max-listpack-size", "4"]).client().transcript(
        "
        RPUSH l e{0..3}
        OBJECT ENCODING l       -> listpack
        RPUSH l e{4..29}
        OBJECT ENCODING l       -> quicklist
        LINDEX l -7             -> e23
        LINDEX l 30             -> nil
        LSET l 9 x              -> +OK
        LSET l -31 x            -> -ERR index out of range
        LSET none 0 x           -> -ERR no such key
        LINSERT l AFTER e10 x   -> :31
        LINSERT l BEFORE no x   -> :-1
        LRANGE l 8 12           -> [e8 x e10 x e11]
        LPOS l x RANK -1        -> :11
        LPOS l x COUNT 0        -> [:9 :11]
        LPOS l x MAXLEN 9       -> nil
        LREM l -1 x             -> :1
        LTRIM l 9 10            -> +OK
        LRANGE l -9223372036854775808 9223372036854775807 -> [x e10]
        LTRIM l 1 0             -> +OK
        EXISTS l                -> :0
        ",
    );
}

#[test]
fn an_element_larger_than_a_block_keeps_its_place() {
    let server = Server::start();
    let (mut client, huge) = (server.client(), "h".repeat(1 << 20));
    client.run("RPUSH l a b c");
    client.check(&format!("LINSERT l AFTER a {huge}"), ":4");
    client.check("LRANGE l 0 -1", &format!("[a {huge} b c]"));
    client.check(&format!("LREM l 0 {huge}"), ":1");
    client.check("LRANGE l 0 -1", "[a b c]");
}

#[test]
fn a_move_loses_nothing() {
    transcript(
        "
        RPUSH from a
        SET text x
        LMOVE from text LEFT LEFT   -> -WRONGTYPE...
        LMOVE none text LEFT LEFT   -> nil
        EXPIREAT from 4102400000
        RPOPLPUSH from from         -> a
        EXPIRETIME from             -> :4102400000
        RPUSH from b
        LMOVE from to RIGHT LEFT    -> b
        LMOVE from to LEFT RIGHT    -> a
        LRANGE to 0 -1              -> [b a]
        EXISTS from                 -> :0
        ",
    );
}

#[test]
fn waiters_are_served_oldest_first_and_moves_wake_others() {
    let server = Server::start();
    let [mut first, mut second, mut third, mut writer] = [(); 4].map(|()| server.client());
    first.block("BLMPOP 0 2 other jobs LEFT COUNT 2");
    second.block("BLMOVE jobs taken LEFT RIGHT 0");
    third.block("BRPOP taken 0");
    writer.check("RPUSH jobs a b c d", ":4");
    first.expect("[jobs [a b]]");
    second.expect("c");
    third.expect("[taken c]");
    writer.check("LRANGE jobs 0 -1", "[d]");
}

#[test]
fn a_wait_ends_with_nothing() {
    transcript(
        "
        BLPOP l 0.01                -> nil-array
        BRPOPLPUSH l m 0.01         -> nil-array
        BLPOP l -1                  -> -ERR timeout is negative
        MULTI
        BLPOP l 0
        BLMOVE l m LEFT LEFT 0
        BLMPOP 0 1 l LEFT
        EXEC                        -> [nil-array nil nil-array]
        ",
    );
}

#[test]
fn what_waiters_took_stays_taken_after_a_crash() {
    let mut server = Server::with(&["--appendonly", "yes", "--appendfsync", "always"]);
    let (mut waiter, mut writer) = (server.client(), server.client());
    waiter.block("BLPOP none jobs 0");
    writer.run("RPUSH jobs {1..9}");
    waiter.transcript(
        "
        -> [jobs 1]
        BLMPOP 0 2 none jobs RIGHT COUNT 2  -> [jobs [9 8]]
        BLMOVE jobs taken LEFT LEFT 0       -> 2
        BRPOPLPUSH jobs taken 0             -> 7
        ",
    );
    server.restart();
    server.client().check("LRANGE jobs 0 -1", "[3 4 5 6]");
    server.client().check("LRANGE taken 0 -1", "[7 2]");
}

#[test]
fn several_elements_move_at_once_and_replay_the_same() {
    let mut server = Server::with(&["--appendonly", "yes"]);
    let (mut client, mut waiter) = (server.client(), server.client());
    client.transcript(
        "
        RPUSH a 1 2 3 4 5 6 7 8
        LMOVEM a b LEFT LEFT COUNT 2 OBO      -> [2 1]
        LMOVEM a b LEFT LEFT COUNT 2 BULK     -> [3 4]
        LMOVEM a b RIGHT RIGHT EXACTLY 2 OBO  -> [8 7]
        LMOVEM a b RIGHT LEFT                 -> [6]
        LMOVEM b b LEFT LEFT COUNT 2 OBO      -> [3 6]
        LMOVEM b b RIGHT LEFT COUNT 2 BULK    -> [8 7]
        LMOVEM a b LEFT LEFT COUNT 0 OBO      -> -ERR count should be greater than 0
        LMOVEM a b LEFT LEFT COUNT 1          -> -ERR syntax error
        LMOVEM a b LEFT LEFT EXACTLY 9 BULK   -> nil-array
        LMOVEM none b LEFT LEFT COUNT 2 OBO   -> nil-array
        SET text x
        LMOVEM a text LEFT LEFT               -> -WRONGTYPE...
        ",
    );
    waiter.block("BLMOVEM a b LEFT RIGHT 0 EXACTLY 3 BULK");
    client.transcript("RPUSH a 9 -> :2 \n RPUSH a 10 -> :3");
    waiter.expect("[5 9 10]");
    server.restart();
    server.client().transcript("LRANGE b 0 -1 -> [8 7 3 6 4 2 1 5 9 10] \n EXISTS a -> :0");
}

#[test]
fn a_skipped_reply_stays_skipped_when_its_command_blocks() {
    let server = Server::start();
    let (mut client, mut waiter) = (server.client(), server.client());
    waiter.send_raw("CLIENT REPLY SKIP\r\nBLPOP signal 0\r\nECHO next\r\n");
    crate::support::wait_until("it blocks", || client.info("blocked_clients") == "1");
    client.run("RPUSH signal go");
    waiter.expect("next");
}
