//! Lends a long command its keys, so that it can run on another thread.
//!
//! The values are shared, not copied, and can still be read here. The command runs as ever, but in a keyspace of
//! its own that has only those keys, and in which time stands still. What it has done there is then done here.
//!
//! A value that is changed meanwhile is copied first, which ends its sharing. So a key is as it was lent if it still
//! has the very same value, and no way of changing keys has to know of loans.

use std::rc::Rc;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::effects::{Change, Effects, Event, KeyChange};
use super::{Database, Errands, Journal, Key, Keyspace, OnExpired, ReadCtx, Usage, WriteCtx};
use crate::collections::Handle;
use crate::config::Config;
use crate::time::Time;
use crate::value::Value;

/// A database and a name.
pub type Place = (usize, Box<[u8]>);

/// None for a key that is absent.
type Contents<V> = Option<(V, Marks)>;

/// All that a command can tell of a key besides its value.
#[derive(Clone, Copy, PartialEq)]
struct Marks {
    deadline_ms: Option<i64>,
    is_blessed: bool,
}

impl Marks {
    fn of(database: &Database, handle: Handle) -> Self {
        let entry = database.entry(handle);
        Self { deadline_ms: entry.deadline_ms(), is_blessed: database.is_blessed(entry.key()) }
    }
}

/// It ends in `Keyspace::end_loan`.
#[derive(Clone)]
pub struct Loan {
    keys: Vec<(Place, Contents<Arc<Value>>)>,
    now_ms: i64,
}

/// All that a command needs to run elsewhere.
pub struct Workspace {
    loan: Loan,
    config: Config,
    db: usize,
    rng: StdRng,
    journal: Journal,
}

/// What a command has done in a workspace.
pub struct Changes {
    keys: Vec<(Place, Contents<Value>)>,
    effects: Effects,
}

impl ReadCtx<'_> {
    /// `places` are distinct.
    pub fn lend(&mut self, places: Vec<Place>) -> Loan {
        let lend_one = |place: Place| {
            let (found, database) = (self.find_at(&place), &mut self.keyspace.databases[place.0]);
            (place, found.map(|handle| (database.share(handle), Marks::of(database, handle))))
        };
        Loan { keys: places.into_iter().map(lend_one).collect(), now_ms: self.now_ms() }
    }

    pub fn workspace(&self, loan: &Loan) -> Workspace {
        Workspace {
            loan: loan.clone(),
            config: self.config.clone(),
            db: self.db,
            rng: StdRng::from_rng(&mut self.rng()),
            journal: self.keyspace.effects.journal.for_same_readers(),
        }
    }

    /// Whether the command would make the same changes now, if time had stood still for its keys.
    pub fn is_current(&mut self, loan: &Loan, changes: &Changes) -> bool {
        let is_as_lent = |(place, contents): &(Place, Contents<Arc<Value>>)| match contents {
            None => self.find_at(place).is_none(),
            Some((value, marks)) => {
                let database = &self.keyspace.databases[place.0];
                (database.find(Key::new(&place.1))).is_some_and(|handle| {
                    database.still_has(handle, value) && Marks::of(database, handle) == *marks
                })
            }
        };
        loan.keys.iter().all(is_as_lent)
            && self.keyspace.effects.journal.has_same_readers(&changes.effects.journal)
    }

    fn find_at(&mut self, (db, name): &Place) -> Option<Handle> {
        let own = std::mem::replace(&mut self.db, *db);
        let found = self.find(Key::new(name));
        self.db = own;
        found
    }
}

impl Workspace {
    /// It has let go of the shared values when it returns.
    pub fn run<T>(self, errands: Errands, command: impl FnOnce(&mut WriteCtx) -> T) -> (T, Changes, Errands) {
        let Self { loan: Loan { keys: lent, now_ms }, mut config, db, rng, journal } = self;
        config.long_command_threshold = 0;
        let mut databases = Vec::new();
        databases
            .resize_with(1 + lent.iter().map(|(place, _)| place.0).fold(db, usize::max), Database::default);
        for ((db, name), contents) in &lent {
            if let Some((value, Marks { deadline_ms, is_blessed })) = contents.clone() {
                databases[*db].load(Key::new(name), Value::Shared(value), deadline_ms, Usage::at(now_ms));
                databases[*db].set_blessed(Key::new(name), is_blessed, &config);
            }
        }
        let mut effects = Effects::default();
        (effects.journal, effects.is_observed, effects.published) =
            (journal, true, config.notify_keyspace_events);
        let mut keyspace = Keyspace::of(databases, effects, Rc::new(Time::stopped_at(now_ms)), rng);
        keyspace.errands = Some(errands);
        let mut cx = WriteCtx(ReadCtx::new(&mut keyspace, &config, db, OnExpired::Ignore));
        cx.can_wait = true;
        let answer = command(&mut cx);

        let changed = |(place, before): (Place, Contents<Arc<Value>>)| {
            let (database, key) = (&mut keyspace.databases[place.0], Key::new(&place.1));
            let found = database.find(key).map(|handle| (handle, Marks::of(database, handle)));
            match (before, found.map(|(handle, marks)| (database.take_value(handle, key).0, marks))) {
                (None, None) | (Some(_), Some((Value::Shared(_), _))) => None,
                (_, after) => Some((place, after)),
            }
        };
        let keys = lent.into_iter().filter_map(changed).collect();
        // Findings that no later run will need are freed on this thread.
        let errands = keyspace.errands.filter(|errands| errands.left.is_some()).unwrap_or_default();
        (answer, Changes { keys, effects: keyspace.effects }, errands)
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }
}

impl WriteCtx<'_> {
    /// Makes them the running command's own. They have to be current, unless they are empty.
    pub fn apply(&mut self, Changes { keys, mut effects }: Changes) {
        for ((db, name), contents) in keys {
            let key = Key::new(&name);
            let old = self.keyspace.databases[db].find(key);
            match contents {
                None => old.into_iter().for_each(|handle| self.keyspace.drop_entry(db, handle, key)),
                Some((value, Marks { deadline_ms, is_blessed })) => self.in_database(db, |cx| {
                    cx.put(old, deadline_ms.into(), |database, deadline_ms, usage| {
                        database.put_value(old, key, value, deadline_ms, usage)
                    });
                    cx.0.keyspace.databases[db].set_blessed(key, is_blessed, cx.0.config);
                }),
            }
        }
        // Misses were told when the command first looked its keys up.
        effects.key_events.retain(|it| !matches!(it, Change::Key(KeyChange { event: Event::KEY_MISS, .. })));
        self.keyspace.effects.adopt(effects);
    }
}

impl Keyspace {
    /// Comes after the workspace has gone.
    pub fn end_loan(&mut self, loan: Loan) {
        for ((db, name), contents) in loan.keys {
            if let Some(orphan) = contents.and_then(|(value, _)| Arc::into_inner(value)) {
                self.effects.reclaimer.discard(orphan);
            }
            self.databases[db].stop_sharing(Key::new(&name));
        }
    }
}
