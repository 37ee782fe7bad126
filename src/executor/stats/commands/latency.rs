//! LATENCY: the stalls that passed `latency-monitor-threshold`, and each command's histogram.

use std::collections::BTreeSet;

use hdrhistogram::Histogram;

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::executor::handler::OnStats;
use crate::executor::stats::{Stalls, Stats};
use crate::resp::{Aggregate, CommandError, Reply, Writer};

pub const COMMANDS: &[Command<OnStats>] = &[
    Command::container(Group::Server, "latency", "Shows what has held the server up."),
    Command::<OnStats>::admin(Group::Server, "latency|latest", Exactly(2), latest)
        .docs("", "Returns the last and the worst stall of each event."),
    Command::<OnStats>::admin(Group::Server, "latency|history", Exactly(3), history)
        .docs("event", "Returns an event's recent stalls."),
    Command::<OnStats>::admin(Group::Server, "latency|graph", Exactly(3), graph)
        .docs("event", "Draws an event's recent stalls."),
    Command::<OnStats>::admin(Group::Server, "latency|doctor", Exactly(2), doctor)
        .docs("", "Explains the recent stalls in words."),
    Command::<OnStats>::admin(Group::Server, "latency|reset", AtLeast(2), reset)
        .docs("[event]...", "Forgets the stalls of some events, or of all."),
    Command::<OnStats>::admin(Group::Server, "latency|histogram", AtLeast(2), histogram)
        .docs("[command]...", "Returns how many calls took up to each power of two microseconds."),
];

const GRAPH_ROWS: u64 = 4;

fn stalls<'a>(stats: &'a Stats, event: &[u8]) -> Option<&'a Stalls> {
    stats.latency.events.get(str::from_utf8(event).ok()?)
}

fn latest(stats: &mut Stats, _: Args, reply: Reply) -> Answer {
    let events = &stats.latency.events;
    Ok(reply.with(|out| {
        out.array(events.len());
        for (event, stalls) in events {
            let (second, took_ms) = stalls.samples.back().copied().unwrap_or_default();
            out.array(4);
            out.text(event);
            [second, took_ms, stalls.worst_ms].into_iter().for_each(|number| out.integer(number as i64));
        }
    }))
}

fn history(stats: &mut Stats, mut args: Args, reply: Reply) -> Answer {
    let samples = stalls(stats, args.bytes()?).into_iter().flat_map(|stalls| &stalls.samples);
    Ok(reply.with(|out| {
        out.array(samples.clone().count());
        for &(second, took_ms) in samples {
            out.array(2);
            out.integer(second as i64);
            out.integer(took_ms as i64);
        }
    }))
}

fn graph(stats: &mut Stats, mut args: Args, reply: Reply) -> Answer {
    let event = args.bytes()?;
    let stalls = stalls(stats, event)
        .ok_or_else(|| CommandError::quoting("No samples available for event", event, ""))?;
    let times_ms = || stalls.samples.iter().map(|&(_, took_ms)| took_ms);
    let (high, low) = (times_ms().max().unwrap_or(0), times_ms().min().unwrap_or(0));
    let mut text = format!(
        "{} - high {high} ms, low {low} ms (all time high {} ms)\n",
        event.escape_ascii(),
        stalls.worst_ms
    );
    for row in (0..GRAPH_ROWS).rev() {
        text.extend(times_ms().map(|took_ms| if took_ms * GRAPH_ROWS > high * row { '#' } else { ' ' }));
        text.push('\n');
    }
    Ok(reply.verbatim(text.as_bytes()))
}

fn doctor(stats: &mut Stats, _: Args, reply: Reply) -> Answer {
    let diagnose = |(event, stalls): (&&str, &Stalls)| {
        let count = stalls.samples.len() as u64;
        let mean_ms = stalls.samples.iter().map(|&(_, took_ms)| took_ms).sum::<u64>() / count.max(1);
        let advice = if event.ends_with("command") { " SLOWLOG GET names the commands." } else { "" };
        format!(
            "{event}: {count} stalls of {mean_ms} ms on average, the worst {} ms.{advice}\n",
            stalls.worst_ms
        )
    };
    let text = match (&stats.latency.events, stats.config.latency_monitor_threshold) {
        (events, _) if !events.is_empty() => events.iter().map(diagnose).collect(),
        (_, 0) => {
            "Stalls are not being recorded. Use CONFIG SET latency-monitor-threshold <milliseconds>.\n".into()
        }
        (_, threshold_ms) => format!("Nothing has held the server up for {threshold_ms} ms.\n"),
    };
    Ok(reply.verbatim(text.as_bytes()))
}

fn reset(stats: &mut Stats, args: Args, reply: Reply) -> Answer {
    let is_named = |event: &&str, _: &mut Stalls| args.is_empty() || args.rest().contains(&event.as_bytes());
    Ok(reply.count(stats.latency.events.extract_if(.., is_named).count()))
}

fn histogram(stats: &mut Stats, args: Args, reply: Reply) -> Answer {
    let named = args.rest().iter().filter_map(|name| stats.table.named(name));
    let ids: BTreeSet<_> = named.flat_map(|it| it.subcommands.iter().chain([it])).map(|it| it.id).collect();
    let wanted = stats.table.iter().filter(|command| args.is_empty() || ids.contains(&command.id));
    let calls = &stats.calls;
    let timed: Vec<_> = wanted.filter_map(|it| Some((it, calls.of(it.id).histogram.as_ref()?))).collect();
    Ok(reply.with(|out| {
        out.map(timed.len());
        for (command, histogram) in timed {
            out.text(command.name);
            write_histogram(histogram, out);
        }
    }))
}

fn write_histogram(histogram: &Histogram<u64>, out: &mut Writer) {
    out.map(2);
    out.text("calls");
    out.integer(histogram.len() as i64);
    out.text("histogram_usec");
    out.counted(Aggregate::Map, |out| {
        let (mut calls_so_far, mut buckets) = (0, 0);
        for bucket in histogram.iter_log(1024, 2.0).filter(|bucket| bucket.count_since_last_iteration() > 0) {
            calls_so_far += bucket.count_since_last_iteration();
            buckets += 1;
            out.integer((bucket.value_iterated_to() / 1000) as i64);
            out.integer(calls_so_far as i64);
        }
        buckets
    });
}
