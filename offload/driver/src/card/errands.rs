//! Reaching a rank's memory for its card.

use hydrant_core::card::Console;

use crate::window::ArenaWindow;
use crate::{Arena, Network, SystemError};

pub(super) struct Errands {
    console: Console<'static>,
    window: ArenaWindow,
    seen: u32,
}

impl Errands {
    pub fn new(
        arena: &Arena,
        network: &Network,
        console: Console<'static>,
    ) -> Result<Self, SystemError> {
        Ok(Self { console, window: ArenaWindow::new(arena, network)?, seen: 0 })
    }

    /// Says whether there was one to answer.
    pub fn serve(&mut self) -> bool {
        let Console { errand, answer, hatch, .. } = self.console;
        let Some(form) = errand.take(&mut self.seen) else { return false };
        // SAFETY: it is mapped for good, and is the agent's until the answer.
        let hatch = unsafe { std::slice::from_raw_parts_mut(hatch.as_ptr(), hatch.size()) };
        answer.publish(&form.answer(&mut self.window, hatch));
        true
    }
}
