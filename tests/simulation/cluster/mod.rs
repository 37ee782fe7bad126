//! Redis Cluster: whole nodes with data, and the state machine alone where there are many.

mod gossip;
mod nodes;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// What a node's `nodes.conf` says of the node itself.
struct OwnLine {
    id: String,
    primary: Option<String>,
    epoch: u64,
    slots: Vec<RangeInclusive<u16>>,
}

impl OwnLine {
    fn of(nodes_file: &str) -> Self {
        let words: Vec<_> =
            nodes_file.lines().find(|line| line.contains("myself")).unwrap().split(' ').collect();
        let slots = words[8..].iter().filter_map(|word| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            Some(first.parse().ok()?..=last.parse().ok()?)
        });
        let primary = (words[3] != "-").then(|| words[3].into());
        Self { id: words[0].into(), primary, epoch: words[6].parse().unwrap(), slots: slots.collect() }
    }

    fn has(&self, slot: u16) -> bool {
        self.slots.iter().any(|range| range.contains(&slot))
    }
}

/// Each range of slots that a node has ever claimed, by its epoch.
#[derive(Default)]
struct Claims(BTreeMap<u64, BTreeSet<(String, u16, u16)>>);

impl Claims {
    /// Fails if a slot has two owners in one epoch.
    fn add(&mut self, nodes_file: &str) {
        let OwnLine { id, epoch, slots, .. } = OwnLine::of(nodes_file);
        let claims = self.0.entry(epoch).or_default();
        for (first, last) in slots.into_iter().map(RangeInclusive::into_inner) {
            let rival = claims.iter().find(|claim| claim.0 != id && claim.1 <= last && first <= claim.2);
            assert!(rival.is_none(), "in epoch {epoch}, node {id} has {first}-{last} and so has {rival:?}");
            claims.insert((id.clone(), first, last));
        }
    }
}

/// Whether the nodes with these files all know each other, agree, and take none to have failed.
fn are_agreed(nodes_files: &[String]) -> bool {
    let agreed_part = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        [&words[..4], &words[6..7], &words[8..]]
            .concat()
            .join(" ")
            .replace("myself,", "")
            .replace(",fail?", "")
    };
    let view =
        |file: &String| Vec::from_iter(file.lines().filter(|it| !it.starts_with("vars")).map(agreed_part));
    let first = view(&nodes_files[0]);
    first.len() == nodes_files.len()
        && !first.concat().contains("fail")
        && nodes_files.iter().all(|file| view(file) == first)
}

/// The slots of one of so many equal shares.
fn share(index: usize, shares: usize) -> (usize, usize) {
    (16384 * index / shares, 16384 * (index + 1) / shares - 1)
}
