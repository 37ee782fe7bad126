use std::collections::VecDeque;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::element::Packed;
use super::{Element, End, List};
use crate::config::Config;
use crate::value::Collection;

fn config(list_max_listpack_size: i64) -> Config {
    let mut config = Config::default();
    config.list_max_listpack_size = list_max_listpack_size;
    config
}

fn list_of(elements: impl IntoIterator<Item = String>, config: &Config) -> List {
    let mut list = List::default();
    for element in elements {
        list.push(End::Back, Element::new(element.as_bytes()), config);
    }
    list
}

#[test]
fn every_form_reads_back_from_both_sides() {
    let text = vec![0xfa; 70_000];
    let powers = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), -(1 << bit) - 1]);
    let integers = (-5000..9000).chain(powers).chain([i64::MIN, i64::MAX]).map(Element::Integer);
    let texts = (0..300).chain([65_535, 65_536]).map(|len| Element::Text(&text[..len]));
    let elements: Vec<_> = integers.chain(texts).collect();
    let mut packed = Vec::new();
    for element in &elements {
        let start = packed.len();
        packed.resize(start + element.packed_len(), 0);
        element.pack(&mut packed[start..]);
    }
    assert!(Packed(&packed).map(Element::unpack).eq(elements.iter().copied()));
    assert!(Packed(&packed).rev().map(Element::unpack).eq(elements.iter().rev().copied()));
}

fn random_element(rng: &mut SmallRng) -> Vec<u8> {
    match rng.random_range(0..100) {
        0 => vec![b'h'; rng.random_range(3000..80_000)],
        1..20 => vec![b'm'; rng.random_range(0..400)],
        20..40 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string().into_bytes(),
        40..60 => rng.random_range(0..4).to_string().into_bytes(),
        _ => format!("0{}", rng.random_range(0..9)).into_bytes(),
    }
}

fn edit_both(list: &mut List, model: &mut VecDeque<Vec<u8>>, config: &Config, rng: &mut SmallRng) {
    let bytes = random_element(rng);
    let element = Element::new(&bytes);
    let end = if rng.random() { End::Front } else { End::Back };
    let (index, count) = (rng.random_range(0..=model.len()), rng.random_range(0..4));
    match rng.random_range(0..100) {
        0..50 => {
            list.push(end, element, config);
            model.insert(if end == End::Front { 0 } else { model.len() }, bytes);
        }
        50..65 => {
            list.insert(index, element, config);
            model.insert(index, bytes);
        }
        65..75 if index < model.len() => {
            list.set(index, element, config);
            model[index] = bytes;
        }
        75..85 => {
            let count = if count == 0 { usize::MAX } else { count };
            let mut indexes = (0..model.len()).filter(|&index| model[index] == bytes);
            let mut found: Vec<_> = std::iter::from_fn(|| end.next(&mut indexes)).collect();
            assert!(list.positions(element, end, usize::MAX).eq(found.iter().copied()));
            found.truncate(count);
            assert_eq!(list.remove(element, end, count, config), found.len());
            found.sort_unstable();
            found.iter().rev().for_each(|&index| _ = model.remove(index));
        }
        85 => {
            let kept = index / 4..model.len() - rng.random_range(0..=model.len()) / 4;
            list.trim(kept.clone(), config);
            *model = model.drain(kept).collect();
        }
        _ => list.pop(end, count, config, |popped| {
            let expected = if end == End::Front { model.pop_front() } else { model.pop_back() };
            assert_eq!(Some(popped.to_vec()), expected);
        }),
    }
}

#[test]
fn edits_match_a_deque() {
    let sizes = [-5, -2, -1, 0, 3, 16, 128].map(config);
    for seed in 0..28 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let (mut list, mut model) = (List::default(), VecDeque::new());
        for step in 0..1500 {
            let config = &sizes[(seed as usize + step / 1000) % sizes.len()];
            edit_both(&mut list, &mut model, config, &mut rng);
            assert_eq!(list.len(), model.len());
            let start = rng.random_range(0..model.len() + 2);
            let expected = model.iter().map(|bytes| Element::new(bytes));
            assert!(list.range(start..start + 9).eq(expected.clone().skip(start).take(9)));
            if step % 50 == 0 {
                assert!(list.iter().rev().eq(expected.rev()), "seed {seed}, step {step}");
            }
        }
    }
}

#[test]
fn a_list_turns_short_again_at_half_the_limit() {
    let config = config(4);
    let mut list = list_of((0..4).map(|n| n.to_string()), &config);
    assert_eq!(list.encoding(&config), "listpack");
    list.push(End::Back, Element::Integer(4), &config);
    for expected in ["quicklist", "quicklist", "quicklist", "listpack"] {
        assert_eq!(list.encoding(&config), expected);
        list.pop(End::Back, 1, &config, |_| {});
    }
}

#[test]
fn memory_stays_close_to_the_elements() {
    let config = config(-2);
    assert_eq!(list_of(["a", "b"].map(String::from), &config).heap_bytes(), 8);
    assert!(list_of((0..8000).map(|n| n.to_string()), &config).heap_bytes() < 8000 * 21 / 10);

    let mut jobs = list_of((0..2000).map(|n| format!("job:{:016}", n % 10 / 9)), &config);
    assert!(jobs.heap_bytes() < 2000 * 45 / 2);
    assert_eq!(jobs.remove(Element::new(b"job:0000000000000000"), End::Front, usize::MAX, &config), 1800);
    assert!(jobs.heap_bytes() < 200 * 30);
}

#[test]
fn either_end_fills_its_blocks() {
    let (config, element) = (config(-2), Element::Text(&[b'x'; 1000]));
    for ends in [[End::Front; 2], [End::Back; 2], [End::Front, End::Back]] {
        let mut list = List::default();
        ends.iter().cycle().take(800).for_each(|&end| list.push(end, element, &config));
        assert!(list.heap_bytes() < 800 * 1040, "{ends:?} took {}", list.heap_bytes());
    }
}

#[test]
fn a_queue_in_one_block_seldom_moves() {
    let config = config(-2);
    let mut queue = list_of((0..370).map(|n| format!("job:{n:016}")), &config);
    let address = |queue: &List| queue.blocks().next().unwrap().packed().as_ptr();
    let mut moves = 0;
    for _ in 0..1000 {
        let before = address(&queue);
        queue.push(End::Back, Element::new(b"job:0000000000000000"), &config);
        moves += usize::from(address(&queue) != before);
        queue.pop(End::Front, 1, &config, |_| {});
    }
    assert!(moves < 50, "{moves} moves");
}
