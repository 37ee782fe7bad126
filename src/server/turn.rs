//! One turn: read, execute, log, send.

use bumpalo::Bump;
use tokio::signal::unix::SignalKind;

use super::bells::Token;
use super::network::Server;
use crate::executor::{ClientId, Executor, Origin};
use crate::resp::{Batch, Parser};

/// Longer input is a pipeline, which overlaps its own cache misses.
const LONE_REQUEST_BYTES: usize = 256;

/// Space that every turn uses, kept so that none has to allocate it.
#[derive(Default)]
pub(super) struct Scratch {
    read: Vec<u8>,
    words: Bump,
    tokens: Vec<Token>,
    ids: Vec<ClientId>,
}

impl Server {
    pub(super) fn turn(&self, executor: &mut Executor) {
        let mut scratch = self.scratch.take();
        executor.time.synchronize();
        let began_ns = executor.time.monotonic_ns();
        self.bells.take(&mut scratch.tokens);
        if self.accept_again_ms.get().is_some_and(|again_ms| again_ms <= executor.time.monotonic_ms()) {
            self.accept_again_ms.set(None);
            scratch.tokens.push(Token::Listeners);
        }
        let mut has_callers = false;
        for token in scratch.tokens.drain(..) {
            match token {
                Token::Connection(id) => scratch.ids.push(id),
                Token::Listeners => has_callers = true,
                Token::Thread => self.hear_from_primary(executor),
                Token::Signal(kind) => executor.shut_down_on_signal(kind == SignalKind::interrupt()),
            }
        }
        self.read_and_execute(executor, &mut scratch);
        executor.keep_house(began_ns);
        self.commit_and_send(executor, &mut scratch.ids);
        // Last, so that the places of those who have just left are free.
        if has_callers {
            self.accept(executor);
        }
        self.scratch.set(scratch);
    }

    /// A turn from within a script or a load. tokio is not running, so every socket is tried.
    pub(super) fn interim_turn(&self, executor: &mut Executor) {
        let mut scratch = self.scratch.take();
        executor.time.synchronize();
        self.accept(executor);
        scratch.ids.extend(self.connections.borrow().iter().flatten().map(|connection| connection.id));
        self.read_and_execute(executor, &mut scratch);
        self.commit_and_send(executor, &mut scratch.ids);
        self.scratch.set(scratch);
    }

    fn read_and_execute(&self, executor: &mut Executor, scratch: &mut Scratch) {
        let turn = self.turns.get() + 1;
        self.turns.set(turn);

        scratch.ids.retain(|&id| {
            let mut connections = self.connections.borrow_mut();
            let connection = connections.get_mut(id.slot).and_then(Option::as_mut);
            connection.filter(|it| it.id == id && it.turn != turn).is_some_and(|connection| {
                connection.turn = turn;
                connection.receive(executor, &mut scratch.read);
                true
            })
        });
        for group in scratch.ids.chunks(Batch::FULL) {
            if group.len() > 1 {
                self.prefetch_across(group, executor, &scratch.words);
            }
            for mut connection in group.iter().filter_map(|&id| self.take_out(id)) {
                connection.serve(executor, &mut scratch.words, &mut scratch.read);
                self.put_back(connection);
            }
        }
        scratch.ids.clear();
    }

    /// Overlaps the cache misses of clients that each sent one request, for the database of the first.
    fn prefetch_across(&self, group: &[ClientId], executor: &Executor, scratch: &Bump) {
        let (connections, mut db) = (self.connections.borrow(), None);
        let (mut words, mut spans) = (Vec::with_capacity(4 * group.len()), Vec::with_capacity(group.len()));
        for connection in group.iter().filter_map(|id| connections[id.slot].as_ref()) {
            let (input, start) = (connection.unparsed(), words.len());
            if input.len() <= LONE_REQUEST_BYTES
                && executor.clients[connection.id].db == *db.get_or_insert(executor.clients[connection.id].db)
            {
                _ = Parser::default().parse(
                    input,
                    executor.request_limits(connection.id),
                    scratch,
                    &mut words,
                );
                spans.push(start..words.len());
            }
        }
        let mut requests = executor.resolve_all(Origin::User, spans.into_iter().map(|span| &words[span]));
        executor.prefetch(db.unwrap_or(0), &mut requests);
    }

    fn commit_and_send(&self, executor: &mut Executor, ids: &mut Vec<ClientId>) {
        executor.commit();
        executor.clients.take_attention(ids);
        for id in ids.drain(..) {
            let Some(mut connection) = self.take_out(id) else { continue };
            if connection.send(executor).is_err() {
                executor.disconnect(id);
                continue;
            }
            if connection.wants_turn(executor) {
                self.bells.ring(Token::Connection(id));
            }
            self.put_back(connection);
        }
    }
}
