//! Arguments for the commands on JSON documents.

use crate::chance::{one_in, pick, within};

const DOCUMENT: &str = r#"{"n":1,"s":"a","t":true,"l":[1,0.1,"b",[false,2]],"o":{"n":2.5,"l":[],"z":null}}"#;
const VALUES: &[&str] = &["7", "[0.1,2]", "true", "null", r#""c""#, r#"{"o":{"n":null,"t":false}}"#];
const PATHS: &[&str] = &[
    "$",
    ".",
    "$.*",
    "$..*",
    "$..*",
    "$..n",
    "$..l",
    ".l",
    "$.o.new",
    "$.l[0,0,-1]",
    "$..[?(@>1)]",
    "$[1:]",
];

pub fn word(command: &str, argument: &str) -> Option<Vec<u8>> {
    let word = match argument {
        "path" if command.ends_with("set") && one_in(2) => "$".into(),
        "path" => pick(PATHS).into(),
        // Too large to stay packed.
        "value" if one_in(12) => format!("[{}0]", format!("{DOCUMENT},").repeat(within(40..70))),
        "value" if one_in(2) => DOCUMENT.into(),
        "value" => pick(VALUES).into(),
        "string" => r#""é\n""#.into(),
        _ => return None,
    };
    Some(String::into_bytes(word))
}
