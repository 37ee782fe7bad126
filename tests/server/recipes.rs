//! Replays the transcripts of the README and the recipes, and compares the replies as redis-cli would print them.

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
