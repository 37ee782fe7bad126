//! What the executor and an I/O thread hand each other. It goes in batches, whose buffers are used again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use crate::executor::{Arrivals, ClientId};
use crate::memory::recycle;
use crate::server::transport::Detached;

pub trait Mail: Default {
    fn is_empty(&self) -> bool;

    /// Leaves `other` empty.
    fn append(&mut self, other: &mut Self);
}

/// From the executor.
#[derive(Default)]
pub struct Orders {
    pub list: Vec<(ClientId, Order)>,
    /// The bytes of each `Order::Send`, one after another.
    pub output: Vec<u8>,
    pub is_last: bool,
}

pub enum Order {
    Adopt(Box<Detached>),
    /// A thread reads a connection once, and then waits for `may_read`.
    Send {
        len: u32,
        may_read: bool,
        wants_receipt: bool,
    },
    /// Give the connection back, once its output is sent.
    Return,
    Close,
}

/// From a thread. The events come after the arrivals.
#[derive(Default)]
pub struct News {
    pub arrivals: Arrivals,
    pub events: Vec<(ClientId, Event)>,
}

pub enum Event {
    /// The socket has taken so many bytes since the last receipt.
    Receipt(usize),
    Returned(Box<Detached>),
    /// Nothing more can be sent.
    Failed,
}

impl Orders {
    pub fn clear(&mut self) {
        self.list.clear();
        recycle(&mut self.output);
    }
}

impl Mail for Orders {
    fn is_empty(&self) -> bool {
        self.list.is_empty() && !self.is_last
    }

    fn append(&mut self, other: &mut Self) {
        self.list.append(&mut other.list);
        self.output.append(&mut other.output);
        self.is_last |= std::mem::take(&mut other.is_last);
    }
}

impl Mail for News {
    fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.events.is_empty()
    }

    fn append(&mut self, other: &mut Self) {
        self.arrivals.append(&mut other.arrivals);
        self.events.append(&mut other.events);
    }
}

/// Clones are the same mailbox.
pub struct Mailbox<T> {
    mail: Arc<Mutex<T>>,
    reader: Waker,
}

impl<T: Mail> Mailbox<T> {
    pub fn new(reader: Waker) -> Self {
        Self { mail: Arc::default(), reader }
    }

    /// Leaves `batch` empty. Only the first batch wakes the reader, which then takes all that there is.
    #[inline]
    pub fn post(&self, batch: &mut T) {
        if batch.is_empty() {
            return;
        }
        let mut mail = self.lock();
        if !mail.is_empty() {
            return mail.append(batch);
        }
        std::mem::swap(&mut *mail, batch);
        drop(mail);
        self.reader.wake_by_ref();
    }

    /// Swaps the mail for an empty batch.
    pub fn take(&self, empty: &mut T) {
        std::mem::swap(&mut *self.lock(), empty);
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self { mail: self.mail.clone(), reader: self.reader.clone() }
    }
}
