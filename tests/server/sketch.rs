//! Bloom and cuckoo filters, count-min, Top-K and t-digest.

use crc_fast::{CrcAlgorithm, checksum};

use crate::support::{Client, Launch, Reply, Server, transcript, wait_until};

const DEBUG: &[&str] = &["--enable-debug-command", "yes"];

pub const EVERY_SKETCH: &str = "
    BF.INSERT bloom CAPACITY 4 ERROR 0.1 ITEMS a b c d e f
    CF.INSERT cuckoo CAPACITY 4 ITEMS a a b c d e
    CMS.INITBYDIM counts 5 2
    CMS.INCRBY counts a 7
    TOPK.RESERVE top 2 4 2 0.9
    TOPK.INCRBY top a 9 b 5
    TDIGEST.CREATE digest COMPRESSION 10
    TDIGEST.ADD digest 3 1 2
    ARRING array 3 a 2 1.5 \"a longer text\"";

pub const HOLDS_EVERY_SKETCH: &str = "
    BF.MEXISTS bloom a f g      -> [:1 :1 :0]
    CF.MEXISTS cuckoo a e       -> [:1 :1]
    CMS.QUERY counts a          -> [:7]
    TOPK.LIST top WITHCOUNT     -> [a :9 b :5]
    TDIGEST.BYRANK digest 0 1 2 -> [1 2 3]
    ARLASTITEMS array 3         -> [2 1.5 \"a longer text\"]";

#[test]
fn filters_grow_or_say_that_they_are_full() {
    transcript(
        r#"
        BF.INSERT b CAPACITY 2 NONSCALING ITEMS a b a c d   -> [:1 :1 :0 -"ERR non scaling filter is full"]
        BF.RESERVE b 0.1 10                                 -> -ERR item exists
        BF.INSERT grows CAPACITY 2 ERROR 0.001 ITEMS a b c  -> [:1 :1 :1]
        BF.INFO grows FILTERS                               -> [:2]
        CF.RESERVE c 64 EXPANSION 0
        CF.INSERT c ITEMS a a a a a                         -> [:1 :1 :1 :1 :-1]
        CF.ADD c a                                          -> -Filter is full
        CF.DEL c a                                          -> :1
        CF.COUNT c a                                        -> :3
        "#,
    );
}

#[test]
fn sketches_are_merged_and_copied() {
    transcript(&format!(
        "{EVERY_SKETCH}
        COPY counts sum                             -> :1
        CMS.MERGE sum 2 sum counts WEIGHTS 3 -1     -> +OK
        CMS.MERGE sum 1 counts WEIGHTS -1           -> -CMS: MERGE overflow
        CMS.QUERY sum a                             -> [:14]
        TDIGEST.CREATE one
        TDIGEST.ADD one 10
        TDIGEST.QUANTILE one 0.5                    -> [10]
        TDIGEST.MERGE one 1 digest                  -> +OK
        TDIGEST.TRIMMED_MEAN one 0 1                -> 4
        {HOLDS_EVERY_SKETCH}"
    ));
}

#[test]
fn a_size_past_a_limit_is_refused_before_it_is_allocated() {
    Server::with(&["--maxmemory", "50mb"]).client().transcript(
        "
        BF.RESERVE k 0.001 100000000            -> -OOM...
        CF.RESERVE k 1000000000                 -> -OOM...
        CMS.INITBYDIM k 4294967296 4294967296   -> -OOM...
        TOPK.RESERVE k 100000000                -> -OOM...
        TDIGEST.CREATE k COMPRESSION 100000000  -> -OOM...
        EXISTS k                                -> :0
        CF.RESERVE k 8192 EXPANSION 32768
        CF.INSERT k ITEMS a a a a               -> [:1 :1 :1 :1]
        CF.ADD k a                              -> -OOM...
        CF.COUNT k a                            -> :4
        ",
    );
}

/// Chance, queries and settings all play a part here, and none of them may set a copy apart.
fn churn(client: &mut Client, round: usize) {
    client.run(&format!("CONFIG SET bf-initial-size {0} cf-bucket-size {0}", round + 1));
    client.pipeline((0..100).flat_map(|step| {
        let number = (step * step + round) % 37;
        [
            format!("TOPK.INCRBY top item{number} 3"),
            format!("TDIGEST.ADD digest {number} {step}"),
            if step % 30 == 7 { "TDIGEST.CDF digest 5".into() } else { format!("BF.ADD b{round} {number}") },
            format!("CF.ADDNX c{round} {number}"),
        ]
    }));
    // Without a bound on their work, these would take minutes.
    client.run(&format!("TOPK.RESERVE deep{round} 2 1 1024 0.99999"));
    client.run(&format!("TOPK.INCRBY deep{round} {}", "a 100000 b 100000 ".repeat(20)));
    for expansion in [0, 1] {
        let key = format!("wide{round}:{expansion}");
        client.run(&format!("CF.RESERVE {key} 510 BUCKETSIZE 255 MAXITERATIONS 65535 EXPANSION {expansion}"));
        client.run(&format!("CF.INSERT {key} ITEMS {{1..600}}"));
    }
}

#[test]
fn a_replica_and_a_restart_have_exactly_the_same_sketches() {
    let mut primary = Launch::bare().flags(DEBUG).flags(&["--repl-diskless-sync-delay", "0"]).start();
    let mut client = primary.client();
    client.transcript(EVERY_SKETCH);
    churn(&mut client, 0);
    let replica = primary.replica(Launch::in_memory().flags(DEBUG));
    let mut reader = replica.client();
    for round in 1..4 {
        churn(&mut client, round);
        wait_until("the replica agrees", || reader.run("DEBUG DIGEST") == client.run("DEBUG DIGEST"));
        reader.run("TDIGEST.QUANTILE digest 0.5");
    }
    let digest = client.run("DEBUG DIGEST");
    primary.restart();
    assert_eq!(primary.client().run("DEBUG DIGEST"), digest);
}

#[test]
fn a_filter_that_is_loaded_in_chunks_is_logged_whole() {
    let mut server = Launch::bare().start();
    let mut client = server.client();
    client.transcript(EVERY_SKETCH);
    for (family, key) in [("BF", "bloom"), ("CF", "cuckoo")] {
        let (mut cursor, mut pieces) = (0, Vec::new());
        while let [Reply::Integer(next @ 1..), piece] =
            client.run(&format!("{family}.SCANDUMP {key} {cursor}")).items()
        {
            cursor = *next;
            pieces.push([
                format!("{family}.LOADCHUNK").into(),
                key.into(),
                cursor.to_string().into(),
                piece.bytes().to_vec(),
            ]);
        }
        client.run(&format!("DEL {key}"));
        let mut cut_header = pieces[0].clone();
        cut_header[3].pop();
        assert!(matches!(client.call_with(&cut_header), Reply::Error(_)));
        pieces.iter().for_each(|request| assert_eq!(client.call_with(request).to_string(), "+OK"));
    }
    server.restart();
    server.client().transcript(HOLDS_EVERY_SKETCH);
}

#[test]
fn a_damaged_payload_is_refused_or_can_be_used() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript(&format!("CONFIG SET rdbcompression no\n{EVERY_SKETCH}"));
    let uses = [
        "BF.MADD k x y",
        "CF.INSERT k ITEMS a a a",
        "CF.DEL k a",
        "CMS.INCRBY k a 1",
        "TOPK.ADD k x",
        "DUMP k",
    ];
    let uses =
        [&uses[..], &["TDIGEST.RANK k 1.5", "TDIGEST.QUANTILE k 0.9", "ARRING k 2 x", "DEL k"]].concat();
    for key in client.run("KEYS *").texts() {
        let payload = client.run(&format!("DUMP {key}")).bytes().to_vec();
        let body = &payload[..payload.len() - 8];
        for (at, byte) in (0..body.len()).flat_map(|at| [(at, 0), (at, 0x3f)]) {
            let mut damaged = body.to_vec();
            damaged[at] = byte;
            damaged.extend(checksum(CrcAlgorithm::Crc64Redis, &damaged).to_le_bytes());
            if !matches!(client.call_with(&[&b"RESTORE"[..], b"k", b"0", &damaged]), Reply::Error(_)) {
                assert_eq!(client.pipeline(&uses).last(), Some(&Reply::Integer(1)), "{}", server.log());
            }
        }
    }
    client.transcript(HOLDS_EVERY_SKETCH);
}

/// The replica is a socket that asks as a Redis does.
#[test]
fn a_redis_gets_sketches_only_if_it_is_said_to_have_the_modules() {
    let server = Server::with(&["--repl-diskless-sync", "no"]);
    let mut client = server.client();
    client.run("BF.ADD k a");
    server.client().check("PSYNC ? -1", "-ERR the replica could not load the key...");
    client.run("CONFIG SET repl-redis-has-modules yes");
    assert!(server.client().call("PSYNC ? -1").to_string().contains("FULLRESYNC"));

    client.transcript("CONFIG SET repl-redis-has-modules no\nCLIENT KILL TYPE replica\nDEL k");
    let mut replica = server.client();
    assert!(replica.call("PSYNC ? -1").to_string().contains("FULLRESYNC"));
    client.check("BF.ADD k a", "-ERR a replica is attached that may not support JSON and sketches");
    client.check("ARSET k 0 a", ":1");
}
