//! `redis.register_function`, by which a library's code names its functions.

use std::collections::btree_map::Entry;

use crate::script::run::Registered;
use crate::script::shebang::{Flags, valid_name};
use crate::script::vm::{Error, Kept, Nil, Outcome, Stack, Table, Value, refusal};

#[derive(Default)]
struct Details {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    flags: Flags,
}

pub fn register_function(stack: &mut Stack) -> Outcome {
    if stack.with_run(|run| run.registered.is_none()) {
        return Err(refusal("redis.register_function can only be called on FUNCTION LOAD command"));
    }
    let (details, callback) = match stack.arg_count() {
        1 => named_arguments(stack),
        2 => positional_arguments(stack),
        _ => Err(refusal("wrong number of arguments to redis.register_function")),
    }?;
    let name =
        valid_name(&details.name.unwrap_or_default()).map_err(|error| Error::Reply(error.to_string()))?;
    stack.with_host(|stack, _, run| {
        match run.registered.get_or_insert_default().entry(name.to_ascii_lowercase()) {
            Entry::Occupied(_) => Err(refusal("Function already exists in the library")),
            Entry::Vacant(entry) => {
                let code = Kept::new(&run.vm, stack, callback);
                entry.insert(Registered {
                    name,
                    description: details.description,
                    flags: details.flags,
                    code,
                });
                stack.give_nothing()
            }
        }
    })
}

fn positional_arguments<'s>(stack: &mut Stack<'s>) -> Result<(Details, Value<'s>), Error> {
    match (stack.bytes_of(stack.arg(1)), stack.arg(2)) {
        (None, _) => Err(refusal("first argument to redis.register_function must be a string")),
        (name, callback @ Value::Function(_)) => {
            Ok((Details { name: name.map(Vec::from), ..Details::default() }, callback))
        }
        _ => Err(refusal("second argument to redis.register_function must be a function")),
    }
}

fn named_arguments<'s>(stack: &mut Stack<'s>) -> Result<(Details, Value<'s>), Error> {
    let arguments = stack.arg(1).table().ok_or_else(|| {
        refusal(
            "calling redis.register_function with a single argument is only applicable to Lua table \
             (representing named arguments).",
        )
    })?;
    let (mut details, mut callback_key) = (Details::default(), None);
    stack.for_each(arguments, |stack, key, value| {
        let not_a_name = || refusal("named argument key given to redis.register_function is not a string");
        let key = stack.bytes_of(key).ok_or_else(not_a_name)?;
        let name = String::from_utf8_lossy(key).to_ascii_lowercase();
        let must_be =
            |kind| refusal(&format!("{name} argument given to redis.register_function must be a {kind}"));
        let text = stack.bytes_of(value).map(Vec::from).ok_or_else(|| must_be("string"));
        match (name.as_str(), value) {
            ("function_name", _) => details.name = Some(text?),
            ("description", _) => details.description = Some(text?),
            ("callback", Value::Function(_)) => callback_key = Some(key.to_vec()),
            ("callback", _) => return Err(must_be("function")),
            ("flags", Value::Table(names)) => details.flags = flags(stack, names)?,
            ("flags", _) => {
                return Err(refusal(
                    "flags argument to redis.register_function must be a table representing function flags",
                ));
            }
            _ => return Err(refusal("unknown argument given to redis.register_function")),
        }
        Ok(())
    })?;
    if details.name.is_none() {
        return Err(refusal("redis.register_function must get a function name argument"));
    }
    let callback_key =
        callback_key.ok_or_else(|| refusal("redis.register_function must get a callback argument"))?;
    Ok((details, stack.get(arguments, callback_key.as_slice())))
}

fn flags(stack: &mut Stack, names: Table) -> Result<Flags, Error> {
    let flag_at = |index| {
        stack.scope(|stack| match stack.get_index(names, index) {
            Nil => None,
            name => Some(stack.bytes_of(name).and_then(|name| Flags::named(&name.to_ascii_lowercase()))),
        })
    };
    (1..).map_while(flag_at).collect::<Option<Flags>>().ok_or_else(|| refusal("unknown flag given"))
}
