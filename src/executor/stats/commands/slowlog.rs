//! SLOWLOG, and COMMANDLOG as Valkey calls it: reading the most recent slow commands.

use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::handler::OnStats;
use crate::executor::stats::Stats;
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnStats>] = &[
    Command::container(Group::Server, "slowlog", "Shows the commands that passed slowlog-log-slower-than."),
    slowlog("slowlog|get", AtLeast(2), get)
        .docs("[count:int]", "Returns the newest entries: 10 by default, all for -1."),
    slowlog("slowlog|len", Exactly(2), len).docs("", "Counts the entries."),
    slowlog("slowlog|reset", Exactly(2), reset).docs("", "Drops the entries."),
    Command::container(Group::Server, "commandlog", "Is SLOWLOG, under Valkey's name."),
    slowlog("commandlog|get", Exactly(4), |stats, args, reply| get(stats, without_kind(args)?, reply))
        .docs("count:int SLOW", "Returns the newest entries, or all for -1."),
    slowlog("commandlog|len", Exactly(3), |stats, args, reply| len(stats, without_kind(args)?, reply))
        .docs("SLOW", "Counts the entries."),
    slowlog("commandlog|reset", Exactly(3), |stats, args, reply| reset(stats, without_kind(args)?, reply))
        .docs("SLOW", "Drops the entries."),
];

const fn slowlog(name: &'static str, arity: Arity, handler: OnStats) -> Command<OnStats> {
    Command::new(Group::Server, name, arity, Run::Server(handler)).flags(&[
        Flags::ADMIN,
        Flags::LOADING,
        Flags::STALE,
    ])
}

fn without_kind(args: Args) -> Result<Args, CommandError> {
    match args.argv() {
        [argv @ .., kind] if kind.eq_ignore_ascii_case(b"slow") => {
            let mut rest = Args::new(args.name, argv);
            rest.seek(2);
            Ok(rest)
        }
        _ => Err(CommandError::Err("type should be slow: Zest keeps no log of large requests or replies")),
    }
}

fn get(stats: &mut Stats, mut args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    let count = if args.is_empty() {
        10
    } else {
        args.integer_in(-1.., "count should be greater than or equal to -1")?
    };
    let entries = stats.slowlog.entries.iter().take(count.try_into().unwrap_or(usize::MAX));
    Ok(reply.with(|out| {
        out.array(entries.len());
        for entry in entries {
            out.array(6);
            [entry.id, entry.unix_seconds, entry.took_us]
                .into_iter()
                .for_each(|number| out.integer(number as i64));
            out.bulks(&entry.words);
            out.text(&entry.source);
            out.bulk(&entry.client_name);
        }
    }))
}

fn len(stats: &mut Stats, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(stats.slowlog.entries.len()))
}

fn reset(stats: &mut Stats, _: Args, reply: Reply) -> Answer {
    stats.slowlog.entries.clear();
    Ok(reply.ok())
}
