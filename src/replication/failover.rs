//! FAILOVER: pausing writes until a replica has caught up, and then changing places with it.

use tracing::warn;

use super::Replication;
use super::replicas::Replica;
use crate::config::Primary;
use crate::executor::Clients;
use crate::resp::CommandError;

pub(super) struct Failover {
    /// Without one, the first replica to catch up takes over.
    pub target: Option<Primary>,
    pub deadline_ms: Option<i64>,
    /// Go on at the deadline even if the target has not caught up.
    pub is_forced: bool,
}

impl Failover {
    fn is_for(&self, replica: &Replica) -> bool {
        self.target.as_ref().is_none_or(|target| *target == replica.address)
    }
}

impl Replication {
    #[inline]
    pub fn is_failing_over(&self) -> bool {
        self.failover.is_some()
    }

    pub(super) fn start_failover(&mut self, failover: Failover) -> Result<(), CommandError> {
        let refusals = [
            (self.is_failing_over(), "FAILOVER already in progress."),
            (self.is_replica(), "FAILOVER is not valid when server is a replica."),
            (self.replicas.is_empty(), "FAILOVER requires connected replicas."),
            (
                failover.is_forced && (failover.target.is_none() || failover.deadline_ms.is_none()),
                "FAILOVER with force option requires both a timeout and target HOST and IP.",
            ),
            (
                !self.replicas.iter().any(|it| failover.is_for(it)),
                "FAILOVER target HOST and PORT is not a replica.",
            ),
            (
                failover.target.is_some() && !self.online_replicas().any(|it| failover.is_for(it)),
                "FAILOVER target replica is not online.",
            ),
        ];
        if let Some((_, refusal)) = refusals.into_iter().find(|&(holds, _)| holds) {
            return Err(CommandError::Err(refusal));
        }
        self.failover = Some(failover);
        Ok(())
    }

    pub(super) fn abort_failover(&mut self, why: &str, clients: &mut Clients) {
        if self.failover.take().is_some() {
            warn!("The failover is called off: {why}");
            self.promote(clients);
        }
    }

    /// A replica takes over at the word of its own primary.
    pub(super) fn take_over(
        &mut self,
        replication_id: &[u8],
        clients: &mut Clients,
    ) -> Result<(), CommandError> {
        if !self.is_replica() {
            return Err(CommandError::Err("PSYNC FAILOVER can't be sent to a master."));
        }
        if !replication_id.eq_ignore_ascii_case(self.stream.id.as_bytes()) {
            return Err(CommandError::Err("PSYNC FAILOVER replid must match my replid."));
        }
        self.promote(clients);
        Ok(())
    }

    #[inline]
    pub(super) fn advance_failover(&mut self, clients: &mut Clients) {
        let Some(failover) = self.failover.as_ref().filter(|_| !self.is_replica()) else { return };
        let is_late = failover.deadline_ms.is_some_and(|deadline_ms| deadline_ms <= self.time.monotonic_ms());
        let has_caught_up =
            |replica: &&Replica| replica.acked_offset == Some(self.stream.offset) && failover.is_for(replica);
        let heir = self.online_replicas().find(has_caught_up).map(|replica| &replica.address);
        match heir.or(failover.target.as_ref().filter(|_| is_late && failover.is_forced)).cloned() {
            Some(heir) => self.follow(heir, clients),
            None if is_late => self.abort_failover("no replica caught up in time", clients),
            None => {}
        }
    }
}
