//! Arguments for the commands on sorted sets.

pub fn word(_command: &str, _argument: &str) -> Option<Vec<u8>> {
    None
}
