//! Finding the places in a circle, a box or a polygon.

use smallvec::SmallVec;

use super::query::Form::{self, AroundMember, AroundPosition, Free};
use super::query::{Query, Storing};
use super::{as_places, command, write_distance, write_position};
use crate::command::Arity::AtLeast;
use crate::command::effect::{self, Logged};
use crate::command::set::write_name;
use crate::command::{Access, Answer, Args, Begin, Command, Flags, KeySpec, Keyword, Run};
use crate::keyspace::{Dialect, Event, Key, Patience, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::Member;
use crate::value::SortedSet;
use crate::value::geohash::{Area, Position};
use crate::value::sorted_set::{Builder, Direction, Score, ScoreRange};

macro_rules! syntax {
    (free $keys:literal, $rest:literal) => {
        concat!(
            $keys,
            " <<FROMMEMBER member | FROMLONLAT longitude:double latitude:double> \
             <BYRADIUS radius:double <M | KM | FT | MI> | BYBOX width:double height:double <M | KM | FT | MI>> \
             | BYPOLYGON numvertices:int <longitude:double latitude:double>...> \
             [ASC | DESC] [COUNT count:int [ANY]] ",
            $rest
        )
    };
    (around $centre:literal $(, $rest:literal)?) => {
        concat!(
            "key ",
            $centre,
            " radius:double <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count:int [ANY]] [ASC | DESC]"
            $(, " ", $rest)?
        )
    };
}

pub const COMMANDS: &[Command] = &[
    command("geosearch", AtLeast(7), Run::Read(|cx, args, reply| read(cx, args, reply, Free)))
        .docs(
            syntax!(free "key", "[WITHCOORD] [WITHDIST] [WITHHASH]"),
            "Returns the places in a circle, a box or a polygon.",
        )
        .keys(&[SOURCE]),
    command("geosearchstore", AtLeast(8), Run::Write(|cx, args, reply| write(cx, args, reply, Free)))
        .docs(
            syntax!(free "destination:key source:key", "[STOREDIST]"),
            "Stores the places in a circle, a box or a polygon.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::OVERWRITE), KeySpec::at(2, Access::READ)]),
    command("georadius_ro", AtLeast(6), Run::Read(|cx, args, reply| read(cx, args, reply, AroundPosition)))
        .docs(syntax!(around "longitude:double latitude:double"), "Returns the places near a position.")
        .keys(&[SOURCE]),
    command("georadius", AtLeast(6), Run::Write(|cx, args, reply| write(cx, args, reply, AroundPosition)))
        .docs(
            syntax!(around "longitude:double latitude:double", "[STORE key | STOREDIST key]"),
            "Returns or stores the places near a position.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[SOURCE, destination("STORE", 6), destination("STOREDIST", 6)])
        .keys_by(|argv| keys_with_options_from(6, argv)),
    command(
        "georadiusbymember_ro",
        AtLeast(5),
        Run::Read(|cx, args, reply| read(cx, args, reply, AroundMember)),
    )
    .docs(syntax!(around "member"), "Returns the places near another.")
    .keys(&[SOURCE]),
    command(
        "georadiusbymember",
        AtLeast(5),
        Run::Write(|cx, args, reply| write(cx, args, reply, AroundMember)),
    )
    .docs(
        syntax!(around "member", "[STORE key | STOREDIST key]"),
        "Returns or stores the places near another.",
    )
    .flags(&[Flags::DENYOOM])
    .keys(&[SOURCE, destination("STORE", 5), destination("STOREDIST", 5)])
    .keys_by(|argv| keys_with_options_from(5, argv)),
];

const SOURCE: KeySpec = KeySpec::at(1, Access::READ);

const fn destination(keyword: &'static str, from: isize) -> KeySpec {
    KeySpec { begin: Begin::After(keyword, from), ..KeySpec::at(0, Access::OVERWRITE) }
}

/// The key specs find only the first STORE, and it is the last that counts.
fn keys_with_options_from(first: usize, argv: &[&[u8]]) -> Vec<(usize, Access)> {
    let (mut keys, mut positions) = (vec![(1, Access::READ)], first..argv.len());
    while let Some(position) = positions.next() {
        if matches!(&*Keyword::new(argv[position]), b"STORE" | b"STOREDIST") {
            keys.extend(positions.next().map(|position| (position, Access::OVERWRITE)));
        }
    }
    keys
}

struct Place<'a> {
    name: Member<'a>,
    score: f64,
    meters: f64,
    /// How many were found before it, which settles ties.
    turn: usize,
}

fn find<'a>(
    set: Option<&'a SortedSet>,
    query: &Query,
    patience: Patience,
) -> Result<Vec<Place<'a>>, CommandError> {
    let Some((set, (centre, shape))) = set.zip(query.area()) else { return Ok(Vec::new()) };
    let (area, count) = (Area::new(centre, shape), query.count.unwrap_or(usize::MAX));
    let polygon = query.polygon.as_ref().map(|polygon| (polygon, polygon.centre()));
    let meters_if_inside = |place| match polygon {
        Some((polygon, centre)) => polygon.contains(place).then(|| centre.meters_to(place)),
        None => area.meters_if_inside(place),
    };
    let cells = area.score_ranges().map(|scores| {
        set.ranks_by_score(ScoreRange::between(Score::double(*scores.start()), Score::double(*scores.end())))
    });
    let cells = SmallVec::<[_; 9]>::from_iter(cells);
    let (near, enough) =
        (cells.iter().map(|ranks| ranks.len()).sum(), if query.takes_any { count } else { usize::MAX });
    if let Some((polygon, _)) = polygon {
        check_cost(polygon.0.len(), near)?;
    }
    patience.check_part(set, enough.min(near))?;
    let candidates = cells.into_iter().flat_map(|ranks| set.range(ranks, Direction::Ascending));
    let candidates = candidates.map(|(name, score)| (name, score.as_double()));
    let inside = candidates
        .filter_map(|(name, score)| Some((name, score, meters_if_inside(Position::of_score(score))?)));
    let found = inside.take(enough).enumerate();
    let mut places: Vec<_> =
        found.map(|(turn, (name, score, meters))| Place { name, score, meters, turn }).collect();
    if let Some(order) = query.order {
        // Distances are never negative, so they order as their bits do.
        let flip = if order == Direction::Descending { u64::MAX } else { 0 };
        let rank = |place: &Place| (place.meters.to_bits() ^ flip, place.turn);
        if count < places.len() {
            places.select_nth_unstable_by_key(count, rank);
            places.truncate(count);
        }
        places.sort_unstable_by_key(rank);
    }
    Ok(places)
}

/// Each place near a polygon is tested against every edge. A few edges cost no more than a distance does.
fn check_cost(edges: usize, places: usize) -> Result<(), CommandError> {
    const FEW_EDGES: usize = 64;
    const MOST_TESTS: usize = 200_000_000;
    if edges > FEW_EDGES && edges.saturating_mul(places) > MOST_TESTS {
        return Err(CommandError::Err("the polygon has too many vertices for the number of members near it"));
    }
    Ok(())
}

fn write_places(out: &mut Writer, places: &[Place], query: &Query) {
    out.array(places.len());
    for place in places {
        if query.details() > 0 {
            out.array(1 + query.details());
        }
        write_name(out, place.name);
        if query.with_distance {
            write_distance(out, place.meters / query.unit);
        }
        if query.with_hash {
            out.integer(place.score as i64);
        }
        if query.with_position {
            write_position(out, Position::of_score(place.score));
        }
    }
}

fn read(cx: &mut ReadCtx, mut args: Args, reply: Reply, form: Form) -> Answer {
    let (patience, set) = (cx.patience(), as_places(cx.get(args.key()?)?)?);
    let query = Query::parse(args, set, form, Storing::Refused)?;
    let places = find(set, &query, patience)?;
    Ok(reply.with(|out| write_places(out, &places, &query)))
}

fn write(cx: &mut WriteCtx, mut args: Args, reply: Reply, form: Form) -> Answer {
    let named_first: Option<Key> = (form == Free).then(|| args.key()).transpose()?;
    let (allowance, patience, set) = (cx.allowance(), cx.patience(), as_places(cx.get(args.key()?)?)?);
    let query = Query::parse(args, set, form, Storing::Allowed)?;
    let (places, has_polygon) = (find(set, &query, patience)?, query.polygon.is_some());
    let Some(destination) = named_first.or(query.destination) else {
        return Ok(reply.with(|out| write_places(out, &places, &query)));
    };
    allowance
        .check(places.iter().map(|place| size_of::<Place>() + place.name.with_text(<[u8]>::len)).sum())?;
    let (mut builder, replied) = (Builder::with_capacity(places.len()), reply.count(places.len()));
    for place in places {
        let score = if query.stores_distance { place.meters / query.unit } else { place.score };
        place.name.with_text(|name| builder.push(name, Score::double(score)));
    }
    let event = Event::sorted_set(if form == Free { "geosearchstore" } else { "georadiusstore" });
    let stored = builder.finish_valid(cx.config);
    if has_polygon {
        cx.relays(Dialect::Zest);
    }
    // Servers may round distances and break ties differently.
    effect::store(cx, destination, stored, event, Logged::Result);
    Ok(replied)
}
