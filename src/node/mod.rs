//! One server without its I/O: the executor, durability, replication and the cluster, composed.
//!
//! Whoever runs a node feeds it inputs (`connect`, `receive`, `link_up`, `signal` and the like), has it take a
//! [`Node::step`], and carries out the [`Output`]s. All else that it needs, the clocks, the disk and its
//! randomness included, comes in its [`Environment`], so a seed can replay a whole run.

mod commands;
mod commit;
mod environment;
mod inputs;
mod load;
mod membership;
mod shutdown;
mod step;
mod table;

use std::rc::Rc;

pub use environment::{Connection, Environment, Platform, ProcessMemory};
use rand::rngs::{SmallRng, StdRng};
use rand::{RngExt, SeedableRng};
pub use step::Output;
pub use table::table;

use crate::acl::Acl;
use crate::config::{Config, Files};
use crate::durability::Durability;
use crate::executor::Executor;
use crate::keyspace::Keyspace;
use crate::memory;
use crate::replication::Replication;
use crate::time::Time;

pub struct Node {
    config: Rc<Config>,
    time: Rc<Time>,
    executor: Executor,
    durability: Durability,
    replication: Replication,
    membership: Option<Box<membership::Membership>>,
    platform: Rc<dyn Platform>,
    files: Rc<dyn Files>,
    run: commands::Run,
    migration_targets: commands::MigrationTargets,
    lifecycle: shutdown::Lifecycle,
    schedule: step::Schedule,
    outputs: Vec<Output>,
}

impl Node {
    /// A node with no data, which `start` then loads. Fails with a one-line cause.
    pub fn new(mut config: Config, environment: Environment) -> Result<Self, String> {
        let Environment { clock, seed, storage, files, reclaimer, workers, platform } = environment;
        if config.cluster_enabled {
            config.databases = 1;
        }
        let (config, time, mut rng) = (Rc::new(config), Rc::new(Time::new(clock)), StdRng::from_seed(seed));
        let keyspace = Keyspace::new(&config, time.clone(), StdRng::from_rng(&mut rng), reclaimer);
        let acl = Acl::new(config.clone(), time.clone(), table(), files.clone(), StdRng::from_rng(&mut rng))?;
        Ok(Self {
            executor: Executor::new(
                config.clone(),
                time.clone(),
                table(),
                keyspace,
                acl,
                SmallRng::from_rng(&mut rng),
                workers,
            )?,
            durability: Durability::new(config.clone(), time.clone(), storage),
            replication: Replication::new(config.clone(), time.clone(), StdRng::from_rng(&mut rng)),
            run: commands::Run::new(hex::encode(rng.random::<[u8; 20]>()), &time, memory::used_bytes()),
            membership: membership::Membership::read(&config, &time, &*files, &mut rng)?,
            migration_targets: Default::default(),
            lifecycle: Default::default(),
            schedule: Default::default(),
            outputs: Vec::new(),
            config,
            time,
            platform,
            files,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn time(&self) -> &Time {
        &self.time
    }

    pub fn keyspace(&self) -> &Keyspace {
        self.executor.keyspace()
    }

    /// Adopts the settings of a CONFIG SET. On `Err`, the old ones stay in effect.
    fn reconfigure(&mut self, mut new: Config) -> Result<(), String> {
        if new.cluster_enabled {
            crate::cluster::check_settings(&new)?;
        }
        self.platform.reconfigure(&self.config, &mut new)?;
        let new = Rc::new(new);
        if let Err(reason) = self.with_data(|durability, data| durability.reconfigure(new.clone(), data)) {
            _ = self.platform.reconfigure(&new, &mut Config::clone(&self.config));
            return Err(reason);
        }
        self.share_config(new);
        self.schedule.tick_now();
        Ok(())
    }

    fn share_config(&mut self, config: Rc<Config>) {
        self.executor.reconfigure(config.clone());
        self.replication.reconfigure(config.clone());
        self.cluster().into_iter().for_each(|cluster| cluster.reconfigure(config.clone()));
        self.config = config;
    }
}
