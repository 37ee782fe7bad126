//! An I/O thread. It reads, decrypts and parses for its connections, and sends what it is told to.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::load::{Load, Tally};
use super::mail::{Event, Mail, Mailbox, News, Order, Orders};
use crate::executor::{ClientId, Flow, READ_BYTES};
use crate::memory;
use crate::server::ready::{ReadyQueue, Token};
use crate::server::table::ByClient;
use crate::server::transport::Transport;

pub struct Worker {
    ready: ReadyQueue,
    inbox: Mailbox<Orders>,
    outbox: Mailbox<News>,
    load: Arc<Load>,
    connections: ByClient<Connection>,
    news: News,
    tally: Tally,
    scratch: Vec<u8>,
}

struct Connection {
    transport: Transport,
    /// What the socket had no room for.
    unsent: VecDeque<u8>,
    /// What it has taken since the last receipt.
    sent_bytes: usize,
    is_readable: bool,
    may_read: bool,
    owes_receipt: bool,
    is_leaving: bool,
}

impl Worker {
    pub fn new(ready: ReadyQueue, inbox: Mailbox<Orders>, outbox: Mailbox<News>, load: Arc<Load>) -> Self {
        let (connections, news, tally, scratch) = Default::default();
        Self { ready, inbox, outbox, load, connections, news, tally, scratch }
    }

    /// Sleeps whenever there is nothing to do.
    pub async fn run(mut self) {
        memory::count_locally();
        let (mut tokens, mut orders) = (Vec::new(), Orders::default());
        while !orders.is_last {
            if self.ready.is_empty() {
                self.ready.wait().await
            } else {
                tokio::task::yield_now().await
            }
            let started = Instant::now();
            self.ready.take(&mut tokens);
            for token in tokens.drain(..) {
                if let Token::Connection(id) = token {
                    self.connections.get_mut(id).into_iter().for_each(|it| it.is_readable = true);
                    self.serve(id, &[]);
                }
            }
            self.outbox.post(&mut self.news);
            self.inbox.take(&mut orders);
            if !orders.is_empty() {
                self.obey(&mut orders);
                orders.clear();
            }
            self.outbox.post(&mut self.news);
            self.load.add(&mut self.tally, started.elapsed());
            memory::share_count();
        }
    }

    fn obey(&mut self, orders: &mut Orders) {
        let mut rest = &orders.output[..];
        for (id, order) in orders.list.drain(..) {
            let (connection, mut output) = (self.connections.get_mut(id), &[][..]);
            if let Order::Send { len, .. } = order {
                (output, rest) = rest.split_at(len as usize);
            }
            match (order, connection) {
                (Order::Adopt(detached), _) => match detached.attach(self.ready.waker(Token::Connection(id)))
                {
                    Ok(transport) => self.connections.insert(id, Connection::new(transport)),
                    Err(_) => self.news.events.push((id, Event::Failed)),
                },
                (Order::Send { may_read, wants_receipt, .. }, Some(connection)) => {
                    connection.may_read = may_read;
                    connection.owes_receipt |= wants_receipt;
                }
                (Order::Return, Some(connection)) => connection.is_leaving = true,
                (Order::Close, _) | (_, None) => _ = self.connections.remove(id),
            }
            self.serve(id, output);
        }
    }

    /// Sends `output`, and does whatever else the connection is ready for.
    fn serve(&mut self, id: ClientId, output: &[u8]) {
        let Some(connection) = self.connections.get_mut(id) else { return };
        if connection.is_readable && connection.may_read {
            let mut flow = Flow::Ended;
            connection.may_read = !self.news.arrivals.read(id, |input| {
                flow = connection.transport.receive(input, READ_BYTES, &mut self.scratch);
                flow
            });
            connection.is_readable = flow == Flow::More;
            if connection.is_readable && connection.may_read {
                self.ready.push(Token::Connection(id));
            }
            self.tally.reads += 1;
        }
        self.tally.writes += u64::from(!output.is_empty() || !connection.unsent.is_empty());
        let event = match connection.send(output) {
            Err(_) => self.connections.remove(id).map(|_| Event::Failed),
            Ok(()) if !connection.unsent.is_empty() || connection.transport.is_pending() => None,
            Ok(()) if connection.is_leaving => {
                self.connections.remove(id).map(|it| Event::Returned(it.transport.detach()))
            }
            Ok(()) => std::mem::take(&mut connection.owes_receipt)
                .then(|| Event::Receipt(std::mem::take(&mut connection.sent_bytes))),
        };
        self.news.events.extend(event.map(|event| (id, event)));
        if self.news.arrivals.is_ample() {
            self.outbox.post(&mut self.news);
        }
    }
}

impl Connection {
    fn new(transport: Transport) -> Self {
        let (unsent, sent_bytes, may_read, owes_receipt, is_leaving) = Default::default();
        Self { transport, unsent, sent_bytes, is_readable: true, may_read, owes_receipt, is_leaving }
    }

    fn send(&mut self, output: &[u8]) -> io::Result<()> {
        if self.unsent.is_empty() {
            let sent = self.transport.send(output)?;
            self.unsent.extend(&output[sent..]);
            self.sent_bytes += sent;
            return Ok(());
        }
        self.unsent.extend(output);
        let sent = self.transport.send(self.unsent.make_contiguous())?;
        self.unsent.drain(..sent);
        self.sent_bytes += sent;
        if self.unsent.is_empty() {
            self.unsent = VecDeque::new();
        }
        Ok(())
    }
}
