//! Sorted sets with every pair of settings against plain lists, and through each way in which they are copied.

use std::ops::Range;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Launch, Server};

type Member = (i64, String);

const TIEBREAKS: [&str; 3] = ["name", "firsthigh", "firstlow"];

#[derive(Clone, Default)]
struct Board {
    tiebreak: &'static str,
    scores: &'static str,
    /// Lowest first.
    members: Vec<Member>,
}

impl Board {
    fn put(&mut self, member: Member) {
        if !self.members.contains(&member) {
            self.members.retain(|other| other.1 != member.1);
            let rank = self.members.partition_point(|other| match self.tiebreak {
                "name" => *other < member,
                "firsthigh" => other.0 < member.0,
                _ => other.0 <= member.0,
            });
            self.members.insert(rank, member);
        }
    }

    fn in_order(&self, from_top: bool) -> Vec<Member> {
        if from_top { self.members.iter().rev().cloned().collect() } else { self.members.clone() }
    }
}

/// The rank of `member` behind `rivals`, who come before it.
fn rank<'a>(member: &Member, rivals: impl Iterator<Item = &'a Member>, ties: &str) -> usize {
    let mut scores: Vec<i64> =
        rivals.map(|it| it.0).filter(|&it| ties.is_empty() || it != member.0).collect();
    if ties == "TIES DENSE" {
        scores.dedup();
    }
    scores.len()
}

fn page(members: &[Member], places: Range<usize>, ties: &str) -> String {
    let show = |at: usize| {
        format!("[{} {} :{}]", members[at].1, members[at].0, rank(&members[at], members[..at].iter(), ties))
    };
    format!("[{}]", places.map(show).collect::<Vec<_>>().join(" "))
}

struct Game {
    client: Client,
    rng: StdRng,
    boards: [Board; 2],
}

impl Game {
    fn add(&mut self, key: usize) {
        let (board, rng) = (&mut self.boards[key], &mut self.rng);
        if board.members.is_empty() {
            (board.tiebreak, board.scores) =
                (TIEBREAKS.choose(rng).unwrap(), ["double", "int64"].choose(rng).unwrap());
        }
        let (cap, expiry) = (rng.random_range(60..300), ["", "EX 9000"].choose(rng).unwrap());
        let mut command =
            format!("ZADD {key} TIEBREAK {} SCORES {} MAXLEN {cap} {expiry}", board.tiebreak, board.scores);
        for _ in 0..30 {
            let member = (rng.random_range(0..8) << 30, format!("m{}", rng.random_range(0..300)));
            command += &format!(" {} {}", member.0, member.1);
            board.put(member);
        }
        board.members.drain(..board.members.len().saturating_sub(cap));
        self.client.run(&command);
    }

    fn convert(&mut self, key: usize) {
        let (board, rng) = (&mut self.boards[key], &mut self.rng);
        (board.tiebreak, board.scores) =
            (TIEBREAKS.choose(rng).unwrap(), ["double", "int64"].choose(rng).unwrap());
        if board.tiebreak == "name" {
            board.members.sort();
        }
        self.client.run(&format!("ZCONFIG {key} SCORES {} TIEBREAK {}", board.scores, board.tiebreak));
    }

    fn transfer(&mut self, key: usize, from_top: bool) {
        if self.boards[1 - key].members.is_empty() {
            self.boards[1 - key] = Board { members: Vec::new(), ..self.boards[key] };
        }
        let count = *[1, 9, 300].choose(&mut self.rng).unwrap();
        for member in self.boards[key].in_order(from_top).into_iter().take(count) {
            self.boards[key].members.retain(|other| *other != member);
            self.boards[1 - key].put(member);
        }
        self.client.run(&format!(
            "ZMOVE {key} {} {} COUNT {count}",
            1 - key,
            if from_top { "MAX" } else { "MIN" }
        ));
    }

    fn copy(&mut self, key: usize) {
        let mut copy = self.boards[key].clone();
        let start = self.rng.random_range(0..copy.members.len());
        copy.members.drain(..start);
        self.boards[1 - key] = copy;
        self.client.run(&format!("ZRANGESTORE {} {key} {start} -1", 1 - key));
    }

    fn read(&mut self, key: usize, from_top: bool) {
        let (members, rev) = (self.boards[key].in_order(from_top), if from_top { "REV" } else { "" });
        let (at, ties) = (
            self.rng.random_range(0..members.len()),
            *["", "TIES SHARED", "TIES DENSE"].choose(&mut self.rng).unwrap(),
        );
        let (name, places) = (&members[at].1, at.saturating_sub(20)..members.len().min(at + 6));
        let (expected, range) =
            (page(&members, places.clone(), ties), format!("{} {}", places.start, places.end - 1));
        self.client.check(&format!("ZAROUND {key} {name} 20 5 {rev} {ties}"), &expected);
        self.client.check(&format!("ZRANGE {key} {range} {rev} WITHRANKS {ties}"), &expected);
        let sum: i64 = members[places].iter().map(|member| member.0).sum();
        self.client.check(&format!("ZSUM {key} {range} {rev}"), &sum.to_string());
        let is_friend = |rival: &&Member| self.boards[1 - key].members.iter().any(|other| other.1 == rival.1);
        let among = rank(&members[at], members[..at].iter().filter(is_friend), ties);
        self.client.check(&format!("Z{rev}RANK {key} {name} {ties} AMONG {}", 1 - key), &format!(":{among}"));
    }

    fn play(&mut self, turns: usize) {
        for _ in 0..turns {
            let (key, either) = (self.rng.random_range(0..2), self.rng.random());
            match self.rng.random_range(0..12) {
                turn if turn < 5 || self.boards[key].members.is_empty() => self.add(key),
                5 => self.convert(key),
                6 => self.transfer(key, either),
                7 => self.copy(key),
                _ => self.read(key, either),
            }
        }
    }

    fn assert_held_by(&self, client: &mut Client) {
        for (key, board) in self.boards.iter().enumerate() {
            let all = page(&board.members, 0..board.members.len(), "");
            client.wait_for(&format!("ZRANGE {key} 0 -1 WITHRANKS"), &all);
            let settings = format!("[tiebreak {} scores {}]", board.tiebreak, board.scores);
            client.wait_for(
                &format!("ZCONFIG {key}"),
                if board.members.is_empty() { "nil" } else { &settings },
            );
        }
    }
}

#[test]
fn boards_follow_a_model_through_the_log_snapshots_dumps_and_replicas() {
    for (entries, other_entries) in [("1000", "0"), ("0", "1000")] {
        let flags = |entries| ["--zset-max-listpack-entries", entries, "--repl-diskless-sync-delay", "0"];
        let mut server = Launch::bare().flags(&flags(entries)).start();
        let mut game =
            Game { client: server.client(), rng: StdRng::seed_from_u64(3), boards: Default::default() };
        game.play(30);
        let replica: Server = server.replica(Launch::in_memory().flags(&flags(other_entries)));
        for round in 0..12 {
            game.play(30);
            game.assert_held_by(&mut replica.client());
            match round % 3 {
                0 => {
                    game.add(0);
                    let payload = game.client.call("DUMP 0");
                    game.client.call_with(&[b"RESTORE", &b"0"[..], b"0", payload.bytes(), b"REPLACE"]);
                    game.assert_held_by(&mut server.client());
                }
                1 => {
                    game.client.run("SAVE");
                    let snapshot = std::fs::read(server.dir().join("dump.rdb")).unwrap();
                    game.assert_held_by(&mut Launch::in_memory().file("dump.rdb", snapshot).start().client());
                }
                _ => {}
            }
        }
        server.restart();
        game.assert_held_by(&mut server.client());
    }
}
