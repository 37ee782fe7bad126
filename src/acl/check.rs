//! The checks that admission makes, and what a refusal tells the client and the log.

use std::rc::Rc;

use super::log::{Reason, Refusal};
use super::selector::Denial;
use super::user::{DEFAULT_USER, User};
use super::{Acl, Login};
use crate::command::Command;
use crate::resp::CommandError;

/// The log keeps this much of a key, a channel or a user's name.
const LOGGED_BYTES: usize = 16 << 10;

/// Where a request was made.
#[derive(Clone, Copy)]
pub enum Context {
    TopLevel,
    Multi,
    Exec,
    Script,
}

/// Gives a client's line of CLIENT LIST, for the log.
type Describe<'a> = &'a dyn Fn() -> String;

impl Acl {
    /// Fails, and logs it, unless the user may make this request.
    pub fn check(
        &mut self,
        Login { user, .. }: &Login,
        command: &Command,
        argv: &[&[u8]],
        context: Context,
        client: Describe,
    ) -> Result<(), CommandError> {
        let Err(denial) = user.check(command, argv) else { return check_sort(user, command, argv) };
        let (reason, object) = match denial {
            Denial::Command => (Reason::Command, command.name.as_bytes()),
            Denial::Key(position) => (Reason::Key, argv[position]),
            Denial::Channel(position) => (Reason::Channel, argv[position]),
        };
        self.log_refusal(reason, object, &user.name, context, client);
        let why = match denial {
            Denial::Command => String::from_utf8_lossy(&user.explain(denial, command, argv)).into_owned(),
            _ => format!("No permissions to access a {}", reason.name()),
        };
        Err(match context {
            Context::TopLevel | Context::Multi => CommandError::text(format_args!("NOPERM {why}")),
            Context::Script => CommandError::text(format_args!("ERR ACL failure in script: {why}")),
            Context::Exec => changed_since_queued(denial),
        })
    }

    pub fn log_in(
        &mut self,
        name: Option<&[u8]>,
        password: &[u8],
        command: &Command,
        context: Context,
        client: Describe,
    ) -> Result<Login, CommandError> {
        if name.is_none() && self.users[DEFAULT_USER].needs_no_password {
            return Err(CommandError::Err(
                "AUTH <password> called without any password configured for the default user. Are you sure your \
                 configuration is correct?",
            ));
        }
        let name = name.unwrap_or(DEFAULT_USER);
        // An unknown user takes as long to refuse as a wrong password.
        let user = self.users.get(name).map(Rc::clone).unwrap_or_default();
        if !user.accepts(password) {
            self.log_refusal(
                Reason::Auth,
                command.name.to_ascii_uppercase().as_bytes(),
                name,
                context,
                client,
            );
            return Err(CommandError::text("WRONGPASS invalid username-password pair or user is disabled."));
        }
        Ok(Login { user, is_done: true })
    }

    /// None, which is logged, unless there is such a user and it is on.
    pub fn log_in_by_certificate(&mut self, name: &[u8], client: Describe) -> Option<Login> {
        let user = self.users.get(name).filter(|user| user.is_enabled).cloned();
        if user.is_none() {
            self.log_refusal(Reason::Certificate, b"", name, Context::TopLevel, client);
        }
        user.map(|user| Login { user, is_done: true })
    }

    fn log_refusal(
        &mut self,
        reason: Reason,
        object: &[u8],
        username: &[u8],
        context: Context,
        client: Describe,
    ) {
        let context = match context {
            Context::TopLevel => "toplevel",
            Context::Multi | Context::Exec => "multi",
            Context::Script => "lua",
        };
        let [object, username] = [object, username].map(|text| text[..text.len().min(LOGGED_BYTES)].to_vec());
        let refusal = Refusal { reason, context, object, username };
        self.log.record(refusal, client(), self.time.unix_ms(), self.config.acllog_max_len);
    }
}

fn changed_since_queued(denial: Denial) -> CommandError {
    let lack = match denial {
        Denial::Command => "execute the command or subcommand",
        Denial::Key(_) => "touch the specified keys",
        Denial::Channel(_) => "access one of the channels used as arguments",
    };
    CommandError::text(format_args!(
        "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This \
         command is no longer allowed for the following reason: no permission to {lack}"
    ))
}

/// SORT's patterns read keys that no one can name beforehand, so they take the right to read all keys.
fn check_sort(user: &User, command: &Command, argv: &[&[u8]]) -> Result<(), CommandError> {
    if !matches!(command.name, "sort" | "sort_ro")
        || user
            .all_selectors()
            .any(|selector| selector.reads_all_keys() && selector.check(command, argv).is_ok())
    {
        return Ok(());
    }
    let mut words = argv[2..].iter();
    while let Some(option) = words.next() {
        match &*option.to_ascii_uppercase() {
            b"STORE" => _ = words.next(),
            b"BY" if words.next().is_some_and(|pattern| pattern.contains(&b'*')) => {
                return Err(CommandError::Err(
                    "BY option of SORT denied due to insufficient ACL permissions.",
                ));
            }
            b"GET" if words.next().is_some() => {
                return Err(CommandError::Err(
                    "GET option of SORT denied due to insufficient ACL permissions.",
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
