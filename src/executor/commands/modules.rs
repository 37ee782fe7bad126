//! Clients look for Redis's modules before they use JSON or a sketch, so the built-in types go by their names.

use crate::command::Arity::Exactly;
use crate::command::{Answer, Args, Command, Flags, Group, Report, Run};
use crate::executor::Session;
use crate::executor::handler::OnClients;
use crate::resp::{Reply, Writer};

const NAMES: [&str; 2] = ["ReJSON", "bf"];
const VERSION: i64 = 80800;

pub const COMMANDS: &[Command<OnClients>] = &[
    Command::container(Group::Server, "module", "Shows which of Redis's modules are built in."),
    Command::<OnClients>::new(Group::Server, "module|list", Exactly(2), Run::Server(module_list))
        .docs("", "Names the modules of Redis whose types are built in.")
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT]),
];

fn module_list(_: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.with(write_modules))
}

pub(super) fn write_modules(out: &mut Writer) {
    out.array(NAMES.len());
    for name in NAMES {
        out.map(4);
        ["name", name, "ver"].into_iter().for_each(|word| out.text(word));
        out.integer(VERSION);
        ["path", "", "args"].into_iter().for_each(|word| out.text(word));
        out.array(0);
    }
}

pub fn report_modules(report: &mut Report) {
    for name in NAMES {
        let details = "api=1,filters=0,usedby=[],using=[],options=[]";
        report.field("module", format_args!("name={name},ver={VERSION},{details}"));
    }
}
