//! Bitmaps and bit fields.

use crate::support::transcript;

#[test]
fn bits_are_set_counted_and_found() {
    transcript(
        r#"
        SETBIT k 9 1            -> :0
        SETBIT k 9 1            -> :1
        SETBIT k 23 0           -> :0
        GET k                   -> "\x00@\x00"
        GETBIT k 4000           -> :0
        BITCOUNT k 1 -2         -> :1
        BITCOUNT k 10 -1 BIT    -> :0
        BITPOS k 1              -> :9
        BITPOS k 0 9 -1 BIT     -> :10
        SETBIT k -1 1           -> -ERR bit offset is not an integer or out of range
        "#,
    );
}

#[test]
fn a_clear_bit_lies_past_the_end_unless_an_end_is_given() {
    transcript(
        r#"
        SET k "\xff\xff"
        BITPOS k 0              -> :16
        BITPOS k 0 0 -1         -> :-1
        BITPOS none 0           -> :0
        BITPOS none 1           -> :-1
        "#,
    );
}

#[test]
fn bitop_pads_its_sources_and_replaces_its_destination() {
    transcript(
        r#"
        MSET a "\x0f\x01" b "\x3c" c "\x55"
        SADD out x
        BITOP AND out a b       -> :2
        GET out                 -> "\x0c\x00"
        BITOP ONE a a b c       -> :2
        GET a                   -> "\x62\x01"
        BITOP OR out none       -> :0
        EXISTS out              -> :0
        BITOP DIFF out a        -> -ERR BITOP DIFF must be called with at least two source keys.
        "#,
    );
}

#[test]
fn fields_wrap_saturate_or_fail() {
    transcript(
        "
        BITFIELD k GET u8 0                                         -> [:0]
        EXISTS k                                                    -> :0
        BITFIELD k SET i5 #1 15 INCRBY i5 5 1                       -> [:0 :-16]
        BITFIELD k OVERFLOW SAT INCRBY i5 5 99 OVERFLOW FAIL INCRBY i5 5 1 GET u5 5 -> [:15 nil :15]
        BITFIELD k SET i64 3 -1 INCRBY i64 3 -9223372036854775808   -> [? :9223372036854775807]
        BITFIELD k GET u64 0                                        -> -ERR Invalid bitfield type...
        BITFIELD_RO k SET u8 0 1                                    -> -ERR BITFIELD_RO only supports the GET subcommand
        ",
    );
}

#[test]
fn the_commands_of_roaring_bitmaps_work_on_strings() {
    transcript(
        r#"
        BITCONVERT a              -> +OK
        GET a                     -> ""
        SETBIT a 1 1
        BITCONVERT a              -> +OK
        BITROAROP OR b a missing  -> :1
        GET b                     -> @
        "#,
    );
}
