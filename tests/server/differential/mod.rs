//! Sends the same seeded random commands to Zest and to a real Redis, and compares every reply. Then has
//! Redis follow Zest through them as a replica, and Valkey too if `ZEST_TEST_VALKEY` names one.
//!
//! Run with `ZEST_TEST_REDIS=/path/to/redis-server cargo test --test server differential -- --ignored`.
//! `ZEST_TEST_SEED` picks other commands, and `ZEST_TEST_ROUNDS` sends more.

mod acl;
mod array;
mod bitmap;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
mod replicas;
mod scripting;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod table;
mod template;

use std::env;
use std::mem::discriminant;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::support::{Client, Launch, Reply, Server};

/// Each round starts from no keys, so that collections cross their encoding thresholds again and again.
const ROUNDS: u64 = 20;
const COMMANDS_PER_ROUND: usize = 300;

/// A generator of commands, in the language of [`template`].
struct Family {
    /// For both servers. Low encoding limits go here.
    flags: &'static [&'static str],
    /// Named templates that the others can use, ahead of [`template::COMMON_RULES`].
    rules: &'static [(&'static str, &'static str)],
    /// One template a line, drawn uniformly. ` ; ` joins commands that must run in a row.
    /// A word before a command loosens its comparison: `!unordered` and `!pairs` sort the reply's elements
    /// or pairs, and `!shape` compares only types and lengths.
    commands: &'static str,
}

impl Family {
    fn compare_with_redis(&self) {
        let servers = [Server::with(self.flags), Launch::redis().flags(self.flags).start()];
        for (seed, commands) in self.rounds() {
            compare_round(servers.each_ref().map(Server::client), &commands, seed);
        }
        self.replicate_to_peers();
    }

    /// The seed and the commands of each round.
    fn rounds(&self) -> impl Iterator<Item = (u64, Vec<String>)> {
        let templates: Vec<_> =
            self.commands.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let first_seed = setting("ZEST_TEST_SEED", 0);
        (first_seed..).take(setting("ZEST_TEST_ROUNDS", ROUNDS) as usize).map(move |seed| {
            let mut rng = StdRng::seed_from_u64(seed);
            let mut commands = vec![format!("!shape HELLO {}", 2 + seed % 2), "FLUSHALL".into()];
            for _ in 0..COMMANDS_PER_ROUND {
                let line = template::expand(templates.choose(&mut rng).unwrap(), self.rules, &mut rng);
                commands.extend(line.split(" ; ").map(String::from));
            }
            (seed, commands)
        })
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn compare_round(clients: [Client; 2], lines: &[String], seed: u64) {
    let (modes, commands): (Vec<_>, Vec<_>) = lines.iter().map(|line| split_mode(line)).unzip();
    let [ours, theirs] = clients.map(|mut client| client.pipeline(&commands));
    // The first reply, to HELLO, describes the server itself.
    for (index, (ours, theirs)) in ours.into_iter().zip(theirs).enumerate().skip(1) {
        let [ours, theirs] = [ours, theirs].map(|reply| normalize(reply, modes[index]));
        assert!(
            agree(&ours, &theirs, modes[index] == "!shape"),
            "{}\nthe last of these differs, with ZEST_TEST_SEED={seed}\n Zest: {ours}\nRedis: {theirs}",
            commands[..=index].join("\n")
        );
    }
}

fn split_mode(line: &str) -> (&str, &str) {
    line.split_once(' ').filter(|_| line.starts_with('!')).unwrap_or(("", line))
}

fn normalize(reply: Reply, mode: &str) -> Reply {
    match mode {
        "" | "!shape" => reply,
        "!unordered" => reply.unordered(1),
        "!pairs" => reply.unordered(2),
        _ => panic!("unknown comparison {mode}"),
    }
}

fn agree(ours: &Reply, theirs: &Reply, shape_only: bool) -> bool {
    discriminant(ours) == discriminant(theirs)
        && match ours {
            Reply::Array(items) | Reply::Map(items) | Reply::Set(items) | Reply::Push(items) => {
                items.len() == theirs.items().len()
                    && items.iter().zip(theirs.items()).all(|(ours, theirs)| agree(ours, theirs, shape_only))
            }
            Reply::Error(_) => ours == theirs,
            _ if shape_only || ours == theirs => true,
            Reply::Bulk(_) | Reply::Double(_) => are_one_double(&ours.text(), &theirs.text()),
            _ => false,
        }
}

/// Redis sometimes ends a double of 16 or 17 digits in a digit other than the shortest form's.
fn are_one_double(ours: &str, theirs: &str) -> bool {
    let digits = theirs.split('e').next().unwrap_or_default().replace(['-', '.'], "");
    (16..=17).contains(&digits.trim_matches('0').len())
        && ours.parse::<f64>().is_ok_and(|ours| theirs.parse() == Ok(ours))
}
