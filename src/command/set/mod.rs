//! Sets. The expiry of their members is in `member_expiry`.

mod algebra;
mod members;

use super::Command;
use crate::resp::{Replied, Reply};
use crate::value::set::Member;

pub const COMMANDS: &[&[Command]] = &[algebra::COMMANDS, members::COMMANDS];

#[inline]
fn reply_with_set<'a>(reply: Reply, len: usize, members: impl Iterator<Item = Member<'a>>) -> Replied {
    reply.with(|out| {
        out.set(len);
        members.for_each(|member| member.with_text(|text| out.bulk(text)));
    })
}
