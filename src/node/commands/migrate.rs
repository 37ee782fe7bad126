//! Moves keys to another server. A key is removed here only once the other has said that it holds it.

use std::time::Duration;

use super::Handler;
use super::migration_targets::Target;
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Begin, Categories, Command, Flags, Group, KeySpec, Run};
use crate::executor::Call;
use crate::keyspace::{Entry, Event, Key, WriteCtx};
use crate::memory::SMALL_BYTES;
use crate::node::Node;
use crate::persistence::rdb::payload;
use crate::resp::{CommandError, Reply, write_request};

pub const COMMANDS: &[Command<Handler>] =
    &[Command::<Handler>::new(Group::Generic, "migrate", AtLeast(6), Run::Server(migrate))
        .docs(
            "host port:int key db:int timeout:int [COPY] [REPLACE] [AUTH password | AUTH2 username password] \
         [KEYS key...]",
            "Moves keys to another server.",
        )
        .flags(&[Flags::WRITE])
        .in_categories(&[Categories::KEYSPACE, Categories::DANGEROUS])
        .keys(&[
            KeySpec::at(KEY_AT, Access::READ_REMOVE),
            KeySpec {
                begin: Begin::After("KEYS", -2),
                ..KeySpec::from(0, Access::READ_REMOVE.union(Access::INCOMPLETE))
            },
        ])
        .keys_by(|argv| {
            let positions = Options::parse(argv).map_or(KEY_AT..KEY_AT + 1, |options| options.keys);
            positions.map(|position| (position, Access::READ_REMOVE)).collect()
        })];

const KEY_AT: usize = 3;
const OPTIONS_AT: usize = 6;
const DEFAULT_TIMEOUT_MS: u64 = 1000;
/// Keys go at most this many at a time, so that the replies never fill the connection.
const BATCH: usize = 256;

#[derive(Default)]
struct Options<'a> {
    copies: bool,
    replaces: bool,
    login: &'a [&'a [u8]],
    keys: std::ops::Range<usize>,
}

impl<'a> Options<'a> {
    fn parse(argv: &'a [&'a [u8]]) -> Result<Self, CommandError> {
        let (mut options, mut args) =
            (Self { keys: KEY_AT..KEY_AT + 1, ..Self::default() }, Args::new("", argv));
        args.seek(OPTIONS_AT);
        while let Some(word) = args.keyword() {
            match &*word {
                b"COPY" => options.copies = true,
                b"REPLACE" => options.replaces = true,
                b"AUTH" => options.login = args.take(1)?,
                b"AUTH2" => options.login = args.take(2)?,
                b"KEYS" if argv[KEY_AT].is_empty() => {
                    return Ok(Self { keys: argv.len() - args.len()..argv.len(), ..options });
                }
                b"KEYS" => {
                    return Err(CommandError::Err(
                        "When using MIGRATE KEYS option, the key argument must be set to the empty string",
                    ));
                }
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(options)
    }
}

fn migrate(node: &mut Node, call: Call, mut args: Args, reply: Reply) -> Answer {
    let (argv, options) = (args.argv(), Options::parse(args.argv())?);
    let (host, port, _, db) = (args.bytes()?, args.bytes()?, args.bytes()?, args.integer()?);
    let timeout_ms = args.integer()?.try_into().ok().filter(|&ms| ms > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
    let mut cx = node.executor.writer(call);
    let keys = argv[options.keys.clone()].iter().map(|name| Key::new(name));
    let keys: Vec<_> = keys.filter(|&key| cx.value(key).is_some()).collect();
    if keys.is_empty() {
        return Ok(reply.status("NOKEY"));
    }
    let largest = keys.iter().filter_map(|&key| cx.peek(key).map(Entry::memory_bytes)).max();
    cx.allowance().check(largest.unwrap_or(0))?;
    let address = str::from_utf8(host).ok().zip(str::from_utf8(port).ok().and_then(|port| port.parse().ok()));
    let timeout = Duration::from_millis(timeout_ms);
    let connected = address
        .and_then(|(host, port)| node.migration_targets.connect(&*node.platform, host, port, timeout).ok());
    let mut target = connected.ok_or_else(|| broken("writing"))?;
    let refusal = match greet(&mut target, options.login, db)? {
        None => transfer(&mut node.executor.writer(call), &mut target, &keys, &options)?,
        refusal => refusal,
    };
    let now_ms = node.time.read_ms();
    node.migration_targets.keep(target, now_ms);
    match refusal {
        Some(text) => Err(CommandError::text(format_args!("ERR Target instance replied with error: {text}"))),
        None => Ok(reply.ok()),
    }
}

/// The first error that the target answered with.
type Refusal = Option<String>;

/// Comes before any key is sent, so that none lands in the wrong database.
fn greet(target: &mut Target, login: &[&[u8]], db: i64) -> Result<Refusal, CommandError> {
    let (mut requests, mut refusal) = (Vec::new(), None);
    if !login.is_empty() {
        write_request(&mut requests, "AUTH", login);
    }
    write_request(&mut requests, "SELECT", &[db.to_string()]);
    target.send(&requests).map_err(|_| broken("writing"))?;
    for _ in 0..1 + usize::from(!login.is_empty()) {
        refusal = refusal.or(target.receive().map_err(|_| broken("reading"))?.err());
    }
    Ok(refusal)
}

fn transfer(
    cx: &mut WriteCtx,
    target: &mut Target,
    mut keys: &[Key],
    options: &Options,
) -> Result<Refusal, CommandError> {
    let mut refusal = None;
    while !keys.is_empty() {
        let (mut requests, mut sent) = (Vec::new(), Vec::new());
        while sent.len() < BATCH
            && requests.len() < SMALL_BYTES
            && let Some(&key) = keys.split_off_first()
        {
            sent.extend(write_restore(cx, key, options, &mut requests).then_some(key));
        }
        target.send(&requests).map_err(|_| broken("writing"))?;
        for key in sent {
            match target.receive().map_err(|_| broken("reading"))? {
                Err(text) => refusal = refusal.or(Some(text)),
                Ok(()) if !options.copies && cx.remove(key, Event::DEL) => {
                    cx.log_as("DEL", |log| _ = log.arg(key.bytes))
                }
                Ok(()) => {}
            }
        }
    }
    Ok(refusal)
}

/// Returns whether the key is still there.
fn write_restore(cx: &mut WriteCtx, key: Key, options: &Options, requests: &mut Vec<u8>) -> bool {
    let (config, now_ms) = (cx.config, cx.now_ms());
    let Some(entry) = cx.peek(key) else { return false };
    let ttl_ms = entry.deadline_ms().map_or(0, |deadline_ms| (deadline_ms - now_ms).max(1)).to_string();
    let arguments = [key.bytes, ttl_ms.as_bytes(), &payload::of_value(entry.value(), config), b"REPLACE"];
    let name = if config.cluster_enabled { "RESTORE-ASKING" } else { "RESTORE" };
    write_request(requests, name, &arguments[..3 + usize::from(options.replaces)]);
    true
}

fn broken(doing: &str) -> CommandError {
    CommandError::text(format_args!("IOERR error or timeout {doing} to target instance"))
}
