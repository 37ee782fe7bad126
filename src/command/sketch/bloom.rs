//! Bloom filters.

use super::filter::{self, Filter, MAX_CAPACITY, MAX_EXPANSION, NOT_FOUND, reply_chunk};
use super::{
    change, create, ensure, first_item, found, next_float, next_fraction, next_integer, reading, room,
    writing,
};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::config::Config;
use crate::keyspace::{Key, ReadCtx, Record, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::text::general;
use crate::value::sketch::bloom::{Layer, Options, Plan};
use crate::value::sketch::{BadChunk, Bloom, Chunked, Refusal, Room};

pub const COMMANDS: &[Command] = &[
    writing(Group::Bloom, "bf.reserve", AtLeast(4), reserve).docs(
        "key error:double capacity:int [EXPANSION expansion:int] [NONSCALING]",
        "Makes a Bloom filter.",
    ),
    writing(Group::Bloom, "bf.add", Exactly(3), add)
        .docs("key item", "Adds an item, and says whether it is new.")
        .lookahead(first_item),
    writing(Group::Bloom, "bf.madd", AtLeast(3), add_each)
        .docs("key item...", "Adds items, and says of each whether it is new.")
        .lookahead(first_item),
    writing(Group::Bloom, "bf.insert", AtLeast(4), insert).docs(
        "key [CAPACITY capacity:int] [ERROR error:double] [EXPANSION expansion:int] [NOCREATE] [NONSCALING] \
         ITEMS item...",
        "Adds items, making the filter as described if there is none.",
    ),
    reading(Group::Bloom, "bf.exists", Exactly(3), filter::exists::<Bloom>)
        .docs("key item", "Says whether an item may have been added.")
        .lookahead(first_item),
    reading(Group::Bloom, "bf.mexists", AtLeast(3), filter::each_exists::<Bloom>)
        .docs("key item...", "Says of each item whether it may have been added.")
        .lookahead(first_item),
    reading(Group::Bloom, "bf.card", Exactly(2), card)
        .docs("key", "Counts the items that were new when added."),
    reading(Group::Bloom, "bf.info", AtLeast(2), info)
        .docs("key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", "Describes a filter."),
    reading(Group::Bloom, "bf.debug", Exactly(2), debug).docs("key", "Describes each layer of a filter."),
    reading(Group::Bloom, "bf.scandump", Exactly(3), scan_dump)
        .docs("key cursor:int", "Returns the next piece of a filter, for BF.LOADCHUNK."),
    writing(Group::Bloom, "bf.loadchunk", Exactly(4), load_chunk)
        .docs("key cursor:int chunk", "Takes a piece that BF.SCANDUMP gave."),
];

/// A filter that does not scale still stores an expansion, which must not vary with the settings.
const IDLE_EXPANSION: u32 = 2;

impl Filter for Bloom {
    type Options = Options;
    const RESERVE: &str = "BF.RESERVE";

    fn make(mut options: Options, room: &mut Room) -> Result<Self, Refusal> {
        if !options.scales {
            options.expansion = IDLE_EXPANSION;
        }
        Self::new(Options { scales: options.scales && options.expansion > 0, ..options }, room)
    }

    fn spell_out(options: Options, record: &mut Record) {
        record.double(options.error).integer(options.capacity);
        match options.scales {
            true => record.arg(b"EXPANSION").integer(options.expansion),
            false => record.arg(b"NONSCALING"),
        };
    }

    #[inline]
    fn holds(&self, item: &[u8]) -> bool {
        self.contains(item)
    }
}

#[inline]
fn defaults(config: &Config) -> Options {
    let (capacity, error) = (config.bf_initial_size, config.bf_error_rate);
    Options { capacity, error, expansion: config.bf_expansion_factor, scales: true }
}

fn reserve(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, error) = (args.key()?, next_float(&mut args, "ERR bad error rate")?);
    ensure(error > 0.0 && error < 1.0, "ERR error rate must be in the range (0.000000, 1.000000)")?;
    let capacity = next_integer(&mut args, .., "ERR bad capacity")?;
    ensure((1..=MAX_CAPACITY).contains(&capacity), "ERR capacity must be in the range [1, 1073741824]")?;
    if args.len() > 3 {
        return Err(CommandError::Arity(args.name));
    }
    let (mut expansion, mut scales) = (None, true);
    while let Some(word) = args.keyword() {
        scales &= *word != *b"NONSCALING";
        if *word == *b"EXPANSION" {
            ensure(!args.is_empty(), "ERR no expansion")?;
            let factor = next_integer(&mut args, .., "ERR bad expansion")?;
            ensure((0..=MAX_EXPANSION).contains(&factor), "ERR expansion must be in the range [0, 32768]")?;
            expansion = Some(factor as u32);
        }
    }
    ensure(scales || expansion.unwrap_or(0) == 0, "Nonscaling filters cannot expand")?;
    let expansion = expansion.unwrap_or(cx.config.bf_expansion_factor);
    filter::reserve::<Bloom>(cx, key, Options { capacity: capacity as u64, error, expansion, scales })?;
    Ok(reply.ok())
}

fn add(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, item, mut is_new) = (args.key()?, args.bytes()?, false);
    let is_made = filter::reserve_if_absent::<Bloom>(cx, key, Some(defaults(cx.config)))?;
    let mut room = room(cx);
    change(cx, key, NOT_FOUND, |filter: &mut Bloom, scope| {
        is_new = filter.add(item, &mut room)?;
        if is_made {
            scope.log_as("BF.ADD", |record| _ = record.args([key.bytes, item]));
        }
        Ok(is_new)
    })?;
    Ok(reply.with(|out| out.boolean(is_new)))
}

fn add_each(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Some(defaults(cx.config)));
    add_items(cx, key, options, args.rest(), reply)
}

fn insert(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut options, mut may_create) = (args.key()?, defaults(cx.config), true);
    let items = filter::items_after_options(args, |word, args| {
        match word {
            b"CAPACITY" | b"ERROR" | b"EXPANSION" if args.is_empty() => {
                return Err(CommandError::Arity(args.name));
            }
            b"CAPACITY" => options.capacity = next_integer(args, 1..=MAX_CAPACITY, "Bad capacity")? as u64,
            b"ERROR" => options.error = next_fraction(args, "Bad error rate")?,
            b"EXPANSION" => {
                options.expansion = next_integer(args, 0..=MAX_EXPANSION, "Bad expansion")? as u32
            }
            b"NOCREATE" => may_create = false,
            b"NONSCALING" => options.scales = false,
            _ => return Err(filter::unknown_option()),
        }
        Ok(())
    })?;
    add_items(cx, key, may_create.then_some(options), items, reply)
}

/// The first item that is refused ends the reply.
fn add_items(cx: &mut WriteCtx, key: Key, options: Option<Options>, items: &[&[u8]], reply: Reply) -> Answer {
    filter::reserve_if_absent::<Bloom>(cx, key, options)?;
    let (mut room, mut are_new, mut outcome) = (room(cx), Vec::with_capacity(items.len()), Ok(()));
    change(cx, key, NOT_FOUND, |filter: &mut Bloom, scope| {
        outcome =
            items.iter().try_for_each(|item| filter.add(item, &mut room).map(|is_new| are_new.push(is_new)));
        let is_changed = are_new.contains(&true);
        if is_changed {
            scope.log_as("BF.MADD", |record| _ = record.arg(key.bytes).args(&items[..are_new.len()]));
        }
        Ok(is_changed)
    })?;
    Ok(reply.with(|out| {
        out.array(are_new.len() + usize::from(outcome.is_err()));
        are_new.into_iter().for_each(|is_new| out.boolean(is_new));
        outcome.unwrap_or_else(|refusal| out.error(CommandError::from(refusal)));
    }))
}

fn card(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<Bloom>(args.key()?)?.map_or(0, Bloom::items) as usize))
}

fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.len() > 2 {
        return Err(CommandError::Arity(args.name));
    }
    let filter = found(cx.get::<Bloom>(args.key()?)?, NOT_FOUND)?;
    let capacity = filter.layers().iter().map(|layer| layer.plan.capacity).fold(0, u64::saturating_add);
    // As Redis counts it, which programs compare.
    let size = 32 + filter.tables().map(|bitmap| 64 + bitmap.len() as u64).sum::<u64>();
    let mut figures = vec![
        ("CAPACITY", "Capacity", Some(capacity)),
        ("SIZE", "Size", Some(size)),
        ("FILTERS", "Number of filters", Some(filter.layers().len() as u64)),
        ("ITEMS", "Number of items inserted", Some(filter.items())),
        ("EXPANSION", "Expansion rate", filter.scales().then_some(filter.expansion().into())),
    ];
    figures.retain(|(keyword, ..)| args.is_empty() || { args }.eat(keyword));
    ensure(!figures.is_empty(), "Invalid information value")?;
    Ok(reply.with(|out| {
        let has_names = args.is_empty() || out.is_resp3();
        if has_names {
            out.map(figures.len())
        } else {
            out.array(1)
        }
        for (_, name, figure) in figures {
            if has_names {
                out.status(name);
            }
            match figure {
                Some(figure) => out.integer(figure.try_into().unwrap_or(i64::MAX)),
                None => out.null(),
            }
        }
    }))
}

fn debug(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let filter = found(cx.get::<Bloom>(args.key()?)?, NOT_FOUND)?;
    let describe = |layer: &Layer| {
        let Plan { capacity, error, hashes, .. } = layer.plan;
        let (bytes, items, ratio) = (layer.bitmap().len(), layer.items, general(*error, 6));
        let bits = 8 * bytes;
        format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:64 capacity:{capacity} size:{items} ratio:{ratio}"
        )
    };
    let mut lines = vec![format!("size:{}", filter.items())];
    lines.extend(filter.layers().iter().map(describe));
    Ok(reply.bulks(lines))
}

fn scan_dump(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let filter = found(cx.get::<Bloom>(args.key()?)?, NOT_FOUND)?;
    match next_integer(&mut args, .., "Second argument must be numeric")? as usize {
        0 => reply_chunk(reply, 1, Some(&filter.header())),
        cursor if let Some(chunk) = filter.chunk_after(cursor) => {
            reply_chunk(reply, cursor + chunk.len(), Some(chunk))
        }
        _ => reply_chunk(reply, 0, Some(b"")),
    }
}

fn load_chunk(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, cursor) = (args.key()?, next_integer(&mut args, .., "ERR Second argument must be numeric")?);
    let chunk = args.bytes()?;
    if cursor == 1 && cx.current::<Bloom>(key)?.is_none() {
        create(cx, key, |room| Bloom::from_header(chunk, *room))?;
        return Ok(reply.ok());
    }
    change(cx, key, NOT_FOUND, |filter: &mut Bloom, _| {
        filter.load_chunk(cursor.max(0) as usize, chunk).map(|()| true).map_err(|fault| match fault {
            BadChunk::BeforeStart => Refusal::Damaged.into(),
            BadChunk::PastEnd => CommandError::Err("invalid offset - no link found"),
            BadChunk::AcrossLayers => CommandError::Err("invalid chunk - Too big for current filter"),
        })
    })?;
    Ok(reply.ok())
}
