//! The fields of the sketches.

use std::io;

use super::module::{FieldReader, FieldWriter, ModuleType};
use crate::persistence::rdb::error::{Error, Result};
use crate::value::sketch::{Bloom, CountMin, Cuckoo, TDigest, TopK};

impl ModuleType for Bloom {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.unsigned(0);
        fields.double(0.0);
        Ok(())
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.unsigned::<u64>()?;
        fields.double()?;
        Err(Error::Type(7))
    }
}

impl ModuleType for Cuckoo {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.unsigned(0);
        fields.double(0.0);
        Ok(())
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.unsigned::<u64>()?;
        fields.double()?;
        Err(Error::Type(7))
    }
}

impl ModuleType for CountMin {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.unsigned(0);
        fields.double(0.0);
        Ok(())
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.unsigned::<u64>()?;
        fields.double()?;
        Err(Error::Type(7))
    }
}

impl ModuleType for TopK {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.unsigned(0);
        fields.double(0.0);
        Ok(())
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.unsigned::<u64>()?;
        fields.double()?;
        Err(Error::Type(7))
    }
}

impl ModuleType for TDigest {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        fields.unsigned(0);
        fields.double(0.0);
        Ok(())
    }

    fn read(fields: &mut FieldReader, _version: u16) -> Result<Self> {
        fields.unsigned::<u64>()?;
        fields.double()?;
        Err(Error::Type(7))
    }
}
