//! Following a path through a document, depth first.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::{Budget, Comparison, Match, Matches, Operand, Step, Test};
use crate::value::json::{Error, Item, Kind, Place};

struct Walk<'j, 'b> {
    root: Item<'j>,
    budget: &'b mut Budget,
    place: Place,
    matches: &'b mut Matches<'j>,
    /// What `matches` takes.
    bytes: usize,
}

#[inline(always)]
pub fn select<'j>(
    mut steps: &[Step],
    item: Item<'j>,
    root: Item<'j>,
    budget: &mut Budget,
    matches: &mut Matches<'j>,
) -> Result<(), Error> {
    // Most paths are only names, which need no walk. Their match is made in place, since a copy would stall.
    matches.push(Match { place: Place::new(), item });
    let found = &mut matches[0];
    while let [Step::Member(name), rest @ ..] = steps {
        budget.spend(search_steps(found.item) + name.len() / 32)?;
        let Some((position, child)) = found.item.member(name) else {
            matches.clear();
            return Ok(());
        };
        found.place.push(position);
        (steps, found.item) = (rest, child);
    }
    if steps.is_empty() {
        return Ok(());
    }
    let Match { place, item } = matches.swap_remove(0);
    Walk { root, budget, place, matches, bytes: 0 }.follow(steps, item)
}

/// Finding a child of a packed value passes over the others.
#[inline]
fn search_steps(item: Item) -> usize {
    if matches!(item, Item::Packed(..)) && item.is_container() { 1 + item.size() / 32 } else { 1 }
}

impl<'j> Walk<'j, '_> {
    fn follow(&mut self, steps: &[Step], item: Item<'j>) -> Result<(), Error> {
        match steps {
            [] => self.accept(item),
            [Step::Descendants, rest @ ..] => {
                self.follow(rest, item)?;
                self.take(&Step::Children, steps, item)
            }
            [step, rest @ ..] => self.take(step, rest, item),
        }
    }

    /// Takes one step down from `item`, and follows `rest` from wherever that leads.
    fn take(&mut self, step: &Step, rest: &[Step], item: Item<'j>) -> Result<(), Error> {
        self.budget.spend(search_steps(item))?;
        let from_start = |index: i64| if index < 0 { index + item.len() as i64 } else { index };
        let mut children = item.children().map(|(_, child)| child).enumerate();
        match *step {
            Step::Member(ref name) => {
                self.budget.spend(name.len() / 32)?;
                item.member(name).map_or(Ok(()), |child| self.enter(child, rest))
            }
            Step::Union(ref steps) => steps.iter().try_for_each(|step| self.take(step, rest, item)),
            Step::Children | Step::Descendants => children.try_for_each(|child| self.enter(child, rest)),
            Step::Filter(ref test) => children.try_for_each(|child| {
                if passes(test, child.1, self.root, self.budget)? { self.enter(child, rest) } else { Ok(()) }
            }),
            _ if item.kind() != Kind::Array => Ok(()),
            Step::Index(index) => {
                let position = usize::try_from(from_start(index)).ok();
                let child = position.and_then(|position| Some((position, item.child(position)?)));
                child.map_or(Ok(()), |child| self.enter(child, rest))
            }
            Step::Slice { start, end, stride } => {
                let [start, end] = [start, end].map(|index| from_start(index).max(0) as usize);
                let children = item.children().skip(start).step_by(stride).map(|(_, child)| child);
                (start..end).step_by(stride).zip(children).try_for_each(|child| self.enter(child, rest))
            }
        }
    }

    #[inline]
    fn enter(&mut self, (position, child): (usize, Item<'j>), steps: &[Step]) -> Result<(), Error> {
        self.place.push(position);
        self.follow(steps, child)?;
        self.place.pop();
        Ok(())
    }

    #[inline]
    fn accept(&mut self, item: Item<'j>) -> Result<(), Error> {
        self.budget.spend(4 + self.place.len())?;
        self.bytes += 2 * size_of::<Match>() + size_of_val(&*self.place);
        if self.bytes > self.budget.max_bytes {
            return Err(Error::OutOfMemory);
        }
        self.matches.push(Match { place: Place::from_slice(&self.place), item });
        Ok(())
    }
}

fn passes(test: &Test, current: Item, root: Item, budget: &mut Budget) -> Result<bool, Error> {
    budget.spend(1)?;
    match test {
        Test::Any(tests) => any(tests, |test| passes(test, current, root, budget)),
        Test::All(tests) => any(tests, |test| Ok(!passes(test, current, root, budget)?)).map(|fails| !fails),
        Test::Exists(operand) => Ok(!values(operand, current, root, budget)?.is_empty()),
        Test::Compare(left, comparison, right) => {
            let (left, right) = (values(left, current, root, budget)?, values(right, current, root, budget)?);
            let holds =
                any(&left, |left| any(&right, |right| relates(left.item, *comparison, right.item, budget)))?;
            Ok(holds != (*comparison == Comparison::Unequal))
        }
    }
}

fn any<T>(items: &[T], mut holds: impl FnMut(&T) -> Result<bool, Error>) -> Result<bool, Error> {
    items.iter().map(&mut holds).find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}

fn values<'a>(
    operand: &'a Operand,
    current: Item<'a>,
    root: Item<'a>,
    budget: &mut Budget,
) -> Result<Matches<'a>, Error> {
    let (steps, from) = match operand {
        Operand::Literal(value) => (&[][..], value.item()),
        Operand::FromCurrent(steps) => (&steps[..], current),
        Operand::FromRoot(steps) => (&steps[..], root),
    };
    let mut matches = Matches::new();
    select(steps, from, root, budget, &mut matches).map(|()| matches)
}

/// `Unequal` is answered as `Equal`, since it holds if no pair of values is equal.
fn relates(left: Item, comparison: Comparison, right: Item, budget: &mut Budget) -> Result<bool, Error> {
    budget.spend(1 + left.size().min(right.size()) / if left.is_container() { 1 } else { 32 })?;
    let order = || left.order(right).or_else(|| left.equals(right).then_some(Equal));
    Ok(match comparison {
        Comparison::Equal | Comparison::Unequal => order() == Some(Equal),
        Comparison::Less => order() == Some(Less),
        Comparison::Greater => order() == Some(Greater),
        Comparison::AtMost => matches!(order(), Some(Less | Equal)),
        Comparison::AtLeast => matches!(order(), Some(Greater | Equal)),
        Comparison::Matches => match (left.string(), right.string()) {
            (Some(text), Some(pattern)) => budget.is_match(pattern, text)?,
            _ => false,
        },
    })
}
