//! Loads that only look at a folder.

use super::files::refusal;
use super::{Found, Loader, Target};
use crate::persistence::aof::Cutoff;
use crate::persistence::rdb::ExpiredKeys;

impl Loader {
    /// Also reads a snapshot that a start would pass over.
    pub(super) fn check_dir(&mut self, target: &mut dyn Target) -> Result<Found, String> {
        let (found, snapshot) = (self.load_dir(target)?, self.dir.snapshot.clone());
        match (&found.aof, self.dir.exists(&snapshot)) {
            (None, false) if !self.dir.exists(&self.dir.aof_folder) => {
                return Err(format!("{} holds neither a snapshot nor a log", self.dir.path.display()));
            }
            (Some(_), true) => _ = self.read_snapshot(&snapshot, ExpiredKeys::Keep, target)?,
            _ => {}
        }
        Ok(found)
    }

    /// Fails unless the AOF's timestamps show which of its writes came by then.
    pub(super) fn load_until(&mut self, unix_seconds: i64, target: &mut dyn Target) -> Result<Found, String> {
        let aof = self.find_aof()?.ok_or_else(|| format!("{} holds no log", self.dir.path.display()))?;
        self.check_strays(&aof)?;
        let begun = aof.files().first().and_then(|base| self.dir.read_aux(base).parsed::<i64>("ctime"));
        if let Some(begun) = begun.filter(|&begun| begun > unix_seconds) {
            return Err(refusal(
                &aof.name(),
                format_args!("it goes back only to its last rewrite, at {begun}"),
            ));
        }
        self.expect(&aof.files());
        self.cutoff = Cutoff::at(Some(unix_seconds));
        if self.replay(&aof, target)?.has_commands && !self.cutoff.has_begun {
            return Err(refusal(
                &aof.name(),
                "it has no timestamp up to then, as aof-timestamp-enabled was off",
            ));
        }
        Ok(Found::default())
    }
}
