//! An array is its count, its cursor if that has moved, and each element with its index and a tag.

use std::io;

use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::value::array::{Element, MAX_INDEX};
use crate::value::{Array, Collection};

const TEXT: u64 = 0;
const INTEGER: u64 = 1;
const DOUBLE: u64 = 2;
const SHORT_TEXT: u64 = 3;

const MALFORMED: &str = "an array is malformed";

pub fn write(output: &mut Output, array: &Array) -> io::Result<()> {
    output.count(array.len());
    output.length((array.cursor() > 0).into());
    array.cursor().checked_sub(1).into_iter().for_each(|newest| output.length(newest));
    array.iter().try_for_each(|(index, element)| {
        output.length(index);
        output.length(TEXT);
        match element {
            Element::Integer(integer) => output.integer(integer),
            _ => element.with_bytes(|text| output.string(text)),
        }
    })
}

pub fn read(input: &mut Input) -> Result<Array> {
    let (count, mut array) = (input.length()?, Array::default());
    ensure(count > 0, MALFORMED)?;
    match input.length()? {
        0 => {}
        1 => array.seek(read_index(input)? + 1),
        _ => return Err(Error::Damaged(MALFORMED)),
    }
    for _ in 0..count {
        let index = read_index(input)?;
        let mut set = |text: &[u8]| array.set(index, Element::of(text));
        let is_new = match input.length()? {
            TEXT | SHORT_TEXT => set(input.string()?),
            INTEGER => Element::Integer(i64::from_le_bytes(input.array()?)).with_bytes(set),
            DOUBLE => Element::Double(f64::from_le_bytes(input.array()?)).with_bytes(set),
            _ => false,
        };
        ensure(is_new, MALFORMED)?;
    }
    Ok(array)
}

fn read_index(input: &mut Input) -> Result<u64> {
    Some(input.length()?).filter(|&index| index <= MAX_INDEX).ok_or(Error::Damaged(MALFORMED))
}
