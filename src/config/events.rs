//! The letters of `notify-keyspace-events`.

use bitflags::bitflags;

use super::format::{Invalid, Value};

bitflags! {
    /// Which keyspace events are published, and on which kinds of channel.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClasses: u32 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MODULE = 1 << 9;
        const ARRAY = 1 << 10;
        /// The classes above, which `A` stands for.
        const ALL = (1 << 11) - 1;
        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const KEYSPACE = 1 << 14;
        const KEYEVENT = 1 << 15;
        const KEY_MISS = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

/// In the order that CONFIG GET prints them.
const LETTERS: [(u8, EventClasses); 22] = [
    (b'A', EventClasses::ALL),
    (b'g', EventClasses::GENERIC),
    (b'$', EventClasses::STRING),
    (b'l', EventClasses::LIST),
    (b's', EventClasses::SET),
    (b'h', EventClasses::HASH),
    (b'z', EventClasses::SORTED_SET),
    (b'x', EventClasses::EXPIRED),
    (b'e', EventClasses::EVICTED),
    (b't', EventClasses::STREAM),
    (b'd', EventClasses::MODULE),
    (b'a', EventClasses::ARRAY),
    (b'n', EventClasses::NEW),
    (b'o', EventClasses::OVERWRITTEN),
    (b'c', EventClasses::TYPE_CHANGED),
    (b'K', EventClasses::KEYSPACE),
    (b'E', EventClasses::KEYEVENT),
    (b'm', EventClasses::KEY_MISS),
    (b'S', EventClasses::SUBKEYSPACE),
    (b'T', EventClasses::SUBKEYEVENT),
    (b'I', EventClasses::SUBKEYSPACE_ITEM),
    (b'V', EventClasses::SUBKEYSPACE_EVENT),
];

impl Value for EventClasses {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        let class = |byte| LETTERS.iter().find(|(letter, _)| letter == byte).map(|&(_, class)| class);
        let classes = text.iter().map(class).collect::<Option<Self>>();
        classes.ok_or(Invalid::Because("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."))
    }

    fn render(&self) -> Vec<u8> {
        let mut left = *self;
        let mut text = Vec::new();
        for (letter, class) in LETTERS {
            if left.contains(class) {
                left.remove(class);
                text.push(letter);
            }
        }
        text
    }
}
