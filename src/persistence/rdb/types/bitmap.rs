//! Redis 8.12's Roaring bitmaps, which load as the strings that have the same bits.

use roaring::RoaringTreemap;

use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::input::Input;

/// A bitmap may be sparse far beyond this, but a string has every byte.
const LONGEST_BYTES: u64 = 512 << 20;

pub fn read(input: &mut Input) -> Result<Vec<u8>> {
    let length = input.length()?;
    ensure(length <= LONGEST_BYTES, "a bitmap is longer than 512 MiB")?;
    input.check_inflated(length as usize)?;
    let bits = RoaringTreemap::deserialize_from(input.string()?);
    let bits = bits.map_err(|_| Error::Damaged("a bitmap is malformed"))?;
    let mut string = vec![0; length as usize];
    for (high, bitmap) in bits.bitmaps() {
        let mut runs = bitmap.iter();
        while let Some(run) = runs.next_range() {
            let (first, last) = (*run.start() as usize, *run.end() as usize);
            ensure(
                high == 0 && first <= last && last / 8 < string.len(),
                "a bit lies past its bitmap's end",
            )?;
            for (at, byte) in (first / 8..).zip(&mut string[first / 8..=last / 8]) {
                let (before, after) = (first.saturating_sub(at * 8), (at * 8 + 7).saturating_sub(last));
                *byte |= (u8::MAX >> before) & (u8::MAX << after);
            }
        }
    }
    Ok(string)
}
