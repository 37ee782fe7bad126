//! RESTORE's payload, with a good checksum, is refused or gives a value that can be dumped and restored.
#![no_main]

use crc_fast::{CrcAlgorithm, checksum};
use zest::config::Config;
use zest::persistence::rdb::payload::{self, Payload};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (config, sealed) =
        (Config::default(), [data, &checksum(CrcAlgorithm::Crc64Redis, data).to_le_bytes()].concat());
    let Some(payload) = Payload::verify(&sealed) else { return };
    _ = payload.libraries(&config);
    if let Ok(value) = payload.value(&config) {
        let dumped = payload::of_value(value.as_ref(), &config);
        let again = Payload::verify(&dumped).unwrap().value(&config).unwrap();
        assert_eq!(payload::of_value(again.as_ref(), &config)[0], dumped[0]);
    }
});
