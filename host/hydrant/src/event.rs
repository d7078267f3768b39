//! Testing and waiting for one, some or all.

use std::fmt;

use crate::runtime::{Goal, Tag};
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Job, Result};

/// The completion of what a [`Group`](crate::Group) or a [`Transfer`](crate::Transfer) has started.
///
/// Any thread may test it or wait for it, any number of times. It gives the error of an operation
/// that failed, and leaves that for its group or transfer to give too.
///
/// ```
/// # let job = hydrant::Job::join()?;
/// let table = job.attach::<u8>(64)?;
/// let puts = [job.start_put(table.at(0, 0), vec![1; 32])?, job.start_put(table.at(0, 32), vec![2; 32])?];
/// let mut events = puts.each_ref().map(|put| Some(put.event()));
/// while events.iter().any(Option::is_some) {
///     job.wait_some(&mut events)?;
/// }
/// # Ok::<(), hydrant::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) job: &'a Job,
    /// `None` if nothing was left to do when it started.
    pub(crate) tag: Option<Tag>,
    pub(crate) goal: Goal,
}

impl Event<'_> {
    /// Polls once, and says whether it has happened.
    pub fn test(&self) -> Result<bool> {
        self.job.test_all(&mut [Some(*self)])
    }

    /// Waits until it has happened.
    pub fn wait(&self) -> Result<()> {
        self.job.wait_all(&mut [Some(*self)])
    }

    /// Says whether it has happened, without polling, and so without running any handler.
    pub fn peek(&self) -> Result<bool> {
        self.job.retire(&mut [Some(*self)], true).map(|retired| retired == 1)
    }
}

/// These set each event that has happened to `None`, and pass over those that are. One that failed
/// is set to `None` too, and ends the call with its error. All the events are this job's.
impl Job {
    /// Polls once, and returns how many more of `events` have happened.
    pub fn test_some(&self, events: &mut [Option<Event>]) -> Result<usize> {
        self.poll()?;
        self.retire(events, false)
    }

    /// Polls once, and says whether all of `events` have happened.
    pub fn test_all(&self, events: &mut [Option<Event>]) -> Result<bool> {
        self.test_some(events).map(|_| events.iter().all(Option::is_none))
    }

    /// Waits until one more of `events` has happened, if any is left, and returns how many have.
    pub fn wait_some(&self, events: &mut [Option<Event>]) -> Result<usize> {
        self.flush()?;
        let none_left = events.iter().all(Option::is_none);
        let mut some = || {
            self.retire(events, false).map(|retired| (retired > 0 || none_left).then_some(retired))
        };
        some()?.map_or_else(|| self.wait(Want::Operations, Wake::Rung, some), Ok)
    }

    /// Waits until all of `events` have happened.
    pub fn wait_all(&self, mut events: &mut [Option<Event>]) -> Result<()> {
        self.flush()?;
        // Each look goes on from the first that has not happened, so many events cost little more than one.
        let mut all = || {
            self.retire(events, true)?;
            let done = events.iter().take_while(|event| event.is_none()).count();
            events = &mut std::mem::take(&mut events)[done..];
            Ok(events.is_empty().then_some(()))
        };
        all()?.map_or_else(|| self.wait(Want::Operations, Wake::Rung, all), Ok)
    }

    fn retire(&self, events: &mut [Option<Event>], in_order: bool) -> Result<usize> {
        self.with(|runtime| {
            let (tags, mut retired) = (&mut runtime.router.remote.tags, 0);
            for slot in events {
                let Some(event) = slot else { continue };
                if !std::ptr::eq(event.job, self) {
                    return Err(crate::error::setup("the event is another job's"));
                }
                let Some(outcome) =
                    event.tag.map_or(Some(Ok(())), |tag| tags.outcome(tag, event.goal))
                else {
                    if in_order { break } else { continue }
                };
                (*slot, retired) = (None, retired + 1);
                outcome?;
            }
            Ok(retired)
        })?
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("goal", &self.goal).finish_non_exhaustive()
    }
}
