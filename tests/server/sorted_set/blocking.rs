//! Pops and moves that wait.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::{Server, transcript};

fn now_ms() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis()
}

#[test]
fn waiters_are_served_oldest_first() {
    let server = Server::start();
    let [mut first, mut second, mut third, mut producer] = [(); 4].map(|()| server.client());
    first.block("BZPOPMIN other z 0");
    second.block("BZMPOP 0 1 z MAX COUNT 5");
    third.block("BZPOPMAX z 0");
    producer.check("ZADD z 1 a 2 b 3 c", ":3");
    first.expect("[z a 1]");
    second.expect("[z [[c 3] [b 2]]]");
    third.expect_quiet();
}

#[test]
fn waiting_ends_with_the_timeout_and_never_starts_in_a_transaction() {
    transcript(
        "
        BZPOPMIN z 0.01          -> nil-array
        BZPOPMIN z -1            -> -ERR timeout is negative
        BZMOVE z z MIN 0         -> nil-array
        MULTI
        BZPOPMAX z 0
        BZMPOP 0 1 z MIN DUE
        BZMOVE z other MIN 0
        EXEC                     -> [nil-array nil-array nil-array]
        ",
    );
}

#[test]
fn a_waiter_for_a_range_holds_up_no_one() {
    let server = Server::start();
    let [mut choosy, mut other, mut producer] = [(); 3].map(|()| server.client());
    choosy.block("BZMPOP 0 1 z MIN BYSCORE 10 20");
    other.block("BZPOPMIN z 0");
    producer.run("ZADD z 1 a 2 b");
    other.expect("[z a 1]");
    choosy.expect_quiet();
    producer.run("ZINCRBY z 10 b");
    choosy.expect("[z [[b 12]]]");
}

#[test]
fn each_job_goes_to_one_worker_when_its_time_comes() {
    let server = Server::start();
    let [mut first, mut second, mut producer] = [(); 3].map(|()| server.client());
    producer.run("ZADD jobs 4102444800000 distant inf never");
    first.block("BZMPOP 0 2 jobs more MIN DUE");
    second.block("BZMPOP 0 2 jobs more MIN DUE");
    for (worker, key) in [(&mut first, "jobs"), (&mut second, "more")] {
        let due_ms = now_ms() + 80;
        producer.run(&format!("ZADD {key} {due_ms} soon"));
        worker.expect(&format!("[{key} [[soon {due_ms}]]]"));
        assert!(now_ms() >= due_ms);
    }
    producer.check("ZCARD jobs", ":2");
}

#[test]
fn a_blocked_move_feeds_the_next_waiter_or_meets_the_wrong_type() {
    let server = Server::start();
    let [mut mover, mut consumer, mut producer] = [(); 3].map(|()| server.client());
    consumer.block("BZPOPMIN running 0");
    mover.block("BZMOVE ready running MAX 0 COUNT 2");
    producer.run("ZADD ready 1 a");
    mover.expect("[[a 1]]");
    consumer.expect("[running a 1]");
    producer.run("SET running text");
    mover.block("BZMOVE ready running MIN 0");
    producer.run("ZADD ready 1 b");
    mover.expect("-WRONGTYPE...");
    producer.check("ZCARD ready", ":1");
}
