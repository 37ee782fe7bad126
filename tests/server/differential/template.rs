//! Templates for random commands. Braces nest, and the result is split into words in redis-cli's quoting.
//!
//! | Written | Gives |
//! |---|---|
//! | `{NX\|XX\|}` | one of the choices, which may be empty or repeated |
//! | `{-5..20}` | an integer, either end included |
//! | `{key}` | the rule of that name |
//! | `{1..9*{score} m{0..99}}` | what follows the star, so many times, with spaces between |
//! | `{1..9+x}` | the same with nothing between |

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

pub const COMMON_RULES: &[(&str, &str)] = &[
    ("key", "k{0..3}"),
    ("odd", r#"{""|x|1.5|-0|+1|007|9223372036854775807|-9223372036854775808|9223372036854775808}"#),
    ("index", "{{-6..6}|{-6..6}|{-6..6}|{-200..200}|{-200..200}|0|-1|{odd}}"),
    ("score", "{{-5..5}|{-5..5}|{-999..999}|{-99..99}.{0..99}|{1..9}e{-20..20}|{inf|-inf|0|nan}}"),
    ("word", r#"{w{0..9}|w{0..300}|{0..9}|{-70000..70000}|{odd}|"\x00\xff"|{1..80+y}}"#),
    // Far enough ahead that the servers' clocks do not matter.
    ("future", "41024{10000..99999}"),
];

pub fn expand(template: &str, rules: &[(&str, &str)], rng: &mut StdRng) -> String {
    let Some((before, rest)) = template.split_once('{') else { return template.into() };
    let group = split_outside_braces(rest, '}')[0];
    let after = rest.get(group.len() + 1..).unwrap_or_else(|| panic!("an unclosed brace in {template}"));
    [before, &expand_group(group, rules, rng), &expand(after, rules, rng)].concat()
}

fn expand_group(group: &str, rules: &[(&str, &str)], rng: &mut StdRng) -> String {
    if let Some(number) = draw(group, rng) {
        return number.to_string();
    }
    for (mark, separator) in [('*', " "), ('+', "")] {
        if let Some((range, body)) = group.split_once(mark)
            && let Some(count) = draw(range, rng)
        {
            return (0..count).map(|_| expand(body, rules, rng)).collect::<Vec<_>>().join(separator);
        }
    }
    let template = match &split_outside_braces(group, '|')[..] {
        [name] => {
            rules
                .iter()
                .chain(COMMON_RULES)
                .find(|rule| rule.0 == *name)
                .unwrap_or_else(|| panic!("no rule {name}"))
                .1
        }
        choices => choices.choose(rng).unwrap(),
    };
    expand(template, rules, rng)
}

fn draw(range: &str, rng: &mut StdRng) -> Option<i64> {
    let (first, last) = range.split_once("..")?;
    Some(rng.random_range(first.parse::<i64>().ok()?..=last.parse().ok()?))
}

fn split_outside_braces(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        let found = c == separator && depth == 0;
        depth += i32::from(c == '{') - i32::from(c == '}');
        found
    };
    text.split(is_separator).collect()
}
