//! In a cluster: whether a request is this node's to run, and where the client is sent if not.

use std::collections::{BTreeMap, BTreeSet};

use subtle::ConstantTimeEq;

use super::client::{Client, Peer};
use super::clients::ClientId;
use super::dispatch::Caller;
use super::{Executor, Published};
use crate::acl::Login;
use crate::command::{Command, Flags, Group, Names, Nested};
use crate::config::Config;
use crate::keyspace::{Dialect, Key, OnExpired, ReadCtx, Slot, Slots, WriteCtx, slot_of};
use crate::resp::CommandError;
use crate::script;

/// The name with which a node logs in to another.
pub const NODE_USER: &str = "internal connection";

/// Who has each slot. A node is an index into `endpoints`.
pub struct Routes {
    pub endpoints: Vec<Endpoint>,
    pub owners: Vec<Option<u32>>,
    pub myself: u32,
    /// This node's primary, or else itself.
    pub head: u32,
    /// Each with its target.
    pub migrating: BTreeMap<Slot, u32>,
    pub importing: BTreeSet<Slot>,
    /// Those whose keys no client sees. Those that are being trimmed are among them, whoever has them.
    pub foreign: Slots,
    pub trimmed: Slots,
    /// Those that move whole, by CLUSTER MIGRATION. Those that leave come with what their target understands.
    pub arriving: Slots,
    pub leaving: Option<(Slots, Dialect)>,
    pub secret: Box<[u8]>,
    pub is_up: bool,
}

pub(super) struct Router {
    pub routes: Routes,
    /// The slots in which anything may run with no further check.
    plain: Slots,
}

pub struct Endpoint {
    pub host: String,
    pub tcp_port: u16,
    pub tls_port: u16,
}

/// What a client has said that bears on its routes.
#[derive(Clone, Copy, Default)]
pub(super) struct ClientRouting {
    pub reads_from_replica: bool,
    /// It has shown the cluster's secret, which allows CLUSTER SYNCSLOTS and nothing else.
    pub is_node: bool,
    /// ASKING holds until the client has made this many requests.
    asks_until: u64,
    /// Whether the running script has to keep to one slot, and that slot once it is known.
    is_script_confined: bool,
    script_slot: Option<Slot>,
}

impl ClientRouting {
    /// Has ASKING hold for the request after this one.
    pub fn ask_next(&mut self, requests_so_far: u64) {
        self.asks_until = requests_so_far + 2;
    }
}

impl Client {
    pub fn is_node(&self) -> bool {
        self.routing.is_node
    }
}

impl Peer {
    pub fn is_tls(&self, config: &Config) -> bool {
        let port = self.local_address.rsplit(':').next().and_then(|port| port.parse().ok());
        !self.is_unix && port == Some(config.tls_port)
    }
}

/// Why a request cannot run here.
#[derive(Clone, Copy)]
enum Detour {
    Moved(Slot, u32),
    Ask(Slot, u32),
    CrossSlot,
    TryAgain,
    Trimming,
    Unserved,
    Down,
    ReadOnly,
}

/// The keys of a request, or of a whole transaction.
#[derive(Default)]
struct Keys<'a> {
    first: Option<(&'a [u8], Slot)>,
    are_several: bool,
    are_across_slots: bool,
    has_channel: bool,
    /// Counted only in a slot that is on the move.
    present: usize,
    missing: usize,
}

/// Visits a request's keys and shard channels.
fn visit_keys<'a>(command: &Command, argv: &[&'a [u8]], mut visit: impl FnMut(&'a [u8])) {
    // A command with one spec has its keys there, whatever it does with them.
    if command.keys_of_request.is_some() && command.keys.len() != 1 {
        command.keys_in(argv).into_iter().for_each(|(position, _)| visit(argv[position]));
    } else {
        command.keys.iter().flat_map(|spec| spec.positions(argv)).for_each(|position| visit(argv[position]));
    }
}

/// That of its first key.
pub fn slot_of_request(command: &Command, argv: &[&[u8]]) -> Option<Slot> {
    let mut first = None;
    if command.arity.allows(argv.len()) {
        visit_keys(command, argv, |key| first = first.or(Some(key)));
    }
    first.map(slot_of)
}

impl Executor {
    /// Takes new routes, and sends away those who wait or listen in a slot that has gone.
    pub fn set_routes(&mut self, routes: Routes) {
        let is_gone = |channel: &[u8]| routes.owners[usize::from(slot_of(channel))] != Some(routes.head);
        self.pubsub.close_shard_channels(is_gone, &mut self.clients);
        let costs = (0..).zip(&mut self.stats.slot_costs);
        costs
            .filter(|(slot, _)| routes.foreign.contains(*slot))
            .for_each(|(_, cost)| *cost = Default::default());
        self.keyspace.foreign_slots = Some(routes.foreign.clone());
        self.keyspace.effects.journal.target_dialect = None;
        let routes = &self.router.insert(Router { plain: routes.plain(), routes }.into()).routes;
        let mut detours = Vec::new();
        for id in self.clients.ids_where(|client| client.blocked.is_some()) {
            let Some((key, flags)) = self.clients[id].blocked.as_ref().and_then(|it| it.first_key()) else {
                continue;
            };
            let keys = Keys { first: Some((key, slot_of(key))), ..Keys::default() };
            let verdict = routes.check(&keys, flags, true, self.clients[id].routing, &self.config);
            detours.extend(verdict.err().map(|detour| (id, detour)));
        }
        for (id, detour) in detours {
            self.unblock(id, Some(&self.redirection(id, detour)));
        }
    }

    /// The part of admission that only a cluster has.
    #[inline(never)]
    pub(super) fn check_route(
        &mut self,
        id: ClientId,
        command: &Command,
        flags: Flags,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<(), CommandError> {
        let (mut keys, is_exec) = (Keys::default(), command.nested == Some(Nested::Transaction));
        let Some(Router { routes, .. }) = self.router.as_deref() else { return Ok(()) };
        let client = &self.clients[id];
        match client.transaction.as_ref().filter(|_| is_exec) {
            Some(queue) => queue.visit(|command, argv| self.add_keys(&mut keys, routes, command, argv)),
            None => self.add_keys(&mut keys, routes, command, argv),
        }
        let (has_asked, slot) =
            (client.total_commands < client.routing.asks_until, keys.first.map(|(_, slot)| slot));
        let is_asking = has_asked || flags.contains(Flags::ASKING) || caller == Caller::Waiter;
        let is_open = |slot| routes.migrating.contains_key(&slot) || routes.importing.contains(&slot);
        // EXEC was admitted for all its commands, and MIGRATE takes whichever keys are still here.
        let is_exempt = caller == Caller::Transaction
            || (slot.is_some_and(is_open) && !keys.are_across_slots && command.name == "migrate");
        let verdict = if is_exempt {
            Ok(())
        } else {
            routes.check(&keys, flags, is_asking, client.routing, &self.config)
        };

        let leaving = routes.leaving.as_ref().filter(|(slots, _)| slot.is_some_and(|it| slots.contains(it)));
        self.keyspace.effects.journal.target_dialect =
            leaving.map(|&(_, dialect)| dialect).filter(|&it| it < Dialect::Zest);

        let client = &mut self.clients[id];
        let is_queued = client.transaction.is_some() && !is_exec && command.name != "discard";
        if has_asked && (is_queued || command.name == "multi") {
            client.routing.ask_next(client.total_commands);
        }
        match (verdict, command.nested) {
            (Err(detour), _) if caller.is_script() => Err(detour.in_script()),
            (Err(detour), _) => Err(self.redirection(id, detour)),
            (Ok(()), _) if caller.is_script() => client.routing.confine_script(slot),
            (Ok(()), Some(nested)) if !is_exec && !is_queued => {
                client.routing.begin_script(self.scripts.declared_flags(nested, argv[1]), slot)
            }
            (Ok(()), _) => Ok(()),
        }
    }

    fn add_keys<'a>(&self, keys: &mut Keys<'a>, routes: &Routes, command: &Command, argv: &[&'a [u8]]) {
        // A client may leave any channel, even one that has just moved.
        if command.name == "sunsubscribe" {
            return;
        }
        visit_keys(command, argv, |key| {
            let slot = slot_of(key);
            match keys.first {
                None => keys.first = Some((key, slot)),
                Some((first_key, first_slot)) => {
                    keys.are_several |= key != first_key;
                    keys.are_across_slots |= slot != first_slot;
                }
            }
            keys.has_channel |= command.group == Group::PubSub;
            let is_moving = routes.migrating.contains_key(&slot) || routes.importing.contains(&slot);
            if is_moving && command.group != Group::PubSub {
                match self.keyspace.databases()[0].get(Key::new(key)) {
                    Some(entry) if !entry.is_expired(self.time.recent_unix_ms()) => keys.present += 1,
                    _ => keys.missing += 1,
                }
            }
        });
    }

    #[cold]
    fn redirection(&self, id: ClientId, detour: Detour) -> CommandError {
        let to = |code, slot, node: u32| {
            let Endpoint { host, tcp_port, tls_port } =
                &self.router.as_ref()?.routes.endpoints[node as usize];
            let port = if self.clients[id].peer.is_tls(&self.config) { tls_port } else { tcp_port };
            Some(format!("{code} {slot} {host}:{port}"))
        };
        let text = match detour {
            Detour::Moved(slot, owner) => &to("MOVED", slot, owner).unwrap_or_default(),
            Detour::Ask(slot, target) => &to("ASK", slot, target).unwrap_or_default(),
            Detour::CrossSlot => "CROSSSLOT Keys in request don't hash to the same slot",
            Detour::TryAgain => "TRYAGAIN Multiple keys request during rehashing of slot",
            Detour::Trimming => "TRYAGAIN The slot's old keys are being removed",
            Detour::Unserved => "CLUSTERDOWN Hash slot not served",
            Detour::Down => "CLUSTERDOWN The cluster is down",
            Detour::ReadOnly => "CLUSTERDOWN The cluster is down and only accepts read commands",
        };
        CommandError::Redirection(text.into())
    }

    /// What clients have published since the last call, for the other nodes.
    pub fn take_published(&mut self) -> Vec<Published> {
        self.pubsub.take_outbox()
    }

    /// Hands subscribers what was published on another node.
    pub fn deliver_published(&mut self, published: &Published) {
        self.pubsub.deliver(published, &mut self.clients);
    }

    pub(super) fn log_in_as_node(&mut self, id: ClientId, secret: &[u8]) -> Result<(), CommandError> {
        let refusal =
            CommandError::Err("Cannot authenticate as an internal connection on non-cluster instances");
        if !bool::from(self.router.as_ref().ok_or(refusal)?.routes.secret.ct_eq(secret)) {
            return Err(CommandError::text("WRONGPASS invalid internal password"));
        }
        let client = &mut self.clients[id];
        (client.login, client.routing.is_node) = (Login::default(), true);
        Ok(())
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Whether the data has been emptied or replaced since the last call.
    #[inline]
    pub fn take_flushed(&mut self) -> bool {
        std::mem::take(&mut self.was_flushed)
    }

    pub fn remove_all_keys(&mut self) {
        self.own_unit(|Self { keyspace, config, .. }| {
            WriteCtx(ReadCtx::new(keyspace, config, 0, OnExpired::Keep)).flush(0..1, true);
            keyspace.effects.finish_command(0, "FLUSHALL", &[]);
        });
    }
}

impl Router {
    /// Whether `check_route` would let a command on keys run, outside a transaction. It may miss that.
    #[inline(always)]
    pub fn is_plain(&self, command: &Command, argv: &[&[u8]]) -> bool {
        let position = if let [spec] = command.keys { spec.lone_position() } else { None };
        position.and_then(|position| argv.get(position)).is_some_and(|key| self.plain.contains(slot_of(key)))
    }
}

impl Routes {
    /// None while slots leave for a node that lacks some commands, as each request then has to say whether it may use them.
    fn plain(&self) -> Slots {
        let is_lesser = self.leaving.as_ref().is_some_and(|&(_, dialect)| dialect < Dialect::Zest);
        if !self.is_up || self.head != self.myself || is_lesser {
            return Slots::default();
        }
        Slots::all()
            .without(&self.foreign)
            .without(&self.migrating.keys().chain(&self.importing).copied().collect())
    }

    fn check(
        &self,
        keys: &Keys,
        flags: Flags,
        is_asking: bool,
        client: ClientRouting,
        config: &Config,
    ) -> Result<(), Detour> {
        let Some((_, slot)) = keys.first else { return Ok(()) };
        let owner = self.owners[usize::from(slot)].ok_or(Detour::Unserved)?;
        let (is_write, is_channel) = (flags.contains(Flags::WRITE), keys.has_channel);
        let is_served_when_down = if is_channel {
            config.cluster_allow_pubsubshard_when_down
        } else {
            config.cluster_allow_reads_when_down
        };
        if keys.are_across_slots {
            Err(Detour::CrossSlot)
        } else if !self.is_up && !is_served_when_down {
            Err(Detour::Down)
        } else if !self.is_up && is_write {
            Err(Detour::ReadOnly)
        } else if self.trimmed.contains(slot)
            && (owner == self.myself || (is_asking && self.importing.contains(&slot)))
        {
            Err(Detour::Trimming)
        } else if owner == self.myself {
            match self.migrating.get(&slot).filter(|_| keys.missing > 0) {
                Some(_) if keys.present > 0 => Err(Detour::TryAgain),
                Some(&target) => Err(Detour::Ask(slot, target)),
                None => Ok(()),
            }
        } else if is_asking && self.importing.contains(&slot) {
            if keys.are_several && keys.missing > 0 { Err(Detour::TryAgain) } else { Ok(()) }
        } else if owner == self.head && !is_write && (client.reads_from_replica || is_channel) {
            Ok(())
        } else {
            Err(Detour::Moved(slot, owner))
        }
    }
}

impl ClientRouting {
    /// A script that declares no flags may use any slot that is here.
    fn begin_script(
        &mut self,
        declared: Option<script::Flags>,
        slot: Option<Slot>,
    ) -> Result<(), CommandError> {
        if declared.is_some_and(|flags| flags.contains(script::Flags::NO_CLUSTER)) {
            return Err(CommandError::Err("Can not run script on cluster, 'no-cluster' flag is set."));
        }
        self.is_script_confined =
            declared.is_some_and(|it| !it.contains(script::Flags::ALLOW_CROSS_SLOT_KEYS));
        self.script_slot = slot;
        Ok(())
    }

    fn confine_script(&mut self, slot: Option<Slot>) -> Result<(), CommandError> {
        match slot.filter(|_| self.is_script_confined) {
            Some(slot) if *self.script_slot.get_or_insert(slot) != slot => {
                Err(CommandError::Err("Script attempted to access keys that do not hash to the same slot"))
            }
            _ => Ok(()),
        }
    }
}

impl Detour {
    /// A script cannot be sent elsewhere.
    fn in_script(self) -> CommandError {
        CommandError::Err(match self {
            Self::Moved(..) | Self::Ask(..) => "Script attempted to access a non local key in a cluster node",
            Self::CrossSlot => "Script attempted to access keys that do not hash to the same slot",
            Self::TryAgain => {
                "Unable to execute multiple keys command in script while their slot is on the move"
            }
            Self::Unserved | Self::Trimming => "Script attempted to access a slot not served",
            Self::Down => "Script attempted to access a key while the cluster is down",
            Self::ReadOnly => {
                "Script attempted to execute a write command while the cluster is down and readonly"
            }
        })
    }
}
