//! From a request's words to its command.

use super::Executor;
use super::client::Origin;
use crate::collections::simd::are_equal;
use crate::command::{Args, Command};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// None for a blank line or an unknown command.
    pub command: Option<&'static Command>,
    pub args: Args<'a>,
}

impl Executor {
    #[inline(always)]
    pub(super) fn resolve<'a>(&self, origin: Origin, argv: &'a [&'a [u8]]) -> Request<'a> {
        let command = match origin {
            Origin::User => self.names.find(argv),
            Origin::Primary | Origin::Log => self.names.find_replayed(argv),
        };
        Request { command, args: command.map_or(Args::new("", argv), |command| Args::of(command, argv)) }
    }

    /// A pipeline mostly repeats one command, which is then looked up once.
    #[inline]
    pub(super) fn resolve_all<'a>(
        &self,
        origin: Origin,
        all: impl Iterator<Item = &'a [&'a [u8]]>,
        count: usize,
    ) -> Vec<Request<'a>> {
        let mut last: Option<(&[u8], &'static Command)> = None;
        let resolve = |argv: &'a [&'a [u8]]| match (argv.first(), last) {
            (Some(word), Some((last_word, command))) if are_equal(word, last_word) => {
                Request { command: Some(command), args: Args::new(command.name, argv) }
            }
            (word, _) => {
                let request = self.resolve(origin, argv);
                last = word.copied().zip(request.command.filter(|it| it.has_one_form()));
                request
            }
        };
        let mut requests = Vec::with_capacity(count);
        requests.extend(all.map(resolve));
        requests
    }
}
