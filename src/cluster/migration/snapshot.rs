//! What a source sends on a migration's second connection.

use std::io::{self, BufWriter, Write};

use crate::keyspace::{Dialect, Entry, Slots, slot_of};
use crate::persistence::commands::write_key;
use crate::persistence::rdb::{Snapshot, dialect_of, payload};
use crate::resp::write_request;
use crate::text::Quoted;

pub(super) const GREETING: &str = "+SLOTSSNAPSHOT";

/// If a target that understands `dialect` could not hold a key, all that it writes is an error.
pub fn write_slots(
    Snapshot { databases, libraries, config, .. }: &Snapshot,
    slots: &Slots,
    dialect: Dialect,
    sink: &mut dyn Write,
    after_key: &dyn Fn(),
) -> io::Result<()> {
    let keys = &databases[0];
    let entries = || keys.iter().filter(|entry| slots.contains(slot_of(entry.key())));
    let needs =
        |entry: Entry| if keys.is_blessed(entry.key()) { Dialect::Zest } else { dialect_of(entry.value()) };
    if let Some(entry) =
        entries().take_while(|_| dialect < Dialect::Zest).find(|&entry| needs(entry) > dialect)
    {
        return sink.write_all(refusal(entry.key(), needs(entry)).as_bytes());
    }
    let (mut start, mut end) = (format!("{GREETING}\r\n").into_bytes(), Vec::new());
    if !libraries.is_empty() {
        write_request(
            &mut start,
            "FUNCTION",
            &[b"RESTORE", &payload::of_libraries(libraries, config)[..], b"REPLACE"],
        );
    }
    write_request(&mut end, "CLUSTER", &["SYNCSLOTS", "SNAPSHOT-EOF"]);
    sink.write_all(&start)?;
    let mut sink = BufWriter::with_capacity(64 << 10, sink);
    for entry in entries() {
        write_key(&mut sink, entry, keys.is_blessed(entry.key()), config)?;
        if config.rdb_key_save_delay > 0 {
            sink.flush()?;
        }
        after_key();
    }
    sink.write_all(&end).and_then(|()| sink.flush())
}

fn refusal(key: &[u8], needed: Dialect) -> String {
    let why = match needed {
        Dialect::Modules => "it needs a module (see repl-redis-has-modules)",
        _ => "Redis 8.8 lacks member expiry, TIEBREAK, SCORES and BLESS",
    };
    let (name, slot) = (Quoted(&key[..key.len().min(128)]), slot_of(key));
    format!("-ERR the target or a replica of it cannot hold the key {name} of slot {slot}: {why}\r\n")
}
