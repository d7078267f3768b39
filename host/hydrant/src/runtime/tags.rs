//! Tags: the accounts by which a rank learns that its operations have finished.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use hydrant_core::collective::Verdict;
use hydrant_core::shared::TallyReader;
use hydrant_core::{Fate, Fault, Rank};
use hydrant_offload::Obituary;

use crate::error::{broken, lost, refused};
use crate::{Cause, Error, MAX_OPEN, Result};

/// Names a group of operations: a group's, a transfer's, or a blocking call's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Tag(u32);

/// What an event waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Finished,
    SourcesFree,
}

impl Tag {
    /// Inherits whatever nobody waits for any more. As a link or a root, it means none.
    pub const ABANDONED: Self = Self(0);
    /// Counts the buffers that have been taken back from collectives.
    pub const RECALL: Self = Self(1);
    /// Counts the times that an engine has found its core drained or flushed, or has closed it.
    pub const DRAIN: Self = Self(2);
    /// Beyond the user's, some are for blocking calls.
    const COUNT: usize = MAX_OPEN + 4096;
    /// The core's tallies from here on are free for other uses.
    pub const TALLIES: usize = 2 * Self::COUNT;

    /// Each tag has two tallies. The second is for puts that read their source until they finish.
    #[inline(always)]
    pub fn tally(self, holds_source: bool) -> u32 {
        2 * self.0 + u32::from(holds_source)
    }
}

/// Why something under a tag failed.
#[derive(Clone, Copy)]
pub(super) enum Failure {
    Refused(Fault),
    Lost(Rank, Fate),
    /// A barrier was given different names.
    Names,
    /// A team is broken, by this entry of `verdicts`.
    Broken(u32),
}

impl Failure {
    /// That of a tally's fault, which has left `seen`. An engine may hear of a loss before its host.
    #[cold]
    pub fn of(fault: Fault, seen: u32, obituary: &Obituary) -> Self {
        let fate = [Fate::Dead, Fate::Left].into_iter().find(|fate| fate.fault() == fault);
        let Some(fate) = fate else { return Self::Refused(fault) };
        obituary.overhear(TallyReader::lost_rank(seen), fate);
        Self::Lost(TallyReader::lost_rank(seen), fate)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    /// What the core's tallies read once all that was posted under the tag has finished.
    posted: [u32; 2],
    faults_seen: [u32; 2],
    /// Parts that the host has yet to finish: staged ones, collectives, and a notification of its own.
    pub owed: u32,
    pub fault: Option<Failure>,
    /// Its results are being thrown away.
    pub discarded: bool,
    /// Whether somebody holds it.
    held: bool,
    /// It has something in `kept`.
    keeps: bool,
    /// The tag that it was split from, at any remove; and for that one, how many such are held.
    root: u32,
    splits: u32,
    /// A list of the tags that it has inherited, and waits for.
    first_orphan: u32,
    next_orphan: u32,
}

pub(crate) struct Tags {
    accounts: Vec<Account>,
    free: Vec<Tag>,
    tallies: TallyReader<'static>,
    /// Buffers that are freed when their tags are.
    kept: HashMap<Tag, Vec<Box<dyn Any + Send>>>,
    /// Tags that may be opened afresh before the next search for orphans that have finished.
    until_sweep: usize,
    /// Each with whether the program has been given it as an error.
    verdicts: Vec<(Verdict, bool)>,
    pub(super) obituary: Arc<Obituary>,
}

impl Tags {
    pub fn new(tallies: TallyReader<'static>, obituary: Arc<Obituary>) -> Self {
        // Reserved now so that no later call allocates. Pages stay untouched until they are needed.
        let mut accounts = Vec::with_capacity(Tag::COUNT);
        accounts.resize(3, Account::default());
        Self {
            accounts,
            free: Vec::with_capacity(Tag::COUNT),
            tallies,
            kept: HashMap::new(),
            until_sweep: 0,
            verdicts: Vec::new(),
            obituary,
        }
    }

    #[inline]
    pub fn open(&mut self, parent: Option<Tag>) -> Result<Tag> {
        let tag = self.free.pop().map_or_else(|| self.open_afresh(), Ok)?;
        let root = parent.map_or(0, |parent| match self.account(parent).root {
            0 => parent.0,
            root => root,
        });
        self.accounts[root as usize].splits += u32::from(root != 0);
        let account = self.account(tag);
        (account.held, account.discarded, account.root, account.splits) = (true, false, root, 0);
        Ok(tag)
    }

    #[cold]
    fn open_afresh(&mut self) -> Result<Tag> {
        let full = self.accounts.len() == Tag::COUNT;
        if full || self.until_sweep == 0 {
            (0..self.accounts.len() as u32).for_each(|heir| self.reap_orphans(Tag(heir), true));
            self.until_sweep = self.accounts.len() / 4;
        }
        self.until_sweep = self.until_sweep.saturating_sub(1);
        match self.free.pop() {
            Some(tag) => Ok(tag),
            None if full => Err(Cause::Limit {
                what: "groups and transfers that are open or unfinished",
                most: MAX_OPEN,
            }
            .into()),
            None => {
                self.accounts.push(Account::default());
                Ok(Tag(self.accounts.len() as u32 - 1))
            }
        }
    }

    #[inline(always)]
    pub(super) fn account(&mut self, tag: Tag) -> &mut Account {
        &mut self.accounts[tag.0 as usize]
    }

    #[inline(always)]
    pub(super) fn count_posted(&mut self, tag: Tag, holds_source: bool) {
        let posted = &mut self.account(tag).posted[usize::from(holds_source)];
        *posted = posted.wrapping_add(1);
    }

    #[inline(always)]
    fn has_caught_up(&self, tag: Tag, holds_source: bool) -> bool {
        self.tallies.finished(tag.tally(holds_source))
            == self.accounts[tag.0 as usize].posted[usize::from(holds_source)]
    }

    /// Whether all under it has finished but for `owed` parts. Any fault is then in its account.
    #[inline]
    pub(super) fn is_done_but(&mut self, tag: Tag, owed: u32) -> bool {
        if self.account(tag).owed != owed
            || !self.has_caught_up(tag, false)
            || !self.has_caught_up(tag, true)
        {
            return false;
        }
        let account = &mut self.accounts[tag.0 as usize];
        for holds_source in [false, true] {
            let seen = &mut account.faults_seen[usize::from(holds_source)];
            let fault = self.tallies.new_fault(tag.tally(holds_source), seen);
            account.fault =
                account.fault.or(fault.map(|it| Failure::of(it, *seen, &self.obituary)));
        }
        if account.first_orphan != 0 {
            self.reap_orphans(tag, false);
        }
        self.account(tag).first_orphan == 0
    }

    #[inline]
    pub fn is_done(&mut self, tag: Tag) -> bool {
        self.is_done_but(tag, 0)
    }

    /// Frees the orphans that are done: all of them, or those up to the first that is not.
    #[inline(never)]
    fn reap_orphans(&mut self, heir: Tag, all: bool) {
        let (mut before, mut orphan) = (None, Tag(self.account(heir).first_orphan));
        while orphan != Tag::ABANDONED {
            let next = self.account(orphan).next_orphan;
            if self.is_done(orphan) {
                match before {
                    None => self.account(heir).first_orphan = next,
                    Some(before) => self.account(before).next_orphan = next,
                }
                self.merge(orphan, heir);
            } else if all {
                before = Some(orphan);
            } else {
                return;
            }
            orphan = Tag(next);
        }
    }

    /// Gives its outcome if it has reached `goal`, and leaves any fault to be given again.
    #[inline]
    pub fn outcome(&mut self, tag: Tag, goal: Goal) -> Option<Result<()>> {
        match goal {
            Goal::Finished => self
                .is_done(tag)
                .then(|| self.account(tag).fault.map_or(Ok(()), |it| Err(self.explain(it)))),
            Goal::SourcesFree => self.are_sources_free(tag).then_some(Ok(())),
        }
    }

    #[cold]
    pub(super) fn record(&mut self, verdict: Verdict) -> Failure {
        let index = self.verdicts.iter().rposition(|it| it.0 == verdict).unwrap_or_else(|| {
            self.verdicts.push((verdict, false));
            self.verdicts.len() - 1
        });
        Failure::Broken(index as u32)
    }

    pub(super) fn has_told(&self, verdict: Verdict) -> bool {
        self.verdicts.contains(&(verdict, true))
    }

    #[cold]
    fn explain(&mut self, failure: Failure) -> Error {
        match failure {
            Failure::Refused(fault) => refused(fault),
            Failure::Lost(rank, fate) => lost(rank, fate),
            Failure::Names => Cause::BarrierMismatch.into(),
            Failure::Broken(index) => {
                let (verdict, told) = &mut self.verdicts[index as usize];
                *told = true;
                broken(*verdict)
            }
        }
    }

    /// Gives its outcome if it is done, and forgets any fault.
    #[inline]
    pub fn take_outcome(&mut self, tag: Tag) -> Option<Result<()>> {
        self.outcome(tag, Goal::Finished).inspect(|_| self.account(tag).fault = None)
    }

    /// Gives its outcome and frees it, once it is done together with all that was split from it.
    #[inline]
    pub fn close_if_done(&mut self, tag: Tag) -> Option<Result<()>> {
        if self.account(tag).splits > 0 {
            self.adopt_forgotten(Some(tag));
        }
        self.take_outcome(tag).inspect(|_| self.free(tag))
    }

    /// Lets go of a tag. Whatever is unfinished under it, `heir` waits for.
    pub fn bequeath(&mut self, tag: Tag, heir: Tag) {
        let account = self.account(tag);
        account.held = false;
        let root = account.root as usize;
        self.accounts[root].splits = self.accounts[root].splits.saturating_sub(1);
        if self.is_done(tag) {
            self.merge(tag, heir);
        } else {
            self.account(tag).next_orphan =
                std::mem::replace(&mut self.account(heir).first_orphan, tag.0);
        }
    }

    /// Has `root` inherit the held tags that were split from it or, with none, abandons all held tags.
    #[cold]
    pub fn adopt_forgotten(&mut self, root: Option<Tag>) {
        for index in 0..self.accounts.len() {
            let account = &self.accounts[index];
            if account.held && root.is_none_or(|root| account.root == root.0) {
                self.bequeath(Tag(index as u32), root.unwrap_or(Tag::ABANDONED));
            }
        }
        self.account(root.unwrap_or(Tag::ABANDONED)).splits = 0;
    }

    /// How many finished calls were passed on to a host, wrapping.
    pub fn passed(&self) -> u32 {
        self.tallies.passed()
    }

    /// Keeps `buffer` until `tag` is freed.
    pub fn keep(&mut self, tag: Tag, buffer: Box<dyn Any + Send>) {
        self.account(tag).keeps = true;
        self.kept.entry(tag).or_default().push(buffer);
    }

    fn are_sources_free(&self, tag: Tag) -> bool {
        self.has_caught_up(tag, true)
            && self.orphans(tag).all(|orphan| self.are_sources_free(orphan))
    }

    fn orphans(&self, tag: Tag) -> impl Iterator<Item = Tag> {
        let link = |index: u32| (index != 0).then_some(Tag(index));
        std::iter::successors(link(self.accounts[tag.0 as usize].first_orphan), move |orphan| {
            link(self.accounts[orphan.0 as usize].next_orphan)
        })
    }

    /// A tag and its orphans, at any remove.
    pub(super) fn descendants(&self, tag: Tag) -> Vec<Tag> {
        [tag]
            .into_iter()
            .chain(self.orphans(tag).flat_map(|orphan| self.descendants(orphan)))
            .collect()
    }

    fn merge(&mut self, done: Tag, heir: Tag) {
        let fault = self.account(done).fault.take();
        self.account(heir).fault = self.account(heir).fault.or(fault);
        self.free(done);
    }

    #[inline]
    fn free(&mut self, tag: Tag) {
        let account = self.account(tag);
        account.held = false;
        if std::mem::take(&mut account.keeps) {
            self.kept.remove(&tag);
        }
        self.free.push(tag);
    }
}
