//! A document is one string: CBOR, or JSON text in version 3.

use std::io;

use super::module::{FieldReader, FieldWriter, ModuleType};
use crate::persistence::rdb::error::{Error, Result};
use crate::value::Json;

impl ModuleType for Json {
    const VERSION: u16 = 4;
    const OLDEST_VERSION: u16 = 3;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.string(&[])
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.string()?;
        Err(Error::Type(7))
    }
}
