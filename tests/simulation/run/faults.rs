//! What goes wrong in a run, and what an operator does meanwhile.

use tracing::info;

use super::Run;
use super::settings::MAXMEMORY;
use crate::chance::{one_in, pick, within};
use crate::world::{Ending, OUTSIDE};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Crash,
    /// At one of the next changes to the disk, and so in mid-step.
    CrashSoon,
    Terminate,
    FullDisk,
    FailingSyncs,
    ClockJump,
    Delays,
    Partition,
    ShortOfMemory,
    Command(&'static str),
    Rearrange,
    Failover,
    Promotion,
    Heal,
}

use Fault::*;

/// With their weights.
const FAULTS: &[(Fault, usize)] = &[
    (Crash, 3),
    (CrashSoon, 3),
    (Terminate, 1),
    (FullDisk, 1),
    (FailingSyncs, 1),
    (ClockJump, 2),
    (Delays, 1),
    (Partition, 1),
    (ShortOfMemory, 1),
    (Command("BGSAVE"), 3),
    (Command("SAVE"), 1),
    (Command("BGREWRITEAOF"), 3),
    (Command("CLIENT KILL TYPE replica"), 1),
    (Command("CLIENT KILL TYPE master"), 1),
    (Rearrange, 1),
    (Failover, 2),
    (Promotion, 1),
    (Heal, 6),
];

impl Run {
    pub(super) fn inject_fault(&mut self) {
        let fault = pick(&Vec::from_iter(FAULTS.iter().flat_map(|&(fault, weight)| vec![fault; weight])));
        let ports = self.world.ports();
        let (port, ending) = (pick(&ports), pick(&[Ending::Kill, Ending::PowerLoss]));
        info!("{fault:?}, for machine {port}");
        let machine = &mut self.world[port];
        match fault {
            Crash => machine.end(ending),
            CrashSoon => {
                machine.doom(ending, within(1..pick(&[5, 40])));
                machine.ask(pick(&["PING", "BGSAVE", "BGREWRITEAOF"]));
            }
            Terminate => machine.terminate(),
            FullDisk => machine.disk.state().faults.free_bytes = Some(within(0..pick(&[100, 10_000]))),
            FailingSyncs => machine.disk.state().faults.sync_failure_odds = Some(within(1..8)),
            ClockJump => machine.clock.jump(pick(&[-1, 1]) * pick(&[20, 2000, 3_600_000]), within(0..10)),
            Delays => self.world.network.set_most_delay(pick(&[0, 10, 200])),
            Partition => {
                let other = Some(pick(&ports)).filter(|&other| other != port).unwrap_or(OUTSIDE);
                self.world.network.cut(port, other);
                if one_in(2) {
                    self.world.network.cut(other, port);
                }
            }
            ShortOfMemory => {
                let ballast_bytes = MAXMEMORY - 4000 + within(0..20_000);
                machine.process.iter().for_each(|process| process.server.ballast_bytes.set(ballast_bytes));
            }
            Command(line) => _ = machine.ask(line),
            Rearrange => self.arrange_replicas(),
            Failover => self.fail_over(),
            Promotion => self.replace_primary(),
            Heal => self.heal(),
        }
    }
}
