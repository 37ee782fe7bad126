//! Joins the cluster to the other parts: its file to the disk, its routes to the executor, and the node's role to
//! replication.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::{SmallRng, StdRng};
use tracing::error;

use super::{Node, Output};
use crate::cluster::{self, Action, Cluster, Progress};
use crate::command::{Answer, Args};
use crate::config::{Config, Files, Primary};
use crate::executor::{Call, NO_CLUSTER};
use crate::resp::Reply;
use crate::time::Time;

pub(super) struct Membership {
    pub cluster: Cluster,
    path: PathBuf,
    /// The primary that replication has been given.
    primary: Option<Primary>,
    /// Nothing is saved or followed until the folder is locked and the data loaded.
    has_started: bool,
}

impl Membership {
    /// None if the server is not in a cluster.
    pub fn read(
        config: &Rc<Config>,
        time: &Rc<Time>,
        files: &dyn Files,
        rng: &mut StdRng,
    ) -> Result<Option<Box<Self>>, String> {
        if !config.cluster_enabled {
            return Ok(None);
        }
        cluster::check_settings(config)?;
        let path = config.dir.join(&config.cluster_config_file);
        let saved = match files.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            outcome => outcome.map_err(|error| error.to_string()),
        };
        let cluster = saved
            .and_then(|saved| Cluster::new(config.clone(), time.clone(), SmallRng::from_rng(rng), &saved))
            .map_err(|cause| format!("cannot use {}: {cause}", path.display()))?;
        Ok(Some(Box::new(Self { cluster, path, primary: None, has_started: false })))
    }

    fn save(&mut self, files: &dyn Files) -> Result<(), String> {
        let Some(text) = self.cluster.take_unsaved() else { return Ok(()) };
        files
            .replace(&self.path, text.as_bytes())
            .map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }
}

impl Node {
    #[inline]
    pub fn cluster(&mut self) -> Option<&mut Cluster> {
        self.membership.as_mut().map(|membership| &mut membership.cluster)
    }

    /// Follows the load at the start.
    pub(super) fn join_cluster(&mut self) -> Result<(), String> {
        let Some(membership) = &mut self.membership else { return Ok(()) };
        membership.cluster.account_for(&self.executor.keyspace().databases()[0]);
        membership.has_started = true;
        membership.save(&*self.files)?;
        self.obey_cluster();
        Ok(())
    }

    pub(super) fn run_on_cluster(
        &mut self,
        handler: cluster::Handler,
        call: Call,
        args: Args,
        reply: Reply,
    ) -> Answer {
        let progress = self.progress();
        let cluster = &mut self.membership.as_mut().ok_or(NO_CLUSTER)?.cluster;
        let is_tls = self.executor.clients()[call.id].peer().is_tls(&self.config);
        cluster.note_progress(progress);
        let answer = handler(
            cluster,
            cluster::Context { keys: &self.executor.keyspace().databases()[0], is_tls },
            args,
            reply,
        );
        if self.executor.interruption().is_none() {
            self.obey_cluster();
        }
        answer
    }

    /// Follows a commit, so that the offset which the other nodes are told has every write.
    #[inline(never)]
    pub(super) fn advance_cluster(&mut self) {
        let (progress, published) = (self.progress(), self.executor.take_published());
        let Some(cluster) = self.cluster() else { return };
        cluster.note_progress(progress);
        published.into_iter().for_each(|published| cluster.publish(published));
        cluster.advance();
        let actions = cluster.take_actions();
        self.obey_cluster();
        self.align_parts();
        for action in actions {
            match action {
                Action::Deliver(published) => self.executor.deliver_published(&published),
                // A replica's keys are its primary's to remove.
                _ if self.replication.is_replica() => {}
                Action::RemoveKeys(slot) => self.executor.remove_keys_in_slot(slot),
                Action::RemoveAllKeys => self.executor.remove_all_keys(),
            }
        }
        self.commit();
        if let Some(membership) = self.membership.as_mut().filter(|it| it.has_started) {
            self.outputs.extend(membership.cluster.take_orders().map(Output::Bus));
        }
    }

    fn progress(&self) -> Progress {
        let in_touch_ms = self.replication.in_touch_ms(self.executor.clients());
        Progress { offset: self.replication.offset(), in_touch_ms }
    }

    /// A node that cannot store its votes and epochs may not go on, as it could go back on them after a restart.
    fn obey_cluster(&mut self) {
        let Some(membership) = self.membership.as_mut().filter(|it| it.has_started) else { return };
        if let Err(cause) = membership.save(&*self.files) {
            error!("Stopping: {cause}");
            membership.has_started = false;
            return self.fail();
        }
        if let Some(routes) = membership.cluster.take_routes() {
            self.executor.set_routes(routes);
        }
        // A replica whose primary has no address for now keeps to the last one.
        let primary = membership.cluster.primary_address();
        if primary != membership.primary && (primary.is_some() || !membership.cluster.is_replica()) {
            membership.primary.clone_from(&primary);
            self.replication.set_primary(primary, self.executor.clients_mut());
        }
    }
}
