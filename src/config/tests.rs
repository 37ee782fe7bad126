use std::ffi::OsString;
use std::fs;

use proptest::prelude::{any, prop, proptest};

use super::load::LoadError;
use super::load::Loader;
use super::{Config, MaxmemoryPolicy, Setting};
use crate::server::ConfigFiles;

fn load(text: impl AsRef<[u8]>) -> Result<Config, LoadError> {
    let mut loader = Loader::new(".".into(), &ConfigFiles);
    loader.read_text(text.as_ref(), "test.conf")?;
    Ok(loader.config)
}

fn from_args(args: &[&str]) -> Result<Config, LoadError> {
    Config::from_args(&args.iter().map(OsString::from).collect::<Vec<_>>(), ".".into(), &ConfigFiles)
}

fn get(config: &Config, name: &str) -> String {
    String::from_utf8(Setting::find(name.as_bytes()).unwrap().get(config)).unwrap()
}

fn mistake(outcome: Result<Config, LoadError>) -> String {
    outcome.err().expect("the settings were accepted").to_string()
}

fn all_lines(config: &Config) -> Vec<String> {
    Setting::all().iter().map(|setting| setting.line(config)).collect()
}

#[test]
fn every_default_reads_back() {
    let lines = all_lines(&Config::default());
    assert_eq!(all_lines(&load(lines.join("\n")).unwrap()), lines);
}

#[test]
fn the_example_file_shows_each_honoured_setting_with_its_help_and_default() {
    let example = include_str!("../../redis.conf.example");
    let default = Config::default();
    for setting in Setting::documented() {
        let entry = format!("# {}\n# {}\n", setting.help, setting.line(&default));
        assert!(example.contains(&entry), "redis.conf.example lacks:\n{entry}");
    }
    assert_eq!(all_lines(&load(example).unwrap()), all_lines(&default));
}

#[test]
fn files_are_read_however_they_were_saved() {
    let text = "\u{feff}MAXMEMORY\t'1GB' \r\n\r\n  # a \"comment\r\nmaxmemory-policy ALLKEYS-lru\r\ndbfilename \"a\\x20#.rdb\"";
    let config = load(text).unwrap();
    assert_eq!((config.maxmemory, config.maxmemory_policy), (1 << 30, MaxmemoryPolicy::AllkeysLru));
    assert_eq!(config.dbfilename, "a #.rdb");
    assert!(mistake(load("# old Mac\rport 1\r")).contains("LF or CRLF"));
    assert!(mistake(load(b"\xff\xfep\0o\0")).contains("not UTF-8"));
}

#[test]
fn save_rules_add_up_until_an_empty_one() {
    assert_eq!(get(&load("save 900 1\nsave 300 10").unwrap(), "save"), "900 1 300 10");
    assert_eq!(get(&load("save 900 1\nsave ''\nsave 5 5").unwrap(), "save"), "5 5");
    assert_eq!(get(&load("save 900 1\nsave").unwrap(), "save"), "");
}

#[test]
fn a_mistake_names_its_line_but_no_password() {
    for (line, message) in [
        ("maxmemory lots", "'maxmemory': \"lots\": argument must be a memory value"),
        ("maxmemory 99999999999gb", "'maxmemory': \"99999999999gb\": argument must be a memory value"),
        ("port 65536", "'port': \"65536\": argument must be between 0 and 65535 inclusive"),
        ("port", "'port': wrong number of arguments"),
        ("requirepas secret", "'requirepas': no such setting"),
        ("requirepass=secret", "'requirepass=': no such setting"),
        ("requirepass top secret", "'requirepass': wrong number of arguments"),
        ("requirepass \"secret", "'requirepass': unbalanced quotes"),
        (
            "socket-mark-id 1",
            "'socket-mark-id': \"1\": not supported. Zest leaves the marks and source addresses of its sockets to the kernel.",
        ),
        (
            "loadmodule a.so",
            "'loadmodule': not supported. Zest has no modules. JSON and Bloom filters are built in: remove the line.",
        ),
    ] {
        assert_eq!(mistake(load(format!("timeout 0\n{line}"))), format!("test.conf line 2: {message}"));
    }
}

#[test]
fn includes_follow_patterns_in_order_and_refuse_cycles() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path().display();
    fs::write(folder.path().join("a.conf"), "port 1\ntimeout 1").unwrap();
    fs::write(folder.path().join("b.conf"), "port 2").unwrap();
    fs::write(folder.path().join("loop"), "include loop").unwrap();
    let config = load(format!("include {dir}/*.conf\ninclude {dir}/*.none")).unwrap();
    assert_eq!((config.port, config.timeout), (2, 1));
    assert!(mistake(load(format!("dir {dir}\ninclude loop"))).ends_with("it includes itself"));
    assert!(mistake(load(format!("include {dir}/missing"))).contains("missing"));
}

#[test]
fn flags_take_every_form_that_redis_server_does() {
    let args = ["--save", "--port=7", "--maxmemory '1kb'", "--requirepass", "--x", "--bind", "a", "-b"];
    let config = from_args(&args).unwrap();
    let values = ["save", "port", "maxmemory", "requirepass", "bind"].map(|name| get(&config, name));
    assert_eq!(values, ["", "7", "1024", "--x", "a -b"]);
    assert_eq!(mistake(from_args(&["--prot", "1"])), "the command line: 'prot': no such setting");
}

#[test]
fn a_rewrite_touches_only_what_changed() {
    let old = "# note\nmaxmemory 100mb\nslave-priority 1\nreplica-priority 2\nuser old\ntimeout 5";
    let mut config = load(old).unwrap();
    (config.replica_priority, config.port) = (3, 1);
    let new = config.rewritten(old.as_bytes(), &[b"user new".to_vec()], &ConfigFiles);
    let wanted = "# note\nmaxmemory 100mb\nreplica-priority 3\nuser new\ntimeout 5\n# Generated by CONFIG REWRITE\nport 1\n";
    assert_eq!(String::from_utf8(new).unwrap(), wanted);
}

#[test]
fn a_rewritten_setting_moves_below_an_include_that_could_override_it() {
    let new = load("port 2").unwrap().rewritten(b"port 1\ninclude other\n", &[], &ConfigFiles);
    assert_eq!(new, b"include other\n# Generated by CONFIG REWRITE\nport 2\n");
}

#[test]
fn a_word_with_a_quote_is_refused() {
    for (name, value) in [("oom-score-adj-values", "\""), ("bind", "127.0.0.1 -'"), ("replicaof", "\" 1")] {
        assert!(
            Setting::find(name.as_bytes()).unwrap().set(&mut Config::default(), value.as_bytes()).is_err()
        );
    }
}

proptest! {
    #[test]
    fn any_accepted_value_survives_a_rewrite(
        setting in prop::sample::select(Setting::all().iter().map(|setting| setting.name.clone()).collect::<Vec<_>>()),
        value in "([0-9]{1,20}(kb|%)?|yes|no|pubsub|[ -~]|\\PC|\n){0,3}( [0-9]{1,3}){0,3}",
        password in any::<Vec<u8>>(),
    ) {
        let mut config = Config::default();
        Setting::find(setting.as_bytes()).unwrap().set(&mut config, value.as_bytes()).ok();
        Setting::find(b"masterauth").unwrap().set(&mut config, &password).unwrap();
        assert_eq!(all_lines(&load(config.rewritten(b"", &[], &ConfigFiles)).unwrap()), all_lines(&config));
    }
}
