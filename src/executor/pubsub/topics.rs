//! Who listens to each channel, pattern and shard channel.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::executor::ClientId;
use crate::text::Glob;

/// The three kinds of subscription, each with its own space of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Channel,
    Pattern,
    Shard,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::Shard];
}

/// Shared by a topic and all of its subscribers.
pub type Name = Rc<[u8]>;
pub type Audience = BTreeSet<ClientId>;

#[derive(Default)]
pub struct Topics([IndexMap<Name, Topic>; 3]);

struct Topic {
    /// A pattern is compiled once, for every message to come.
    glob: Option<Box<Glob>>,
    audience: Audience,
}

impl Topics {
    /// The names that have a subscriber.
    pub fn names(&self, kind: Kind) -> impl ExactSizeIterator<Item = &Name> {
        self.0[kind as usize].keys()
    }

    pub fn audience(&self, kind: Kind, name: &[u8]) -> Option<&Audience> {
        self.0[kind as usize].get(name).map(|topic| &topic.audience)
    }

    pub(super) fn patterns_matching(&self, channel: &[u8]) -> impl Iterator<Item = (&Name, &Audience)> {
        self.0[Kind::Pattern as usize]
            .iter()
            .filter(move |(_, topic)| topic.glob.as_ref().is_some_and(|glob| glob.matches(channel)))
            .map(|(pattern, topic)| (pattern, &topic.audience))
    }

    pub(super) fn join(&mut self, kind: Kind, name: &[u8], id: ClientId) -> Name {
        let entry = self.0[kind as usize].entry(name.into());
        let shared_name = entry.key().clone();
        let topic = entry.or_insert_with(|| Topic {
            glob: (kind == Kind::Pattern)
                .then(|| Box::new(Glob::new(name).expect("PSUBSCRIBE has weighed it"))),
            audience: Audience::new(),
        });
        topic.audience.insert(id);
        shared_name
    }

    pub(super) fn leave(&mut self, kind: Kind, name: &[u8], id: ClientId) {
        let topics = &mut self.0[kind as usize];
        let Some((index, _, topic)) = topics.get_full_mut(name) else { return };
        topic.audience.remove(&id);
        if topic.audience.is_empty() {
            topics.swap_remove_index(index);
            if topics.len() < topics.capacity() / 8 {
                topics.shrink_to(2 * topics.len());
            }
        }
    }
}
