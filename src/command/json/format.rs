//! Values as replies of their own types, in place of JSON text.

use crate::command::Args;
use crate::resp::{CommandError, Writer};
use crate::value::json::{Item, Kind, Number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    /// Arrays and objects stay text.
    ExpandScalars,
    Expand,
}

impl Format {
    /// Reads what follows FORMAT.
    pub fn parse(args: &mut Args) -> Result<Self, CommandError> {
        match &*args.keyword().ok_or(CommandError::Arity(args.name))? {
            b"STRING" | b"STRINGS" => Ok(Self::Text),
            b"EXPAND1" => Ok(Self::ExpandScalars),
            b"EXPAND" => Ok(Self::Expand),
            _ => Err(CommandError::Err("wrong reply format")),
        }
    }

    pub fn check(self, is_resp3: bool) -> Result<(), CommandError> {
        if self == Self::Text || is_resp3 {
            Ok(())
        } else {
            Err(CommandError::Err("FORMAT argument is not supported on RESP2"))
        }
    }

    pub fn write(self, out: &mut Writer, item: Item) {
        match (self, item.kind()) {
            (Self::Text, _) | (Self::ExpandScalars, Kind::Array | Kind::Object) => out.bulk(&item.to_text()),
            (_, Kind::Array) => {
                out.array(item.len());
                item.children().for_each(|(_, element)| self.write(out, element));
            }
            (_, Kind::Object) => {
                out.map(item.len());
                for (name, value) in item.children() {
                    out.bulk(name);
                    self.write(out, value);
                }
            }
            (_, Kind::Boolean) => out.boolean(item.boolean() == Some(true)),
            _ => match item.number() {
                Some(number) => write_number(out, number),
                None => out.bulk_or_null(item.string()),
            },
        }
    }
}

pub fn write_number(out: &mut Writer, number: Number) {
    match number {
        Number::Integer(integer) => out.integer(integer),
        _ => out.double(number.to_float()),
    }
}

/// As JSON.RESP has it: an array or an object is an array that starts with its opening bracket.
pub fn write_bracketed(out: &mut Writer, item: Item) {
    if let Some(holds) = item.boolean() {
        return out.status(if holds { "true" } else { "false" });
    } else if !item.is_container() {
        return Format::Expand.write(out, item);
    }
    let is_object = item.kind() == Kind::Object;
    out.array(1 + item.len() * if is_object { 2 } else { 1 });
    out.status(if is_object { "{" } else { "[" });
    for (name, child) in item.children() {
        if is_object {
            out.bulk(name);
        }
        write_bracketed(out, child);
    }
}
