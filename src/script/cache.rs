//! The scripts of EVAL and SCRIPT LOAD, by their SHA-1.
//!
//! An application that writes its values into the source sends a new script each time, so those that only
//! EVAL has seen are evicted, least recently used first. SCRIPT LOAD is a promise, and its scripts stay.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;

use super::engine::{Engine, Kind, Script};
use super::host::Loader;
use super::sha::{Sha, sha1_hex};
use super::shebang::{self, Flags};
use crate::resp::CommandError;
use crate::time::Time;

const MAX_EVICTABLE: usize = 500;
const MAX_EVICTABLE_SOURCE_BYTES: usize = 64 << 20;
/// Some constructs take Lua's parser quadratic time, and nothing else is served meanwhile.
const COMPILE_TIME_LIMIT: Duration = Duration::from_secs(5);

struct Cached {
    script: Rc<Script>,
    source: Box<[u8]>,
    last_use: Rc<Cell<u64>>,
}

struct Evictable {
    sha: Sha,
    source_bytes: usize,
    last_use: Rc<Cell<u64>>,
}

pub struct ScriptCache {
    engine: Rc<Engine>,
    entries: BTreeMap<Sha, Cached>,
    evictable: Vec<Evictable>,
    uses: Cell<u64>,
    pub evictions: u64,
}

impl ScriptCache {
    /// `rng` seeds `math.random`.
    pub fn new(time: Rc<Time>, rng: SmallRng) -> Self {
        Self::on(Engine::new(Kind::Eval, time, rng))
    }

    fn on(engine: Rc<Engine>) -> Self {
        Self { engine, entries: BTreeMap::new(), evictable: Vec::new(), uses: Cell::new(0), evictions: 0 }
    }

    /// The script with this SHA-1, in either case.
    pub fn find(&self, sha: &[u8]) -> Option<&Rc<Script>> {
        let entry = self.entry(sha)?;
        self.uses.update(|uses| uses + 1);
        entry.last_use.set(self.uses.get());
        Some(&entry.script)
    }

    pub fn contains(&self, sha: &[u8]) -> bool {
        self.entry(sha).is_some()
    }

    pub fn source(&self, sha: &[u8]) -> Option<&[u8]> {
        self.entry(sha).map(|entry| &*entry.source)
    }

    fn entry(&self, sha: &[u8]) -> Option<&Cached> {
        let mut sha = Sha::try_from(sha).ok()?;
        sha.make_ascii_lowercase();
        self.entries.get(&sha)
    }

    /// The flags in a script's shebang, if it has a valid one.
    pub fn declared_flags(source: &[u8]) -> Option<Flags> {
        shebang::parse_script(source).ok()?.0
    }

    /// The script for EVAL.
    pub fn find_or_compile(&mut self, source: &[u8]) -> Result<Rc<Script>, CommandError> {
        let sha = sha1_hex(source);
        if let Some(script) = self.find(&sha) {
            return Ok(Rc::clone(script));
        }
        let entry = self.compile(sha, source)?;
        let (script, last_use) = (Rc::clone(&entry.script), Rc::clone(&entry.last_use));
        self.make_room(source.len());
        self.evictable.push(Evictable { sha, source_bytes: source.len(), last_use });
        Ok(script)
    }

    /// Keeps a script until the next flush, and returns its SHA-1.
    pub fn load(&mut self, source: &[u8]) -> Result<Sha, CommandError> {
        let sha = sha1_hex(source);
        if self.contains(&sha) {
            self.evictable.retain(|evictable| evictable.sha != sha);
        } else {
            self.compile(sha, source)?;
        }
        Ok(sha)
    }

    fn compile(&mut self, sha: Sha, source: &[u8]) -> Result<&Cached, CommandError> {
        let (flags, code) = shebang::parse_script(source)?;
        let mut loader =
            Loader::new(&self.engine.time, COMPILE_TIME_LIMIT, "ERR the script takes too long to compile");
        let mut script =
            self.engine.compile_script(&mut loader, String::from_utf8_lossy(&sha).into_owned(), code)?;
        script.flags = flags;
        self.uses.update(|uses| uses + 1);
        let entry =
            Cached { script: Rc::new(script), source: source.into(), last_use: Rc::new(self.uses.clone()) };
        Ok(self.entries.entry(sha).or_insert(entry))
    }

    fn make_room(&mut self, source_bytes: usize) {
        let mut total = source_bytes + self.evictable.iter().map(|script| script.source_bytes).sum::<usize>();
        while (self.evictable.len() >= MAX_EVICTABLE || total > MAX_EVICTABLE_SOURCE_BYTES)
            && let Some(oldest) =
                (0..self.evictable.len()).min_by_key(|&at| self.evictable[at].last_use.get())
        {
            let evicted = self.evictable.swap_remove(oldest);
            self.entries.remove(&evicted.sha);
            total -= evicted.source_bytes;
            self.evictions += 1;
        }
    }

    pub fn flush(&mut self) {
        *self = Self { evictions: self.evictions, ..Self::on(self.engine.successor()) };
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The interpreter's memory, compiled scripts included.
    pub fn vm_bytes(&self) -> usize {
        self.engine.used_bytes()
    }

    /// The memory of the index and the sources, outside the interpreter.
    pub fn overhead_bytes(&self) -> usize {
        self.count() * (2 * size_of::<Sha>() + size_of::<Cached>() + size_of::<Script>())
            + self.entries.values().map(|entry| entry.source.len()).sum::<usize>()
            + self.evictable.capacity() * size_of::<Evictable>()
    }
}
