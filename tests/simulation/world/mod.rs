//! Machines on a network, with real nodes on fake clocks and disks. It knows nothing of what is tested on it.

mod background;
mod bus;
mod client;
pub mod clock;
mod dial;
mod disk;
mod file_system;
mod machine;
mod network;
mod platform;
mod server;

use std::ops::{Index, IndexMut};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use background::LONGEST_TASK_MS;
pub use client::{Client, Request, request};
pub use clock::now_ms;
pub use disk::Faults;
pub use machine::{Ending, Machine};
pub use network::{Network, OUTSIDE, Port};

use crate::chance;

/// The figure of used memory belongs to the process, so it has one world at a time.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct World {
    pub network: Network,
    /// On the ports from 1 up.
    pub machines: Vec<Machine>,
    _turn: MutexGuard<'static, ()>,
}

impl World {
    /// The machines are not started.
    pub fn new(seed: u64, machines: Port) -> Self {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        zest::collections::set_hash_key([0; 32]);
        zest::memory::set_used_bytes(0);
        chance::reseed(seed);
        clock::reset();
        let network = Network::default();
        Self {
            machines: (1..=machines).map(|port| Machine::new(port, network.clone())).collect(),
            network,
            _turn,
        }
    }

    /// Lets a millisecond pass.
    pub fn tick(&mut self) {
        clock::advance(Duration::from_millis(1));
        self.machines.iter_mut().for_each(Machine::turn);
    }

    pub fn ports(&self) -> Vec<Port> {
        self.machines.iter().map(|machine| machine.port).collect()
    }

    pub fn connect(&self, port: Port) -> Option<Client> {
        self.network.connect(OUTSIDE, port).map(Client::new)
    }
}

impl Index<Port> for World {
    type Output = Machine;

    fn index(&self, port: Port) -> &Machine {
        &self.machines[usize::from(port) - 1]
    }
}

impl IndexMut<Port> for World {
    fn index_mut(&mut self, port: Port) -> &mut Machine {
        &mut self.machines[usize::from(port) - 1]
    }
}
