//! The clients, and the checks on what they are told.

pub mod commands;
pub mod ledger;
mod waiter;
mod words;

use std::collections::BTreeSet;

use commands::Generator;
use ledger::Ledger;
use waiter::Waiter;

use crate::Reply;
use crate::chance::{one_in, pick, within};
use crate::world::{Client, Port, Request, World, now_ms, request};

pub struct Workload {
    pub ledger: Ledger,
    /// While this is set, clients finish what they began, and begin nothing.
    pub is_resting: bool,
    generator: Generator,
    users: Vec<User>,
}

struct User {
    role: Role,
    connection: Option<(Port, Client)>,
    next_ms: i64,
}

/// Each with what it is waiting to hear about.
enum Role {
    /// Sends random commands to the primary, or to any machine.
    Random {
        is_roaming: bool,
        batch: Vec<Request>,
    },
    Writer(usize),
    Waiter(Option<Waiter>),
    /// With the writes that it has heard of on this connection.
    Subscriber(BTreeSet<Vec<u8>>),
}

impl Workload {
    pub fn new(is_ledger_exposed: bool) -> Self {
        let random = |is_roaming| Role::Random { is_roaming, batch: Vec::new() };
        let roles = [
            random(false),
            random(false),
            random(true),
            Role::Writer(0),
            Role::Writer(0),
            Role::Waiter(None),
            Role::Waiter(None),
            Role::Subscriber(BTreeSet::new()),
        ];
        let users = roles.map(|role| User { role, connection: None, next_ms: 0 }).into();
        let mut ledger = Ledger::default();
        ledger.is_exposed = is_ledger_exposed;
        Self { ledger, is_resting: false, generator: Generator::new(is_ledger_exposed), users }
    }

    pub fn is_idle(&self) -> bool {
        self.users.iter().flat_map(|user| &user.connection).all(|(_, client)| client.is_idle())
    }

    pub fn hang_up(&mut self) {
        self.users.iter_mut().for_each(|user| user.connection = None);
    }

    /// `are_writes_held` says that the primary is failing over or shutting down.
    pub fn tick(&mut self, world: &World, primary: Port, are_writes_held: bool) {
        for User { role, connection, next_ms } in &mut self.users {
            if let Some((port, client)) = connection {
                if let Some(replies) = client.poll() {
                    role.hear(&replies, &mut self.ledger, &mut self.generator);
                }
                if let Role::Waiter(Some(waiter)) = role {
                    let is_held_back = are_writes_held || world[*port].may_have_claims();
                    waiter.check(world[*port].node().filter(|_| client.is_kept_waiting() && !is_held_back));
                }
            }
            connection.take_if(|(_, client)| client.is_closed || one_in(3000));
            if self.is_resting || now_ms() < *next_ms || connection.as_ref().is_some_and(|it| !it.1.is_idle())
            {
                continue;
            }
            *next_ms = now_ms() + within(0..pick(&[3, 40]));
            let is_new = connection.is_none();
            if is_new {
                let port = match role {
                    Role::Random { is_roaming: true, .. } => pick(&world.ports()),
                    _ => primary,
                };
                *connection = world.connect(port).map(|client| (port, client));
            }
            if let Some((port, client)) = connection {
                let requests =
                    role.speak(is_new, world[*port].clock.unix_ms(), &mut self.ledger, &self.generator);
                requests.iter().for_each(|request| client.send(request));
            }
        }
    }
}

impl Role {
    fn speak(
        &mut self,
        is_new: bool,
        unix_ms: i64,
        ledger: &mut Ledger,
        generator: &Generator,
    ) -> Vec<Request> {
        match self {
            Self::Random { batch, .. } => {
                *batch = generator.batch(unix_ms);
                batch.clone()
            }
            Self::Writer(id) => {
                let requests;
                (*id, requests) = ledger.begin();
                is_new.then(|| request(ledger::SELECT)).into_iter().chain(requests).collect()
            }
            Self::Waiter(waiter) => {
                let (new, request) = Waiter::begin();
                *waiter = Some(new);
                vec![request]
            }
            Self::Subscriber(heard) if is_new => {
                heard.clear();
                vec![request(&format!("SUBSCRIBE {} n0 __keyevent@0__:expired", ledger::CHANNEL))]
            }
            Self::Subscriber(_) => Vec::new(),
        }
    }

    fn hear(&mut self, replies: &[Reply], ledger: &mut Ledger, generator: &mut Generator) {
        match self {
            Self::Random { batch, .. } => {
                assert_eq!(replies.len(), batch.len(), "each request has one reply");
                batch.iter().zip(replies).for_each(|(request, reply)| generator.learn(request, reply));
            }
            Self::Writer(id) => ledger.note_replies(*id, replies),
            Self::Waiter(waiter) => waiter.take().unwrap().note_reply(&replies[0]),
            Self::Subscriber(heard) => {
                for reply in replies {
                    if let Reply::Array(items) = reply
                        && let [_, channel, Reply::Bulk(id)] = &items[..]
                        && channel.bytes() == ledger::CHANNEL.as_bytes()
                    {
                        assert!(heard.insert(id.clone()), "{reply} was published twice");
                    }
                }
            }
        }
    }
}
