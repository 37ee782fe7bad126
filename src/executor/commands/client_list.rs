//! CLIENT LIST, INFO and KILL: describing connections and picking them out.

use indexmap::IndexSet;

use super::client::own;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group, Keyword};
use crate::executor::handler::{OnClients, OnExecutor};
use crate::executor::{
    Call, Client, ClientId, Clients, Closing, Executor, Origin, Session, pubsub, tracking,
};
use crate::resp::{CommandError, Reply};

pub const ON_CLIENTS: &[Command<OnClients>] = &[
    own::<OnClients>("client|info", Exactly(2), info).docs("", "Describes the connection."),
    Command::<OnClients>::admin(Group::Connection, "client|list", AtLeast(2), list).docs(
        "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID id:int...]",
        "Describes connections, one a line.",
    ),
];

pub const ON_EXECUTOR: &[Command<OnExecutor>] =
    &[Command::<OnExecutor>::admin(Group::Connection, "client|kill", AtLeast(3), kill).docs(
        "[ID id:int] [TYPE <NORMAL | MASTER | SLAVE | REPLICA | PUBSUB>] [USER user] [ADDR address] \
         [LADDR address] [MAXAGE seconds:int] [SKIPME <YES | NO>]",
        "Closes the connections that match every filter.",
    )];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Normal,
    Primary,
    Replica,
    Subscriber,
}

impl Kind {
    pub fn of(client: &Client) -> Self {
        match client {
            Client { origin: Origin::Primary, .. } => Self::Primary,
            Client { is_replica: true, .. } => Self::Replica,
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
            _ => Err(CommandError::quoting("Unknown client type", name, "")),
        }
    }
}

fn info(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.verbatim((describe(session.clients, session.id) + "\n").as_bytes()))
}

fn list(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let all = session.clients.connected();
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
            named.filter(|&id| session.clients[id].is_connected()).collect()
        }
        _ => return Err(CommandError::Syntax),
    };
    let lines: String = ids.into_iter().map(|id| describe(session.clients, id) + "\n").collect();
    Ok(reply.verbatim(lines.as_bytes()))
}

/// Clients parse this line, so it has all of Redis's fields. Those for buffers that Zest lacks are zero.
pub fn describe(clients: &Clients, id: ClientId) -> String {
    let client = &clients[id];
    let seconds_since = |then_ms: i64| clients.time.seconds_since(then_ms);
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
        ("qbuf", &client.input_bytes()),
        ("qbuf-free", &client.input_heap_bytes.saturating_sub(client.input_bytes())),
        ("argv-mem", &0),
        ("multi-mem", &transaction.map_or(0, |queue| queue.heap_bytes())),
        ("rbs", &0),
        ("rbp", &0),
        ("obl", &client.unsent().len()),
        ("oll", &0),
        ("omem", &client.output.bytes.capacity()),
        ("tot-mem", &client.memory_bytes()),
        ("events", &if client.unsent().is_empty() { "r" } else { "rw" }),
        ("cmd", &client.last_command.map_or("NULL", |command| command.name)),
        ("user", &String::from_utf8_lossy(&client.login.user().name)),
        ("redir", &client.tracking.redirect_id()),
        ("resp", &(client.output.protocol as u8)),
        ("lib-name", &client.lib_name),
        ("lib-ver", &client.lib_version),
        ("io-thread", &client.io_thread.as_ref().map_or(0, |thread| thread.number)),
        ("tot-net-in", &client.total_input_bytes),
        ("tot-net-out", &client.total_output_bytes),
        ("tot-cmds", &client.total_commands),
    ];
    fields.map(|(name, value)| format!("{name}={value}")).join(" ")
}

fn flags(client: &Client) -> String {
    let letters = [
        ('O', client.is_monitor),
        ('S', client.is_replica),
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
        ('r', client.routing.reads_from_replica),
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
    fn parse(executor: &Executor, asker: ClientId, mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut filter = Self { spared: Some(asker), ..Self::default() };
        while let Some(word) = args.keyword() {
            match &*word {
                b"ID" => {
                    filter.serial = Some(args.integer_in(1.., "client-id should be greater than 0")? as u64)
                }
                b"TYPE" => filter.kind = Some(Kind::parse(args.bytes()?)?),
                b"ADDR" => filter.address = Some(args.bytes()?),
                b"LADDR" => filter.local_address = Some(args.bytes()?),
                b"USER" => match args.bytes()? {
                    user if executor.acl.user(user).is_some() => filter.user = Some(user),
                    user => return Err(CommandError::quoting("No such user", user, "")),
                },
                b"MAXAGE" => match args.integer_in(.., "maxage is not an integer or out of range")? {
                    seconds @ 1.. => filter.min_age_seconds = seconds,
                    _ => return Err(CommandError::Err("maxage should be greater than 0")),
                },
                b"SKIPME" if args.eat("YES") => filter.spared = Some(asker),
                b"SKIPME" if args.eat("NO") => filter.spared = None,
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(filter)
    }

    fn matches(&self, clients: &Clients, id: ClientId) -> bool {
        let client = &clients[id];
        self.spared != Some(id)
            && self.serial.is_none_or(|serial| serial == id.serial)
            && self.kind.is_none_or(|kind| kind == Kind::of(client))
            && self.user.is_none_or(|user| user == client.login.user().name)
            && self.address.is_none_or(|address| address == client.peer.address.as_bytes())
            && self.local_address.is_none_or(|address| address == client.peer.local_address.as_bytes())
            && clients.time.seconds_since(client.created_ms) as i64 >= self.min_age_seconds
    }

    fn close_matches(&self, clients: &mut Clients, asker: ClientId) -> usize {
        let victims: Vec<_> =
            clients.connected().map(|(id, _)| id).filter(|&id| self.matches(clients, id)).collect();
        for &id in &victims {
            let closing = if id == asker { Closing::AfterReply } else { Closing::Now };
            clients.close(id, closing);
        }
        victims.len()
    }
}

fn kill(executor: &mut Executor, Call { id, .. }: Call, args: Args, reply: Reply) -> Answer {
    let &[address] = args.rest() else {
        return Ok(reply.count(Filter::parse(executor, id, args)?.close_matches(&mut executor.clients, id)));
    };
    match (Filter { address: Some(address), ..Filter::default() }).close_matches(&mut executor.clients, id) {
        0 => Err(CommandError::Err("No such client")),
        _ => Ok(reply.ok()),
    }
}
