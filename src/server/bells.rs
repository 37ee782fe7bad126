//! Wakers that say who rang, so that one task can serve every socket.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Wake, Waker};

use tokio::signal::unix::SignalKind;

use crate::executor::ClientId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Connection(ClientId),
    Listeners,
    /// Another thread has news.
    Thread,
    Signal(SignalKind),
}

#[derive(Default)]
struct Rings {
    tokens: Vec<Token>,
    sleeper: Option<Waker>,
}

#[derive(Clone, Default)]
pub struct Bells(Arc<Mutex<Rings>>);

struct Bell(Bells, Token);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.ring(self.1);
    }
}

impl Bells {
    pub fn waker(&self, token: Token) -> Waker {
        Arc::new(Bell(self.clone(), token)).into()
    }

    pub fn ring(&self, token: Token) {
        let mut rings = self.lock();
        rings.tokens.push(token);
        if let Some(sleeper) = rings.sleeper.take() {
            sleeper.wake();
        }
    }

    pub fn have_rung(&self) -> bool {
        !self.lock().tokens.is_empty()
    }

    pub async fn rung(&self) {
        std::future::poll_fn(|cx| {
            let mut rings = self.lock();
            if !rings.tokens.is_empty() {
                return Poll::Ready(());
            }
            rings.sleeper = Some(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Swaps what has rung for an empty vector.
    pub fn take(&self, tokens: &mut Vec<Token>) {
        std::mem::swap(tokens, &mut self.lock().tokens);
    }

    fn lock(&self) -> MutexGuard<'_, Rings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
