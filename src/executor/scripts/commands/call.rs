//! The commands that run Lua code.

use std::rc::Rc;

use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Nested, Run};
use crate::executor::handler::OnHost;
use crate::executor::scripts::running::run_script;
use crate::executor::{Call, Host};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnHost>] = &[
    entry::<false>("eval", eval)
        .docs("script numkeys:int [key]... [arg]...", "Runs a Lua script.")
        .runs(Nested::Script),
    entry::<true>("eval_ro", eval)
        .docs("script numkeys:int [key]... [arg]...", "Runs a Lua script that may not write.")
        .runs(Nested::Script),
    entry::<false>("evalsha", evalsha)
        .docs("sha1 numkeys:int [key]... [arg]...", "Runs a cached script.")
        .runs(Nested::CachedScript),
    entry::<true>("evalsha_ro", evalsha)
        .docs("sha1 numkeys:int [key]... [arg]...", "Runs a cached script that may not write.")
        .runs(Nested::CachedScript),
    entry::<false>("fcall", fcall)
        .docs("function numkeys:int [key]... [arg]...", "Calls a library's function.")
        .runs(Nested::Function),
    entry::<true>("fcall_ro", fcall)
        .docs("function numkeys:int [key]... [arg]...", "Calls a library's function that does not write.")
        .runs(Nested::Function),
];

const fn entry<const READ_ONLY: bool>(name: &'static str, handler: OnHost) -> Command<OnHost> {
    Command::new(Group::Scripting, name, AtLeast(3), Run::Server(handler))
        .flags(&[Flags::NOSCRIPT, Flags::STALE, Flags::SKIP_MONITOR, Flags::NO_MANDATORY_KEYS])
        .flags(&[if READ_ONLY { Flags::READONLY } else { Flags::MAY_REPLICATE }])
        .keys(const { &[KeySpec::counted(2, if READ_ONLY { Access::READ } else { Access::READ_CHANGE })] })
}

fn eval(host: &mut dyn Host, call: Call, mut args: Args, reply: Reply) -> Answer {
    let source = args.bytes()?;
    let keys = take_keys(&mut args, CommandError::NotInteger)?;
    let script = host.as_mut().scripts.cache.find_or_compile(source)?;
    run_script(host, call, &script, keys, args, reply)
}

fn evalsha(host: &mut dyn Host, call: Call, mut args: Args, reply: Reply) -> Answer {
    let script = host.as_mut().scripts.cache.find(args.bytes()?).map(Rc::clone);
    let keys = take_keys(&mut args, CommandError::NotInteger)?;
    let script = script.ok_or_else(|| CommandError::text("NOSCRIPT No matching script. Please use EVAL."))?;
    run_script(host, call, &script, keys, args, reply)
}

fn fcall(host: &mut dyn Host, call: Call, mut args: Args, reply: Reply) -> Answer {
    let function = Rc::clone(
        host.as_mut().scripts.libraries.find(args.bytes()?).ok_or(CommandError::Err("Function not found"))?,
    );
    let keys = take_keys(&mut args, CommandError::Err("Bad number of keys provided"))?;
    run_script(host, call, &function, keys, args, reply)
}

fn take_keys<'a>(args: &mut Args<'a>, not_a_number: CommandError) -> Result<&'a [&'a [u8]], CommandError> {
    let count = args.integer().map_err(|_| not_a_number)?;
    let count = usize::try_from(count).map_err(|_| CommandError::Err("Number of keys can't be negative"))?;
    args.take(count).map_err(|_| CommandError::Err("Number of keys can't be greater than number of args"))
}
