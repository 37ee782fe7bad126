//! The `string` functions whose stock forms can run without bound.

use std::ops::Range;

use memchr::memmem;

use super::pattern::{Captured, MAX_CAPTURES, Matcher};
use crate::script::vm::{Cells, Error, Native, Nil, Outcome, Stack, Value, before_nul};

pub const FUNCTIONS: &[(&str, Native)] = &[
    ("find", find),
    ("match", first_match),
    ("gmatch", gmatch),
    ("gfind", gmatch),
    ("gsub", gsub),
    ("rep", rep),
];

fn rep(stack: &mut Stack) -> Outcome {
    let (text, count) = (stack.bytes_arg(1)?, stack.integer_arg(2)?.max(0) as usize);
    let len = text.len().saturating_mul(count);
    stack.afford(len)?;
    stack.charge(len)?;
    stack.give(text.repeat(count).as_slice())
}

/// The subject, pattern and starting offset of `find` and `match`.
fn search_args<'s>(stack: &mut Stack<'s>) -> Result<(&'s [u8], &'s [u8], usize), Error> {
    let (subject, pattern) = (stack.bytes_arg(1)?, stack.bytes_arg(2)?);
    let len = subject.len() as i64;
    let position = stack.integer_arg_or(3, 1)?;
    let start = if position < 0 { len + position } else { position - 1 };
    Ok((subject, pattern, start.clamp(0, len) as usize))
}

/// A matcher, and whether the pattern is tied to the start.
#[inline]
fn anchored_matcher<'a>(subject: &'a [u8], pattern: &'a [u8]) -> (Matcher<'a>, bool) {
    let unanchored = pattern.strip_prefix(b"^");
    (Matcher::new(subject, unanchored.unwrap_or(pattern)), unanchored.is_some())
}

fn search(
    stack: &Stack,
    matcher: &mut Matcher,
    anchored: bool,
    start: usize,
) -> Result<Option<Range<usize>>, Error> {
    if anchored {
        Ok(matcher.match_at(stack, start)?.map(|end| start..end))
    } else {
        matcher.search(stack, start)
    }
}

fn find(stack: &mut Stack) -> Outcome {
    let (subject, pattern, start) = search_args(stack)?;
    let is_special = |byte| b"^$*+?.([%-".contains(byte);
    let (mut matcher, anchored) = anchored_matcher(subject, pattern);
    let found = if stack.arg(4).is_true() || !before_nul(pattern).iter().any(is_special) {
        let offset = memmem::find(&subject[start..], pattern);
        stack.charge(offset.unwrap_or(subject.len()) + pattern.len())?;
        offset.map(|offset| start + offset..start + offset + pattern.len())
    } else {
        search(stack, &mut matcher, anchored, start)?
    };
    let Some(found) = found else { return stack.give(Nil) };
    stack.give_all(|stack| {
        stack.put(found.start + 1);
        stack.put(found.end);
        (0..matcher.capture_count()).try_for_each(|index| put_capture(stack, &matcher, index, &found))
    })
}

fn first_match(stack: &mut Stack) -> Outcome {
    let (subject, pattern, start) = search_args(stack)?;
    let (mut matcher, anchored) = anchored_matcher(subject, pattern);
    match search(stack, &mut matcher, anchored, start)? {
        Some(found) => give_captures(stack, &matcher, &found),
        None => stack.give(Nil),
    }
}

fn gmatch(stack: &mut Stack) -> Outcome {
    let (subject, pattern) = (stack.bytes_arg(1)?, stack.bytes_arg(2)?);
    let captured = [stack.push(subject), stack.push(pattern), stack.cells(Cells::default())];
    let iterator = stack.closure(next_match, &captured);
    stack.give(iterator)
}

fn next_match(stack: &mut Stack) -> Outcome {
    let [Value::String(subject, _), Value::String(pattern, _), Value::Cells([start, ..], _)] =
        [stack.captured(0), stack.captured(1), stack.captured(2)]
    else {
        unreachable!("gmatch captured these")
    };
    let mut matcher = Matcher::new(subject, pattern);
    let Some(found) = matcher.search(stack, start.get() as usize)? else { return stack.give_nothing() };
    // The memory limit keeps a string's length within 31 bits.
    start.set(found.end as i32 + i32::from(found.is_empty()));
    give_captures(stack, &matcher, &found)
}

fn give_captures(stack: &mut Stack, matcher: &Matcher, found: &Range<usize>) -> Outcome {
    let mut indices = 0..matcher.capture_count().max(1);
    stack.give_all(|stack| indices.try_for_each(|index| put_capture(stack, matcher, index, found)))
}

#[inline]
fn put_capture(
    stack: &mut Stack,
    matcher: &Matcher,
    index: usize,
    found: &Range<usize>,
) -> Result<(), Error> {
    // Enough to pass every capture on to a function.
    if !stack.has_room(matcher.capture_count() as i32 + 3) {
        return Err("too many captures".into());
    }
    match matcher.capture(index, found.clone())? {
        Captured::Text(text) => stack.afford(text.len()).map(|()| stack.put(text))?,
        Captured::Position(position) => stack.put(position),
    }
    Ok(())
}

fn gsub(stack: &mut Stack) -> Outcome {
    let (subject, pattern) = (stack.bytes_arg(1)?, stack.bytes_arg(2)?);
    let limit = stack.integer_arg_or(4, i64::MAX)?.max(0) as usize;
    let replacement = stack.arg(3);
    let template = stack.bytes_of(replacement);
    if template.is_none() && !matches!(replacement, Value::Table(_) | Value::Function(_)) {
        return Err(Error::argument(3, "string/function/table expected"));
    }
    let (mut matcher, anchored) = anchored_matcher(subject, pattern);
    let limit = if anchored { limit.min(1) } else { limit };
    let mut output = Vec::with_capacity(subject.len());
    let (mut count, mut copied, mut start) = (0, 0, 0);
    while count < limit
        && let Some(found) = search(stack, &mut matcher, anchored, start)?
    {
        output.extend_from_slice(&subject[copied..found.start]);
        let whole = &subject[found.clone()];
        match template {
            Some(template) => expand(stack, template, &matcher, (whole, &found), &mut output)?,
            None => stack.scope(|stack| {
                let text = computed_replacement(stack, &matcher, &found)?.unwrap_or(whole);
                append(stack, &mut output, text)
            })?,
        }
        (count, copied, start) = (count + 1, found.end, found.end + usize::from(found.is_empty()));
    }
    append(stack, &mut output, &subject[copied..])?;
    stack.give_all(|stack| {
        stack.put(output.as_slice());
        stack.put(count);
        Ok(())
    })
}

fn append(stack: &Stack, output: &mut Vec<u8>, text: &[u8]) -> Result<(), Error> {
    stack.afford(output.len() + text.len())?;
    output.extend_from_slice(text);
    stack.charge(text.len() + 1)
}

/// Appends `template`, with `%0` to `%9` filled in.
fn expand(
    stack: &Stack,
    mut template: &[u8],
    matcher: &Matcher,
    (whole, found): (&[u8], &Range<usize>),
    output: &mut Vec<u8>,
) -> Result<(), Error> {
    while let Some(percent) = memchr::memchr(b'%', template) {
        append(stack, output, &template[..percent])?;
        match template.get(percent + 1).copied().unwrap_or(0) {
            b'0' => append(stack, output, whole)?,
            digit @ b'1'..=b'9' => match matcher.capture(usize::from(digit - b'1'), found.clone())? {
                Captured::Text(text) => append(stack, output, text)?,
                Captured::Position(position) => output.extend(itoa::Buffer::new().format(position).bytes()),
            },
            literal => output.push(literal),
        }
        template = template.get(percent + 2..).unwrap_or_default();
    }
    append(stack, output, template)
}

/// What `gsub`'s table or function makes of a match, or `None` to keep it.
fn computed_replacement<'s>(
    stack: &mut Stack<'s>,
    matcher: &Matcher,
    found: &Range<usize>,
) -> Result<Option<&'s [u8]>, Error> {
    let value = match stack.arg(3) {
        Value::Table(table) => {
            let key = put_capture(stack, matcher, 0, found).map(|()| stack.last())?;
            stack.index(table, key)?
        }
        function => {
            let mut captures = [Nil; MAX_CAPTURES];
            let captures = &mut captures[..matcher.capture_count().max(1)];
            for (index, capture) in captures.iter_mut().enumerate() {
                *capture = put_capture(stack, matcher, index, found).map(|()| stack.last())?;
            }
            stack.call(function, captures)?
        }
    };
    if !value.is_true() {
        return Ok(None);
    }
    let invalid = || Error::Message(format!("invalid replacement value (a {})", value.type_name()));
    stack.bytes_of(value).map(Some).ok_or_else(invalid)
}
