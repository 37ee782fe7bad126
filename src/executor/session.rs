//! The executor as a server command sees it: with one client in front.

use std::ops::{Deref, DerefMut};

use super::client::Client;
use super::clients::ClientId;
use super::{Caller, Executor};
use crate::keyspace::WriteCtx;

pub struct Session<'a> {
    pub executor: &'a mut Executor,
    pub id: ClientId,
    pub caller: Caller,
}

impl Session<'_> {
    #[inline]
    pub fn client(&self) -> &Client {
        &self.executor.clients[self.id]
    }

    #[inline]
    pub fn client_mut(&mut self) -> &mut Client {
        &mut self.executor.clients[self.id]
    }

    pub fn writer(&mut self) -> WriteCtx<'_> {
        WriteCtx(self.executor.context(self.id, true))
    }
}

impl Deref for Session<'_> {
    type Target = Executor;

    #[inline]
    fn deref(&self) -> &Executor {
        self.executor
    }
}

impl DerefMut for Session<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Executor {
        self.executor
    }
}
