//! The commands that set replication up, carry it on, and wait for it.

use super::Replication;
use super::acks::NO_LOCAL_LOG;
use super::failover::Failover;
use super::replicas::{Announced, ZEST_CAPABILITY};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Keyword, Run, outside_cluster};
use crate::config::Primary;
use crate::executor::{Lent, Origin, Session};
use crate::resp::{CommandError, Reply};

type Handler = Lent<Replication>;

pub const COMMANDS: &[Command<Handler>] = &[
    Command::<Handler>::new(Group::Server, "replicaof", Exactly(3), Run::Server(replicaof))
        .docs("<host port:int> | <NO ONE>", "Follows a primary, or stops following one.")
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::NO_ASYNC_LOADING]),
    Command::<Handler>::new(Group::Server, "slaveof", Exactly(3), Run::Server(replicaof))
        .docs("<host port:int> | <NO ONE>", "The older name of REPLICAOF.")
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::NO_ASYNC_LOADING]),
    Command::<Handler>::new(Group::Server, "psync", AtLeast(3), Run::Server(psync))
        .docs(
            "replication-id offset:int",
            "Asks for the stream of changes from an offset on, or else a snapshot.",
        )
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING, Flags::NO_MULTI]),
    Command::<Handler>::new(Group::Server, "sync", Exactly(1), Run::Server(sync))
        .docs("", "Asks for a snapshot and then the stream of changes.")
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING, Flags::NO_MULTI]),
    Command::<Handler>::new(Group::Server, "replconf", AtLeast(1), Run::Server(replconf))
        .docs("[option value]...", "Carries what a replica and its primary tell each other.")
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::ALLOW_BUSY]),
    Command::<Handler>::new(Group::Server, "role", Exactly(1), Run::Server(role))
        .docs("", "Says whether the server is a primary or a replica, and how far it has got.")
        .flags(&[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::FAST])
        .in_categories(&[Categories::ADMIN, Categories::DANGEROUS]),
    Command::<Handler>::new(Group::Server, "failover", AtLeast(1), Run::Server(failover))
        .docs(
            "[TO host port:int [FORCE]] [ABORT] [TIMEOUT milliseconds:int]",
            "Changes places with a replica, losing no write.",
        )
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE]),
    Command::<Handler>::new(Group::Generic, "wait", Exactly(3), Run::Server(wait))
        .docs("replicas:int timeout:int", "Waits until so many replicas have the connection's writes.")
        .flags(&[Flags::BLOCKING])
        .in_categories(&[Categories::CONNECTION]),
    Command::<Handler>::new(Group::Generic, "waitaof", Exactly(4), Run::Server(waitaof))
        .docs(
            "local:int replicas:int timeout:int",
            "Waits until the connection's writes are on so many disks.",
        )
        .flags(&[Flags::BLOCKING])
        .in_categories(&[Categories::CONNECTION]),
];

fn replicaof(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    outside_cluster(session.config, "REPLICAOF not allowed in cluster mode.")?;
    if replication.is_failing_over() {
        return Err(CommandError::Err("REPLICAOF not allowed while failing over."));
    }
    if args.rest().iter().map(|word| word.to_ascii_uppercase()).eq([&b"NO"[..], b"ONE"]) {
        replication.promote(session.clients);
        return Ok(reply.ok());
    }
    if replication.is_serving(session.id) {
        return Err(CommandError::Err("Command is not valid when client is a replica."));
    }
    let primary = address(&mut args, "Invalid master port")?;
    if replication.is_following(&primary) {
        return Ok(reply.status("OK Already connected to specified master"));
    }
    replication.follow(primary, session.clients);
    Ok(reply.ok())
}

fn address(args: &mut Args, bad_port: &'static str) -> Result<Primary, CommandError> {
    Ok(Primary { host: host(args)?, port: args.integer_in(0..=u16::MAX.into(), bad_port)? as u16 })
}

/// It will stand in INFO and in the config file, so it has to be one plain word.
fn host(args: &mut Args) -> Result<String, CommandError> {
    let is_plain = |host: &&str| {
        host.len() <= 255 && host.bytes().all(|byte| byte.is_ascii_graphic() && !b",\"'".contains(&byte))
    };
    args.parsed(
        |text| str::from_utf8(text).ok().filter(is_plain).map(Into::into),
        CommandError::Err("Invalid host"),
    )
}

/// What a replica is sent is no reply, so it goes by way of its output.
fn psync(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let (replication_id, next_byte) = (args.bytes()?, args.integer()?);
    if args.eat("FAILOVER") {
        outside_cluster(session.config, "PSYNC FAILOVER not allowed in cluster mode.")?;
        replication.take_over(replication_id, session.clients)?;
    }
    replication.add_replica(session.id, Some((replication_id, next_byte)), session.clients)?;
    Ok(reply.nothing())
}

fn sync(replication: &mut Replication, session: &mut Session, _: Args, reply: Reply) -> Answer {
    replication.add_replica(session.id, None, session.clients)?;
    Ok(reply.nothing())
}

fn replconf(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::Syntax);
    }
    while let Some(option) = args.keyword() {
        match &*option {
            b"ACK" => {
                let offset = args.count().unwrap_or(0) as u64;
                let fsynced_offset =
                    args.eat("FACK").then(|| args.count().ok()).flatten().map(|offset| offset as u64);
                replication.take_ack(session.id, offset, fsynced_offset, session.clients);
                return Ok(reply.nothing());
            }
            b"GETACK" => {
                replication.acks.is_asked |= session.client().origin() == Origin::Primary;
                return Ok(reply.nothing());
            }
            _ => announce(replication.announced.entry(session.id).or_default(), &option, &mut args)?,
        }
    }
    Ok(reply.ok())
}

fn announce(announced: &mut Announced, option: &Keyword, args: &mut Args) -> Result<(), CommandError> {
    match &**option {
        b"LISTENING-PORT" => announced.port = args.integer_between(0, u16::MAX.into())? as u16,
        b"IP-ADDRESS" => announced.host = Some(host(args)?),
        b"VERSION" => announced.has_version = args.bytes().is_ok(),
        b"RDB-ONLY" => announced.wants_snapshot_only = args.integer_between(0, 1)? == 1,
        b"RDB-FILTER-ONLY" => {
            announced.omits_keys = true;
            announced.omits_functions = match &*Keyword::new(args.bytes()?) {
                b"FUNCTIONS" => false,
                b"" => true,
                _ => return Err(CommandError::Err("Unsupported rdb-filter-only option")),
            };
        }
        b"CAPA" => {
            let capability = args.bytes()?;
            let is = |name: &str| capability.eq_ignore_ascii_case(name.as_bytes());
            announced.takes_marked_snapshot |= is("eof");
            announced.takes_new_id |= is("psync2");
            announced.is_zest |= is(ZEST_CAPABILITY);
        }
        _ => {
            let option = CommandError::excerpt(option.as_sent);
            return Err(CommandError::text(format_args!("ERR Unrecognized REPLCONF option: {option}")));
        }
    }
    Ok(())
}

fn role(replication: &mut Replication, _: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.with(|out| replication.write_role(out)))
}

fn failover(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    outside_cluster(
        session.config,
        "FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.",
    )?;
    if args.len() == 1 && args.eat("ABORT") {
        if !replication.is_failing_over() {
            return Err(CommandError::Err("No failover in progress."));
        }
        replication.abort_failover("FAILOVER ABORT", session.clients);
        return Ok(reply.ok());
    }
    let mut failover = Failover { target: None, deadline_ms: None, is_forced: false };
    while let Some(word) = args.keyword() {
        match &*word {
            b"TO" if failover.target.is_none() => {
                failover.target = Some(address(&mut args, "value is not an integer or out of range")?);
            }
            b"TIMEOUT" if failover.deadline_ms.is_none() => match args.integer()? {
                ..=0 => return Err(CommandError::Err("FAILOVER timeout must be greater than 0")),
                timeout_ms => failover.deadline_ms = Some(session.time.deadline_ms(timeout_ms)),
            },
            b"FORCE" if !failover.is_forced => failover.is_forced = true,
            _ => return Err(CommandError::Syntax),
        }
    }
    replication.start_failover(failover)?;
    Ok(reply.ok())
}

fn wait(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    if replication.is_replica() {
        return Err(CommandError::Err(
            "WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is \
             configured to be writable (which is not the default) writes to replicas are just local and are not \
             propagated.",
        ));
    }
    let (replicas, timeout_ms) = (args.integer()?, args.timeout_in_ms()?);
    Ok(reply.with(|out| replication.await_acks(session, replicas, None, timeout_ms).write(out)))
}

fn waitaof(replication: &mut Replication, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let needs_local = args.integer_between(0, 1)? == 1;
    let (replicas, timeout_ms) = (args.count()? as i64, args.timeout_in_ms()?);
    if replication.is_replica() {
        return Err(CommandError::Err(
            "WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just \
             local and are not propagated.",
        ));
    }
    if needs_local && !session.config.appendonly {
        return Err(NO_LOCAL_LOG);
    }
    Ok(reply.with(|out| replication.await_acks(session, replicas, Some(needs_local), timeout_ms).write(out)))
}
