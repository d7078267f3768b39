//! Tags: the counters by which a rank learns that its operations have finished.

use hydrant_core::Fault;
use hydrant_core::shared::TallyReader;

use crate::error::refused;
use crate::{Cause, MAX_OPEN, Result};

/// Names a group of operations: a scope's, a transfer's, or a blocking call's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tag(pub u32);

impl Tag {
    /// Blocking calls do not nest, so they share one that is always open.
    pub const BLOCKING: Self = Self(0);
    /// Tags from here on are free for other uses.
    pub const COUNT: usize = MAX_OPEN + 1;
}

#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    /// What the core's tally reads once all that was posted under the tag has finished.
    pub posted: u32,
    /// Parts that are still in staging space, under tags of their own.
    pub staged: u32,
    pub fault: Option<Fault>,
    faults_seen: u32,
}

pub(super) struct Tags {
    accounts: Vec<Account>,
    free: Vec<Tag>,
    /// `None` in a job with no core, where nothing is ever posted.
    tallies: Option<TallyReader<'static>>,
}

impl Tags {
    pub fn new(tallies: Option<TallyReader<'static>>) -> Self {
        // Reserved now so that no later call allocates. Pages stay untouched until they are needed.
        let mut accounts = Vec::with_capacity(Tag::COUNT);
        accounts.push(Account::default());
        Self { accounts, free: Vec::with_capacity(MAX_OPEN), tallies }
    }

    #[inline]
    pub fn open(&mut self) -> Result<Tag> {
        if let Some(tag) = self.free.pop() {
            return Ok(tag);
        }
        if self.accounts.len() == Tag::COUNT {
            return Err(Cause::Limit { what: "open transfers and scopes", most: MAX_OPEN }.into());
        }
        self.accounts.push(Account::default());
        Ok(Tag(self.accounts.len() as u32 - 1))
    }

    #[inline(always)]
    pub fn account(&mut self, tag: Tag) -> &mut Account {
        &mut self.accounts[tag.0 as usize]
    }

    #[inline(always)]
    pub fn count_posted(&mut self, tag: Tag) {
        let posted = &mut self.account(tag).posted;
        *posted = posted.wrapping_add(1);
    }

    #[inline]
    pub fn is_done(&self, tag: Tag) -> bool {
        let account = &self.accounts[tag.0 as usize];
        account.staged == 0
            && self.tallies.is_none_or(|tallies| tallies.finished(tag.0) == account.posted)
    }

    /// Frees a tag that is done, and gives its outcome.
    #[inline]
    pub fn close(&mut self, tag: Tag) -> Result<()> {
        if tag != Tag::BLOCKING {
            self.free.push(tag);
        }
        let account = &mut self.accounts[tag.0 as usize];
        let fault =
            self.tallies.and_then(|tallies| tallies.new_fault(tag.0, &mut account.faults_seen));
        account.fault.take().or(fault).map_or(Ok(()), |fault| Err(refused(fault)))
    }
}
