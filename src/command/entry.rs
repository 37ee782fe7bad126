//! A command's one description, which dispatch, prefetch, ACL and COMMAND all read.

use bitflags::bitflags;

use super::args::Args;
use super::key_spec::{Access, KeySpec};
use crate::keyspace::{ReadCtx, WriteCtx};
use crate::resp::{CommandError, Replied, Reply};
use crate::value::PrefetchHint;

pub type Answer = Result<Replied, CommandError>;

/// A handler gets no more than it needs: only `Write` can change a key.
#[derive(Clone, Copy)]
pub enum Run<H = ()> {
    Read(fn(&mut ReadCtx, Args, Reply) -> Answer),
    Write(fn(&mut WriteCtx, Args, Reply) -> Answer),
    /// Each part of the server has its own kind of handler. The table leaves it to the node.
    Server(H),
    /// Lists the subcommands.
    Help,
}

/// How many words a request has, its name included.
#[derive(Clone, Copy)]
pub enum Arity {
    Exactly(usize),
    AtLeast(usize),
}

impl Arity {
    #[inline]
    pub fn allows(self, words: usize) -> bool {
        match self {
            Self::Exactly(count) => words == count,
            Self::AtLeast(count) => words >= count,
        }
    }
}

bitflags! {
    /// In the order, and in lower case with the names, that COMMAND gives.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// Follows from `Run::Write`.
        const WRITE = 1;
        /// Follows from `Run::Read`.
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 11;
        const FAST = 1 << 12;
        const NO_AUTH = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_ASYNC_LOADING = 1 << 15;
        const NO_MULTI = 1 << 16;
        /// Follows from the key specs.
        const MOVABLEKEYS = 1 << 17;
        const ALLOW_BUSY = 1 << 18;

        /// COMMAND shows the flags above, and none below.
        const SHOWN = (1 << 19) - 1;
        /// Not a write, but it may reach replicas, so it waits while writes are paused.
        const MAY_REPLICATE = 1 << 19;
        /// Not `FAST` by Redis's reckoning, but with few arguments it is as quick.
        const LIGHT = 1 << 20;
        /// Runs at once inside MULTI.
        const UNQUEUED = 1 << 21;
        /// A RESP2 subscriber may send it.
        const WHILE_SUBSCRIBED = 1 << 22;
    }

    /// The categories of ACL.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const ARRAY = 1 << 8;
        const BITMAP = 1 << 9;
        const HYPERLOGLOG = 1 << 10;
        const GEO = 1 << 11;
        const STREAM = 1 << 12;
        const PUBSUB = 1 << 13;
        const ADMIN = 1 << 14;
        const FAST = 1 << 15;
        const SLOW = 1 << 16;
        const BLOCKING = 1 << 17;
        const DANGEROUS = 1 << 18;
        const CONNECTION = 1 << 19;
        const TRANSACTION = 1 << 20;
        const SCRIPTING = 1 << 21;
        const JSON = 1 << 22;
        const BLOOM = 1 << 23;
        const CUCKOO = 1 << 24;
        const CMS = 1 << 25;
        const TOPK = 1 << 26;
        const TDIGEST = 1 << 27;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    String,
    Bitmap,
    HyperLogLog,
    List,
    Set,
    SortedSet,
    Geo,
    Hash,
    Stream,
    Array,
    Json,
    Bloom,
    Cuckoo,
    CountMin,
    TopK,
    TDigest,
    Generic,
    PubSub,
    Transactions,
    Scripting,
    Connection,
    Server,
    Cluster,
}

impl Group {
    /// The name that COMMAND DOCS gives, and the category that its commands are in.
    pub const fn describe(self) -> (&'static str, Categories) {
        match self {
            Self::String => ("string", Categories::STRING),
            Self::Bitmap => ("bitmap", Categories::BITMAP),
            Self::HyperLogLog => ("hyperloglog", Categories::HYPERLOGLOG),
            Self::List => ("list", Categories::LIST),
            Self::Set => ("set", Categories::SET),
            Self::SortedSet => ("sorted-set", Categories::SORTEDSET),
            Self::Geo => ("geo", Categories::GEO),
            Self::Hash => ("hash", Categories::HASH),
            Self::Stream => ("stream", Categories::STREAM),
            Self::Array => ("array", Categories::ARRAY),
            Self::Json => ("json", Categories::JSON),
            Self::Bloom => ("bf", Categories::BLOOM),
            Self::Cuckoo => ("cf", Categories::CUCKOO),
            Self::CountMin => ("cms", Categories::CMS),
            Self::TopK => ("topk", Categories::TOPK),
            Self::TDigest => ("tdigest", Categories::TDIGEST),
            Self::Generic => ("generic", Categories::KEYSPACE),
            Self::PubSub => ("pubsub", Categories::empty()),
            Self::Transactions => ("transactions", Categories::TRANSACTION),
            Self::Scripting => ("scripting", Categories::SCRIPTING),
            Self::Connection => ("connection", Categories::CONNECTION),
            Self::Server => ("server", Categories::empty()),
            Self::Cluster => ("cluster", Categories::empty()),
        }
    }
}

/// Reads ahead in a request, from after its first key, what it will touch in that key's value.
pub type Lookahead = for<'a> fn(&mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError>;
pub type KeysOfRequest = fn(&[&[u8]]) -> Vec<(usize, Access)>;

/// What a command runs in turn, whose flags decide its admission.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nested {
    Transaction,
    Script,
    CachedScript,
    Function,
}

#[derive(Clone, Copy)]
pub struct Command<H = ()> {
    /// Its place in the table.
    pub id: usize,
    /// In lower case. A subcommand's is `container|name`.
    pub name: &'static str,
    /// The same, or a subcommand's container.
    pub first_word: &'static str,
    pub group: Group,
    pub arity: Arity,
    pub run: Run<H>,
    pub syntax: &'static str,
    pub summary: &'static str,
    pub flags: Flags,
    categories: Categories,
    pub keys: &'static [KeySpec],
    pub lookahead: Option<Lookahead>,
    pub nested: Option<Nested>,
    pub keys_of_request: Option<KeysOfRequest>,
    pub subcommands: &'static [Command],
    /// What a write command does when it is given only a key. That counts as a read, so a replica answers it.
    pub bare_read: Option<Run>,
    /// The entry that the table makes of `bare_read`.
    pub(super) bare_form: Option<&'static Command>,
}

impl<H: Copy> Command<H> {
    pub const fn new(group: Group, name: &'static str, arity: Arity, run: Run<H>) -> Self {
        Self {
            id: 0,
            name,
            first_word: name,
            group,
            arity,
            run,
            syntax: "",
            summary: "",
            flags: match run {
                Run::Read(_) => Flags::READONLY,
                Run::Write(_) => Flags::WRITE,
                Run::Server(_) => Flags::empty(),
                Run::Help => Flags::LOADING.union(Flags::STALE),
            },
            categories: group.describe().1,
            keys: &[],
            lookahead: None,
            nested: None,
            keys_of_request: None,
            subcommands: &[],
            bare_read: None,
            bare_form: None,
        }
    }

    /// A command that only holds subcommands, which any file may add. The table gives it a HELP.
    pub const fn container(group: Group, name: &'static str, summary: &'static str) -> Self {
        Self { flags: Flags::empty(), summary, ..Self::new(group, name, Arity::AtLeast(2), Run::Help) }
    }

    /// `syntax` follows the name, and redis-cli draws its hints from it: `key [NX | XX] [EX seconds:int]
    /// <score:double member>...`. Capitals are keywords, `[ ]` is optional, `< >` groups and `...` repeats.
    /// An argument is a string unless its name is that of a key, or it has a type: `:int`, `:double`,
    /// `:time`, `:pattern` or `:key`.
    pub const fn docs(self, syntax: &'static str, summary: &'static str) -> Self {
        Self { syntax, summary, ..self }
    }

    pub const fn flags(mut self, mut flags: &[Flags]) -> Self {
        while let [flag, rest @ ..] = flags {
            (self.flags, flags) = (self.flags.union(*flag), rest);
        }
        self
    }

    /// Replaces the category of its group. Those that follow from its flags remain.
    pub const fn in_categories(mut self, mut categories: &[Categories]) -> Self {
        self.categories = Categories::empty();
        while let [category, rest @ ..] = categories {
            (self.categories, categories) = (self.categories.union(*category), rest);
        }
        self
    }

    pub const fn keys(self, keys: &'static [KeySpec]) -> Self {
        Self { keys, ..self }
    }

    pub const fn lookahead(self, lookahead: Lookahead) -> Self {
        Self { lookahead: Some(lookahead), ..self }
    }

    pub const fn runs(self, nested: Nested) -> Self {
        Self { nested: Some(nested), ..self }
    }

    /// For a command that is only for operators, and that works whatever state the data is in.
    pub const fn admin(group: Group, name: &'static str, arity: Arity, handler: H) -> Self {
        Self::new(group, name, arity, Run::Server(handler)).flags(&[
            Flags::ADMIN,
            Flags::NOSCRIPT,
            Flags::LOADING,
            Flags::STALE,
        ])
    }

    /// For a command whose keys, or whose use of them, its key specs cannot say exactly.
    pub const fn keys_by(self, keys_of_request: KeysOfRequest) -> Self {
        Self { keys_of_request: Some(keys_of_request), ..self }
    }

    pub const fn bare_read(self, read: fn(&mut ReadCtx, Args, Reply) -> Answer) -> Self {
        Self { bare_read: Some(Run::Read(read)), ..self }
    }

    pub(super) fn map<G>(self, wrap: impl FnOnce(H) -> G) -> Command<G> {
        let run = match self.run {
            Run::Read(handler) => Run::Read(handler),
            Run::Write(handler) => Run::Write(handler),
            Run::Server(handler) => Run::Server(wrap(handler)),
            Run::Help => Run::Help,
        };
        Command {
            id: self.id,
            name: self.name,
            first_word: self.first_word,
            group: self.group,
            arity: self.arity,
            run,
            syntax: self.syntax,
            summary: self.summary,
            flags: self.flags,
            categories: self.categories,
            keys: self.keys,
            lookahead: self.lookahead,
            nested: self.nested,
            keys_of_request: self.keys_of_request,
            subcommands: self.subcommands,
            bare_read: self.bare_read,
            bare_form: self.bare_form,
        }
    }
}

/// Gives lists of commands another type of handler, so that they can be joined with others.
pub fn handled_by<H: Copy, G>(lists: &[&[Command<H>]], wrap: fn(H) -> G) -> Vec<Command<G>> {
    lists.iter().copied().flatten().map(|command| command.map(wrap)).collect()
}

impl Command {
    /// Those that do not follow from its flags.
    pub(super) fn own_categories(&self) -> Categories {
        self.categories
    }

    pub fn categories(&self) -> Categories {
        let is_read = self.flags.contains(Flags::READONLY) && self.group != Group::Scripting;
        let implied = [
            (self.flags.contains(Flags::WRITE), Categories::WRITE),
            (is_read, Categories::READ),
            (self.flags.contains(Flags::ADMIN), Categories::ADMIN | Categories::DANGEROUS),
            (self.flags.contains(Flags::PUBSUB), Categories::PUBSUB),
            (self.flags.contains(Flags::BLOCKING), Categories::BLOCKING),
            (self.flags.contains(Flags::FAST), Categories::FAST),
            (!self.flags.contains(Flags::FAST), Categories::SLOW),
        ];
        let is_container = self.has_subcommands() && matches!(self.run, Run::Help);
        let own = if is_container { Categories::empty() } else { self.categories };
        implied.into_iter().filter(|&(holds, _)| holds).fold(own, |all, (_, category)| all | category)
    }

    /// Whether its handler sees only the keyspace, and so cannot change a client or the server.
    #[inline]
    pub fn is_about_keys(&self) -> bool {
        matches!(self.run, Run::Read(_) | Run::Write(_))
    }

    pub fn runs_script(&self) -> bool {
        self.nested.is_some_and(|nested| nested != Nested::Transaction)
    }

    #[inline]
    pub fn has_subcommands(&self) -> bool {
        !self.subcommands.is_empty()
    }

    /// Itself, or the subcommand or form of it that a request names.
    #[inline]
    pub fn narrowed(&'static self, argv: &[&[u8]]) -> Option<&'static Self> {
        match argv.get(1) {
            Some(word) if self.has_subcommands() => self.subcommand(word),
            _ if argv.len() == 2 => self.bare_form.or(Some(self)),
            _ => Some(self),
        }
    }

    pub(super) fn as_read(&self, run: Run) -> Self {
        Self { run, flags: (self.flags - Flags::WRITE - Flags::DENYOOM) | Flags::READONLY, ..*self }
    }

    /// Whether its name alone decides which entry a request gets.
    #[inline]
    pub fn has_one_form(&self) -> bool {
        !self.has_subcommands() && !self.is_subcommand() && self.bare_read.is_none()
    }

    fn subcommand(&self, word: &[u8]) -> Option<&'static Self> {
        self.subcommands
            .iter()
            .find(|sub| sub.name.as_bytes()[self.name.len() + 1..].eq_ignore_ascii_case(word))
    }

    #[inline]
    pub fn is_subcommand(&self) -> bool {
        self.first_word.len() < self.name.len()
    }

    /// The position of each key in a request, and what the command does with it.
    pub fn keys_in(&self, argv: &[&[u8]]) -> Vec<(usize, Access)> {
        match self.keys_of_request {
            Some(keys_of_request) => keys_of_request(argv),
            None => {
                let specs = self.keys.iter().filter(|spec| !spec.access.contains(Access::NOT_KEY));
                specs.flat_map(|spec| spec.positions(argv).map(|position| (position, spec.access))).collect()
            }
        }
    }
}
