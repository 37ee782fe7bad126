//! The commands that no Redis can check, against plain maps.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Server};

type Member = (i32, String);

#[derive(Default)]
struct Board(BTreeMap<String, i32>);

impl Board {
    fn sorted(&self, from_top: bool) -> Vec<Member> {
        let mut members: Vec<_> = self.0.iter().map(|(name, &score)| (score, name.clone())).collect();
        members.sort();
        if from_top {
            members.reverse();
        }
        members
    }

    fn take(&mut self, members: impl IntoIterator<Item = Member>) -> Vec<Member> {
        members.into_iter().filter(|(_, name)| self.0.remove(name).is_some()).collect()
    }
}

fn list(members: &[Member], show: fn(&Member) -> String) -> String {
    members.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn nested(members: &[Member]) -> Option<String> {
    (!members.is_empty()).then(|| format!("[{}]", list(members, |(score, name)| format!("[{name} {score}]"))))
}

fn flat(members: &[Member]) -> String {
    format!("[{}]", list(members, |(score, name)| format!("{name} {score}")))
}

/// Two keys, and one random command at a time on both the server and the maps.
struct Game {
    client: Client,
    rng: StdRng,
    boards: [Board; 2],
}

impl Game {
    fn member(&mut self) -> Member {
        (self.rng.random_range(0..40), format!("m{}", self.rng.random_range(0..500)))
    }

    fn add_capped(&mut self, key: usize, keeps_high: bool) {
        let (members, cap): (Vec<_>, _) =
            ((0..30).map(|_| self.member()).collect(), self.rng.random_range(90..400));
        let board = &mut self.boards[key];
        let added =
            members.iter().filter(|(score, name)| board.0.insert(name.clone(), *score).is_none()).count();
        board.take(board.sorted(keeps_high).into_iter().skip(cap));
        let (keep, pairs) =
            (if keeps_high { "HIGH" } else { "LOW" }, list(&members, |(s, n)| format!("{s} {n}")));
        self.client.check(&format!("ZADD {key} MAXLEN {cap} KEEP {keep} {pairs}"), &format!(":{added}"));
    }

    fn rank(&mut self, key: usize, from_top: bool) {
        let members = self.boards[key].sorted(from_top);
        let Some((score, name)) = members.get(self.rng.random_range(0..=members.len())) else { return };
        let mut ahead: Vec<_> =
            members.iter().map(|other| other.0).take_while(|other| other != score).collect();
        let command = format!("{} {key} {name} TIES", if from_top { "ZREVRANK" } else { "ZRANK" });
        self.client.check(&format!("{command} SHARED"), &format!(":{}", ahead.len()));
        ahead.dedup();
        self.client.check(&format!("{command} DENSE"), &format!(":{}", ahead.len()));
    }

    /// Takes a few members of a random range, and gives the options that ask for them.
    fn take_within(&mut self, key: usize, from_top: bool) -> (String, Vec<Member>) {
        let (min, max, count) = (self.member().0, self.member().0, self.rng.random_range(1..12));
        let inside =
            self.boards[key].sorted(from_top).into_iter().filter(|member| (min..max).contains(&member.0));
        (format!("BYSCORE {min} ({max} COUNT {count}"), self.boards[key].take(inside.take(count)))
    }

    fn pop(&mut self, key: usize, from_top: bool) {
        let (options, popped) = self.take_within(key, from_top);
        let expected = nested(&popped).map_or("nil-array".into(), |pairs| format!("[{key} {pairs}]"));
        self.client
            .check(&format!("ZMPOP 1 {key} {} {options}", if from_top { "MAX" } else { "MIN" }), &expected);
    }

    fn transfer(&mut self, key: usize, by_name: bool) {
        let (command, moved) = if by_name {
            let names: Vec<_> = (0..8).map(|_| self.member()).collect();
            let absent = names.iter().filter(|(_, name)| !self.boards[1 - key].0.contains_key(name));
            let found: Vec<_> =
                absent.filter_map(|(_, name)| Some((*self.boards[key].0.get(name)?, name.clone()))).collect();
            let names = list(&names, |(_, name)| name.clone());
            (format!("ZMOVEMEMBER {key} {} NX MEMBERS 8 {names}", 1 - key), self.boards[key].take(found))
        } else {
            let (options, moved) = self.take_within(key, false);
            (format!("ZMOVE {key} {} {options}", 1 - key), moved)
        };
        self.client.check(&command, nested(&moved).as_deref().unwrap_or("nil-array"));
        self.boards[1 - key].0.extend(moved.into_iter().map(|(score, name)| (name, score)));
    }

    fn page(&mut self, from_top: bool) {
        let mut union = Board(self.boards[0].0.clone());
        self.boards[1]
            .0
            .iter()
            .for_each(|(name, score)| *union.0.entry(name.clone()).or_default() += 3 * score);
        let (offset, count) = (self.rng.random_range(0..60), self.rng.random_range(0..20));
        let page: Vec<_> = union.sorted(from_top).into_iter().skip(offset).take(count).collect();
        let order = if from_top { "REV" } else { "" };
        self.client.check(
            &format!("ZUNION 2 0 1 WEIGHTS 1 3 {order} LIMIT {offset} {count} WITHSCORES"),
            &flat(&page),
        );
    }
}

#[test]
fn the_extensions_follow_a_model() {
    for entries in ["1000", "16"] {
        let server = Server::with(&["--zset-max-listpack-entries", entries]);
        let mut game =
            Game { client: server.client(), rng: StdRng::seed_from_u64(9), boards: Default::default() };
        for _ in 0..800 {
            let (key, either) = (game.rng.random_range(0..2), game.rng.random());
            match game.rng.random_range(0..5) {
                0 => game.add_capped(key, either),
                1 => game.rank(key, either),
                2 => game.pop(key, either),
                3 => game.transfer(key, either),
                _ => game.page(either),
            }
        }
        for (key, board) in game.boards.iter().enumerate() {
            game.client.check(&format!("ZRANGE {key} 0 -1 WITHSCORES"), &flat(&board.sorted(false)));
        }
    }
}
