//! Admits a run of like requests on the strength of the first, which spares a pipeline most of the checks.
//!
//! That is sound because, of all that admission looks at, a command about data can change only the memory,
//! and which members are due, which bears on no more than how long others wait.

use super::Executor;
use super::admission::Admission;
use super::clients::ClientId;
use super::resolve::Request;
use crate::command::Flags;
use crate::resp::CommandError;

/// The flags of the last two kinds of request that ran, as pipelines often alternate. They last for one batch
/// at most.
#[derive(Default)]
pub(super) struct Precedents([Option<Flags>; 2]);

impl Executor {
    #[inline(always)]
    pub(super) fn admit_after(
        &mut self,
        precedents: &mut Precedents,
        id: ClientId,
        request: &Request,
    ) -> Result<Admission, CommandError> {
        if let Some(command) = request.command
            && precedents.0.contains(&Some(command.flags))
            && command.is_about_data()
            && command.arity.allows(request.args.argv().len())
            && !self.is_short_of_memory()
        {
            return Ok(Admission::Run(command));
        }
        let admission = self.admit(id, request);
        *precedents = match admission {
            Ok(Admission::Run(command)) if command.is_about_data() && !self.do_keys_matter(id) => {
                Precedents([Some(command.flags), precedents.0[0]])
            }
            _ => Precedents::default(),
        };
        admission
    }

    /// Whether two requests that differ only in their keys may be admitted differently.
    #[inline(always)]
    fn do_keys_matter(&self, id: ClientId) -> bool {
        !self.clients[id].login.user.is_unrestricted || self.keyspace.has_due_members(self.clients[id].db)
    }
}
