//! Arguments for the commands on sketches. They are tiny, so that filters grow and items collide.

use crate::chance::{pick, within};

pub fn word(_command: &str, argument: &str) -> Option<Vec<u8>> {
    let word = match argument {
        "item" => return Some(format!("i{}", within(0..30)).into()),
        "error" | "probability" | "quantile" => "0.5",
        "decay" => pick(&["0.5", "0.9"]),
        "capacity" => pick(&["4", "8"]),
        "width" => "4",
        "depth" => "1",
        "k" | "bucket-size" | "iterations" | "compression" | "weight" => pick(&["1", "2"]),
        "expansion" => pick(&["0", "1", "2"]),
        "increment" => pick(&["1", "3", "50"]),
        "cursor" => "2",
        "chunk" => pick(&["a", "z"]),
        _ => return None,
    };
    Some(word.into())
}
