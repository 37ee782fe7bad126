//! Arguments for the commands on arrays.

use crate::chance::{pick, within};

pub fn word(_command: &str, argument: &str) -> Option<Vec<u8>> {
    let number = match argument {
        "index" | "start" | "end" => within(0..6) + pick(&[0_i64, 0, 0, 0, 300, 1 << 40]),
        "size" | "limit" => within(1..6),
        _ => return None,
    };
    Some(number.to_string().into())
}
