//! Arguments for the commands on JSON documents.

pub fn word(_command: &str, _argument: &str) -> Option<Vec<u8>> {
    None
}
