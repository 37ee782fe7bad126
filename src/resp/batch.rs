//! A run of parsed requests, so that their memory can be fetched together before they execute.

use bumpalo::Bump;

use super::request::{Limits, Parser, ProtocolError};

pub struct Batch<'a> {
    input: &'a [u8],
    arguments: Vec<&'a [u8]>,
    /// Where each request ends, in `arguments` and in the input.
    ends: Vec<(usize, usize)>,
    /// What is wrong with the input after the last request.
    pub error: Option<ProtocolError>,
}

impl<'a> Batch<'a> {
    /// Enough lookups to keep the memory system busy, and few enough that what they fetch stays in cache.
    pub const FULL: usize = 128;

    pub fn parse(
        parser: &mut Parser,
        input: &'a [u8],
        most: usize,
        limits: Limits,
        scratch: &'a Bump,
    ) -> Self {
        let expected = most.min(1 + input.len() / 16);
        let mut batch = Self {
            input,
            arguments: Vec::with_capacity(4 * expected),
            ends: Vec::with_capacity(expected),
            error: None,
        };
        let mut end = 0;
        while batch.ends.len() < most {
            match parser.parse(&input[end..], limits, scratch, &mut batch.arguments) {
                Ok(Some(len)) => end += len,
                unfinished => {
                    batch.error = unfinished.err();
                    break;
                }
            }
            batch.ends.push((batch.arguments.len(), end));
        }
        batch
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The arguments of each request. A blank line has none.
    pub fn requests(&self) -> impl ExactSizeIterator<Item = &[&'a [u8]]> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, _)| &self.arguments[std::mem::replace(&mut start, end)..end])
    }

    /// Of the first request, if there is one.
    pub fn replace_argument(&mut self, position: usize, argument: &'a [u8]) {
        if let Some(old) = self.arguments.get_mut(position) {
            *old = argument;
        }
    }

    /// One request as it came.
    pub fn raw(&self, request: usize) -> &'a [u8] {
        &self.input[self.bytes_of(request)..self.bytes_of(request + 1)]
    }

    /// The input that the first `requests` take up.
    pub fn bytes_of(&self, requests: usize) -> usize {
        requests.checked_sub(1).map_or(0, |last| self.ends[last].1)
    }
}
