//! The patterns of BY and GET: `#`, `weight:*` or `user:*->age`.

use memchr::memchr;

use super::texts::Texts;
use crate::keyspace::{Key, ReadCtx, Slot, hash_tag, slot_of};
use crate::value::ValueRef;
use crate::value::hash::FieldValue;

/// How many keys are fetched together.
const BATCH: usize = 32;

pub enum Pattern<'a> {
    Itself,
    /// With no star, it finds nothing.
    Fixed,
    Keys {
        prefix: &'a [u8],
        suffix: &'a [u8],
        field: Option<&'a [u8]>,
    },
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let Some(star) = memchr(b'*', text) else {
            return if text == b"#" { Self::Itself } else { Self::Fixed };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match rest.array_windows().position(|pair| pair == b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(arrow) => Self::Keys { prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) },
            None => Self::Keys { prefix, suffix: rest, field: None },
        }
    }

    fn field(&self) -> Option<&'a [u8]> {
        if let Self::Keys { field, .. } = self { *field } else { None }
    }

    /// The slot of all the keys that it names, if a hash tag settles that.
    pub fn slot(&self) -> Option<Slot> {
        if let Self::Keys { prefix, .. } = self { hash_tag(prefix).map(|_| slot_of(prefix)) } else { None }
    }

    pub fn names_keys(&self) -> bool {
        matches!(self, Self::Keys { .. })
    }
}

/// Visits what each pattern finds for the first element, then for the second, and so on.
pub fn look_up_all<'a>(
    cx: &mut ReadCtx,
    patterns: &[Pattern],
    elements: impl Iterator<Item = &'a [u8]>,
    mut visit: impl FnMut(Option<&[u8]>),
) {
    if let [Pattern::Itself] = patterns {
        return elements.map(Some).for_each(visit);
    }
    let mut lookups =
        elements.flat_map(|element| patterns.iter().map(move |pattern| (pattern, element))).peekable();
    let (mut batch, mut names) = (Vec::with_capacity(BATCH), Texts::default());
    while lookups.peek().is_some() {
        batch.extend(lookups.by_ref().take(BATCH));
        names.clear();
        for &(pattern, element) in &batch {
            if let Pattern::Keys { prefix, suffix, .. } = pattern {
                names.push_joined(&[prefix, element, suffix]);
            }
        }
        let keys: Vec<_> = names.iter().map(Key::new).collect();
        if cx.is_replaying() {
            let fields = patterns.iter().filter_map(Pattern::field);
            keys.iter().for_each(|&key| cx.confine_to(key, fields.clone()));
        }
        let mut values = cx.values(&keys).into_iter();
        for (pattern, element) in batch.drain(..) {
            let found = match pattern {
                Pattern::Itself => Some(element.into()),
                Pattern::Fixed => None,
                Pattern::Keys { field, .. } => {
                    values.next().flatten().and_then(|value| text_in(value, *field))
                }
            };
            match found {
                Some(value) => value.with_text(|text| visit(Some(text))),
                None => visit(None),
            }
        }
    }
}

fn text_in<'a>(value: ValueRef<'a>, field: Option<&[u8]>) -> Option<FieldValue<'a>> {
    match (value, field) {
        (ValueRef::String(string), None) => Some(string.into()),
        (ValueRef::Hash(hash), Some(field)) => hash.get(field),
        _ => None,
    }
}
