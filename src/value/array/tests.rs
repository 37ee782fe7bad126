use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Array, Element, MAX_INDEX};
use crate::value::Collection;

fn text(rng: &mut SmallRng) -> Vec<u8> {
    match rng.random_range(0..20) {
        0..4 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string().into(),
        4..8 => format!("{}.{}", rng.random_range(-99..99), rng.random_range(0..100)).into(),
        8 => vec![rng.random(); rng.random_range(1020..1030)],
        _ => vec![rng.random(); rng.random_range(0..30)],
    }
}

#[test]
fn it_agrees_with_a_map() {
    for (seed, (base, step)) in
        [(0, 1), (65_000, 1), (0, 300), (0, 1 << 40), (MAX_INDEX - 2000, 1)].into_iter().enumerate()
    {
        let (mut rng, mut array, mut model) =
            (SmallRng::seed_from_u64(seed as u64), Array::default(), BTreeMap::new());
        for round in 0..3000 {
            let first = rng.random_range(0..=2000);
            let last = (first + rng.random_range(0..if round % 50 == 0 { 600 } else { 4 })).min(2000);
            let indexes = base + first * step..=base + last * step;
            if rng.random_bool(if round < 1500 { 0.8 } else { 0.2 }) {
                for index in indexes.clone().step_by(step as usize) {
                    let text = text(&mut rng);
                    assert_eq!(array.set(index, Element::of(&text)), model.insert(index, text).is_none());
                }
            } else {
                assert_eq!(
                    array.remove(indexes.clone()),
                    model.extract_if(indexes.clone(), |_, _| true).count()
                );
            }
            let checked = if round % 200 == 0 { 0..=MAX_INDEX } else { indexes };
            let held =
                array.range(checked.clone()).rev().map(|(index, it)| (index, it.with_bytes(<[u8]>::to_vec)));
            let texts = array.elements(checked.clone()).map(|it| it.with_bytes(<[u8]>::to_vec));
            assert!(texts.eq(model.range(checked.clone()).map(|(_, text)| text.clone())));
            assert_eq!(array.count_in(checked.clone()), model.range(checked.clone()).count());
            assert!(held.eq(model.range(checked).rev().map(|(&index, text)| (index, text.clone()))));
            assert_eq!(
                (array.len(), array.span()),
                (model.len(), model.keys().last().map_or(0, |last| last + 1))
            );
        }
    }
}

#[test]
fn memory_follows_the_elements_that_are_left() {
    let mut array = Array::default();
    (0..50_000).for_each(|index| _ = array.set(index, Element::Integer(1)));
    assert!(array.heap_bytes() < 9 * array.len());
    (0..500).for_each(|kept| _ = array.remove(100 * kept + 1..=100 * kept + 99));
    assert!(array.heap_bytes() < 20 * array.len());
}
