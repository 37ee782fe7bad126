//! Holds the manual to the server: its transcripts, with replies as redis-cli prints them, and its links.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Client, Reply, Server};

const README: &str = include_str!("../../README.md");
const RECIPES: &str = include_str!("../../docs/recipes.md");

#[test]
fn every_transcript_runs_as_printed() {
    let server = Server::start();
    let mut client = server.client();
    let transcripts: Vec<_> =
        RECIPES.split("```text\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(transcripts.len() >= 8);
    for transcript in transcripts {
        client.run("FLUSHALL");
        replay(transcript, &mut client);
    }
}

#[test]
fn the_pages_on_arrays_and_sketches_run_as_printed() {
    let server = Server::start();
    for page in [include_str!("../../docs/arrays.md"), include_str!("../../docs/sketches.md")] {
        for rest in page.split("```text\n").skip(1) {
            replay(rest.split_once("```").unwrap().0, &mut server.client());
        }
    }
}

#[test]
fn the_page_on_json_runs_as_printed() {
    let (_, rest) = include_str!("../../docs/json.md").split_once("```text\n").unwrap();
    replay(rest.split_once("```").unwrap().0, &mut Server::start().client());
}

#[test]
fn the_readme_runs_as_printed() {
    let (_, session) = README.split_once("$ redis-cli\n").unwrap();
    let (transcript, _) = session.split_once("```").unwrap();
    replay(&transcript.replace("127.0.0.1:6379", ""), &mut Server::start().client());
}

#[test]
fn the_commands_listed_as_lacking_are_unknown() {
    let (_, rest) = include_str!("../../docs/compatibility.md").split_once("| Feature | Commands |").unwrap();
    let (table, _) = rest.split_once("\n\n").unwrap();
    let server = Server::start();
    for name in table.split('`').skip(1).step_by(2) {
        let reply = server.client().call(name).to_string();
        assert!(reply.contains("ERR unknown"), "{name}: {reply}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = env!("CARGO_MANIFEST_DIR");
    let pages = ["*.md", "docs/*.md", "packaging/*.md"].map(|pattern| format!("{root}/{pattern}"));
    for page in pages.iter().flat_map(|pattern| glob::glob(pattern).unwrap().flatten()) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_found = target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
            assert!(is_found, "{}: {link}", page.display());
        }
    }
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    text.lines().filter(|line| line.starts_with('#')).any(|line| {
        let words = line.replace(|letter: char| !letter.is_alphanumeric() && !" -_".contains(letter), "");
        words.trim().replace(' ', "-") == anchor
    })
}

fn replay(transcript: &str, client: &mut Client) {
    let (mut lines, mut remark) = (transcript.lines().peekable(), "");
    while let Some(line) = lines.next() {
        let Some(command) = line.strip_prefix("> ") else {
            remark = line.strip_prefix("# ").expect("a command or a remark");
            if let Some(pause_ms) = remark.strip_suffix(" ms later:") {
                sleep(Duration::from_millis(pause_ms.parse().unwrap()));
            }
            continue;
        };
        let expected: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|line| !line.starts_with(['>', '#']))).collect();
        let printed = print(&client.call(command));
        if std::mem::take(&mut remark) == "The next reply varies." {
            assert_eq!(printed.len(), expected.len(), "{command}");
        } else {
            assert_eq!(printed, expected, "{command}");
        }
    }
}

fn print(reply: &Reply) -> Vec<String> {
    match reply {
        Reply::Integer(integer) => vec![format!("(integer) {integer}")],
        Reply::Status(text) => vec![text.clone()],
        Reply::Nil | Reply::NilArray => vec!["(nil)".into()],
        Reply::Array(items) => (1..).zip(items).flat_map(|(number, item)| print_item(number, item)).collect(),
        other => vec![other.to_string()],
    }
}

fn print_item(number: usize, item: &Reply) -> impl Iterator<Item = String> {
    let margins = std::iter::once(format!("{number}) ")).chain(std::iter::repeat("   ".into()));
    margins.zip(print(item)).map(|(margin, line)| margin + &line)
}
