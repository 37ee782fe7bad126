use proptest::collection::vec;
use proptest::prelude::any;
use proptest::{prop_assert_eq, proptest};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Field, Operation, Overflow, count, get, position, replace};

proptest! {
    #[test]
    fn counts_and_finds_like_a_walk_over_the_bits(
        bit: bool,
        others in vec(0..6400_usize, 0..4),
        start in 0..6400_usize,
        len in 0..6400_usize,
    ) {
        let mut bytes = vec![if bit { 0 } else { u8::MAX }; 800];
        others.iter().for_each(|&offset| _ = replace(&mut bytes, offset, bit));
        let bits = start..6400.min(start + len);
        prop_assert_eq!(count(&bytes, bits.clone()), bits.clone().filter(|&at| get(&bytes, at)).count());
        prop_assert_eq!(position(&bytes, bits.clone(), bit), bits.clone().find(|at| others.contains(at)));
    }

    #[test]
    fn a_field_changes_its_own_bits_only(
        before in vec(any::<u8>(), 12),
        offset in 0..32_usize,
        width in 1..=64_u32,
        value: i64,
    ) {
        let field = Field { offset, width, signed: true };
        let (mut bytes, mut model) = (before.clone(), before);
        field.set(&mut bytes, value);
        for bit in 0..width as usize {
            replace(&mut model, offset + width as usize - 1 - bit, value >> bit & 1 == 1);
        }
        prop_assert_eq!(Some(field.get(&bytes)), field.fit(value.into(), Overflow::Wrap));
        prop_assert_eq!(bytes, model);
    }
}

#[test]
fn operations_agree_with_counting_the_sources_that_have_a_bit() {
    let mut rng = StdRng::seed_from_u64(1);
    let sources = [9_000, 17_000, 8_500].map(|len| (0..len).map(|_| rng.random()).collect::<Vec<u8>>());
    type Model = fn(bool, usize) -> bool;
    let models: [(_, Model); 7] = [
        (Operation::And, |first, others| first && others == 2),
        (Operation::Or, |first, others| first || others > 0),
        (Operation::Xor, |first, others| first ^ (others == 1)),
        (Operation::Diff, |first, others| first && others == 0),
        (Operation::Diff1, |first, others| !first && others > 0),
        (Operation::AndOr, |first, others| first && others > 0),
        (Operation::One, |first, others| usize::from(first) + others == 1),
    ];
    for (operation, model) in models {
        let result = operation.apply(&sources[0], vec![&sources[1], &sources[2]]);
        assert_eq!(result.len(), 17_000);
        for at in (0..8 * result.len()).step_by(7) {
            let others = sources[1..].iter().filter(|source| get(source, at)).count();
            assert_eq!(get(&result, at), model(get(&sources[0], at), others), "{operation:?} at {at}");
        }
    }
    for (operation, _) in models {
        for [first, other] in [[&sources[0], &sources[1]], [&sources[1], &sources[2]]] {
            let neutral = vec![if operation == Operation::And { u8::MAX } else { 0 }; 17_000];
            assert!(operation.apply(first, vec![other]) == operation.apply(first, vec![other, &neutral]));
        }
    }
    assert_eq!(Operation::Not.apply(b"\x0f\xff", Vec::new()), b"\xf0\x00");
}

#[test]
fn a_long_count_covers_every_bit() {
    let mut rng = StdRng::seed_from_u64(1);
    let (bytes, bits) = ((0..13_000).map(|_| rng.random()).collect::<Vec<u8>>(), 3..8 * 13_000);
    assert_eq!(count(&bytes, bits.clone()), bits.filter(|&at| get(&bytes, at)).count());
}
