//! Publishing on a channel, and PUBSUB.

use super::command;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::scan::glob_unless_star;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::executor::pubsub::Kind::{self, Channel, Pattern, Shard};
use crate::executor::{Origin, Session};
use crate::resp::Reply;

pub const COMMANDS: &[Command] = &[
    command(
        "publish",
        Exactly(3),
        Run::Server(|session, args, reply| publish(session, args, reply, Channel)),
    )
    .docs("channel message", "Sends a message to whoever listens to a channel.")
    .flags(&[Flags::FAST, Flags::MAY_REPLICATE]),
    command("spublish", Exactly(3), Run::Server(|session, args, reply| publish(session, args, reply, Shard)))
        .docs("channel message", "Sends a message to whoever listens to a shard channel.")
        .flags(&[Flags::FAST, Flags::MAY_REPLICATE])
        .keys(&[KeySpec::at(1, Access::NOT_KEY)]),
    Command::container(Group::PubSub, "pubsub", "Shows who listens to what."),
    inquiry("pubsub|channels", Run::Server(|session, args, reply| names(session, args, reply, Channel)))
        .docs("[pattern:pattern]", "Lists the channels that have a subscriber."),
    inquiry("pubsub|shardchannels", Run::Server(|session, args, reply| names(session, args, reply, Shard)))
        .docs("[pattern:pattern]", "Lists the shard channels that have a subscriber."),
    inquiry("pubsub|numsub", Run::Server(|session, args, reply| audiences(session, args, reply, Channel)))
        .docs("[channel...]", "Counts each channel's subscribers, leaving patterns out."),
    inquiry("pubsub|shardnumsub", Run::Server(|session, args, reply| audiences(session, args, reply, Shard)))
        .docs("[channel...]", "Counts each shard channel's subscribers."),
    command("pubsub|numpat", Exactly(2), Run::Server(numpat))
        .docs("", "Counts the patterns that have a subscriber."),
];

const fn inquiry(name: &'static str, run: Run) -> Command {
    command(name, AtLeast(2), run)
}

fn publish(session: &mut Session, mut args: Args, reply: Reply, kind: Kind) -> Answer {
    let (db, origin) = (session.client().db, session.client().origin);
    if origin == Origin::Log {
        return Ok(reply.count(0));
    }
    session.keyspace.effects.replicate(db, args.name, args.rest());
    Ok(reply.count(session.publish(kind, args.bytes()?, args.bytes()?)))
}

fn names(session: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    let glob = match args.rest() {
        [] => None,
        [pattern] => glob_unless_star(pattern),
        _ => return Err(args.bad_subcommand()),
    };
    let all = session.pubsub.topics.names(kind);
    Ok(reply.bulks(all.filter(|name| glob.iter().all(|glob| glob.matches(name))).collect::<Vec<_>>()))
}

fn audiences(session: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    Ok(reply.with(|out| {
        out.array(2 * args.len());
        for name in args.rest() {
            out.bulk(name);
            out.count(session.pubsub.topics.audience(kind, name).map_or(0, |audience| audience.len()));
        }
    }))
}

fn numpat(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(session.pubsub.topics.names(Pattern).len()))
}
