//! The commands that run Lua code.

use std::rc::Rc;

use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::executor::Session;
use crate::resp::{CommandError, Reply};
use crate::script::{self, ScriptCache};

pub const COMMANDS: &[Command] = &[
    entry::<false>("eval", eval::<false>)
        .docs("script numkeys:int [key]... [arg]...", "Runs a Lua script.")
        .flags_by(|_, argv| flags::<false>(ScriptCache::declared_flags(argv[1]))),
    entry::<true>("eval_ro", eval::<true>)
        .docs("script numkeys:int [key]... [arg]...", "Runs a Lua script that may not write.")
        .flags_by(|_, argv| flags::<true>(ScriptCache::declared_flags(argv[1]))),
    entry::<false>("evalsha", evalsha::<false>)
        .docs("sha1 numkeys:int [key]... [arg]...", "Runs a cached script.")
        .flags_by(flags_of_cached::<false>),
    entry::<true>("evalsha_ro", evalsha::<true>)
        .docs("sha1 numkeys:int [key]... [arg]...", "Runs a cached script that may not write.")
        .flags_by(flags_of_cached::<true>),
    entry::<false>("fcall", fcall::<false>)
        .docs("function numkeys:int [key]... [arg]...", "Calls a library's function.")
        .flags_by(flags_of_function::<false>),
    entry::<true>("fcall_ro", fcall::<true>)
        .docs("function numkeys:int [key]... [arg]...", "Calls a library's function that does not write.")
        .flags_by(flags_of_function::<true>),
];

const fn entry<const READ_ONLY: bool>(
    name: &'static str,
    handler: fn(&mut Session, Args, Reply) -> Answer,
) -> Command {
    Command::new(Group::Scripting, name, AtLeast(3), Run::Server(handler))
        .flags(&[Flags::NOSCRIPT, Flags::STALE, Flags::SKIP_MONITOR, Flags::NO_MANDATORY_KEYS])
        .flags(&[if READ_ONLY { Flags::READONLY } else { Flags::MAY_REPLICATE }])
        .keys(const { &[KeySpec::counted(2, if READ_ONLY { Access::READ } else { Access::READ_CHANGE })] })
}

/// Code that declares its flags is admitted or refused as a whole, like a command with those flags.
fn flags<const READ_ONLY: bool>(declared: Option<script::Flags>) -> Flags {
    let Some(declared) = declared else {
        return if READ_ONLY { Flags::READONLY } else { Flags::MAY_REPLICATE };
    };
    let writes = !declared.contains(script::Flags::NO_WRITES);
    let mut flags = if writes { Flags::WRITE } else { Flags::READONLY };
    flags.set(Flags::DENYOOM, writes && !declared.contains(script::Flags::ALLOW_OOM));
    flags.set(Flags::STALE, declared.contains(script::Flags::ALLOW_STALE));
    flags
}

fn flags_of_cached<const READ_ONLY: bool>(session: &Session, argv: &[&[u8]]) -> Flags {
    flags::<READ_ONLY>(session.scripts.cache.find(argv[1]).and_then(|script| script.flags))
}

fn flags_of_function<const READ_ONLY: bool>(session: &Session, argv: &[&[u8]]) -> Flags {
    flags::<READ_ONLY>(session.scripts.libraries.find(argv[1]).and_then(|function| function.flags))
}

fn eval<const READ_ONLY: bool>(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let source = args.bytes()?;
    let keys = take_keys(&mut args, CommandError::NotInteger)?;
    let script = session.scripts.cache.find_or_compile(source)?;
    session.run_script(&script, keys, args, READ_ONLY, reply)
}

fn evalsha<const READ_ONLY: bool>(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let script = session.scripts.cache.find(args.bytes()?).map(Rc::clone);
    let keys = take_keys(&mut args, CommandError::NotInteger)?;
    let script = script.ok_or_else(|| CommandError::text("NOSCRIPT No matching script. Please use EVAL."))?;
    session.run_script(&script, keys, args, READ_ONLY, reply)
}

fn fcall<const READ_ONLY: bool>(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let function = Rc::clone(
        session.scripts.libraries.find(args.bytes()?).ok_or(CommandError::Err("Function not found"))?,
    );
    let keys = take_keys(&mut args, CommandError::Err("Bad number of keys provided"))?;
    session.run_script(&function, keys, args, READ_ONLY, reply)
}

fn take_keys<'a>(args: &mut Args<'a>, not_a_number: CommandError) -> Result<&'a [&'a [u8]], CommandError> {
    let count = args.integer().map_err(|_| not_a_number)?;
    let count = usize::try_from(count).map_err(|_| CommandError::Err("Number of keys can't be negative"))?;
    args.take(count).map_err(|_| CommandError::Err("Number of keys can't be greater than number of args"))
}
