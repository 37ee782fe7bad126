//! Random commands, made from the syntax in the command table, so that a new command is tried as soon as it is there.
//!
//! There are few keys and few members, and times to live are short, so that commands meet each other and expiry.

use zest::command::syntax::{self, Argument};
use zest::command::{Command, Flags, Group};

use super::words;
use crate::Reply;
use crate::chance::{one_in, pick, within};
use crate::world::{Request, request};

/// Beside the commands on keys, and those that write.
const OTHERS: &[&str] =
    &["publish", "spublish", "select", "watch", "unwatch", "function|dump", "fcall", "himport|prepare"];

/// They would soon leave no data to speak of.
const RARE: &[&str] = &["flushall", "flushdb", "swapdb", "function|flush"];

/// Both run the commands in their arguments, each of which follows its length.
const SCRIPT: &str = "local at = 1 while ARGV[at] do \
    redis.pcall(unpack(ARGV, at + 1, at + ARGV[at])) at = at + ARGV[at] + 1 end";
const LIBRARY: &str = "#!lua name=library\nredis.register_function('run', function(_, ARGV) SCRIPT end)";

/// The first letters of the keys of each type.
const KEY_KINDS: &[&str] = &["t", "p", "l", "s", "z", "g", "h", "x", "a", "j", "b", "c", "k", "o", "d"];

pub struct Generator {
    commands: Vec<(&'static Command, Vec<Argument>)>,
    /// The last that DUMP and FUNCTION DUMP gave.
    key_payload: Vec<u8>,
    function_payload: Vec<u8>,
}

/// One request in the making.
struct Draft<'a> {
    generator: &'a Generator,
    command: &'static Command,
    unix_ms: i64,
    /// Of all that repeats, so that lists fit their counts and each other.
    repeats: usize,
    words: Request,
}

impl Generator {
    /// `may_flush_all` allows the one command that reaches beyond the first two databases.
    pub fn new(may_flush_all: bool) -> Self {
        let is_wanted = |it: &&Command| {
            let is_on_keys = !it.keys.is_empty() && !matches!(it.group, Group::Scripting | Group::PubSub);
            (is_on_keys || it.flags.contains(Flags::WRITE) || OTHERS.contains(&it.name))
                && (may_flush_all || it.name != "flushall")
        };
        let commands = zest::node::table().iter().filter(is_wanted).map(|it| (it, syntax::parse(it.syntax)));
        Self { commands: commands.collect(), key_payload: Vec::new(), function_payload: Vec::new() }
    }

    /// A pipeline, a transaction or a script.
    pub fn batch(&self, unix_ms: i64) -> Vec<Request> {
        let requests: Vec<_> = (0..within(1..6)).map(|_| self.request(unix_ms)).collect();
        let in_script = |start: Request| {
            let counted = requests.iter().flat_map(|it| [vec![it.len().to_string().into()], it.clone()]);
            vec![start.into_iter().chain(counted.flatten()).collect()]
        };
        match within(0..12) {
            0 | 1 => [vec![request("MULTI")], requests, vec![request("EXEC")]].concat(),
            2 => in_script(vec!["EVAL".into(), SCRIPT.into(), "0".into()]),
            3 => in_script(request("FCALL run 0")),
            4 | 5 => [expiry_of_keys_in(&requests), requests].concat(),
            _ => requests,
        }
    }

    pub fn request(&self, unix_ms: i64) -> Request {
        let (command, arguments) = loop {
            let (command, arguments) = &self.commands[within(0..self.commands.len())];
            let odds = match command.name {
                name if RARE.contains(&name) => 10,
                name if name.ends_with("add") || name.ends_with("set") || name == "dump" => 1,
                _ if command.flags.contains(Flags::WRITE) => 3,
                _ => 6,
            };
            if one_in(odds) {
                break (*command, arguments);
            }
        };
        let words = command.name.split('|').map(Vec::from).collect();
        let mut draft = Draft { generator: self, command, unix_ms, repeats: pick(&[1, 1, 2, 3]), words };
        arguments.iter().for_each(|argument| draft.add(argument));
        draft.words
    }

    pub fn learn(&mut self, request: &Request, reply: &Reply) {
        match (&*request[0], reply) {
            (b"dump", Reply::Bulk(payload)) => self.key_payload.clone_from(payload),
            (b"function", Reply::Bulk(payload)) if request[1] == b"dump" => {
                self.function_payload.clone_from(payload);
            }
            _ => {}
        }
    }
}

/// Has keys of these requests, or members of them, expire with no time for the server to notice.
fn expiry_of_keys_in(requests: &[Request]) -> Vec<Request> {
    let is_key = |word: &&str| word.len() == 2 && KEY_KINDS.contains(&&word[..1]);
    let words = requests.iter().flatten().filter(|word| word.is_ascii());
    let keys = words.map(|word| str::from_utf8(word).unwrap()).filter(is_key).filter(|_| one_in(2));
    let lines = keys.map(|key| match &key[..1] {
        "h" if one_in(2) => format!("HPEXPIRE {key} 1 FIELDS 3 m0 m1 m2"),
        "s" if one_in(2) => format!("SPEXPIRE {key} 1 MEMBERS 3 m0 m1 m2"),
        "z" | "g" if one_in(2) => format!("ZPEXPIRE {key} 1 MEMBERS 3 m0 m1 m2"),
        _ => format!("PEXPIRE {key} 1"),
    });
    lines.chain(["DEBUG SLEEP 0.002".into()]).map(|line| request(&line)).collect()
}

pub fn key_of_kind(kind: &str) -> String {
    format!("{kind}{}", within(0..3))
}

impl Draft<'_> {
    fn add(&mut self, argument: &Argument) {
        if argument.is_optional && !one_in(3) {
            return;
        }
        let is_token_repeated = argument.kind == "block" || argument.name == "get";
        for repeat in 0..if argument.repeats { self.repeats } else { 1 } {
            self.words.extend(argument.token.filter(|_| repeat == 0 || is_token_repeated).map(Vec::from));
            match argument.kind {
                "pure-token" => {}
                "oneof" => self.add(&argument.parts[within(0..argument.parts.len())]),
                "block" => argument.parts.iter().for_each(|part| self.add(part)),
                _ if argument.name == "payload" => self.words.push(self.payload().into()),
                _ => {
                    let own = words::of_family(self.command, argument);
                    self.words.push(own.unwrap_or_else(|| self.word(argument).into()));
                }
            }
        }
    }

    fn payload(&self) -> &[u8] {
        let Generator { key_payload, function_payload, .. } = self.generator;
        if self.command.group == Group::Scripting { function_payload } else { key_payload }
    }

    fn key(&self) -> String {
        key_of_kind(match self.command.group {
            _ if one_in(30) => pick(KEY_KINDS),
            Group::String | Group::Bitmap => "t",
            Group::HyperLogLog => "p",
            Group::List => "l",
            Group::Set => "s",
            Group::SortedSet => "z",
            Group::Geo => "g",
            Group::Hash => "h",
            Group::Stream => "x",
            Group::Array => "a",
            Group::Json => "j",
            Group::Bloom => "b",
            Group::Cuckoo => "c",
            Group::CountMin => "k",
            Group::TopK => "o",
            Group::TDigest => "d",
            _ => pick(KEY_KINDS),
        })
    }

    fn word(&self, argument: &Argument) -> String {
        let (name, group) = (self.command.name, self.command.group);
        let (soon_ms, number) = (within(1..pick(&[5, 100, 3000])), |range| within::<i64>(range).to_string());
        match (argument.name.as_str(), argument.kind) {
            (_, "key") | ("key", _) => self.key(),
            (count, _) if count.starts_with("num") => self.repeats.to_string(),
            ("seconds", _) => number(1..4),
            ("milliseconds", _) if self.command.flags.contains(Flags::BLOCKING) => number(1..30),
            ("milliseconds" | "ms" | "min-idle-time", _) => soon_ms.to_string(),
            ("ttl", _) => pick(&[0, soon_ms]).to_string(),
            ("unix-seconds", _) => (self.unix_ms / 1000 + within(-1..4)).to_string(),
            (_, "unix-time") => (self.unix_ms + soon_ms - 2).to_string(),
            ("timeout", "double") => format!("0.0{:02}", within(1..30)),
            ("db" | "first" | "second", _) => number(0..2),
            ("index", _) if group != Group::List => number(0..2),
            ("group" | "consumer" | "pid" | "iid" | "channel", _) => format!("n{}", within(0..2)),
            ("id", _) if name == "xreadgroup" => pick(&[">", ">", "0"]).into(),
            ("id" | "last-id" | "lastid" | "max-deleted-id" | "start" | "end", _)
                if group == Group::Stream =>
            {
                number(0..8)
            }
            ("min" | "max" | "start" | "stop", _) if name.contains("lex") || one_in(10) => {
                pick(&["-", "+", "[m2", "(m4"]).into()
            }
            ("type", _) => pick(&["u4", "i8", "i64"]).into(),
            ("bit", _) => number(0..2),
            ("value", _) if name == "setbit" => number(0..2),
            ("by" | "get", _) => pick(&["#", "t*", "h*->m1", "nosort"]).into(),
            ("fieldset", _) => "fields".into(),
            ("function", _) => "run".into(),
            ("library", _) => "library".into(),
            ("code", _) => LIBRARY.replace("SCRIPT", SCRIPT),
            ("min" | "max" | "start" | "stop" | "end" | "index" | "increment", _) => number(-3..6),
            ("member" | "member1" | "member2" | "field" | "element" | "pivot", _) => {
                format!("{}{}", pick(&["m", "m", ""]), within(0..5))
            }
            (_, "double") if one_in(2) => format!("{}.{}", within(0..9), within(0..99)),
            ("value", "string") if one_in(8) => "v".repeat(within(0..400)),
            _ => number(0..6),
        }
    }
}
