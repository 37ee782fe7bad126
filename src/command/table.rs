//! The table of all commands.

use std::ops::Deref;

use super::FAMILIES;
use super::entry::{Arity, Command, Flags, Run};
use crate::resp::Writer;

/// Every command and subcommand, by name. A container's subcommands follow it.
#[derive(Clone, Copy, Default)]
pub struct Table(&'static [Command]);

impl Table {
    /// Joins the commands on keys with the server's, whose handlers it returns by id. A table is never freed.
    pub fn join<H: Copy>(server_commands: Vec<Command<H>>) -> (Self, Vec<Option<H>>) {
        let on_keys = FAMILIES.iter().copied().flatten().copied().flatten().map(|&command| (command, None));
        let mut entries: Vec<_> = on_keys.chain(server_commands.into_iter().map(split)).collect();
        let is_container =
            |name: &str| entries.iter().any(|(it, _)| it.name.split_once('|').is_some_and(|it| it.0 == name));
        let helps: Vec<_> = entries
            .iter()
            .filter(|(it, _)| is_container(it.name))
            .map(|(it, _)| (help_for(it), None))
            .collect();
        entries.extend(helps);
        for (command, _) in &mut entries {
            command.first_word = command.name.split('|').next().unwrap_or_default();
            command.flags.set(Flags::MOVABLEKEYS, command.keys.iter().any(|spec| !spec.is_fixed()));
        }
        entries.sort_by_key(|(command, _)| (command.first_word, command.name));
        let (mut all, handlers): (Vec<_>, _) = entries.into_iter().unzip();
        for (id, command) in all.iter_mut().enumerate() {
            command.id = id;
            command.bare_form = command.bare_read.map(|run| &*Box::leak(Box::new(command.as_read(run))));
        }
        for family in all.chunk_by_mut(|first, second| first.first_word == second.first_word) {
            family[0].subcommands = family[1..].to_vec().leak();
        }
        (Self(all.leak()), handlers)
    }

    pub fn iter(self) -> impl Iterator<Item = &'static Command> {
        self.0.iter()
    }

    /// Finds a command by the table's name for it, in any case.
    pub fn named(self, name: &[u8]) -> Option<&'static Command> {
        self.iter().find(|command| command.name.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Answers `CONTAINER HELP`.
    pub fn write_help(self, help: &Command, out: &mut Writer) {
        let container = help.first_word;
        let mut lines =
            vec![format!("{} <subcommand> [<arg> ...]. The subcommands are:", container.to_uppercase())];
        for command in self.iter().filter(|it| it.is_subcommand() && it.first_word == container) {
            let name = command.name[container.len() + 1..].to_uppercase();
            lines.push(format!("{name} {}", super::syntax::plain(command.syntax)).trim_end().to_owned());
            lines.push(format!("    {}", command.summary));
        }
        out.array(lines.len());
        lines.iter().for_each(|line| out.status(line));
    }
}

impl Deref for Table {
    type Target = [Command];

    fn deref(&self) -> &[Command] {
        self.0
    }
}

fn split<H: Copy>(command: Command<H>) -> (Command, Option<H>) {
    let mut handler = None;
    (command.map(|own| handler = Some(own)), handler)
}

fn help_for(container: &Command) -> Command {
    Command::new(container.group, format!("{}|help", container.name).leak(), Arity::Exactly(2), Run::Help)
        .docs("", "Shows this list.")
        .in_categories(&[container.own_categories()])
}
