//! The subcommands of CLIENT with which a client keeps a cache of its own.

use std::collections::BTreeSet;

use super::{BYTES_PER_PREFIX, ClientTracking, Mode, Prefix, Tracking, overlapping};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command};
use crate::executor::commands::own;
use crate::executor::{ClientId, Lent, Session};
use crate::memory::Allowance;
use crate::resp::{CommandError, Reply};

type Handler = Lent<Tracking>;

pub const COMMANDS: &[Command<Handler>] = &[
    own::<Handler>("client|tracking", AtLeast(3), tracking).docs(
        "<ON | OFF> [REDIRECT id:int] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Has the server say when a key that the connection may have cached changes.",
    ),
    own::<Handler>("client|caching", Exactly(3), caching)
        .docs("<YES | NO>", "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."),
    own::<Handler>("client|getredir", Exactly(2), get_redirect)
        .docs("", "Returns the id of the client that gets the connection's invalidations."),
    own::<Handler>("client|trackinginfo", Exactly(2), tracking_info)
        .docs("", "Shows how the connection is tracked."),
];

/// CLIENT TRACKING's options as they were sent.
#[derive(Default)]
struct Options<'a> {
    redirect: Option<ClientId>,
    prefixes: Vec<&'a [u8]>,
    broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

impl<'a> Options<'a> {
    fn parse(session: &Session, mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match &*word {
                b"REDIRECT" if options.redirect.is_some() && !args.is_empty() => {
                    return Err(CommandError::Err("A client can only redirect to a single other client"));
                }
                b"REDIRECT" => {
                    let missing = CommandError::Err("The client ID you want redirect to does not exist");
                    options.redirect = Some(session.clients.find(args.integer()? as u64).ok_or(missing)?);
                }
                b"PREFIX" => options.prefixes.push(args.bytes()?),
                b"BCAST" => options.broadcast = true,
                b"OPTIN" => options.opt_in = true,
                b"OPTOUT" => options.opt_out = true,
                b"NOLOOP" => options.no_loop = true,
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(options)
    }

    /// The mode that they ask for, if they agree with each other and with the `old` one.
    fn mode(&self, old: Mode) -> Result<Mode, CommandError> {
        let switch = |what| {
            CommandError::text(format_args!(
                "ERR You can't switch {what} before disabling tracking for this client, and then re-enabling it \
                 with a different mode."
            ))
        };
        match (self.broadcast, self.opt_in, self.opt_out, old) {
            (false, ..) if !self.prefixes.is_empty() => {
                Err(CommandError::Err("PREFIX option requires BCAST mode to be enabled"))
            }
            _ if old != Mode::Off && self.broadcast != (old == Mode::Broadcast) => {
                Err(switch("BCAST mode on/off"))
            }
            (true, false, false, _) => Ok(Mode::Broadcast),
            (true, ..) => Err(CommandError::Err("OPTIN and OPTOUT are not compatible with BCAST")),
            (_, true, true, _) => Err(CommandError::Err("You can't specify both OPTIN mode and OPTOUT mode")),
            (_, true, _, Mode::OptOut) | (_, _, true, Mode::OptIn) => Err(switch("OPTIN/OPTOUT mode")),
            (_, true, ..) => Ok(Mode::OptIn),
            (_, _, true, _) => Ok(Mode::OptOut),
            _ => Ok(Mode::AllReads),
        }
    }

    /// The prefixes to add to the `old` ones, if no key would be under two.
    fn prefixes(&self, old: &BTreeSet<Prefix>) -> Result<BTreeSet<Prefix>, CommandError> {
        let overlap = |first: &[u8], which: &str, second: &[u8]| {
            let (first, second) = (CommandError::excerpt(first), CommandError::excerpt(second));
            CommandError::text(format_args!(
                "ERR Prefix '{first}' overlaps with {which} prefix '{second}'. Prefixes for a single client must \
                 not overlap."
            ))
        };
        let mut new = BTreeSet::new();
        for &prefix in &self.prefixes {
            if let Some(existing) = overlapping(old, prefix) {
                return Err(overlap(prefix, "an existing", existing));
            }
            if let Some(earlier) = overlapping(&new, prefix) {
                return Err(overlap(earlier, "another provided", prefix));
            }
            new.insert(prefix.into());
        }
        if self.broadcast && new.is_empty() {
            new.insert(Prefix::default());
        }
        Ok(new)
    }
}

fn tracking(tracking: &mut Tracking, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let (switch, options) = (args.keyword(), Options::parse(session, args)?);
    match switch.as_deref() {
        Some(b"ON") => {
            let old = &session.client().tracking;
            let new_bytes: usize =
                options.prefixes.iter().map(|prefix| prefix.len() + BYTES_PER_PREFIX).sum();
            Allowance::now().check_derived(old.heap_bytes + new_bytes)?;
            let new = ClientTracking {
                mode: options.mode(old.mode)?,
                prefixes: options.prefixes(&old.prefixes)?,
                redirect: options.redirect,
                skips_own_writes: options.no_loop,
                ..ClientTracking::default()
            };
            tracking.start(&mut session.clients[session.id], session.id, new);
        }
        Some(b"OFF") => tracking.stop(&mut session.clients[session.id], session.id),
        _ => return Err(CommandError::Syntax),
    }
    Ok(reply.ok())
}

fn caching(_: &mut Tracking, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let own = &mut session.client_mut().tracking;
    let complaint = match (args.keyword().as_deref(), own.mode) {
        (Some(b"YES"), Mode::OptIn) | (Some(b"NO"), Mode::OptOut) => {
            own.has_exception = true;
            return Ok(reply.ok());
        }
        (_, Mode::Off) => {
            "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled"
        }
        (Some(b"YES"), _) => "CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.",
        (Some(b"NO"), _) => "CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.",
        _ => return Err(CommandError::Syntax),
    };
    Err(CommandError::Err(complaint))
}

fn get_redirect(_: &mut Tracking, session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.integer(session.client().tracking.redirect_id()))
}

fn tracking_info(_: &mut Tracking, session: &mut Session, _: Args, reply: Reply) -> Answer {
    let own = &session.client().tracking;
    let mut flags = match (own.mode, own.has_exception) {
        (Mode::Off, _) => vec!["off"],
        (Mode::AllReads, _) => vec!["on"],
        (Mode::Broadcast, _) => vec!["on", "bcast"],
        (Mode::OptIn, false) => vec!["on", "optin"],
        (Mode::OptIn, true) => vec!["on", "optin", "caching-yes"],
        (Mode::OptOut, false) => vec!["on", "optout"],
        (Mode::OptOut, true) => vec!["on", "optout", "caching-no"],
    };
    flags.extend(own.skips_own_writes.then_some("noloop"));
    flags.extend(own.is_redirect_broken.then_some("broken_redirect"));
    Ok(reply.with(|out| {
        out.map(3);
        out.text("flags");
        out.set(flags.len());
        flags.iter().for_each(|flag| out.text(flag));
        out.text("redirect");
        out.integer(own.redirect_id());
        out.text("prefixes");
        out.bulks(&own.prefixes);
    }))
}
