//! Keeps the speed sweep complete.

#[path = "../benches/compare/sweep/mod.rs"]
mod sweep;

use zest::command::Group;
use zest::node::table;

/// Data commands that cannot be timed by repeating them on one server.
const UNTIMED: [&str; 2] = ["migrate", "restore-asking"];

#[test]
fn every_data_command_has_a_row() {
    let rows = sweep::PLAN.lines().filter(|line| line.starts_with("speed"));
    let requests = rows.flat_map(|row| row.split_once(" | ").unwrap().1.split(" ; "));
    let timed: Vec<_> = requests.map(|request| request.split(' ').next().unwrap().to_lowercase()).collect();
    let missing: Vec<_> = table()
        .iter()
        .filter(|command| {
            !command.keys.is_empty() && !matches!(command.group, Group::Scripting | Group::PubSub)
        })
        .map(|command| command.first_word)
        .filter(|name| !UNTIMED.contains(name) && !timed.iter().any(|timed| timed == name))
        .collect();
    assert!(missing.is_empty(), "benches/compare/sweep has no row for {missing:?}");
}
