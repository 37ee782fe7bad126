//! `nodes.conf`, in Redis's format, whose lines CLUSTER NODES shows too.
//!
//! ```text
//! id ip:port@bus-port,hostname,name=value... flags primary ping pong epoch link slot... [slot->-id] [slot-<-id]
//! vars currentEpoch 7 lastVoteEpoch 6
//! ```

use super::member::{Address, Flags, Id, Member, is_plain_name};
use super::settings::BUS_PORT_OFFSET;
use super::{Cluster, Host, LAST_EPOCH};
use crate::keyspace::{SLOTS, Slot};
use crate::text::without_bom;

const FLAG_NAMES: [(Flags, &str); 8] = [
    (Flags::MYSELF, "myself"),
    (Flags::PRIMARY, "master"),
    (Flags::REPLICA, "slave"),
    (Flags::SUSPECTED, "fail?"),
    (Flags::FAILED, "fail"),
    (Flags::HANDSHAKE, "handshake"),
    (Flags::NO_ADDRESS, "noaddr"),
    (Flags::NO_FAILOVER, "nofailover"),
];
const NO_FLAGS: &str = "noflags";

impl Cluster {
    pub(super) fn nodes_file(&self) -> String {
        let members = self.members.values().filter(|member| !member.is(Flags::HANDSHAKE));
        let lines: String = members.map(|member| self.line_of(member, None) + "\n").collect();
        format!("{lines}vars currentEpoch {} lastVoteEpoch {}\n", self.current_epoch, self.last_vote_epoch)
    }

    /// For a client that does or does not use TLS, or else for the file.
    pub(super) fn line_of(&self, member: &Member, is_tls: Option<bool>) -> String {
        let (Member { id, address, hostname, human_name, .. }, head) = (member, self.head_of(member));
        let labelled =
            |label, text: &str| if text.is_empty() { String::new() } else { format!(",{label}{text}") };
        let names = match is_tls {
            Some(_) => labelled("", hostname),
            None => {
                let name = labelled("nodename=", human_name);
                format!(",{hostname}{name},tls-port={},shard-id={}", address.tls_port, head.shard)
            }
        };
        let flags: Vec<_> =
            FLAG_NAMES.iter().filter(|(flag, _)| member.is(*flag)).map(|(_, name)| *name).collect();
        let is_myself = *id == self.myself;
        let mut words = vec![
            id.to_string(),
            format!(
                "{}:{}@{}{names}",
                address.ip_text(),
                address.port(is_tls == Some(true)),
                address.bus_port
            ),
            if flags.is_empty() { NO_FLAGS.into() } else { flags.join(",") },
            member.primary.map_or("-".into(), |primary| primary.to_string()),
            format!("{} {} {}", self.to_unix_ms(member.ping_ms), self.to_unix_ms(member.pong_ms), head.epoch),
            if is_myself || self.links.is_connected(*id) { "connected" } else { "disconnected" }.into(),
        ];
        words.extend(member.slots.ranges().into_iter().map(|range| match range.into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        }));
        if is_myself {
            words.extend(self.migrating.iter().map(|(slot, target)| format!("[{slot}->-{target}]")));
            words.extend(self.importing.iter().map(|(slot, source)| format!("[{slot}-<-{source}]")));
        }
        words.join(" ")
    }

    pub(super) fn load(&mut self, text: &[u8]) -> Result<(), String> {
        let text = str::from_utf8(without_bom(text)).map_err(|_| "it is not UTF-8 text")?;
        let mut has_epochs = false;
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let outcome = match line.split_ascii_whitespace().collect::<Vec<_>>().as_slice() {
                [] => Some(()),
                [word, pairs @ ..] if word.eq_ignore_ascii_case("vars") => {
                    has_epochs = true;
                    self.load_epochs(pairs)
                }
                words => self.load_member(words),
            };
            outcome.ok_or(format!("line {number} is damaged"))?;
        }
        // The epochs come last, so a file without them has been cut short.
        if !has_epochs {
            return Err("its line of epochs is missing".into());
        }
        let [myself] = self.ids_where(|member| member.is(Flags::MYSELF))[..] else {
            return Err("exactly one node must be marked as myself".into());
        };
        let primaries = self.members.values().filter_map(|member| member.primary.as_ref());
        let mut named = primaries.chain(self.migrating.values()).chain(self.importing.values());
        if let Some(id) = named.find(|id| !self.members.contains_key(id)) {
            return Err(format!("node {id} is named but not described"));
        }
        for id in self.ids_where(|member| self.replicas_of(member.id).count() > 0) {
            self.member_mut(id).wants_replica = true;
        }
        (self.myself, self.current_epoch) = (myself, self.highest_epoch());
        Ok(())
    }

    fn load_epochs(&mut self, words: &[&str]) -> Option<()> {
        let (pairs, []) = words.as_chunks() else { return None };
        let value = |name| epoch(pairs.iter().find(|[own, _]| own.eq_ignore_ascii_case(name))?[1]);
        (self.current_epoch, self.last_vote_epoch) = (value("currentEpoch")?, value("lastVoteEpoch")?);
        Some(())
    }

    fn load_member(&mut self, words: &[&str]) -> Option<()> {
        let [id, address, flags, primary, _, _, own_epoch, _, slots @ ..] = words else { return None };
        let id = Id::parse(id.as_bytes()).filter(|id| !self.members.contains_key(id))?;
        let mut member = Member::new(id, Flags::empty(), Address::default(), self.now_ms());
        load_address(&mut member, address, self.config.tls_cluster)?;
        for name in flags.split(',').filter(|name| *name != NO_FLAGS) {
            member.flags |= FLAG_NAMES.iter().find(|(_, own)| own.eq_ignore_ascii_case(name))?.0;
        }
        member.epoch = epoch(own_epoch)?;
        if *primary != "-" {
            // The epoch on a replica's line is its primary's.
            (member.primary, member.epoch) = (Some(Id::parse(primary.as_bytes()).filter(|it| *it != id)?), 0);
        }
        for word in slots {
            if let Some(open) = word.strip_prefix('[') {
                let open = open.strip_suffix(']')?;
                let (moving, (number, other)) = match open.split_once("->-") {
                    Some(parts) => (&mut self.migrating, parts),
                    None => (&mut self.importing, open.split_once("-<-")?),
                };
                moving.insert(slot(number)?, Id::parse(other.as_bytes())?);
            } else {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                let range = Some(slot(first)?..=slot(last)?).filter(|range| !range.is_empty())?;
                range.for_each(|slot| _ = member.slots.insert(slot));
            }
        }
        let is_sound = !member.flags.contains(Flags::ROLE)
            && !member.is(Flags::HANDSHAKE)
            && (member.primary.is_none() || member.is(Flags::REPLICA))
            && self.members.values().all(|other| other.claims_among(&member.slots).is_empty());
        is_sound.then(|| _ = self.members.insert(id, member))
    }
}

fn load_address(member: &mut Member, text: &str, is_tls: bool) -> Option<()> {
    let mut parts = text.split(',');
    let (ip, ports) = parts.next()?.rsplit_once(':')?;
    let (port, bus_port): (u16, _) = match ports.split_once('@') {
        Some((port, bus_port)) => (port.parse().ok()?, bus_port.parse().ok()?),
        None => ports.parse().ok().and_then(|port: u16| Some((port, port.checked_add(BUS_PORT_OFFSET)?)))?,
    };
    let name = |text: &str| is_plain_name(text).then(|| text.to_owned());
    member.hostname = name(parts.next().unwrap_or_default())?;
    let (mut tcp_port, mut tls_port) = (None, None);
    for part in parts {
        match part.split_once('=')? {
            ("shard-id", id) => member.shard = Id::parse(id.as_bytes())?,
            ("nodename", text) => member.human_name = name(text).unwrap_or_default(),
            ("tcp-port", text) => tcp_port = Some(text.parse().ok()?),
            ("tls-port", text) => tls_port = Some(text.parse().ok()?),
            _ => {}
        }
    }
    // The port in front is the one that is not named.
    let (tcp_port, tls_port) = match (tcp_port, tls_port) {
        (None, None) if is_tls => (0, port),
        (None, tls_port) => (port, tls_port.unwrap_or(0)),
        (Some(tcp_port), tls_port) => (tcp_port, tls_port.unwrap_or(port)),
    };
    let ip = if ip.is_empty() { None } else { Some(Host::parse(ip)?) };
    member.address = Address { ip, tcp_port, tls_port, bus_port };
    Some(())
}

fn epoch(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&epoch| epoch <= LAST_EPOCH)
}

fn slot(text: &str) -> Option<Slot> {
    text.parse().ok().filter(|&slot| usize::from(slot) < SLOTS)
}
