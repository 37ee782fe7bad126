//! Keeps docs/commands.md equal to what the command table says.

use std::fmt::Write;

use zest::command::syntax::plain;
use zest::command::{Group, Run};
use zest::node::table;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const INTRODUCTION: &str = "# Commands

Every command that Zest has. `[ ]` is optional, `< >` groups, `|` separates choices and `...` repeats.
A command with subcommands lists them under `HELP`. [Compatibility](compatibility.md) says which are Zest's own.

This page is generated from the command table: `ZEST_UPDATE_DOCS=1 cargo test reference` rewrites it.
";

fn heading(group: Group) -> String {
    match group {
        Group::SortedSet => "Sorted set".into(),
        Group::Json => "JSON".into(),
        Group::Bloom => "Bloom filter".into(),
        Group::Cuckoo => "Cuckoo filter".into(),
        Group::CountMin => "Count-min sketch".into(),
        Group::TopK => "Top-K".into(),
        Group::TDigest => "T-digest".into(),
        Group::PubSub => "Pub/sub".into(),
        Group::Generic => "Keys".into(),
        one_word => format!("{one_word:?}"),
    }
}

#[test]
fn the_reference_is_current() {
    let mut commands: Vec<_> = table().iter().filter(|command| !matches!(command.run, Run::Help)).collect();
    commands.sort_by_key(|command| command.group);
    let mut page = INTRODUCTION.to_owned();
    for group in commands.chunk_by(|a, b| a.group == b.group) {
        writeln!(page, "\n## {}\n\n| Command | What it does |\n|---|---|", heading(group[0].group)).unwrap();
        for command in group {
            let usage =
                format!("{} {}", command.name.replace('|', " ").to_uppercase(), plain(command.syntax));
            writeln!(page, "| `{}` | {} |", usage.trim_end().replace('|', "\\|"), command.summary).unwrap();
        }
    }
    if std::env::var_os("ZEST_UPDATE_DOCS").is_some() {
        std::fs::write(PATH, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PATH).unwrap() == page,
        "docs/commands.md is out of date: its top says how to renew it"
    );
}
