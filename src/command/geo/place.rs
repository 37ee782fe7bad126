//! Adding places, and asking about them by name.

use super::{as_places, command, parse_position, parse_unit, write_distance, write_position};
use crate::collections::Hashed;
use crate::command::Arity::AtLeast;
use crate::command::sorted_set::require_plain_numbers;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::geohash::Position;
use crate::value::sorted_set::{Score, Update};
use crate::value::{PrefetchHint, SortedSet};

pub const COMMANDS: &[Command] = &[
    command("geoadd", AtLeast(5), Run::Write(geoadd))
        .docs("key [NX | XX] [CH] <longitude:double latitude:double member>...", "Adds places or moves them.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::CHANGE)])
        .lookahead(|args| parse_place(args).map(|(score, name)| PrefetchHint::Rescore(name, score))),
    reader("geopos", 2, geopos).docs("key [member]...", "Returns the longitude and latitude of each place."),
    reader("geohash", 2, geohash)
        .docs("key [member]...", "Returns the common 11-letter geohash of each place."),
    reader("geodist", 4, geodist)
        .docs("key member1 member2 [M | KM | FT | MI]", "Returns the distance between two places."),
];

const fn reader(name: &'static str, words: usize, run: fn(&mut ReadCtx, Args, Reply) -> Answer) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
    command(name, AtLeast(words), Run::Read(run))
        .flags(&[Flags::LIGHT])
        .keys(KEYS)
        .lookahead(|args| args.member().map(PrefetchHint::Member))
}

fn parse_place<'a>(args: &mut Args<'a>) -> Result<(Score, Hashed<'a>), CommandError> {
    Ok((Score::double(parse_position(args)?.score()), args.member()?))
}

fn geoadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let (mut may_add, mut may_move, mut counts_moves) = (true, true, false);
    loop {
        if args.eat("NX") {
            may_move = false;
        } else if args.eat("XX") {
            may_add = false;
        } else if args.eat("CH") {
            counts_moves = true;
        } else {
            break;
        }
    }
    if args.is_empty() || !args.len().is_multiple_of(3) || !(may_add || may_move) {
        return Err(CommandError::Syntax);
    }
    require_plain_numbers(cx, args.rest().chunks(3).flat_map(|place| &place[..2]))?;
    let places = (0..args.len() / 3).map(|_| parse_place(&mut args)).collect::<Result<Vec<_>, _>>()?;
    cx.confine_to(key, places.iter().map(|(_, name)| name.bytes));
    cx.upsert(key, |set: &mut SortedSet, scope| {
        as_places(Some(set))?;
        let (mut added, mut moved) = (0, 0);
        for (score, name) in places {
            let decide = |old: Option<Score>| if old.is_some() { may_move } else { may_add }.then_some(score);
            let update = set.update(name, scope.config, decide);
            added += usize::from(matches!(update, Update::Added(_)));
            moved += usize::from(matches!(update, Update::Rescored(_)));
        }
        let replied = reply.count(if counts_moves { added + moved } else { added });
        scope.counts_as(added + moved);
        Ok(Edit::changed_if(added + moved > 0, replied, Event::sorted_set("zadd")))
    })
}

pub fn position_of(set: Option<&SortedSet>, name: Hashed) -> Option<Position> {
    set?.score(name).map(|score| Position::of_score(score.as_double()))
}

fn geopos(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    write_each(cx, args, reply, |out, position| match position {
        Some(position) => write_position(out, position),
        None => out.null_array(),
    })
}

fn geohash(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    write_each(cx, args, reply, |out, position| match position {
        Some(position) => out.bulk(&position.geohash()),
        None => out.null(),
    })
}

fn write_each(
    cx: &mut ReadCtx,
    mut args: Args,
    reply: Reply,
    write: impl Fn(&mut Writer, Option<Position>),
) -> Answer {
    let set = as_places(cx.get(args.key()?)?)?;
    Ok(reply.with(|out| {
        out.array(args.len());
        while let Ok(name) = args.member() {
            write(out, position_of(set, name));
        }
    }))
}

fn geodist(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, from, to) = (args.key()?, args.member()?, args.member()?);
    let unit = if args.len() == 1 { parse_unit(&mut args)? } else { 1.0 };
    args.finish()?;
    let set = as_places(cx.get(key)?)?;
    Ok(match position_of(set, from).zip(position_of(set, to)) {
        Some((from, to)) => reply.with(|out| write_distance(out, from.meters_to(to) / unit)),
        None => reply.null(),
    })
}
