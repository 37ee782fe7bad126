//! A primary that has lost its data in a restart lets a replica take over, rather than have it copy the loss.
//!
//! It says on the bus that it has failed, and votes for the replica. Redis's nodes take both at their word.

use tracing::{info, warn};

use super::Cluster;
use super::health::START_DELAY_TICKS;
use super::member::{Flags, Member};
use super::message::{Body, Header};

/// It is said again and again, for nodes that were out of reach, or have since taken an answer for a recovery.
const TICKS_A_FAIL: u64 = 5;

impl Cluster {
    /// Follows a start that has found no data, nor a log that says why.
    pub fn note_empty_start(&mut self) {
        self.is_abdicating = self.me().is_voter() && self.replicas_of(self.myself).count() > 0;
        if self.is_abdicating {
            self.are_routes_stale = true;
            warn!(
                "This primary has started with no data, so it serves nothing while a replica may have some. If \
                 that does not take over by itself, send it CLUSTER FAILOVER TAKEOVER"
            );
        }
    }

    /// Whether a replica that synced now could lose its data. A node that is alone and has no slots may have lost its
    /// `nodes.conf` too.
    pub fn withholds_data(&self) -> bool {
        self.is_abdicating || (self.members.len() == 1 && !self.me().is_voter())
    }

    pub(super) fn advance_abdication(&mut self) {
        if !self.is_abdicating {
            return;
        }
        let replicas =
            || self.replicas_of(self.myself).filter(|it| !it.is(Flags::FAILING | Flags::NO_FAILOVER));
        // A replica that is loading answers pings with no offset yet, but opens no link of its own.
        let is_unheard =
            |replica: &Member| replica.address.ip.is_some() && !self.links.has_inbound(replica.id);
        let has_heir = replicas().any(|replica| replica.offset > self.progress.offset);
        let is_unsure = self.ticks <= START_DELAY_TICKS || replicas().any(is_unheard);
        if !self.me().is_voter() {
            self.is_abdicating = false;
        } else if !has_heir && !is_unsure {
            info!("No replica can take over, so this primary goes on with no data");
            self.is_abdicating = false;
        } else if has_heir && self.ticks.is_multiple_of(TICKS_A_FAIL) {
            self.broadcast(Body::Fail(self.myself));
        }
        self.are_routes_stale |= !self.is_abdicating;
    }

    /// However old this replica's data is, its primary has less.
    pub(super) fn note_abdication(&mut self, header: &Header) {
        if self.me().primary == Some(header.sender) && self.progress.offset > header.offset {
            self.progress.in_touch_ms = Some(self.now_ms());
        }
    }
}
