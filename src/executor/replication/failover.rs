//! FAILOVER: pausing writes until a replica has caught up, and then changing places with it.

use tracing::warn;

use crate::config::Primary;
use crate::executor::Executor;
use crate::resp::CommandError;

pub struct Failover {
    /// Without one, the first replica to catch up takes over.
    pub target: Option<Primary>,
    pub deadline_ms: Option<i64>,
    /// Go on at the deadline even if the target has not caught up.
    pub is_forced: bool,
}

impl Executor {
    pub fn is_failing_over(&self) -> bool {
        self.replication.failover.is_some()
    }

    pub fn start_failover(&mut self, failover: Failover) -> Result<(), CommandError> {
        let is_target = |&(id, replica): &_| {
            failover
                .target
                .as_ref()
                .is_none_or(|it| (it.host.clone(), it.port) == self.address_of(id, replica))
        };
        let refusals = [
            (self.is_failing_over(), "FAILOVER already in progress."),
            (self.replication.is_replica(), "FAILOVER is not valid when server is a replica."),
            (self.replication.replicas.is_empty(), "FAILOVER requires connected replicas."),
            (
                failover.is_forced && (failover.target.is_none() || failover.deadline_ms.is_none()),
                "FAILOVER with force option requires both a timeout and target HOST and IP.",
            ),
            (!self.replicas().any(|it| is_target(&it)), "FAILOVER target HOST and PORT is not a replica."),
            (
                failover.target.is_some() && !self.online_replicas().any(|it| is_target(&it)),
                "FAILOVER target replica is not online.",
            ),
        ];
        if let Some((_, refusal)) = refusals.into_iter().find(|&(holds, _)| holds) {
            return Err(CommandError::Err(refusal));
        }
        self.replication.failover = Some(failover);
        Ok(())
    }

    pub fn abort_failover(&mut self, why: &str) {
        if self.is_failing_over() {
            warn!("The failover is called off: {why}");
            self.promote();
            self.finish_failover();
        }
    }

    pub(super) fn finish_failover(&mut self) {
        self.replication.failover = None;
    }

    /// A replica takes over at the word of its own primary.
    pub fn take_over(&mut self, history_id: &[u8]) -> Result<(), CommandError> {
        if !self.replication.is_replica() {
            return Err(CommandError::Err("PSYNC FAILOVER can't be sent to a master."));
        }
        if !history_id.eq_ignore_ascii_case(self.replication.history.id.as_bytes()) {
            return Err(CommandError::Err("PSYNC FAILOVER replid must match my replid."));
        }
        self.promote();
        Ok(())
    }

    #[inline]
    pub(super) fn advance_failover(&mut self) {
        if !self.is_failing_over() || self.replication.is_replica() {
            return;
        }
        self.commit();
        let Some(Failover { target, deadline_ms, is_forced }) = &self.replication.failover else { return };
        let caught_up =
            self.online_replicas().filter(|(_, it)| it.acked_offset == self.replication.history.offset);
        let mut addresses =
            caught_up.map(|(id, it)| self.address_of(id, it)).map(|(host, port)| Primary { host, port });
        let is_late = deadline_ms.is_some_and(|deadline_ms| deadline_ms <= self.time.monotonic_ms());
        let heir = addresses.find(|address| target.as_ref().is_none_or(|target| target == address));
        drop(addresses);
        match heir.or_else(|| target.clone().filter(|_| is_late && *is_forced)) {
            Some(heir) => self.follow(heir),
            None if is_late => self.abort_failover("no replica caught up in time"),
            None => {}
        }
    }
}
