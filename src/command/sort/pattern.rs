//! The patterns of BY and GET: `#`, `weight:*` or `user:*->age`.

use memchr::memchr;

use super::texts::Texts;
use crate::keyspace::{Errand, Findings, Key, ReadCtx, Slot, hash_tag, slot_of};
use crate::resp::CommandError;
use crate::value::ValueRef;
use crate::value::hash::FieldValue;

/// How many keys are fetched together.
const BATCH: usize = 32;

pub enum Pattern<'a> {
    Itself,
    /// With no star, it finds nothing.
    Fixed,
    Keys {
        text: &'a [u8],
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
            Some(arrow) => {
                Self::Keys { text, prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) }
            }
            None => Self::Keys { text, prefix, suffix: rest, field: None },
        }
    }

    fn text(&self) -> &'a [u8] {
        match self {
            Self::Itself => b"#",
            Self::Fixed => b"",
            Self::Keys { text, .. } => text,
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
    visit: impl FnMut(Option<&[u8]>),
) -> Result<(), CommandError> {
    match cx.errands().filter(|_| patterns.iter().any(Pattern::names_keys)) {
        Some(errands) => errands.next(|| Lookups::new(patterns, elements))?.iter().for_each(visit),
        None => look_up_here(cx, patterns, elements, visit),
    }
    Ok(())
}

fn look_up_here<'a>(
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

/// `look_up_all` for a long command.
struct Lookups {
    patterns: Vec<Box<[u8]>>,
    elements: Texts,
    done: usize,
}

impl Lookups {
    fn new<'a>(patterns: &[Pattern], elements: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut texts = Texts::default();
        elements.for_each(|element| texts.push(element));
        Self { patterns: patterns.iter().map(|it| it.text().into()).collect(), elements: texts, done: 0 }
    }

    fn patterns(&self) -> impl Iterator<Item = Pattern<'_>> {
        self.patterns.iter().map(|text| Pattern::new(text))
    }
}

impl Errand for Lookups {
    fn concerns(&self, key: &[u8]) -> bool {
        self.patterns().any(|pattern| {
            matches!(pattern, Pattern::Keys { prefix, suffix, .. } if key.starts_with(prefix) && key.ends_with(suffix))
        })
    }

    fn advance(&mut self, cx: &mut ReadCtx, findings: &mut Findings) -> bool {
        let end = self.elements.len().min(self.done + (8 * BATCH).div_ceil(self.patterns.len()));
        let elements = (self.done..end).map(|index| self.elements.get(index));
        look_up_here(cx, &Vec::from_iter(self.patterns()), elements, |found| findings.push(found));
        self.done = end;
        end < self.elements.len()
    }
}
