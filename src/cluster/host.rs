//! Where a node is reached. Redis calls it the ip, but `cluster-announce-ip` may also be a name.

use std::fmt::{self, Display};
use std::net::IpAddr;

/// As the bus has it: text, and then zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host([u8; Host::BYTES]);

impl Host {
    pub(super) const BYTES: usize = 46;

    pub fn parse(text: &str) -> Option<Self> {
        let is_name = (1..Self::BYTES).contains(&text.len()) && is_host_name(text);
        text.parse::<IpAddr>().map(Self::from).ok().or_else(|| is_name.then(|| Self::of(text)))
    }

    fn of(text: &str) -> Self {
        Self(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)))
    }
}

pub(super) fn is_host_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

impl From<IpAddr> for Host {
    fn from(ip: IpAddr) -> Self {
        Self::of(&ip.to_string())
    }
}

impl Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}
