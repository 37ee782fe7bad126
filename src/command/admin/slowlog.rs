//! SLOWLOG: reading the most recent slow commands.

use super::{Handler, at_most};
use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::Session;
use crate::resp::Reply;

pub const COMMANDS: &[Command] = &[
    Command::container(Group::Server, "slowlog", "Shows the commands that passed slowlog-log-slower-than."),
    slowlog("slowlog|get", AtLeast(2), get)
        .docs("[count:int]", "Returns the newest entries: 10 by default, all for -1."),
    slowlog("slowlog|len", Exactly(2), len).docs("", "Counts the entries."),
    slowlog("slowlog|reset", Exactly(2), reset).docs("", "Drops the entries."),
];

const fn slowlog(name: &'static str, arity: Arity, handler: Handler) -> Command {
    Command::new(Group::Server, name, arity, Run::Server(handler)).flags(&[
        Flags::ADMIN,
        Flags::LOADING,
        Flags::STALE,
    ])
}

fn get(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    at_most(1, args)?;
    let count = if args.is_empty() {
        10
    } else {
        args.integer_in(-1.., "count should be greater than or equal to -1")?
    };
    let entries = session.stats.slowlog.entries.iter().take(count.try_into().unwrap_or(usize::MAX));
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

fn len(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(session.stats.slowlog.entries.len()))
}

fn reset(session: &mut Session, _: Args, reply: Reply) -> Answer {
    session.stats.slowlog.entries.clear();
    Ok(reply.ok())
}
