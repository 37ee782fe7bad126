//! Moving whole slots: what an operator asks, and what the two nodes tell each other.

use super::{Context, Field, Handler, Sender, change, refusal, text, write_map};
use crate::cluster::member::Id;
use crate::cluster::migration::{CAPABILITY, Outcome, Task};
use crate::cluster::{Action, Cluster};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command};
use crate::executor::Closing;
use crate::resp::{CommandError, Reply, Writer};

pub const COMMANDS: &[Command<Handler>] = &[
    change("cluster|migration", AtLeast(4), migration).docs(
        "<IMPORT <first:int last:int>...> | <STATUS <<ID task> | ALL>> | <CANCEL <<ID task> | ALL>>",
        "Moves ranges of slots to this node, or shows or cancels such moves.",
    ),
    change("cluster|syncslots", AtLeast(3), syncslots)
        .docs("step [argument]...", "Carries what two nodes tell each other as slots move."),
];

const UNKNOWN: CommandError = CommandError::Err("unknown argument");

fn migration(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    match args.keyword().as_deref().unwrap_or_default() {
        b"IMPORT" => Ok(reply.bulk(cluster.add_import(args.slot_ranges()?).map_err(refusal)?.bytes())),
        b"STATUS" => {
            let (is_named, migrations) = (named_tasks(args)?, &cluster.migrations);
            let tasks: Vec<_> =
                migrations.task.iter().chain(&migrations.ended).filter(|it| is_named(it)).collect();
            Ok(reply.with(|out| {
                out.array(tasks.len());
                tasks.into_iter().for_each(|task| write_task(cluster, task, out));
            }))
        }
        b"CANCEL" => {
            let is_named = cluster.migrations.task.as_ref().is_some_and(named_tasks(args)?);
            Ok(reply.flag(is_named && cluster.cancel_migration("user request")))
        }
        _ => Err(UNKNOWN),
    }
}

fn named_tasks(mut args: Args) -> Result<impl Fn(&Task) -> bool + use<>, CommandError> {
    let id = match (args.keyword().as_deref().unwrap_or_default(), args.rest()) {
        (b"ID", [id]) => Some(Id::parse(id)),
        (b"ALL", []) => None,
        (b"ID" | b"ALL", _) | (_, [_, _, ..]) => return Err(CommandError::Arity(args.name)),
        _ => return Err(UNKNOWN),
    };
    Ok(move |task: &Task| id.is_none_or(|id| id == Some(task.id)))
}

fn write_task(cluster: &Cluster, task: &Task, out: &mut Writer) {
    let time = |ms: Option<i64>| Field::Number(ms.map_or(-1, |_| cluster.to_unix_ms(ms)));
    let is_over = matches!(task.outcome, Some(Outcome::Cancelled | Outcome::Completed));
    let fields = [
        ("id", text(task.id)),
        ("slots", text(&task.slots)),
        ("source", text(task.source)),
        ("dest", text(task.target)),
        ("operation", text(task.operation())),
        ("state", text(cluster.migrations.state_of(task))),
        ("last_error", text(&task.error)),
        ("retries", Field::Number(task.retries as i64)),
        ("create_time", time(Some(task.created_ms))),
        ("start_time", time(task.started_ms)),
        ("end_time", time(is_over.then_some(task.ended_ms))),
        ("write_pause_ms", Field::Number(task.pause_ms)),
    ];
    write_map(out, fields.map(|(name, field)| (name, Some(field))));
}

fn syncslots(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let allowed = match cx.sender {
        Sender::Primary => {
            take_primarys_task(cluster, args);
            return Ok(reply.ok());
        }
        Sender::Node if !cluster.is_replica() => None,
        Sender::Node => Some("master"),
        Sender::User => Some("internal clients"),
    };
    if let Some(allowed) = allowed {
        cluster.actions.push(Action::Disconnect(cx.client, Closing::AfterReply));
        return Err(refusal(format_args!("CLUSTER SYNCSLOTS subcommands are only allowed for {allowed}")));
    }
    let task = |args: &mut Args| args.parsed(Id::parse, CommandError::Err("Invalid task id"));
    match (args.keyword().as_deref().unwrap_or_default(), args.len()) {
        (b"CONF", 2..) => take_offer(cluster, cx, args).map(|()| reply.ok()),
        (b"SYNC", 3..) => {
            cluster.start_export(cx.client, task(&mut args)?, args.slot_ranges()?).map_err(refusal)?;
            Ok(reply.status("RDBCHANNELSYNCSLOTS"))
        }
        (b"RDBCHANNEL", 1) => {
            cluster.accept_snapshot_connection(cx.client, task(&mut args)?).map_err(refusal)?;
            Ok(reply.nothing())
        }
        (b"ACK", 2) => {
            let (_state, offset, now_ms) = (args.bytes()?, args.count()? as u64, cluster.now_ms());
            cluster
                .migrations
                .export
                .iter_mut()
                .for_each(|export| export.take_ack(cx.client, offset, now_ms));
            Ok(reply.nothing())
        }
        (b"FAIL", 1) => Ok(reply.nothing()),
        _ => Err(CommandError::Syntax),
    }
}

fn take_offer(cluster: &mut Cluster, cx: Context, mut args: Args) -> Result<(), CommandError> {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::Arity(args.name));
    }
    let mut offer = cluster.migrations.offers.get(&cx.client).copied().unwrap_or_default();
    while let Some(option) = args.keyword() {
        match &*option {
            b"NODE-ID" => offer.node = Some(cluster.named(&mut args, "Node not found in cluster:")?.id),
            b"CAPA" => offer.is_zest |= args.bytes()? == CAPABILITY.as_bytes(),
            _ => {
                return Err(refusal(format_args!(
                    "Unknown option {}",
                    CommandError::excerpt(option.as_sent)
                )));
            }
        }
    }
    cluster.migrations.offers.insert(cx.client, offer);
    Ok(())
}

/// `CONF ASM-TASK id:source:target:operation:state:slots`. Anything else is passed over, lest it end the link.
fn take_primarys_task(cluster: &mut Cluster, mut args: Args) -> Option<()> {
    let task = args.peek().filter(|_| args.eat("CONF") && args.eat("ASM-TASK")).and(args.peek())?;
    let [_, _, _, operation, state, ranges, ..] = task.split(|&byte| byte == b':').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let words = Vec::from_iter([&b""[..]].into_iter().chain(ranges.split(|byte| b" -".contains(byte))));
    cluster.migrations.trim.inherit(Args::new(args.name, &words).slot_ranges().ok()?, operation, state);
    Some(())
}
