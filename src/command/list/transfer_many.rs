//! Moving several elements at once from an end of one list to an end of another, or of the same.

use super::transfer::moving;
use super::{left_or_right, popped, pushed};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Flags, Run};
use crate::keyspace::{Dialect, Edit, Key, Wait, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::list::{Element, End};
use crate::value::{Collection, List, Type};

pub const COMMANDS: &[Command] = &[
    moving("lmovem", AtLeast(5), Run::Write(transfer)).docs(
        "source:key destination:key <LEFT | RIGHT> <LEFT | RIGHT> [<COUNT count:int | EXACTLY count:int> <OBO | BULK>]",
        "Moves elements between lists, one by one or keeping their order.",
    ),
    moving("blmovem", AtLeast(6), Run::Write(transfer_or_wait)).flags(&[Flags::BLOCKING]).docs(
        "source:key destination:key <LEFT | RIGHT> <LEFT | RIGHT> timeout:double \
         [<COUNT count:int | EXACTLY count:int> <OBO | BULK>]",
        "Moves elements as LMOVEM does, or waits until it can.",
    ),
];

struct Route<'a> {
    source: Key<'a>,
    destination: Key<'a>,
    from: End,
    to: End,
}

struct Amount {
    least: usize,
    most: usize,
    keeps_order: bool,
}

impl Amount {
    fn parse(mut args: Args) -> Result<Self, CommandError> {
        let is_exact = match args.keyword().as_deref() {
            None => return Ok(Self { least: 1, most: 1, keeps_order: false }),
            Some(word @ (b"COUNT" | b"EXACTLY")) if args.len() == 2 => word == b"EXACTLY",
            _ => return Err(CommandError::Syntax),
        };
        let most = args.integer_in(1.., "count should be greater than 0")? as usize;
        match args.keyword().as_deref() {
            Some(word @ (b"OBO" | b"BULK")) => {
                Ok(Self { least: if is_exact { most } else { 1 }, most, keeps_order: word == b"BULK" })
            }
            _ => Err(CommandError::Syntax),
        }
    }
}

impl<'a> Route<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let (source, destination) = (args.key()?, args.key()?);
        Ok(Self { source, destination, from: left_or_right(args)?, to: left_or_right(args)? })
    }

    /// Returns what has moved, in the destination's order. It is logged as a pop and a push, which all servers have.
    fn run(&self, cx: &mut WriteCtx, amount: Amount) -> Result<Option<Vec<Vec<u8>>>, CommandError> {
        cx.relays(Dialect::Zest);
        let allowance = cx.allowance();
        let Some(list) = cx.current::<List>(self.source)?.filter(|list| list.len() >= amount.least) else {
            return Ok(None);
        };
        let count = amount.most.min(list.len());
        let start = if self.from == End::Front { 0 } else { list.len() - count };
        let copy_bytes = |element: Element| size_of::<Vec<u8>>() + element.with_bytes(<[u8]>::len);
        allowance.check(list.range(start..start + count).map(copy_bytes).sum())?;
        let mut moved: Vec<_> = list.range(start..start + count).map(Element::to_vec).collect();
        if !amount.keeps_order && self.from == self.to {
            moved.reverse();
        }
        // A list that is its own destination must never be empty, or it would lose its key's deadline.
        if self.source.bytes == self.destination.bytes && self.from == self.to {
            self.rearrange(cx, &moved)?;
            return Ok(Some(moved));
        }
        let mut in_turn: Vec<_> = moved.iter().collect();
        if self.to == End::Front {
            in_turn.reverse();
        }
        cx.upsert(self.destination, |list: &mut List, scope| {
            in_turn.iter().for_each(|element| list.push(self.to, Element::new(element), scope.config));
            let name = if self.to == End::Front { "LPUSH" } else { "RPUSH" };
            scope.log_as(name, |record| _ = record.arg(self.destination.bytes).args(&in_turn));
            Ok(Edit::Changed((), pushed(self.to)))
        })?;
        cx.update(self.source, |list: &mut List, scope| {
            list.pop(self.from, count, scope.config, |_| {});
            let name = if self.from == End::Front { "LPOP" } else { "RPOP" };
            scope.log_as(name, |record| _ = record.arg(self.source.bytes).integer(count as i64));
            Ok(Edit::Changed((), popped(self.from)))
        })?;
        Ok(Some(moved))
    }

    /// Puts `elements` in place of as many at the list's end.
    fn rearrange(&self, cx: &mut WriteCtx, elements: &[Vec<u8>]) -> Result<(), CommandError> {
        cx.update(self.source, |list: &mut List, scope| {
            let start = if self.from == End::Front { 0 } else { list.len() - elements.len() };
            for (index, element) in (start..).zip(elements) {
                list.set(index, Element::new(element), scope.config);
                scope.log_as("LSET", |record| {
                    _ = record.arg(self.source.bytes).integer(index as i64).arg(element)
                });
            }
            scope.record(pushed(self.to));
            Ok(Edit::Changed((), popped(self.from)))
        })?;
        Ok(())
    }
}

fn transfer(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(match Route::parse(&mut args)?.run(cx, Amount::parse(args)?)? {
        Some(moved) => reply.bulks(moved),
        None => reply.null_array(),
    })
}

fn transfer_or_wait(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (route, timeout_ms) = (Route::parse(&mut args)?, args.timeout_in_seconds()?);
    Ok(match route.run(cx, Amount::parse(args)?)? {
        Some(moved) => reply.bulks(moved),
        None if cx.can_wait => {
            cx.wait_for(Wait::new(&[route.source.bytes], Type::List, timeout_ms), reply.null_array())
        }
        None => reply.null_array(),
    })
}
