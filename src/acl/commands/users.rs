//! Changing, listing and storing users.

use std::path::Path;

use tracing::warn;

use super::{Asker, FOR_ADMINS, Handler};
use crate::acl::selector::Selector;
use crate::acl::user::{BadRule, DEFAULT_USER, RuleError, User};
use crate::acl::{Acl, file};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group, Run};
use crate::resp::{CommandError, Reply, Writer};

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Server, "acl", "Manages users and their permissions."),
    Command::<Handler>::new(Group::Server, "acl|setuser", AtLeast(3), Run::Server(setuser))
        .docs("username [rule]...", "Applies rules to a user, who is created if need be.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|deluser", AtLeast(3), Run::Server(deluser))
        .docs("username...", "Removes users, and closes their connections.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|getuser", Exactly(3), Run::Server(getuser))
        .docs("username", "Returns a user's flags, password hashes and permissions.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|list", Exactly(2), Run::Server(list))
        .docs("", "Returns each user as a line of the ACL file.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|users", Exactly(2), Run::Server(users))
        .docs("", "Returns the names of the users.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|load", Exactly(2), Run::Server(load))
        .docs("", "Replaces the users by those of the ACL file.")
        .flags(FOR_ADMINS),
    Command::<Handler>::new(Group::Server, "acl|save", Exactly(2), Run::Server(save))
        .docs("", "Writes the users to the ACL file.")
        .flags(FOR_ADMINS),
];

fn setuser(acl: &mut Acl, _: Asker, mut args: Args, reply: Reply) -> Answer {
    let name = args.bytes()?;
    let user = match acl.user(name) {
        Some(user) => user.clone(),
        None => User::new(name, &acl.config, acl.table).map_err(CommandError::Err)?,
    };
    let user = user.with_rules(args.rest(), &acl.config).map_err(|BadRule { rule, error, .. }| {
        let rule = CommandError::excerpt(&rule);
        match error {
            RuleError::Unclosed => CommandError::text(format_args!("ERR {error} starting at '{rule}'.")),
            _ => CommandError::text(format_args!("ERR Error in ACL SETUSER modifier '{rule}': {error}")),
        }
    })?;
    acl.put_user(user);
    Ok(reply.ok())
}

fn deluser(acl: &mut Acl, _: Asker, args: Args, reply: Reply) -> Answer {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(CommandError::Err("The 'default' user cannot be removed"));
    }
    Ok(reply
        .count(acl.change_users(|users| args.rest().iter().filter_map(|&name| users.remove(name)).count())))
}

fn getuser(acl: &mut Acl, _: Asker, mut args: Args, reply: Reply) -> Answer {
    let Some(user) = acl.user(args.bytes()?) else { return Ok(reply.null()) };
    Ok(reply.with(|out| {
        let flags = user.flags();
        out.map(6);
        out.text("flags");
        out.set(flags.len());
        flags.iter().for_each(|flag| out.text(flag));
        out.text("passwords");
        out.bulks(user.password_hashes());
        write_permissions(&user.root, out);
        out.text("selectors");
        out.array(user.selectors.len());
        for selector in &user.selectors {
            out.map(3);
            write_permissions(selector, out);
        }
    }))
}

fn write_permissions(selector: &Selector, out: &mut Writer) {
    for (name, rules) in [
        ("commands", selector.command_rules()),
        ("keys", selector.key_rules()),
        ("channels", selector.channel_rules()),
    ] {
        out.text(name);
        out.bulk(&rules.join(&b' '));
    }
}

fn list(acl: &mut Acl, _: Asker, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulks(acl.file_lines()))
}

fn users(acl: &mut Acl, _: Asker, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulks(acl.users().map(|user| &user.name)))
}

fn acl_file(acl: &Acl) -> Result<&Path, CommandError> {
    acl.config.aclfile.as_deref().ok_or(CommandError::Err(
        "This Redis instance is not configured to use an ACL file. Set 'aclfile', or store the users in the config \
         file with CONFIG REWRITE.",
    ))
}

fn load(acl: &mut Acl, _: Asker, _: Args, reply: Reply) -> Answer {
    acl_file(acl)?;
    let loaded = file::load_users(&acl.config, acl.table, &*acl.files).map_err(|reason| {
        CommandError::text(format_args!(
            "ERR {reason} WARNING: ACL errors detected, no change to the previously active ACL rules was performed"
        ))
    })?;
    acl.change_users(|users| *users = loaded);
    Ok(reply.ok())
}

fn save(acl: &mut Acl, _: Asker, _: Args, reply: Reply) -> Answer {
    let path = acl_file(acl)?;
    let mut text = acl.file_lines().join(&b'\n');
    text.push(b'\n');
    acl.files.replace(path, &text).map_err(|error| {
        warn!("ACL SAVE could not write {}: {error}", path.display());
        CommandError::text(format_args!("ERR There was an error trying to save the ACLs: {error}"))
    })?;
    Ok(reply.ok())
}
