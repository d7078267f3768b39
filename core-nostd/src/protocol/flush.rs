//! Knowing when what has been sent has arrived, for a rank that is about to go.

use super::Core;
use crate::wire::Lane;

impl Core<'_> {
    /// Whether all that has been queued is acknowledged, and no message waits for the host.
    pub fn is_drained(&self) -> bool {
        let limits = self.config.limits;
        self.outbound.iter().all(|budget| budget.left == limits.buffers)
            && self.transfers.left == limits.transfers
            && [Lane::Request, Lane::Reply].iter().all(|&it| self.inboxes[it as usize].waiting == 0)
    }

    /// Marks all that is queued or in flight. A core that others keep busy is never drained, but
    /// this much does end.
    #[cold]
    pub fn begin_flush(&mut self) {
        // The mark on a free entry is cleared when that is taken.
        self.works.iter_mut().for_each(|work| work.is_marked = true);
        self.marked = self.works.in_use() + self.native.as_mut().map_or(0, |it| it.mark());
    }

    /// Whether all that was marked is acknowledged, or its peer lost.
    pub fn is_flushed(&self) -> bool {
        self.marked == 0
    }
}
