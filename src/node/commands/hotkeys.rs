//! HOTKEYS: finding the keys that cost the most.

use super::Handler;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Arity, Command, Flags, Group, Report, Run};
use crate::executor::{Call, Hotkeys, Moment, Tally};
use crate::keyspace::{SLOTS, Slots};
use crate::node::Node;
use crate::resp::{CommandError, Reply, Writer};

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Server, "hotkeys", "Finds the keys that take the most time or traffic."),
    command("hotkeys|start", AtLeast(2), start).docs(
        "METRICS count:int [CPU] [NET] [COUNT keys:int] [DURATION seconds:int] [SAMPLE ratio:int] \
         [SLOTS count:int slot:int...]",
        "Starts tracking keys, in place of the last results.",
    ),
    command("hotkeys|stop", Exactly(2), stop).docs("", "Stops tracking."),
    command("hotkeys|get", Exactly(2), get).docs("", "Returns the results so far."),
    command("hotkeys|reset", Exactly(2), reset).docs("", "Drops the results."),
];

impl Node {
    fn moment(&self) -> Moment {
        Moment {
            unix_ms: self.time.unix_ms(),
            monotonic_ms: self.time.monotonic_ms(),
            cpu: self.platform.cpu_time(),
        }
    }

    fn own_slots(&self) -> Slots {
        Slots::all().without(self.keyspace().foreign_slots.as_ref().unwrap_or(&Slots::default()))
    }

    fn running_hotkeys(&self) -> Option<&Hotkeys> {
        self.executor.stats().hotkeys().filter(|hotkeys| hotkeys.end.is_none())
    }

    fn stop_hotkeys(&mut self) {
        let now = self.moment();
        self.executor
            .stats_mut()
            .edit_hotkeys(|hotkeys| hotkeys.iter_mut().for_each(|it| it.end = Some(now)));
    }

    pub(in crate::node) fn stop_hotkeys_if_due(&mut self) {
        let deadline_ms = self.running_hotkeys().and_then(|hotkeys| hotkeys.deadline_ms);
        if deadline_ms.is_some_and(|deadline_ms| deadline_ms <= self.time.monotonic_ms()) {
            self.stop_hotkeys();
        }
    }
}

pub fn report(node: &mut Node, report: &mut Report) {
    if let Some(hotkeys) = node.executor.stats().hotkeys() {
        report.flag("hotkeys-tracking-active", hotkeys.end.is_none());
    }
}

const fn command(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    Command::new(Group::Server, name, arity, Run::Server(handler)).flags(&[Flags::ADMIN, Flags::NOSCRIPT])
}

fn start(node: &mut Node, _: Call, mut args: Args, reply: Reply) -> Answer {
    if node.running_hotkeys().is_some() {
        return Err(CommandError::Err("hotkey tracking session already in progress"));
    }
    let mut hotkeys = Hotkeys::new(node.moment());
    parse_metrics(&mut args, &mut hotkeys)?;
    while let Some(option) = args.keyword() {
        match &*option {
            b"COUNT" => hotkeys.count = args.integer_in(1..=64, "COUNT must be between 1 and 64")? as usize,
            b"DURATION" => {
                let seconds = args.integer_in(1..=1_000_000, "DURATION must be between 1 and 1000000")?;
                hotkeys.deadline_ms = Some(node.time.deadline_ms(1000 * seconds));
            }
            b"SAMPLE" => {
                hotkeys.sample =
                    args.integer_in(1..=i32::MAX.into(), "SAMPLE ratio must be positive")? as u32;
            }
            b"SLOTS" if !node.config.cluster_enabled => {
                return Err(CommandError::Err("SLOTS parameter cannot be used in non-cluster mode"));
            }
            b"SLOTS" if hotkeys.slots.is_some() => {
                return Err(CommandError::Err("SLOTS parameter already specified"));
            }
            b"SLOTS" => hotkeys.slots = Some(parse_slots(&mut args, &node.own_slots())?),
            _ => return Err(CommandError::Syntax),
        }
    }
    node.executor.stats_mut().edit_hotkeys(|old| *old = Some(hotkeys.into()));
    Ok(reply.ok())
}

fn parse_slots(args: &mut Args, own: &Slots) -> Result<Slots, CommandError> {
    let count = args.integer_in(1..=SLOTS as i64, "SLOTS count must be between 1 and 16384")? as usize;
    if args.len() < count {
        return Err(CommandError::Err("not enough slot numbers provided"));
    }
    let mut slots = Slots::default();
    for _ in 0..count {
        match args.slot()? {
            slot if !own.contains(slot) => {
                return Err(CommandError::text(format_args!("ERR slot {slot} not handled by this node")));
            }
            slot if !slots.insert(slot) => return Err(CommandError::Err("duplicate slot number")),
            _ => {}
        }
    }
    Ok(slots)
}

/// An unknown metric is passed over, as it may be a later version's.
fn parse_metrics(args: &mut Args, hotkeys: &mut Hotkeys) -> Result<(), CommandError> {
    if !args.eat("METRICS") {
        return Err(CommandError::Err("METRICS parameter is required"));
    }
    let count = args.integer_in(1..=2, "METRICS count must be > 0 and <= 2")? as usize;
    let too_few = CommandError::Err("METRICS count does not match number of metric types provided");
    let names = args.take(count).map_err(|_| too_few)?;
    for (metric, tally) in [("CPU", &mut hotkeys.by_ns), ("NET", &mut hotkeys.by_bytes)] {
        match names.iter().filter(|name| name.eq_ignore_ascii_case(metric.as_bytes())).count() {
            0 => {}
            1 => *tally = Some(Tally::default()),
            _ => {
                return Err(CommandError::text(format_args!("ERR METRICS {metric} defined more than once!")));
            }
        }
    }
    if hotkeys.by_ns.is_none() && hotkeys.by_bytes.is_none() {
        return Err(CommandError::Err("METRICS no valid metrics passed. Supported: CPU|NET"));
    }
    Ok(())
}

fn stop(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    if node.running_hotkeys().is_none() {
        return Ok(reply.null());
    }
    node.stop_hotkeys();
    Ok(reply.ok())
}

fn reset(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    if node.running_hotkeys().is_some() {
        return Err(CommandError::Err("hotkey tracking session in progress, stop tracking first"));
    }
    node.executor.stats_mut().edit_hotkeys(|hotkeys| *hotkeys = None);
    Ok(reply.ok())
}

fn get(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    let Some(hotkeys) = node.executor.stats().hotkeys() else { return Ok(reply.null()) };
    let (start, end) = (hotkeys.start, hotkeys.end.unwrap_or_else(|| node.moment()));
    let [system_ms, user_ms] =
        [0, 1].map(|mode| end.cpu[mode].saturating_sub(start.cpu[mode]).as_millis() as i64);
    let has_slots = hotkeys.slots.is_some();
    let costs = [
        (has_slots && hotkeys.sample > 1, "sampled-commands-selected-slots", hotkeys.sampled),
        (has_slots, "all-commands-selected-slots", hotkeys.selected),
        (true, "all-commands-all-slots", hotkeys.all),
    ];
    let costs = costs.iter().filter(|(is_shown, ..)| *is_shown);
    let times = costs.clone().map(|(_, name, cost)| (format!("{name}-us"), cost.time.as_micros() as i64));
    let costs: Vec<_> = times
        .chain(costs.map(|(_, name, cost)| (format!("net-bytes-{name}"), cost.bytes() as i64)))
        .collect();
    let ranges = hotkeys.slots.clone().unwrap_or_else(|| node.own_slots()).ranges();
    let mut totals = vec![
        ("collection-start-time-unix-ms", start.unix_ms),
        ("collection-duration-ms", end.monotonic_ms - start.monotonic_ms),
    ];
    let mut rankings = Vec::new();
    if let Some(tally) = &hotkeys.by_ns {
        totals.extend([("total-cpu-time-user-ms", user_ms), ("total-cpu-time-sys-ms", system_ms)]);
        rankings.push(("by-cpu-time-us", tally, 1000));
    }
    if let Some(tally) = &hotkeys.by_bytes {
        totals.push(("total-net-bytes", hotkeys.tallied_bytes as i64));
        rankings.push(("by-net-bytes", tally, 1));
    }
    let state = [("tracking-active", hotkeys.end.is_none().into()), ("sample-ratio", hotkeys.sample.into())];
    Ok(reply.with(|out| {
        out.array(1);
        out.map(state.len() + 1 + costs.len() + totals.len() + rankings.len());
        write_numbers(out, &state);
        out.text("selected-slots");
        out.array(ranges.len());
        for range in ranges {
            let bounds = &[*range.start(), *range.end()][..range.len().min(2)];
            out.array(bounds.len());
            bounds.iter().for_each(|&slot| out.count(slot.into()));
        }
        write_numbers(out, &costs);
        write_numbers(out, &totals);
        for (name, tally, unit) in rankings {
            let keys = tally.heaviest(hotkeys.count).into_iter();
            let keys: Vec<_> = keys.map(|(key, weight)| (key, weight.div_ceil(unit) as i64)).collect();
            out.text(name);
            out.array(2 * keys.len());
            write_numbers(out, &keys);
        }
    }))
}

fn write_numbers(out: &mut Writer, numbers: &[(impl AsRef<[u8]>, i64)]) {
    for (name, number) in numbers {
        out.bulk(name.as_ref());
        out.integer(*number);
    }
}
