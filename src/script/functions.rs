//! The libraries of FUNCTION LOAD, and their functions. A change that fails changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;

use super::engine::{Engine, Functions, Kind, Script};
use super::host::Loader;
use super::shebang;
use crate::resp::CommandError;
use crate::time::Time;

const LOAD_TIME_LIMIT: Duration = Duration::from_millis(500);

pub struct Library {
    pub name: String,
    pub source: Vec<u8>,
    pub functions: Functions,
}

/// What becomes of the libraries that are there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnClash {
    /// One with a new library's name is an error.
    Refuse,
    /// One with a new library's name is dropped.
    Replace,
    /// All are dropped.
    Flush,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// A file or the primary. Such code was accepted once, so a busy machine must not make it time out.
    Storage,
}

pub struct Libraries {
    engine: Rc<Engine>,
    libraries: BTreeMap<String, Library>,
    functions: Functions,
}

impl Libraries {
    /// `rng` seeds `math.random`.
    pub fn new(time: Rc<Time>, rng: SmallRng) -> Self {
        Self::on(Engine::new(Kind::Function, time, rng))
    }

    fn on(engine: Rc<Engine>) -> Self {
        Self { engine, libraries: BTreeMap::new(), functions: Functions::new() }
    }

    pub fn flush(&mut self) {
        *self = Self::on(self.engine.successor());
    }

    /// The function with this name, in any case.
    pub fn find(&self, name: &[u8]) -> Option<&Rc<Script>> {
        let name = str::from_utf8(name).ok()?;
        self.functions.get(name).or_else(|| self.functions.get(&name.to_ascii_lowercase()))
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Library> {
        self.libraries.values()
    }

    pub fn sources(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.iter().map(|library| library.source.as_slice())
    }

    /// Adds one library, and returns its name.
    pub fn load(&mut self, source: &[u8], replace: bool, origin: Origin) -> Result<String, CommandError> {
        let library = self.compile(source, replace, origin)?;
        let name = library.name.clone();
        self.adopt(vec![library]).map(|()| name)
    }

    /// Adds all of the libraries, or none.
    pub fn restore(
        &mut self,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
        on_clash: OnClash,
        origin: Origin,
    ) -> Result<(), CommandError> {
        let mut incoming = Self::on(if on_clash == OnClash::Flush {
            self.engine.successor()
        } else {
            Rc::clone(&self.engine)
        });
        for source in sources {
            incoming.load(source.as_ref(), false, origin)?;
        }
        match (on_clash, incoming.libraries.keys().find(|name| self.libraries.contains_key(*name))) {
            (OnClash::Flush, _) => *self = incoming,
            (OnClash::Refuse, Some(name)) => {
                return Err(CommandError::text(format_args!("ERR Library {name} already exists")));
            }
            _ => self.adopt(incoming.libraries.into_values().collect())?,
        }
        Ok(())
    }

    fn compile(&self, source: &[u8], replace: bool, origin: Origin) -> Result<Library, CommandError> {
        let (name, code) = shebang::parse_library(source)?;
        if !replace && self.libraries.contains_key(&name) {
            return Err(CommandError::text(format_args!("ERR Library '{name}' already exists")));
        }
        let mut loader = match origin {
            Origin::Client => Loader::new(&self.engine.time, LOAD_TIME_LIMIT, "ERR FUNCTION LOAD timeout"),
            Origin::Storage => Loader::patient(),
        };
        let functions = self.engine.load_library(&mut loader, code)?;
        if functions.is_empty() {
            return Err(CommandError::Err("No functions registered"));
        }
        Ok(Library { name, source: source.to_vec(), functions })
    }

    /// Puts libraries in the place of their namesakes, unless a function clashes with one that would stay.
    fn adopt(&mut self, incoming: Vec<Library>) -> Result<(), CommandError> {
        let replaced = incoming.iter().filter_map(|library| self.libraries.get(&library.name));
        let leaving: BTreeSet<_> = replaced.flat_map(|library| library.functions.keys()).collect();
        let mut arriving = incoming.iter().flat_map(|library| &library.functions);
        if let Some((_, function)) =
            arriving.find(|(key, _)| self.functions.contains_key(*key) && !leaving.contains(key))
        {
            return Err(CommandError::text(format_args!("ERR Function {} already exists", function.name)));
        }
        for library in &incoming {
            self.delete(library.name.as_bytes());
        }
        for library in incoming {
            self.functions.extend(library.functions.clone());
            self.libraries.insert(library.name.clone(), library);
        }
        Ok(())
    }

    /// Whether there was such a library.
    pub fn delete(&mut self, name: &[u8]) -> bool {
        let Some(library) = str::from_utf8(name).ok().and_then(|name| self.libraries.remove(name)) else {
            return false;
        };
        for key in library.functions.keys() {
            self.functions.remove(key);
        }
        true
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    /// The interpreter's memory, compiled functions included.
    pub fn vm_bytes(&self) -> usize {
        self.engine.used_bytes()
    }

    /// The memory of the sources and the index, outside the interpreter.
    pub fn overhead_bytes(&self) -> usize {
        self.iter().map(|library| size_of::<Library>() + library.source.len()).sum::<usize>()
            + self.function_count() * size_of::<Script>()
    }
}
