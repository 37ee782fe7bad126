//! Users from the `user` lines of redis.conf or of the ACL file, and back.
//!
//! The errors may reach the log, so they quote a rule only where it cannot be a password.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use tracing::warn;

use super::user::{BadRule, DEFAULT_USER, RuleError, User};
use super::{Acl, Users};
use crate::command::Table;
use crate::config::{Config, Files, UserLine};
use crate::text::{Quoted, without_bom};

/// All the users that the settings call for, the default one included.
pub fn load_users(config: &Config, table: Table, files: &dyn Files) -> Result<Users, String> {
    let lines = match &config.aclfile {
        Some(_) if !config.users.is_empty() => {
            return Err("Define users either in the aclfile or in the config file, but not both.".into());
        }
        Some(path) => read_lines(path, files)?,
        None => config.users.clone(),
    };
    let mut users = Users::new();
    for line in &lines {
        let user = build(line, config, table).map_err(|reason| format!("{}: {reason}.", line.origin))?;
        if users.insert(user.name.clone(), Rc::new(user)).is_some() {
            return Err(format!("{}: Duplicate user '{}' found.", line.origin, line.name.escape_ascii()));
        }
    }
    if config.aclfile.is_some() && config.requirepass.is_none() && !users.contains_key(DEFAULT_USER) {
        warn!("The ACL file has no 'user default' line, so that user may do anything, with no password");
    }
    let default =
        users.entry(DEFAULT_USER.to_vec()).or_insert_with(|| Rc::new(User::stock_default(config, table)));
    if config.requirepass.as_ref().is_some_and(|password| !default.accepts(password)) {
        warn!("'requirepass' has no effect, because a 'user default' line takes its place");
    }
    Ok(users)
}

fn build(line: &UserLine, config: &Config, table: Table) -> Result<User, String> {
    let user = User::new(&line.name, config, table)?.with_rules(&line.rules, config).map_err(explain)?;
    // Redis writes `user default ... nopass` unasked. Whoever adds `requirepass` means to close the server.
    let takes_requirepass = user.name == DEFAULT_USER && user.needs_no_password;
    Ok(if takes_requirepass { user.with_only_password(config.requirepass.as_deref()) } else { user })
}

fn explain(BadRule { number, rule, error }: BadRule) -> String {
    match error {
        RuleError::UnknownName => format!("Error in applying operation '{}': {error}", rule.escape_ascii()),
        _ => format!("{error} (rule {number} of the line)"),
    }
}

/// Unlike redis.conf, the file has no quoting: a word is whatever lies between spaces.
fn read_lines(path: &Path, files: &dyn Files) -> Result<Vec<UserLine>, String> {
    let text = files
        .read(path)
        .map_err(|error| format!("Error loading ACLs, opening file '{}': {error}.", path.display()))?;
    let text = without_bom(&text);
    let mut users = Vec::new();
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)) {
        let origin = format!("{}:{number}", path.display());
        // A file that hid its users in one long comment would leave the server open.
        if line.contains(&b'\r') || line.contains(&0) {
            return Err(format!("{origin}: the file must be UTF-8 text, with lines that end in LF or CRLF."));
        }
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        match (words.next(), words.next()) {
            (None | Some([b'#', ..]), _) => {}
            (Some(keyword), Some(name)) if keyword.eq_ignore_ascii_case(b"user") => {
                let (name, rules) = (name.to_vec(), words.map(Vec::from).collect());
                users.push(UserLine { origin, name, rules, is_in_main_file: true });
            }
            _ => return Err(format!("{origin} should start with user keyword followed by the username.")),
        }
    }
    Ok(users)
}

impl Acl {
    /// Each user's line, as ACL LIST shows it and the ACL file holds it.
    pub(super) fn file_lines(&self) -> Vec<Vec<u8>> {
        self.users().map(|user| user.words().join(&b' ')).collect()
    }

    /// The `user` lines for CONFIG REWRITE: none, if an ACL file holds the users.
    ///
    /// A user may be defined only once, so one from an included file or a flag is left there. If it has
    /// changed since, this fails, or the next start would quietly undo the change.
    pub fn config_lines(&self) -> Result<Vec<Vec<u8>>, String> {
        let config = &self.config;
        if config.aclfile.is_some() {
            return Ok(Vec::new());
        }
        // A line that only repeats what is implied would later override a new `requirepass`.
        let mut left_out = HashSet::from([User::stock_default(config, self.table).words()]);
        for line in config.users.iter().filter(|line| !line.is_in_main_file) {
            let words = build(line, config, self.table)?.words();
            if self.user(&line.name).is_none_or(|user| user.words() != words) {
                let (name, origin) = (line.name.escape_ascii(), &line.origin);
                return Err(format!("user '{name}' has changed, but is defined outside it, in {origin}"));
            }
            left_out.insert(words);
        }
        let lines = self.users().map(User::words).filter(|words| !left_out.contains(words));
        Ok(lines.map(|words| words.into_iter().map(quote).collect::<Vec<_>>().join(&b' ')).collect())
    }
}

fn quote(word: Vec<u8>) -> Vec<u8> {
    if word.iter().any(|byte| b"\"'".contains(byte)) { Quoted(&word).to_string().into_bytes() } else { word }
}
