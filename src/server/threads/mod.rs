//! The I/O threads, as the executor sees them.
//!
//! ```text
//!   an I/O thread                                      the executor
//!   read, decrypt, parse ──── news: arrivals ───────▶  run, commit
//!   encrypt, send        ◀─── orders: output ────────  only then
//! ```
//! A connection starts on the executor's thread, moves to another when it is read while the threads are in use,
//! and comes back when it is served while they are not. The node still owns its input and output, and their
//! limits. A thread holds at most one read and one window of output, as a larger socket buffer would.

mod load;
mod mail;
mod worker;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use load::{Gauge, Load, Tally};
pub use mail::{Event, News};
use mail::{Mailbox, Order, Orders};
use worker::Worker;

use super::process;
use super::ready::{ReadyQueue, Token};
use super::transport::Transport;
use crate::command::Report;
use crate::config::{Config, IoThreads};
use crate::executor::{ClientId, IoThread};
use crate::node::Node;

/// How much output a thread may have that its socket has not taken.
const WINDOW_BYTES: usize = 256 << 10;
/// More could not be kept busy by one executor.
const MOST_AUTOMATIC_THREADS: usize = 8;
const STACK_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Threads {
    all: Vec<Thread>,
    /// Whether connections move to them.
    is_active: bool,
    gauge: Gauge,
    /// The executor's own.
    load: Load,
    pub tally: Tally,
}

struct Thread {
    orders: Orders,
    outbox: Mailbox<Orders>,
    inbox: Mailbox<News>,
    load: Arc<Load>,
    clients: usize,
    handle: JoinHandle<()>,
}

/// A connection that a thread has.
pub struct Remote {
    thread: usize,
    /// Output for which no receipt has come.
    in_flight_bytes: usize,
    is_recalled: bool,
}

/// How many threads serve clients, the executor's among them. Left to itself, it spares a core for the kernel's
/// share of the network, for forks and for the disk.
pub fn count(config: &Config) -> usize {
    match config.io_threads {
        IoThreads::Exactly(count) => count,
        IoThreads::Auto => thread::available_parallelism()
            .map_or(1, |cores| (cores.get() - 1).clamp(1, MOST_AUTOMATIC_THREADS)),
    }
}

impl Threads {
    pub fn start(config: &Config, executor: &ReadyQueue) -> io::Result<Self> {
        let all =
            (1..count(config)).map(|number| Thread::start(number, executor)).collect::<io::Result<_>>()?;
        let mut threads = Self { all, ..Self::default() };
        threads.review(config, 0);
        Ok(threads)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Ends a turn of the executor's that began at `started_ns`.
    #[inline]
    pub fn end_turn(&mut self, started_ns: u64, node: &Node) {
        self.load.add(&mut self.tally, node.time().since(started_ns));
        self.review(node.config(), node.time().monotonic_ms());
    }

    #[inline]
    fn review(&mut self, config: &Config, now_ms: i64) {
        if !self.all.is_empty() {
            self.gauge.advance(now_ms, process::used_cpu_seconds);
            self.is_active = self.gauge.is_high
                || (config.io_threads != IoThreads::Auto && config.io_threads_always_active);
        }
    }

    #[inline]
    pub fn note_served(&mut self, id: ClientId) {
        self.gauge.note_served(id);
    }

    /// Gives a connection to the thread that has the fewest.
    pub fn adopt(&mut self, id: ClientId, transport: Transport, node: &mut Node) -> Remote {
        let fewest = self.all.iter_mut().enumerate().min_by_key(|(_, thread)| thread.clients);
        let (index, thread) = fewest.expect("no threads are active unless there are some");
        node.note_moved(id, Some(IoThread { number: index + 1, has_hung_up: Box::new(transport.probe()) }));
        thread.orders.list.push((id, Order::Adopt(transport.detach())));
        thread.clients += 1;
        Remote { thread: index, in_flight_bytes: 0, is_recalled: false }
    }

    /// Passes on as much output as the window takes. Returns whether the connection is over.
    #[inline]
    pub fn send(&mut self, id: ClientId, remote: &mut Remote, node: &mut Node) -> bool {
        let (orders, unsent) = (&mut self.all[remote.thread].orders, node.unsent(id));
        let len =
            if remote.is_recalled { 0 } else { unsent.len().min(WINDOW_BYTES - remote.in_flight_bytes) };
        if len > 0 {
            orders.output.extend_from_slice(&unsent[..len]);
            remote.in_flight_bytes += len;
            node.note_sent(id, len);
        }
        let is_closing = node.is_closing(id);
        let wants_receipt = remote.in_flight_bytes > if is_closing { 0 } else { WINDOW_BYTES / 2 };
        orders
            .list
            .push((id, Order::Send { len: len as u32, may_read: node.wants_input(id), wants_receipt }));
        if !self.is_active && !std::mem::replace(&mut remote.is_recalled, true) {
            orders.list.push((id, Order::Return));
        }
        is_closing && remote.in_flight_bytes == 0 && node.unsent(id).is_empty()
    }

    /// Forgets a connection that has been closed or given back.
    pub fn release(&mut self, id: ClientId, remote: &Remote) {
        let thread = &mut self.all[remote.thread];
        thread.orders.list.push((id, Order::Close));
        thread.clients -= 1;
    }

    #[inline]
    pub fn post_orders(&mut self) {
        self.all.iter_mut().for_each(|thread| thread.outbox.post(&mut thread.orders));
    }

    pub fn take_news(&self, thread: usize, empty: &mut News) {
        self.all[thread].inbox.take(empty);
    }

    /// Waits until each has sent what its sockets take.
    pub fn stop(&mut self) {
        self.all.iter_mut().for_each(|thread| thread.orders.is_last = true);
        self.post_orders();
        self.all.drain(..).for_each(|thread| _ = thread.handle.join());
    }

    /// `clients` counts those of all threads.
    pub fn report(&self, clients: usize, report: &mut Report) {
        let own = (clients - self.all.iter().map(|thread| thread.clients).sum::<usize>(), &self.load);
        let others = self.all.iter().map(|thread| (thread.clients, &*thread.load));
        for (number, (clients, load)) in [own].into_iter().chain(others).enumerate() {
            report.field(format_args!("io_thread_{number}"), format_args!("clients={clients},{load}"));
        }
    }
}

impl Thread {
    fn start(number: usize, executor: &ReadyQueue) -> io::Result<Self> {
        let (ready, load) = (ReadyQueue::default(), Arc::<Load>::default());
        let outbox = Mailbox::new(ready.waker(Token::Thread));
        let inbox = Mailbox::new(executor.waker(Token::News(number - 1)));
        let worker = Worker::new(ready, outbox.clone(), inbox.clone(), load.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let builder = thread::Builder::new().name(format!("io-{number}")).stack_size(STACK_BYTES);
        let handle = builder.spawn(move || runtime.block_on(tokio::task::unconstrained(worker.run())))?;
        Ok(Self { orders: Orders::default(), outbox, inbox, load, clients: 0, handle })
    }
}

impl Remote {
    pub fn note_receipt(&mut self, bytes: usize) {
        self.in_flight_bytes -= bytes;
    }
}
