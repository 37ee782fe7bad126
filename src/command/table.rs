//! The table of all commands.

use std::sync::LazyLock;

use super::FAMILIES;
use super::entry::{Arity, Command, Flags, Run};

use crate::resp::Writer;

/// Every command and subcommand, by name. A container's subcommands follow it.
pub fn table() -> &'static [Command] {
    static TABLE: LazyLock<Vec<Command>> = LazyLock::new(|| {
        let mut all: Vec<Command> = FAMILIES.iter().copied().flatten().copied().flatten().copied().collect();
        let containers: Vec<&str> = all.iter().filter_map(|it| Some(it.name.split_once('|')?.0)).collect();
        let mut helps = Vec::new();
        for command in &mut all {
            command.has_subcommands = containers.contains(&command.name);
            command.flags.set(Flags::MOVABLEKEYS, command.keys.iter().any(|spec| !spec.is_fixed()));
            if command.has_subcommands {
                let name = format!("{}|help", command.name).leak();
                helps.push(
                    Command::new(command.group, name, Arity::Exactly(2), Run::Help)
                        .docs("", "Shows this list.")
                        .in_categories(&[command.own_categories()]),
                );
            }
        }
        all.extend(helps);
        all.iter_mut().for_each(|it| it.first_word = it.name.split('|').next().unwrap_or_default());
        all.sort_by_key(|command| (command.first_word, command.name));
        all.iter_mut().enumerate().for_each(|(id, command)| command.id = id);
        all
    });
    &TABLE
}

impl Command {
    /// Finds a command by the table's name for it, in any case.
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        table().iter().find(|command| command.name.as_bytes().eq_ignore_ascii_case(name))
    }

    pub fn subcommands(&self) -> impl Iterator<Item = &'static Self> {
        table()[self.id + 1..].iter().take_while(|next| self.has_subcommands && next.is_subcommand())
    }

    /// Itself, or the subcommand of it that a request names.
    #[inline]
    pub fn narrowed(&'static self, argv: &[&[u8]]) -> Option<&'static Self> {
        match argv.get(1) {
            Some(word) if self.has_subcommands => self.subcommand(word),
            _ => Some(self),
        }
    }

    fn subcommand(&self, word: &[u8]) -> Option<&'static Self> {
        self.subcommands().find(|sub| sub.name.as_bytes()[self.name.len() + 1..].eq_ignore_ascii_case(word))
    }

    /// Answers `CONTAINER HELP`.
    pub fn write_help(&self, out: &mut Writer) {
        let container = self.first_word;
        let mut lines =
            vec![format!("{} <subcommand> [<arg> ...]. The subcommands are:", container.to_uppercase())];
        for command in table().iter().filter(|it| it.is_subcommand() && it.first_word == container) {
            let name = command.name[container.len() + 1..].to_uppercase();
            lines.push(format!("{name} {}", super::syntax::plain(command.syntax)).trim_end().to_owned());
            lines.push(format!("    {}", command.summary));
        }
        out.array(lines.len());
        lines.iter().for_each(|line| out.status(line));
    }
}
