//! The messages of Redis's cluster bus, as bytes in and bytes out. Numbers are big-endian.
//!
//! ```text
//! | "RCmb" | length: 4 | version: 2 | port: 2 | kind: 2 | rumours: 2 | current epoch: 8 | epoch: 8 | offset: 8 |
//! | sender: 40 | slots: 2048 | primary: 40 | ip: 46 | extensions: 2 | unused: 30 | other port: 2 | bus port: 2 |
//! | flags: 2 | state: 1 | options: 3 | body |
//! ```
//! The first port is the one for TLS if the bus itself uses TLS, and the other port is then the plain one.

use super::Host;
use super::member::{Address, Flags, Id, is_plain_name};
use crate::executor::Published;
use crate::keyspace::Slots;

const SIGNATURE: &[u8] = b"RCmb";
const VERSION: u16 = 1;
const HEADER_BYTES: usize = 2256;
const EXTENSION_HEAD_BYTES: usize = 8;

const PAUSED: u8 = 1;
const FORCED: u8 = 1 << 1;
const HAS_EXTENSIONS: u8 = 1 << 2;

/// By their numbers, with the names that CLUSTER INFO gives.
pub const KINDS: [&str; 11] = [
    "ping",
    "pong",
    "meet",
    "fail",
    "publish",
    "auth-req",
    "auth-ack",
    "update",
    "mfstart",
    "module",
    "publishshard",
];

#[derive(Debug, PartialEq)]
pub struct Message {
    pub header: Header,
    pub body: Body,
}

/// What every message says of its sender. A replica gives its primary's slots and epoch.
#[derive(Debug, PartialEq)]
pub struct Header {
    pub sender: Id,
    pub flags: Flags,
    /// With an ip only if one is announced.
    pub address: Address,
    pub primary: Option<Id>,
    pub current_epoch: u64,
    pub epoch: u64,
    pub offset: u64,
    pub slots: Slots,
    pub is_down: bool,
    /// It holds its writes for a manual failover, so the offset is final.
    pub is_paused: bool,
    /// It asks for votes although its primary has not failed.
    pub is_forced: bool,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Ping(Gossip),
    Pong(Gossip),
    Meet(Gossip),
    Fail(Id),
    Publish(Published),
    VoteRequest,
    Vote,
    /// Corrects a claim that is out of date.
    Update {
        owner: Id,
        epoch: u64,
        slots: Slots,
    },
    StartFailover,
    /// A module's, or of a later version.
    Other,
}

#[derive(Debug, Default, PartialEq)]
pub struct Gossip {
    pub rumours: Vec<Rumour>,
    pub hostname: String,
    pub human_name: String,
    pub shard: Option<Id>,
    pub secret: Option<Id>,
    /// Each with the seconds for which it is to stay so.
    pub forgotten: Vec<(Id, u64)>,
}

/// What the sender knows of a third node. Times are Unix seconds, or zero.
#[derive(Debug, PartialEq)]
pub struct Rumour {
    pub id: Id,
    pub flags: Flags,
    pub address: Address,
    pub ping_seconds: u32,
    pub pong_seconds: u32,
}

/// What the start of a link's input says of its first message.
pub enum Frame {
    Unknown,
    Garbage,
    Message { len: usize, sender: Id },
}

pub fn frame(input: &[u8]) -> Frame {
    if !input.iter().zip(SIGNATURE).all(|(byte, wanted)| byte == wanted) {
        return Frame::Garbage;
    }
    let Some(start) = input.get(..2 * Id::BYTES) else { return Frame::Unknown };
    match (Reader(&start[SIGNATURE.len()..]).u32(), Id::parse(&start[Id::BYTES..])) {
        (Some(len), Some(sender)) if len as usize >= HEADER_BYTES => {
            Frame::Message { len: len as usize, sender }
        }
        _ => Frame::Garbage,
    }
}

impl Body {
    pub fn kind(&self) -> usize {
        match self {
            Self::Ping(_) => 0,
            Self::Pong(_) => 1,
            Self::Meet(_) => 2,
            Self::Fail(_) => 3,
            Self::Publish(Published { is_sharded: false, .. }) => 4,
            Self::VoteRequest => 5,
            Self::Vote => 6,
            Self::Update { .. } => 7,
            Self::StartFailover => 8,
            Self::Other => 9,
            Self::Publish(_) => 10,
        }
    }
}

impl Message {
    /// Takes exactly one message. None if it is malformed.
    pub fn decode(bytes: &[u8], is_tls: bool) -> Option<Self> {
        let mut input = Reader(bytes.strip_prefix(SIGNATURE)?);
        if input.u32()? as usize != bytes.len() || input.u16()? != VERSION {
            return None;
        }
        let (port, kind, rumours) = (input.u16()?, input.u16()?, input.u16()?);
        let (current_epoch, epoch, offset) = (input.epoch()?, input.epoch()?, input.u64()?);
        let (sender, slots, primary, ip) = (input.id()?, input.slots()?, input.id(), input.ip()?);
        let (extensions, _, other_port, bus_port) =
            (input.u16()?, input.take(30)?, input.u16()?, input.u16()?);
        let (flags, [state, options, _, _]) = (input.flags()?, input.array()?);
        let extensions = if options & HAS_EXTENSIONS == 0 { 0 } else { extensions };
        let body = match kind {
            0 => Body::Ping(input.gossip(rumours, extensions, is_tls)?),
            1 => Body::Pong(input.gossip(rumours, extensions, is_tls)?),
            2 => Body::Meet(input.gossip(rumours, extensions, is_tls)?),
            3 => Body::Fail(input.id()?),
            4 | 10 => {
                let (channel_len, len) = (input.u32()? as usize, input.u32()? as usize);
                let (channel, message) = (input.take(channel_len)?.into(), input.take(len)?.into());
                Body::Publish(Published { is_sharded: kind == 10, channel, message })
            }
            5 => Body::VoteRequest,
            6 => Body::Vote,
            7 => Body::Update { epoch: input.epoch()?, owner: input.id()?, slots: input.slots()? },
            8 => Body::StartFailover,
            _ => Body::Other,
        };
        let header = Header {
            sender,
            flags,
            address: address(ip, [port, other_port], bus_port, is_tls),
            primary,
            current_epoch,
            epoch,
            offset,
            slots,
            is_down: state != 0,
            is_paused: options & PAUSED != 0,
            is_forced: options & FORCED != 0,
        };
        (input.0.is_empty() || body == Body::Other).then_some(Self { header, body })
    }

    pub fn encode(&self, is_tls: bool) -> Vec<u8> {
        let (Self { header, body }, mut tail) = (self, Vec::new());
        let (mut rumours, mut extensions) = (0, 0);
        match body {
            Body::Ping(gossip) | Body::Pong(gossip) | Body::Meet(gossip) => {
                (rumours, extensions) = (gossip.rumours.len() as u16, gossip.write(&mut tail, is_tls));
            }
            Body::Fail(id) => tail.extend(id.bytes()),
            Body::Publish(Published { channel, message, .. }) => {
                tail.extend([channel, message].map(|part| (part.len() as u32).to_be_bytes()).as_flattened());
                [channel, message].into_iter().for_each(|part| tail.extend_from_slice(part));
            }
            Body::Update { owner, epoch, slots } => {
                tail.extend(epoch.to_be_bytes().iter().chain(owner.bytes()));
                slots.write(&mut tail);
            }
            Body::VoteRequest | Body::Vote | Body::StartFailover | Body::Other => {}
        }
        let (mut out, address) = (Vec::with_capacity(HEADER_BYTES + tail.len()), header.address);
        out.extend(SIGNATURE.iter().chain(&((HEADER_BYTES + tail.len()) as u32).to_be_bytes()));
        write_shorts(&mut out, &[VERSION, address.port(is_tls), body.kind() as u16, rumours]);
        out.extend([header.current_epoch, header.epoch, header.offset].map(u64::to_be_bytes).as_flattened());
        out.extend(header.sender.bytes());
        header.slots.write(&mut out);
        write_padded(&mut out, header.primary.as_ref().map_or(&[], Id::bytes), Id::BYTES);
        write_padded(&mut out, address.ip_text().as_bytes(), Host::BYTES);
        write_padded(&mut out, &extensions.to_be_bytes(), 32);
        write_shorts(&mut out, &[address.port(!is_tls), address.bus_port, header.flags.bits()]);
        let options = u8::from(header.is_paused) * PAUSED + u8::from(header.is_forced) * FORCED;
        out.extend([header.is_down.into(), options | HAS_EXTENSIONS, 0, 0]);
        out.append(&mut tail);
        out
    }
}

impl Gossip {
    /// Returns how many extensions follow the rumours.
    fn write(&self, out: &mut Vec<u8>, is_tls: bool) -> u16 {
        for Rumour { id, flags, address, ping_seconds, pong_seconds } in &self.rumours {
            out.extend(id.bytes());
            out.extend([ping_seconds, pong_seconds].map(|seconds| seconds.to_be_bytes()).as_flattened());
            write_padded(out, address.ip_text().as_bytes(), Host::BYTES);
            write_shorts(
                out,
                &[address.port(is_tls), address.bus_port, flags.bits(), address.port(!is_tls), 0],
            );
        }
        let names =
            [(0, &self.hostname), (1, &self.human_name)].into_iter().filter(|(_, name)| !name.is_empty());
        let extensions: Vec<(u16, _)> = names
            .map(|(kind, name)| (kind, [name.as_bytes(), b"\0"].concat()))
            .chain(
                self.forgotten.iter().map(|(id, seconds)| (2, [id.bytes(), &seconds.to_be_bytes()].concat())),
            )
            .chain(self.shard.map(|shard| (3, shard.bytes().to_vec())))
            .chain(self.secret.map(|secret| (4, secret.bytes().to_vec())))
            .collect();
        for (kind, content) in &extensions {
            let len = content.len().next_multiple_of(8);
            out.extend(((EXTENSION_HEAD_BYTES + len) as u32).to_be_bytes());
            write_shorts(out, &[*kind, 0]);
            write_padded(out, content, len);
        }
        extensions.len() as u16
    }
}

fn write_shorts(out: &mut Vec<u8>, numbers: &[u16]) {
    out.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
}

fn write_padded(out: &mut Vec<u8>, bytes: &[u8], len: usize) {
    out.extend_from_slice(bytes);
    out.resize(out.len() + len - bytes.len(), 0);
}

fn address(ip: Option<Host>, ports: [u16; 2], bus_port: u16, is_tls: bool) -> Address {
    Address { ip, tcp_port: ports[usize::from(is_tls)], tls_port: ports[usize::from(!is_tls)], bus_port }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn epoch(&mut self) -> Option<u64> {
        self.u64().filter(|&epoch| epoch <= super::LAST_EPOCH)
    }

    fn id(&mut self) -> Option<Id> {
        Id::parse(self.take(Id::BYTES)?)
    }

    /// A node has at most one role.
    fn flags(&mut self) -> Option<Flags> {
        self.u16().map(Flags::from_bits_truncate).filter(|flags| !flags.contains(Flags::ROLE))
    }

    fn slots(&mut self) -> Option<Slots> {
        self.array().as_ref().map(Slots::from_wire)
    }

    /// Up to its first zero.
    fn text(&self) -> &'a str {
        self.0.split(|&byte| byte == 0).next().and_then(|text| str::from_utf8(text).ok()).unwrap_or_default()
    }

    fn name(&self) -> String {
        Some(self.text()).filter(|name| is_plain_name(name)).unwrap_or_default().into()
    }

    fn ip(&mut self) -> Option<Option<Host>> {
        Some(Host::parse(Reader(self.take(Host::BYTES)?).text()))
    }

    fn gossip(&mut self, rumours: u16, extensions: u16, is_tls: bool) -> Option<Gossip> {
        let mut gossip = Gossip::default();
        for _ in 0..rumours {
            let (id, ping_seconds, pong_seconds, ip) = (self.id()?, self.u32()?, self.u32()?, self.ip()?);
            let (port, bus_port, flags, other_port, _) =
                (self.u16()?, self.u16()?, self.flags()?, self.u16()?, self.u16()?);
            let address = address(ip, [port, other_port], bus_port, is_tls);
            gossip.rumours.push(Rumour { id, flags, address, ping_seconds, pong_seconds });
        }
        for _ in 0..extensions {
            let (len, kind, _) = (self.u32()? as usize, self.u16()?, self.u16()?);
            let mut content = Reader(self.take(len.checked_sub(EXTENSION_HEAD_BYTES)?)?);
            match kind {
                0 => gossip.hostname = content.name(),
                1 => gossip.human_name = content.name(),
                2 => gossip.forgotten.push((content.id()?, content.u64()?)),
                3 => gossip.shard = content.id(),
                4 => gossip.secret = content.id(),
                _ => {}
            }
        }
        Some(gossip)
    }
}
