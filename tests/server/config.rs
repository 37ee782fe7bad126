//! Config files, flags and CONFIG, and the server as a process.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use crate::support::{Client, Launch, Server, encode, free_port, transcript, wait_until};

const PROGRAM: &str = env!("CARGO_BIN_EXE_zest-server");

#[test]
fn get_takes_names_aliases_and_patterns() {
    transcript(
        "
        CONFIG SET zset-max-ziplist-entries 7 maxmemory 1gb  -> +OK
        CONFIG GET zset-max-listpack-entries                 -> [zset-max-listpack-entries 7]
        CONFIG GET MAXMEMORY maxmemory                       -> [MAXMEMORY 1073741824]
        !pairs CONFIG GET zset-max-*-entries nothing         -> [zset-max-listpack-entries 7 zset-max-ziplist-entries 7]
        CONFIG GET key-load-*                                -> []
        CONFIG GET key-load-delay                            -> [key-load-delay 0]
        HELLO 3
        CONFIG GET timeout                                   -> %[timeout 0]
        ",
    );
}

#[test]
fn set_changes_all_or_nothing() {
    transcript(
        "
        CONFIG SET timeout 9 maxmemory lots
        -> -ERR CONFIG SET failed (possibly related to argument 'maxmemory') - argument must be a memory value
        CONFIG SET timeout 9 TIMEOUT 8
        -> -ERR CONFIG SET failed (possibly related to argument 'TIMEOUT') - duplicate parameter
        CONFIG SET timeout 9 databases 1
        -> -ERR CONFIG SET failed (possibly related to argument 'databases') - can't set immutable config
        CONFIG SET timeout 9 dir /
        -> -ERR CONFIG SET failed (possibly related to argument 'dir') - can't set protected config
        CONFIG SET timeout 9 a b  -> -ERR Unknown option or number of arguments for CONFIG SET - 'a'
        CONFIG SET timeout 9 hz   -> -ERR syntax error
        CONFIG GET timeout        -> [timeout 0]
        CONFIG REWRITE            -> -ERR The server is running without a config file
        ",
    );
}

#[test]
fn a_new_port_takes_effect_and_a_busy_one_changes_nothing() {
    let (server, other) = (Server::start(), Server::start());
    let mut client = server.client();
    client.check(&format!("CONFIG SET timeout 9 port {}", other.port()), "-ERR CONFIG SET failed...");
    server.client().check("CONFIG GET timeout", "[timeout 0]");
    let port = free_port();
    client.run(&format!("CONFIG SET port {port}"));
    Client::connect(port).unwrap().check("PING", "+PONG");
}

#[test]
fn a_rewritten_file_keeps_its_comments_and_starts_the_same_server() {
    let mut server = Launch::in_memory().config("# mine\ntimeout 5\nrename-command flushall wipe\n").start();
    server.client().transcript(
        "
        CONFIG SET timeout 60 masterauth \"a b\\n\" requirepass secret
        ACL SETUSER ann on >pw +ping
        CONFIG REWRITE  -> +OK
        ",
    );
    assert!(fs::read_to_string(server.dir().join("redis.conf")).unwrap().starts_with("# mine\ntimeout 60\n"));
    server.restart();
    server.client().transcript(
        "
        AUTH secret            -> +OK
        CONFIG GET masterauth  -> [masterauth \"a b\\n\"]
        FLUSHALL               -> -ERR unknown command...
        WIPE                   -> +OK
        AUTH ann pw            -> +OK
        ",
    );
}

#[test]
fn a_mistake_stops_the_start_in_one_line() {
    let log = Launch::in_memory().config("timeout 0\nrequirepas secret\n").try_start().err().unwrap();
    assert!(log.ends_with("redis.conf line 2: 'requirepas': no such setting\n"), "{log}");
    assert_eq!(log.lines().count(), 1);
}

#[test]
fn a_setting_without_effect_is_kept_and_logged_once() {
    let server = Server::with(&["--lookahead", "4"]);
    server.client().transcript("CONFIG SET timeout 1000\nCONFIG GET lookahead -> [lookahead 4]");
    assert_eq!(server.log().matches("lookahead has no effect").count(), 1);
}

#[test]
fn the_log_file_survives_rotation_and_the_pid_file_goes_with_the_server() {
    let mut server = Server::with(&["--logfile", "zest.log", "--pidfile", "zest.pid"]);
    let (log, pidfile) = (server.dir().join("zest.log"), server.dir().join("zest.pid"));
    assert_eq!(fs::read_to_string(&pidfile).unwrap(), format!("{}\n", server.pid()));
    fs::remove_file(&log).unwrap();
    server.client().run("CONFIG SET activedefrag yes");
    assert!(fs::read_to_string(&log).unwrap().contains("activedefrag"));
    server.signal("TERM");
    assert!(server.wait_for_exit().success());
    assert!(!pidfile.exists());
}

/// A command line for a server that the test must end itself.
fn command_in(folder: &tempfile::TempDir, port: u16) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--logfile", "log", "--dir"]);
    command.arg(folder.path()).args(["--appendonly", "no"]);
    command
}

fn shut_down(port: u16) {
    wait_until("the server listens", || Client::connect(port).is_ok());
    Client::connect(port).unwrap().check("SHUTDOWN NOSAVE", "closed");
}

#[test]
fn a_daemon_returns_at_once_and_serves() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    assert!(command_in(&folder, port).args(["--daemonize", "yes"]).output().unwrap().status.success());
    shut_down(port);
}

#[test]
fn systemd_hears_when_the_server_is_ready() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let path = folder.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut server = command_in(&folder, port)
        .args(["--supervised", "systemd"])
        .env("NOTIFY_SOCKET", path)
        .spawn()
        .unwrap();
    let mut message = [0; 100];
    let len = systemd.recv(&mut message);
    shut_down(port);
    assert!(server.wait().unwrap().success());
    assert!(message[..len.unwrap()].ends_with(b"READY=1\n"));
}

#[test]
fn help_lists_the_settings_with_their_defaults() {
    let help = Command::new(PROGRAM).arg("--help").output().unwrap();
    assert!(String::from_utf8(help.stdout).unwrap().contains("--maxmemory-policy noeviction"));
}

/// A server whose file, in the folder above its `dir`, includes `part.conf` by a relative path.
fn including(part: &str) -> Server {
    Launch::in_memory().file("parts/part.conf", part).config("dir parts\ninclude part.conf\n").start()
}

#[test]
fn a_rewrite_overrides_an_included_file_and_copies_nothing_from_it() {
    let mut server = including("masterauth secret\ntimeout 500\nuser ann on nopass +ping\n");
    server.client().transcript("CONFIG SET timeout 0 \n CONFIG REWRITE \n CONFIG REWRITE");
    let text = fs::read_to_string(server.dir().join("redis.conf")).unwrap();
    assert!(!text.contains("secret") && !text.contains("user ann"), "{text}");
    server.restart();
    server.client().transcript(
        "CONFIG GET timeout -> [timeout 0] \n CONFIG GET masterauth -> [masterauth secret] \n AUTH ann any -> +OK",
    );
}

#[test]
fn a_rewrite_copies_no_user_from_a_file_that_a_flag_includes() {
    let launch = Launch::in_memory().config("timeout 0\n").file("users", "user ann on nopass +ping\n");
    let mut server = launch.flags(&["--include", "users"]).start();
    server.client().transcript("CONFIG REWRITE -> +OK");
    server.restart();
    server.client().transcript("AUTH ann any -> +OK");
}

#[test]
fn a_rewrite_fails_if_an_included_user_would_come_back() {
    including("user ann on nopass +ping\n").client().transcript(
        "ACL DELUSER ann \n CONFIG REWRITE -> -ERR Rewriting config file: user 'ann' has changed...",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_password_in_a_flag_is_hidden_from_other_processes() {
    let server = Server::with(&["--hz", "11", "--requirepass", "secret", "--timeout", "500"]);
    let shown = fs::read_to_string(format!("/proc/{}/cmdline", server.pid())).unwrap();
    assert!(shown.trim_end_matches('\0').ends_with("--hz\x0011"), "{shown:?}");
    server.client().transcript("AUTH secret \n CONFIG GET timeout -> [timeout 500]");
}

#[test]
fn sigterm_ends_the_first_load_with_a_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("appendonly.aof"), encode(&["EVAL", "for i = 1, 1e10 do end", "0"])).unwrap();
    let flags = ["--appendonly", "yes", "--busy-reply-threshold", "1", "--pidfile", "pid"];
    let mut server = command_in(&folder, free_port()).args(flags).spawn().unwrap();
    let log = || fs::read_to_string(path("log")).unwrap_or_default();
    wait_until("the load is under way", || log().contains("Slow script"));
    Command::new("sh").args(["-c", &format!("kill {}", server.id())]).status().unwrap();
    assert!(server.wait().unwrap().success());
    assert!(!log().contains("Ready") && !path("pid").exists() && !path("dump.rdb").exists(), "{}", log());
}

#[test]
fn a_hangup_does_not_end_the_server() {
    let server = Server::start();
    server.signal("HUP");
    server.client().check("PING", "+PONG");
}

#[test]
#[cfg(target_os = "linux")]
fn a_background_save_succeeds_though_the_launcher_ignores_sigchld() {
    let server = Launch::in_memory().after(r#"set -- env --ignore-signal=CHLD "$@""#).start();
    let mut client = server.client();
    client.transcript("SET k v \n BGSAVE");
    wait_until("the save has ended", || client.info("rdb_bgsave_in_progress") == "0");
    assert_eq!(client.info("rdb_last_bgsave_status"), "ok");
}

#[test]
fn a_flush_is_lazy_by_default_only_if_that_is_set() {
    let server = Server::start();
    let mut client = server.client();
    client.transcript(
        "SET a 1 \n FLUSHALL \n CONFIG SET lazyfree-lazy-user-flush yes \n SET a 1 \n FLUSHALL SYNC",
    );
    assert_eq!(client.info("lazyfreed_objects"), "0");
    client.pipeline((0..1000).map(|number| format!("SET {number} v")));
    client.run("FLUSHDB");
    wait_until("the keys are freed", || client.info("lazyfreed_objects") == "1000");
}

#[test]
fn the_version_starts_with_redis_s() {
    let output = String::from_utf8(Command::new(PROGRAM).arg("--version").output().unwrap().stdout).unwrap();
    let start = format!("Redis server v={} ", Server::start().client().info("redis_version"));
    assert!(output.starts_with(&start) && output.contains("Zest"), "{output}");
}

#[test]
fn syslog_gets_each_line_with_its_priority() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let daemon = UnixDatagram::bind(&path).unwrap();
    let flags = ["--syslog-enabled", "yes", "--syslog-facility", "local1", "--syslog-socket"];
    let server = Launch::in_memory().flags(&flags).flags(&[path.to_str().unwrap()]).start();
    let mut message = [0; 200];
    daemon.set_nonblocking(true).and_then(|()| daemon.recv(&mut message)).unwrap();
    assert!(message.starts_with(format!("<141>redis[{}]: Zest ", server.pid()).as_bytes()));
}

#[test]
fn standard_input_may_come_last() {
    let launch = Launch::in_memory().file("input", "requirepass secret\nhz 7").after("exec <input");
    let server = launch.flags(&["--hz", "9", "--save", "\"\"", "-"]).start();
    server.client().transcript("AUTH secret \n CONFIG GET hz -> [hz 9] \n CONFIG GET save -> [save \"\"]");
    Server::with(&["--requirepass", "-"]).client().check("AUTH -", "+OK");
}

#[test]
fn a_rewrite_after_a_promotion_names_no_primary() {
    let primary = Server::start();
    let server = Launch::in_memory().config(&format!("replicaof 127.0.0.1 {}", primary.port())).start();
    server.client().transcript("REPLICAOF NO ONE \n CONFIG REWRITE");
    assert!(!fs::read_to_string(server.dir().join("redis.conf")).unwrap().contains("replicaof"));
}

#[test]
fn a_config_may_name_what_only_other_servers_have_but_a_slip_is_refused() {
    let config = "rename-command PFDEBUG ''\nprimaryauth x\ndual-channel-replication-enabled no\n\
                  user ann on nopass alldbs -@all +@search +ft.search -module|load";
    Launch::in_memory().config(config).start().client().transcript(
        "
        CONFIG GET masterauth      -> [masterauth x]
        ACL SETUSER ann -flushal   -> -ERR Error in ACL SETUSER modifier...
        ACL SETUSER ann db=1       -> -ERR Error in ACL SETUSER modifier...
        AUTH ann any
        GET k                      -> -NOPERM...
        ",
    );
    assert!(Launch::in_memory().config("rename-command flushal ''").try_start().is_err());
}

#[test]
fn valkeys_names_work() {
    transcript(
        r#"
        SET lock mine
        DELIFEQ lock yours                      -> :0
        DELIFEQ lock mine                       -> :1
        CLIENT CAPA redirect other              -> +OK
        EVAL "return server.call('INCR','n')" 0 -> :1
        SCRIPT LOAD "return 1"
        SCRIPT SHOW e0e1f9fabfc9d4800c877a703b823ac0578ff8db -> "return 1"
        CONFIG SET commandlog-execution-slower-than 0
        CONFIG SET slowlog-log-slower-than -1
        COMMANDLOG LEN slow                     -> :1
        COMMANDLOG GET 0 slow                   -> []
        COMMANDLOG RESET slow                   -> +OK
        SLOWLOG LEN                             -> :0
        "#,
    );
}
