//! CONFIG: reading and changing settings while the server runs.

use std::fmt::Display;

use indexmap::IndexMap;
use tracing::info;

use super::Handler;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::config::{Config, Setting, Traits};
use crate::executor::{Call, Interruption};
use crate::node::Node;
use crate::resp::{CommandError, Reply};
use crate::text::Glob;

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Server, "config", "Reads and changes settings."),
    Command::<Handler>::admin(Group::Server, "config|get", AtLeast(3), get)
        .docs("name:pattern...", "Returns the settings that match any of the patterns."),
    Command::<Handler>::admin(Group::Server, "config|set", AtLeast(4), set)
        .docs("<name value>...", "Changes settings: all of them, or none."),
    Command::<Handler>::admin(Group::Server, "config|rewrite", Exactly(2), rewrite)
        .docs("", "Writes the running settings to the config file."),
    Command::<Handler>::admin(Group::Server, "config|resetstat", Exactly(2), reset_stats)
        .docs("", "Sets the counters of INFO to zero."),
];

fn get(node: &mut Node, _: Call, args: Args, reply: Reply) -> Answer {
    // By the table's spelling of each name. A name that was asked for in full is answered as it was sent.
    let mut found = IndexMap::<&str, (&[u8], &Setting)>::new();
    for &pattern in args.rest() {
        let glob = pattern
            .iter()
            .any(|byte| b"*?[".contains(byte))
            .then(|| Glob::ignoring_case(pattern))
            .transpose()?;
        for (name, setting) in Setting::all().iter().flat_map(|it| it.names().map(move |name| (name, it))) {
            let shown = match &glob {
                Some(glob) => {
                    (!setting.is(Traits::HIDDEN) && glob.matches(name.as_bytes())).then_some(name.as_bytes())
                }
                None => pattern.eq_ignore_ascii_case(name.as_bytes()).then_some(pattern),
            };
            if let Some(shown) = shown {
                found.entry(name).or_insert((shown, setting));
            }
        }
    }
    Ok(reply.with(|out| {
        out.map(found.len());
        for (name, setting) in found.into_values() {
            out.bulk(name);
            out.bulk(&setting.get(&node.config));
        }
    }))
}

fn set(node: &mut Node, call: Call, args: Args, reply: Reply) -> Answer {
    let (pairs, []) = args.rest().as_chunks() else { return Err(CommandError::Syntax) };
    let mut settings = Vec::new();
    for (index, &[name, _]) in pairs.iter().enumerate() {
        settings.push(changeable(node, call, name)?);
        if pairs[..index].iter().any(|[earlier, _]| earlier.eq_ignore_ascii_case(name)) {
            return Err(failure(name, "duplicate parameter"));
        }
    }
    let mut new = Config::clone(&node.config);
    for (setting, &[name, value]) in settings.iter().zip(pairs) {
        setting.set(&mut new, value).map_err(|reason| failure(name, reason))?;
    }
    node.reconfigure(new).map_err(|reason| {
        let culprit = settings.iter().find(|setting| reason.contains(&setting.name)).unwrap_or(&settings[0]);
        let lead_in = if culprit.name.ends_with("port") { "Unable to listen on this port: " } else { "" };
        failure(culprit.name.as_bytes(), format_args!("{lead_in}{reason}"))
    })?;
    Ok(reply.ok())
}

fn changeable(node: &Node, call: Call, name: &[u8]) -> Result<&'static Setting, CommandError> {
    let setting = Setting::find(name).ok_or_else(|| {
        CommandError::quoting("Unknown option or number of arguments for CONFIG SET -", name, "")
    })?;
    if setting.is(Traits::IMMUTABLE) {
        return Err(failure(name, "can't set immutable config"));
    }
    if setting.is(Traits::PROTECTED)
        && !node.config.enable_protected_configs.allows(node.executor.clients()[call.id].peer().is_local)
    {
        return Err(failure(name, "can't set protected config"));
    }
    if setting.is(Traits::NEEDS_DATA) && node.executor.interruption() == Some(Interruption::Loading) {
        return Err(CommandError::text("LOADING Redis is loading the dataset in memory"));
    }
    Ok(setting)
}

fn failure(name: &[u8], reason: impl Display) -> CommandError {
    CommandError::quoting("CONFIG SET failed (possibly related to argument", name, &format!(") - {reason}"))
}

fn rewrite(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    let path =
        node.config.file.as_ref().ok_or(CommandError::Err("The server is running without a config file"))?;
    let failure =
        |cause: &dyn Display| CommandError::text(format_args!("ERR Rewriting config file: {cause}"));
    let users = node.executor.acl().config_lines().map_err(|cause| failure(&cause))?;
    node.config.rewrite(path, &users, &*node.files).map_err(|cause| failure(&cause))?;
    info!("CONFIG REWRITE wrote {}", path.display());
    Ok(reply.ok())
}

fn reset_stats(node: &mut Node, _: Call, _: Args, reply: Reply) -> Answer {
    node.executor.reset_stats();
    node.replication.reset_stats();
    node.durability.reset_counters();
    Ok(reply.ok())
}
