//! The sections about the process.

use std::env;

use super::Report;
use crate::config::Supervised;
use crate::executor::stats::system;
use crate::executor::{Executor, REDIS_VERSION};

pub fn server(executor: &mut Executor, report: &mut Report) {
    let config = &executor.config;
    let uptime_seconds = executor.time.seconds_since(executor.stats.started_ms);
    let is_supervised = config.supervised != Supervised::No && env::var_os("NOTIFY_SOCKET").is_some();
    report.field("redis_version", REDIS_VERSION);
    report.field("server_name", "zest");
    report.field("zest_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", "standalone");
    report.field("os", format_args!("{} {}", env::consts::OS, env::consts::ARCH));
    report.field("arch_bits", usize::BITS);
    report.field("process_id", std::process::id());
    report.field("process_supervised", if is_supervised { "systemd" } else { "no" });
    report.field("run_id", &executor.stats.run_id);
    report.field("tcp_port", if config.port == 0 { config.tls_port } else { config.port });
    report.field("server_time_usec", executor.time.unix_us());
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / 86_400);
    report.field("hz", config.hz);
    report.field("configured_hz", config.hz);
    report.field("executable", env::current_exe().unwrap_or_default().display());
    report.field("config_file", config.file.clone().unwrap_or_default().display());
    report.field("io_threads_active", 0);
}

pub fn cpu(_: &mut Executor, report: &mut Report) {
    for (suffix, of_children) in [("", false), ("_children", true)] {
        for (mode, seconds) in ["sys", "user"].into_iter().zip(system::cpu_seconds(of_children)) {
            report.field(format_args!("used_cpu_{mode}{suffix}"), format_args!("{seconds:.6}"));
        }
    }
}
