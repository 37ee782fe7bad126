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
        rdb::load(&mut bytes, Some(size), ExpiredKeys::Keep, 0, &config).map(|loaded| loaded.keyspace)
    };
    let (Ok(keyspace), mut saved) = (load(data), Vec::new()) else { return };
    Snapshot { keyspace: &keyspace, config: &config, libraries: Vec::new(), aux: Vec::new() }
        .write(&mut saved)
        .unwrap();
    assert_eq!(digest::of_data(&load(&saved).unwrap(), [""; 0], 0), digest::of_data(&keyspace, [""; 0], 0));
});
