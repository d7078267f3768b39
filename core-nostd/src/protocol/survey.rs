//! Summing up a core's state for somebody who looks on.

use super::Core;
use crate::Outlook;
use crate::wire::Lane;

impl Core<'_> {
    /// It goes through the peers while anything is outstanding, so it is not for every poll.
    #[cold]
    pub fn outlook(&self) -> Outlook {
        let limits = self.config.limits;
        let packets = self.outbound.iter().map(|budget| limits.buffers - budget.left);
        let others =
            [limits.transfers - self.transfers.left, limits.fetches - self.fetch_budget.left];
        let inboxes = [Lane::Request, Lane::Reply].map(|it| self.inboxes[it as usize].waiting);
        let mut outlook = Outlook {
            outbound: packets.chain(others).map(u32::from).sum(),
            inbound: inboxes.into_iter().map(u32::from).sum(),
            ..Outlook::default()
        };
        if let Some(collectives) = &self.collectives {
            collectives.survey(&mut outlook);
        }
        let peers = if outlook.outbound > 0 { &*self.peers } else { &[] };
        for (rank, peer) in (0..).zip(peers) {
            if peer.transfers > 0 || peer.fetches > 0 || peer.outbound.iter().any(|it| it.held > 0)
            {
                if let Some(place) = outlook.first_debtors.get_mut(outlook.debtors as usize) {
                    *place = rank;
                }
                outlook.debtors += 1;
            }
        }
        outlook
    }
}
