//! Looking into a rank's card.

use hydrant_core::card::{Console, Trace, Vitals};

use crate::Job;

/// The card that runs a rank's core. Reading it takes no lock, and nothing from the card.
#[derive(Clone, Copy)]
pub struct Card<'a>(&'a Console<'static>);

impl Job {
    /// This rank's card, if it has `--progress firmware`.
    ///
    /// ```
    /// # let job = hydrant::Job::join()?;
    /// if let Some(card) = job.card() {
    ///     println!("{} bytes of stack", card.vitals().stack_used);
    ///     card.trace().for_each(|entry| println!("{entry}"));
    /// }
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    pub fn card(&self) -> Option<Card<'_>> {
        self.console.as_ref().map(Card)
    }
}

impl Card<'_> {
    /// Its own counters, as of its last poll. [`Job::counters`] has those of its core.
    pub fn vitals(&self) -> Vitals {
        self.0.vitals.load()
    }

    /// Up to the last 127 things that it did, oldest first.
    pub fn trace(&self) -> impl Iterator<Item = Trace> + use<> {
        Vec::from_iter(self.0.trace.read()).into_iter()
    }
}

impl std::fmt::Debug for Card<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Card").field(&self.vitals()).finish()
    }
}
