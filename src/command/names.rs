//! The way from a request's first words to its command, under the names that `rename-command` leaves.

use super::absent;
use super::entry::Command;
use super::table::Table;
use crate::collections::simd::leading_word;
use crate::config::Rename;
use crate::resp::CommandError;

pub struct Names {
    table: Table,
    /// An open-addressed table, sparse enough that a lookup seldom takes a second look.
    slots: Vec<Option<Named>>,
    /// The table's own names, if any is changed.
    original: Option<Box<Self>>,
}

#[derive(Clone)]
struct Named {
    head: u64,
    name: Box<[u8]>,
    command: &'static Command,
}

const SLOT_BITS: u32 = 11;

impl Names {
    /// Fails with the name of a command that cannot be renamed so.
    pub fn new(table: Table, renames: &[Rename]) -> Result<Self, String> {
        let mut named: Vec<(Box<[u8]>, _)> =
            table.iter().filter(|it| !it.is_subcommand()).map(|it| (it.name.as_bytes().into(), it)).collect();
        for Rename { from, to } in renames {
            let position =
                |wanted: &[u8]| named.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted));
            match (position(from), position(to)) {
                (Some(index), _) if to.is_empty() => _ = named.swap_remove(index),
                (Some(index), None) => named[index].0 = to.to_ascii_lowercase().into(),
                (None, _) if absent::is_command(from) => {}
                (None, _) => {
                    return Err(format!("rename-command: there is no command {}", from.escape_ascii()));
                }
                (_, Some(_)) => {
                    return Err(format!("rename-command: the name {} is taken", to.escape_ascii()));
                }
            }
        }
        let mut slots = vec![None; (1 << SLOT_BITS) + named.len()];
        for (name, command) in named {
            let head = head_of(&name);
            let free = slots[slot_of(head)..].iter_mut().find(|slot| slot.is_none());
            *free.expect("there is a spare slot at the end for every name") =
                Some(Named { head, name, command });
        }
        let original = (!renames.is_empty()).then(|| Self::new(table, &[]).map(Box::new)).transpose()?;
        Ok(Self { table, slots, original })
    }

    pub fn table(&self) -> Table {
        self.table
    }

    /// The command or subcommand that a request names, whatever its arity.
    #[inline(always)]
    pub fn find(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        self.find_word(argv.first()?)?.narrowed(argv)
    }

    /// The same for the log and a primary's stream. Zest writes the table's names there, and Redis the new ones.
    pub fn find_replayed(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        self.original.as_ref().and_then(|original| original.find(argv)).or_else(|| self.find(argv))
    }

    /// Why `find` found nothing.
    #[cold]
    pub fn unknown(&self, argv: &[&[u8]]) -> CommandError {
        let (name, arguments) = (argv[0], &argv[1..]);
        if let (Some(_), [subcommand, ..]) = (self.find_word(name), arguments) {
            let (subcommand, name) =
                (CommandError::excerpt(subcommand), CommandError::excerpt(name).to_uppercase());
            return CommandError::text(format_args!(
                "ERR unknown subcommand '{subcommand}'. Try {name} HELP."
            ));
        }
        let mut quoted = String::new();
        for argument in arguments {
            let Some(room @ 1..) = 128_usize.checked_sub(quoted.len()) else { break };
            quoted += &format!("'{}' ", CommandError::excerpt(&argument[..argument.len().min(room)]));
        }
        let lead_in = if arguments.is_empty() { "" } else { ", with args beginning with: " };
        CommandError::text(format_args!(
            "ERR unknown command '{}'{lead_in}{quoted}",
            CommandError::excerpt(name)
        ))
    }

    #[inline(always)]
    fn find_word(&self, word: &[u8]) -> Option<&'static Command> {
        let head = head_of(word);
        let is_word = |Named { name, .. }: &Named| {
            name.len() == word.len() && (word.len() <= size_of_val(&head) || name.eq_ignore_ascii_case(word))
        };
        let mut occupied = self.slots[slot_of(head)..].iter().map_while(Option::as_ref);
        occupied.find(|named| named.head == head && is_word(named)).map(|named| named.command)
    }
}

/// The first eight bytes in lower case, which for most commands is the whole name.
#[inline(always)]
fn head_of(word: &[u8]) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let word = leading_word(word);
    // The top bit of a byte says whether its other seven have reached `letter`.
    let from = |letter: u8| (word & (0x7f * ONES)) + u64::from(0x80 - letter) * ONES;
    word | (from(b'A') & !from(b'Z' + 1) & !word & (0x80 * ONES)) >> 2
}

#[inline(always)]
fn slot_of(head: u64) -> usize {
    (head.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

#[test]
fn a_head_folds_letters_and_nothing_else() {
    for byte in 0..=u8::MAX {
        assert_eq!(head_of(&[byte; 9]).to_le_bytes(), [byte.to_ascii_lowercase(); 8]);
    }
}
