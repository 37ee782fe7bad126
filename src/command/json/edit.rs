//! Changing each value that a path selects, all or none.

use smallvec::SmallVec;

use super::limits::Limits;
use super::{NO_KEY, reworded};
use crate::command::Answer;
use crate::keyspace::{Dialect, Edit, Event, Key, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::value::Json;
use crate::value::json::{Change, Item, Matches, Path, Place};

/// What a command makes of one value.
pub enum Verdict<'a, T> {
    WrongKind,
    Leave(T),
    Make(Change<'a>, T),
}

/// One for each value that a path selects, unless it is of the wrong kind.
pub type Answers<T> = SmallVec<[Option<T>; 1]>;

/// `judge` is given a value and its depth. All are judged before any is changed.
#[inline]
pub fn edit_each<'a, T>(
    cx: &mut WriteCtx,
    key: Key,
    path: &Path,
    event: Event,
    judge: impl Fn(Item, usize) -> Result<Verdict<'a, T>, CommandError>,
) -> Result<Answers<T>, CommandError> {
    cx.require(Dialect::Modules)?;
    let limits = Limits::of(cx);
    let edited = cx.update(key, |json: &mut Json, _| {
        let (mut answers, mut changes) = (Answers::new(), SmallVec::<[_; 1]>::new());
        let mut matches = Matches::new();
        path.select_into(json, &mut limits.budget(), &mut matches)?;
        for found in &mut matches {
            let (change, answer) = judge(found.item, found.place.len())?.split();
            if let Some(change) = change {
                changes.push((std::mem::take(&mut found.place), answers.len(), change));
            }
            answers.push(answer);
        }
        drop(matches);
        limits.check_growth(changes.iter().map(|(.., change)| change.added_bytes()).sum())?;
        // From the back, no change moves a value whose turn is yet to come.
        changes.sort_by(|(first, ..), (second, ..)| second.cmp(first));
        let mut previous = None;
        for (place, index, change) in &changes {
            if previous.replace(place) != Some(place) {
                json.apply(place, change);
                continue;
            }
            // A value that is selected again has changed since it was judged. It is too late to fail.
            let verdict = json.at(place).and_then(|item| judge(item, place.len()).ok());
            let (change, answer) = verdict.map_or((None, None), Verdict::split);
            change.inspect(|change| json.apply(place, change));
            answers[*index] = answer;
        }
        Ok(Edit::changed_if(!changes.is_empty(), answers, event))
    });
    edited.map_err(reworded)?.ok_or(NO_KEY)
}

impl<'a, T> Verdict<'a, T> {
    #[inline]
    fn split(self) -> (Option<Change<'a>>, Option<T>) {
        match self {
            Self::WrongKind => (None, None),
            Self::Leave(answer) => (None, Some(answer)),
            Self::Make(change, answer) => (Some(change), Some(answer)),
        }
    }
}

/// A legacy path gets the last answer, or else `none`.
pub fn answer<T>(
    reply: Reply,
    is_legacy: bool,
    answers: Answers<T>,
    none: CommandError,
    write: impl Fn(&mut Writer, T),
) -> Answer {
    if is_legacy {
        let last = answers.into_iter().flatten().next_back().ok_or(none)?;
        return Ok(reply.with(|out| write(out, last)));
    }
    Ok(reply.with(|out| {
        out.array(answers.len());
        for answer in answers {
            match answer {
                Some(answer) => write(out, answer),
                None => out.null(),
            }
        }
    }))
}

/// The places of the matches that lie inside no other, each once, from the back.
pub fn outermost(matches: Matches) -> SmallVec<[Place; 1]> {
    let mut places: SmallVec<[Place; 1]> = matches.into_iter().map(|found| found.place).collect();
    places.sort_unstable();
    places.dedup_by(|later, kept| later.starts_with(kept));
    places.reverse();
    places
}
