use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::User;
use crate::config::Config;
use crate::node::table;

const PIECES: [&str; 32] = [
    "on",
    "off",
    "nopass",
    "reset",
    ">p",
    "<p",
    "(",
    ")",
    " ",
    "\"",
    "~",
    "~*",
    "%R~",
    "%W~*",
    "%RW~*",
    "&",
    "&*",
    "*",
    "a",
    "|",
    "+",
    "-",
    "+@all",
    "-@slow",
    "+@read",
    "+get",
    "-get",
    "+select|",
    "+acl",
    "-acl|log",
    "resetkeys",
    "\0",
];

/// ACL SAVE must never write what ACL LOAD would refuse, or read with other rights.
#[test]
fn any_user_can_be_made_again_from_its_description() {
    let (mut rng, config) = (SmallRng::seed_from_u64(6), Config::default());
    let blank = User::new(b"ann", &config, table()).unwrap();
    let table = table();
    let mut user = blank.clone();
    for _ in 0..4000 {
        let rule: String = (0..rng.random_range(1..4)).map(|_| *PIECES.choose(&mut rng).unwrap()).collect();
        let rule = if rng.random_ratio(1, 10) { format!("({rule})") } else { rule };
        let Ok(changed) = user.clone().with_rules(&[rule], &config) else { continue };
        user = changed;
        let copy = blank.clone().with_rules(&user.words()[2..], &config).unwrap();
        assert_eq!(copy.words(), user.words());
        let command = table.choose(&mut rng).unwrap();
        let argv = [b"a".as_slice(); 12];
        assert_eq!(copy.check(command, &argv), user.check(command, &argv), "{}", command.name);
    }
}
