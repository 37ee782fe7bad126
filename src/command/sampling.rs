//! SRANDMEMBER, HRANDFIELD and ZRANDMEMBER. Every member is as likely as any other, with any count.

use std::collections::HashSet;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Answer, Args};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply, Writer};
use crate::value::set::Member;
use crate::value::sorted_set::Direction;
use crate::value::{Collection, Hash, Readable, Set, SortedSet};

/// A negative count can ask for a reply of any size from the smallest key, so it alone needs limits.
const MOST_REPEATED_DRAWS: usize = 4_000_000;
const MOST_REPEATED_BYTES: usize = 128 << 20;
const PAST_THE_LIMITS: CommandError =
    CommandError::Err("value is out of range, a negative count is limited to 4000000 draws and 128 MiB");

/// Listing all members beats drawing them one by one from this share of them on.
const LISTED_SHARE: usize = 8;
/// A collection up to this size may be packed, so that each draw would walk it.
const ALWAYS_LISTED: usize = 512;

/// A collection that members can be drawn from. Each comes with its payload: a value, a score or nothing.
pub trait Population: Collection + Readable {
    type Payload<'a>: Copy;
    /// The option that asks for the payloads.
    const WITH_PAYLOADS: Option<&str>;

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, Self::Payload<'_>)>;
    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, Self::Payload<'_>)>;
    fn write_payload(payload: Self::Payload<'_>, out: &mut Writer);
}

pub fn random_members<P: Population>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut rng) = (args.key()?, cx.rng());
    if args.is_empty() {
        return Ok(match cx.get::<P>(key)?.and_then(|population| population.draw(&mut rng)) {
            Some((name, _)) => name.with_text(|name| reply.bulk(name)),
            None => reply.null(),
        });
    }
    let (count, with_payloads) = parse_count::<P>(args)?;
    let Some(population) = cx.get::<P>(key)? else { return Ok(reply.with(|out| out.array(0))) };
    let wanted = count.unsigned_abs() as usize;
    reply.try_with(|out| {
        let len = if count < 0 { wanted } else { wanted.min(population.len()) };
        if with_payloads {
            out.pairs(len)
        } else {
            out.array(len)
        }
        let start = out.mark();
        let mut write = |(name, payload): (Member, P::Payload<'_>)| {
            if with_payloads {
                out.pair();
            }
            name.with_text(|name| out.bulk(name));
            if with_payloads {
                P::write_payload(payload, out);
            }
            out.since(start).len()
        };
        if count < 0 {
            return draw_repeatedly(population, wanted, &mut rng, write);
        }
        draw_distinct(population, wanted, &mut rng, |drawn| _ = write(drawn));
        Ok(())
    })
}

fn parse_count<P: Population>(mut args: Args) -> Result<(i64, bool), CommandError> {
    if P::WITH_PAYLOADS.is_none() && args.len() > 1 {
        return Err(CommandError::Syntax);
    }
    let count = args.integer_between(-i64::MAX, i64::MAX)?;
    let with_payloads = P::WITH_PAYLOADS.is_some_and(|option| args.eat(option));
    args.finish()?;
    if with_payloads && count.abs() > i64::MAX / 2 {
        return Err(CommandError::Err("value is out of range"));
    }
    Ok((count, with_payloads))
}

fn is_worth_listing(population: &impl Population, count: usize) -> bool {
    count > 1 && (population.len() <= ALWAYS_LISTED || count >= population.len() / LISTED_SHARE)
}

/// `write` returns the size of the reply so far.
fn draw_repeatedly<'a, P: Population>(
    population: &'a P,
    count: usize,
    rng: &mut impl Rng,
    mut write: impl FnMut((Member<'a>, P::Payload<'a>)) -> usize,
) -> Result<(), CommandError> {
    if count > MOST_REPEATED_DRAWS {
        return Err(PAST_THE_LIMITS);
    }
    let listed = if is_worth_listing(population, count) { list(population) } else { Vec::new() };
    let mut reply_bytes = 0;
    for drawn in
        std::iter::from_fn(|| listed.choose(rng).copied().or_else(|| population.draw(rng))).take(count)
    {
        if reply_bytes > MOST_REPEATED_BYTES {
            return Err(PAST_THE_LIMITS);
        }
        reply_bytes = write(drawn);
    }
    Ok(())
}

fn draw_distinct<'a, P: Population>(
    population: &'a P,
    count: usize,
    rng: &mut impl Rng,
    write: impl FnMut((Member<'a>, P::Payload<'a>)),
) {
    if count >= population.len() {
        population.everyone().for_each(write);
    } else if is_worth_listing(population, count) {
        list(population).partial_shuffle(rng, count).0.iter().copied().for_each(write);
    } else {
        let mut seen = HashSet::with_capacity(count);
        let draws = std::iter::from_fn(|| population.draw(rng));
        draws.filter(|&(name, _)| seen.insert(name)).take(count).for_each(write);
    }
}

fn list<P: Population>(population: &P) -> Vec<(Member<'_>, P::Payload<'_>)> {
    let mut listed = Vec::with_capacity(population.len());
    population.everyone().for_each(|member| listed.push(member));
    listed
}

fn named<T>((name, payload): (&[u8], T)) -> (Member<'_>, T) {
    (name.into(), payload)
}

impl Population for Set {
    type Payload<'a> = ();
    const WITH_PAYLOADS: Option<&str> = None;

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, ())> {
        self.random(rng).zip(Some(()))
    }

    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, ())> {
        self.iter().map(|member| (member, ()))
    }

    fn write_payload((): (), _out: &mut Writer) {}
}

impl Population for Hash {
    type Payload<'a> = &'a [u8];
    const WITH_PAYLOADS: Option<&str> = Some("WITHVALUES");

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, &[u8])> {
        self.random(rng).map(named)
    }

    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, &[u8])> {
        self.iter().map(named)
    }

    fn write_payload(value: &[u8], out: &mut Writer) {
        out.bulk(value);
    }
}

impl Population for SortedSet {
    type Payload<'a> = f64;
    const WITH_PAYLOADS: Option<&str> = Some("WITHSCORES");

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, f64)> {
        self.random(rng).map(named)
    }

    /// Highest first, as Redis answers a count that takes them all.
    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, f64)> {
        self.iter(Direction::Descending).map(named)
    }

    fn write_payload(score: f64, out: &mut Writer) {
        out.double(score);
    }
}
