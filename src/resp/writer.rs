//! Encodes replies. Only this file knows how RESP2 and RESP3 differ.

use std::fmt::Display;
use std::ops::Range;

use super::encode::{ROOM_BYTES, write_bulk, write_bulk_digits, write_header, write_line, write_number};
use crate::text::{Digits, FloatBuffer, as_natural, parse_float_loosely};

const MOST_ROOM_AHEAD: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Aggregate {
    Array = b'*',
    /// Its length counts pairs.
    Map = b'%',
    Set = b'~',
    Push = b'>',
}

/// One element of a reply that a script takes as it is, with no encoding. Ranges are into `Writer::bytes`.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Status(Range<usize>),
    Error(Range<usize>),
    Integer(i64),
    Bulk(Range<usize>),
    Verbatim(Range<usize>),
    BigNumber(Range<usize>),
    Double(f64),
    Boolean(bool),
    Null,
    Start(Aggregate, usize),
}

/// A point in the output to come back to.
#[derive(Clone, Copy)]
pub struct Mark {
    bytes: usize,
    frames: usize,
}

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    pub protocol: Protocol,
    /// If present, replies are recorded here instead of being encoded.
    pub frames: Option<Vec<Frame>>,
    /// A string that would take `bytes` past this is left out, and the output is then worthless.
    pub most_bytes: Option<usize>,
    pub is_overrun: bool,
}

impl Writer {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, ..Self::default() }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), frames: self.frames.as_ref().map_or(0, Vec::len) }
    }

    pub fn since(&self, mark: Mark) -> &[u8] {
        &self.bytes[mark.bytes..]
    }

    #[inline]
    pub fn rewind(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        if let Some(frames) = &mut self.frames {
            frames.truncate(mark.frames);
        }
    }

    #[inline]
    pub fn status(&mut self, text: &str) {
        self.line(b'+', text.as_bytes(), Frame::Status);
    }

    /// A status that may hold a client's bytes.
    pub fn untrusted_status(&mut self, text: &[u8]) {
        self.line(b'+', &on_one_line(text), Frame::Status);
    }

    /// `text` starts with the error's code.
    #[cold]
    pub fn error(&mut self, text: impl Display) {
        self.line(b'-', &on_one_line(text.to_string().as_bytes()), Frame::Error);
    }

    #[inline]
    pub fn integer(&mut self, number: i64) {
        match (&mut self.frames, usize::try_from(number)) {
            (Some(frames), _) => frames.push(Frame::Integer(number)),
            (None, Ok(number)) => write_header(&mut self.bytes, b':', number),
            (None, Err(_)) => write_number(&mut self.bytes, b':', number),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.integer(count as i64);
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: &[u8]) {
        if self.is_ready_for(bytes.len()) {
            write_bulk(&mut self.bytes, bytes);
        } else {
            self.any_bulk(bytes);
        }
    }

    #[inline(never)]
    fn any_bulk(&mut self, bytes: &[u8]) {
        match (self.has_room(bytes.len()) || self.grow(bytes.len()), &self.frames) {
            (false, _) => {}
            (true, Some(_)) => self.record(bytes, Frame::Bulk),
            (true, None) => write_bulk(&mut self.bytes, bytes),
        }
    }

    #[inline(always)]
    pub fn bulk_or_null(&mut self, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    #[inline(always)]
    pub fn bulk_integer(&mut self, number: impl itoa::Integer + TryInto<u64>) {
        match number.try_into().ok().and_then(Digits::of) {
            Some(digits) if self.is_ready_for(0) => write_bulk_digits(&mut self.bytes, digits),
            _ => self.any_bulk_integer(number),
        }
    }

    #[inline(never)]
    fn any_bulk_integer(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    pub fn text(&mut self, text: &str) {
        self.bulk(text.as_bytes());
    }

    /// An array of bulk strings.
    pub fn bulks(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>) {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.bulk(item.as_ref()));
    }

    #[inline(always)]
    pub fn double(&mut self, number: f64) {
        match (self.protocol, as_natural(number)) {
            (Protocol::Resp2, Some(natural)) => self.bulk_integer(natural),
            (Protocol::Resp3, Some(natural)) if self.frames.is_none() => {
                write_number(&mut self.bytes, b',', natural)
            }
            _ => self.any_double(number),
        }
    }

    fn any_double(&mut self, number: f64) {
        match (self.protocol, &mut self.frames) {
            (Protocol::Resp3, Some(frames)) => frames.push(Frame::Double(number)),
            _ => self.decimal(FloatBuffer::new().format(number)),
        }
    }

    /// A double whose digits are given, since they are finer than an `f64`.
    pub fn decimal(&mut self, digits: &[u8]) {
        match (self.protocol, &mut self.frames) {
            (Protocol::Resp2, _) => self.bulk(digits),
            (Protocol::Resp3, Some(frames)) => {
                frames.push(Frame::Double(parse_float_loosely(digits).unwrap_or(f64::NAN)))
            }
            (Protocol::Resp3, None) => write_line(&mut self.bytes, b',', digits),
        }
    }

    pub fn boolean(&mut self, holds: bool) {
        match (self.protocol, &mut self.frames) {
            (Protocol::Resp2, _) => self.integer(holds.into()),
            (Protocol::Resp3, Some(frames)) => frames.push(Frame::Boolean(holds)),
            (Protocol::Resp3, None) => write_line(&mut self.bytes, b'#', if holds { b"t" } else { b"f" }),
        }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(&on_one_line(digits)),
            Protocol::Resp3 => self.line(b'(', &on_one_line(digits), Frame::BigNumber),
        }
    }

    /// Text that a terminal shows as it is.
    pub fn verbatim(&mut self, text: &[u8]) {
        self.verbatim_as(b"txt", text);
    }

    /// Its frame holds the format, a colon and the text.
    pub fn verbatim_as(&mut self, format: &[u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        let content = [format, b":".as_slice(), text].concat();
        if !self.has_room(content.len()) && !self.grow(content.len()) {
            return;
        }
        if self.frames.is_some() {
            return self.record(&content, Frame::Verbatim);
        }
        write_header(&mut self.bytes, b'=', content.len());
        self.bytes.extend(content.iter().chain(b"\r\n"));
    }

    #[inline]
    pub fn null(&mut self) {
        self.null_or(b"$-1\r\n");
    }

    #[inline]
    pub fn null_array(&mut self) {
        self.null_or(b"*-1\r\n");
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.start(Aggregate::Array, len);
    }

    #[inline]
    pub fn map(&mut self, pairs: usize) {
        self.start(Aggregate::Map, pairs);
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        self.start(Aggregate::Set, len);
    }

    #[inline]
    pub fn push(&mut self, len: usize) {
        self.start(Aggregate::Push, len);
    }

    /// An array of pairs, such as members with scores. RESP2 flattens it.
    #[inline]
    pub fn pairs(&mut self, pairs: usize) {
        self.array(if self.is_resp3() { pairs } else { 2 * pairs });
    }

    /// Comes before each pair of `pairs`.
    #[inline]
    pub fn pair(&mut self) {
        if self.is_resp3() {
            self.array(2);
        }
    }

    #[inline]
    pub fn start(&mut self, kind: Aggregate, len: usize) {
        let (kind, len) = match (self.protocol, kind) {
            (Protocol::Resp3, _) => (kind, len),
            (Protocol::Resp2, Aggregate::Map) => (Aggregate::Array, 2 * len),
            (Protocol::Resp2, _) => (Aggregate::Array, len),
        };
        match &mut self.frames {
            Some(frames) => frames.push(Frame::Start(kind, len)),
            None => write_header(&mut self.bytes, kind as u8, len),
        }
    }

    /// An aggregate whose length is known only once `write` has written its elements and returned it.
    pub fn counted(&mut self, kind: Aggregate, write: impl FnOnce(&mut Self) -> usize) {
        self.headed(write, |out, len| out.start(kind, len));
    }

    /// Writes a body, and then before it a head that depends on how the body turned out.
    pub fn headed<T>(&mut self, body: impl FnOnce(&mut Self) -> T, head: impl FnOnce(&mut Self, T)) {
        let start = self.mark();
        let outcome = body(self);
        let middle = self.mark();
        head(self, outcome);
        match &mut self.frames {
            Some(frames) => frames[start.frames..].rotate_left(middle.frames - start.frames),
            None => self.bytes[start.bytes..].rotate_left(middle.bytes - start.bytes),
        }
    }

    /// Gives back the room that was taken ahead, which would count against `maxmemory` until it is sent.
    #[inline]
    pub fn trim(&mut self) {
        let spare_bytes = self.bytes.capacity() - self.bytes.len();
        if spare_bytes > self.bytes.len().max(8 << 10) {
            self.bytes.shrink_to_fit();
        }
    }

    #[inline(always)]
    fn is_ready_for(&self, len: usize) -> bool {
        self.frames.is_none() && self.has_room(len)
    }

    #[inline(always)]
    fn has_room(&self, len: usize) -> bool {
        self.bytes.capacity() - self.bytes.len() >= len + ROOM_BYTES
    }

    #[cold]
    fn grow(&mut self, len: usize) -> bool {
        self.is_overrun |= self.most_bytes.is_some_and(|most_bytes| self.bytes.len() + len > most_bytes);
        if !self.is_overrun {
            // More of the same is likely to follow. The server gives back what stays unused.
            let ahead = (8 * self.bytes.len()).min(MOST_ROOM_AHEAD).max(self.bytes.len());
            match self.most_bytes {
                Some(most_bytes) => {
                    let more = len.max(ahead.min(most_bytes - self.bytes.len()));
                    self.is_overrun = self.bytes.try_reserve_exact(more + ROOM_BYTES).is_err();
                }
                None => self.bytes.reserve_exact(len.max(ahead) + ROOM_BYTES),
            }
        }
        !self.is_overrun
    }

    #[inline]
    fn null_or(&mut self, in_resp2: &[u8; 5]) {
        match (&mut self.frames, self.protocol) {
            (Some(frames), _) => frames.push(Frame::Null),
            (None, Protocol::Resp2) => self.bytes.extend_from_slice(in_resp2),
            (None, Protocol::Resp3) => self.bytes.extend_from_slice(b"_\r\n"),
        }
    }

    #[inline]
    fn line(&mut self, kind: u8, text: &[u8], frame: fn(Range<usize>) -> Frame) {
        if self.frames.is_some() {
            return self.record(text, frame);
        }
        write_line(&mut self.bytes, kind, text);
    }

    fn record(&mut self, bytes: &[u8], frame: fn(Range<usize>) -> Frame) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.frames.get_or_insert_default().push(frame(start..self.bytes.len()));
    }
}

fn on_one_line(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }).collect()
}
