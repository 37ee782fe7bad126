//! SORT: the elements of a list, set or sorted set, ordered by themselves or by other keys.

mod order;
mod pattern;
mod texts;

use std::ops::Range;

use super::Arity::AtLeast;
use super::effect::{self, Logged};
use super::{Access, Answer, Args, Begin, Categories, Command, Find, Flags, Group, KeySpec, Run};
use crate::keyspace::{Event, Key, ReadCtx, WriteCtx, slot_of};
use crate::resp::{CommandError, Reply};
use crate::value::list::{Element, End};
use crate::value::sorted_set::Direction;
use crate::value::{Collection, List, ValueRef};
use order::Ordering;
use pattern::{Pattern, look_up_all};
use texts::Texts;

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new(Group::Generic, "sort", AtLeast(2), Run::Write(sort))
        .docs(
            "key [BY by:pattern] [LIMIT offset:int count:int] [GET get:pattern]... [ASC | DESC] [ALPHA] [STORE destination:key]",
            "Returns or stores the elements of a list, set or sorted set in order.",
        )
        .flags(&[Flags::DENYOOM])
        .in_categories(CATEGORIES)
        .keys(&[KeySpec::at(1, Access::READ), anywhere(Access::READ), anywhere(Access::OVERWRITE)])
        .keys_by(keys_of_sort),
    Command::new(Group::Generic, "sort_ro", AtLeast(2), Run::Read(sort_ro))
        .docs(
            "key [BY by:pattern] [LIMIT offset:int count:int] [GET get:pattern]... [ASC | DESC] [ALPHA]",
            "Returns the elements of a list, set or sorted set in order.",
        )
        .in_categories(CATEGORIES)
        .keys(&[KeySpec::at(1, Access::READ), anywhere(Access::READ)]),
]];

const CATEGORIES: &[Categories] =
    &[Categories::SET, Categories::SORTEDSET, Categories::LIST, Categories::DANGEROUS];

const fn anywhere(access: Access) -> KeySpec {
    KeySpec { begin: Begin::Unknown, find: Find::Unknown, access }
}

struct Options<'a> {
    by: Option<Pattern<'a>>,
    /// A BY pattern with no star is the same for every element.
    keeps_order: bool,
    offset: usize,
    count: usize,
    gets: Vec<Pattern<'a>>,
    direction: Direction,
    is_alphabetic: bool,
    /// With its position in the request.
    destination: Option<(usize, Key<'a>)>,
}

impl<'a> Options<'a> {
    fn parse(mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut options = Self {
            by: None,
            keeps_order: false,
            offset: 0,
            count: usize::MAX,
            gets: Vec::new(),
            direction: Direction::Ascending,
            is_alphabetic: false,
            destination: None,
        };
        while let Some(word) = args.keyword() {
            match &*word {
                b"ASC" => options.direction = Direction::Ascending,
                b"DESC" => options.direction = Direction::Descending,
                b"ALPHA" => options.is_alphabetic = true,
                b"LIMIT" if args.len() >= 2 => {
                    options.offset = args.integer()?.try_into().unwrap_or(0);
                    options.count = args.integer()?.try_into().unwrap_or(usize::MAX);
                }
                b"BY" => options.keeps_order |= !options.by.insert(Pattern::new(args.bytes()?)).names_keys(),
                b"GET" => options.gets.push(Pattern::new(args.bytes()?)),
                b"STORE" if args.name == "sort" => {
                    options.destination = Some((args.argv().len() - args.len(), args.key()?))
                }
                _ => return Err(CommandError::Syntax),
            }
        }
        if options.gets.is_empty() {
            options.gets.push(Pattern::Itself);
        }
        Ok(options)
    }

    /// In a cluster, a pattern may name only keys of the sorted key's slot.
    fn check_slots(&self, key: Key) -> Result<(), CommandError> {
        let strays = |pattern: &Pattern| pattern.names_keys() && pattern.slot() != Some(slot_of(key.bytes));
        let option = match self.by.as_ref().is_some_and(strays) {
            true => "BY",
            false if self.gets.iter().any(strays) => "GET",
            false => return Ok(()),
        };
        Err(CommandError::text(format_args!(
            "ERR {option} option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
        )))
    }

    fn window(&self, direction: Direction, len: usize) -> Range<usize> {
        direction.window(0..len, self.offset, self.count)
    }
}

fn keys_of_sort(argv: &[&[u8]]) -> Vec<(usize, Access)> {
    let mut args = Args::new("sort", argv);
    args.seek(2);
    let destination = Options::parse(args).ok().and_then(|options| options.destination);
    [(1, Access::READ)]
        .into_iter()
        .chain(destination.map(|(position, _)| (position, Access::OVERWRITE)))
        .collect()
}

/// Elements, and the indexes of those that were asked for, in order.
struct Page {
    elements: Texts,
    indexes: Vec<usize>,
}

impl Page {
    fn of(cx: &mut ReadCtx, key: Key, options: &Options) -> Result<Self, CommandError> {
        if cx.config.cluster_enabled {
            options.check_slots(key)?;
        }
        // A set's own order differs between servers, which a script or a stored result must not show.
        let must_repeat = options.destination.is_some() || !cx.can_wait;
        if !options.keeps_order || options.destination.is_some() {
            cx.check_copy(key)?;
        }
        let (patience, source, mut elements) = (cx.patience(), cx.value(key), Texts::default());
        let is_set = matches!(source, Some(ValueRef::Set(_)));
        let keeps_order = options.keeps_order && !(is_set && must_repeat);
        let direction = if keeps_order && !is_set { options.direction } else { Direction::Ascending };
        let wanted = |len| if keeps_order { options.window(direction, len) } else { 0..len };
        if let Some(collection) = source.and_then(ValueRef::collection) {
            patience.check_part(collection, wanted(collection.len()).len())?;
        }
        match source {
            None => {}
            Some(ValueRef::List(list)) => {
                list.range(wanted(list.len()))
                    .for_each(|element| element.with_bytes(|text| elements.push(text)));
            }
            Some(ValueRef::Set(set)) => {
                let Range { start, end } = wanted(set.len());
                set.iter()
                    .take(end)
                    .skip(start)
                    .for_each(|member| member.with_text(|text| elements.push(text)));
            }
            Some(ValueRef::SortedSet(set)) => {
                set.range(wanted(set.len()), Direction::Ascending)
                    .for_each(|(name, _)| name.with_text(|name| elements.push(name)));
            }
            Some(_) => return Err(CommandError::WrongType),
        }
        let indexes = match (keeps_order, direction) {
            (true, Direction::Ascending) => (0..elements.len()).collect(),
            (true, Direction::Descending) => (0..elements.len()).rev().collect(),
            (false, _) => {
                let ordering = match (options.keeps_order, options.is_alphabetic, &options.by) {
                    (true, ..) | (_, true, None) => Ordering::alphabetic(&elements),
                    (_, true, Some(by)) => Ordering::alphabetic_by(cx, by, &elements, is_set)?,
                    (_, false, by) => {
                        Ordering::numeric(cx, by.as_ref().unwrap_or(&Pattern::Itself), &elements)?
                    }
                };
                ordering.indexes(options.direction, options.window(Direction::Ascending, elements.len()))
            }
        };
        Ok(Self { elements, indexes })
    }

    fn visit_results(
        &self,
        cx: &mut ReadCtx,
        gets: &[Pattern],
        visit: impl FnMut(Option<&[u8]>),
    ) -> Result<(), CommandError> {
        let elements = self.indexes.iter().map(|&index| self.elements.get(index));
        look_up_all(cx, gets, elements, visit)
    }

    fn reply(&self, cx: &mut ReadCtx, gets: &[Pattern], reply: Reply) -> Answer {
        reply.try_with(|out| {
            out.array(self.indexes.len() * gets.len());
            self.visit_results(cx, gets, |result| out.bulk_or_null(result))
        })
    }
}

fn sort_ro(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Options::parse(args)?);
    Page::of(cx, key, &options)?.reply(cx, &options.gets, reply)
}

fn sort(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Options::parse(args)?);
    let page = Page::of(cx, key, &options)?;
    let Some((_, destination)) = options.destination else { return page.reply(cx, &options.gets, reply) };
    let (mut list, mut bytes, config, allowance) = (List::default(), 0, cx.config, cx.allowance());
    page.visit_results(cx, &options.gets, |result| {
        let result = result.unwrap_or_default();
        bytes += 1 + result.len();
        if allowance.check(bytes).is_ok() {
            list.push(End::Back, Element::new(result), config);
        }
    })?;
    allowance.check(bytes)?;
    let replied = reply.count(list.len());
    // Servers break ties differently, and collate by their locale.
    effect::store(cx, destination, list, Event::list("sortstore"), Logged::Result);
    Ok(replied)
}
