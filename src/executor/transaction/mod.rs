//! A client's queued commands.

mod commands;
mod watch;

pub use commands::{COMMANDS, EXEC};
pub use watch::Watched;

use super::client::Client;
use super::clients::ClientId;
use super::dispatch::{Caller, Host, call_nested};
use super::resolve::Request;
use crate::command::{Args, Command, Flags};
use crate::resp::{Batch, Writer};

#[derive(Default)]
pub struct Transaction {
    /// Each with its flags and its number of words.
    commands: Vec<(&'static Command, Flags, usize)>,
    word_lens: Vec<usize>,
    bytes: Vec<u8>,
    /// A command was refused while it was being queued.
    pub is_doomed: bool,
}

impl Transaction {
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.word_lens) + size_of_val(&*self.commands)
    }

    pub(super) fn push(&mut self, command: &'static Command, flags: Flags, argv: &[&[u8]]) {
        if self.commands.is_empty() {
            self.word_lens.reserve(32);
            self.bytes.reserve(256);
        }
        self.commands.push((command, flags, argv.len()));
        self.word_lens.extend(argv.iter().map(|word| word.len()));
        argv.iter().for_each(|word| self.bytes.extend_from_slice(word));
    }

    fn words(&self) -> Vec<&[u8]> {
        let mut bytes = self.bytes.as_slice();
        self.word_lens.iter().filter_map(|&len| bytes.split_off(..len)).collect()
    }

    pub(super) fn visit<'a>(&'a self, mut visit: impl FnMut(&Command, &[&'a [u8]])) {
        let mut words = self.words().into_iter();
        self.commands
            .iter()
            .for_each(|&(command, _, len)| visit(command, &words.by_ref().take(len).collect::<Vec<_>>()));
    }

    fn run(&self, host: &mut dyn Host, id: ClientId, out: &mut Writer) {
        let words = self.words();
        let mut words = words.as_slice();
        let request = |&(command, _, len): &(&'static Command, Flags, usize)| {
            Some(Request { command: Some(command), args: Args::of(command, words.split_off(..len)?) })
        };
        let mut requests: Vec<Request> = self.commands.iter().filter_map(request).collect();
        out.array(requests.len());
        for window in requests.chunks_mut(Batch::FULL) {
            let executor = host.as_mut();
            executor.prefetch(executor.clients[id].db, window);
            window.iter().for_each(|request| _ = call_nested(host, id, request, Caller::Transaction, out));
        }
    }
}

impl Client {
    /// EXEC is refused for whatever one of its commands would be.
    pub(super) fn transaction_flags(&self) -> Flags {
        let (any, all) =
            (Flags::WRITE | Flags::DENYOOM | Flags::MAY_REPLICATE, Flags::LOADING | Flags::STALE);
        let queued = self.transaction.iter().flat_map(|transaction| &transaction.commands);
        queued.fold(all | Flags::UNQUEUED, |flags, &(_, next, _)| (flags | (next & any)) - (all - next))
    }
}
