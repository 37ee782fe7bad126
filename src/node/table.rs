//! Joins the commands of all parts into one table, and lends each the part that it drives.

use std::sync::LazyLock;

use super::{Node, commands};
use crate::cluster;
use crate::command::{Answer, Args, Table, handled_by};
use crate::durability;
use crate::executor::{self, Call, ClientId, Executor, Host, Interruption, Lent};
use crate::replication::{self, Replication};
use crate::resp::Reply;

#[derive(Clone, Copy)]
enum Handler {
    Executor(executor::Handler),
    Durability(durability::Handler),
    Replication(Lent<Replication>),
    Cluster(cluster::Handler),
    /// For a command that concerns several parts.
    Node(commands::Handler),
}

static JOINED: LazyLock<(Table, Vec<Option<Handler>>)> = LazyLock::new(|| {
    let all = [
        handled_by(&[&executor::commands()], Handler::Executor),
        handled_by(&[durability::COMMANDS], Handler::Durability),
        handled_by(&[replication::COMMANDS], Handler::Replication),
        handled_by(cluster::COMMANDS, Handler::Cluster),
        handled_by(commands::COMMANDS, Handler::Node),
    ];
    Table::join(all.concat())
});

pub fn table() -> Table {
    JOINED.0
}

impl AsMut<Executor> for Node {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Executor {
        &mut self.executor
    }
}

impl Host for Node {
    #[inline]
    fn run(&mut self, call: Call, args: Args, reply: Reply) -> Answer {
        let answer = match JOINED.1[call.command.id].expect("a server command has a handler") {
            Handler::Executor(handler) => return handler.run(self, call, args, reply),
            Handler::Durability(handler) => self.with_data(|durability, data| {
                handler(
                    durability::Context { durability, data, in_multi: call.caller.is_nested() },
                    args,
                    reply,
                )
            }),
            Handler::Replication(handler) => {
                handler(&mut self.replication, &mut self.executor.session(call), args, reply)
            }
            Handler::Cluster(handler) => self.run_on_cluster(handler, call, args, reply),
            Handler::Node(handler) => handler(self, call, args, reply),
        };
        self.align_parts();
        answer
    }

    #[inline]
    fn note_applied(&mut self, id: ClientId, request: &[u8]) {
        let (journal, clients) = self.executor.journal();
        self.replication.note_applied(id, request, journal.take_dialect(), clients);
    }

    fn serve_meanwhile(&mut self, interruption: Interruption) {
        let (outer, time, platform) =
            (self.executor.interrupt(Some(interruption)), self.time.clone(), self.platform.clone());
        time.nested(|| platform.serve_meanwhile(self));
        self.executor.interrupt(outer);
    }
}
