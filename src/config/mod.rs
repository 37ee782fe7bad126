//! The settings: one table that serves the file, the flags and CONFIG.
//!
//! A setting of Redis is in exactly one of three states here. It is a typed field of [`Config`] and
//! is honoured; or it tunes something that Zest does another way, and is kept without effect; or it
//! asks for something that Zest lacks, and any value but "off" is refused.

mod choices;
mod events;
mod files;
mod flags;
mod format;
mod inert;
mod load;
mod rewrite;
mod setting;
mod table;
#[cfg(test)]
mod tests;
mod values;

pub use choices::{
    AclPubsubDefault, AppendFsync, EndpointType, LogLevel, MaxmemoryPolicy, Supervised, SyslogFacility,
    TlsAuthClients, TlsAuthClientsUser,
};
pub use events::EventClasses;
pub use files::Files;
pub use flags::secret_args;
pub use setting::{Setting, Traits};
pub use table::Config;
pub use values::{IoThreads, OutputLimit, Primary, Rename, SaveRule, ShutdownFlags, SlotStats, UserLine};
