//! A key as the commands that make it, for a server that goes on serving while it takes them. A large value comes in
//! pieces, each of which is quick to apply.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::rdb::payload;
use crate::config::Config;
use crate::keyspace::Entry;
use crate::resp::{Writer, write_request};
use crate::value::sorted_set::{Score, SortedSet};
use crate::value::stream::{Group, Id, Retention, Stream};
use crate::value::{Array, ValueRef};

const PIECE_BYTES: usize = 16 << 10;

/// Commands about one key.
struct Script<'a> {
    sink: &'a mut dyn Write,
    key: &'a [u8],
}

pub fn write_key(sink: &mut dyn Write, entry: Entry, is_blessed: bool, config: &Config) -> io::Result<()> {
    let mut script = Script { sink, key: entry.key() };
    write_entry(&mut script, entry, config)?;
    if is_blessed { script.command("BLESS SET", &[b"NO-EVICT"]) } else { Ok(()) }
}

fn write_entry(script: &mut Script, entry: Entry, config: &Config) -> io::Result<()> {
    let whole = entry.value().with_hidden_members();
    let value = whole.as_ref().map_or(entry.value(), |whole| whole.as_ref());
    let deadline = entry.deadline_ms().map(|deadline_ms| deadline_ms.max(1).to_string());
    let member_deadlines = value.deadlines().into_iter().flat_map(|all| all.iter());
    match value {
        ValueRef::String(string) => script.string(string)?,
        _ if entry.memory_bytes() <= PIECE_BYTES => return script.restore(value, deadline, config),
        ValueRef::List(list) => script
            .pieces("RPUSH", &[], 1, list.iter(), |out, item| item.with_bytes(|bytes| out.bulk(bytes)))?,
        ValueRef::Set(set) => {
            script
                .pieces("SADD", &[], 1, set.iter(), |out, member| member.with_text(|text| out.bulk(text)))?;
            script.deadlines("SPEXPIREAT", "MEMBERS", member_deadlines)?
        }
        ValueRef::Hash(hash) => {
            script.pieces("HSET", &[], 2, hash.iter(), |out, (name, value)| {
                out.bulk(name);
                value.with_text(|value| out.bulk(value));
            })?;
            let timed = hash.iter_timed().filter_map(|((name, _), deadline_ms)| Some((deadline_ms?, name)));
            script.deadlines("HPEXPIREAT", "FIELDS", timed)?
        }
        ValueRef::SortedSet(set) => {
            script.sorted_set(set)?;
            script.deadlines("ZPEXPIREAT", "MEMBERS", member_deadlines)?
        }
        ValueRef::Array(array) => script.array(array)?,
        ValueRef::Stream(stream) if !stream.entries().is_empty() => script.stream(stream)?,
        _ => return script.restore(value, deadline, config),
    }
    deadline.map_or(Ok(()), |deadline| script.command("PEXPIREAT", &[deadline.as_bytes()]))
}

impl Script<'_> {
    /// A subcommand's `name` is two words.
    fn command(&mut self, name: &str, arguments: &[&[u8]]) -> io::Result<()> {
        let (mut request, mut names) = (Vec::new(), name.split(' '));
        let name = names.next().unwrap_or_default();
        let words = names.map(str::as_bytes).chain([self.key]).chain(arguments.iter().copied());
        write_request(&mut request, name, &words.collect::<Vec<_>>());
        self.sink.write_all(&request)
    }

    /// As many commands as it takes for all the items, each of which is `width` words.
    fn pieces<T>(
        &mut self,
        name: &str,
        options: &[&str],
        width: usize,
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Writer, T),
    ) -> io::Result<()> {
        let mut items = items.peekable();
        while items.peek().is_some() {
            let (mut head, mut body, mut words) = (Writer::default(), Writer::default(), 2 + options.len());
            while let Some(item) = items.next_if(|_| body.bytes.len() < PIECE_BYTES) {
                write(&mut body, item);
                words += width;
            }
            head.array(words);
            head.text(name);
            head.bulk(self.key);
            options.iter().for_each(|option| head.text(option));
            [head, body].iter().try_for_each(|part| self.sink.write_all(&part.bytes))?;
        }
        Ok(())
    }

    fn restore(&mut self, value: ValueRef, deadline: Option<String>, config: &Config) -> io::Result<()> {
        let deadline = deadline.as_deref().unwrap_or("0").as_bytes();
        self.command("RESTORE", &[deadline, &payload::of_value(value, config), b"ABSTTL"])
    }

    fn string(&mut self, string: &[u8]) -> io::Result<()> {
        let mut pieces = string.chunks(64 * PIECE_BYTES);
        self.command("SET", &[pieces.next().unwrap_or_default()])?;
        pieces.try_for_each(|piece| self.command("APPEND", &[piece]))
    }

    fn deadlines<'m>(
        &mut self,
        name: &str,
        keyword: &str,
        mut all: impl Iterator<Item = (i64, &'m [u8])>,
    ) -> io::Result<()> {
        all.try_for_each(|(deadline_ms, member)| {
            self.command(name, &[deadline_ms.to_string().as_bytes(), keyword.as_bytes(), b"1", member])
        })
    }

    fn sorted_set(&mut self, set: &SortedSet) -> io::Result<()> {
        let settings = set.settings();
        let options = ["TIEBREAK", settings.tiebreak.name(), "SCORES", settings.scores.name()];
        let options = if settings.is_default() { &[][..] } else { &options };
        self.pieces("ZADD", options, 2, set.iter(settings.tiebreak.arrival_order()), |out, (name, score)| {
            match score {
                Score::Double(number) => out.double(*number),
                Score::Int64(number) => out.bulk_integer(number),
            }
            name.with_text(|name| out.bulk(name));
        })
    }

    fn array(&mut self, array: &Array) -> io::Result<()> {
        self.pieces("ARMSET", &[], 2, array.iter(), |out, (index, element)| {
            out.bulk_integer(index);
            element.with_bytes(|text| out.bulk(text));
        })?;
        self.command("ARSEEK", &[array.cursor().to_string().as_bytes()])
    }

    /// Only an entry that is there can be claimed, so one that is pending but deleted is put back for a while.
    fn stream(&mut self, stream: &Stream) -> io::Result<()> {
        let (entries, first_id) = (stream.entries(), stream.entries().first_id());
        let pending = stream.groups().flat_map(|(_, group)| group.pending_from(Id::MIN)).map(|(id, _)| id);
        let deleted: BTreeSet<Id> = pending.filter(|&id| entries.get(id).is_none()).collect();
        let mut missing = deleted.iter().peekable();
        for entry in entries.iter().map(Some).chain([None]) {
            while let Some(id) = missing.next_if(|&&id| entry.as_ref().is_none_or(|entry| id < entry.id)) {
                self.command("XADD", &[&id.text(), b"", b""])?;
            }
            let Some(entry) = entry else { break };
            let (id, fields) = (entry.id.text(), entry.fields().flat_map(|(name, value)| [name, value]));
            let fields: Vec<_> = fields.map(|element| element.to_vec()).collect();
            self.command(
                "XADD",
                &Vec::from_iter([&*id].into_iter().chain(fields.iter().map(Vec::as_slice))),
            )?;
        }
        stream.groups().try_for_each(|(name, group)| self.group(name, group))?;
        self.producers(stream)?;
        self.command("XTRIM", &[b"MINID", &first_id.text()])?;
        deleted.range(first_id..).try_for_each(|id| self.command("XDEL", &[&id.text()]))?;
        let (last_id, added) = (entries.last_id().text(), entries.added.to_string());
        let last_deleted = entries.max_deleted_id.text();
        self.command(
            "XSETID",
            &[&last_id, b"ENTRIESADDED", added.as_bytes(), b"MAXDELETEDID", &last_deleted],
        )?;
        // This comes last, as a group cannot have read more entries than its stream has been given.
        stream.groups().try_for_each(|(name, group)| {
            let (id, read) = (group.last_delivered_id.text(), group.entries_read.map_or(-1, |it| it as i64));
            self.command("XGROUP SETID", &[name, &id, b"ENTRIESREAD", read.to_string().as_bytes()])
        })
    }

    fn group(&mut self, name: &[u8], group: &Group) -> io::Result<()> {
        self.command("XGROUP CREATE", &[name, b"0"])?;
        for (owner, consumer) in group.consumers() {
            self.command("XGROUP CREATECONSUMER", &[name, owner])?;
            for (id, delivery) in group.pending_of(consumer, Id::MIN) {
                let (time, count) = (delivery.time_ms.to_string(), delivery.count.to_string());
                let options = ["TIME", &time, "RETRYCOUNT", &count, "JUSTID", "FORCE"].map(str::as_bytes);
                self.command("XCLAIM", &[&[name, owner, b"0", &id.text()][..], &options].concat())?;
            }
        }
        group.released().into_iter().try_for_each(|id| {
            let count = group.delivery(id).map_or(0, |delivery| delivery.count).to_string();
            self.command(
                "XNACK",
                &[name, b"FAIL", b"IDS", b"1", &id.text(), b"RETRYCOUNT", count.as_bytes(), b"FORCE"],
            )
        })
    }

    fn producers(&mut self, stream: &Stream) -> io::Result<()> {
        let retention = stream.idempotency().retention();
        if stream.idempotency().added > 0 || retention != Retention::default() {
            let (seconds, count) = (retention.duration_s.to_string(), retention.max_tokens.to_string());
            self.command("XCFGSET", &["IDMP-DURATION", &seconds, "IDMP-MAXSIZE", &count].map(str::as_bytes))?;
        }
        for (producer, mut tokens) in stream.idempotency().producers(0) {
            tokens.try_for_each(|(token, id)| self.command("XIDMPRECORD", &[producer, token, &id.text()]))?;
        }
        Ok(())
    }
}
