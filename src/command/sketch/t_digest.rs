//! T-digests.

use super::{
    MERGED_KEYS, change, create, ensure, found, next_float, next_integer, reading, reply_figures, room,
    write_each, writing,
};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::keyspace::{Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::Readable;
use crate::value::sketch::TDigest;
use crate::value::sketch::t_digest::Distribution;

pub const COMMANDS: &[Command] = &[
    writing(Group::TDigest, "tdigest.create", AtLeast(2), make)
        .docs("key [COMPRESSION compression:int]", "Makes a t-digest."),
    writing(Group::TDigest, "tdigest.add", AtLeast(3), add).docs("key value:double...", "Adds values."),
    writing(Group::TDigest, "tdigest.reset", Exactly(2), reset).docs("key", "Forgets every value."),
    writing(Group::TDigest, "tdigest.merge", AtLeast(4), merge)
        .docs(
            "destination numkeys:int source... [COMPRESSION compression:int] [OVERRIDE]",
            "Adds the values of other digests.",
        )
        .keys(MERGED_KEYS),
    reading(Group::TDigest, "tdigest.min", Exactly(2), extreme::<false>)
        .docs("key", "Returns the least value."),
    reading(Group::TDigest, "tdigest.max", Exactly(2), extreme::<true>)
        .docs("key", "Returns the greatest value."),
    reading(Group::TDigest, "tdigest.quantile", AtLeast(3), quantile)
        .docs("key quantile:double...", "Estimates the value below which each share of the values lies."),
    reading(Group::TDigest, "tdigest.cdf", AtLeast(3), cdf)
        .docs("key value:double...", "Estimates the share of the values that lies below each."),
    reading(Group::TDigest, "tdigest.rank", AtLeast(3), rank::<false>)
        .docs("key value:double...", "Estimates how many values lie below each."),
    reading(Group::TDigest, "tdigest.revrank", AtLeast(3), rank::<true>)
        .docs("key value:double...", "Estimates how many values lie above each."),
    reading(Group::TDigest, "tdigest.byrank", AtLeast(3), by_rank::<false>)
        .docs("key rank:int...", "Estimates the value at each rank from the least."),
    reading(Group::TDigest, "tdigest.byrevrank", AtLeast(3), by_rank::<true>)
        .docs("key rank:int...", "Estimates the value at each rank from the greatest."),
    reading(Group::TDigest, "tdigest.trimmed_mean", Exactly(4), trimmed_mean)
        .docs("key low:double high:double", "Estimates the mean of the values between two quantiles."),
    reading(Group::TDigest, "tdigest.info", Exactly(2), info).docs("key", "Describes a digest."),
];

const MISSING: &str = "ERR T-Digest: key does not exist";
const WRONG_KEYWORD: &str = "ERR T-Digest: wrong keyword";
const OVERFLOW: &str = "ERR T-Digest: overflow detected";
const DEFAULT_COMPRESSION: u64 = 100;

fn next_compression(args: &mut Args) -> Result<u64, CommandError> {
    let compression = next_integer(args, .., "ERR T-Digest: error parsing compression parameter")?;
    ensure(compression > 0, "ERR T-Digest: compression parameter needs to be a positive integer")?;
    Ok(compression as u64)
}

fn make(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    if ![1, 3].contains(&args.len()) {
        return Err(CommandError::Arity(args.name));
    }
    let key = args.key()?;
    ensure(cx.current::<TDigest>(key)?.is_none(), "ERR T-Digest: key already exists")?;
    let compression =
        if args.eat("COMPRESSION") { next_compression(&mut args)? } else { DEFAULT_COMPRESSION };
    ensure(args.is_empty(), WRONG_KEYWORD)?;
    create(cx, key, |room| TDigest::new(compression, *room)).map(|()| reply.ok())
}

/// If a query has merged the waiting values, that work is kept. The log then gets a query first, which
/// tells whoever replays it to do the same, whatever its own clients have asked.
fn add(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (request, key, is_replaying) = (args.rest(), args.key()?, cx.is_replaying());
    change(cx, key, MISSING, |digest: &mut TDigest, scope| {
        let mut checked = args;
        while !checked.is_empty() {
            let value = next_float(&mut checked, "ERR T-Digest: error parsing val parameter")?;
            ensure(value.is_finite(), "ERR T-Digest: val parameter needs to be a finite number")?;
        }
        ensure(digest.can_take(args.len() as f64), OVERFLOW)?;
        if digest.is_preview_logged() || (digest.has_preview() && !is_replaying) {
            digest.merge();
            scope.log_as("TDIGEST.QUANTILE", |record| _ = record.arg(key.bytes).integer(0));
            scope.log_as("TDIGEST.ADD", |record| _ = record.args(request));
        }
        while let Ok(value) = args.float() {
            digest.add(value);
        }
        Ok(true)
    })?;
    Ok(reply.ok())
}

fn reset(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    change(cx, args.key()?, MISSING, |digest: &mut TDigest, _| {
        digest.clear();
        Ok(true)
    })?;
    Ok(reply.ok())
}

fn merge(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let own_compression = cx.current::<TDigest>(key)?.map(TDigest::compression);
    let count = next_integer(&mut args, .., "ERR T-Digest: error parsing numkeys")?;
    ensure(count > 0, "ERR T-Digest: numkeys needs to be a positive integer")?;
    let arity = CommandError::Arity(args.name);
    let mut keys: Vec<Key> =
        (0..count).map(|_| args.key()).collect::<Result<_, _>>().map_err(|_| arity.clone())?;
    let (mut compression, mut overrides) = (None, false);
    while let Some(word) = args.keyword() {
        match &*word {
            b"COMPRESSION" if args.is_empty() => return Err(arity),
            b"COMPRESSION" => compression = Some(next_compression(&mut args)?),
            b"OVERRIDE" => overrides = true,
            _ => return Err(CommandError::text(WRONG_KEYWORD)),
        }
    }
    if own_compression.is_some() && !overrides {
        keys.insert(0, key);
        compression = compression.or(own_compression);
    }
    let room = room(cx);
    let sources = cx
        .values(&keys)
        .into_iter()
        .map(|value| TDigest::of(found(value, MISSING)?).ok_or(CommandError::WrongType));
    let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
    let compression = compression.or(sources.iter().map(|source| source.compression()).max());
    let mut merged = TDigest::new(compression.unwrap_or(DEFAULT_COMPRESSION), room)?;
    ensure(sources.into_iter().all(|source| merged.absorb(source)), OVERFLOW)?;
    match own_compression {
        None => create(cx, key, |_| Ok(merged))?,
        Some(_) => change(cx, key, MISSING, |digest, scope| {
            scope.discard(std::mem::replace(digest, merged));
            Ok(true)
        })?,
    }
    Ok(reply.ok())
}

fn digest<'a>(cx: &'a mut ReadCtx, args: &mut Args) -> Result<&'a TDigest, CommandError> {
    found(cx.get(args.key()?)?, MISSING)
}

/// Parses all the arguments that are left.
fn all<T>(
    mut args: Args,
    parse: impl Fn(&mut Args) -> Result<T, CommandError>,
) -> Result<Vec<T>, CommandError> {
    (0..args.len()).map(|_| parse(&mut args)).collect()
}

/// An empty digest answers NaN to everything.
fn reply_estimates<T: Copy>(
    reply: Reply,
    digest: &TDigest,
    questions: &[T],
    estimate: impl Fn(Distribution, T) -> f64,
) -> Answer {
    let values = digest.distribution();
    let answer = |question| values.map_or(f64::NAN, |values| estimate(values, question));
    Ok(reply.with(|out| write_each(out, questions, |out, &question| out.double(answer(question)))))
}

fn extreme<const IS_MAX: bool>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (min, max) = digest(cx, &mut args)?.extremes();
    Ok(reply.with(|out| out.double(if IS_MAX { max } else { min })))
}

fn quantile(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (is_replaying, digest) = (cx.is_replaying(), digest(cx, &mut args)?);
    let shares = all(args, |args| {
        let share = next_float(args, "ERR T-Digest: error parsing quantile")?;
        ensure((0.0..=1.0).contains(&share), "ERR T-Digest: quantile should be in [0,1]").map(|()| share)
    })?;
    if is_replaying {
        digest.note_preview_logged();
    }
    reply_estimates(reply, digest, &shares, |values, share| values.quantile(share))
}

fn cdf(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digest = digest(cx, &mut args)?;
    let bounds = all(args, |args| next_float(args, "ERR T-Digest: error parsing cdf"))?;
    reply_estimates(reply, digest, &bounds, |values, bound| values.share_below(bound))
}

fn rank<const IS_REVERSED: bool>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digest = digest(cx, &mut args)?;
    let bounds = all(args, |args| next_float(args, "ERR T-Digest: error parsing value"))?;
    let (min, max) = digest.extremes();
    let rank = |bound: f64| match digest.distribution() {
        None => -2.0,
        Some(_) if (if IS_REVERSED { bound > max } else { bound < min }) => -1.0,
        Some(values) if IS_REVERSED => values.weight - (values.share_below(bound) * values.weight).round(),
        Some(values) => (values.share_below(bound) * values.weight - 0.5).ceil(),
    };
    Ok(reply.with(|out| write_each(out, &bounds, |out, &bound| out.integer(rank(bound) as i64))))
}

fn by_rank<const IS_REVERSED: bool>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digest = digest(cx, &mut args)?;
    let ranks = all(args, |args| {
        let rank = next_integer(args, .., "ERR T-Digest: error parsing rank")?;
        ensure(rank >= 0, "ERR T-Digest: rank needs to be non negative").map(|()| rank as f64)
    })?;
    reply_estimates(reply, digest, &ranks, |values, rank| match (IS_REVERSED, rank < values.weight) {
        (false, true) => values.quantile(rank / values.weight),
        (false, false) => f64::INFINITY,
        (true, true) if rank == 0.0 => values.quantile(1.0),
        (true, true) => values.quantile((values.weight - rank - 1.0) / values.weight),
        (true, false) => f64::NEG_INFINITY,
    })
}

fn trimmed_mean(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digest = digest(cx, &mut args)?;
    let low = next_float(&mut args, "ERR T-Digest: error parsing low_cut_percentile")?;
    let high = next_float(&mut args, "ERR T-Digest: error parsing high_cut_percentile")?;
    let are_shares = [low, high].iter().all(|share| (0.0..=1.0).contains(share));
    ensure(are_shares, "ERR T-Digest: low_cut_percentile and high_cut_percentile should be in [0,1]")?;
    ensure(low < high, "ERR T-Digest: low_cut_percentile should be lower than high_cut_percentile")?;
    Ok(reply.with(|out| out.double(digest.distribution().map_or(f64::NAN, |it| it.trimmed_mean(low, high)))))
}

fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digest = digest(cx, &mut args)?;
    let (merged, waiting, merges) = digest.progress();
    let figures = [
        ("Compression", digest.compression()),
        ("Capacity", digest.capacity()),
        ("Merged nodes", merged.centroids as u64),
        ("Unmerged nodes", waiting.centroids as u64),
        ("Merged weight", merged.weight as u64),
        ("Unmerged weight", waiting.weight as u64),
        ("Observations", (merged.weight + waiting.weight) as u64),
        ("Total compressions", merges),
        // As Redis counts it, at its capacity.
        ("Memory usage", 80 + 16 * digest.capacity()),
    ];
    reply_figures(reply, &figures)
}
