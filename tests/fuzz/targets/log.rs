//! Whatever the AOF's reader passes on is whole requests, and any manifest is read or refused.
#![no_main]

use std::io::Cursor;

use bumpalo::Bump;
use zest::persistence::aof::{Manifest, read_commands};
use zest::resp::{Batch, Limits, Parser};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(manifest) = Manifest::parse(data) {
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }
    let scratch = Bump::new();
    let end = read_commands(Cursor::new(data), 0, |run, _| {
        let limits = Limits { bulk_len: usize::MAX, is_logged_in: true };
        let batch = Batch::parse(&mut Parser::default(), run, usize::MAX, limits, &scratch);
        assert_eq!(batch.bytes_of(batch.len()), run.len());
        Ok(())
    });
    // A cut where the reader says leaves a sound file.
    let sound = Cursor::new(&data[..end.unwrap().offset as usize]);
    assert_eq!(read_commands(sound, 0, |_, _| Ok(())).unwrap().tail, None);
});
