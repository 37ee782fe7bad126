//! Fetches what a run of requests will need before any of them executes.
//!
//! A lookup is a chain of cache misses. Taking one link of every request's chain at a time overlaps them.
//! It is only a hint, since an earlier request may delete a key or select another database.

use super::Executor;
use super::clients::ClientId;
use super::dispatch::Request;
use crate::collections::Handle;
use crate::keyspace::Database;
use crate::value::Touch;

/// A command with more keys overlaps the rest itself.
const KEYS_A_REQUEST: usize = 2;

struct Probe<'a> {
    database: &'a Database,
    hash: u64,
    found: Option<Handle>,
    touch: Touch<'a>,
}

impl Executor {
    /// Also leaves the hashes that it works out in the requests.
    pub fn prefetch<'r, 'a: 'r>(
        &self,
        requests: impl ExactSizeIterator<Item = (ClientId, &'r mut Request<'a>)>,
    ) {
        let mut probes = Vec::with_capacity(requests.len());
        for (id, Request { command, args }) in requests {
            let Some(command) = command else { continue };
            let database = &self.keyspace.databases()[self.clients[id].db];
            let (argv, mut lookahead, first_probe) = (args.argv(), command.lookahead, probes.len());
            for spec in command.keys {
                for position in spec.positions(argv).take(KEYS_A_REQUEST - (probes.len() - first_probe)) {
                    args.seek(position);
                    let Ok(key) = args.key() else { break };
                    database.prefetch(key.hash, &mut None, &mut Touch::Start, 0);
                    let touch =
                        lookahead.take().and_then(|lookahead| lookahead(args).ok()).unwrap_or(Touch::Start);
                    probes.push(Probe { database, hash: key.hash, found: None, touch });
                }
            }
        }
        for step in 1.. {
            probes.retain_mut(|probe| {
                probe.database.prefetch(probe.hash, &mut probe.found, &mut probe.touch, step)
            });
            if probes.is_empty() {
                break;
            }
        }
    }
}
