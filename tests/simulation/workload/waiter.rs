//! A blocking command, which has to be served as soon as its key has data, and else to time out on time.

use zest::node::Node;
use zest::persistence::digest;

use super::commands::key_of_kind;
use crate::Reply;
use crate::chance::{pick, within};
use crate::world::{Request, now_ms, request};

/// What steps and loads may take.
const SLACK_MS: i64 = 30;

#[derive(Debug)]
pub struct Waiter {
    line: String,
    key: String,
    /// The type that serves it.
    kind: &'static str,
    timeout_ms: i64,
    sent_ms: i64,
    /// Since when the server has had the request, with nothing to hold it back.
    waits_since_ms: Option<i64>,
    had_data: bool,
}

impl Waiter {
    pub fn begin() -> (Self, Request) {
        let (template, letter, kind) = pick(&[
            ("BLPOP none KEY TIMEOUT", "l", "list"),
            ("BLMOVE KEY l0 LEFT RIGHT TIMEOUT", "l", "list"),
            ("BLMPOP TIMEOUT 1 KEY RIGHT COUNT 9", "l", "list"),
            ("BZPOPMIN KEY TIMEOUT", "z", "zset"),
            ("BZMPOP TIMEOUT 1 KEY MAX COUNT 9", "z", "zset"),
            ("BZMOVE KEY g0 MIN TIMEOUT", "z", "zset"),
        ]);
        let (key, timeout_ms) = (key_of_kind(letter), within(1..1000));
        let line = template.replace("KEY", &key).replace("TIMEOUT", &format!("0.{timeout_ms:03}"));
        let request = request(&line);
        (
            Self { line, key, kind, timeout_ms, sent_ms: now_ms(), waits_since_ms: None, had_data: false },
            request,
        )
    }

    /// Comes each tick, with the node if that is keeping it waiting of its own accord.
    pub fn check(&mut self, node: Option<&Node>) {
        let Some(node) = node else { return (self.waits_since_ms, self.had_data) = (None, false) };
        let waited_ms = now_ms() - *self.waits_since_ms.get_or_insert(now_ms());
        assert!(waited_ms <= self.timeout_ms + SLACK_MS, "{} has not timed out", self.line);

        let entry = node.keyspace().databases()[0].iter().find(|entry| entry.key() == self.key.as_bytes());
        let has_data = entry.is_some_and(|entry| {
            entry.value().kind().name() == self.kind
                && digest::of_value(entry, node.time().recent_unix_ms()).is_some()
        });
        assert!(!(has_data && self.had_data), "{} is not served, though its key has data", self.line);
        self.had_data = has_data;
    }

    pub fn note_reply(&self, reply: &Reply) {
        let is_early = now_ms() - self.sent_ms < self.timeout_ms;
        assert!(
            !(is_early && matches!(reply, Reply::Nil | Reply::NilArray)),
            "{} timed out early",
            self.line
        );
    }
}
