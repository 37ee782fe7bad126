//! A user, and the rules that make one.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::selector::{Denial, Selector, is_one_word};
use crate::command::{Command, Table};
use crate::config::Config;
use crate::text::PatternTooLong;

pub const DEFAULT_USER: &[u8] = b"default";

type PasswordHash = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. \
         Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. \
         Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
    )]
    BadHash,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(transparent)]
    Pattern(#[from] PatternTooLong),
    #[error("Unmatched parenthesis in acl selector")]
    Unclosed,
}

#[derive(Debug)]
pub struct BadRule {
    /// Counted from 1.
    pub number: usize,
    /// It may hold a password.
    pub rule: Vec<u8>,
    pub error: RuleError,
}

/// `User::default()` is not the user named `default`: it may do nothing at all.
#[derive(Clone, Default)]
pub struct User {
    pub name: Vec<u8>,
    pub(super) is_enabled: bool,
    pub needs_no_password: bool,
    /// Kept for files shared with Redis. Zest checks every payload, whoever sends it.
    skips_sanitizing: bool,
    passwords: Vec<PasswordHash>,
    pub root: Selector,
    pub selectors: Vec<Selector>,
    /// Lets admission skip every check.
    pub is_unrestricted: bool,
}

impl User {
    pub fn new(name: &[u8], config: &Config, table: Table) -> Result<Self, &'static str> {
        if name.is_empty() {
            return Err("Usernames can't be empty");
        }
        if !is_one_word(name) {
            return Err("Usernames can't contain spaces or null characters");
        }
        Ok(Self::blank(name, config, table))
    }

    fn blank(name: &[u8], config: &Config, table: Table) -> Self {
        Self { name: name.to_vec(), root: Selector::new(config, table), ..Self::default() }
    }

    /// The default user, where no rules define it.
    pub(super) fn stock_default(config: &Config, table: Table) -> Self {
        let rules = ["on", "allkeys", "allchannels", "allcommands"];
        let user = Self::blank(DEFAULT_USER, config, table)
            .with_rules(&rules, config)
            .expect("these rules are valid");
        user.with_only_password(config.requirepass.as_deref())
    }

    pub(super) fn with_only_password(self, password: Option<&[u8]>) -> Self {
        Self { needs_no_password: password.is_none(), passwords: Vec::from_iter(password.map(hash)), ..self }
    }

    /// A selector, in its parentheses, may be one rule or span several.
    pub fn with_rules(mut self, rules: &[impl AsRef<[u8]>], config: &Config) -> Result<Self, BadRule> {
        for (number, rule) in (1..).zip(join_selectors(rules)?) {
            self.apply(&rule, config).map_err(|error| BadRule { number, rule, error })?;
        }
        let is_unrestricted = self.all_selectors().any(Selector::is_unrestricted);
        Ok(Self { is_unrestricted, ..self })
    }

    fn apply(&mut self, rule: &[u8], config: &Config) -> Result<(), RuleError> {
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"", _) => {}
            (word @ (b"on" | b"off"), _) => self.is_enabled = word == b"on",
            (b"sanitize-payload", _) => self.skips_sanitizing = false,
            (b"skip-sanitize-payload", _) => self.skips_sanitizing = true,
            (word @ (b"nopass" | b"resetpass"), _) => {
                (self.needs_no_password, self.passwords) = (word == b"nopass", Vec::new())
            }
            (b"clearselectors", _) => self.selectors.clear(),
            (b"reset", _) => *self = Self::blank(&self.name, config, self.root.table),
            (_, [b'>', password @ ..]) => self.add_password(hash(password)),
            (_, [b'#', digits @ ..]) => self.add_password(parse_hash(digits)?),
            (_, [b'<', password @ ..]) => self.remove_password(hash(password))?,
            (_, [b'!', digits @ ..]) => self.remove_password(parse_hash(digits)?)?,
            (_, [b'(', rules @ .., b')']) => {
                self.selectors.push(parse_selector(rules, config, self.root.table)?)
            }
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: PasswordHash) {
        self.needs_no_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: PasswordHash) -> Result<(), RuleError> {
        let position =
            self.passwords.iter().position(|known| *known == hash).ok_or(RuleError::NoSuchPassword)?;
        self.passwords.remove(position);
        Ok(())
    }

    /// Whether anyone may be this user.
    pub fn is_open(&self) -> bool {
        self.is_enabled && self.needs_no_password
    }

    /// Takes the same time however near a guess is, and whichever password it is.
    pub fn accepts(&self, password: &[u8]) -> bool {
        let hash = hash(password);
        let is_known = self.passwords.iter().fold(Choice::from(0), |found, known| found | known.ct_eq(&hash));
        self.is_enabled && (self.needs_no_password || is_known.into())
    }

    pub(super) fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.selectors)
    }

    pub fn check(&self, command: &Command, argv: &[&[u8]]) -> Result<(), Denial> {
        let mut nearest = Denial::Command;
        for selector in self.all_selectors() {
            let Err(denial) = selector.check(command, argv) else { return Ok(()) };
            nearest = nearest.max(denial);
        }
        Err(nearest)
    }

    /// Why a request is refused, naming the key or channel.
    pub fn explain(&self, denial: Denial, command: &Command, argv: &[&[u8]]) -> Vec<u8> {
        let (verb, object, kind) = match denial {
            Denial::Command => ("run", command.name.as_bytes(), "command"),
            Denial::Key(position) => ("access", argv[position], "key"),
            Denial::Channel(position) => ("access", argv[position], "channel"),
        };
        let (before, after) = (format!(" has no permissions to {verb} the '"), format!("' {kind}"));
        [&b"User "[..], &self.name, before.as_bytes(), object, after.as_bytes()].concat()
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let switch = if self.is_enabled { "on" } else { "off" };
        let sanitizing = if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [Some(switch), self.needs_no_password.then_some("nopass"), Some(sanitizing)]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(hex::encode)
    }

    /// The words of the `user` line that would make this user.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let mut words = vec![b"user".to_vec(), self.name.clone()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_hashes().map(|hash| format!("#{hash}").into_bytes()));
        words.extend(self.root.rules());
        for selector in &self.selectors {
            let first = words.len();
            words.extend(selector.rules());
            words[first].insert(0, b'(');
            words.last_mut().into_iter().for_each(|last| last.push(b')'));
        }
        words
    }
}

fn hash(password: &[u8]) -> PasswordHash {
    Sha256::digest(password).into()
}

fn parse_hash(digits: &[u8]) -> Result<PasswordHash, RuleError> {
    let mut hash = PasswordHash::default();
    let is_valid =
        !digits.iter().any(u8::is_ascii_uppercase) && hex::decode_to_slice(digits, &mut hash).is_ok();
    if is_valid { Ok(hash) } else { Err(RuleError::BadHash) }
}

fn parse_selector(rules: &[u8], config: &Config, table: Table) -> Result<Selector, RuleError> {
    let mut selector = Selector::new(config, table);
    for rule in rules.split(u8::is_ascii_whitespace).filter(|rule| !rule.is_empty()) {
        // Written to a file, such a rule would end the selector early.
        if rule.ends_with(b")") {
            return Err(RuleError::Syntax);
        }
        selector.apply(rule)?;
    }
    Ok(selector)
}

fn join_selectors(mut words: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, BadRule> {
    let mut rules = Vec::new();
    while let Some(first) = words.first().map(AsRef::as_ref) {
        let is_last = |word: &[u8]| !first.starts_with(b"(") || word.ends_with(b")");
        let last = words.iter().position(|word| is_last(word.as_ref()));
        let last = last.ok_or_else(|| BadRule {
            number: rules.len() + 1,
            rule: first.to_vec(),
            error: RuleError::Unclosed,
        })?;
        rules.push(words[..=last].iter().map(AsRef::as_ref).collect::<Vec<_>>().join(&b' '));
        words = &words[last + 1..];
    }
    Ok(rules)
}
