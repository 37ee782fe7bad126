//! Runs the manual's steps for replacing a node of a live cluster.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::{Node, pair_of};
use crate::support::{Launch, Reply, wait_until};

const PAGE: &str = include_str!("../../../docs/cluster.md");

/// Counts up meanwhile, on whichever node has the slot.
fn replace(old: &Node, new: &Node, count: &mut i64) {
    let (_, section) = PAGE.split_once("## Rolling over from Redis").unwrap();
    let steps = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let redis = PathBuf::from(env::var_os("ZEST_TEST_REDIS").unwrap());
    let path = format!("{}:{}", redis.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("timeout");
    shell.args(["60", "sh", "-ec", steps]).env("PATH", path);
    for (name, node) in [("OLD", old), ("NEW", new)] {
        shell.env(name, format!("127.0.0.1:{}", node.server.port()));
    }
    let mut clients = [old, new].map(|node| node.server.client());
    std::thread::scope(|scope| {
        let steps = scope.spawn(move || shell.output().unwrap());
        wait_until("the steps end", || {
            for client in &mut clients {
                if let Reply::Integer(next) = client.call("INCR b") {
                    *count += 1;
                    assert_eq!(next, *count);
                }
            }
            steps.is_finished()
        });
        let output = steps.join().unwrap();
        assert!(output.status.success(), "{output:?}");
    });
    old.wait_for("CLUSTER INFO", "cluster_known_nodes:1");
    *count += 1;
    clients[1].wait_for("INCR b", &format!(":{count}"));
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn a_shard_rolls_over_to_zest_and_back_as_printed() {
    let ([first, _other], mut count) = (pair_of([Launch::redis(), Launch::redis()]), 0);
    let [zest, last] = [Launch::bare(), Launch::redis()].map(Node::start);
    replace(&first, &zest, &mut count);
    replace(&zest, &last, &mut count);
}
