//! COMMAND: the table, as clients see it.

mod tips;

use tips::tips_for;

use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::syntax::{self, Argument};
use crate::command::{
    Access, Answer, Args, Begin, Categories, Command, Find, Flags, Group, KeySpec, Names, Run,
};
use crate::resp::{CommandError, Reply, Writer};
use crate::text::Glob;

pub type Handler = fn(&Names, Args, Reply) -> Answer;

pub const COMMANDS: &[Command<Handler>] = &[
    entry("command", AtLeast(1), info).docs("", "Describes every command."),
    entry("command|count", Exactly(2), count).docs("", "Counts the commands."),
    entry("command|info", AtLeast(2), info).docs("[name]...", "Gives the arity, flags and keys of commands."),
    entry("command|docs", AtLeast(2), docs).docs("[name]...", "Gives the summary and syntax of commands."),
    entry("command|list", AtLeast(2), list).docs(
        "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern:pattern>]",
        "Lists the names of commands.",
    ),
    entry("command|getkeys", AtLeast(3), getkeys).docs("command [arg]...", "Finds the keys in a request."),
    entry("command|getkeysandflags", AtLeast(3), getkeysandflags)
        .docs("command [arg]...", "Finds the keys in a request, and says what it does with each."),
];

const fn entry(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    Command::new(Group::Server, name, arity, Run::Server(handler))
        .flags(&[Flags::LOADING, Flags::STALE])
        .in_categories(&[Categories::CONNECTION])
}

/// Whether `rename-command` has left it its name.
fn is_offered(names: &Names, command: &Command) -> bool {
    names.find(&[command.first_word.as_bytes()]).is_some()
}

fn offered(names: &Names) -> impl Iterator<Item = &'static Command> {
    names.table().iter().filter(|command| is_offered(names, command))
}

/// The commands that the arguments name, or else all.
fn chosen(names: &Names, args: Args) -> Vec<Option<&'static Command>> {
    if args.is_empty() {
        return offered(names).filter(|command| !command.is_subcommand()).map(Some).collect();
    }
    args.rest()
        .iter()
        .map(|name| names.table().named(name).filter(|command| is_offered(names, command)))
        .collect()
}

fn count(names: &Names, args: Args, reply: Reply) -> Answer {
    Ok(reply.count(chosen(names, args).len()))
}

fn list(names: &Names, mut args: Args, reply: Reply) -> Answer {
    let mut commands: Vec<&Command> = offered(names).collect();
    if args.eat("FILTERBY") {
        let (by, wanted) = (args.keyword().ok_or(CommandError::Syntax)?, args.bytes()?);
        let category =
            Categories::from_name(&String::from_utf8_lossy(wanted).to_uppercase()).unwrap_or_default();
        let pattern = Glob::ignoring_case(wanted)?;
        match &*by {
            b"MODULE" => commands.clear(),
            b"ACLCAT" => commands.retain(|command| command.categories().intersects(category)),
            b"PATTERN" => commands.retain(|command| pattern.matches(command.name.as_bytes())),
            _ => return Err(CommandError::Syntax),
        }
    }
    args.finish()?;
    Ok(reply.bulks(commands.iter().map(|command| command.name)))
}

fn info(names: &Names, args: Args, reply: Reply) -> Answer {
    let commands = chosen(names, args);
    Ok(reply.with(|out| {
        out.array(commands.len());
        for command in commands {
            match command {
                Some(command) => write_info(command, out),
                None => out.null(),
            }
        }
    }))
}

fn write_info(command: &Command, out: &mut Writer) {
    out.array(10);
    out.text(command.name);
    out.integer(match command.arity {
        Exactly(words) => words as i64,
        AtLeast(words) => -(words as i64),
    });
    write_names((command.flags & Flags::SHOWN).iter_names().map(|(name, _)| name.to_lowercase()), out);
    key_range(command.keys).into_iter().for_each(|number| out.integer(number as i64));
    write_names(command.categories().iter_names().map(|(name, _)| format!("@{}", name.to_lowercase())), out);
    let tips = tips_for(command.name);
    out.set(tips.len());
    tips.into_iter().for_each(|tip| out.text(tip));
    out.set(command.keys.len());
    command.keys.iter().for_each(|spec| write_key_spec(spec, out));
    out.set(command.subcommands.len());
    command.subcommands.iter().for_each(|subcommand| write_info(subcommand, out));
}

fn write_names(names: impl Iterator<Item = String>, out: &mut Writer) {
    let names: Vec<String> = names.collect();
    out.set(names.len());
    names.iter().for_each(|name| out.status(name));
}

fn write_access(access: Access, out: &mut Writer) {
    let spell = |name: &str| if name.len() == 2 { name.to_owned() } else { name.to_lowercase() };
    write_names(access.iter_names().map(|(name, _)| spell(name)), out);
}

/// The first, last and step of the keys whose positions are fixed.
fn key_range(specs: &[KeySpec]) -> [isize; 3] {
    let mut ranges = specs.iter().filter_map(|spec| match (spec.begin, spec.find) {
        (Begin::Index(first), Find::Range { last, step, .. }) => {
            Some([first as isize, if last < 0 { last } else { first as isize + last }, step as isize])
        }
        _ => None,
    });
    let first = ranges.next().unwrap_or_default();
    ranges.fold(first, |[first, _, step], [_, last, _]| [first, last, step])
}

fn write_key_spec(spec: &KeySpec, out: &mut Writer) {
    out.map(3);
    out.text("flags");
    write_access(spec.access, out);
    out.text("begin_search");
    match spec.begin {
        Begin::Index(index) => write_method("index", None, &[("index", index as isize)], out),
        Begin::After(keyword, from) => write_method("keyword", Some(keyword), &[("startfrom", from)], out),
        Begin::Unknown => write_method("unknown", None, &[], out),
    }
    out.text("find_keys");
    match spec.find {
        Find::Range { last, step, share } => {
            write_method(
                "range",
                None,
                &[("lastkey", last), ("keystep", step as isize), ("limit", share as isize)],
                out,
            );
        }
        Find::Counted { step } => {
            write_method(
                "keynum",
                None,
                &[("keynumidx", 0), ("firstkey", 1), ("keystep", step as isize)],
                out,
            );
        }
        Find::Unknown => write_method("unknown", None, &[], out),
    }
}

fn write_method(kind: &str, keyword: Option<&str>, numbers: &[(&str, isize)], out: &mut Writer) {
    out.map(2);
    ["type", kind, "spec"].into_iter().for_each(|word| out.text(word));
    out.map(numbers.len() + usize::from(keyword.is_some()));
    keyword.into_iter().flat_map(|keyword| ["keyword", keyword]).for_each(|word| out.text(word));
    for &(name, number) in numbers {
        out.text(name);
        out.integer(number as i64);
    }
}

fn docs(names: &Names, args: Args, reply: Reply) -> Answer {
    let commands: Vec<_> = chosen(names, args).into_iter().flatten().collect();
    Ok(reply.with(|out| write_docs(&commands, out)))
}

fn write_docs(commands: &[&Command], out: &mut Writer) {
    out.map(commands.len());
    for command in commands {
        out.text(command.name);
        out.map(2 + usize::from(!command.syntax.is_empty()) + usize::from(command.has_subcommands()));
        ["summary", command.summary, "group", command.group.describe().0]
            .into_iter()
            .for_each(|word| out.text(word));
        if !command.syntax.is_empty() {
            out.text("arguments");
            Argument::write_all(&syntax::parse(command.syntax), out);
        }
        if command.has_subcommands() {
            out.text("subcommands");
            write_docs(&command.subcommands.iter().collect::<Vec<_>>(), out);
        }
    }
}

fn getkeys(names: &Names, args: Args, reply: Reply) -> Answer {
    Ok(reply.bulks(keys_of(names, args.rest())?.into_iter().map(|(position, _)| args.rest()[position])))
}

fn getkeysandflags(names: &Names, args: Args, reply: Reply) -> Answer {
    let keys = keys_of(names, args.rest())?;
    Ok(reply.with(|out| {
        out.array(keys.len());
        for (position, access) in keys {
            out.array(2);
            out.bulk(args.rest()[position]);
            write_access(access, out);
        }
    }))
}

fn keys_of(names: &Names, argv: &[&[u8]]) -> Result<Vec<(usize, Access)>, CommandError> {
    let command = names.find(argv).ok_or(CommandError::Err("Invalid command specified"))?;
    if command.keys.iter().all(|spec| spec.access.contains(Access::NOT_KEY)) {
        return Err(CommandError::Err("The command has no key arguments"));
    }
    if !command.arity.allows(argv.len()) {
        return Err(CommandError::Err("Invalid number of arguments specified for command"));
    }
    let keys = command.keys_in(argv);
    let is_miscounted =
        |spec: &KeySpec| matches!(spec.find, Find::Counted { .. }) && spec.positions(argv).next().is_none();
    let is_malformed = keys.is_empty() || command.keys.iter().any(is_miscounted);
    if is_malformed && !command.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(CommandError::Err("Invalid arguments specified for command"));
    }
    Ok(keys)
}
