use std::collections::BTreeMap;
use std::ops::Bound;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::Direction::{Ascending, Descending};
use super::algebra::{self, Aggregate, Operand, Presence};
use super::{Builder, DuplicateMember, Form, NameEdge, Score, ScoreRange, SortedSet, Ties};
use crate::config::Config;
use crate::value::Collection;
use crate::value::deadlines::MemberExpiry;
use crate::value::set::Set;

fn scored(number: f64) -> Score {
    Score::new(number).unwrap()
}

/// Names and scores, in order.
#[derive(Default)]
struct Model(Vec<(Vec<u8>, f64)>);

impl Model {
    fn remove(&mut self, name: &[u8]) -> Option<f64> {
        Some(self.0.remove(self.0.iter().position(|(other, _)| other == name)?).1)
    }

    fn insert(&mut self, name: &[u8], score: f64) {
        self.remove(name);
        let rank = self.0.partition_point(|(other, at)| (*at, &other[..]) < (score, name));
        self.0.insert(rank, (name.to_vec(), score));
    }

    fn members(&self) -> impl DoubleEndedIterator<Item = (&[u8], f64)> {
        self.0.iter().map(|(name, score)| (&name[..], *score))
    }

    fn assert_matches(&self, set: &SortedSet) {
        assert!(set.iter(Ascending).eq(self.members()));
        assert!(set.iter(Descending).eq(self.members().rev()));
        if let Form::Large(large) = set.form() {
            large.members().check(large.scores().records());
            large.tiers().check(large.scores().records());
        }
        let mut tiers: Vec<f64> = self.members().map(|(_, score)| score).collect();
        tiers.dedup();
        for (rank, (name, score)) in self.members().enumerate().step_by(1 + self.0.len() / 20) {
            assert_eq!(set.rank(name, Ascending), Some((rank, score)));
            let tied = self.0.partition_point(|other| other.1 < score)
                ..self.0.partition_point(|other| other.1 <= score);
            assert_eq!(
                set.ranks_by_score(ScoreRange::new(
                    Bound::Included(scored(score)),
                    Bound::Included(scored(score))
                )),
                tied
            );
            assert_eq!(set.tied_rank(name, Ties::Shared, Ascending).unwrap().0, tied.start);
            assert_eq!(set.tied_rank(name, Ties::Shared, Descending).unwrap().0, self.0.len() - tied.end);
            let tier = tiers.partition_point(|&other| other < score);
            assert_eq!(set.tied_rank(name, Ties::Dense, Ascending).unwrap().0, tier);
            assert_eq!(set.tied_rank(name, Ties::Dense, Descending).unwrap().0, tiers.len() - 1 - tier);
        }
    }
}

fn random_name(rng: &mut StdRng, names: usize) -> Vec<u8> {
    let number = rng.random_range(0..names);
    format!("{number}:").repeat(number % 4).into_bytes()
}

/// Scores get wider as `step` rises.
fn random_score(rng: &mut StdRng, step: usize) -> f64 {
    match rng.random_range(0..=(step / 100).min(5)) {
        0 => rng.random_range(-5..5).into(),
        1 => rng.random_range(-30_000..30_000).into(),
        2 => rng.random::<i32>().into(),
        3 => rng.random::<f64>() - 0.5,
        4 => 1.7e12 + step as f64,
        _ => [f64::INFINITY, f64::NEG_INFINITY, -0.0, f64::MIN_POSITIVE][rng.random_range(0..4)],
    }
}

#[test]
fn follows_a_sorted_vector_in_both_forms() {
    let config = Config::default();
    for (names, steps, encoding) in [(100, 3000, "listpack"), (2500, 8000, "skiplist")] {
        let (mut set, mut model, mut rng) =
            (SortedSet::default(), Model::default(), StdRng::seed_from_u64(4));
        for step in 0..steps {
            let name = random_name(&mut rng, names);
            match rng.random_range(0..100) {
                0..80 => {
                    let score = random_score(&mut rng, step);
                    set.insert(&name, scored(score), &config);
                    model.insert(&name, score);
                }
                80..97 => assert_eq!(set.remove(&name), model.remove(&name)),
                97..99 => {
                    let ranks = Ascending.window(
                        0..set.len(),
                        rng.random_range(0..=set.len()),
                        rng.random_range(0..9),
                    );
                    model.0.drain(ranks.clone());
                    assert!(set.remove_range(ranks).is_none());
                }
                _ => _ = set.compact(10),
            }
            if step % (steps / 40) == 0 {
                model.assert_matches(&set);
            }
        }
        assert_eq!(set.encoding(&config), encoding);
    }
}

fn board(len: usize) -> (SortedSet, Model) {
    let (mut set, mut model, mut rng) = (SortedSet::default(), Model::default(), StdRng::seed_from_u64(5));
    for number in 0..len {
        let (name, score) = (format!("player:{number:07}").into_bytes(), rng.random_range(0..1000).into());
        set.insert(&name, scored(score), &Config::default());
        model.0.push((name, score));
    }
    model.0.sort_by(|a, b| a.1.total_cmp(&b.1));
    (set, model)
}

#[test]
fn slices_and_trims_of_every_proportion() {
    let (set, model) = board(3000);
    for ranks in [0..3000, 10..2900, 1000..1500, 2990..3000, 0..0] {
        Model(model.0[ranks.clone()].to_vec()).assert_matches(&set.slice(ranks.clone(), &Config::default()));
        let (mut trimmed, mut rest) = (set.clone(), Model(model.0.clone()));
        assert_eq!(trimmed.remove_range(ranks.clone()).is_some(), ranks.len() > 2000);
        rest.0.drain(ranks);
        rest.assert_matches(&trimmed);
    }
}

#[test]
fn takes_little_memory_and_gives_it_back() {
    assert!(board(1000).0.heap_bytes() < 42 * 1000);
    let (mut set, mut model) = board(8000);
    model.assert_matches(&set);
    for _ in 0..70 {
        assert!(set.remove_range(0..100).is_none());
    }
    model.0.drain(..7000);
    assert!(set.is_sparse());
    while set.compact(100) {}
    model.assert_matches(&set);
    assert!(set.heap_bytes() < 64 * 1000, "{}", set.heap_bytes());
}

#[test]
fn ranges_by_name() {
    for len in [20, 3000] {
        let mut set = SortedSet::default();
        (0..len).for_each(|number| {
            _ = set.insert(format!("{number:04}").as_bytes(), scored(0.0), &Config::default())
        });
        assert_eq!(set.ranks_by_name(NameEdge::Before(b"0003"), NameEdge::After(b"0010")), 3..11);
        assert_eq!(set.ranks_by_name(NameEdge::After(b"0003"), NameEdge::Highest), 4..len);
        assert!(set.ranks_by_name(NameEdge::Highest, NameEdge::Lowest).is_empty());
    }
}

#[test]
fn builds_from_any_order_and_reports_bad_members() {
    for len in [50, 200, 2000] {
        let (_, model) = board(len);
        let builder = |extra: Option<(&[u8], f64)>| {
            let mut builder = Builder::with_capacity(len);
            model.members().rev().chain(extra).for_each(|(name, score)| builder.push(name, scored(score)));
            builder
        };
        let finish = |extra| builder(extra).finish(&Config::default());
        model.assert_matches(&finish(None).unwrap());
        assert_eq!(finish(Some((b"player:0000007", 0.5))).err(), Some(DuplicateMember));
        for (offset, count) in [(0, 10), (7, 30), (len - 1, usize::MAX), (len, 1), (3, 0)] {
            let expected = model.members().rev().skip(offset).take(count);
            assert_eq!(builder(None).page(Descending, offset, count), expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn deadlines_outlive_rescoring_but_not_removal() {
    let config = Config::default();
    for len in [20, 3000] {
        let (mut set, model) = board(len);
        model.members().for_each(|(name, _)| set.set_deadline(name, 100));
        let (kept, _) = model.members().next_back().unwrap();
        set.insert(kept, scored(5000.5), &config);
        set.remove(&model.0[0].0);
        drop(set.remove_range(0..1));
        drop(set.remove_range(0..len - 3));
        assert_eq!(model.members().filter(|(name, _)| set.deadline_ms(name).is_some()).count(), 1);
        assert_eq!(set.slice(0..1, &config).next_deadline_ms(), None);
        set.hide_expired(100);
        assert!(set.is_empty());
        set.unhide(None, &config);
        assert_eq!((set.score(kept), set.deadline_ms(kept)), (Some(5000.5), Some(100)));
    }
}

/// From a name and its weighted scores to its score in the result.
type ScoreOf<'a> = &'a dyn Fn(&[u8], &[f64]) -> Option<f64>;

#[test]
fn algebra_follows_maps_across_forms() {
    let (config, mut rng) = (Config::default(), StdRng::seed_from_u64(6));
    for _ in 0..60 {
        let mut inputs = Vec::new();
        for _ in 0..rng.random_range(1..5) {
            let (is_plain, len) = (rng.random_bool(0.3), [0, 5, 100, 400, 1500][rng.random_range(0..5)]);
            let (mut map, mut sorted, mut plain) = (BTreeMap::new(), SortedSet::default(), Set::default());
            for _ in 0..len {
                let name = rng.random_range(0..2 * len).to_string().into_bytes();
                let score = if is_plain { 1.0 } else { rng.random_range(-50..50).into() };
                sorted.insert(&name, scored(score), &config);
                plain.insert(&name[..], &config);
                map.insert(name, score);
            }
            inputs.push((map, sorted, is_plain.then_some(plain), f64::from(rng.random_range(-4..8)) / 2.0));
        }
        let operands = || -> Vec<Operand> {
            let operands = inputs.iter().map(|(_, sorted, plain, weight)| {
                plain.as_ref().map_or(Operand::from(sorted), Operand::from).weighted(scored(*weight))
            });
            operands.collect()
        };
        let mut weighted: BTreeMap<&[u8], Vec<f64>> = BTreeMap::new();
        for (map, _, _, weight) in &inputs {
            map.iter().for_each(|(name, score)| weighted.entry(name).or_default().push(score * weight));
        }
        let check = |built: Builder, score_of: ScoreOf| {
            let members =
                weighted.iter().filter_map(|(name, all)| Some((name.to_vec(), score_of(name, all)?)));
            let mut model = Model(members.collect());
            model.0.sort_by(|a, b| a.1.partial_cmp(&b.1).unwrap());
            model.assert_matches(&built.finish_valid(&config));
            model.0.len()
        };
        check(algebra::union(&mut operands(), Aggregate::Sum), &|_, all| Some(all.iter().sum()));
        check(algebra::union(&mut operands(), Aggregate::Min), &|_, all| {
            all.iter().copied().reduce(f64::min)
        });
        check(algebra::difference(&mut operands()), &|name, all| {
            inputs[0].0.get(name).copied().filter(|_| all.len() == 1)
        });
        let common = check(algebra::intersection(&mut operands(), Aggregate::Max), &|_, all| {
            all.iter().copied().reduce(f64::max).filter(|_| all.len() == inputs.len())
        });
        assert_eq!(algebra::intersection_len(&mut operands(), 3), common.min(3));
    }
}

#[test]
fn leaders_hold_the_first_page_of_the_whole_result() {
    let mut rng = StdRng::seed_from_u64(7);
    let sets = [(20_000, 1e6), (15_000, 50.0), (40, 1e6)].map(|(len, spread)| {
        let mut builder = Builder::with_capacity(len);
        for number in 0..len {
            let score = if number == 7 {
                f64::INFINITY
            } else {
                ((rng.random::<f64>() - 0.3) * spread).round() / 3.0
            };
            builder.push((number * 20_000 / len).to_string().as_bytes(), scored(score));
        }
        builder.finish_valid(&Config::default())
    });
    let plain = Set::from_integers(0..12_000, &Config::default());
    let (inputs, mut shortcuts) =
        ([(&sets[0]).into(), (&sets[1]).into(), (&sets[2]).into(), Operand::from(&plain)], 0);
    for _ in 0..100 {
        let mut operands = Vec::new();
        for _ in 0..rng.random_range(1..4) {
            operands.push(
                inputs
                    .choose(&mut rng)
                    .unwrap()
                    .weighted(scored(*[1.0, 1.0, 0.1, 7.5, -2.0, 0.0].choose(&mut rng).unwrap())),
            );
        }
        let aggregate =
            *[Aggregate::Sum, Aggregate::Sum, Aggregate::Min, Aggregate::Max].choose(&mut rng).unwrap();
        let (direction, wanted) =
            (*[Ascending, Descending].choose(&mut rng).unwrap(), rng.random_range(0..12));
        let presence = *[Presence::Any, Presence::All].choose(&mut rng).unwrap();
        let whole = if presence == Presence::Any { algebra::union } else { algebra::intersection };
        if let Some(leaders) = algebra::leaders(&mut operands, aggregate, presence, direction, wanted) {
            assert_eq!(
                leaders.page(direction, 0, wanted),
                whole(&mut operands, aggregate).page(direction, 0, wanted)
            );
            shortcuts += 1;
        }
    }
    assert!(shortcuts > 30, "{shortcuts}");
}
