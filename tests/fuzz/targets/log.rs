//! Whatever the log's reader passes on is whole requests, and any manifest is read or refused.
#![no_main]

use std::io::Write;

use bumpalo::Bump;
use zest::persistence::log::{Manifest, read_commands};
use zest::resp::{Batch, Limits, Parser};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(manifest) = Manifest::parse(data) {
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }
    let (mut file, scratch) = (tempfile::tempfile().unwrap(), Bump::new());
    file.write_all(data).unwrap();
    _ = read_commands(&file, 0, |run, offset| {
        let limits = Limits { bulk_len: usize::MAX, is_logged_in: true };
        let batch = Batch::parse(&mut Parser::default(), run, usize::MAX, limits, &scratch);
        assert!(data[offset as usize..].starts_with(run) && batch.bytes_of(batch.len()) == run.len());
        Ok(())
    });
});
