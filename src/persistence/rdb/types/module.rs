//! The envelope of a type that Redis has as a module: an id that packs its name and version, then tagged fields.

use std::io;

use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::value::sketch::{Bloom, CountMin, Cuckoo, TDigest, TopK};
use crate::value::{Json, Typed, Value};

/// An id is nine of these, which spell what TYPE gives, and then the version.
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const VERSION_BITS: u32 = 10;
const MALFORMED: &str = "a module's data is malformed";

mod tag {
    pub const END: u8 = 0;
    pub const SIGNED: u8 = 1;
    pub const UNSIGNED: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const STRING: u8 = 5;
}

pub trait ModuleType: Typed {
    /// The version that is written, and the oldest that is read.
    const VERSION: u16;
    const OLDEST_VERSION: u16 = Self::VERSION;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()>;

    fn read(fields: &mut FieldReader, version: u16) -> Result<Self>;
}

pub fn write<T: ModuleType>(output: &mut Output, value: &T) -> io::Result<()> {
    let digits = T::TYPE.name().bytes().filter_map(|letter| ALPHABET.iter().position(|&it| it == letter));
    let name = digits.fold(0, |name, digit| name << 6 | digit as u64);
    output.length(name << VERSION_BITS | u64::from(T::VERSION));
    value.write(&mut FieldWriter(output))?;
    output.byte(tag::END);
    Ok(())
}

pub fn read(input: &mut Input) -> Result<Value> {
    let (name, version) = read_id(input)?;
    let readers = [
        read_as::<Json>,
        read_as::<Bloom>,
        read_as::<Cuckoo>,
        read_as::<CountMin>,
        read_as::<TopK>,
        read_as::<TDigest>,
    ];
    let value = readers.into_iter().find_map(|read| read(input, &name, version));
    let value = value.unwrap_or(Err(Error::ModuleType { name, version }))?;
    ensure(input.byte()? == tag::END, MALFORMED).map(|()| value)
}

/// None if the id is not one of `T`'s.
fn read_as<T: ModuleType>(input: &mut Input, name: &str, version: u16) -> Option<Result<Value>> {
    let is_known = name == T::TYPE.name() && (T::OLDEST_VERSION..=T::VERSION).contains(&version);
    is_known.then(|| T::read(&mut FieldReader(input), version).map(T::into))
}

fn read_id(input: &mut Input) -> Result<(String, u16)> {
    let id = input.length()?;
    let letter = |place: u32| char::from(ALPHABET[(id >> (VERSION_BITS + 6 * place)) as usize % 64]);
    Ok(((0..9).rev().map(letter).collect(), (id % (1 << VERSION_BITS)) as u16))
}

/// Passes over what a module saved apart from its keys, as those that come with Redis 8 do even when unused.
pub fn skip_module_data(input: &mut Input) -> Result<()> {
    let (name, _) = read_id(input)?;
    loop {
        match input.byte()? {
            tag::END => break,
            tag::SIGNED | tag::UNSIGNED => _ = input.length()?,
            tag::FLOAT => _ = input.array::<4>()?,
            tag::DOUBLE => _ = input.array::<8>()?,
            tag::STRING => _ = input.string()?,
            _ => return Err(Error::Damaged(MALFORMED)),
        }
    }
    tracing::warn!("What the module {name} keeps outside its keys is not loaded");
    Ok(())
}

pub struct FieldWriter<'a, 'b>(&'a mut Output<'b>);

impl FieldWriter<'_, '_> {
    pub fn unsigned(&mut self, number: u64) {
        self.0.byte(tag::UNSIGNED);
        self.0.length(number);
    }

    pub fn double(&mut self, number: f64) {
        self.0.byte(tag::DOUBLE);
        self.0.array(number.to_le_bytes());
    }

    pub fn string(&mut self, string: &[u8]) -> io::Result<()> {
        self.0.byte(tag::STRING);
        self.0.string(string)
    }
}

pub struct FieldReader<'a, 'b>(&'a mut Input<'b>);

impl FieldReader<'_, '_> {
    /// Fails if it does not fit a `T`.
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T> {
        self.expect(tag::UNSIGNED)?;
        self.0.length()?.try_into().map_err(|_| Error::Damaged(MALFORMED))
    }

    pub fn double(&mut self) -> Result<f64> {
        self.expect(tag::DOUBLE)?;
        self.0.array().map(f64::from_le_bytes)
    }

    pub fn string(&mut self) -> Result<&[u8]> {
        self.expect(tag::STRING)?;
        self.0.string()
    }

    fn expect(&mut self, tag: u8) -> Result<()> {
        ensure(self.0.byte()? == tag, MALFORMED)
    }
}
