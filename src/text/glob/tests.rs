use proptest::{prop_assert_eq, proptest};

use super::Glob;

fn matching<'a>(pattern: &str, names: &'a str) -> Vec<&'a str> {
    let glob = Glob::new(pattern.as_bytes()).unwrap();
    names.split(' ').filter(|name| glob.matches(name.as_bytes())).collect()
}

#[test]
fn classes_and_escapes() {
    let names = "xa xc xA x! x* x] x-";
    assert_eq!(matching("x[^a]", names), ["xc", "xA", "x!", "x*", "x]", "x-"]);
    assert_eq!(matching("x[c-a]", names), ["xa", "xc"]);
    assert_eq!(matching("x[-a]", names), ["xa", "x-"]);
    assert_eq!(matching(r"x\*", names), ["x*"]);
    assert_eq!(matching(r"x[\]]", names), ["x]"]);
}

#[test]
fn unfinished_patterns() {
    let names = r"ab a[ a\ a";
    assert_eq!(matching("a[b", names), ["ab"]);
    assert_eq!(matching("a[^", names), ["ab", "a[", r"a\"]);
    assert_eq!(matching(r"a\", names), [r"a\"]);
    assert!(matching("a[", names).is_empty());
}

#[test]
fn only_a_lone_star_or_nothing_matches_the_empty_name() {
    assert_eq!(
        ["", "*", "**"].map(|pattern| Glob::new(pattern.as_bytes()).unwrap().matches(b"")),
        [true, true, false]
    );
}

#[test]
fn case_is_ignored_on_request() {
    assert!(Glob::ignoring_case(b"MAX*[a-z]").unwrap().matches(b"maxmemorY"));
    assert!(!Glob::new(b"MAX*").unwrap().matches(b"maxmemory"));
}

#[test]
fn a_long_run_is_found_at_its_first_place() {
    let glob = Glob::new(format!("*{}[b-c]*d*", "a?".repeat(100)).as_bytes()).unwrap();
    let gap = "a".repeat(9_000);
    assert!(glob.matches(format!("{gap}bd{gap}c").as_bytes()));
    assert!(!glob.matches(format!("{gap}d{gap}c").as_bytes()));
}

#[test]
fn many_stars_do_not_backtrack() {
    for pattern in ["a*".repeat(40) + "b*", "*?".repeat(900) + "b*"] {
        assert!(!Glob::new(pattern.as_bytes()).unwrap().matches(&[b'a'; 50_000]));
    }
}

#[test]
fn a_thousand_runs_are_the_limit() {
    let matches = |runs| Glob::new(("*?".repeat(runs) + "*").as_bytes()).unwrap().matches(&[b'a'; 2_000]);
    assert_eq!([1_000, 1_001].map(matches), [true, false]);
}

#[test]
fn only_a_literal_run_may_be_of_any_length() {
    let compiles = |(atom, len): (&str, usize)| Glob::new(atom.repeat(len).as_bytes()).is_ok();
    assert_eq!([("?", 131_072), ("?", 131_073), ("a", 131_073)].map(compiles), [true, false, true]);
}

fn model(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| model(rest, &name[skip..])),
        ([atom, pattern @ ..], [byte, name @ ..]) => (*atom == b'?' || atom == byte) && model(pattern, name),
        _ => pattern.is_empty() && name.is_empty(),
    }
}

proptest! {
    #[test]
    fn agrees_with_backtracking(pattern in "[ab?*]{0,7}", name in "[ab]{1,8}") {
        let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
        prop_assert_eq!(Glob::new(pattern).unwrap().matches(name), model(pattern, name));
    }
}
