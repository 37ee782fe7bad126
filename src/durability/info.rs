//! INFO's section on persistence.

use super::aof::Aof;
use super::history::History;
use super::load::Progress;
use super::{Durability, Purpose};
use crate::command::Report;

fn status(is_failing: bool) -> &'static str {
    if is_failing { "err" } else { "ok" }
}

fn seconds(ms: Option<i64>) -> i64 {
    ms.map_or(-1, |ms| ms / 1000)
}

impl Durability {
    pub fn report_stats(&self, report: &mut Report) {
        report.fields([
            ("latest_fork_usec", self.counters.latest_fork_us),
            ("total_forks", self.counters.forks),
        ]);
    }

    /// `changes` is as in a `Dataset`. A snapshot on its way to replicas counts as a save, as in Redis.
    pub fn report(&self, changes: u64, is_transferring: bool, report: &mut Report) {
        report.flag("loading", self.loading.is_some());
        report.flag("async_loading", false);
        report.field("rdb_changes_since_last_save", changes - self.last_save.changes);
        report.flag("rdb_bgsave_in_progress", is_transferring || self.running() == Some(Purpose::Save));
        self.report_saves(report, &self.saves);
        self.report_rewrites(report, &self.rewrites);
        if self.config.appendonly {
            self.report_aof(report, self.aof.as_ref());
        }
        if let Some(progress) = &self.loading {
            report_load(report, progress, self.time.monotonic_ms());
        }
    }

    fn report_saves(&self, report: &mut Report, saves: &History) {
        let running_ms = self.running_ms(Purpose::Save);
        report.field("rdb_last_save_time", self.last_save.unix_ms / 1000);
        report.field("rdb_last_bgsave_status", status(saves.is_failing()));
        report.field("rdb_last_bgsave_time_sec", seconds(saves.last_took_ms));
        report.field("rdb_current_bgsave_time_sec", seconds(running_ms));
        report.field("rdb_saves", saves.begun);
        report.field("rdb_saves_consecutive_failures", saves.failures);
        report.field("rdb_last_load_keys_expired", self.last_load.expired_keys);
        report.field("rdb_last_load_keys_loaded", self.last_load.keys);
    }

    fn report_rewrites(&self, report: &mut Report, rewrites: &History) {
        let running_ms = self.running_ms(Purpose::Rewrite);
        report.flag("aof_enabled", self.config.appendonly);
        report.flag("aof_rewrite_in_progress", running_ms.is_some());
        report.flag("aof_rewrite_scheduled", rewrites.is_scheduled || self.awaits_aof());
        report.field("aof_last_rewrite_time_sec", seconds(rewrites.last_took_ms));
        report.field("aof_current_rewrite_time_sec", seconds(running_ms));
        report.field("aof_last_bgrewrite_status", status(rewrites.is_failing()));
        report.field("aof_rewrites", rewrites.begun);
        report.field("aof_rewrites_consecutive_failures", rewrites.failures);
        report.field("aof_last_write_status", status(self.aof_error().is_some()));
    }

    fn report_aof(&self, report: &mut Report, aof: Option<&Aof>) {
        report.field("aof_current_size", aof.map_or(0, Aof::bytes));
        report.field("aof_base_size", aof.map_or(0, Aof::base_bytes));
        report.flag("aof_pending_rewrite", self.rewrites.is_scheduled);
        report.field("aof_buffer_length", self.buffered_bytes());
        report.flag("aof_pending_bio_fsync", aof.is_some_and(Aof::is_syncing));
        report.field("aof_delayed_fsync", self.counters.delayed_fsyncs);
    }

    fn running_ms(&self, purpose: Purpose) -> Option<i64> {
        let job = self.job.as_ref().filter(|job| job.purpose == purpose)?;
        Some(self.time.monotonic_ms() - job.started_ms)
    }
}

fn report_load(report: &mut Report, progress: &Progress, now_ms: i64) {
    let (total_bytes, loaded_bytes) = (progress.total_bytes.get(), progress.loaded_bytes.get());
    let left = total_bytes.saturating_sub(loaded_bytes) as f64 / loaded_bytes.max(1) as f64;
    report.field("loading_start_time", progress.started_unix_ms / 1000);
    report.field("loading_total_bytes", total_bytes);
    report.field("loading_loaded_bytes", loaded_bytes);
    report.field("loading_loaded_perc", format_args!("{:.2}", progress.percent()));
    report.field("loading_eta_seconds", (left * (now_ms - progress.started_ms) as f64 / 1000.0).ceil());
}
