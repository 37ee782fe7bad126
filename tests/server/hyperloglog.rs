//! HyperLogLogs.

use crate::support::transcript;

#[test]
fn the_bytes_and_counts_are_those_of_redis() {
    transcript(
        r#"
        PFADD k a b c           -> :1
        PFADD k b               -> :0
        GET k                   -> "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80`\xf3\x80P\xb1\x84K\xfb\x80BZ"
        PFCOUNT k               -> :3
        GETRANGE k 8 15         -> "\x03\x00\x00\x00\x00\x00\x00\x00"
        PFADD big {1..5000}     -> :1
        STRLEN big              -> :12304
        PFCOUNT big             -> :4985
        PFCOUNT big k none      -> :4989
        PFMERGE k big           -> +OK
        PFCOUNT k               -> :4989
        "#,
    );
}

/// Or else its bytes would differ between a server that has made it and one that has loaded it.
#[test]
fn a_count_is_cached_however_the_sketch_was_stored() {
    transcript(
        r#"
        SET k "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80`\xf3\x80P\xb1\x84K\xfb\x80BZ"
        PFCOUNT k               -> :3
        GETRANGE k 8 15         -> "\x03\x00\x00\x00\x00\x00\x00\x00"
        "#,
    );
}

#[test]
fn other_strings_and_damaged_ones_are_refused() {
    transcript(
        r#"
        SET text ""
        PFADD text a            -> -WRONGTYPE Key is not a valid HyperLogLog string value.
        PFADD k a
        APPEND k "\xff"
        PFCOUNT k               -> -INVALIDOBJ Corrupted HLL object detected
        PFMERGE out k           -> -INVALIDOBJ Corrupted HLL object detected
        EXISTS out              -> :0
        "#,
    );
}
