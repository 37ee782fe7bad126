//! The ACL subcommands that change no user.

use rand::RngExt;

use super::{Asker, FOR_ADMINS, FOR_ANYONE, Handler};
use crate::acl::Acl;
use crate::acl::log::Entry;
use crate::acl::selector::category_named;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Group, Run};
use crate::resp::{CommandError, Reply, Writer};

pub const COMMANDS: &[Command<Handler>] = &[
    Command::<Handler>::new(Group::Server, "acl|whoami", Exactly(2), Run::Server(whoami))
        .docs("", "Returns the name of the connection's user.")
        .flags(FOR_ANYONE),
    Command::<Handler>::new(Group::Server, "acl|cat", AtLeast(2), Run::Server(cat))
        .docs("[category]", "Returns the categories, or the commands in one.")
        .flags(FOR_ANYONE),
    Command::<Handler>::new(Group::Server, "acl|genpass", AtLeast(2), Run::Server(genpass))
        .docs("[bits:int]", "Returns a random password in hex, of 256 bits unless told otherwise.")
        .flags(FOR_ANYONE),
    Command::<Handler>::new(Group::Server, "acl|dryrun", AtLeast(4), Run::Server(dryrun))
        .docs("username command [arg]...", "Tells whether a user may run a command, without running it.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|log", AtLeast(2), Run::Server(log))
        .docs("[count:int | RESET]", "Returns the latest refusals, or forgets them.")
        .flags(FOR_ADMINS),
];

fn whoami(_: &mut Acl, asker: Asker, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulk(&asker.login.user.name))
}

fn cat(acl: &mut Acl, _: Asker, args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    let names: Vec<String> = match args.peek() {
        None => Categories::all().iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect(),
        Some(name) => {
            let unknown =
                || CommandError::text(format_args!("ERR Unknown category '{}'", CommandError::excerpt(name)));
            let category = category_named(name).ok_or_else(unknown)?;
            let members = acl.table.iter().filter(|command| command.categories().contains(category));
            members.map(|command| command.name.to_owned()).collect()
        }
    };
    Ok(reply.bulks(names))
}

fn genpass(acl: &mut Acl, _: Asker, mut args: Args, reply: Reply) -> Answer {
    const MAX_BITS: i64 = 4096;
    args.at_most(1)?;
    let bits @ 1..=MAX_BITS = (if args.is_empty() { 256 } else { args.integer()? }) else {
        return Err(CommandError::text(format_args!(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to {MAX_BITS}"
        )));
    };
    let digits = hex::encode(acl.rng.random::<[u8; MAX_BITS as usize / 8]>());
    Ok(reply.bulk(&digits.as_bytes()[..(bits as usize).div_ceil(4)]))
}

fn dryrun(acl: &mut Acl, asker: Asker, mut args: Args, reply: Reply) -> Answer {
    let not_found = |kind, name| {
        CommandError::text(format_args!("ERR {kind} '{}' not found", CommandError::excerpt(name)))
    };
    let (name, argv) = (args.bytes()?, args.rest());
    let user = acl.user(name).ok_or_else(|| not_found("User", name))?;
    let command = asker.names.find(argv).ok_or_else(|| not_found("Command", argv[0]))?;
    if !command.arity.allows(argv.len()) {
        return Err(CommandError::Arity(command.name));
    }
    Ok(match user.check(command, argv) {
        Ok(()) => reply.ok(),
        Err(denial) => reply.bulk(&user.explain(denial, command, argv)),
    })
}

fn log(acl: &mut Acl, _: Asker, mut args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    if args.eat("RESET") {
        acl.log.entries.clear();
        return Ok(reply.ok());
    }
    let count = if args.is_empty() { 10 } else { args.integer()?.max(0) as usize };
    let entries = acl.log.entries.iter().take(count);
    Ok(reply.with(|out| {
        out.array(entries.len());
        entries.for_each(|entry| write_entry(entry, acl.time.unix_ms(), out));
    }))
}

fn write_entry(entry: &Entry, now_ms: i64, out: &mut Writer) {
    let refusal = &entry.refusal;
    out.map(10);
    out.text("count");
    out.count(entry.count);
    ["reason", refusal.reason.name(), "context", refusal.context].into_iter().for_each(|word| out.text(word));
    out.text("object");
    out.bulk(&refusal.object);
    out.text("username");
    out.bulk(&refusal.username);
    out.text("age-seconds");
    out.double((now_ms - entry.updated_ms) as f64 / 1000.0);
    out.text("client-info");
    out.text(&entry.client_info);
    let numbers = [
        ("entry-id", entry.id as i64),
        ("timestamp-created", entry.created_ms),
        ("timestamp-last-updated", entry.updated_ms),
    ];
    for (name, number) in numbers {
        out.text(name);
        out.integer(number);
    }
}
