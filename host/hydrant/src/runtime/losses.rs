//! Taking in the news of ranks that have died or left, and getting ready to go.

use hydrant_core::collective::Order;
use hydrant_core::{Fate, Operation, Rank};
use hydrant_offload::Loss;

use super::remote::Placement;
use super::{Remote, Runtime, Tag};
use crate::Result;
use crate::error::lost;

impl Runtime {
    /// Says whether there was any.
    #[inline(always)]
    pub(super) fn take_losses(&mut self) -> bool {
        let has_news = self.losses.has_news();
        if has_news {
            self.lose();
        }
        has_news
    }

    /// Returns once this rank's core has shut out every rank that is known to be lost.
    pub fn shut_out_the_lost(&mut self) {
        if self.take_losses() {
            self.router.remote.watch.kick();
        }
        self.router.remote.wait_for_orders();
    }

    #[cold]
    fn lose(&mut self) {
        while let Some(loss) = self.losses.next_loss() {
            self.router.neighbourhood.lose(loss.rank);
            self.router.remote.lose(loss);
            for mailbox in self.mailboxes.iter_mut().filter(|_| loss.host_is_gone) {
                // SAFETY: only that rank's program sent as it, and had ended before this was recorded.
                unsafe { mailbox.reclaim(loss.rank) };
            }
        }
    }
}

impl Remote {
    /// What has become of `rank`, if anything.
    #[inline(always)]
    pub fn fate(&self, rank: Rank) -> Option<Fate> {
        self.tags.obituary.fate(rank)
    }

    /// An engine also hears by itself, but perhaps later.
    fn lose(&mut self, loss: Loss) {
        match &mut self.placement {
            Placement::Inline(inline) => inline.lose(loss),
            Placement::Engine(engine) => {
                engine.order(&Order::Lose { rank: loss.rank, fate: loss.fate })
            }
        }
    }

    /// Returns once the core has carried out every order.
    pub fn wait_for_orders(&self) {
        if let Placement::Engine(engine) = &self.placement {
            engine.wait_for_orders();
        }
    }

    /// Whether all that this rank has sent is delivered. If not, a wait for it will be rung.
    pub fn is_drained(&mut self) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.is_drained(),
            Placement::Engine(engine) => engine.is_drained(&mut self.tags),
        }
    }

    /// Has the next `is_drained` count what an engine has received since the last.
    pub fn forget_drain(&mut self) {
        if let Placement::Engine(engine) = &mut self.placement {
            engine.forget_drain();
        }
    }

    /// Marks what has been sent so far. Returns false if there was no room to.
    pub fn begin_flush(&mut self) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.begin_flush(),
            Placement::Engine(engine) => return engine.begin_flush(&mut self.tags),
        }
        true
    }

    /// Whether what was marked is delivered. If not, a wait for it will be rung.
    pub fn is_flushed(&mut self) -> bool {
        match &self.placement {
            Placement::Inline(inline) => inline.core.is_flushed(),
            Placement::Engine(_) => self.tags.is_done(Tag::DRAIN),
        }
    }

    /// Stops an engine that is flushed from serving this rank.
    pub fn close(&mut self) {
        if let Placement::Engine(engine) = &mut self.placement {
            engine.close(&mut self.tags);
        }
    }

    /// Refuses what is sure to fail.
    #[inline(always)]
    pub(super) fn check_target(&self, peer: Rank, operation: &Operation) -> Result<()> {
        use Operation::{Call, Fetch, Get, GetStrided};
        match (self.fate(peer), operation) {
            (Some(fate), Get { .. } | GetStrided { .. } | Fetch { .. } | Call { .. })
            | (Some(fate @ Fate::Dead), _) => Err(lost(peer, fate)),
            _ => Ok(()),
        }
    }
}
