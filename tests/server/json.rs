//! JSON documents.

use crate::support::{Client, Launch, PROMPT, Reply, Server, transcript, wait_until};

/// Runs lines of `COMMAND => text`, whose reply is that JSON text, and any other line as in a transcript.
#[track_caller]
fn check(client: &mut Client, lines: &str) {
    for line in lines.lines() {
        match line.split_once(" => ") {
            Some((command, text)) => assert_eq!(client.run(command.trim()).text(), text, "{command}"),
            None => client.transcript(line),
        }
    }
}

#[track_caller]
fn session(lines: &str) {
    check(&mut Server::start().client(), lines);
}

/// A payload with no checksum, whose document is text in version 3 and CBOR in version 4.
fn restore(client: &mut Client, version: u8, document: &[u8]) -> Reply {
    let (id, len) = (b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c", (document.len() as u32).to_be_bytes());
    let payload = [&id[..], &[version, 5, 0x80], &len, document, &[0, 12, 0], &[0; 8]].concat();
    client.call_with(&[&b"RESTORE"[..], b"d", b"0", &payload, b"REPLACE"])
}

#[test]
fn text_is_checked_and_comes_back_in_one_form() {
    session(
        r#"JSON.SET d $ ' {"k": 1, "f": [1.50, -0, 1e3, 1e21, 2e-7], "k": "\u00e9\/\u0001", "e": {}} '
           JSON.GET d => {"k":"é/\u0001","f":[1.5,-0.0,1000.0,1e21,2e-7],"e":{}}
           JSON.SET d $ '{"a,\":":[1,[]]}'
           JSON.GET d INDENT _ NEWLINE | SPACE ~ => {|_"a,\":":~[|__1,|__[]|_]|}
           JSON.SET d $ "[1,\n 2,]"  -> -trailing comma at line 2 column 4
           JSON.SET d $ '"\udc00"'   -> -lone surrogate...
           JSON.SET d $ -1e400       -> -number out of range at line 1 column 6
           JSON.SET d $ '[[0.1,7],[9],0.123456789]' FPHA BF16
           JSON.GET d => [[0.1,7.0],[9],0.123456789]
           JSON.SET d $ [65520.0] FPHA FP16 -> -ERR value out of range..."#,
    );
}

#[test]
fn both_dialects_select_alike_and_answer_in_their_own_ways() {
    session(
        r#"JSON.SET d $ '{"min":2,"p":[{"n":"Éa","v":[1,3]},{"n":"bo b","v":[2,2]},{"v":[]}]}'
           JSON.GET d $..v[-1] => [3,2]
           JSON.GET d p[*].v[-1] => 3
           JSON.GET d '$.p[?(@.v[1]==$.min)].n' => ["bo b"]
           JSON.GET d '$.p[?(@.n=~"(?i)^é\w$" || @.n=~"\bb$")].v[::2]' => [1,2]
           JSON.GET d '$.p[?(@.n!="Éa" && @.v[?(@>1)])].n' => ["bo b"]
           JSON.GET d $.p[-99999999999999999999:99999999999999999999:99999999999999999999].n => ["Éa"]
           JSON.GET d min $.none => {"min":[2],"$.none":[]}
           JSON.MGET d none .min   -> [2 nil]
           JSON.ARRLEN d $.*       -> [nil :3]
           JSON.ARRLEN d .*        -> -ERR Path does not exist or not an array
           JSON.ARRINDEX d $..v 2  -> [:-1 :0 :-1]
           JSON.OBJKEYS d p[0]     -> [n v]
           JSON.TYPE d $.p[0].*    -> [string array]
           JSON.RESP d p[2]        -> [+{ v [+"["]]
           JSON.GET d $.p[1        -> -ERR invalid path at position 6: expected `]`"#,
    );
}

#[test]
fn a_write_reaches_nested_and_repeated_matches_or_changes_nothing() {
    session(
        r#"JSON.SET d $ '{"l":[[1],[2,[3]]],"n":[1,9223372036854775807],"s":"a","t":true}'
           JSON.NUMINCRBY d $.n[*] 1     -> -ERR numeric overflow
           JSON.ARRINSERT d $..* 2 0     -> -ERR index out of bounds
           JSON.NUMINCRBY d $.n[0,0,0] 2 => [3,5,7]
           JSON.ARRINSERT d $.l..* 0 0   -> [:2 :3 nil nil :2 nil]
           JSON.GET d l => [[0,1],[0,2,[0,3]]]
           JSON.DEL d $.l..[0,0]         -> :3
           JSON.STRAPPEND d s '"\""'     -> :2
           JSON.TOGGLE d t               -> false
           JSON.ARRTRIM d n 0 0          -> :1
           JSON.MERGE d $ '{"l":null,"o":{"a":null,"b":{"c":1}}}'
           JSON.GET d => {"t":false,"n":[7],"s":"a\"","o":{"b":{"c":1}}}
           JSON.CLEAR d $..*             -> :2
           JSON.DEL d $.*                -> :4
           EXISTS d                      -> :0"#,
    );
}

#[test]
fn mset_sets_nothing_if_a_path_leads_nowhere() {
    session(
        r#"JSON.MSET a $ [1] b $ {}
           JSON.MSET a $[0] 2 new $ 3 b $.x.y 4 -> nil
           JSON.GET a => [1]
           EXISTS new -> :0"#,
    );
}

#[test]
fn large_arrays_and_objects_are_edited_throughout() {
    let server = Server::start();
    let (mut client, numbers) = (server.client(), 0..30_000);
    let array = Vec::from_iter(numbers.clone().map(|number| number.to_string())).join(",");
    let object = Vec::from_iter(numbers.map(|number| format!(r#""m{number}":{number}"#))).join(",");
    client.call_with(&["JSON.SET", "d", "$", &format!(r#"{{"a":[{array}],"o":{{{object},"m5":-5}}}}"#)]);
    check(
        &mut client,
        r#"JSON.OBJLEN d o                     -> :30000
           JSON.NUMMULTBY d .*.* 1000          -> 29999000
           JSON.DEL d '$.*[?(@>2000 && @<29998000)]' -> :59989
           JSON.ARRPOP d a 0                   -> 0
           JSON.GET d a => [1000,2000,29998000,29999000]
           JSON.GET d $.o.m5 => [-5000]"#,
    );
}

#[test]
fn a_small_document_takes_about_as_much_as_its_text() {
    let server = Server::start();
    let members = (0..42).map(|number| format!(r#""field-{number}":"value-{number:04}""#));
    let text = format!("{{{}}}", Vec::from_iter(members).join(","));
    server.client().call_with(&["JSON.SET", "d", "$", &text]);
    assert!((800..1200).contains(&server.client().run("MEMORY USAGE d").integer()), "for {}", text.len());
}

#[test]
fn resp3_has_replies_of_its_own() {
    Server::start().resp3_client().transcript(
        r#"JSON.SET d $ '{"l":[1.5,{"t":true}],"z":null}'
           JSON.GET d FORMAT EXPAND $.* z -> [[[,1.5 %[t #t]] null] [null]]
           JSON.GET d FORMAT EXPAND1 l.*  -> [[,1.5 {"t":true}]]
           JSON.NUMINCRBY d l.* 1         -> [,2.5 null]
           JSON.TYPE d z                  -> ["null"]"#,
    );
}

#[test]
fn costly_requests_are_refused() {
    let server = Server::with(&["--maxmemory", "50mb", "--proto-max-bulk-len", "1mb"]);
    let (deep, long) = ("[".repeat(127) + &"]".repeat(127), "x".repeat(100_000));
    let (filters, parentheses) = ("[?@".repeat(9) + &"]".repeat(9), "(".repeat(65));
    let classes = r"[\S]".repeat(100);
    server.client().transcript(&format!(
        r#"JSON.SET d $ {deep}
           JSON.SET d $[0] {deep}               -> nil
           JSON.ARRAPPEND d $ {deep}            -> -ERR recursion limit exceeded
           JSON.DEL d $..*..*..*..*..*..*       -> -ERR the path takes too much work...
           JSON.GET d ${filters}                -> -ERR invalid path at position 28: filters are nested too deeply
           JSON.GET d $[?{parentheses}@]        -> -ERR invalid path at position 69: parentheses are nested too deeply
           JSON.GET d INDENT {long}             -> -ERR the reply would be too large
           JSON.SET d $ '["{long}"]'
           JSON.GET d '$[?@=~"(x{{999}}){{999}}"]' -> -ERR the regular expression is too large
           JSON.GET d '$[?@=~"(x?){{2000}}y"]'  -> -ERR the path takes too much work...
           JSON.GET d '$[?"a"=~"(?i)({classes}){{0}}"]' -> -ERR the path takes too much work...
           JSON.ARRAPPEND d $ {{1..1000}}       -> [:1001]
           JSON.SET d $[*] '"{long}"'           -> -OOM...
           JSON.GET d [1]                       -> 1"#
    ));
}

#[test]
fn repeated_matches_keep_to_the_limit_on_a_reply() {
    let server = Server::with(&["--client-output-buffer-limit", "normal 2mb 0 0"]);
    let (mut client, repeats) = (server.resp3_client(), "0,".repeat(250));
    client.call_with(&["JSON.SET", "d", "$", &format!("[[{}1]]", "1,".repeat(10_000))]);
    for command in ["JSON.GET d", "JSON.GET d FORMAT EXPAND", "JSON.MGET d", "JSON.RESP d"] {
        client.check(&format!("{command} $[{repeats}0]"), "-ERR the reply would be too large");
    }
    let paths = String::from_iter((1..250).map(|end| format!(" [:{end}]")));
    client.check(&format!("JSON.GET d {paths}"), "-ERR the reply would be too large");
}

#[test]
fn a_small_value_is_quick_to_compare_with_a_larger() {
    let server = Server::start();
    let (mut client, larger) = (server.client(), format!(r#"[{}""]"#, r#""","#.repeat(4000)));
    client.call_with(&["JSON.SET", "d", "$", &format!("[{}{larger}]", "[],".repeat(400_000))]);
    assert_eq!(client.call_with(&["JSON.ARRINDEX", "d", ".", &larger]).integer(), 400_000);
}

#[test]
fn payloads_of_redis_load_and_damaged_ones_do_not() {
    let server = Server::start();
    let client = &mut server.client();
    let cbor = b"\xa2\x61a\x84\x38\x63\xf9\x3e\x00\xf6\xd8\x4d\x44\xd4\xfe\x01\x00\x61b\xd8\x54\x42\x66\x2e";
    restore(client, 4, cbor);
    check(client, r#"JSON.GET d => {"a":[-100,1.5,null,[-300,1]],"b":[0.1]}"#);
    restore(client, 3, b"[18446744073709551615, -9223372036854775808, 256, 0.1, true]");
    let dumped = client.run("DUMP d");
    client.call_with(&[&b"RESTORE"[..], b"copy", b"0", dumped.bytes()]);
    let huge_array = [&[0x9b][..], &[0xff; 8]].concat();
    let damaged =
        [&b"\x61\xff"[..], b"\xa1\x01\x01", b"\xf9\x7c\x00", b"\x01\x01", &huge_array, &[0x81; 9999]];
    for document in damaged.into_iter().chain((0..cbor.len()).map(|len| &cbor[..len])) {
        assert_eq!(restore(client, 4, document), Reply::parse("-ERR Bad data format"), "{document:?}");
    }
    check(client, "JSON.GET copy => [18446744073709551615,-9223372036854775808,256,0.1,true]");
}

#[test]
fn the_log_and_a_replica_follow_every_write() {
    let mut primary = Launch::bare().flags(PROMPT).start();
    let replica = primary.replica(Launch::in_memory());
    primary.resp3_client().transcript(
        r#"JSON.SET d $ '{"l":[1,2,3],"m":[0]}'
           JSON.ARRPOP d FORMAT EXPAND $.l 0 -> [:1]
           JSON.MSET d $.m {} d $.m[0] 1 d $.n 2 -> null
           JSON.SET done $ 1"#,
    );
    replica.client().wait_for("EXISTS done", ":1");
    primary.kill();
    primary.restart();
    for server in [&primary, &replica] {
        check(&mut server.client(), r#"JSON.GET d => {"l":[2,3],"m":{},"n":2}"#);
    }
}

#[test]
fn a_replica_that_may_lack_the_type_is_not_sent_it() {
    let primary = Server::with(PROMPT);
    let (mut client, mut replica) = (primary.client(), primary.client());
    replica.send_raw("REPLCONF capa eof\r\nPSYNC ? -1\r\n");
    wait_until("it is attached", || client.info("connected_slaves") == "1");
    for write in ["JSON.SET d $ 1", "JSON.MSET d $ 1", "JSON.DEL d", "JSON.CLEAR d", "JSON.TOGGLE d $"] {
        client.check(write, "-ERR a replica is attached that may not support JSON...");
    }
}

#[test]
fn only_a_change_is_an_event() {
    let server = Server::with(&["--notify-keyspace-events", "Edg"]);
    let mut listener = server.client();
    listener.run("PSUBSCRIBE *");
    server.client().transcript(
        "JSON.SET d $ [[]]\nJSON.SET d $ 1 NX\nJSON.ARRPOP d $[0]\nJSON.ARRTRIM d $ 0 9\nJSON.DEL d $[0]",
    );
    listener.expect("[pmessage * __keyevent@0__:json.set d]");
    listener.expect("[pmessage * __keyevent@0__:json.del d]");
    listener.expect_quiet();
}

#[test]
fn a_document_is_a_key_like_any_other() {
    transcript(
        "JSON.SET d $ []
         PEXPIREAT d 9000000000000
         JSON.SET d $ {}
         PEXPIRETIME d      -> :9000000000000
         COPY d copy        -> :1
         TYPE copy          -> +ReJSON-RL
         SET text 1
         JSON.MERGE text $ 1 -> -Existing key has wrong Redis type
         ACL SETUSER reader on nopass ~d +@json -@write
         AUTH reader any
         JSON.GET d         -> {}
         JSON.DEBUG MEMORY copy -> -NOPERM...
         JSON.CLEAR d       -> -NOPERM...",
    );
}
