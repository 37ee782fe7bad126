//! Users, their permissions, the log of refusals, and the ACL file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Client, Launch, Reply, Server, transcript};

/// The SHA-256 of `secret`.
const HASH: &str = "2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b";

/// Creates a user with these rules, and gives an administrator's connection and the user's.
fn log_in(server: &Server, rules: &str) -> (Client, Client) {
    let (mut admin, mut user) = (server.client(), server.client());
    admin.check(&format!("ACL SETUSER ann on >secret {rules}"), "+OK");
    user.check("AUTH ann secret", "+OK");
    (admin, user)
}

#[test]
fn passwords_and_the_switch_decide_who_logs_in() {
    transcript(&format!(
        "
        ACL SETUSER ann #{HASH} >other +acl
        AUTH ann secret -> -WRONGPASS invalid username-password pair or user is disabled.
        ACL SETUSER ann on <other
        AUTH ann other -> -WRONGPASS...
        AUTH nobody secret -> -WRONGPASS...
        ACL WHOAMI -> default
        AUTH ann secret -> +OK
        ACL WHOAMI -> ann
        "
    ));
}

#[test]
fn rules_are_described_as_they_can_be_set() {
    transcript(&format!(
        r#"
        ACL SETUSER ann on >secret ~a* %R~b %W~b %W~c &news +@READ -get +config|get +select|0 +get (+set ~x)
        ACL LIST -> ["user ann on sanitize-payload #{HASH} ~a* ~b %W~c resetchannels &news -@all +@read +config|get +select|0 +get (~x resetchannels -@all +set)" "user default on nopass sanitize-payload ~* &* +@all"]
        ACL SETUSER ann reset (allkeys)
        ACL GETUSER ann
        -> [flags [off sanitize-payload] passwords [] commands "-@all" keys "" channels "" selectors [[commands "-@all" keys "~*" channels ""]]]
        ACL GETUSER nobody -> nil
        "#
    ));
}

#[test]
fn a_bad_rule_changes_nothing() {
    transcript(
        r#"
        ACL SETUSER ann on +nope -> -ERR Error in ACL SETUSER modifier '+nope': Unknown command or category name in ACL
        ACL SETUSER ann allkeys ~a -> -ERR Error in ACL SETUSER modifier '~a': Adding a pattern after the * pattern...
        ACL SETUSER ann %~a -> -ERR Error in ACL SETUSER modifier '%~a': Syntax error
        ACL SETUSER ann (+get -> -ERR Unmatched parenthesis in acl selector starting at '(+get'.
        ACL SETUSER ann "+select|a b" -> -ERR Error in ACL SETUSER modifier '+select|a b': Syntax error
        ACL SETUSER "a b" -> -ERR Usernames can't contain spaces or null characters
        ACL USERS -> [default]
        ACL DELUSER default -> -ERR The 'default' user cannot be removed
        "#,
    );
}

#[test]
fn commands_keys_and_channels_are_checked() {
    let server = Server::start();
    let (mut admin, mut user) =
        log_in(&server, "+@all -@dangerous -client|id -select +select|1 ~own:* %R~shared &news.*");
    user.transcript(
        "
        FLUSHALL -> -NOPERM User ann has no permissions to run the 'flushall' command
        CLIENT ID -> -NOPERM User ann has no permissions to run the 'client|id' command
        SELECT 2 -> -NOPERM...
        SELECT 1 -> +OK
        SET own:1 v -> +OK
        SET shared v -> -NOPERM No permissions to access a key
        MGET own:1 shared -> [v nil]
        ZUNIONSTORE own:2 2 shared other -> -NOPERM No permissions to access a key
        PUBLISH news.today m -> :0
        PUBLISH sport m -> -NOPERM No permissions to access a channel
        PSUBSCRIBE news.t* -> -NOPERM No permissions to access a channel
        ",
    );
    admin.check("ACL DRYRUN ann GET other", r#""User ann has no permissions to access the 'other' key""#);
    assert_eq!(admin.info("acl_access_denied_key"), "2");
}

#[test]
fn one_selector_must_allow_the_whole_command() {
    let server = Server::start();
    let (_, mut user) = log_in(&server, "+mget ~a (+mget +set ~b)");
    user.transcript("MGET a -> [nil] \n SET b 1 -> +OK \n SET a 1 -> -NOPERM... \n MGET a b -> -NOPERM...");
}

#[test]
fn sort_reads_other_keys_only_for_a_user_who_may_read_all() {
    let server = Server::start();
    let (mut admin, mut user) = log_in(&server, "+@all ~own");
    user.check(
        "SORT own GET secret:*",
        "-ERR GET option of SORT denied due to insufficient ACL permissions.",
    );
    admin.check("ACL SETUSER ann %R~*", "+OK");
    user.check("SORT own GET secret:*", "[]");
}

#[test]
fn transactions_scripts_and_waiters_cannot_escape_a_check() {
    let server = Server::start();
    let (mut admin, mut user) = log_in(&server, "+@all ~own");
    user.transcript(
        r#"
        EVAL "return redis.pcall('GET', 'other')" 0 -> -ERR ACL failure in script: No permissions to access a key
        EVAL "return {redis.acl_check_cmd('GET', 'own'), redis.acl_check_cmd('GET', 'other')}" 0 -> [:1 nil]
        MULTI
        INCR own -> +QUEUED
        "#,
    );
    admin.check("ACL SETUSER ann -incr", "+OK");
    assert!(user.call("EXEC").items()[0].text().starts_with("NOPERM"));
    user.block("BLPOP own 0");
    admin.transcript("ACL SETUSER ann resetkeys \n RPUSH own item");
    user.expect("-NOPERM No permissions to access a key");
    let log = admin.call("ACL LOG");
    let contexts: Vec<_> = log.items().iter().map(|entry| entry.field("context").text()).collect();
    assert_eq!(contexts, ["toplevel", "multi", "lua"]);
}

#[test]
fn the_log_groups_like_refusals_and_is_bounded() {
    let server = Server::with(&["--acllog-max-len", "2"]);
    let (mut admin, mut user) = log_in(&server, "+get");
    for key in ["a", "b", "c", "b"] {
        user.check(&format!("GET {key}"), "-NOPERM...");
    }
    let log = admin.call("ACL LOG");
    let entries: Vec<_> = log
        .items()
        .iter()
        .map(|entry| (entry.field("object").text(), entry.field("count").integer()))
        .collect();
    assert_eq!(entries, [("b".to_owned(), 2), ("c".to_owned(), 1)]);
    admin.transcript("ACL LOG RESET -> +OK \n ACL LOG -> []");
}

#[test]
fn losing_a_user_or_a_channel_closes_the_connection() {
    let server = Server::start();
    let (mut admin, mut subscriber) = log_in(&server, "+@all &a &b");
    let (_, mut idle) = log_in(&server, "");
    subscriber.check("SUBSCRIBE a", "[subscribe a :1]");
    admin.transcript(
        "ACL SETUSER ann resetchannels &a \n PUBLISH a kept -> :1 \n ACL SETUSER ann resetchannels",
    );
    subscriber.expect("[message a kept]");
    subscriber.expect("closed");
    idle.check("PING", "+PONG");
    admin.check("ACL DELUSER ann nobody", ":1");
    idle.expect("closed");
}

#[test]
fn users_come_from_the_config_file_and_go_back_to_it() {
    let mut server = Launch::in_memory().config("user ann on >secret ~* +@all\nuser default off\n").start();
    server.client().transcript(
        "PING -> -NOAUTH... \n AUTH ann secret \n ACL SETUSER bob on >secret (+get ~a) \n CONFIG REWRITE",
    );
    server.restart();
    server
        .client()
        .transcript("PING -> -NOAUTH... \n AUTH bob secret \n GET a -> nil \n GET b -> -NOPERM...");
}

#[test]
fn a_bad_user_line_stops_the_start() {
    for (lines, complaint) in [
        ("user ann +nope", "+nope"),
        ("user ann\nuser ann", "Duplicate user"),
        ("user ann\naclfile users.acl", "not both"),
        ("aclfile missing.acl", "missing.acl"),
    ] {
        let log = Launch::in_memory().config(lines).try_start().err().expect(lines);
        assert!(log.contains(complaint), "{lines} gave {log}");
    }
}

#[test]
fn the_acl_file_is_loaded_whole_or_not_at_all() {
    let users = "\u{feff}# staff\r\n\r\nuser ann\ton  >secret ~* +@all\r\n";
    let server = Launch::in_memory().file("users.acl", users).flags(&["--aclfile", "users.acl"]).start();
    let path = server.dir().join("users.acl");
    let mut client = server.client();
    client.transcript("AUTH ann secret \n ACL SETUSER bob \n ACL SAVE \n ACL DELUSER bob \n ACL LOAD");
    assert!(!fs::read_to_string(&path).unwrap().contains("secret"));

    fs::write(&path, "user eve on\nuser ann <secret\n").unwrap();
    let error = client.call("ACL LOAD").text();
    assert!(error.contains("users.acl:2") && !error.contains("secret"), "{error}");
    client.check("ACL USERS", "[ann bob default]");

    fs::write(&path, "").unwrap();
    client.check("ACL LOAD", "+OK");
    client.expect("closed");
}

#[test]
fn generated_passwords_have_the_bits_asked_for() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("ACL GENPASS 5").text().len(), 2);
    assert_ne!(client.call("ACL GENPASS").text(), client.call("ACL GENPASS").text());
    client.check("ACL GENPASS 0", "-ERR ACL GENPASS argument must be...");
}

#[test]
fn saving_users_keeps_a_link_and_the_permissions_of_its_file() {
    let launch = Launch::in_memory().file("real.acl", "").flags(&["--aclfile", "link.acl"]);
    let (real, link) = (launch.dir().join("real.acl"), launch.dir().join("link.acl"));
    symlink(&real, &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let server = launch.start();
    server.client().transcript("ACL SETUSER ann \n ACL SAVE");
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains("user ann"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_is_written_back_is_closed_to_others() {
    for (name, command) in [("users.acl", "ACL SAVE"), ("redis.conf", "CONFIG REWRITE")] {
        let server =
            Launch::in_memory().after("umask 0").config("aclfile users.acl").file("users.acl", "").start();
        let path = server.dir().join(name);
        for (before, after) in [(Some(0o644), 0o640), (Some(0o400), 0o400), (None, 0o600)] {
            match before {
                Some(mode) => fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            server.client().run(command);
            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, after, "{command}");
        }
    }
}

const OPEN_DEFAULT: &str = "user default on nopass ~* &* +@all\n";

#[track_caller]
fn log_in_with_only(password: &str, server: &Server) -> Client {
    let mut client = server.client();
    client.transcript("GET k -> -NOAUTH... \n AUTH default other -> -WRONGPASS...");
    client.check(&format!("AUTH {password}"), "+OK");
    client
}

#[test]
fn requirepass_closes_a_default_user_that_has_nopass() {
    let password = "requirepass secret\n";
    for launch in [
        Launch::in_memory().config(&[OPEN_DEFAULT, password].concat()),
        Launch::in_memory().config(&[password, OPEN_DEFAULT].concat()),
        Launch::in_memory().config(OPEN_DEFAULT).flags(&["--requirepass", "secret"]),
        Launch::in_memory().config(password).flags(&["--user", "default", "on", "nopass", "~*", "+@all"]),
        Launch::in_memory().config("include users\nrequirepass secret").file("users", OPEN_DEFAULT),
        Launch::in_memory().config("aclfile users\nrequirepass secret").file("users", OPEN_DEFAULT),
    ] {
        let mut server = launch.start();
        log_in_with_only("secret", &server).run("CONFIG REWRITE");
        server.restart();
        log_in_with_only("secret", &server);
    }
}

#[test]
fn a_password_that_is_set_later_outlasts_an_open_acl_file() {
    let mut server = Launch::in_memory().config("aclfile users").file("users", OPEN_DEFAULT).start();
    server.client().transcript("CONFIG SET requirepass secret \n ACL LOAD \n CONFIG REWRITE");
    log_in_with_only("secret", &server);
    server.restart();
    log_in_with_only("secret", &server).run("ACL SAVE");
    assert!(!fs::read_to_string(server.dir().join("users")).unwrap().contains("nopass"));
}

#[test]
fn a_default_user_with_its_own_password_keeps_it_beside_requirepass() {
    let server = Launch::in_memory().config("user default on >secret ~* +@all\nrequirepass other").start();
    log_in_with_only("secret", &server);
    assert!(server.log().contains("'requirepass' has no effect"));
}

#[test]
fn a_client_that_never_logs_in_is_dropped_in_the_end() {
    let server = Server::with(&["--requirepass", "secret"]);
    let mut client = server.client();
    for _ in 0..9 {
        client.pipeline(["PING"; 1111]);
    }
    client.send("PING");
    assert_eq!(client.read(), Reply::Closed);
}
