use std::collections::{BTreeMap, HashMap};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::Direction::{Ascending, Descending};
use super::algebra::{self, Aggregate, Operand, Presence};
use super::{
    Builder, DuplicateMember, Form, Inexact, Lottery, NameEdge, Score, ScoreKind, ScoreRange, Settings,
    SortedSet, Tiebreak, Ties,
};
use crate::config::Config;
use crate::value::Collection;
use crate::value::deadlines::MemberExpiry;
use crate::value::set::Set;

fn scored(number: f64) -> Score {
    number.try_into().unwrap()
}

/// Names and scores, in order.
#[derive(Default)]
struct Model(Vec<(Vec<u8>, Score)>);

impl Model {
    fn remove(&mut self, name: &[u8]) -> Option<Score> {
        Some(self.0.remove(self.0.iter().position(|(other, _)| other == name)?).1)
    }

    fn insert(&mut self, name: &[u8], score: Score, tiebreak: Tiebreak) {
        if self.members().any(|member| member == (name, score)) {
            return;
        }
        self.remove(name);
        let rank = self.0.partition_point(|(other, at)| match tiebreak {
            Tiebreak::Name => (*at, &other[..]) < (score, name),
            Tiebreak::FirstHigh => *at < score,
            Tiebreak::FirstLow => *at <= score,
        });
        self.0.insert(rank, (name.to_vec(), score));
    }

    fn members(&self) -> impl DoubleEndedIterator<Item = (&[u8], Score)> {
        self.0.iter().map(|(name, score)| (&name[..], *score))
    }

    fn assert_matches(&self, set: &SortedSet) {
        let spelled = |direction| set.iter(direction).map(|(name, score)| (name.to_text().into(), score));
        assert!(spelled(Ascending).eq(self.0.iter().cloned()));
        assert!(spelled(Descending).eq(self.0.iter().rev().cloned()));
        if let Form::Large(large) = set.form() {
            large.members().check(large.scores().records());
            large.tiers().check(large.scores().records());
        }
        let mut tiers: Vec<Score> = self.members().map(|(_, score)| score).collect();
        tiers.dedup();
        for (rank, (name, score)) in self.members().enumerate().step_by(1 + self.0.len() / 20) {
            assert_eq!(set.rank(name, Ascending), Some((rank, score)));
            let tied = self.0.partition_point(|other| other.1 < score)
                ..self.0.partition_point(|other| other.1 <= score);
            assert_eq!(set.ranks_by_score(ScoreRange::between(score, score)), tied);
            let tied_ranks =
                |ties| [Ascending, Descending].map(|way| set.tied_rank(name, Some(ties), way).unwrap().0);
            assert_eq!(tied_ranks(Ties::Shared), [tied.start, self.0.len() - tied.end]);
            let tier = tiers.partition_point(|&other| other < score);
            assert_eq!(tied_ranks(Ties::Dense), [tier, tiers.len() - 1 - tier]);
            self.assert_sum(set, rank / 2..rank + 1);
        }
    }

    fn assert_sum(&self, set: &SortedSet, ranks: std::ops::Range<usize>) {
        let (sum, scores) = (set.sum(ranks.clone()), self.0[ranks].iter().map(|member| member.1));
        if set.settings().scores == ScoreKind::Int64 {
            let exact: i128 = scores.map(|score| i128::from(score.ceil())).sum();
            return assert_eq!(sum, exact.try_into().ok().map(Score::Int64));
        }
        let doubles = scores.map(Score::as_double);
        let (expected, size): (f64, f64) = (doubles.clone().sum(), doubles.map(f64::abs).sum());
        match expected.is_finite() {
            true => assert!((sum.unwrap().as_double() - expected).abs() <= 1e-12 * size),
            false => assert_eq!(sum, expected.try_into().ok()),
        }
    }
}

fn every_settings() -> impl Iterator<Item = Settings> {
    Tiebreak::ALL.into_iter().flat_map(|tiebreak| ScoreKind::ALL.map(|scores| Settings { tiebreak, scores }))
}

fn random_name(rng: &mut StdRng, names: usize, is_number: bool) -> Vec<u8> {
    let number = rng.random_range(0..names);
    match number % 4 {
        _ if is_number => (number << (number % 50)).to_string().into_bytes(),
        repeats => format!("{number}:").repeat(repeats).into_bytes(),
    }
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
    let sizes = [(100, 0, 1500, "listpack"), (50, 700, 1000, "listpack"), (2500, 200, 4000, "skiplist")];
    for (settings, (names, numbers, steps, encoding)) in
        every_settings().flat_map(|it| sizes.map(|size| (it, size)))
    {
        let (mut set, mut model, mut rng) =
            (SortedSet::new(settings), Model::default(), StdRng::seed_from_u64(4));
        for step in 0..steps {
            let name = random_name(&mut rng, names, step < numbers);
            match rng.random_range(0..100) {
                0..80 => {
                    let score = scored(random_score(&mut rng, step)).rounded_to(settings.scores);
                    set.insert(&name, score, &config);
                    model.insert(&name, score, settings.tiebreak);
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
            if step % (steps / 20) == 0 {
                model.assert_matches(&set);
            }
        }
        assert_eq!(set.encoding(&config), encoding);
    }
}

fn board(len: usize) -> (SortedSet, Model) {
    let (mut set, mut model, mut rng) = (SortedSet::default(), Model::default(), StdRng::seed_from_u64(5));
    for number in 0..len {
        let (name, score) =
            (format!("player:{number:07}").into_bytes(), scored(rng.random_range(0..1000).into()));
        set.insert(&name, score, &Config::default());
        model.0.push((name, score));
    }
    model.0.sort_by_key(|member| member.1);
    (set, model)
}

#[test]
fn slices_and_trims_of_every_proportion() {
    let (mut set, model) = board(3000);
    let runs = [0..3000, 10..2900, 1000..1500, 2990..3000, 0..0];
    for (tiebreak, ranks) in Tiebreak::ALL.into_iter().flat_map(|it| runs.clone().map(|ranks| (it, ranks))) {
        set.convert(Settings { tiebreak, ..Settings::default() }, &Config::default()).unwrap();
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
        let builder = |extra: Option<(&[u8], Score)>| {
            let mut builder = Builder::with_capacity(len);
            model.members().rev().chain(extra).for_each(|(name, score)| builder.push(name, score));
            builder
        };
        let finish = |extra| builder(extra).finish(&Config::default());
        model.assert_matches(&finish(None).unwrap());
        assert_eq!(finish(Some((b"player:0000007", scored(0.5)))).err(), Some(DuplicateMember));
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
        assert_eq!((set.score(kept), set.deadline_ms(kept)), (Some(scored(5000.5)), Some(100)));
    }
}

#[test]
fn hidden_members_return_to_their_place_among_ties() {
    let config = Config::default();
    for settings in every_settings() {
        let (mut set, mut model) = (SortedSet::new(settings), Model::default());
        let mut add = |set: &mut SortedSet, name: &[u8]| {
            set.insert(name, scored(1.0).rounded_to(settings.scores), &config);
            model.insert(name, scored(1.0).rounded_to(settings.scores), settings.tiebreak);
        };
        [b"c", b"a", b"d", b"b"].into_iter().for_each(|name| add(&mut set, name));
        [b"a", b"b"].into_iter().for_each(|name| set.set_deadline(name, 100));
        set.hide_expired(100);
        add(&mut set, b"e");
        set.unhide(None, &config);
        model.assert_matches(&set);
    }
}

#[test]
fn scores_convert_only_exactly() {
    let limit = 2_f64.powi(63);
    for double in [0.5, limit, -2.0 * limit, f64::INFINITY, f64::NEG_INFINITY] {
        assert_eq!(scored(double).exactly_as(ScoreKind::Int64), Err(Inexact));
    }
    for integer in [i64::MAX, i64::MIN + 1, (1 << 53) + 1] {
        assert_eq!(Score::Int64(integer).exactly_as(ScoreKind::Double), Err(Inexact));
    }
    assert_eq!(scored(-limit).exactly_as(ScoreKind::Int64), Ok(Score::Int64(i64::MIN)));
    assert_eq!(Score::Int64(1 << 62).exactly_as(ScoreKind::Double), Ok(scored(limit / 2.0)));
}

#[test]
fn a_few_long_names_stay_packed() {
    let (config, mut set) = (Config::default(), SortedSet::default());
    for number in 1..=32 {
        set.insert(format!("{number:0100}").as_bytes(), scored(-0.0), &config);
        assert_eq!((set.encoding(&config), set.heap_bytes()), ("skiplist", number * 110));
    }
    assert!(set.at(0).1.as_double().is_sign_negative());
    set.insert(b"one more", scored(1.0), &config);
    assert!(matches!(set.form(), Form::Large(_)));
}

#[test]
fn numbers_are_packed_as_such_until_another_name_comes() {
    let mut config = Config::default();
    config.zset_max_listpack_entries = 20_000;
    for (len, other, is_packed) in
        [(100, "007", true), (100, "-1", true), (100, "", true), (7000, "x", false)]
    {
        let (mut set, mut model) = (SortedSet::default(), Model::default());
        for name in (0..len).map(|number| (1_000_000_000 + number).to_string().into_bytes()) {
            set.insert(&name, scored(1.0), &config);
            model.0.push((name, scored(1.0)));
        }
        assert_eq!((set.heap_bytes(), set.score(other)), (len * 7, None));
        set.insert(other, scored(1.0), &config);
        model.insert(other.as_bytes(), scored(1.0), Tiebreak::Name);
        model.assert_matches(&set);
        assert_eq!(matches!(set.form(), Form::Packed(_)), is_packed);
    }
}

#[test]
fn draws_follow_the_scores_that_are_left() {
    let (config, mut rng) = (Config::default(), StdRng::seed_from_u64(8));
    for (len, unit) in [(12, 1.0), (12, 5e-324), (3000, 1.0)] {
        let mut set = SortedSet::default();
        set.insert(b"whale", scored(1e30), &config);
        for number in 0..len {
            set.insert(number.to_string().as_bytes(), scored(f64::from(number % 6 - 2) * unit), &config);
        }
        let mut wins = [0; 3];
        for _ in 0..1800 {
            let mut lottery = Lottery::new(&set, 2).unwrap();
            assert_eq!(lottery.take(&mut rng).unwrap().0.to_text(), &b"whale"[..]);
            wins[(lottery.draw(&mut rng).unwrap().1.as_double() / unit) as usize - 1] += 1;
        }
        assert!(
            wins.iter().zip([300, 600, 900]).all(|(&won, fair): (&i32, i32)| (won - fair).abs() < 80),
            "{wins:?}"
        );
        for draws in [40, usize::MAX] {
            let mut lottery = Lottery::new(&set, draws).unwrap();
            let drawn: Vec<_> = std::iter::from_fn(|| lottery.take(&mut rng)).take(draws).collect();
            assert_eq!(HashMap::<_, _>::from_iter(drawn).len(), draws.min(len as usize / 2 + 1));
        }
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
                weighted.iter().filter_map(|(name, all)| Some((name.to_vec(), scored(score_of(name, all)?))));
            let mut model = Model(members.collect());
            model.0.sort_by_key(|member| member.1);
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
