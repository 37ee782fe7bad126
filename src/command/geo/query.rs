//! The arguments of the six search commands.

use super::place::position_of;
use super::{parse_position, parse_unit};
use crate::command::Args;
use crate::keyspace::Key;
use crate::resp::CommandError;
use crate::text::parse_float;
use crate::value::SortedSet;
use crate::value::geohash::{Polygon, Position, Shape};
use crate::value::sorted_set::Direction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// GEORADIUS: a position and a radius come first.
    AroundPosition,
    /// GEORADIUSBYMEMBER: a member and a radius come first.
    AroundMember,
    /// GEOSEARCH: everything is an option.
    Free,
}

/// Whether a command has the options that store its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storing {
    Allowed,
    Refused,
}

#[derive(Clone, Copy)]
enum Centre {
    Given(Position),
    /// Unknown if the key does not exist.
    OfMember(Option<Position>),
}

#[derive(Default)]
pub struct Query<'a> {
    centre: Option<Centre>,
    shape: Option<Shape>,
    /// Narrows the shape, which is then a circle around it.
    pub polygon: Option<Polygon>,
    /// In meters.
    pub unit: f64,
    pub order: Option<Direction>,
    pub count: Option<usize>,
    /// ANY: the first `count` places found will do.
    pub takes_any: bool,
    pub with_distance: bool,
    pub with_hash: bool,
    pub with_position: bool,
    pub destination: Option<Key<'a>>,
    pub stores_distance: bool,
}

impl<'a> Query<'a> {
    /// Reads what follows the source key, whose value is `set`.
    pub fn parse(
        mut args: Args<'a>,
        set: Option<&SortedSet>,
        form: Form,
        storing: Storing,
    ) -> Result<Self, CommandError> {
        let mut query = Self::default();
        match form {
            Form::Free => {}
            Form::AroundMember if set.is_none() => _ = args.take(3)?,
            Form::AroundMember => {
                query.parse_member(&mut args, set).and_then(|()| query.parse_circle(&mut args))?
            }
            Form::AroundPosition => {
                query.parse_position(&mut args).and_then(|()| query.parse_circle(&mut args))?
            }
        }
        while !args.is_empty() {
            query.parse_option(&mut args, set, form, storing)?;
        }
        query.check(args, form, storing)?;
        if query.count.is_some() && !query.takes_any {
            query.order.get_or_insert(Direction::Ascending);
        }
        Ok(query)
    }

    /// None if there is no key to search.
    pub fn area(&self) -> Option<(Position, Shape)> {
        match self.centre? {
            Centre::Given(centre) => Some(centre).zip(self.shape),
            Centre::OfMember(centre) => centre.zip(self.shape),
        }
    }

    pub fn details(&self) -> usize {
        usize::from(self.with_distance) + usize::from(self.with_hash) + usize::from(self.with_position)
    }

    fn parse_option(
        &mut self,
        args: &mut Args<'a>,
        set: Option<&SortedSet>,
        form: Form,
        storing: Storing,
    ) -> Result<(), CommandError> {
        let word = args.keyword().ok_or(CommandError::Syntax)?;
        match (&*word, args.len(), form) {
            (b"WITHDIST", ..) => self.with_distance = true,
            (b"WITHHASH", ..) => self.with_hash = true,
            (b"WITHCOORD", ..) => self.with_position = true,
            (b"ANY", ..) => self.takes_any = true,
            (b"ASC", ..) => self.order = Some(Direction::Ascending),
            (b"DESC", ..) => self.order = Some(Direction::Descending),
            (b"COUNT", ..) => match args.integer()? {
                count @ 1.. => self.count = Some(count as usize),
                _ => return Err(CommandError::Err("COUNT must be > 0")),
            },
            (b"STORE" | b"STOREDIST", _, Form::AroundPosition | Form::AroundMember)
                if storing == Storing::Allowed =>
            {
                (self.destination, self.stores_distance) = (Some(args.key()?), word.ends_with(b"DIST"));
            }
            (b"STOREDIST", _, Form::Free) if storing == Storing::Allowed => self.stores_distance = true,
            (b"FROMMEMBER" | b"FROMLONLAT" | b"BYRADIUS" | b"BYBOX", ..) if self.polygon.is_some() => {
                return Err(CommandError::Syntax);
            }
            (b"BYPOLYGON", 2.., Form::Free) if self.centre.is_none() && self.shape.is_none() => {
                self.parse_polygon(args)?
            }
            (b"FROMMEMBER", 1.., Form::Free) if !matches!(self.centre, Some(Centre::Given(_))) => {
                self.parse_member(args, set)?
            }
            (b"FROMLONLAT", 2.., Form::Free) if !matches!(self.centre, Some(Centre::OfMember(_))) => {
                self.parse_position(args)?
            }
            (b"BYRADIUS", 2.., Form::Free) if !matches!(self.shape, Some(Shape::Box { .. })) => {
                self.parse_circle(args)?
            }
            (b"BYBOX", 3.., Form::Free) if !matches!(self.shape, Some(Shape::Circle { .. })) => {
                self.parse_box(args)?
            }
            _ => return Err(CommandError::Syntax),
        }
        Ok(())
    }

    fn parse_position(&mut self, args: &mut Args) -> Result<(), CommandError> {
        self.centre = Some(Centre::Given(parse_position(args)?));
        Ok(())
    }

    fn parse_member(&mut self, args: &mut Args, set: Option<&SortedSet>) -> Result<(), CommandError> {
        let position = position_of(set, args.member()?);
        if set.is_some() && position.is_none() {
            return Err(CommandError::Err("could not decode requested zset member"));
        }
        self.centre = Some(Centre::OfMember(position));
        Ok(())
    }

    fn parse_circle(&mut self, args: &mut Args) -> Result<(), CommandError> {
        let radius = args.parsed(parse_float, CommandError::Err("need numeric radius"))?;
        if radius < 0.0 {
            return Err(CommandError::Err("radius cannot be negative"));
        }
        self.unit = parse_unit(args)?;
        self.shape = Some(Shape::Circle { radius: radius * self.unit });
        Ok(())
    }

    fn parse_box(&mut self, args: &mut Args) -> Result<(), CommandError> {
        let width = args.parsed(parse_float, CommandError::Err("need numeric width"))?;
        let height = args.parsed(parse_float, CommandError::Err("need numeric height"))?;
        if width < 0.0 || height < 0.0 {
            return Err(CommandError::Err("height or width cannot be negative"));
        }
        self.unit = parse_unit(args)?;
        self.shape = Some(Shape::Box { width: width * self.unit, height: height * self.unit });
        Ok(())
    }

    fn parse_polygon(&mut self, args: &mut Args) -> Result<(), CommandError> {
        let corners = args.integer().map_err(|_| CommandError::Err("invalid number of vertices"))?;
        if !(3..=args.len() as i64 / 2).contains(&corners) {
            return Err(CommandError::Err("GEOSEARCH BYPOLYGON must have at least 3 vertices"));
        }
        let polygon = Polygon((0..corners).map(|_| parse_position(args)).collect::<Result<_, _>>()?);
        let (centre, shape) = polygon.enclosure();
        (self.centre, self.shape, self.unit) = (Some(Centre::Given(centre)), Some(shape), 1.0);
        self.polygon = Some(polygon);
        Ok(())
    }

    fn check(&self, args: Args, form: Form, storing: Storing) -> Result<(), CommandError> {
        let is_free = form == Form::Free;
        let stores = self.destination.is_some() || (is_free && storing == Storing::Allowed);
        let name = || CommandError::excerpt(args.argv()[0]);
        let complaint = if self.details() > 0 && stores {
            let what = if is_free { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            format!("ERR {what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")
        } else if is_free && self.centre.is_none() {
            format!("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for {}", name())
        } else if is_free && self.shape.is_none() {
            format!("ERR exactly one of BYRADIUS and BYBOX can be specified for {}", name())
        } else if self.takes_any && self.count.is_none() {
            "ERR the ANY argument requires COUNT argument".into()
        } else {
            return Ok(());
        };
        Err(CommandError::text(complaint))
    }
}
