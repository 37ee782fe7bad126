//! Sets. The expiry of their members is in `member_expiry`.

mod algebra;
mod members;

use super::Command;
use crate::resp::{Replied, Reply, Writer};
use crate::value::Member;

pub const COMMANDS: &[&[Command]] = &[algebra::COMMANDS, members::COMMANDS];

#[inline(always)]
pub fn write_name(out: &mut Writer, member: Member) {
    match member {
        Member::Text(text) => out.bulk(text),
        Member::Integer(integer) => out.bulk_integer(integer),
    }
}

#[inline]
fn reply_with_set<'a>(reply: Reply, len: usize, members: impl Iterator<Item = Member<'a>>) -> Replied {
    reply.with(|out| {
        out.set(len);
        members.for_each(|member| write_name(out, member));
    })
}
