//! SRANDMEMBER, HRANDFIELD and ZRANDMEMBER. Every member is as likely as any other, with any count.

use std::collections::HashSet;
use std::iter::from_fn;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::hash::write_value;
use super::set::write_name;
use super::sorted_set::write_score;
use super::{Answer, Args};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply, Writer};
use crate::value::hash::FieldValue;
use crate::value::sorted_set::{Direction, Score};
use crate::value::{Collection, Hash, Member, Readable, Set, SortedSet};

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
    let (draws, patience) = (Draws::parse::<P>(args, None)?, cx.patience());
    let Some(population) = cx.get::<P>(key)? else { return Ok(reply.with(|out| out.array(0))) };
    let (count, len, rng) = (draws.count, population.len(), &mut rng);
    patience.check_part(population, if draws.may_repeat { count } else { count.min(len) })?;
    reply.try_with(|out| match (draws.may_repeat, is_worth_listing(population, count)) {
        (false, _) if count >= len => draws.write::<P>(out, len, population.everyone()),
        (false, true) => {
            draws.write::<P>(out, len, list(population).partial_shuffle(rng, count).0.iter().copied())
        }
        (false, false) => {
            let mut seen = HashSet::with_capacity(count);
            let drawn = from_fn(|| population.draw(rng)).filter(|&(name, _)| seen.insert(name));
            draws.write::<P>(out, len, drawn.take(count))
        }
        (true, true) => {
            let listed = list(population);
            draws.write::<P>(out, len, from_fn(|| listed.choose(rng).copied()).take(count))
        }
        (true, false) => draws.write::<P>(out, len, from_fn(|| population.draw(rng)).take(count)),
    })
}

/// A request's count, and what follows it.
#[derive(Clone, Copy)]
pub struct Draws {
    pub count: usize,
    pub may_repeat: bool,
    with_payloads: bool,
}

impl Draws {
    /// `option` is a further word that the caller has seen to.
    pub fn parse<P: Population>(mut args: Args, option: Option<&str>) -> Result<Self, CommandError> {
        if P::WITH_PAYLOADS.is_none() && args.len() > 1 {
            return Err(CommandError::Syntax);
        }
        let count = args.integer_between(-i64::MAX, i64::MAX)?;
        let is_option_first = option.is_some_and(|option| args.eat(option));
        let with_payloads = P::WITH_PAYLOADS.is_some_and(|option| args.eat(option));
        if let Some(option) = option.filter(|_| !is_option_first) {
            args.eat(option);
        }
        args.finish()?;
        if with_payloads && count.abs() > i64::MAX / 2 {
            return Err(CommandError::Err("value is out of range"));
        }
        Ok(Self { count: count.unsigned_abs() as usize, may_repeat: count < 0, with_payloads })
    }

    /// Replies with all that is `drawn` from so many `entrants`.
    pub fn write<'a, P: Population + 'a>(
        self,
        out: &mut Writer,
        entrants: usize,
        mut drawn: impl Iterator<Item = (Member<'a>, P::Payload<'a>)>,
    ) -> Result<(), CommandError> {
        if self.may_repeat && self.count > MOST_REPEATED_DRAWS {
            return Err(PAST_THE_LIMITS);
        }
        let len = if self.may_repeat && entrants > 0 { self.count } else { self.count.min(entrants) };
        if self.with_payloads {
            out.pairs(len)
        } else {
            out.array(len)
        }
        let start = out.mark();
        drawn.try_for_each(|(name, payload)| {
            if self.may_repeat && out.since(start).len() > MOST_REPEATED_BYTES {
                return Err(PAST_THE_LIMITS);
            }
            if self.with_payloads {
                out.pair();
            }
            write_name(out, name);
            if self.with_payloads {
                P::write_payload(payload, out);
            }
            Ok(())
        })
    }
}

fn is_worth_listing(population: &impl Population, count: usize) -> bool {
    count > 1 && (population.len() <= ALWAYS_LISTED || count >= population.len() / LISTED_SHARE)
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
    type Payload<'a> = FieldValue<'a>;
    const WITH_PAYLOADS: Option<&str> = Some("WITHVALUES");

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, FieldValue<'_>)> {
        self.random(rng).map(named)
    }

    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, FieldValue<'_>)> {
        self.iter().map(named)
    }

    fn write_payload(value: FieldValue, out: &mut Writer) {
        write_value(out, Some(value));
    }
}

impl Population for SortedSet {
    type Payload<'a> = Score;
    const WITH_PAYLOADS: Option<&str> = Some("WITHSCORES");

    fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, Score)> {
        self.random(rng)
    }

    /// Highest first, as Redis answers a count that takes them all.
    fn everyone(&self) -> impl Iterator<Item = (Member<'_>, Score)> {
        self.iter(Direction::Descending)
    }

    fn write_payload(score: Score, out: &mut Writer) {
        write_score(out, score);
    }
}
