//! The target's side of a migration. What the source sends is applied as a log's commands are, a slice a step.

use std::collections::VecDeque;

use bumpalo::Bump;
use tracing::info;

use super::snapshot::GREETING;
use super::{Surroundings, Task};
use crate::cluster::links::{LinkId, Links};
use crate::cluster::member::Id;
use crate::cluster::{Cluster, Host};
use crate::command::{Flags, Names};
use crate::executor::{NODE_USER, slot_of_request};
use crate::keyspace::{Dialect, Slots};
use crate::resp::{Batch, CommandError, Limits, Parser, write_request};

/// A target announces this if it and its replicas are all Zest.
pub const CAPABILITY: &str = "zest";

/// As much as one read brings, so that input does not pile up. A backlog is worked off in steps of their own.
const SLICE_BYTES: usize = 256 << 10;
const ACK_PERIOD_MS: i64 = 100;
/// How long a disk or a replica that lags may hold a migration up.
const KEEPING_MS: i64 = 5000;
const LONGEST_REPLY_BYTES: usize = 4 << 10;

/// A place in the log, and one in the replicas' stream.
#[derive(Clone, Copy)]
pub struct Position {
    pub log: u64,
    pub stream: u64,
}

pub struct Import {
    pub slots: Slots,
    address: (Host, u16),
    stream: Channel,
    phase: Phase,
    /// How many bytes of the stream have been applied.
    offset: u64,
    /// The offsets and times of those acknowledgements at which the source may have begun to hold its writes.
    acks: VecDeque<(u64, i64)>,
    pub has_backlog: bool,
}

enum Phase {
    Asking,
    Snapshot(Channel),
    /// The source will remove its copy, so the snapshot first has to be on the disk and with the replicas. This is
    /// where it ends, and when.
    Keeping(Option<(Position, i64)>),
    Streaming,
    /// Holds what `min-replicas-to-ack` waits for, once that is known.
    TakingOver(Option<Option<u64>>),
}

/// A connection to the source.
struct Channel {
    link: LinkId,
    /// The requests that are yet to be answered, each with its answer. Redis takes them only one at a time.
    dialogue: VecDeque<(Vec<u8>, &'static str)>,
    parser: Parser,
    /// How much of the link's input has been taken.
    taken: usize,
}

impl Channel {
    fn open(cluster: &mut Cluster, address: (Host, u16), requests: &[(&[String], &'static str)]) -> Self {
        let mut dialogue =
            VecDeque::from([(request("AUTH", &[NODE_USER, &cluster.secret.to_string()]), "+OK")]);
        for (words, answer) in requests {
            dialogue.push_back((request("CLUSTER", &[&["SYNCSLOTS".into()], *words].concat()), answer));
        }
        let link = cluster.links.open_to_source(address, cluster.time.monotonic_ms());
        cluster.links.write(link, &dialogue[0].0);
        Self { link, dialogue, parser: Parser::default(), taken: 0 }
    }

    /// Returns whether every request has been answered.
    fn converse(&mut self, links: &mut Links) -> Result<bool, String> {
        while let Some((_, wanted)) = self.dialogue.front() {
            let input = &links.all[&self.link].input[self.taken..];
            let Some(len) = input.iter().position(|&byte| byte == b'\n') else {
                return (input.len() < LONGEST_REPLY_BYTES)
                    .then_some(false)
                    .ok_or("the source sends garbage".into());
            };
            let line = input[..len].trim_ascii();
            self.taken += len + 1;
            if line == wanted.as_bytes() {
                self.dialogue.pop_front();
                self.dialogue.front().into_iter().for_each(|(next, _)| links.write(self.link, next));
            } else if !line.is_empty() {
                let line = String::from_utf8_lossy(line).replace(char::is_control, " ");
                return Err(format!("the source answers: {line}"));
            }
        }
        Ok(true)
    }

    /// Adds a slice of the source's commands to `commands`. Returns how many bytes it has taken, and whether `end`
    /// was the last of them.
    fn read(
        &mut self,
        links: &mut Links,
        (slots, names, end): (&Slots, &Names, &str),
        commands: &mut Vec<u8>,
    ) -> Result<(usize, bool), String> {
        let (input, scratch) = (links.input_mut(self.link), Bump::new());
        let (start, mut is_ended) = (self.taken, false);
        while self.taken - start < SLICE_BYTES && !is_ended {
            let batch = Batch::parse(&mut self.parser, &input[self.taken..], 4, Limits::NONE, &scratch);
            if let Some(error) = batch.error {
                return Err(format!("the source sends garbage: {error}"));
            } else if batch.is_empty() {
                break;
            }
            for (index, argv) in batch.requests().enumerate().filter(|(_, argv)| !argv.is_empty()) {
                is_ended |=
                    matches!(argv, [cluster, _, last] if *cluster == b"CLUSTER" && *last == end.as_bytes());
                commands.extend_from_slice(if is_to_apply(argv, slots, names)? {
                    batch.raw(index)
                } else {
                    &[]
                });
            }
            self.taken += batch.bytes_of(batch.len());
        }
        let bytes = self.taken - start;
        if self.taken > input.len() / 2 {
            input.drain(..std::mem::take(&mut self.taken));
        }
        Ok((bytes, is_ended))
    }
}

fn request(name: &str, arguments: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_request(&mut bytes, name, arguments);
    bytes
}

/// A source may change its slots and bring its functions, and nothing else.
fn is_to_apply(argv: &[&[u8]], slots: &Slots, names: &Names) -> Result<bool, String> {
    let command = names.find_replayed(argv);
    match command.map(|command| (command, slot_of_request(command, argv))) {
        Some((command, Some(slot))) if slots.contains(slot) && command.is_about_keys() => Ok(true),
        Some((command, None)) if command.name == "function|restore" => Ok(true),
        Some((command, None)) if !command.flags.contains(Flags::WRITE) => Ok(false),
        _ => Err(format!(
            "the source sends {}, which cannot be applied",
            CommandError::excerpt(argv[0]).escape_debug()
        )),
    }
}

impl Import {
    pub fn state(&self) -> &'static str {
        match &self.phase {
            Phase::Asking => {
                ["syncslots-reply", "handshake-reply", "auth-reply"][self.stream.dialogue.len().max(1) - 1]
            }
            Phase::Snapshot(channel) if !channel.dialogue.is_empty() => "init-rdbchannel",
            Phase::Snapshot(_) => "accumulate-buffer",
            Phase::Keeping(_) => "streaming-buffer",
            Phase::Streaming => "wait-stream-eof",
            Phase::TakingOver(_) => "takeover",
        }
    }

    pub fn close(self, links: &mut Links) {
        self.links().for_each(|link| links.close(link));
    }

    pub fn buffer_bytes(&self, links: &Links) -> usize {
        self.links().map(|link| links.all[&link].input.capacity()).sum()
    }

    /// That which is read now comes first.
    fn links(&self) -> impl Iterator<Item = LinkId> + use<> {
        let snapshot = if let Phase::Snapshot(channel) = &self.phase { Some(channel.link) } else { None };
        snapshot.into_iter().chain([self.stream.link])
    }

    fn read(&mut self, links: &mut Links, names: &Names, commands: &mut Vec<u8>) -> Result<(), String> {
        let (channel, end) = match &mut self.phase {
            Phase::Snapshot(channel) => (channel, "SNAPSHOT-EOF"),
            Phase::Keeping(_) | Phase::Streaming => (&mut self.stream, "STREAM-EOF"),
            Phase::Asking | Phase::TakingOver(_) => return Ok(()),
        };
        if !channel.converse(links)? {
            return Ok(());
        }
        let (bytes, is_ended) = channel.read(links, (&self.slots, names, end), commands)?;
        self.has_backlog = bytes >= SLICE_BYTES || is_ended;
        match &self.phase {
            Phase::Snapshot(channel) if is_ended => {
                links.close(channel.link);
                self.phase = Phase::Keeping(None);
            }
            Phase::Snapshot(_) => {}
            _ if is_ended => (self.phase, self.has_backlog) = (Phase::TakingOver(None), false),
            _ => self.offset += bytes as u64,
        }
        Ok(())
    }
}

impl Cluster {
    pub(in crate::cluster) fn add_import(&mut self, slots: Slots) -> Result<Id, String> {
        let source = self.source_of(&slots)?;
        let imports = self.migrations.task.iter().filter(|task| task.is_import);
        let is_asked_for = |slot| imports.clone().any(|task| task.slots.contains(slot));
        if let Some(range) = slots.ranges().into_iter().find(|range| range.clone().any(is_asked_for)) {
            return Err(format!(
                "overlapping import exists for slot range: {}-{}",
                range.start(),
                range.end()
            ));
        }
        if source == self.myself {
            return Err("this node is already the owner of the slot range".into());
        }
        if self.migrations.task.as_ref().is_some_and(|task| task.outcome.is_none()) {
            return Err("another ASM task is already in progress".into());
        }
        self.cancel_migration("new import requested");
        // An earlier move may have left keys behind.
        self.trim(&slots);
        let id = Id::random(&mut self.rng);
        self.migrations.task = Some(Task::new(id, slots, (source, self.myself), true, self.now_ms()));
        Ok(id)
    }

    pub(super) fn start_import(&mut self, around: &Surroundings) {
        let Some(Task { id, slots, .. }) = self.migrations.task.clone() else { return };
        if around.is_paused || self.holds_writes() || self.migrations.trim.overlaps(&slots) {
            return;
        }
        let source = match self.source_of(&slots) {
            Ok(source) if source != self.myself => source,
            other => {
                self.cancel_migration(&other.err().unwrap_or("slots owned by myself now".into()));
                return;
            }
        };
        let now_ms = self.now_ms();
        if let Some(task) = &mut self.migrations.task {
            task.retries += u64::from(task.outcome.take().is_some());
            (task.source, task.started_ms) = (source, Some(now_ms));
        }
        let address = self.members[&source].address;
        let Some(ip) = address.ip else { return self.fail_migration("the source has no address") };
        let address = (ip, address.port(self.config.tls_replication));
        info!("Importing slots {slots} from node {source}");
        let mut offer = vec!["CONF".into(), "NODE-ID".into(), self.myself.to_string()];
        offer.extend(
            ["CAPA", CAPABILITY].map(String::from).into_iter().filter(|_| around.dialect == Dialect::Zest),
        );
        let bounds = slots.ranges().into_iter().flat_map(|range| [*range.start(), *range.end()]);
        let sync = Vec::from_iter(
            ["SYNC".into(), id.to_string()].into_iter().chain(bounds.map(|it| it.to_string())),
        );
        let stream = Channel::open(self, address, &[(&offer, "+OK"), (&sync, "+RDBCHANNELSYNCSLOTS")]);
        let (phase, acks) = (Phase::Asking, VecDeque::new());
        self.migrations.import =
            Some(Import { slots, address, stream, phase, offset: 0, acks, has_backlog: false });
        self.are_routes_stale = true;
        self.tell_replicas();
    }

    /// The next commands of an import. If one fails, `note_import_failed` has to follow.
    pub fn take_imported(&mut self, names: &Names) -> Vec<u8> {
        let mut commands = Vec::new();
        self.migrations.peak_input_bytes = self.migrations.peak_input_bytes.max(self.input_buffer_bytes());
        if let Some(Err(why)) =
            self.migrations.import.as_mut().map(|it| it.read(&mut self.links, names, &mut commands))
        {
            self.fail_migration(&why);
            commands.clear();
        }
        commands
    }

    pub fn note_import_failed(&mut self, error: &str) {
        self.fail_migration(&format!("a command of the source's failed: {}", error.escape_debug()));
    }

    pub(super) fn advance_import(&mut self, around: &Surroundings) -> Result<(), String> {
        let Some(mut import) = self.migrations.import.take() else { return Ok(()) };
        let is_ready = self.advance_phase(&mut import, around);
        let slots = is_ready.as_ref().is_ok_and(|&is_ready| is_ready).then(|| import.slots.clone());
        self.migrations.import = Some(import);
        if let Some(slots) = slots {
            self.assign(&slots, Some(self.myself));
            self.take_new_epoch();
            self.announce();
            self.complete_migration();
        }
        is_ready.map(drop)
    }

    /// Returns whether the slots can be claimed.
    fn advance_phase(&mut self, import: &mut Import, around: &Surroundings) -> Result<bool, String> {
        around.obstacle.clone().map_or(Ok(()), Err)?;
        let now_ms = self.now_ms();
        match &mut import.phase {
            Phase::Asking if import.stream.converse(&mut self.links)? => {
                let ids = self.migrations.task.iter().map(|task| task.id.to_string());
                let words = Vec::from_iter(["RDBCHANNEL".into()].into_iter().chain(ids));
                import.phase = Phase::Snapshot(Channel::open(self, import.address, &[(&words, GREETING)]));
            }
            Phase::Keeping(mark) => {
                let (end, since_ms) = *mark.get_or_insert((around.written, now_ms));
                if (around.kept.log >= end.log && around.kept.stream >= end.stream)
                    || now_ms - since_ms > KEEPING_MS
                {
                    (import.phase, import.has_backlog) = (Phase::Streaming, true);
                }
            }
            Phase::Streaming => self.acknowledge(import),
            Phase::Asking | Phase::Snapshot(_) | Phase::TakingOver(_) => {}
        }
        let most_bytes = self.config.client_output_buffer_limit.replica.hard;
        if most_bytes > 0
            && self.links.all[&import.stream.link].input.len() - import.stream.taken > most_bytes
            && matches!(import.phase, Phase::Snapshot(_))
        {
            return Err(
                "the writes during the snapshot have passed the replicas' client-output-buffer-limit".into(),
            );
        }
        let links: Vec<_> = import.links().map(|link| &self.links.all[&link]).collect();
        if links.iter().any(|link| link.has_ended) && !import.has_backlog {
            // The source closes the second connection once it has sent all, which is read by then.
            return Err("the connection to the source has failed or is closed".into());
        }
        if self.time.seconds_since(links[0].heard_ms) > self.config.repl_timeout
            && matches!(import.phase, Phase::Asking | Phase::Snapshot(_))
        {
            return Err("the source has been silent for repl-timeout".into());
        }
        let Phase::TakingOver(unconfirmed) = &mut import.phase else { return self.check_stream(import) };
        // The source takes writes again at its timeout, and a later claim would lose them.
        let patience_ms = self.config.cluster_slot_migration_write_pause_timeout / 2;
        if import.acks.front().is_none_or(|&(_, acked_ms)| now_ms - acked_ms > patience_ms) {
            return Err("the handoff has taken too long".into());
        }
        Ok(around.confirmed >= *unconfirmed.get_or_insert(around.unconfirmed))
    }

    /// A source that has been told of the first offset either sends writes or ends them.
    fn check_stream(&self, import: &Import) -> Result<bool, String> {
        let Some(&(_, acked_ms)) = import.acks.front() else { return Ok(false) };
        let heard_ms = self.links.all[&import.stream.link].heard_ms.max(acked_ms);
        let is_silent = self.time.seconds_since(heard_ms) > self.config.repl_timeout;
        if is_silent { Err("the source has been silent for repl-timeout".into()) } else { Ok(false) }
    }

    /// Not while there is a backlog, which the source's clients would have to wait for.
    fn acknowledge(&mut self, import: &mut Import) {
        let (now_ms, offset) = (self.now_ms(), import.offset);
        let period_ms = if import.has_backlog { 10 * ACK_PERIOD_MS } else { ACK_PERIOD_MS };
        if import.acks.back().is_none_or(|&(_, acked_ms)| now_ms - acked_ms >= period_ms) {
            let most_lag = self.config.cluster_slot_migration_handoff_max_lag_bytes as u64;
            import.acks.retain(|&(acked, _)| offset - acked <= most_lag);
            import.acks.push_back((offset, now_ms));
            let ack = request("CLUSTER", &["SYNCSLOTS", "ACK", "wait-stream-eof", &offset.to_string()]);
            self.links.write(import.stream.link, &ack);
        }
    }
}
