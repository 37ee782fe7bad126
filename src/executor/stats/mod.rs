//! What the executor counts and records of commands, for INFO, SLOWLOG and LATENCY.

mod calls;
mod commands;
mod errors;
mod latency;
mod redacted;
mod slowlog;
#[cfg(test)]
mod tests;
mod traffic;

use std::rc::Rc;
use std::time::Duration;

pub use calls::Timer;
use calls::{Calls, Pace};
pub use commands::COMMANDS;
use errors::Errors;
use latency::{Latency, Stalls};
pub use redacted::Redacted;
use slowlog::Slowlog;
use traffic::Rates;
pub use traffic::Traffic;

use super::client::{Client, Origin};
use super::dispatch::Call;
use crate::command::{Command, Flags, Report, Table};
use crate::config::Config;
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
}

impl Stats {
    pub fn new(config: Rc<Config>, time: Rc<Time>, table: Table) -> Self {
        let (calls, (errors, rates, slowlog, latency)) =
            (Calls::new(table.len(), Rc::clone(&time)), Default::default());
        Self { config, time, table, calls, errors, rates, slowlog, latency }
    }

    pub fn reconfigure(&mut self, config: Rc<Config>) {
        self.config = config;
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

    /// Counts the call, and returns its time if that is for `record_slow`.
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

    /// Enters a call in SLOWLOG and in LATENCY, as their thresholds say.
    #[cold]
    pub fn record_slow(&mut self, client: &Client, command: &Command, argv: &[&[u8]], took: Duration) {
        if client.origin == Origin::Log {
            return;
        }
        self.record_latency(
            if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" },
            took,
        );
        if !command.flags.contains(Flags::SKIP_SLOWLOG) {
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

    pub fn tick(&mut self, traffic: &Traffic) {
        self.rates.sample(self.time.monotonic_ms() as u64, self.calls.total(), traffic);
    }

    /// SLOWLOG and LATENCY have resets of their own.
    pub fn reset(&mut self) {
        (self.rates, self.errors) = Default::default();
        self.calls.reset();
    }

    pub fn report_totals(&self, report: &mut Report) {
        report.field("total_commands_processed", self.calls.total());
        report.field("total_error_replies", self.errors.total);
        report.field("instantaneous_ops_per_sec", self.rates.commands as u64);
        report.field("instantaneous_input_kbps", format_args!("{:.2}", self.rates.input_bytes / 1024.0));
        report.field("instantaneous_output_kbps", format_args!("{:.2}", self.rates.output_bytes / 1024.0));
    }

    pub fn report_commands(&self, report: &mut Report) {
        for command in self.table.iter() {
            let stats = self.calls.of(command.id);
            let (calls, rejected, failed, total_us) =
                (stats.calls, stats.rejected, stats.failed, stats.total_ns / 1000);
            if calls + rejected + failed > 0 {
                let mean_us = stats.total_ns as f64 / 1000.0 / calls.max(1) as f64;
                report.field(
                    format_args!("cmdstat_{}", command.name),
                    format_args!(
                        "calls={calls},usec={total_us},usec_per_call={mean_us:.2},rejected_calls={rejected},\
                         failed_calls={failed}"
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
