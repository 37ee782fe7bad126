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

#[test]
fn a_job_comes_back_when_its_lease_ends() {
    let server = Server::start();
    let [mut first, mut second, mut producer] = [(); 3].map(|()| server.client());
    first.block("BZMPOP 0 1 jobs MIN DUE LEASE 30");
    second.block("BZMPOP 0 1 jobs MIN LEASE 100000 DUE");
    let start_ms = now_ms();
    producer.run("ZADD jobs SCORES INT64 PXAT 4102444800000 1 job");
    first.expect("[jobs [[job 1]]]");
    let first_end_ms: u128 = second.read().items()[1].items()[0].items()[1].text().parse().unwrap();
    let second_end_ms: u128 = producer.call("ZSCORE jobs job").text().parse().unwrap();
    assert!(first_end_ms >= start_ms + 30 && second_end_ms >= first_end_ms + 100_000);
    producer.check("ZPEXPIRETIME jobs MEMBERS 1 job", "[:4102444800000]");
}

#[test]
fn the_next_worker_takes_over_from_one_that_leaves() {
    let server = Server::start();
    let [mut leaves, mut elsewhere, mut last, mut plain, mut producer] = [(); 5].map(|()| server.client());
    leaves.block("BZMPOP 0 1 jobs MIN DUE");
    elsewhere.block("BZMPOP 0 2 jobs other MIN DUE");
    last.block("BZMPOP 0 1 jobs MIN DUE");
    plain.block("BZPOPMAX jobs 0");
    producer.run(&format!("ZADD jobs {} soon 9e12 never", now_ms() + 400));
    plain.expect("[jobs never 9000000000000]");
    producer.run("ZADD other 1 first");
    elsewhere.expect("[other [[first 1]]]");
    drop(leaves);
    last.expect("[jobs [[soon ?]]]");
}

#[test]
fn workers_and_other_waiters_keep_one_order() {
    let server = Server::start();
    let mut waiters = [(); 4].map(|()| server.client());
    for (waiter, options) in waiters.iter_mut().zip(["DUE", "", "DUE", ""]) {
        waiter.block(&format!("BZMPOP 0 1 jobs MIN {options}"));
    }
    server.client().run("ZADD jobs 0 0 1 1 2 2 3 3");
    for (turn, waiter) in waiters.iter_mut().enumerate() {
        waiter.expect(&format!("[jobs [[{turn} {turn}]]]"));
    }
}

#[test]
fn idle_workers_are_not_woken() {
    let server = Server::start();
    let (mut workers, mut producer) = ([(); 3].map(|()| server.client()), server.client());
    producer.run("ZADD jobs 9e12 later");
    workers.iter_mut().for_each(|worker| worker.block("BZMPOP 0 1 jobs MIN DUE"));
    // A worker that ran again would be told that it has lost the right to.
    let mut barred = server.client();
    producer.run("ACL SETUSER worker on nopass ~* +@all");
    barred.run("AUTH worker any");
    barred.block("BZMPOP 0 1 jobs MIN DUE");
    producer.run("ACL SETUSER worker -bzmpop");
    producer.run(&format!("ZADD jobs {} soon", now_ms() + 20));
    workers[0].expect("[jobs [[soon ?]]]");
    barred.expect_quiet();
}
