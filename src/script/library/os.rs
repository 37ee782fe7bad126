//! `os`, which has only `clock`.

use crate::script::vm::{Native, Outcome, Stack};

pub const FUNCTIONS: &[(&str, Native)] = &[("clock", clock)];

/// Seconds on the server's monotonic clock, where stock Lua would read the process's CPU time.
fn clock(stack: &mut Stack) -> Outcome {
    let seconds = stack.with_run(|run| run.time.since(run.origin_ns).as_secs_f64());
    stack.give(seconds)
}
