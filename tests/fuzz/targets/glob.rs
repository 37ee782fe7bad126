//! Any pattern can be matched, and a name matches its own escaped form.
#![no_main]

use zest::text::Glob;

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8])| {
    let (pattern, name) = input;
    if pattern.len().max(name.len()) > 10_000 {
        return;
    }
    if Glob::new(pattern).unwrap().matches(name) && !name.is_empty() {
        assert!(Glob::new(&[b"*", pattern].concat()).unwrap().matches(&[b"x", name].concat()));
    }
    Glob::ignoring_case(pattern).unwrap().matches(name);
    let escaped: Vec<u8> = name.iter().flat_map(|&byte| [b'\\', byte]).collect();
    assert!(Glob::new(&escaped).unwrap().matches(name));
});
