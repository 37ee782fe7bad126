//! Joins the cluster to the other parts: its file to the disk, its routes to the executor, the node's role to
//! replication, and its migrations to the data.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::StdRng;
use tracing::error;

use super::commit::dataset;
use super::{Node, Output};
use crate::cluster::{self, Action, Cluster, Position, Progress, Sender, Surroundings};
use crate::command::{Answer, Args};
use crate::config::{AppendFsync, Config, Files, Primary};
use crate::executor::{Call, NO_CLUSTER, Origin, Peer, Published, replay};
use crate::keyspace::Dialect;
use crate::memory;
use crate::replication::Framing;
use crate::resp::Reply;
use crate::time::Time;

pub(super) struct Membership {
    pub cluster: Cluster,
    /// What replication has been told: whether the node is a replica, and where its primary is.
    role: (bool, Option<Primary>),
    stage: Stage,
    /// Messages for other nodes, each with the offset that replicas first have to confirm, and when it was published.
    held: VecDeque<(Option<u64>, i64, Published)>,
    /// The journal's records, on their way to a migration.
    pub records: Vec<u8>,
}

#[derive(PartialEq)]
enum Stage {
    /// No one is followed until the data is loaded.
    Loading,
    Running,
    /// Nothing more may be sent.
    Failed,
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
        let path = nodes_file(config);
        let saved = match files.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            outcome => outcome.map_err(|error| error.to_string()),
        };
        let cluster = saved
            .and_then(|saved| Cluster::new(config.clone(), time.clone(), StdRng::from_rng(rng), &saved))
            .map_err(|cause| format!("cannot use {}: {cause}", path.display()))?;
        let (role, held, records) = Default::default();
        Ok(Some(Box::new(Self { cluster, role, stage: Stage::Loading, held, records })))
    }

    fn save(&mut self, files: &dyn Files, config: &Config) -> Result<(), String> {
        let Some(text) = self.cluster.take_unsaved() else { return Ok(()) };
        let path = nodes_file(config);
        files
            .replace(&path, text.as_bytes())
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

impl Node {
    #[inline]
    pub fn cluster(&mut self) -> Option<&mut Cluster> {
        self.membership.as_mut().map(|membership| &mut membership.cluster)
    }

    /// Follows the load at the start.
    pub(super) fn join_cluster(&mut self, has_data: bool) -> Result<(), String> {
        let Some(membership) = &mut self.membership else { return Ok(()) };
        membership.cluster.account_for(&self.executor.keyspace().databases()[0]);
        if !has_data && !self.durability.has_used_aof() {
            membership.cluster.note_empty_start();
        }
        membership.stage = Stage::Running;
        membership.save(&*self.files, &self.config)?;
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
        let (progress, was_flushed) = (self.progress(), self.executor.take_flushed());
        let client = &self.executor.clients()[call.id];
        let sender = match client.origin() {
            Origin::User if client.is_node() => Sender::Node,
            Origin::User => Sender::User,
            Origin::Primary | Origin::Log => Sender::Primary,
        };
        let Some(Membership { cluster, .. }) = self.membership.as_deref_mut() else {
            // A node tells its replicas of its migrations, whether or not they are in the cluster.
            return if let Sender::Primary = sender { Ok(reply.ok()) } else { Err(NO_CLUSTER) };
        };
        note(cluster, progress, was_flushed);
        let (keys, is_tls) = (&self.executor.keyspace().databases()[0], client.peer().is_tls(&self.config));
        let costs = &self.executor.stats().slot_costs;
        let answer =
            handler(cluster, cluster::Context { keys, costs, is_tls, client: call.id, sender }, args, reply);
        if self.executor.interruption().is_none() {
            self.obey_cluster();
        }
        answer
    }

    /// Follows a commit, so that the offset which the other nodes are told has every write.
    #[inline(never)]
    pub(super) fn advance_cluster(&mut self) {
        let (published, was_flushed) = (self.executor.take_published(), self.executor.take_flushed());
        let Some(membership) = &mut self.membership else { return };
        let (offset, now_ms) = (self.replication.unconfirmed_offset(), self.time.monotonic_ms());
        membership.held.extend(published.into_iter().map(|message| (offset, now_ms, message)));
        if membership.cluster.is_idle() && membership.held.is_empty() && !was_flushed {
            return;
        }
        let (progress, is_paused) = (self.progress(), self.is_paused_by_others());
        self.release_published();
        let Some(cluster) = self.cluster() else { return };
        note(cluster, progress, was_flushed);
        cluster.advance();
        cluster.review_migration(is_paused);
        self.obey_cluster();
        self.align_parts();
        self.apply_imported();
        self.trim();
        self.commit();
        self.report_changes();
        self.advance_migration();
        self.obey_cluster();
        self.align_parts();
        for action in self.cluster().map(Cluster::take_actions).unwrap_or_default() {
            match action {
                Action::Disconnect(id, closing) => self.executor.clients_mut().close(id, closing),
                // A replica's keys are its primary's to remove.
                Action::RemoveAllKeys if self.replication.is_replica() => {}
                Action::RemoveAllKeys => self.executor.remove_all_keys(),
            }
        }
        self.commit();
        self.pass_messages();
    }

    /// Within a script or a load. The node's role and routes stay as they are until that ends.
    #[cold]
    pub(super) fn answer_cluster(&mut self) {
        let progress = self.progress();
        let Some(cluster) = self.cluster() else { return };
        cluster.note_progress(progress);
        cluster.read_links();
        self.save_cluster();
        self.pass_messages();
    }

    /// Hands on what other nodes have published, and what they are to be sent.
    fn pass_messages(&mut self) {
        if let Some(membership) = self.membership.as_mut().filter(|it| it.stage != Stage::Failed) {
            membership.cluster.take_published().iter().for_each(|it| self.executor.deliver_published(it));
            self.outputs.extend(membership.cluster.take_orders().map(Output::Bus));
        }
    }

    /// A message may tell of a write, so it waits for `min-replicas-to-ack` as a reply does, and no longer.
    fn release_published(&mut self) {
        let Some(Membership { cluster, held, .. }) = self.membership.as_deref_mut() else { return };
        let (confirmed, max_lag) = (self.replication.confirmed_offset(), self.config.min_replicas_max_lag);
        let is_lost =
            |ms| self.replication.is_replica() || (max_lag > 0 && self.time.seconds_since(ms) > max_lag);
        while let Some((offset, ms, message)) =
            held.pop_front_if(|(offset, ms, _)| *offset <= confirmed || is_lost(*ms))
        {
            if offset.is_none() || !is_lost(ms) {
                cluster.publish(message);
            }
        }
    }

    fn is_paused_by_others(&self) -> bool {
        self.executor.is_paused_by_client() || self.lifecycle.is_stopping()
    }

    /// Its client lasts for one slice, and so takes none of the `maxclients` places.
    fn apply_imported(&mut self) {
        let Some(Membership { cluster, .. }) = self.membership.as_deref_mut() else { return };
        let commands = cluster.take_imported(self.executor.names());
        if !commands.is_empty() {
            let id = self.executor.add_client(Peer::default(), Origin::Log, 0);
            if let Err((_, error)) = replay(self, id, &commands) {
                self.cluster().into_iter().for_each(|cluster| cluster.note_import_failed(&error));
            }
            self.disconnect(id);
        }
    }

    fn trim(&mut self) {
        let Some(Membership { cluster, .. }) = self.membership.as_deref_mut() else { return };
        cluster.review_inherited(&self.executor.keyspace().databases()[0], self.replication.is_link_down());
        if let Some(slots) = cluster.due_trim() {
            let before = self.executor.keyspace().databases()[0].count_in(slots);
            let left = self.executor.trim(slots);
            cluster.note_trimmed(before, left);
        }
    }

    /// Follows a commit.
    fn advance_migration(&mut self) {
        let is_paused = self.is_paused_by_others();
        let Self { executor, durability, replication, config, membership: Some(membership), .. } = self
        else {
            return;
        };
        let Membership { cluster, records, .. } = &mut **membership;
        cluster.feed(&std::mem::take(records), executor.names());
        if let Some((slots, dialect)) = cluster.due_snapshot() {
            let (data, started_ns) = (dataset(executor.data().0, replication), self.time.read_ns());
            let (snapshot, framing) =
                (data.snapshot(config, self.time.unix_ms()), Framing::Slots(slots.clone(), dialect));
            cluster.take_pipe(self.platform.pipe_snapshot(&snapshot, framing));
            durability.count_fork(self.time.since(started_ns));
        }
        let is_synced = durability.is_logging() && config.appendfsync != AppendFsync::No;
        let synced = if is_synced { durability.synced_bytes().unwrap_or(0) } else { u64::MAX };
        let no_room =
            (memory::spare_bytes() == 0).then(|| "the memory limit leaves no room for the slots".into());
        let dialect = replication.replica_dialect().unwrap_or(Dialect::Zest);
        cluster.advance_migration(Surroundings {
            is_paused,
            obstacle: no_room.or(executor.check_writable().err().map(|error| error.to_string())),
            dialect,
            written: Position { log: durability.appended_bytes(), stream: replication.offset() },
            kept: Position { log: synced, stream: replication.least_acked_offset() },
            unconfirmed: replication.unconfirmed_offset(),
            confirmed: replication.confirmed_offset(),
            clients: executor.clients_mut(),
        });
        // A failover needs the offset to stand still, and Valkey lacks the command.
        let may_tell = !executor.is_paused() && dialect >= Dialect::Redis;
        if let Some(task) = cluster.take_news_for_replicas().filter(|_| may_tell) {
            replication.send_command(
                "CLUSTER",
                &["SYNCSLOTS", "CONF", "ASM-TASK", &task],
                executor.clients_mut(),
            );
        }
    }

    fn progress(&self) -> Progress {
        let in_touch_ms = self.replication.in_touch_ms(self.executor.clients());
        Progress {
            offset: self.replication.offset(),
            in_touch_ms,
            is_busy: self.executor.interruption().is_some(),
        }
    }

    /// A node that cannot store its votes and epochs may not go on, as it could go back on them after a restart.
    fn save_cluster(&mut self) {
        if let Some(membership) = self.membership.as_mut().filter(|it| it.stage != Stage::Failed)
            && let Err(cause) = membership.save(&*self.files, &self.config)
        {
            error!("Stopping: {cause}");
            membership.stage = Stage::Failed;
            self.fail();
        }
    }

    fn obey_cluster(&mut self) {
        self.save_cluster();
        let Some(membership) = self.membership.as_mut().filter(|it| it.stage == Stage::Running) else {
            return;
        };
        if let Some(routes) = membership.cluster.take_routes() {
            self.executor.set_routes(routes);
        }
        self.replication.withhold_data(membership.cluster.withholds_data());
        let role = (membership.cluster.is_replica(), membership.cluster.primary_address());
        if role != membership.role {
            membership.role.clone_from(&role);
            let clients = self.executor.clients_mut();
            match role {
                (true, None) => self.replication.halt("the primary's address is no longer known", clients),
                (_, primary) => self.replication.set_primary(primary, clients),
            }
        }
    }
}

fn nodes_file(config: &Config) -> PathBuf {
    config.dir.join(&config.cluster_config_file)
}

fn note(cluster: &mut Cluster, progress: Progress, was_flushed: bool) {
    cluster.note_progress(progress);
    if was_flushed {
        cluster.cancel_migration("a flush of the data");
    }
}
