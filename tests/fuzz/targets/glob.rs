//! Any pattern can be matched, and a name matches its own escaped form.
#![no_main]

use zest::text::Glob;

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8])| {
    let (pattern, name) = input;
    if Glob::new(pattern).matches(name) && !name.is_empty() {
        assert!(Glob::new(&[b"*", pattern].concat()).matches(&[b"x", name].concat()));
    }
    Glob::ignoring_case(pattern).matches(name);
    let escaped: Vec<u8> = name.iter().flat_map(|&byte| [b'\\', byte]).collect();
    assert!(Glob::new(&escaped).matches(name));
});
