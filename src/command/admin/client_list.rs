//! CLIENT LIST, INFO and KILL: describing connections and picking them out.

use indexmap::IndexSet;

use super::client::own;
use super::{admin, quoting};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group, Keyword};
use crate::executor::{Client, ClientId, Closing, Executor, Origin, Session, pubsub, tracking};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    own("client|info", Exactly(2), info).docs("", "Describes the connection."),
    admin(Group::Connection, "client|list", AtLeast(2), list).docs(
        "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID id:int...]",
        "Describes connections, one a line.",
    ),
    admin(Group::Connection, "client|kill", AtLeast(3), kill).docs(
        "[ID id:int] [TYPE <NORMAL | MASTER | SLAVE | REPLICA | PUBSUB>] [USER user] [ADDR address] \
         [LADDR address] [MAXAGE seconds:int] [SKIPME <YES | NO>]",
        "Closes the connections that match every filter.",
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Normal,
    Primary,
    Replica,
    Subscriber,
}

impl Kind {
    pub fn of(client: &Client) -> Self {
        match client {
            Client { origin: Origin::Primary, .. } => Self::Primary,
            Client { replica: Some(_), .. } => Self::Replica,
            _ if !client.subscriptions.is_empty() => Self::Subscriber,
            _ => Self::Normal,
        }
    }

    fn parse(name: &[u8]) -> Result<Self, CommandError> {
        match &*Keyword::new(name) {
            b"NORMAL" => Ok(Self::Normal),
            b"MASTER" => Ok(Self::Primary),
            b"REPLICA" | b"SLAVE" => Ok(Self::Replica),
            b"PUBSUB" => Ok(Self::Subscriber),
            _ => Err(quoting("Unknown client type", name, "")),
        }
    }
}

fn is_connected(client: &Client) -> bool {
    client.origin != Origin::Log && client.closing != Some(Closing::Now)
}

/// The clients that have an open socket.
pub(super) fn connections(executor: &Executor) -> impl Iterator<Item = (ClientId, &Client)> {
    executor.clients.iter().filter(|(_, client)| is_connected(client))
}

fn info(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.verbatim((describe(session, session.id) + "\n").as_bytes()))
}

fn list(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let all = connections(session);
    let ids: IndexSet<ClientId> = match (args.keyword().as_deref(), args.len()) {
        (None, _) => all.map(|(id, _)| id).collect(),
        (Some(b"TYPE"), 1) => {
            let kind = Kind::parse(args.bytes()?)?;
            all.filter(|(_, client)| Kind::of(client) == kind).map(|(id, _)| id).collect()
        }
        (Some(b"ID"), count @ 1..) => {
            let serials: Vec<i64> =
                (0..count).map(|_| args.integer_in(.., "Invalid client ID")).collect::<Result<_, _>>()?;
            let named = serials.into_iter().filter_map(|serial| session.clients.find(serial as u64));
            named.filter(|&id| is_connected(&session.clients[id])).collect()
        }
        _ => return Err(CommandError::Syntax),
    };
    let lines: String = ids.into_iter().map(|id| describe(session, id) + "\n").collect();
    Ok(reply.verbatim(lines.as_bytes()))
}

impl Executor {
    /// The client's line of CLIENT LIST, for ACL LOG.
    pub fn describe_client(&self, id: ClientId) -> String {
        describe(self, id)
    }
}

/// Clients parse this line, so it has all of Redis's fields. Those for buffers that Zest lacks are zero.
fn describe(executor: &Executor, id: ClientId) -> String {
    let client = &executor.clients[id];
    let seconds_since = |then_ms: i64| (executor.time.monotonic_ms() - then_ms) / 1000;
    let (transaction, peer) = (client.transaction.as_ref(), &client.peer);
    let subscriptions = |kind| client.subscriptions.names(kind).len();
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("id", &id.serial),
        ("addr", &peer.address),
        ("laddr", &peer.local_address),
        ("fd", &peer.fd),
        ("name", &client.name),
        ("age", &seconds_since(client.created_ms)),
        ("idle", &seconds_since(client.last_active_ms)),
        ("flags", &flags(client)),
        ("db", &client.db),
        ("sub", &subscriptions(pubsub::Kind::Channel)),
        ("psub", &subscriptions(pubsub::Kind::Pattern)),
        ("ssub", &subscriptions(pubsub::Kind::Shard)),
        ("multi", &transaction.map_or(-1, |queue| queue.len() as i64)),
        ("watch", &client.watched.len()),
        ("qbuf", &client.input_bytes),
        ("qbuf-free", &client.input_capacity.saturating_sub(client.input_bytes)),
        ("argv-mem", &0),
        ("multi-mem", &transaction.map_or(0, |queue| queue.heap_bytes())),
        ("rbs", &0),
        ("rbp", &0),
        ("obl", &client.unsent_bytes()),
        ("oll", &0),
        ("omem", &client.output.bytes.capacity()),
        ("tot-mem", &client.memory_bytes()),
        ("events", &if client.unsent_bytes() > 0 { "rw" } else { "r" }),
        ("cmd", &client.last_command.map_or("NULL", |command| command.name)),
        ("user", &String::from_utf8_lossy(executor.user_name(id))),
        ("redir", &client.tracking.redirect_id()),
        ("resp", &(client.output.protocol as u8)),
        ("lib-name", &client.lib_name),
        ("lib-ver", &client.lib_version),
        ("io-thread", &0),
        ("tot-net-in", &client.total_input_bytes),
        ("tot-net-out", &client.total_output_bytes),
        ("tot-cmds", &client.total_commands),
    ];
    fields.map(|(name, value)| format!("{name}={value}")).join(" ")
}

fn flags(client: &Client) -> String {
    let letters = [
        ('O', client.is_monitor),
        ('S', client.replica.is_some()),
        ('M', client.origin == Origin::Primary),
        ('P', !client.subscriptions.is_empty()),
        ('x', client.transaction.is_some()),
        ('b', client.blocked.is_some() || client.is_postponed),
        ('t', client.tracking.mode != tracking::Mode::Off),
        ('R', client.tracking.is_redirect_broken),
        ('B', client.tracking.mode == tracking::Mode::Broadcast),
        ('d', client.watched.is_disturbed),
        ('c', client.closing.is_some()),
        ('U', client.peer.is_unix),
        ('e', client.no_evict),
        ('T', client.no_touch),
    ];
    let flags: String = letters.into_iter().filter_map(|(letter, holds)| holds.then_some(letter)).collect();
    if flags.is_empty() { "N".into() } else { flags }
}

#[derive(Default)]
struct Filter<'a> {
    serial: Option<u64>,
    kind: Option<Kind>,
    user: Option<&'a [u8]>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    min_age_seconds: i64,
    spared: Option<ClientId>,
}

impl<'a> Filter<'a> {
    fn parse(session: &Session, mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut filter = Self { spared: Some(session.id), ..Self::default() };
        while let Some(word) = args.keyword() {
            match &*word {
                b"ID" => {
                    filter.serial = Some(args.integer_in(1.., "client-id should be greater than 0")? as u64)
                }
                b"TYPE" => filter.kind = Some(Kind::parse(args.bytes()?)?),
                b"ADDR" => filter.address = Some(args.bytes()?),
                b"LADDR" => filter.local_address = Some(args.bytes()?),
                b"USER" => match args.bytes()? {
                    user if session.acl.user(user).is_some() => filter.user = Some(user),
                    user => return Err(quoting("No such user", user, "")),
                },
                b"MAXAGE" => match args.integer_in(.., "maxage is not an integer or out of range")? {
                    seconds @ 1.. => filter.min_age_seconds = seconds,
                    _ => return Err(CommandError::Err("maxage should be greater than 0")),
                },
                b"SKIPME" if args.eat("YES") => filter.spared = Some(session.id),
                b"SKIPME" if args.eat("NO") => filter.spared = None,
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(filter)
    }

    fn matches(&self, executor: &Executor, id: ClientId) -> bool {
        let client = &executor.clients[id];
        self.spared != Some(id)
            && self.serial.is_none_or(|serial| serial == id.serial)
            && self.kind.is_none_or(|kind| kind == Kind::of(client))
            && self.user.is_none_or(|user| user == executor.user_name(id))
            && self.address.is_none_or(|address| address == client.peer.address.as_bytes())
            && self.local_address.is_none_or(|address| address == client.peer.local_address.as_bytes())
            && (executor.time.monotonic_ms() - client.created_ms).max(0) / 1000 >= self.min_age_seconds
    }

    fn close_matches(&self, session: &mut Session) -> usize {
        let victims: Vec<_> =
            connections(session).map(|(id, _)| id).filter(|&id| self.matches(session, id)).collect();
        for &id in &victims {
            let closing = if id == session.id { Closing::AfterReply } else { Closing::Now };
            session.clients.close(id, closing);
        }
        victims.len()
    }
}

fn kill(session: &mut Session, args: Args, reply: Reply) -> Answer {
    let &[address] = args.rest() else {
        return Ok(reply.count(Filter::parse(session, args)?.close_matches(session)));
    };
    match (Filter { address: Some(address), ..Filter::default() }).close_matches(session) {
        0 => Err(CommandError::Err("No such client")),
        _ => Ok(reply.ok()),
    }
}
