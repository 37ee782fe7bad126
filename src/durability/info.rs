//! INFO's section on persistence.

use std::fmt::Display;

use super::aof::Aof;
use super::history::History;
use super::load::Progress;
use super::{Durability, Purpose};

#[derive(Default)]
struct Lines(Vec<(String, String)>);

impl Lines {
    fn add(&mut self, name: &str, value: impl Display) {
        self.0.push((name.into(), value.to_string()));
    }

    fn flag(&mut self, name: &str, holds: bool) {
        self.add(name, u8::from(holds));
    }

    fn status(&mut self, name: &str, is_failing: bool) {
        self.add(name, if is_failing { "err" } else { "ok" });
    }

    fn seconds(&mut self, name: &str, ms: Option<i64>) {
        self.add(name, ms.map_or(-1, |ms| ms / 1000));
    }
}

impl Durability {
    /// `changes` is as in a `Dataset`.
    pub fn info(&self, changes: u64) -> Vec<(String, String)> {
        let mut lines = Lines::default();
        lines.flag("loading", self.loading.is_some());
        lines.flag("async_loading", false);
        lines.add("rdb_changes_since_last_save", changes - self.last_save.changes);
        self.describe_saves(&mut lines, &self.saves);
        self.describe_rewrites(&mut lines, &self.rewrites);
        if self.config.appendonly {
            self.describe_aof(&mut lines, self.aof.as_ref());
        }
        if let Some(progress) = &self.loading {
            describe_load(&mut lines, progress, self.time.monotonic_ms());
        }
        lines.0
    }

    fn describe_saves(&self, lines: &mut Lines, saves: &History) {
        let running_ms = self.running_ms(Purpose::Save);
        lines.flag("rdb_bgsave_in_progress", running_ms.is_some());
        lines.add("rdb_last_save_time", self.last_save.unix_ms / 1000);
        lines.status("rdb_last_bgsave_status", saves.is_failing());
        lines.seconds("rdb_last_bgsave_time_sec", saves.last_took_ms);
        lines.seconds("rdb_current_bgsave_time_sec", running_ms);
        lines.add("rdb_saves", saves.begun);
        lines.add("rdb_saves_consecutive_failures", saves.failures);
        lines.add("rdb_last_load_keys_expired", self.last_load.expired_keys);
        lines.add("rdb_last_load_keys_loaded", self.last_load.keys);
    }

    fn describe_rewrites(&self, lines: &mut Lines, rewrites: &History) {
        let running_ms = self.running_ms(Purpose::Rewrite);
        lines.flag("aof_enabled", self.config.appendonly);
        lines.flag("aof_rewrite_in_progress", running_ms.is_some());
        lines.flag("aof_rewrite_scheduled", rewrites.is_scheduled || self.awaits_aof());
        lines.seconds("aof_last_rewrite_time_sec", rewrites.last_took_ms);
        lines.seconds("aof_current_rewrite_time_sec", running_ms);
        lines.status("aof_last_bgrewrite_status", rewrites.is_failing());
        lines.add("aof_rewrites", rewrites.begun);
        lines.add("aof_rewrites_consecutive_failures", rewrites.failures);
        lines.status("aof_last_write_status", self.aof_error().is_some());
    }

    fn describe_aof(&self, lines: &mut Lines, aof: Option<&Aof>) {
        lines.add("aof_current_size", aof.map_or(0, Aof::bytes));
        lines.add("aof_base_size", aof.map_or(0, Aof::base_bytes));
        lines.flag("aof_pending_rewrite", self.rewrites.is_scheduled);
        lines.add("aof_buffer_length", self.buffered_bytes());
        lines.flag("aof_pending_bio_fsync", aof.is_some_and(Aof::is_syncing));
        lines.add("aof_delayed_fsync", self.counters.delayed_fsyncs);
    }

    fn running_ms(&self, purpose: Purpose) -> Option<i64> {
        let job = self.job.as_ref().filter(|job| job.purpose == purpose)?;
        Some(self.time.monotonic_ms() - job.started_ms)
    }
}

fn describe_load(lines: &mut Lines, progress: &Progress, now_ms: i64) {
    let (total_bytes, loaded_bytes) = (progress.total_bytes.get(), progress.loaded_bytes.get());
    let left = total_bytes.saturating_sub(loaded_bytes) as f64 / loaded_bytes.max(1) as f64;
    lines.add("loading_start_time", progress.started_unix_ms / 1000);
    lines.add("loading_total_bytes", total_bytes);
    lines.add("loading_loaded_bytes", loaded_bytes);
    lines.add("loading_loaded_perc", format_args!("{:.2}", progress.percent()));
    lines.add("loading_eta_seconds", (left * (now_ms - progress.started_ms) as f64 / 1000.0).ceil());
}
