//! The server's scripts and libraries, and the one that is keeping it busy.

mod commands;
mod running;

use std::rc::Rc;

pub use commands::{CALLS, COMMANDS};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::command::{Command, Flags, Nested, Report};
use crate::resp::CommandError;
use crate::script::{self, Kind, Libraries, ScriptCache};
use crate::time::Time;

pub struct Scripts {
    pub cache: ScriptCache,
    pub libraries: Libraries,
    /// No other client is heard before a script is busy, so a quick one never has to set this.
    pub busy: Option<Busy>,
}

/// A script that has run past `busy-reply-threshold`.
pub struct Busy {
    pub kind: Kind,
    pub name: String,
    pub argv: Vec<Vec<u8>>,
    pub elapsed_ms: u64,
    is_killable: bool,
    is_killed: bool,
}

impl Busy {
    /// What other clients are told.
    pub fn reply(&self) -> &'static str {
        match self.kind {
            Kind::Eval => {
                "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
            }
            Kind::Function => {
                "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
            }
        }
    }
}

impl Scripts {
    pub fn new(time: &Rc<Time>, rng: &mut SmallRng) -> Self {
        Self {
            cache: ScriptCache::new(Rc::clone(time), SmallRng::from_rng(rng)),
            libraries: Libraries::new(Rc::clone(time), SmallRng::from_rng(rng)),
            busy: None,
        }
    }

    pub fn declared_flags(&self, nested: Nested, code: &[u8]) -> Option<script::Flags> {
        match nested {
            Nested::Script => ScriptCache::declared_flags(code),
            Nested::CachedScript => self.cache.find(code).and_then(|script| script.flags),
            _ => self.libraries.find(code).and_then(|function| function.flags),
        }
    }

    /// Code that declares its flags is admitted or refused as a whole, like a command with those flags.
    pub fn flags_of(&self, nested: Nested, command: &Command, code: &[u8]) -> Flags {
        let Some(declared) = self.declared_flags(nested, code) else {
            return command.flags & (Flags::READONLY | Flags::MAY_REPLICATE);
        };
        let writes = !declared.contains(script::Flags::NO_WRITES);
        let mut flags = if writes { Flags::WRITE } else { Flags::READONLY };
        flags.set(Flags::DENYOOM, writes && !declared.contains(script::Flags::ALLOW_OOM));
        flags.set(Flags::STALE, declared.contains(script::Flags::ALLOW_STALE));
        flags
    }

    pub fn report(&self, report: &mut Report) {
        let Self { cache, libraries, .. } = self;
        report.size("used_memory_lua", cache.vm_bytes());
        report.field("used_memory_vm_eval", cache.vm_bytes());
        report.field("used_memory_scripts_eval", cache.overhead_bytes());
        report.field("number_of_cached_scripts", cache.count());
        report.field("number_of_functions", libraries.function_count());
        report.field("number_of_libraries", libraries.iter().len());
        report.field("used_memory_vm_functions", libraries.vm_bytes());
        report.size("used_memory_vm_total", cache.vm_bytes() + libraries.vm_bytes());
        report.field("used_memory_functions", libraries.overhead_bytes());
        report.size("used_memory_scripts", cache.overhead_bytes() + libraries.overhead_bytes());
    }

    pub fn kill(&mut self, kind: Kind) -> Result<(), CommandError> {
        let busy = self
            .busy
            .as_mut()
            .ok_or_else(|| CommandError::text("NOTBUSY No scripts in execution right now."))?;
        if !busy.is_killable {
            return Err(CommandError::text(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait \
                 the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
            ));
        }
        if busy.kind != kind {
            return Err(CommandError::text(busy.reply()));
        }
        busy.is_killed = true;
        Ok(())
    }
}
