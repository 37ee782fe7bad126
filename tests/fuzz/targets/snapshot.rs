//! A snapshot is refused, or gives data that saves and loads again unchanged.
#![no_main]

use zest::config::Config;
use zest::persistence::digest;
use zest::persistence::rdb::{self, ExpiredKeys, Snapshot};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut config = Config::default();
    config.rdbchecksum = false;
    let load = |mut bytes: &[u8]| {
        let size = bytes.len() as u64;
        rdb::load(&mut bytes, Some(size), ExpiredKeys::Keep, 0, &config).map(|loaded| loaded.databases)
    };
    let (Ok(databases), mut saved) = (load(data), Vec::new()) else { return };
    Snapshot { databases: &databases, now_ms: 0, config: &config, libraries: Vec::new(), aux: Vec::new() }
        .write(&mut saved)
        .unwrap();
    assert_eq!(digest::of_data(&load(&saved).unwrap(), [""; 0], 0), digest::of_data(&databases, [""; 0], 0));
});
