//! Arrays.

use crate::support::{Launch, Server, transcript};

#[test]
fn elements_may_lie_anywhere_and_leave_gaps() {
    transcript(
        r#"
        ARSET k 1 a 007 2.0 "a longer text"     -> :4
        ARMSET k 2 b 18446744073709551614 top   -> :1
        ARSET k 18446744073709551614 x y        -> -ERR array index overflow
        ARMSET k 1 changed -1 x                 -> -ERR invalid array index
        ARGETRANGE k 5 0                        -> [nil "a longer text" 2.0 b a nil]
        ARLEN k                                 -> 18446744073709551615
        ARDELRANGE k 18446744073709551614 3     -> :3
        ARSCAN k 0 99                           -> [[:1 a] [:2 b]]
        ARGETRANGE k 0 1000000                  -> -ERR range exceeds maximum of 1000000 items
        ARDEL k 1 2 3                           -> :2
        EXISTS k                                -> :0
        "#,
    );
}

#[test]
fn a_ring_keeps_its_newest_when_its_size_changes() {
    transcript(
        "
        ARRING k 4 v{1..6}      -> :1
        ARLASTITEMS k 9         -> [v3 v4 v5 v6]
        ARRING k 2 w            -> :0
        ARLASTITEMS k 9 REV     -> [w v6]
        ARRING k 5 x            -> :2
        ARINSERT k y            -> :3
        ARGETRANGE k 0 3        -> [v6 w x y]
        ",
    );
}

#[test]
fn ranges_are_summed_and_searched() {
    transcript(
        r#"
        ARSET k 0 0.1 0.2 Word 12 "a\\b"
        AROP k 0 2 SUM                          -> 0.3
        AROP k 0 9 MAX                          -> 12
        AROP k 0 9 OR                           -> :12
        AROP k 0 9 MATCH 12                     -> :1
        ARGREP k + - RE "^[0-9.]{2,3}$" LIMIT 2 -> [:3 :1]
        ARGREP k - + MATCH wo GLOB *D AND NOCASE WITHVALUES -> [[:2 Word]]
        ARGREP k - + RE "[\\]"                  -> [:4]
        ARGREP k - + RE "((a{255}){255}){255}"  -> -ERR invalid regular expression: Too large
        ARGREP k - + RE "\\x{57}o"              -> [:2]
        ARGREP k - + RE "[[.a.]]"               -> -ERR invalid regular expression: Unknown collating element
        ARGREP k - + RE "(?iu)a"                -> -ERR invalid regular expression: Invalid regexp
        ARGREP k - + RE "[[:a]]|b|[[:digit:]]"  -> -ERR invalid regular expression: Unknown character class name
        "#,
    );
}

#[test]
fn the_cursor_outlasts_the_log_and_a_payload() {
    let mut server = Launch::bare().start();
    server.client().transcript("ARINSERT k a b\nARSEEK k 70000");
    server.restart();
    let mut client = server.client();
    let payload = client.run("DUMP k");
    client.call_with(&[b"RESTORE", &b"copy"[..], b"0", payload.bytes()]);
    client.transcript("ARINSERT copy c -> :70000\nARSCAN copy 0 99999 -> [[:0 a] [:1 b] [:70000 c]]");
}

#[test]
fn a_range_is_long_by_what_it_holds() {
    let server = Server::with(&["--long-command-threshold", "20000"]);
    let mut client = server.client();
    client.transcript(
        "ARSET k 0 {1..2000}\nARSET k 9000000 far\nARSCAN k 1000000 99000000 -> [[:9000000 far]]",
    );
    assert_eq!(client.info_number("long_commands_started"), 0);
    client.check("AROP k 0 99000000 USED", ":2001");
    assert_eq!(client.info_number("long_commands_started"), 1);
}
