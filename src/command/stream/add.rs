//! XADD.

use super::trim::{self, TRIMMED, TrimOptions};
use super::{configure_if_new, ids};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, ReadCtx, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::stream::{AppendError, Id, Pairs, Stream, Trim, Trimmed, content_token};

pub const COMMANDS: &[Command] = &[Command::new(Group::Stream, "xadd", AtLeast(5), Run::Write(xadd))
    .docs(
        "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] \
         [<MAXLEN | MINID> [= | ~] threshold [LIMIT count:int]] <* | id> <field value>...",
        "Adds an entry at the end of a stream.",
    )
    .flags(&[Flags::DENYOOM, Flags::FAST])
    .keys(&[KeySpec::at(1, Access::CHANGE)])];

fn xadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let request = Request::read(key.bytes, args, cx)?;
    let edit = |stream: &mut Stream, scope: &mut Scope| request.apply(stream, scope);
    let id = if request.may_create { Some(cx.upsert(key, edit)?) } else { cx.update(key, edit)? };
    Ok(reply.bulk_or_null(id.map(Id::text).as_deref()))
}

#[derive(Clone, Copy, PartialEq)]
enum NewId {
    /// `*`
    Now,
    /// `<ms>-*`
    Within(u64),
    Exactly(Id),
}

impl NewId {
    fn parse(text: &[u8]) -> Result<Self, CommandError> {
        match text.strip_suffix(b"-*") {
            Some(ms) => ids::parse_part(ms).map(Self::Within).ok_or(ids::INVALID_ID),
            None => ids::parse(text).map(Self::Exactly),
        }
    }

    /// `next` is the least id that the stream will take. The result may be less.
    fn resolve(self, next: Id, now_ms: i64) -> Id {
        match self {
            Self::Now => next.max(Id::new(now_ms as u64, 0)),
            Self::Within(ms) if ms == next.ms => next,
            Self::Within(ms) => Id::new(ms, 0),
            Self::Exactly(id) => id,
        }
    }
}

/// How a message that is sent again is recognized.
#[derive(Clone, Copy)]
struct Sender<'a> {
    producer: &'a [u8],
    /// Without one, the fields decide.
    token: Option<&'a [u8]>,
}

impl<'a> Sender<'a> {
    fn read(args: &mut Args<'a>, has_token: bool) -> Result<Self, CommandError> {
        let sender = Self { producer: args.bytes()?, token: has_token.then(|| args.bytes()).transpose()? };
        Err(CommandError::Err(match (sender.producer, sender.token) {
            ([], None) => "syntax error, IDMPAUTO requires a non-empty producer ID",
            ([], Some(_)) => "syntax error, IDMP requires a non-empty producer ID",
            (_, Some([])) => "syntax error, IDMP requires a non-empty idempotent ID",
            _ => return Ok(sender),
        }))
    }
}

struct Request<'a> {
    key: &'a [u8],
    may_create: bool,
    sender: Option<Sender<'a>>,
    trim: Option<Trim>,
    id: NewId,
    fields: &'a [&'a [u8]],
    is_replayed: bool,
}

impl<'a> Request<'a> {
    fn read(key: &'a [u8], mut args: Args<'a>, cx: &mut ReadCtx) -> Result<Self, CommandError> {
        let (mut may_create, mut sender, mut trim) = (true, None, TrimOptions::default());
        let id = loop {
            if args.eat("*") {
                break NewId::Now;
            }
            let Some(word) = args.keyword() else { break NewId::Now };
            match &*word {
                b"NOMKSTREAM" => may_create = false,
                option @ (b"IDMP" | b"IDMPAUTO") if args.len() > usize::from(option == b"IDMP") => {
                    if sender.is_some() {
                        return Err(CommandError::Err(
                            "syntax error, IDMP/IDMPAUTO specified multiple times",
                        ));
                    }
                    sender = Some(Sender::read(&mut args, option == b"IDMP")?);
                }
                option if trim.read(option, &mut args)? => {}
                _ => break NewId::parse(word.as_sent)?,
            }
        };
        let is_replayed = cx.is_replaying();
        if sender.is_some() && id != NewId::Now && !is_replayed {
            return Err(CommandError::Err(
                "syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs",
            ));
        }
        let (trim, fields) = (trim.finish(cx)?, args.rest());
        if fields.is_empty() || fields.len() % 2 == 1 {
            return Err(CommandError::Arity(args.name));
        }
        if id == NewId::Exactly(Id::MIN) {
            return Err(CommandError::Err("The ID specified in XADD must be greater than 0-0"));
        }
        if sender.is_some() {
            cx.require(Dialect::Redis)?;
        }
        Ok(Self { key, may_create, sender, trim, id, fields, is_replayed })
    }

    fn pairs(&self) -> impl Pairs<'a> + use<'a> {
        self.fields.as_chunks().0.iter().map(|&[name, value]| (name, value))
    }

    fn apply(&self, stream: &mut Stream, scope: &mut Scope) -> Result<Edit<Id>, CommandError> {
        configure_if_new(stream, scope);
        let Some(Sender { producer, token }) = self.sender else { return self.add(stream, scope, None) };
        let token = match token {
            Some(token) => token,
            None => &content_token(self.pairs()),
        };
        let known = stream.idempotency_mut().find(producer, token, scope.now_ms());
        let last_id = stream.entries().last_id();
        // Tokens expire by the clock, so in a replay only the id can tell whether the message was added.
        let original = match self.id {
            _ if !self.is_replayed => known,
            NewId::Exactly(id) if id > last_id => None,
            _ => known.or(Some(last_id)),
        };
        let Some(original) = original else { return self.add(stream, scope, Some([producer, token])) };
        let duplicates = &mut stream.idempotency_mut().duplicates;
        *duplicates = duplicates.saturating_add(1);
        // It is logged for the count alone, under an id that a server which has forgotten the token cannot add.
        if original == Id::MIN || original > last_id {
            return Ok(Edit::Unchanged(original));
        }
        scope.log_as("XADD", |record| {
            _ = record.args([self.key, b"IDMP", producer, token, &original.text()]).args(self.fields)
        });
        Ok(Edit::Noted(original))
    }

    fn add(
        &self,
        stream: &mut Stream,
        scope: &mut Scope,
        producer_and_token: Option<[&[u8]; 2]>,
    ) -> Result<Edit<Id>, CommandError> {
        const ADDED: Event = Event::stream("xadd");
        const EXHAUSTED: &str = "The stream has exhausted the last possible ID, unable to add more items";
        let next = stream.entries().last_id().successor().ok_or(CommandError::Err(EXHAUSTED))?;
        let id = self.id.resolve(next, scope.now_ms());
        let refuse = |error: AppendError| CommandError::text(format_args!("ERR {error}"));
        stream.entries_mut().append(id, self.pairs(), scope.config).map_err(refuse)?;
        let trimmed = self.trim.map(|trim| stream.trim(&trim)).unwrap_or_default();
        match producer_and_token {
            None => self.log(scope, id, stream, &trimmed),
            // Redis would skip an XADD with a token that it still knows, as it does any in the AOF that it is loading.
            Some([producer, token]) => {
                stream.idempotency_mut().record(producer, token, id);
                self.log(scope, id, stream, &Trimmed::default());
                scope
                    .log_as("XIDMPRECORD", |record| _ = record.args([self.key, producer, token, &id.text()]));
                if trimmed.count > 0 {
                    trim::log_trim(scope, self.key, stream, &trimmed);
                }
            }
        }
        if trimmed.count == 0 {
            return Ok(Edit::Changed(id, ADDED));
        }
        trim::log_lost_references(scope, self.key, stream, &trimmed);
        scope.record(ADDED);
        Ok(Edit::Changed(id, TRIMMED))
    }

    fn log(&self, scope: &mut Scope, id: Id, stream: &Stream, trimmed: &Trimmed) {
        scope.log_as("XADD", |record| {
            record.arg(self.key);
            if trimmed.count > 0 {
                trim::log_options(record, stream, trimmed);
            }
            record.arg(&id.text()).args(self.fields);
        });
    }
}
