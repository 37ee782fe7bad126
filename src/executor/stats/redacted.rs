//! A request as SLOWLOG and MONITOR show it: with its secrets taken out.

use std::fmt::Write;

use crate::command::Command;
use crate::config::{Setting, Traits};
use crate::executor::Client;
use crate::text::Quoted;

const REDACTED: &[u8] = b"(redacted)";

pub struct Redacted<'a> {
    /// The table's name for the command, such as `config|set`, whatever it was renamed to.
    pub command: &'a str,
    /// All the words as sent, the command's first.
    pub words: &'a [&'a [u8]],
    pub now_us: u64,
    pub db: usize,
    /// The client's address, or `lua` for a script's call.
    pub source: &'a str,
    pub client_name: &'a [u8],
}

impl<'a> Redacted<'a> {
    pub fn new(client: &'a Client, command: &Command, words: &'a [&'a [u8]], now_us: i64) -> Self {
        Self {
            command: command.name,
            words,
            now_us: now_us as u64,
            db: client.db,
            source: &client.peer.address,
            client_name: client.name.as_bytes(),
        }
    }

    /// The text of the status reply that monitors get.
    pub fn monitor_line(&self) -> String {
        let (seconds, micros) = (self.now_us / 1_000_000, self.now_us % 1_000_000);
        let mut line = format!("{seconds}.{micros:06} [{} {}]", self.db, self.source);
        for word in self.redacted() {
            write!(line, " {}", Quoted(word)).ok();
        }
        line
    }

    pub(super) fn redacted(&self) -> impl Iterator<Item = &'a [u8]> {
        self.words.iter().enumerate().map(|(at, &word)| if self.is_secret(at) { REDACTED } else { word })
    }

    fn is_secret(&self, at: usize) -> bool {
        let follows = |option: &str, distance: usize| {
            at > distance && self.words[at - distance].eq_ignore_ascii_case(option.as_bytes())
        };
        match self.command {
            "auth" => at >= 1,
            "acl|setuser" | "acl|getuser" | "acl|deluser" => at >= 2,
            "hello" => follows("auth", 1) || follows("auth", 2),
            "migrate" => at > 6 && (follows("auth", 1) || follows("auth2", 1) || follows("auth2", 2)),
            // A misspelt name may be that of a password too.
            "config|set" if at >= 3 && at % 2 == 1 => {
                Setting::find(self.words[at - 1]).is_none_or(|setting| setting.is(Traits::SENSITIVE))
            }
            _ => false,
        }
    }
}
