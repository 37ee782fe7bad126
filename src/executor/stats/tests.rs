use std::time::Duration;

use super::{Calls, Errors, Pace, Rates, Redacted, Traffic};
use crate::config::Config;
use crate::time::ticking;

fn monitor_line(command: &str, line: &str) -> String {
    let words: Vec<_> = line.split(' ').map(str::as_bytes).collect();
    Redacted { command, words: &words, now_us: 1_000_002, db: 3, source: "lua", client_name: b"" }
        .monitor_line()
}

#[test]
fn secrets_are_taken_out() {
    for (command, line, shown) in [
        ("auth", "renamed a b", "renamed * *"),
        ("hello", "hello 3 AUTH a b setname c", "hello 3 AUTH * * setname c"),
        ("migrate", "migrate h 1 auth 0 5 AUTH2 a b", "migrate h 1 auth 0 5 AUTH2 * *"),
        ("acl|setuser", "acl setuser a >b", "acl setuser * *"),
        (
            "config|set",
            "config set hz 1 MasterAuth a requirepas b",
            "config set hz 1 MasterAuth * requirepas *",
        ),
    ] {
        let line = monitor_line(command, line).replace("(redacted)", "*").replace('"', "");
        assert_eq!(line, format!("1.000002 [3 lua] {shown}"));
    }
}

#[test]
fn sampled_calls_are_all_counted_and_weigh_as_many() {
    let (mut calls, config) = (Calls::new(1, ticking(Duration::from_nanos(50))), Config::default());
    for _ in 0..64_000 {
        let timer = calls.begin(0, Pace::Light, &config);
        calls.end(timer, 5, &config);
    }
    let command = calls.of(0);
    assert_eq!(command.calls, 64_000);
    assert!((63_900..=64_100).contains(&command.histogram.as_ref().unwrap().len()));
}

#[test]
fn a_slow_call_outside_the_sample_is_still_found() {
    for (pace, reply_bytes) in [(Pace::Light, 1 << 20), (Pace::Prompt, 5)] {
        let time = ticking(Duration::from_nanos(50));
        let (mut calls, config) = (Calls::new(1, time.clone()), Config::default());
        for _ in 0..2001 {
            let timer = calls.begin(0, pace, &config);
            calls.end(timer, 5, &config);
        }
        let timer = calls.begin(0, pace, &config);
        time.sleep(Duration::from_millis(15));
        assert!(calls.end(timer, reply_bytes, &config).is_some());
    }
}

#[test]
fn rates_cover_only_the_recent_past() {
    let (mut rates, mut traffic) = (Rates::default(), Traffic::default());
    for tick in 0..50 {
        traffic.input_bytes += if tick < 20 { 9999 } else { 100 };
        rates.sample(tick * 100, 0, &Default::default(), &traffic);
    }
    assert_eq!(rates.input_bytes, 1000.0);
}

#[test]
fn invented_error_codes_are_bounded() {
    let mut errors = Errors::default();
    (0..1000).for_each(|code| errors.record(format!("E{code} oops").as_bytes()));
    assert_eq!((errors.total, errors.by_code().count()), (1000, 128));
}
