//! What an offloaded handler is allowed.

use std::ops::Range;

use hydrant_core::handler::{Grant, Licence, MAX_BUDGET, MAX_GRANTS};

use crate::pointer::Place;
use crate::{Cause, Job, NOTICE_SLOTS, Plain, RequestHandler, Result, Segment};

const DEFAULT_BUDGET: u32 = 100_000;

/// What an offloaded handler may touch on this rank. Ranks may grant different things.
#[derive(Clone, Default)]
#[must_use]
pub struct Grants {
    segments: Vec<(Place, bool)>,
    notices: Range<u32>,
    host: Option<RequestHandler>,
    budget: Option<u32>,
}

impl Grants {
    /// Nothing but its call's arguments and payload.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets it read this rank's part of a segment, until that is [deleted](Job::delete). Segments
    /// are numbered from zero as they are granted, up to [`MAX_GRANTS`].
    pub fn read<T: Plain>(mut self, segment: &Segment<T>) -> Self {
        self.segments.push((segment.own.place, false));
        self
    }

    /// As [`read`](Self::read), and lets it write there too.
    pub fn write<T: Plain>(mut self, segment: &Segment<T>) -> Self {
        self.segments.push((segment.own.place, true));
        self
    }

    /// Lets it set these notifications.
    pub fn notices(self, slots: Range<u32>) -> Self {
        Self { notices: slots, ..self }
    }

    /// Lets it pass a call on to this handler, which gets it as a request from the caller.
    pub fn host(self, handler: RequestHandler) -> Self {
        Self { host: Some(handler), ..self }
    }

    /// Stops a call after so many instructions, or a native one after so many accesses. The
    /// default is 100,000 and the most is 10,000,000.
    pub fn budget(self, instructions: u32) -> Self {
        Self { budget: Some(instructions), ..self }
    }

    /// A licence that lacks only its code.
    pub(super) fn check(&self, job: &Job) -> Result<Licence> {
        let (Range { start, end }, budget) =
            (self.notices.clone(), self.budget.unwrap_or(DEFAULT_BUDGET));
        let handlers = job.with(|runtime| runtime.router.handlers[0])?;
        if self.segments.len() > MAX_GRANTS {
            return Err(
                Cause::Limit { what: "segments granted to a handler", most: MAX_GRANTS }.into()
            );
        } else if budget > MAX_BUDGET {
            return Err(Cause::Limit {
                what: "instructions in a budget",
                most: MAX_BUDGET as usize,
            }
            .into());
        } else if start > end || end > NOTICE_SLOTS {
            return Err(Cause::BadSlots { start, end }.into());
        } else if let Some(RequestHandler(index)) = self.host.filter(|it| it.0 as usize >= handlers)
        {
            return Err(Cause::UnknownHandler { class: "request", index }.into());
        }
        let host = self.host.map_or(0, |handler| u64::from(handler.0) + 1);
        let mut licence = Licence { budget, notices: [start, end], host, ..Licence::default() };
        for (grant, &(place, is_writable)) in licence.grants.iter_mut().zip(&self.segments) {
            job.directory.find(place, 0)?;
            *grant = Grant::new(place.address(), place.size, is_writable);
        }
        Ok(licence)
    }
}

impl std::fmt::Debug for Grants {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grants").field("segments", &self.segments.len()).finish_non_exhaustive()
    }
}
