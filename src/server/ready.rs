//! The ready queue, and wakers that say who is ready, so that one task can serve every socket.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Wake, Waker};

use crate::cluster::LinkId;
use crate::executor::ClientId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Connection(ClientId),
    /// The I/O thread with this index has posted its news.
    News(usize),
    Listeners,
    Link(LinkId),
    BusListeners,
    /// Another thread has finished something.
    Thread,
    Signals,
}

#[derive(Default)]
struct Inner {
    tokens: Vec<Token>,
    sleeper: Option<Waker>,
}

#[derive(Clone, Default)]
pub struct ReadyQueue(Arc<Mutex<Inner>>);

struct TokenWaker(ReadyQueue, Token);

impl Wake for TokenWaker {
    fn wake(self: Arc<Self>) {
        self.0.push(self.1);
    }
}

impl ReadyQueue {
    pub fn waker(&self, token: Token) -> Waker {
        Arc::new(TokenWaker(self.clone(), token)).into()
    }

    pub fn push(&self, token: Token) {
        let mut inner = self.lock();
        inner.tokens.push(token);
        let sleeper = inner.sleeper.take();
        drop(inner);
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lock().tokens.is_empty()
    }

    pub async fn wait(&self) {
        std::future::poll_fn(|cx| {
            let mut inner = self.lock();
            if !inner.tokens.is_empty() {
                return Poll::Ready(());
            }
            inner.sleeper = Some(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Swaps what is ready for an empty vector.
    pub fn take(&self, tokens: &mut Vec<Token>) {
        std::mem::swap(tokens, &mut self.lock().tokens);
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
