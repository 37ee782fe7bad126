//! Publishing on a channel, and PUBSUB.

use super::{Handler, PubSub, command};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::glob_unless_star;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec};
use crate::executor::pubsub::Kind::{self, Channel, Pattern, Shard};
use crate::executor::{Origin, Published, Session};
use crate::resp::Reply;

pub const COMMANDS: &[Command<Handler>] = &[
    command("publish", Exactly(3), |pubsub, session, args, reply| {
        publish(pubsub, session, args, reply, Channel)
    })
    .docs("channel message", "Sends a message to whoever listens to a channel.")
    .flags(&[Flags::FAST, Flags::MAY_REPLICATE]),
    command("spublish", Exactly(3), |pubsub, session, args, reply| {
        publish(pubsub, session, args, reply, Shard)
    })
    .docs("channel message", "Sends a message to whoever listens to a shard channel.")
    .flags(&[Flags::FAST, Flags::MAY_REPLICATE])
    .keys(&[KeySpec::at(1, Access::NOT_KEY)]),
    Command::container(Group::PubSub, "pubsub", "Shows who listens to what."),
    inquiry("pubsub|channels", |pubsub, session, args, reply| names(pubsub, session, args, reply, Channel))
        .docs("[pattern:pattern]", "Lists the channels that have a subscriber."),
    inquiry("pubsub|shardchannels", |pubsub, session, args, reply| {
        names(pubsub, session, args, reply, Shard)
    })
    .docs("[pattern:pattern]", "Lists the shard channels that have a subscriber."),
    inquiry("pubsub|numsub", |pubsub, session, args, reply| audiences(pubsub, session, args, reply, Channel))
        .docs("[channel...]", "Counts each channel's subscribers, leaving patterns out."),
    inquiry("pubsub|shardnumsub", |pubsub, session, args, reply| {
        audiences(pubsub, session, args, reply, Shard)
    })
    .docs("[channel...]", "Counts each shard channel's subscribers."),
    command("pubsub|numpat", Exactly(2), numpat).docs("", "Counts the patterns that have a subscriber."),
];

const fn inquiry(name: &'static str, handler: Handler) -> Command<Handler> {
    command(name, AtLeast(2), handler)
}

fn publish(pubsub: &mut PubSub, session: &mut Session, mut args: Args, reply: Reply, kind: Kind) -> Answer {
    if session.client().origin == Origin::Log {
        return Ok(reply.count(0));
    }
    if !session.config.cluster_enabled {
        session.replicate(args);
    }
    let (channel, message) = (args.bytes()?, args.bytes()?);
    if session.config.cluster_enabled && session.client().origin == Origin::User {
        pubsub.outbox.push(Published {
            is_sharded: kind == Shard,
            channel: channel.into(),
            message: message.into(),
        });
    }
    Ok(reply.count(pubsub.publish(kind, channel, message, session.clients)))
}

fn names(pubsub: &mut PubSub, _: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    let glob = match args.rest() {
        [] => None,
        [pattern] => glob_unless_star(pattern)?,
        _ => return Err(args.bad_subcommand()),
    };
    let all = pubsub.topics.names(kind);
    Ok(reply.bulks(all.filter(|name| glob.iter().all(|glob| glob.matches(name))).collect::<Vec<_>>()))
}

fn audiences(pubsub: &mut PubSub, _: &mut Session, args: Args, reply: Reply, kind: Kind) -> Answer {
    Ok(reply.with(|out| {
        out.array(2 * args.len());
        for name in args.rest() {
            out.bulk(name);
            out.count(pubsub.topics.audience(kind, name).map_or(0, |audience| audience.len()));
        }
    }))
}

fn numpat(pubsub: &mut PubSub, _: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(pubsub.topics.names(Pattern).len()))
}
