//! A document is one string: CBOR (RFC 8949), or JSON text in version 3.
//!
//! Redis writes arrays of numbers as the typed arrays of RFC 8746, and reads plain ones too.

use std::io;

use rustc_apfloat::Float;
use rustc_apfloat::FloatConvert;
use rustc_apfloat::ieee::{Half, Single};

use super::module::{FieldReader, FieldWriter, ModuleType};
use crate::memory;
use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::value::Json;
use crate::value::json::{Builder, Fragment, Item, Kind, MAX_DEPTH, Number, Precision};

const MALFORMED: &str = "a JSON document is malformed";

/// The top three bits of an item's first byte.
mod major {
    pub const UNSIGNED: u8 = 0;
    pub const NEGATIVE: u8 = 1;
    pub const BYTES: u8 = 2;
    pub const TEXT: u8 = 3;
    pub const ARRAY: u8 = 4;
    pub const MAP: u8 = 5;
    pub const TAG: u8 = 6;
}

/// Whole first bytes.
mod simple {
    pub const FALSE: u8 = 0xf4;
    pub const TRUE: u8 = 0xf5;
    pub const NULL: u8 = 0xf6;
    pub const HALF: u8 = 0xf9;
    pub const SINGLE: u8 = 0xfa;
    pub const DOUBLE: u8 = 0xfb;
}

impl ModuleType for Json {
    const VERSION: u16 = 4;
    const OLDEST_VERSION: u16 = 3;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        let mut cbor = Vec::new();
        write_item(self.root(), &mut cbor);
        fields.string(&cbor)
    }

    fn read(fields: &mut FieldReader, version: u16) -> Result<Self> {
        let mut bytes = fields.string()?;
        let value = if version == 3 {
            Fragment::parse(bytes).or(Err(Error::Damaged(MALFORMED)))?
        } else {
            let mut builder = Builder::with_capacity(bytes.len() + 64);
            read_item(&mut bytes, &mut builder)?;
            ensure(bytes.is_empty(), MALFORMED)?;
            builder.finish()
        };
        if value.packed_size() > memory::free_bytes() {
            Err(Error::OutOfMemory)
        } else {
            Ok(Self::from(&value))
        }
    }
}

fn write_item(item: Item, cbor: &mut Vec<u8>) {
    match (item.kind(), item.number()) {
        (_, Some(Number::Integer(integer @ ..0))) => write_head(major::NEGATIVE, !integer as u64, cbor),
        (_, Some(Number::Integer(integer))) => write_head(major::UNSIGNED, integer as u64, cbor),
        (_, Some(Number::Large(integer))) => write_head(major::UNSIGNED, integer, cbor),
        (_, Some(Number::Float(float))) => {
            cbor.extend([simple::DOUBLE].into_iter().chain(float.to_be_bytes()))
        }
        (Kind::String, _) => write_text(item.string().unwrap_or_default(), cbor),
        (Kind::Array, _) => {
            write_head(major::ARRAY, item.len() as u64, cbor);
            item.children().for_each(|(_, element)| write_item(element, cbor));
        }
        (Kind::Object, _) => {
            write_head(major::MAP, item.len() as u64, cbor);
            for (name, value) in item.children() {
                write_text(name, cbor);
                write_item(value, cbor);
            }
        }
        _ => cbor.push(item.boolean().map_or(simple::NULL, |holds| simple::FALSE + u8::from(holds))),
    }
}

fn write_text(text: &[u8], cbor: &mut Vec<u8>) {
    write_head(major::TEXT, text.len() as u64, cbor);
    cbor.extend_from_slice(text);
}

/// An argument of 24 or more follows the first byte, in 1, 2, 4 or 8 bytes.
fn write_head(major: u8, argument: u64, cbor: &mut Vec<u8>) {
    if argument < 24 {
        return cbor.push(major << 5 | argument as u8);
    }
    let width = (argument.ilog2() as usize / 8 + 1).next_power_of_two();
    cbor.push(major << 5 | (24 + width.ilog2() as u8));
    cbor.extend_from_slice(&argument.to_be_bytes()[8 - width..]);
}

fn take<'a>(cbor: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    cbor.split_off(..len as usize).ok_or(Error::Damaged(MALFORMED))
}

/// An item's first byte, and its argument.
fn read_head(cbor: &mut &[u8]) -> Result<(u8, u64)> {
    let first = take(cbor, 1)?[0];
    let argument = match first & 31 {
        small @ ..24 => small.into(),
        size @ 24..28 => take(cbor, 1 << (size - 24))?.iter().fold(0, push_byte),
        _ => return Err(Error::Damaged(MALFORMED)),
    };
    Ok((first, argument))
}

fn push_byte(number: u64, &byte: &u8) -> u64 {
    number << 8 | u64::from(byte)
}

/// A value may take several times the bytes that it was stored in.
#[inline]
fn check_room(builder: &Builder, text_bytes: usize) -> Result<()> {
    match builder.growth_bytes(text_bytes) {
        bytes @ 1.. if bytes > memory::free_bytes() => Err(Error::OutOfMemory),
        _ => Ok(()),
    }
}

fn read_item(cbor: &mut &[u8], builder: &mut Builder) -> Result<()> {
    check_room(builder, 0)?;
    let (first, argument) = read_head(cbor)?;
    match (first >> 5, first) {
        (major::UNSIGNED, _) => builder.number(argument.into()),
        (major::NEGATIVE, _) => builder.number(match i64::try_from(argument) {
            Ok(integer) => Number::Integer(!integer),
            Err(_) => Number::Float(-1.0 - argument as f64),
        }),
        (major::TEXT, _) => {
            let text = take(cbor, argument)?;
            ensure(str::from_utf8(text).is_ok(), MALFORMED)?;
            check_room(builder, text.len())?;
            builder.string(text);
        }
        // By way of a path, Redis lets a document get one level deeper than a text may be.
        (major::ARRAY | major::MAP | major::TAG, _) if builder.depth() > MAX_DEPTH => {
            return Err(Error::Damaged("a JSON document is nested too deeply"));
        }
        (major @ (major::ARRAY | major::MAP), _) => {
            let container = builder.open(if major == major::MAP { Kind::Object } else { Kind::Array });
            for _ in 0..argument {
                if major == major::MAP {
                    ensure(cbor.first().is_some_and(|first| first >> 5 == major::TEXT), MALFORMED)?;
                    read_item(cbor, builder)?;
                }
                read_item(cbor, builder)?;
            }
            builder.close(container);
        }
        (major::TAG, _) => read_typed_array(argument, cbor, builder)?,
        (_, simple::FALSE | simple::TRUE) => builder.boolean(first == simple::TRUE),
        (_, simple::NULL) => builder.null(),
        (_, simple::HALF) => builder.number(float(widen(Precision::Half, argument), Precision::Double)?),
        (_, simple::SINGLE) => builder.number(float(widen(Precision::Single, argument), Precision::Double)?),
        (_, simple::DOUBLE) => builder.number(float(f64::from_bits(argument), Precision::Double)?),
        _ => return Err(Error::Damaged(MALFORMED)),
    }
    Ok(())
}

enum Element {
    Unsigned,
    Signed,
    Float(Precision),
}

fn read_typed_array(tag: u64, cbor: &mut &[u8], builder: &mut Builder) -> Result<()> {
    let (element, width) = match tag {
        64 | 69..=71 => (Element::Unsigned, 1 << (tag % 4)),
        72 | 77..=79 => (Element::Signed, 1 << (tag % 4)),
        84 => (Element::Float(Precision::Half), 2),
        85 => (Element::Float(Precision::Single), 4),
        86 => (Element::Float(Precision::Double), 8),
        65536 => (Element::Float(Precision::Brain), 2),
        _ => return Err(Error::Damaged(MALFORMED)),
    };
    let (first, len) = read_head(cbor)?;
    ensure(first >> 5 == major::BYTES && len.is_multiple_of(width as u64), MALFORMED)?;
    let (array, unused_bits) = (builder.open(Kind::Array), 64 - 8 * width);
    for bits in take(cbor, len)?.chunks(width).map(|bytes| bytes.iter().rev().fold(0, push_byte)) {
        check_room(builder, 0)?;
        builder.number(match element {
            Element::Unsigned => bits.into(),
            Element::Signed => Number::Integer((bits << unused_bits) as i64 >> unused_bits),
            Element::Float(precision) => float(widen(precision, bits), precision)?,
        });
    }
    builder.close(array);
    Ok(())
}

fn widen(precision: Precision, bits: u64) -> f64 {
    match precision {
        Precision::Half => {
            let single: Single = Half::from_bits(bits.into()).convert(&mut false).value;
            widen(Precision::Single, single.to_bits() as u64)
        }
        Precision::Brain => widen(Precision::Single, bits << 16),
        Precision::Single => f32::from_bits(bits as u32).into(),
        Precision::Double => f64::from_bits(bits),
    }
}

/// JSON has no infinity and no NaN.
fn float(float: f64, prints_as: Precision) -> Result<Number> {
    prints_as.shorten(float).map(Number::Float).ok_or(Error::Damaged(MALFORMED))
}
