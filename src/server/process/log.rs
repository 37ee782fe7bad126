//! Sends `tracing` events to standard output or to `logfile`, and to syslog.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, fmt, reload};

use super::Error;
use super::syslog::Syslog;
use crate::config::{Config, LogLevel};

static LEVEL: OnceLock<reload::Handle<LevelFilter, Registry>> = OnceLock::new();
static FILE: OnceLock<PathBuf> = OnceLock::new();
/// Whether the log goes to a file or to syslog.
static IS_KEPT_ELSEWHERE: AtomicBool = AtomicBool::new(false);

pub(super) fn start(config: &Config) -> Result<(), Error> {
    if let Some(path) = &config.logfile {
        open(path).map_err(|error| Error::Logfile(path.clone(), error))?;
        FILE.get_or_init(|| config.dir.join(path));
        log_panics();
    }
    IS_KEPT_ELSEWHERE.store(config.logfile.is_some() || config.syslog_enabled, Relaxed);
    let (level, handle) = reload::Layer::new(filter(config.loglevel));
    LEVEL.get_or_init(|| handle);
    let lines = fmt::layer().with_target(false).log_internal_errors(false).with_writer(writer);
    let copies = config.syslog_enabled.then(|| {
        let bare = fmt::layer().with_target(false).with_level(false).without_time();
        bare.log_internal_errors(false).with_writer(Syslog::new(config))
    });
    tracing_subscriber::registry().with(level).with(lines).with(copies).init();
    Ok(())
}

/// A daemon has no standard error. This bypasses `tracing`, whose locks a forked child may not take.
fn log_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |report| {
        writeln!(writer(), "{report}").ok();
        print(report);
    }));
}

pub(super) fn set_level(level: LogLevel) {
    if let Some(handle) = LEVEL.get() {
        handle.reload(filter(level)).ok();
    }
}

/// Says why the server stops: on standard error, and in the log, which is all that a daemon has.
pub fn report_failure(cause: &dyn Display) {
    writeln!(io::stderr(), "zest-server: {cause}").ok();
    if IS_KEPT_ELSEWHERE.load(Relaxed) {
        tracing::error!("{cause}");
    }
}

/// The file is opened anew for each line, so that rotating it needs no signal.
fn writer() -> Box<dyn Write> {
    match FILE.get().map(|path| open(path)) {
        Some(Ok(file)) => Box::new(file),
        Some(Err(_)) => Box::new(io::stderr()),
        None => Box::new(io::stdout()),
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

fn filter(level: LogLevel) -> LevelFilter {
    match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    }
}
