//! The annotation `#TS:SECONDS`, which gives the Unix time of the writes that follow it, as in Redis.

pub fn timestamp(unix_seconds: i64) -> String {
    format!("#TS:{unix_seconds}\r\n")
}

/// The last second whose writes are to be read.
#[derive(Clone, Copy)]
pub struct Cutoff {
    unix_seconds: i64,
    /// Whether a timestamp up to then has been met.
    pub has_begun: bool,
}

impl Cutoff {
    pub fn at(unix_seconds: Option<i64>) -> Self {
        Self { unix_seconds: unix_seconds.unwrap_or(i64::MAX), has_begun: false }
    }

    pub(super) fn is_passed_by(&mut self, annotation: &[u8]) -> bool {
        let digits = annotation.strip_prefix(b"#TS:").and_then(|rest| str::from_utf8(rest).ok());
        let Some(seconds) = digits.and_then(|digits| digits.trim_end().parse::<i64>().ok()) else {
            return false;
        };
        self.has_begun |= seconds <= self.unix_seconds;
        seconds > self.unix_seconds
    }
}
