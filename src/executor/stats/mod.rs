//! What the executor counts and records of commands, for INFO, SLOWLOG and LATENCY.

mod calls;
mod commands;
mod cost;
mod errors;
mod hotkeys;
mod latency;
mod redacted;
mod slowlog;
#[cfg(test)]
mod tests;
mod traffic;

use std::rc::Rc;
use std::time::Duration;

pub use calls::Timer;
use calls::{Calls, Pace, SlowCalls};
pub use commands::COMMANDS;
pub use cost::Cost;
use errors::Errors;
pub use hotkeys::{Hotkeys, Moment, Tally};
use latency::{Latency, Stalls};
pub use redacted::Redacted;
use slowlog::Slowlog;
pub use traffic::Traffic;
use traffic::{Rates, Rounds, Sweeps};

use super::client::{Client, Origin};
use super::dispatch::Call;
use super::slot_of_request;
use crate::command::{Command, Flags, Report, Table};
use crate::config::{Config, SlotStats};
use crate::keyspace::SLOTS;
use crate::time::Time;

pub struct Stats {
    config: Rc<Config>,
    time: Rc<Time>,
    table: Table,
    pub calls: Calls,
    pub errors: Errors,
    rates: Rates,
    slowlog: Slowlog,
    latency: Latency,
    hotkeys: Option<Box<Hotkeys>>,
    /// By slot, or empty unless `cluster-slot-stats-enabled` asks for them.
    pub slot_costs: Vec<Cost>,
    rounds: Rounds,
    pub sweeps: Sweeps,
}

impl Stats {
    pub fn new(config: Rc<Config>, time: Rc<Time>, table: Table) -> Self {
        let (calls, (errors, rates, slowlog, latency, hotkeys, slot_costs, rounds, sweeps)) =
            (Calls::new(table.len(), Rc::clone(&time)), Default::default());
        let mut stats = Self {
            config,
            time,
            table,
            calls,
            errors,
            rates,
            slowlog,
            latency,
            hotkeys,
            slot_costs,
            rounds,
            sweeps,
        };
        stats.choose_calls_to_report();
        stats
    }

    pub fn reconfigure(&mut self, config: Rc<Config>) {
        self.config = config;
        self.choose_calls_to_report();
    }

    fn choose_calls_to_report(&mut self) {
        let counts_slots = self.config.cluster_enabled
            && self.config.cluster_slot_stats_enabled.intersects(SlotStats::CPU | SlotStats::NET);
        self.slot_costs.resize(if counts_slots { SLOTS } else { 0 }, Cost::default());
        self.calls
            .report_every_call(counts_slots || self.hotkeys().is_some_and(|hotkeys| hotkeys.end.is_none()));
    }

    #[inline(always)]
    pub fn begin(&mut self, Call { command, caller, .. }: Call, argv: &[&[u8]]) -> Timer {
        // A value comes right after the key, or last.
        let last = argv.len() - 1;
        let is_small = last < 6 && argv[last.min(2)].len() + argv[last].len() < 4096;
        let pace = if is_small && command.flags.intersects(Flags::FAST | Flags::LIGHT) {
            Pace::Light
        } else if caller.is_script() || command.flags.contains(Flags::BLOCKING) {
            Pace::Unknown
        } else {
            Pace::Prompt
        };
        self.calls.begin(command.id, pace, &self.config)
    }

    /// Counts the call, and returns its time if that is for `record`.
    #[inline(always)]
    pub fn end(&mut self, timer: Timer, reply_bytes: usize) -> Option<Duration> {
        self.calls.end(timer, reply_bytes, &self.config)
    }

    /// Counts a blocked command that timed out or was unblocked.
    pub fn count_unserved(&mut self, command: &Command, has_failed: bool) {
        let timer = self.calls.begin(command.id, Pace::Unknown, &self.config);
        self.end(timer, 0);
        if has_failed {
            self.calls.fail(command.id);
        }
    }

    /// Enters a call in HOTKEYS and SLOT-STATS if those are on, and in SLOWLOG and LATENCY as their thresholds say.
    #[cold]
    pub fn record(
        &mut self,
        client: &Client,
        call @ Call { command, .. }: Call,
        argv: &[&[u8]],
        took: Duration,
        reply_bytes: usize,
    ) {
        if client.origin == Origin::Log {
            return;
        }
        let reply_bytes = if client.origin == Origin::User { reply_bytes } else { 0 };
        if let Some(cost) = Cost::of(call, argv, took, reply_bytes) {
            let slot = slot_of_request(command, argv);
            self.hotkeys.iter_mut().for_each(|hotkeys| hotkeys.record(command, argv, slot, cost));
            slot.and_then(|slot| self.slot_costs.get_mut(usize::from(slot)))
                .into_iter()
                .for_each(|it| it.add(cost));
        }
        self.record_latency(
            if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" },
            took,
        );
        let is_slow = took.as_micros() as u64 >= self.config.slowlog_log_slower_than.cast_unsigned();
        if is_slow && !command.flags.contains(Flags::SKIP_SLOWLOG) {
            self.calls.count_slow(command.id, took);
            self.slowlog.record(
                &Redacted::new(client, command, argv, self.time.unix_us()),
                took,
                &self.config,
            );
        }
    }

    pub fn record_latency(&mut self, event: &'static str, took: Duration) {
        self.latency.record(event, took, self.time.unix_ms() as u64, &self.config);
    }

    pub fn hotkeys(&self) -> Option<&Hotkeys> {
        self.hotkeys.as_deref()
    }

    pub fn edit_hotkeys(&mut self, edit: impl FnOnce(&mut Option<Box<Hotkeys>>)) {
        edit(&mut self.hotkeys);
        self.choose_calls_to_report();
    }

    #[inline]
    pub fn count_round(&mut self, took: Duration) {
        self.rounds.count += 1;
        self.rounds.time += took;
    }

    pub fn tick(&mut self, traffic: &Traffic) {
        self.rates.sample(self.time.monotonic_ms() as u64, self.calls.total(), &self.rounds, traffic);
    }

    /// SLOWLOG and LATENCY have resets of their own.
    pub fn reset(&mut self) {
        (self.rates, self.errors, self.rounds, self.sweeps) = Default::default();
        self.slot_costs.fill(Cost::default());
        self.calls.reset();
    }

    pub fn report_totals(&self, report: &mut Report) {
        report.field("total_commands_processed", self.calls.total());
        report.field("total_error_replies", self.errors.total);
        report.field("instantaneous_ops_per_sec", self.rates.commands as u64);
        report.field("instantaneous_input_kbps", format_args!("{:.2}", self.rates.input_bytes / 1024.0));
        report.field("instantaneous_output_kbps", format_args!("{:.2}", self.rates.output_bytes / 1024.0));
        let slow =
            self.table.iter().map(|it| self.calls.of(it.id).slow).fold(SlowCalls::default(), SlowCalls::and);
        // The calls that a script or a transaction makes are counted already.
        let own = self.table.iter().filter(|command| !command.runs_script() && command.name != "exec");
        report.fields([
            ("eventloop_cycles", self.rounds.count),
            ("eventloop_duration_sum", self.rounds.time.as_micros() as u64),
            ("eventloop_duration_cmd_sum", own.map(|it| self.calls.of(it.id).total_ns).sum::<u64>() / 1000),
            ("instantaneous_eventloop_cycles_per_sec", self.rates.rounds as u64),
            (
                "instantaneous_eventloop_duration_usec",
                (self.rates.round_ns / 1000.0 / self.rates.rounds).ceil() as u64,
            ),
            ("expired_keys_active", self.sweeps.keys),
            ("expired_subkeys_active", self.sweeps.members),
            ("expired_time_cap_reached_count", self.sweeps.cut_short),
            ("expire_cycle_cpu_milliseconds", self.sweeps.time.as_millis() as u64),
            ("slowlog_commands_count", slow.count),
        ]);
        report.field("slowlog_commands_time_ms_max", format_args!("{:.2}", slow.longest_ms));
        report.field("slowlog_commands_time_ms_sum", format_args!("{:.2}", slow.total_ms));
    }

    pub fn report_commands(&self, report: &mut Report) {
        for command in self.table.iter() {
            let stats = self.calls.of(command.id);
            let (calls, rejected, failed, total_us) =
                (stats.calls, stats.rejected, stats.failed, stats.total_ns / 1000);
            if calls + rejected + failed > 0 {
                let mean_us = stats.total_ns as f64 / 1000.0 / calls.max(1) as f64;
                let slow = match stats.slow {
                    SlowCalls { count: 0, .. } => String::new(),
                    SlowCalls { count, total_ms, longest_ms } => format!(
                        ",slowlog_count={count},slowlog_time_ms_sum={total_ms:.2},slowlog_time_ms_max={longest_ms:.2}"
                    ),
                };
                report.field(
                    format_args!("cmdstat_{}", command.name),
                    format_args!(
                        "calls={calls},usec={total_us},usec_per_call={mean_us:.2},rejected_calls={rejected},\
                         failed_calls={failed}{slow}"
                    ),
                );
            }
        }
    }

    pub fn report_errors(&self, report: &mut Report) {
        for (code, count) in self.errors.by_code() {
            report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
        }
    }

    pub fn report_latencies(&self, report: &mut Report) {
        for command in self.table.iter().filter(|_| self.config.latency_tracking) {
            if let Some(histogram) = &self.calls.of(command.id).histogram {
                let describe =
                    |&rank| format!("p{rank}={:.3}", histogram.value_at_percentile(rank) as f64 / 1000.0);
                let percentiles: Vec<_> =
                    self.config.latency_tracking_info_percentiles.iter().map(describe).collect();
                report
                    .field(format_args!("latency_percentiles_usec_{}", command.name), percentiles.join(","));
            }
        }
    }
}
