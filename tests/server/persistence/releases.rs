//! `tests/fixtures` has a folder from each release, with every form that the release writes. Once it is out, neither
//! its folder nor what is asked of that here may change.
//!
//! ```sh
//! ZEST_TEST_STORE=tests/fixtures/VERSION cargo test --test server releases   # adds this build's folder
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{EVERY_TYPE, HOLDS_EVERY_TYPE, durable, files, wait_for_background_work};
use crate::cluster::nodes_file_with_every_form;
use crate::sketch::{EVERY_SKETCH, HOLDS_EVERY_SKETCH};
use crate::support::{Client, Launch, PROMPT, Reply};

type Folder = Vec<(PathBuf, Vec<u8>)>;

const OTHER_FORMS: &str = r#"
    MSET byte -7 short 300
    SETRANGE wide 70000 end
    BLESS SET short NO-EVICT
    HSET fields a 1 b two
    HSETEX timed PXAT 9000000000004 FIELDS 1 a 1
    ZADD scores 1.5 a inf b
    ZADD race TIEBREAK FIRSTHIGH SCORES INT64 9007199254740993 bob 9007199254740993 ann -1 cat
    ZADD laps 61.5 bob
    ZCONFIG laps TIEBREAK FIRSTLOW
    ZADD laps PXAT 9000000000005 61.5 ann
    ARMSET sparse 0 -7 5000000000 far
    JSON.SET document $ '{"text":"a\n","numbers":[-1,300,70000,18446744073709551615,59.5],"flags":[true,false,null]}'
    JSON.ARRAPPEND document $.flags {}
    XADD produced 1-0 f v
    XCFGSET produced IDMP-DURATION 86400 IDMP-MAXSIZE 7
    XADD produced IDMP shop order * f v
    XADD released 1-0 f v
    XADD released 2-0 f w
    XADD released 3-0 f x
    XDEL released 2-0
    XGROUP CREATE released readers 0
    XGROUP CREATECONSUMER released readers idle
    XREADGROUP GROUP readers ann STREAMS released >
    XNACK released readers FAIL IDS 1 1-0
"#;

const HOLDS_OTHER_FORMS: &str = r#"
    MGET byte short                     -> ["-7" 300]
    GETRANGE wide 69999 -1              -> "\x00end"
    BLESS GET short                     -> [NO-EVICT]
    HGETALL fields                      -> [a 1 b two]
    HPEXPIRETIME timed FIELDS 1 a       -> [:9000000000004]
    ZRANGE scores 0 -1 WITHSCORES       -> [a 1.5 b inf]
    ZCONFIG race                        -> [tiebreak firsthigh scores int64]
    ZRANGE race 0 -1 REV WITHSCORES     -> [bob 9007199254740993 ann 9007199254740993 cat "-1"]
    ZCONFIG laps                        -> [tiebreak firstlow scores double]
    ZRANGE laps 0 -1 WITHSCORES         -> [bob 61.5 ann 61.5]
    ZPEXPIRETIME laps MEMBERS 2 bob ann -> [:-1 :9000000000005]
    ARMGET sparse 0 1 5000000000        -> ["-7" nil far]
    JSON.GET document
    -> "{\"text\":\"a\\n\",\"numbers\":[-1,300,70000,18446744073709551615,59.5],\"flags\":[true,false,null,{}]}"
    XRANGE released - +                 -> [[1-0 [f v]] [3-0 [f x]]]
    XPENDING released readers - + 9     -> [[1-0 "" :-1 :1] [3-0 ann ? :1]]
    XGROUP CREATECONSUMER released readers idle -> :0
    SMEMBERS restored                   -> ["-1" 3 5000000000]
    FCALL one 0                         -> :1
"#;

/// Each key is in the log's base in database 0, and in its commands in database 1.
const DATABASES: [u8; 2] = [0, 1];
const USERS: &[&str] = &["--aclfile", "users.acl"];

fn fill(client: &mut Client, db: u8) {
    let library = "#!lua name=lib\nredis.register_function('one', function() return 1 end)";
    client.transcript(&format!("SELECT {db}\n{OTHER_FORMS}\n{EVERY_SKETCH}\n{EVERY_TYPE}\nSELECT {db}"));
    let payload = client.run("DUMP integers");
    assert_eq!(client.call_with(&[&b"RESTORE"[..], b"restored", b"0", payload.bytes()]), Reply::parse("+OK"));
    assert_eq!(client.call_with(&["FUNCTION", "LOAD", "REPLACE", library]), Reply::parse("lib"));
}

fn write_folder() -> Folder {
    let flags = ["--aof-timestamp-enabled", "yes", "--maxmemory-policy", "allkeys-lru"];
    let server = Launch::bare().file("users.acl", "").flags(USERS).flags(PROMPT).flags(&flags).start();
    let mut client = server.client();
    fill(&mut client, DATABASES[0]);
    client.run("BGREWRITEAOF");
    wait_for_background_work(&mut client);
    fill(&mut client, DATABASES[1]);
    let keys = client.run("KEYS *").texts();
    let kinds = BTreeSet::from_iter(keys.iter().map(|key| client.run(&format!("DUMP {key}")).bytes()[0]));
    assert_eq!(kinds, [0, 1, 2, 4, 5, 7, 21, 24, 26, 27, 28, 160, 161, 162, 163].into());
    let _replica = server.replica(Launch::in_memory());
    client.transcript(
        "
        ACL SETUSER ann on >secret ~shop:* %R~stock:* &news +@read -keys +config|get \"(~log:* +xadd)\"
        ACL SAVE
        CONFIG SET maxmemory-policy allkeys-lfu
        SAVE
        SET unsaved 1
        ",
    );

    let retired = durable();
    retired.client().transcript("SET stale 1\nCONFIG SET appendonly no");
    let retired =
        files(retired.dir()).into_iter().map(|(path, bytes)| (Path::new("retired").join(path), bytes));
    let others = [
        ("nodes.conf".into(), nodes_file_with_every_form()),
        (".gitattributes".into(), b"* binary\n".into()),
    ];
    files(server.dir()).into_iter().chain(retired).chain(others).collect()
}

fn launch<'a>(files: impl Iterator<Item = (&'a Path, &'a Vec<u8>)>) -> Launch {
    files.fold(Launch::bare(), |launch, (path, bytes)| launch.file(path.to_str().unwrap(), bytes))
}

/// The snapshot alone, the log alone, and all of it.
fn parts_of(folder: &Folder) -> [Launch; 3] {
    let files = || folder.iter().map(|(path, bytes)| (&**path, bytes));
    ["dump.rdb", "appendonlydir", ""].map(|part| launch(files().filter(|(path, _)| path.starts_with(part))))
}

fn check_folder(folder: &Folder) {
    let [snapshot, log, whole] = parts_of(folder);
    let [snapshot, log, whole] = [snapshot, log, whole.flags(USERS)].map(Launch::start);
    for (server, db) in
        [&snapshot, &log, &whole].into_iter().flat_map(|server| DATABASES.map(|db| (server, db)))
    {
        let mut client = server.client();
        client.transcript(&format!("SELECT {db}\n{HOLDS_OTHER_FORMS}\n{HOLDS_EVERY_SKETCH}"));
        let produced = client.run("XINFO STREAM produced");
        let fields = ["length", "idmp-maxsize", "iids-added"].map(|name| produced.field(name).clone());
        assert_eq!(fields, [2, 7, 1].map(Reply::Integer));
        client.transcript(HOLDS_EVERY_TYPE);
    }
    assert_ne!(snapshot.client().info("master_replid2"), "0".repeat(40));
    // Only the receipt lets a log start beside a snapshot that holds other data.
    whole.client().transcript(
        "
        SELECT 1
        GET unsaved                    -> 1
        AUTH ann secret                -> +OK
        GET stock:1                    -> nil
        GET unsaved                    -> -NOPERM...
        XADD log:1 1-1 f v             -> 1-1
        ",
    );
    let retired = folder.iter().filter_map(|(path, bytes)| Some((path.strip_prefix("retired").ok()?, bytes)));
    assert!(launch(retired).try_start().err().unwrap().contains("it was turned off"));
}

/// `tests/simulation` opens each `nodes.conf`, as a server would connect to the nodes in it.
#[test]
fn the_folder_of_every_release_opens() {
    for release in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap() {
        let path = release.unwrap().path();
        if path.ends_with("0.1.0") {
            parts_of(&files(&path))
                .map(Launch::start)
                .iter()
                .for_each(|it| it.client().transcript(HOLDS_EVERY_TYPE));
        } else {
            check_folder(&files(&path));
        }
    }
}

#[test]
fn the_folder_of_this_build_holds_every_form() {
    let folder = write_folder();
    check_folder(&folder);
    let Some(root) = env::var_os("ZEST_TEST_STORE").map(PathBuf::from) else { return };
    fs::create_dir(&root).expect("a release's folder is written once");
    for (path, bytes) in folder.iter().map(|(path, bytes)| (root.join(path), bytes)) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).unwrap();
    }
}
