//! `zest-server`: reads the settings, sets the process up, and serves until told to stop.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tracing::warn;
use zest::config::{Config, Setting, secret_args};
use zest::executor::REDIS_VERSION;
use zest::server::{self, process};

#[global_allocator]
static ALLOCATOR: process::CountingAllocator = process::CountingAllocator;

const EXAMPLES: &str = "\
Examples:
  zest-server
  zest-server --port 7000 --maxmemory 1gb --maxmemory-policy allkeys-lru
  zest-server /etc/redis/redis.conf --loglevel verbose
  zest-server --check /var/lib/zest";

fn main() -> ExitCode {
    process::use_one_arena_under_rlimit();
    let matches = command_line().get_matches();
    let args: Vec<OsString> = matches.get_many("settings").into_iter().flatten().cloned().collect();
    match run(&matches, &args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            process::report_failure(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(matches: &ArgMatches, args: &[OsString]) -> Result<(), Box<dyn Error>> {
    let mut config =
        Config::from_args(args, std::env::current_dir().unwrap_or_default(), &server::ConfigFiles)?;
    if let Some(dir) = matches.get_one::<PathBuf>("check") {
        config.dir = dir.clone();
        process::start_check()?;
        let save_as = matches.get_one("save-as").map(PathBuf::as_path);
        let summary = server::check(config, matches.get_one("until").copied(), save_as)?;
        return Ok(write!(io::stdout(), "{summary}")?);
    }
    process::start(&mut config)?;
    if let Err(error) = process::erase_last_args(secret_args(args)) {
        warn!("A password on the command line cannot be hidden from `ps`: {error}");
    }
    Ok(server::run(config)?)
}

/// The settings pass through clap unparsed, as the file and the flags share one reader.
fn command_line() -> Command {
    let settings = Arg::new("settings")
        .value_parser(value_parser!(OsString))
        .num_args(0..)
        .allow_hyphen_values(true)
        .trailing_var_arg(true)
        .hide(true);
    let version =
        Arg::new("version").short('v').long("version").action(ArgAction::Version).help("Print version");
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let check = [
        option("check", "DIR", "Verify a data folder without changing it, and exit")
            .value_parser(value_parser!(PathBuf)),
        option("until", "SECONDS", "Read the log only up to this Unix time")
            .value_parser(value_parser!(i64))
            .requires("check"),
        option("save-as", "FILE", "Save what was read as a new snapshot")
            .value_parser(value_parser!(PathBuf))
            .requires("check"),
    ];
    // Launchers look for the first of these forms, or take the first number for Redis's version.
    let versions = format!("v={REDIS_VERSION} compatible: Zest {}", env!("CARGO_PKG_VERSION"));
    Command::new("zest-server")
        .display_name("Redis server")
        .version(&*versions.leak())
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage(
            "zest-server [redis.conf] [--name value ...] [-]\n       \
             zest-server --check DIR [--until SECONDS] [--save-as FILE] [redis.conf] [--name value ...]",
        )
        .disable_version_flag(true)
        .args([settings, version])
        .args(check)
        .after_help(EXAMPLES)
        .after_long_help(format!("{EXAMPLES}\n\nSettings, with their defaults:\n{}", settings_help()))
}

fn settings_help() -> String {
    let default = Config::default();
    Setting::documented()
        .map(|setting| format!("  --{}\n          {}\n", setting.line(&default), setting.help))
        .collect()
}
