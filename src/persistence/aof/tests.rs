use std::io::Cursor;

use super::reader::BLOCK_BYTES;
use super::{End, Fault, Header, TRAILER, Tail, read_commands};

const PING: &str = "*1\r\n$4\r\nPING\r\n";
const MULTI: &str = "*1\r\n$5\r\nmulti\r\n";
const EXEC: &str = "*1\r\n$4\r\nexec\r\n";
const SET: &str = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\n#\r\n*1\r\nvalue\r\n";

fn write(commands: &str) -> String {
    String::from_utf8([Header::of(commands.as_bytes()).as_bytes(), commands.as_bytes(), TRAILER].concat())
        .unwrap()
}

/// What was applied, where that ends, and the tail.
fn read(aof: impl AsRef<[u8]>) -> (String, usize, Option<Tail>) {
    let mut applied = String::new();
    let end = read_commands(Cursor::new(aof.as_ref()), 0, |run, _| {
        applied += &String::from_utf8_lossy(run);
        Ok(())
    });
    let End { offset, tail } = end.unwrap();
    (applied, offset as usize, tail)
}

#[test]
fn a_transaction_or_a_write_larger_than_a_block_comes_whole_or_not_at_all() {
    let body = PING.repeat(3 * BLOCK_BYTES / PING.len());
    for (unit, commands) in
        [(format!("{MULTI}#TS:1\r\n{body}{EXEC}"), format!("{MULTI}{body}{EXEC}")), (write(&body), body)]
    {
        let aof = format!("{PING}{unit}");
        assert_eq!(read(&aof), (format!("{PING}{commands}"), aof.len(), None));
        assert_eq!(read(&aof[..aof.len() - 4]), (PING.into(), PING.len(), Some(Tail::Torn)));
    }
}

#[test]
fn writes_with_and_without_checksums_may_alternate() {
    let aof = [PING, &write(SET), "#TS:1\r\n", PING, &write(PING)].concat();
    assert_eq!(read(&aof), ([PING, SET, PING, PING].concat(), aof.len(), None));
}

#[test]
fn any_changed_byte_is_corruption_and_is_never_applied() {
    let commands = [SET, PING, &format!("{MULTI}{SET}{EXEC}{PING}")];
    let aof = commands.map(write).concat().into_bytes();
    for (at, byte) in (0..aof.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
        let mut changed = aof.clone();
        changed[at] = byte;
        let (applied, end, tail) = read(&changed);
        if changed == aof || (at == aof.len() - 1 && byte == 0) {
            // A zero at the very end is also what a power cut leaves, and it costs only the trailer.
            assert_eq!(applied, commands.concat());
        } else {
            assert!(matches!(tail, Some(Tail::Corrupt(_))) && end <= at, "byte {at} set to {byte}");
            assert_eq!(read(&aof[..end]), (applied, end, None));
        }
    }
}

#[test]
fn a_missing_byte_or_command_is_corruption() {
    let aof = write(&[SET, PING].concat());
    let lacking = (0..aof.len() - TRAILER.len()).map(|at| [&aof[..at], &aof[at + 1..]].concat());
    for changed in lacking.chain([aof.replace(PING, ""), aof.replace(SET, "")]) {
        assert!(matches!(read(&changed), (_, 0, Some(Tail::Corrupt(_)))), "{changed:?}");
    }
}

#[test]
fn a_cut_at_any_byte_is_a_torn_tail_with_or_without_zeros_after_it() {
    let (first, second) = (write(SET), write(&[PING, SET].concat()));
    for (cut, zeros) in (1..second.len() - TRAILER.len()).flat_map(|cut| [(cut, 0), (cut, 1), (cut, 5000)]) {
        let aof = [&first, &second[..cut], &"\0".repeat(zeros)].concat();
        assert_eq!(read(&aof), (SET.into(), first.len(), Some(Tail::Torn)));
    }
}

#[test]
fn corruption_without_a_checksum_is_placed_after_the_last_sound_command() {
    let (multis, zeros) = (MULTI.repeat(2), "\0".repeat(5000));
    for damage in
        ["*0\r\n", "*1\r\n$4\r\nPINGxx", "*1\r\n$04\r\n", "*99999999999999999999\r\n", EXEC, &multis, &zeros]
    {
        let outcome = read(format!("{PING}{damage}{PING}"));
        assert!(matches!(outcome, (applied, 14, Some(Tail::Corrupt(_))) if applied == PING), "{damage:?}");
    }
}

#[test]
fn a_refused_command_is_placed_at_the_start_of_its_write() {
    let aof = [write(PING), write(&[PING, SET].concat())].concat();
    let outcome = read_commands(Cursor::new(aof), 0, |_, _| {
        Err(Fault::Refused { offset: 2 * PING.len() as u64, complaint: String::new() })
    });
    assert!(matches!(outcome, Err(Fault::Refused { offset, .. }) if offset == write(PING).len() as u64));
}
