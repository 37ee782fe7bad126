//! The server as a Unix process: its folder, its log, its limits and its service manager.

mod allocator;
mod folder_lock;
mod huge_pages;
mod log;
mod memory;
mod service;
mod syslog;
mod system;
mod title;
mod usage;

use std::path::PathBuf;
use std::{env, io};

pub use allocator::{CountingAllocator, MemoryKeeper};
pub use folder_lock::FolderLock;
pub use huge_pages::stop_joining_huge_pages;
pub use log::report_failure;
pub use memory::use_one_arena_under_rlimit;
pub use service::{Pidfile, Supervisor};
pub use title::erase_last_args;
use tracing::{info, warn};
pub use usage::{cpu_seconds, memory_usage, purge_memory, report_cpu, report_identity, used_cpu_seconds};

use crate::config::{Config, LogLevel};

/// Descriptors kept for listeners, the append log, snapshots and the like.
const RESERVED_FILES: usize = 32;
/// What each I/O thread's runtime opens.
const FILES_A_THREAD: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use dir {0}: {1}")]
    Dir(PathBuf, io::Error),
    #[error("cannot open logfile {0}: {1}")]
    Logfile(PathBuf, io::Error),
    #[error("cannot daemonize: {0}")]
    Daemonize(io::Error),
    #[error("the limit of {0} open files leaves none for clients: raise it with `ulimit -n`")]
    TooFewFiles(usize),
    #[error("The operating system is not able to handle the specified number of clients, try with {0}")]
    TooManyClients(usize),
}

/// Sets the process up, before it has a thread or a socket. Makes `dir` absolute and the working
/// folder, and lowers `maxclients` to what the system allows.
pub fn start(config: &mut Config) -> Result<(), Error> {
    enter_dir(config)?;
    log::start(config)?;
    if config.daemonize && !Supervisor::of(config).is_present() {
        system::daemonize().map_err(Error::Daemonize)?;
    }
    info!("Zest {} is starting, with pid {}", env!("CARGO_PKG_VERSION"), std::process::id());
    system::set_signal_actions();
    let room = room_for_clients(config)?;
    if room < config.maxclients {
        warn!("maxclients is lowered from {} to {room}, to fit `ulimit -n`", config.maxclients);
        config.maxclients = room;
    }
    if config.disable_thp
        && let Err(error) = system::disable_huge_pages()
    {
        warn!("Cannot turn transparent huge pages off: {error}");
    }
    memory::adopt_limit();
    memory::log_maxmemory(config);
    log_settings_without_effect(&Config::default(), config);
    Ok(())
}

/// Sets the process up for `--check`, which logs only warnings, and on standard output.
pub fn start_check() -> Result<(), Error> {
    let mut config = Config::default();
    config.loglevel = LogLevel::Warning;
    log::start(&config).inspect(|()| memory::adopt_limit())
}

/// Applies the process's share of a CONFIG SET. On an error, nothing has changed.
pub fn reconfigure(old: &Config, new: &mut Config) -> Result<(), Error> {
    if new.maxclients > old.maxclients {
        let room = room_for_clients(new)?;
        if room < new.maxclients {
            return Err(Error::TooManyClients(room));
        }
    }
    if new.dir != old.dir {
        enter_dir(new)?;
    }
    log::set_level(new.loglevel);
    if new.maxmemory != old.maxmemory {
        memory::log_maxmemory(new);
    }
    log_settings_without_effect(old, new);
    Ok(())
}

fn enter_dir(config: &mut Config) -> Result<(), Error> {
    let entered = env::set_current_dir(&config.dir).and_then(|()| env::current_dir());
    config.dir = entered.map_err(|error| Error::Dir(config.dir.clone(), error))?;
    Ok(())
}

/// Raises the limit on open files for `maxclients`, and says how many it then allows.
fn room_for_clients(config: &Config) -> Result<usize, Error> {
    let reserved = RESERVED_FILES + FILES_A_THREAD * (super::threads::count(config) - 1);
    let files = system::raise_open_files(config.maxclients + reserved);
    files.checked_sub(reserved).filter(|&room| room > 0).ok_or(Error::TooFewFiles(files))
}

fn log_settings_without_effect(old: &Config, new: &Config) {
    for setting in new.changed_in_vain().filter(|setting| setting.get(old) != setting.get(new)) {
        info!("The setting {} has no effect. {}", setting.name, setting.help);
    }
}
