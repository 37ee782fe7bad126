//! What to measure. A plan is a text of sections, each a data set and the rows that run on it:
//!
//! ```text
//! [name]
//! fill COUNT | REQUEST ; REQUEST ...          so many cycles of these load the data
//! script | LUA                                is loaded, and is what `{sha}` then names
//! KIND [NAME] [OPTION=VALUE ...] ["TITLE"] | REQUEST ; REQUEST ...
//! ```
//! Requests are templates. The options are `depth`, `connections` (50), `via` (`resp3`, `unix` or `tls`),
//! and for memory `elements` and `settle` (seconds, 1). A row with no name goes by its section and command.
//! The table and the chart show the title, if there is one.
//! After `||`, a speed row can give other requests for the peers, which get the same answer in their own way.

use sha1::{Digest, Sha1};

use crate::Result;
use crate::link::Via;
use crate::template::Template;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Requests a second.
    Speed,
    /// The resident bytes that the data adds, over its elements.
    Memory,
    /// The longest wait of another client's PING while the request runs.
    Stall,
    /// The time of SAVE.
    Save,
    /// The time to start from a snapshot.
    Load,
    /// The time to start from a log of the commands that made the data.
    Replay,
    /// The time until a new replica has all the data.
    Sync,
}

pub struct Row {
    pub kind: Kind,
    pub label: String,
    pub title: String,
    pub requests: Vec<Template>,
    pub peer_requests: Vec<Template>,
    pub connections: usize,
    pub depth: Option<usize>,
    pub via: Via,
    pub elements: u64,
    pub settle_seconds: u64,
}

#[derive(Default)]
pub struct Section {
    name: String,
    pub scripts: Vec<String>,
    pub fills: Vec<(u64, Vec<Template>)>,
    pub rows: Vec<Row>,
}

pub fn parse(text: &str) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            sections.push(Section { name: line.trim_matches(['[', ']']).into(), ..Section::default() });
        } else {
            let section = sections.last_mut().ok_or("a plan starts with a [section]")?;
            section.add(line).map_err(|error| format!("{error}, in: {line}"))?;
        }
    }
    Ok(sections)
}

impl Section {
    fn add(&mut self, line: &str) -> Result<()> {
        let (head, body) = line.split_once('|').map_or((line, ""), |(head, body)| (head, body.trim()));
        let (head, title) =
            head.split_once('"').map_or((head, None), |(head, rest)| (head, rest.split('"').next()));
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            ["script"] => self.scripts.push(body.into()),
            ["fill", count] => self.fills.push((count.parse()?, self.templates(body)?)),
            [kind, ref words @ ..] => self.rows.push(self.row(kind, words, title, body)?),
            [] => return Err("no kind of row".into()),
        }
        Ok(())
    }

    fn templates(&self, body: &str) -> Result<Vec<Template>> {
        let sha = self.scripts.last().map(|script| hex::encode(Sha1::digest(script))).unwrap_or_default();
        body.replace("{sha}", &sha).split_terminator(" ; ").map(Template::parse).collect()
    }

    fn row(&self, kind: &str, words: &[&str], title: Option<&str>, body: &str) -> Result<Row> {
        let name = match (words.iter().find(|word| !word.contains('=')), body.split_whitespace().next()) {
            (Some(name), _) => name.to_string(),
            (None, Some(command)) => format!("{}/{}", self.name, command.to_lowercase()),
            (None, None) => self.name.clone(),
        };
        let (body, peer_body) = body.split_once(" || ").unwrap_or((body, body));
        let label = format!("{kind}/{name}");
        let mut row = Row {
            kind: parse_kind(kind)?,
            title: title.unwrap_or(&label).into(),
            label,
            requests: self.templates(body)?,
            peer_requests: self.templates(peer_body)?,
            connections: 50,
            depth: None,
            via: Via::Tcp,
            elements: 1,
            settle_seconds: 1,
        };
        for option in words.iter().filter_map(|word| word.split_once('=')) {
            match option {
                ("connections", count) => row.connections = count.parse()?,
                ("depth", count) => row.depth = Some(count.parse()?),
                ("elements", count) => row.elements = count.parse()?,
                ("settle", seconds) => row.settle_seconds = seconds.parse()?,
                ("via", "resp3") => row.via = Via::Resp3,
                ("via", "unix") => row.via = Via::Unix,
                ("via", "tls") => row.via = Via::Tls,
                (name, value) => return Err(format!("unknown option {name}={value}").into()),
            }
        }
        Ok(row)
    }
}

fn parse_kind(word: &str) -> Result<Kind> {
    Ok(match word {
        "speed" => Kind::Speed,
        "memory" => Kind::Memory,
        "stall" => Kind::Stall,
        "save" => Kind::Save,
        "load" => Kind::Load,
        "replay" => Kind::Replay,
        "sync" => Kind::Sync,
        _ => return Err(format!("unknown kind {word}").into()),
    })
}
