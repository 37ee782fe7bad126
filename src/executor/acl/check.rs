//! The checks that dispatch makes, and what a refusal tells the client and the log.

use std::rc::Rc;

use super::Login;
use super::log::{Reason, Refusal};
use super::selector::Denial;
use super::user::{DEFAULT_USER, User};
use crate::command::Command;
use crate::executor::{Caller, ClientId, Executor, Origin, Session};
use crate::resp::CommandError;

/// The log keeps this much of a key, a channel or a user's name.
const LOGGED_BYTES: usize = 16 << 10;

impl Executor {
    #[inline]
    pub fn is_logged_in(&self, id: ClientId) -> bool {
        self.clients[id].login.is_done || self.acl.is_open || self.clients[id].origin != Origin::User
    }

    /// Fails, and logs it, unless the client's user may make this request.
    #[inline]
    pub fn check_access(
        &mut self,
        id: ClientId,
        command: &'static Command,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<(), CommandError> {
        if self.clients[id].login.user.is_unrestricted {
            Ok(())
        } else {
            self.check_restricted(id, command, argv, caller)
        }
    }

    fn check_restricted(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<(), CommandError> {
        let user = &self.clients[id].login.user;
        let Err(denial) = user.check(command, argv) else { return check_sort(user, command, argv) };
        let user = Rc::clone(user);
        let (reason, object) = match denial {
            Denial::Command => (Reason::Command, command.name.as_bytes()),
            Denial::Key(position) => (Reason::Key, argv[position]),
            Denial::Channel(position) => (Reason::Channel, argv[position]),
        };
        self.log_refusal(id, caller, reason, object, &user.name);
        let why = match denial {
            Denial::Command => String::from_utf8_lossy(&user.explain(denial, command, argv)).into_owned(),
            _ => format!("No permissions to access a {}", reason.name()),
        };
        Err(match caller {
            Caller::Client => CommandError::text(format_args!("NOPERM {why}")),
            Caller::Script => CommandError::text(format_args!("ERR ACL failure in script: {why}")),
            Caller::Transaction => changed_since_queued(denial),
        })
    }

    fn log_refusal(&mut self, id: ClientId, caller: Caller, reason: Reason, object: &[u8], username: &[u8]) {
        let context = match caller {
            Caller::Script => "lua",
            Caller::Client if self.clients[id].transaction.is_none() => "toplevel",
            _ => "multi",
        };
        let [object, username] = [object, username].map(|text| text[..text.len().min(LOGGED_BYTES)].to_vec());
        let (client_info, now_ms) = (self.describe_client(id), self.now_ms());
        self.acl.log.record(
            Refusal { reason, context, object, username },
            client_info,
            now_ms,
            self.config.acllog_max_len,
        );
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

impl Session<'_> {
    pub fn log_in(&mut self, name: Option<&[u8]>, password: &[u8]) -> Result<(), CommandError> {
        if name.is_none() && self.acl.users[DEFAULT_USER].needs_no_password {
            return Err(CommandError::Err(
                "AUTH <password> called without any password configured for the default user. Are you sure your \
                 configuration is correct?",
            ));
        }
        let name = name.unwrap_or(DEFAULT_USER);
        // An unknown user takes as long to refuse as a wrong password.
        let user = self.acl.users.get(name).cloned().unwrap_or_default();
        if !user.accepts(password) {
            let command =
                self.client().last_command.map_or("auth", |command| command.name).to_ascii_uppercase();
            self.executor.log_refusal(self.id, self.caller, Reason::Auth, command.as_bytes(), name);
            return Err(CommandError::text("WRONGPASS invalid username-password pair or user is disabled."));
        }
        self.client_mut().login = Login { user, is_done: true };
        Ok(())
    }
}
