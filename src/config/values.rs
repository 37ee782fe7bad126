//! The settings whose values have a structure of their own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bitflags::bitflags;

use super::format::{Format, Invalid, Value, choose, number, size, words};

/// One word of `bind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    /// An IP address or a host name; `*` and `::*` are every IPv4 and every IPv6 interface.
    host: String,
    /// Written with a leading `-`: the start goes on if the machine lacks this address.
    pub optional: bool,
}

impl BindAddress {
    pub(super) fn loopback() -> Vec<Self> {
        vec![Self { host: "127.0.0.1".into(), optional: false }, Self { host: "::1".into(), optional: true }]
    }

    /// The host, as `ToSocketAddrs` takes it.
    pub fn host(&self) -> String {
        match self.host.as_str() {
            "*" => IpAddr::from(Ipv4Addr::UNSPECIFIED).to_string(),
            "::*" => IpAddr::from(Ipv6Addr::UNSPECIFIED).to_string(),
            host => host.into(),
        }
    }
}

impl Value for BindAddress {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        let optional_host = text.strip_prefix(b"-");
        Ok(Self { host: String::parse(optional_host.unwrap_or(text))?, optional: optional_host.is_some() })
    }

    fn render(&self) -> Vec<u8> {
        format!("{}{}", if self.optional { "-" } else { "" }, self.host).into_bytes()
    }
}

/// Save a snapshot once `seconds` have passed and `changes` were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveRule {
    pub seconds: u64,
    pub changes: u64,
}

impl SaveRule {
    pub(super) fn defaults() -> Vec<Self> {
        [(3600, 1), (300, 100), (60, 10_000)].map(|(seconds, changes)| Self { seconds, changes }).into()
    }
}

impl Value for Vec<SaveRule> {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        let rule = |pair: &[&[u8]]| {
            let seconds = number(pair[0]).filter(|&seconds| seconds > 0)?;
            Some(SaveRule { seconds, changes: number(pair.get(1)?)? })
        };
        words(text)
            .chunks(2)
            .map(rule)
            .collect::<Option<_>>()
            .ok_or(Invalid::Because("Invalid save parameters"))
    }

    fn render(&self) -> Vec<u8> {
        let rules: Vec<_> = self.iter().map(|rule| format!("{} {}", rule.seconds, rule.changes)).collect();
        rules.join(" ").into_bytes()
    }
}

/// A client is dropped when its unsent replies reach `hard` bytes, or stay above `soft` for `soft_seconds`.
/// Zero bytes is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard: usize,
    pub soft: usize,
    pub soft_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self {
            normal: OutputLimit::default(),
            replica: OutputLimit { hard: 256 << 20, soft: 64 << 20, soft_seconds: 60 },
            pubsub: OutputLimit { hard: 32 << 20, soft: 8 << 20, soft_seconds: 60 },
        }
    }
}

/// Groups of `class hard soft seconds`. A class that is not named keeps its limit.
pub(super) struct ByClass;

impl Format<OutputLimits> for ByClass {
    fn read(&self, text: &[u8], field: &mut OutputLimits) -> Result<(), Invalid> {
        let words = words(text);
        let (groups @ [_, ..], []) = words.as_chunks() else {
            return Err(Invalid::Because("Wrong number of arguments in buffer limit configuration."));
        };
        let mut limits = *field;
        for &[class, hard, soft, seconds] in groups {
            let limit = match class.to_ascii_lowercase().as_slice() {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(Invalid::Because(
                        "Invalid client class specified in buffer limit configuration.",
                    ));
                }
            };
            let (Some(hard), Some(soft), Some(soft_seconds)) = (size(hard), size(soft), number(seconds))
            else {
                return Err(Invalid::Because(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
                ));
            };
            *limit = OutputLimit { hard, soft, soft_seconds };
        }
        *field = limits;
        Ok(())
    }

    fn show(&self, field: &OutputLimits) -> Vec<u8> {
        [("normal", field.normal), ("slave", field.replica), ("pubsub", field.pubsub)]
            .map(|(class, limit)| format!("{class} {} {} {}", limit.hard, limit.soft, limit.soft_seconds))
            .join(" ")
            .into_bytes()
    }
}

/// The most memory that all clients' buffers may take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientMemoryLimit {
    Bytes(usize),
    PercentOfMaxmemory(u8),
}

impl ClientMemoryLimit {
    /// The limit in bytes, where zero is none.
    pub fn bytes(self, maxmemory: usize) -> usize {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::PercentOfMaxmemory(percent) => maxmemory / 100 * usize::from(percent),
        }
    }
}

impl Value for ClientMemoryLimit {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        match text.strip_suffix(b"%").and_then(number::<u64>) {
            Some(percent @ ..=100) => Ok(Self::PercentOfMaxmemory(percent as u8)),
            Some(_) => Err(Invalid::Because("percentage argument must be less or equal to 100")),
            None => size(text)
                .map(Self::Bytes)
                .ok_or(Invalid::Because("argument must be a memory or percent value")),
        }
    }

    fn render(&self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes.to_string().into_bytes(),
            Self::PercentOfMaxmemory(percent) => format!("{percent}%").into_bytes(),
        }
    }
}

/// How many threads serve clients, the executor's among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoThreads {
    Auto,
    Exactly(usize),
}

impl Value for IoThreads {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        match number(text) {
            Some(count @ 1..=128) => Ok(Self::Exactly(count)),
            None if text.eq_ignore_ascii_case(b"auto") => Ok(Self::Auto),
            _ => Err(Invalid::Because("argument must be between 1 and 128 inclusive, or auto")),
        }
    }

    fn render(&self) -> Vec<u8> {
        match self {
            Self::Auto => "auto".into(),
            Self::Exactly(count) => count.to_string().into_bytes(),
        }
    }
}

/// The server that a replica follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Primary {
    pub host: String,
    pub port: u16,
}

/// `host port`, or `no one`.
pub(super) struct HostAndPort;

impl Format<Option<Primary>> for HostAndPort {
    fn read(&self, text: &[u8], field: &mut Option<Primary>) -> Result<(), Invalid> {
        *field = match words(text)[..] {
            [] => None,
            [no, one] if no.eq_ignore_ascii_case(b"no") && one.eq_ignore_ascii_case(b"one") => None,
            [host, port] => {
                let port = number(port).ok_or(Invalid::Because("Invalid master port"))?;
                Some(Primary { host: String::parse(host)?, port })
            }
            _ => return Err(Invalid::Because("wrong number of arguments")),
        };
        Ok(())
    }

    fn show(&self, field: &Option<Primary>) -> Vec<u8> {
        field
            .as_ref()
            .map(|primary| format!("{} {}", primary.host, primary.port).into_bytes())
            .unwrap_or_default()
    }
}

bitflags! {
    /// The options of SHUTDOWN that a signal stands for.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ShutdownFlags: u8 {
        const SAVE = 1;
        const NOSAVE = 1 << 1;
        const NOW = 1 << 2;
        const FORCE = 1 << 3;
    }
}

impl Value for ShutdownFlags {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        const NAMES: &[&str] = &["default", "save", "nosave", "now", "force"];
        let flag = |word| {
            Ok([Self::empty(), Self::SAVE, Self::NOSAVE, Self::NOW, Self::FORCE][choose(word, NAMES)?])
        };
        let flags = text.split(|&byte| byte == b' ').map(flag).collect::<Result<Self, _>>()?;
        if flags.contains(Self::SAVE | Self::NOSAVE) {
            return Err(Invalid::Because("shutdown options SAVE and NOSAVE can't be used simultaneously"));
        }
        Ok(flags)
    }

    fn render(&self) -> Vec<u8> {
        let names: Vec<_> = self.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect();
        if names.is_empty() { "default".into() } else { names.join(" ").into_bytes() }
    }
}

bitflags! {
    /// What CLUSTER SLOT-STATS gives besides the count of keys.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SlotStats: u8 {
        const CPU = 1;
        const NET = 1 << 1;
        const MEM = 1 << 2;
    }
}

impl Value for SlotStats {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        const NAMES: &[&str] = &["no", "yes", "cpu", "net", "mem"];
        let flag =
            |word| Ok([Self::empty(), Self::all(), Self::CPU, Self::NET, Self::MEM][choose(word, NAMES)?]);
        text.split(|&byte| byte == b' ').map(flag).collect()
    }

    fn render(&self) -> Vec<u8> {
        match self.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect::<Vec<_>>() {
            names if names.is_empty() => "no".into(),
            _ if self.is_all() => "yes".into(),
            names => names.join(" ").into_bytes(),
        }
    }
}

/// A percentile.
impl Value for f64 {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        match number::<f64>(text) {
            Some(percentile @ 0.0..=100.0) => Ok(percentile),
            Some(_) => Err(Invalid::Because(
                "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]",
            )),
            None => Err(Invalid::Because("Invalid latency-tracking-info-percentiles parameters")),
        }
    }

    fn render(&self) -> Vec<u8> {
        self.to_string().into_bytes()
    }
}

/// A `rename-command` line. An empty `to` removes the command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    pub from: Vec<u8>,
    pub to: Vec<u8>,
}

/// A `user` line, which the access control lists read once the commands are known.
#[derive(Clone)]
pub struct UserLine {
    /// The file and line that it came from, for error messages.
    pub origin: String,
    pub name: Vec<u8>,
    pub rules: Vec<Vec<u8>>,
    /// Whether it is in a file that the server can write, as opposed to an included one or a flag.
    pub is_in_main_file: bool,
}
