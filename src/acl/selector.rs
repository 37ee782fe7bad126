//! One set of permissions: commands, keys and channels. A request needs one selector that allows all of it.

use std::collections::BTreeSet;

use bitflags::bitflags;
use indexmap::IndexMap;

use super::user::RuleError;
use crate::command::{Access, Categories, Command, Flags, Table, absent};
use crate::config::{AclPubsubDefault, Config};
use crate::text::Glob;

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Rights: u8 {
        const R = 1;
        const W = 2;
    }
}

/// Why a request is refused, with the position of the word at fault. Later ones tell the user more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    Command,
    Key(usize),
    Channel(usize),
}

#[derive(Clone, Default)]
pub struct Selector {
    pub(super) table: Table,
    /// Whether `command_rules` start from all commands, or from none.
    starts_from_all: bool,
    /// Kept to describe the selector. `allowed` and `first_arguments` are what they come to.
    command_rules: Vec<Vec<u8>>,
    /// By command id. Empty allows nothing.
    allowed: Vec<bool>,
    /// Commands, by id, that are allowed only with a certain first argument.
    first_arguments: BTreeSet<(usize, Vec<u8>)>,
    all_keys: bool,
    keys: IndexMap<Vec<u8>, (Glob, Rights)>,
    all_channels: bool,
    channels: IndexMap<Vec<u8>, Glob>,
}

/// Whether text would survive as one word of a `user` line.
pub fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, 0 | b'\t'..=b'\r' | b' '))
}

pub fn category_named(name: &[u8]) -> Option<Categories> {
    Categories::from_name(&str::from_utf8(name).ok()?.to_ascii_uppercase())
}

impl Selector {
    /// One that allows nothing, but for the channels of `acl-pubsub-default`.
    pub fn new(config: &Config, table: Table) -> Self {
        Self {
            table,
            all_channels: config.acl_pubsub_default == AclPubsubDefault::AllChannels,
            ..Self::default()
        }
    }

    pub fn apply(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"allkeys" | b"~*", _) => (self.all_keys, self.keys) = (true, IndexMap::new()),
            (b"resetkeys", _) => (self.all_keys, self.keys) = (false, IndexMap::new()),
            (b"allchannels" | b"&*", _) => (self.all_channels, self.channels) = (true, IndexMap::new()),
            (b"resetchannels", _) => (self.all_channels, self.channels) = (false, IndexMap::new()),
            // Valkey writes this of each user. Its rules that limit the databases are refused.
            (b"alldbs", _) => {}
            (b"allcommands" | b"+@all", _) => self.start_from(true),
            (b"nocommands" | b"-@all", _) => self.start_from(false),
            (_, [b'~' | b'%', ..]) if self.all_keys => return Err(RuleError::AfterAllKeys),
            (_, [b'&', ..]) if self.all_channels => return Err(RuleError::AfterAllChannels),
            _ if !is_one_word(rule) => return Err(RuleError::Syntax),
            (_, [b'~', pattern @ ..]) => self.add_keys(pattern, Rights::all())?,
            (_, [b'%', rest @ ..]) => {
                parse_rights(rest).and_then(|(rights, pattern)| self.add_keys(pattern, rights))?
            }
            (_, [b'&', pattern @ ..]) => _ = self.channels.insert(pattern.to_vec(), Glob::new(pattern)?),
            (rule @ [b'+' | b'-', ..], _) => self.apply_to_commands(rule)?,
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, pattern: &[u8], rights: Rights) -> Result<(), RuleError> {
        self.keys.entry(pattern.to_vec()).or_insert((Glob::new(pattern)?, rights)).1 |= rights;
        Ok(())
    }

    fn start_from(&mut self, all: bool) {
        (self.starts_from_all, self.allowed) = (all, vec![all; self.table.len()]);
        self.command_rules.clear();
        self.first_arguments.clear();
    }

    fn apply_to_commands(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let (allow, name) = (rule[0] == b'+', &rule[1..]);
        if let Some(category) = name.strip_prefix(b"@") {
            let absent = absent::is_category(category).then(Categories::empty);
            let category = category_named(category).or(absent).ok_or(RuleError::UnknownName)?;
            let members = self.table.iter().filter(|command| command.categories().intersects(category));
            members.for_each(|command| self.set_allowed(command, allow));
        } else if let Some(command) = self.table.named(name) {
            self.set_allowed(command, allow);
        } else if absent::is_command(name) {
            // The rule is only kept, for a file that Redis may read again.
        } else if allow {
            self.allow_first_argument(name)?;
        } else {
            return Err(RuleError::UnknownName);
        }
        let is_overridden = |older: &[u8]| matches!(older[1..].strip_prefix(name), Some([] | [b'|', ..]));
        self.command_rules.retain(|older| !is_overridden(older));
        self.command_rules.push(rule.to_vec());
        Ok(())
    }

    fn set_allowed(&mut self, command: &Command, allow: bool) {
        self.allowed.resize(self.table.len(), false);
        self.allowed[command.id] = allow;
        command.subcommands.iter().for_each(|subcommand| self.allowed[subcommand.id] = allow);
        self.first_arguments.retain(|&(id, _)| id != command.id);
    }

    /// A rule such as `+select|0`.
    fn allow_first_argument(&mut self, name: &[u8]) -> Result<(), RuleError> {
        let bar = memchr::memrchr(b'|', name).ok_or(RuleError::UnknownName)?;
        match (self.table.named(&name[..bar]).ok_or(RuleError::UnknownName)?, &name[bar + 1..]) {
            (command, _) if command.is_subcommand() => Err(RuleError::ArgumentOfSubcommand),
            (_, []) => Err(RuleError::Syntax),
            (command, _) if command.has_subcommands() => Err(RuleError::UnknownName),
            (command, argument) => {
                self.first_arguments.insert((command.id, argument.to_vec()));
                Ok(())
            }
        }
    }

    pub fn is_unrestricted(&self) -> bool {
        self.all_keys && self.all_channels && self.starts_from_all && !self.allowed.contains(&false)
    }

    pub fn check(&self, command: &Command, argv: &[&[u8]]) -> Result<(), Denial> {
        if !self.allows_command(command, argv) {
            return Err(Denial::Command);
        }
        let keys = if self.all_keys { Vec::new() } else { command.keys_in(argv) };
        if let Some(&(position, _)) =
            keys.iter().find(|&&(position, access)| !self.allows_key(argv[position], access))
        {
            return Err(Denial::Key(position));
        }
        let (is_pattern, end) = match command.name {
            "publish" | "spublish" => (false, 2),
            "subscribe" | "ssubscribe" => (false, argv.len()),
            "psubscribe" => (true, argv.len()),
            _ => return Ok(()),
        };
        let refused = (1..end).find(|&position| !self.allows_channel(argv[position], is_pattern));
        refused.map_or(Ok(()), |position| Err(Denial::Channel(position)))
    }

    fn allows_command(&self, command: &Command, argv: &[&[u8]]) -> bool {
        let is_first =
            |argument: &[u8]| argv.get(1).is_some_and(|first| first.eq_ignore_ascii_case(argument));
        self.allowed.get(command.id) == Some(&true)
            || command.flags.contains(Flags::NO_AUTH)
            || self.first_arguments.iter().any(|(id, argument)| *id == command.id && is_first(argument))
    }

    fn allows_key(&self, key: &[u8], access: Access) -> bool {
        let mut needed = Rights::empty();
        needed.set(Rights::R, access.contains(Access::ACCESS));
        needed.set(Rights::W, access.intersects(Access::INSERT | Access::UPDATE | Access::DELETE));
        self.keys.values().any(|(glob, rights)| rights.contains(needed) && glob.matches(key))
    }

    pub fn reads_all_keys(&self) -> bool {
        self.all_keys || self.keys.get(b"*".as_slice()).is_some_and(|(_, rights)| rights.contains(Rights::R))
    }

    /// A pattern has to be one of the selector's own, since it may match more than they do.
    pub fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        match is_pattern {
            _ if self.all_channels => true,
            true => self.channels.contains_key(name),
            false => self.channels.values().any(|glob| glob.matches(name)),
        }
    }

    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        let start = if self.starts_from_all { b"+@all" } else { b"-@all" };
        [&[start.to_vec()], &*self.command_rules].concat()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let rule = |(pattern, &(_, rights)): (&Vec<u8>, &(Glob, Rights))| {
            let prefix = match rights {
                Rights::R => "%R~",
                Rights::W => "%W~",
                _ => "~",
            };
            [prefix.as_bytes(), pattern].concat()
        };
        if self.all_keys { vec![b"~*".to_vec()] } else { self.keys.iter().map(rule).collect() }
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        let rule = |pattern: &Vec<u8>| [b"&", pattern.as_slice()].concat();
        if self.all_channels { vec![b"&*".to_vec()] } else { self.channels.keys().map(rule).collect() }
    }

    /// The rules that would make this selector, whatever `acl-pubsub-default` is.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let reset = (!self.all_channels).then(|| b"resetchannels".to_vec());
        // After `~*`, no other pattern could be added.
        let mut keys = self.key_rules();
        if keys.iter().any(|rule| rule == b"~*") {
            keys.retain(|rule| rule == b"~*");
        }
        [keys, Vec::from_iter(reset), self.channel_rules(), self.command_rules()].concat()
    }
}

/// Reads what follows the `%` of `%RW~pattern`.
fn parse_rights(text: &[u8]) -> Result<(Rights, &[u8]), RuleError> {
    let (letters, pattern) =
        memchr::memchr(b'~', text).map_or((text, &[][..]), |at| (&text[..at], &text[at + 1..]));
    match &*letters.to_ascii_uppercase() {
        b"R" => Ok((Rights::R, pattern)),
        b"W" => Ok((Rights::W, pattern)),
        b"RW" | b"WR" => Ok((Rights::all(), pattern)),
        _ => Err(RuleError::Syntax),
    }
}
