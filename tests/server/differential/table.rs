//! Compares the command table with Redis's, and holds `docs/compatibility.md` to what differs.

use std::collections::BTreeSet;

use crate::support::{Client, Launch, Reply, Server};

const COMPATIBILITY: &str = include_str!("../../../docs/compatibility.md");

fn command_names(client: &mut Client) -> BTreeSet<String> {
    client.run("COMMAND LIST").texts().iter().map(|name| name.to_uppercase()).collect()
}

/// The words of one section of the page.
fn words_under(heading: &str) -> BTreeSet<&'static str> {
    let section = COMPATIBILITY.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split(|letter: char| !letter.is_ascii_alphabetic()).collect()
}

/// The arity, flags, key positions, categories and tips.
fn description(client: &mut Client, name: &str) -> Vec<Reply> {
    client.run(&format!("COMMAND INFO {name}")).items()[0].items()[..8].to_vec()
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn the_manual_names_every_command_that_only_one_side_has() {
    let servers = [Server::start(), Launch::redis().start()];
    let [ours, theirs] = servers.each_ref().map(|server| command_names(&mut server.client()));
    let (lacked, added) = (words_under("What Zest lacks"), words_under("What Zest adds"));
    for name in theirs.difference(&ours) {
        assert!(lacked.contains(name.split('|').next().unwrap()), "{name} is lacking, and not listed");
    }
    // A name with a dot is a module's, which this Redis may be without.
    for name in ours.difference(&theirs).filter(|name| !name.contains('.')) {
        let twin = name.replacen('Z', "S", 1);
        let is_listed = name.split('|').all(|word| added.contains(word));
        assert!(is_listed || added.contains(&*twin), "{name} is added, and not listed");
    }
}

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn shared_commands_are_described_alike() {
    let servers = [Server::start(), Launch::redis().start()];
    let [mut ours, mut theirs] = servers.each_ref().map(Server::resp3_client);
    for name in command_names(&mut ours).intersection(&command_names(&mut theirs)) {
        assert_eq!(description(&mut ours, name), description(&mut theirs, name));
    }
}
