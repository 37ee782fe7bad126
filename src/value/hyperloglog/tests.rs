use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::{prop_assert, proptest};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{EMPTY, HEADER_LEN, Registers, Union, add, count, dense, estimate};

fn sketch_of(numbers: Range<u32>, sparse_max_bytes: usize) -> Vec<u8> {
    let elements: Vec<_> = numbers.map(|number| number.to_string()).collect();
    let mut sketch = EMPTY.to_vec();
    add(&mut sketch, elements.iter().map(String::as_bytes), sparse_max_bytes).unwrap();
    sketch
}

#[test]
fn counts_are_close_and_do_not_depend_on_the_form() {
    for len in [0, 1, 10, 1_000, 5_000, 100_000] {
        let counted = count(&sketch_of(0..len, 0)).unwrap();
        assert!(counted.abs_diff(len.into()) <= u64::from(len / 40), "{counted} for {len}");
        assert_eq!(count(&sketch_of(0..len, 8_000)), Ok(counted));
    }
}

#[test]
fn a_union_is_the_sketch_of_all_the_elements() {
    for (len, is_dense) in [(900, false), (3_000, true), (20_000, true)] {
        let (mut union, mut merged) = (Union::default(), EMPTY.to_vec());
        union.include(&sketch_of(0..len / 2, 3_000)).unwrap();
        union.include(&sketch_of(len / 2..len, 3_000)).unwrap();
        union.write_over(&mut merged, 3_000);
        assert_eq!(merged, sketch_of(0..len, 3_000));
        assert_eq!(merged.len() == HEADER_LEN + dense::LEN, is_dense);
    }
}

#[test]
fn every_processor_packs_and_merges_alike() {
    let mut rng = SmallRng::seed_from_u64(1);
    let [ours, theirs]: [Registers; 2] = [(); 2].map(|()| std::array::from_fn(|_| rng.random_range(0..64)));
    let (mut packed, mut merged) = ([[0; dense::LEN]; 2], [ours; 2]);
    dense::pack(&theirs, &mut packed[0]);
    dense::pack_portably(&theirs, &mut packed[1]);
    dense::merge(&packed[0], &mut merged[0]);
    dense::merge_portably(&packed[0], &mut merged[1]);
    assert!(packed[0] == packed[1]);
    assert!(merged == [std::array::from_fn(|at| ours[at].max(theirs[at])); 2]);
}

#[test]
fn registers_give_the_estimate_of_their_histogram() {
    let mut rng = SmallRng::seed_from_u64(1);
    for highest in 0..64 {
        for lowest in [0, highest / 2, highest] {
            let registers: Registers = std::array::from_fn(|_| rng.random_range(lowest..=highest));
            let mut histogram = [0; _];
            registers.iter().for_each(|&rank| histogram[usize::from(rank)] += 1);
            assert_eq!(estimate::of_registers(&registers), estimate::of_histogram(&histogram));
        }
    }
}

proptest! {
    #[test]
    fn damage_gives_an_error_that_changes_nothing_or_a_count(
        damage in vec((0..200_usize, any::<u8>()), 1..4),
        len in 0..200_usize,
        added in 1..3_usize,
    ) {
        let mut sketch = sketch_of(0..40, 3_000);
        sketch.resize(sketch.len().min(len).max(len.saturating_sub(90)), 0xff);
        for (at, byte) in damage {
            sketch.get_mut(at).into_iter().for_each(|old| *old = byte);
        }
        let before = sketch.clone();
        prop_assert!(count(&sketch).is_ok() == Union::default().include(&sketch).is_ok());
        prop_assert!(add(&mut sketch, [&b"a"[..], b"b"].into_iter().take(added), 100).is_ok() || sketch == before);
    }
}
