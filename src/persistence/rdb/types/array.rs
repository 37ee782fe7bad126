//! Arrays.

use std::io;

use crate::persistence::rdb::error::{Error, Result};
use crate::persistence::rdb::format::kind;
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::value::Array;

pub fn write(_: &mut Output, _: &Array) -> io::Result<()> {
    Ok(())
}

pub fn read(_: &mut Input) -> Result<Array> {
    Err(Error::Type(kind::ARRAY))
}
