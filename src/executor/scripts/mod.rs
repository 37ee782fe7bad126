//! The server's scripts and libraries, and the one that is keeping it busy.

mod running;

use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::resp::CommandError;
use crate::script::{Kind, Libraries, ScriptCache};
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
