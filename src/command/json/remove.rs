//! Removing values, and emptying them.

use super::edit::outermost;
use super::limits::Limits;
use super::{NO_KEY, command, finish, path, reworded};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Run};
use crate::keyspace::{Dialect, Edit, Event, WriteCtx};
use crate::resp::Reply;
use crate::value::Json;
use crate::value::json::{Change, Fragment, Kind};

pub const COMMANDS: &[Command] = &[
    command("json.del", AtLeast(2), Run::Write(del))
        .docs("key [path]", "Removes values, or a whole document."),
    command("json.forget", AtLeast(2), Run::Write(del)).docs("key [path]", "The same as JSON.DEL."),
    command("json.clear", AtLeast(2), Run::Write(clear))
        .docs("key [path]", "Empties arrays and objects, and sets numbers to 0."),
];

const DELETED: Event = Event::json("json.del");

/// The key goes with the root, or with the last value in the root.
fn del(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path, limits) = (args.key()?, path(&mut args)?, Limits::of(cx));
    finish(&args)?;
    cx.require(Dialect::Modules)?;
    let outcome = cx.update(key, |json: &mut Json, _| {
        let places = outermost(path.select(json, &mut limits.budget())?);
        let is_all = path.is_root()
            || (places.iter().all(|place| place.len() == 1) && places.len() == json.root().len().max(1));
        if !is_all {
            places.iter().for_each(|place| json.remove(place));
        }
        Ok(Edit::changed_if(!is_all && !places.is_empty(), (places.len(), is_all), DELETED))
    });
    let (count, is_all) = outcome.map_err(reworded)?.unwrap_or_default();
    if is_all {
        cx.remove(key, DELETED);
    }
    Ok(reply.count(count))
}

fn clear(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, path, limits) = (args.key()?, path(&mut args)?, Limits::of(cx));
    finish(&args)?;
    cx.require(Dialect::Modules)?;
    let count = cx.update(key, |json: &mut Json, _| {
        let mut matches = path.select(json, &mut limits.budget())?;
        matches.retain(|found| match found.item.number() {
            Some(number) => number.to_float() != 0.0,
            None => found.item.is_container() && !found.item.is_empty(),
        });
        let places = outermost(matches);
        for place in &places {
            let empty = Fragment::empty(json.at(place).map_or(Kind::Null, |item| item.kind()));
            json.apply(place, &Change::Replace(&empty));
        }
        Ok(Edit::changed_if(!places.is_empty(), places.len(), Event::json("json.clear")))
    });
    Ok(reply.count(count.map_err(reworded)?.ok_or(NO_KEY)?))
}
