//! INFO, under Redis's names. A field for something that Zest does not have or measure is left out.

mod activity;
mod memory;
mod server;

use std::fmt::{Display, Write};

use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::executor::{Executor, Session};
use crate::resp::Reply;

pub const COMMANDS: &[Command] = &[Command::new(Group::Server, "info", AtLeast(1), Run::Server(info))
    .docs("[section]...", "Reports on the server: the usual sections, those named, or ALL.")
    .flags(&[Flags::LOADING, Flags::STALE])
    .in_categories(&[Categories::DANGEROUS])];

type Section = fn(&mut Executor, &mut Report);

/// Each section's heading, and whether a bare INFO gives it.
const SECTIONS: &[(&str, bool, Section)] = &[
    ("Server", true, server::server),
    ("Clients", true, activity::clients),
    ("Memory", true, memory::memory),
    ("Persistence", true, |executor, report| {
        report.fields(executor.durability.info(executor.keyspace.effects.changes_made))
    }),
    ("Stats", true, activity::stats),
    ("Replication", true, |executor, report| report.fields(executor.replication_info())),
    ("CPU", true, server::cpu),
    ("Modules", true, |_, _| {}),
    ("Commandstats", false, activity::commands),
    ("Errorstats", true, activity::errors),
    ("Latencystats", false, activity::latencies),
    ("Cluster", true, |_, report| report.field("cluster_enabled", 0)),
    ("Keyspace", true, memory::keyspace),
];

#[derive(Default)]
struct Report(String);

impl Report {
    fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        write!(self.0, "{gap}# {title}\r\n").ok();
    }

    fn field(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").ok();
    }

    fn fields(&mut self, fields: impl IntoIterator<Item = (impl Display, impl Display)>) {
        fields.into_iter().for_each(|(name, value)| self.field(name, value));
    }
}

fn info(session: &mut Session, args: Args, reply: Reply) -> Answer {
    let is_asked = |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_usual) =
        (is_asked("all") || is_asked("everything"), args.is_empty() || is_asked("default"));
    let mut report = Report::default();
    for &(title, is_usual, write) in SECTIONS {
        if wants_all || (wants_usual && is_usual) || is_asked(title) {
            report.heading(title);
            write(session, &mut report);
        }
    }
    Ok(reply.verbatim(report.0.as_bytes()))
}
