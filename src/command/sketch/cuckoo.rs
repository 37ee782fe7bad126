//! Cuckoo filters.

use super::filter::{self, Filter, MAX_CAPACITY, MAX_EXPANSION, NOT_FOUND, lenient, reply_chunk};
use super::{change, create, ensure, first_item, found, next_integer, reading, reply_figures, room, writing};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::config::Config;
use crate::keyspace::{ReadCtx, Record, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sketch::cuckoo::Shape;
use crate::value::sketch::{Chunked, Cuckoo, Refusal, Room};

pub const COMMANDS: &[Command] = &[
    writing(Group::Cuckoo, "cf.reserve", AtLeast(3), reserve).docs(
        "key capacity:int [BUCKETSIZE bucket-size:int] [MAXITERATIONS iterations:int] [EXPANSION expansion:int]",
        "Makes a cuckoo filter.",
    ),
    writing(Group::Cuckoo, "cf.add", Exactly(3), add::<false>)
        .docs("key item", "Adds an item, even if it is there.")
        .lookahead(first_item),
    writing(Group::Cuckoo, "cf.addnx", Exactly(3), add::<true>)
        .docs("key item", "Adds an item, unless it may be there.")
        .lookahead(first_item),
    writing(Group::Cuckoo, "cf.insert", AtLeast(4), insert::<false>)
        .docs(INSERT_SYNTAX, "Adds items, making the filter as described if there is none."),
    writing(Group::Cuckoo, "cf.insertnx", AtLeast(4), insert::<true>)
        .docs(INSERT_SYNTAX, "The same, but not the items that may be there."),
    reading(Group::Cuckoo, "cf.exists", Exactly(3), filter::exists::<Cuckoo>)
        .docs("key item", "Says whether an item may be there.")
        .lookahead(first_item),
    reading(Group::Cuckoo, "cf.mexists", AtLeast(3), filter::each_exists::<Cuckoo>)
        .docs("key item...", "Says of each item whether it may be there.")
        .lookahead(first_item),
    reading(Group::Cuckoo, "cf.count", Exactly(3), count)
        .docs("key item", "Returns the most times that an item may be there.")
        .lookahead(first_item),
    Command::new(Group::Cuckoo, "cf.del", Exactly(3), Run::Write(delete))
        .docs("key item", "Removes an item once.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE)])
        .lookahead(first_item),
    Command::new(Group::Cuckoo, "cf.compact", Exactly(2), Run::Write(compact))
        .docs("key", "Moves items to older layers, and frees those that this empties.")
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    reading(Group::Cuckoo, "cf.info", Exactly(2), info).docs("key", "Describes a filter."),
    reading(Group::Cuckoo, "cf.debug", Exactly(2), debug).docs("key", "Describes a filter in one line."),
    reading(Group::Cuckoo, "cf.scandump", Exactly(3), scan_dump)
        .docs("key cursor:int", "Returns the next piece of a filter, for CF.LOADCHUNK."),
    writing(Group::Cuckoo, "cf.loadchunk", Exactly(4), load_chunk)
        .docs("key cursor:int chunk", "Takes a piece that CF.SCANDUMP gave."),
];

const INSERT_SYNTAX: &str = "key [CAPACITY capacity:int] [NOCREATE] ITEMS item...";
/// `cf-max-expansions` is held against a filter only as a command starts. This stops one with many items,
/// each of which would search every layer.
const MAX_NEW_LAYERS: usize = 1024;

#[derive(Clone, Copy)]
pub struct Options {
    capacity: u64,
    bucket_size: u8,
    iterations: u16,
    expansion: u16,
}

impl Filter for Cuckoo {
    type Options = Options;
    const RESERVE: &str = "CF.RESERVE";

    fn make(
        Options { capacity, bucket_size, iterations, expansion }: Options,
        room: &mut Room,
    ) -> Result<Self, Refusal> {
        let buckets = (capacity / u64::from(bucket_size)).next_power_of_two();
        let expansion = if expansion == 0 { 0 } else { expansion.next_power_of_two() };
        Self::new(Shape { buckets, bucket_size, iterations, expansion }, room)
    }

    fn spell_out(options: Options, record: &mut Record) {
        record.integer(options.capacity).arg(b"BUCKETSIZE").integer(options.bucket_size);
        record.arg(b"MAXITERATIONS").integer(options.iterations).arg(b"EXPANSION").integer(options.expansion);
    }

    #[inline]
    fn holds(&self, item: &[u8]) -> bool {
        self.contains(item)
    }
}

#[inline]
fn defaults(config: &Config) -> Options {
    Options {
        capacity: config.cf_initial_size.max(2 * u64::from(config.cf_bucket_size)),
        bucket_size: config.cf_bucket_size,
        iterations: config.cf_max_iterations,
        expansion: config.cf_expansion_factor,
    }
}

fn reserve(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::Arity(args.name));
    }
    let (key, capacity) = (args.key()?, next_integer(&mut args, .., "Bad capacity")?);
    let mut options = Options { capacity: capacity as u64, ..defaults(cx.config) };
    while let Some(word) = args.keyword() {
        let mut between = |least: i64, most: i64| {
            let name = String::from_utf8_lossy(&word);
            match args.integer() {
                Ok(number) if (least..=most).contains(&number) => Ok(number),
                Ok(_) => {
                    Err(CommandError::text(format!("{name}: value must be in the range [{least}, {most}]")))
                }
                Err(_) => Err(CommandError::text(format!("Couldn't parse {name}"))),
            }
        };
        match &*word {
            b"BUCKETSIZE" => options.bucket_size = between(1, u8::MAX.into())? as u8,
            b"MAXITERATIONS" => options.iterations = between(1, u16::MAX.into())? as u16,
            b"EXPANSION" => options.expansion = between(0, MAX_EXPANSION)? as u16,
            _ => _ = args.bytes()?,
        }
    }
    let fits = (2 * i64::from(options.bucket_size)..=MAX_CAPACITY).contains(&capacity);
    ensure(fits, "Capacity must be in the range [2 * BUCKETSIZE, 1073741824]")?;
    filter::reserve::<Cuckoo>(cx, key, options).map(|()| reply.ok())
}

/// Fails if the filter may take no more items. The log and a primary hold only what was allowed.
#[inline]
fn check_layers(filter: &Cuckoo, most: usize) -> Result<(), CommandError> {
    ensure(filter.layers() < most, "Maximum expansions reached")
}

#[inline]
fn most_layers(cx: &ReadCtx) -> usize {
    if cx.is_replaying() { usize::MAX } else { cx.config.cf_max_expansions }
}

/// Returns whether the item was added.
#[inline]
fn add_item<const IF_ABSENT: bool>(
    filter: &mut Cuckoo,
    item: &[u8],
    is_replayed: bool,
    room: &mut Room,
) -> Result<bool, Refusal> {
    if IF_ABSENT && filter.contains(item) {
        Ok(false)
    } else {
        filter.add(item, is_replayed, room).map(|()| true)
    }
}

fn add<const IF_ABSENT: bool>(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, item, mut is_added) = (args.key()?, args.bytes()?, false);
    let is_made = filter::reserve_if_absent::<Cuckoo>(cx, key, Some(defaults(cx.config)))?;
    let (mut room, most_layers, is_replayed) = (room(cx), most_layers(cx), cx.is_replaying());
    change(cx, key, NOT_FOUND, |filter: &mut Cuckoo, scope| {
        if is_made {
            scope.log_as("CF.ADD", |record| _ = record.args([key.bytes, item]));
        } else {
            check_layers(filter, most_layers)?;
        }
        is_added =
            add_item::<IF_ABSENT>(filter, item, is_replayed, &mut room).map_err(|refusal| match refusal {
                Refusal::Full => CommandError::text("Filter is full"),
                other => other.into(),
            })?;
        Ok(is_added)
    })?;
    Ok(reply.with(|out| out.boolean(is_added)))
}

fn insert<const IF_ABSENT: bool>(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut options, mut may_create) = (args.key()?, defaults(cx.config), true);
    let items = filter::items_after_options(args, |word, args| {
        match word {
            b"CAPACITY" if args.is_empty() => return Err(CommandError::Arity(args.name)),
            b"CAPACITY" => {
                let capacity = next_integer(args, .., "Bad capacity")?;
                let fits = (2 * i64::from(options.bucket_size)..=MAX_CAPACITY).contains(&capacity);
                ensure(fits, "Capacity must be in the range [cf-bucket-size * 2, 1073741824]")?;
                options.capacity = capacity as u64;
            }
            b"NOCREATE" => may_create = false,
            _ => return Err(filter::unknown_option()),
        }
        Ok(())
    })?;
    let is_made = filter::reserve_if_absent::<Cuckoo>(cx, key, may_create.then_some(options))?;
    let (mut room, most_layers, is_replayed) = (room(cx), most_layers(cx), cx.is_replaying());
    let mut outcomes = Vec::new();
    change(cx, key, NOT_FOUND, |filter: &mut Cuckoo, scope| {
        if !is_made {
            check_layers(filter, most_layers)?;
        }
        let last_layer = most_layers.saturating_add(MAX_NEW_LAYERS);
        outcomes.extend(items.iter().map(|item| match filter.layers() < last_layer {
            true => add_item::<IF_ABSENT>(filter, item, is_replayed, &mut room),
            false => Err(Refusal::Full),
        }));
        let is_changed = outcomes.contains(&Ok(true));
        if is_changed {
            let added = items.iter().zip(&outcomes).filter(|&(_, outcome)| *outcome == Ok(true));
            scope.log_as("CF.INSERT", |record| {
                _ = record.args([key.bytes, b"ITEMS"]).args(added.map(|it| it.0))
            });
        }
        Ok(is_changed)
    })?;
    Ok(reply.with(|out| {
        super::write_each(out, &outcomes, |out, &outcome| match outcome {
            Ok(is_added) if IF_ABSENT => out.integer(is_added.into()),
            Ok(is_added) => out.boolean(is_added),
            Err(Refusal::Full) if out.is_resp3() && !IF_ABSENT => out.boolean(false),
            Err(Refusal::Full) => out.integer(-1),
            Err(refusal) => out.error(CommandError::from(refusal)),
        })
    }))
}

fn count(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (filter, item) = (lenient::<Cuckoo>(cx, args.key()?), args.bytes()?);
    Ok(reply.count(filter.map_or(0, |filter| filter.count(item))))
}

/// Like `change`, but a key of another type counts as missing.
fn change_leniently(
    cx: &mut WriteCtx,
    args: &mut Args,
    missing: &'static str,
    edit: impl FnOnce(&mut Cuckoo) -> bool,
) -> Result<(), CommandError> {
    match change(cx, args.key()?, missing, |filter, _| Ok(edit(filter))) {
        Err(CommandError::WrongType) => Err(CommandError::text(missing)),
        outcome => outcome,
    }
}

fn delete(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (item, mut was_there) = (args.rest()[1], false);
    change_leniently(cx, &mut args, "Not found", |filter| {
        was_there = filter.remove(item);
        was_there
    })?;
    Ok(reply.with(|out| out.boolean(was_there)))
}

fn compact(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    change_leniently(cx, &mut args, "Cuckoo filter was not found", |filter| {
        filter.compact(true);
        true
    })?;
    Ok(reply.ok())
}

fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let filter = found(cx.get::<Cuckoo>(args.key()?)?, NOT_FOUND)?;
    let Shape { buckets, bucket_size, iterations, expansion } = filter.shape();
    let figures = [
        // As Redis counts it, which programs compare.
        ("Size", 40 + filter.tables().map(|slots| 16 + slots.len() as u64).sum::<u64>()),
        ("Number of buckets", buckets),
        ("Number of filters", filter.layers() as u64),
        ("Number of items inserted", filter.items),
        ("Number of items deleted", filter.deletions),
        ("Bucket size", bucket_size.into()),
        ("Expansion rate", expansion.into()),
        ("Max iterations", iterations.into()),
    ];
    reply_figures(reply, &figures)
}

fn debug(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let filter = found(cx.get::<Cuckoo>(args.key()?)?, NOT_FOUND)?;
    let Shape { buckets, bucket_size, iterations, expansion } = filter.shape();
    let (items, deletions, layers) = (filter.items, filter.deletions, filter.layers());
    let line = format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletions} filters:{layers} \
         max_iterations:{iterations} expansion:{expansion}"
    );
    Ok(reply.bulk(line.as_bytes()))
}

fn scan_dump(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, cursor) = (args.key()?, next_integer(&mut args, 0.., "Invalid position")? as usize);
    let filter = found(cx.get::<Cuckoo>(key)?, NOT_FOUND)?;
    match filter.chunk_after(cursor) {
        _ if filter.items == 0 => reply_chunk(reply, 0, None),
        _ if cursor == 0 => reply_chunk(reply, 1, Some(&filter.header())),
        chunk => reply_chunk(reply, chunk.map_or(0, |chunk| cursor + chunk.len()), chunk),
    }
}

fn load_chunk(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, cursor) = (args.key()?, next_integer(&mut args, 1.., "Invalid position")? as usize);
    let chunk = args.bytes()?;
    if cursor == 1 {
        ensure(cx.current::<Cuckoo>(key)?.is_none(), "ERR item exists")?;
        return match create(cx, key, |room| Cuckoo::from_header(chunk, *room)) {
            Err(error) if error == Refusal::Damaged.into() => Err(CommandError::text("Invalid header")),
            outcome => outcome.map(|()| reply.ok()),
        };
    }
    change(cx, key, NOT_FOUND, |filter: &mut Cuckoo, _| {
        found(filter.load_chunk(cursor, chunk).ok().map(|()| true), "Couldn't load chunk!")
    })?;
    Ok(reply.ok())
}
