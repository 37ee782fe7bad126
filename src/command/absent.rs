//! The commands and categories of Redis, its modules and Valkey that a config may name, though Zest lacks them.
//!
//! A rule about one has nothing to act on. Any other unknown name is refused: it may be a slip for a real one.

const COMMANDS: &str = "acl|delrole acl|getrole acl|roles acl|setrole backup client|import-source clusterscan \
    config|info module|load module|loadex module|unload pfdebug pfselftest sflush vadd vcard vdim vemb \
    vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";
const PREFIXES: &str = "backup| _ft. ft. graph. search. timeseries. ts.";
const CATEGORIES: &str = "graph search timeseries";

pub fn is_command(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    COMMANDS.split(' ').any(|known| name == known.as_bytes())
        || PREFIXES.split(' ').any(|prefix| name.starts_with(prefix.as_bytes()))
}

pub fn is_category(name: &[u8]) -> bool {
    CATEGORIES.split(' ').any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}
