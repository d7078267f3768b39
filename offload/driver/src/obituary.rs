//! This process's [`Losses`], on the heap and shared by its threads.

use std::ops::Deref;
use std::sync::Arc;

use hydrant_core::shared::{Loss, LossReader, Losses, Word};

/// The losses so far.
pub struct Obituary(Losses<Box<[Word]>>);

impl Obituary {
    /// An empty one.
    pub fn new(ranks: u32) -> Arc<Self> {
        Arc::new(Self(Losses::new((0..ranks).map(|_| Word::new(0)).collect())))
    }
}

impl Deref for Obituary {
    type Target = Losses<Box<[Word]>>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Gives each change to an [`Obituary`] once.
pub struct Subscriber {
    obituary: Arc<Obituary>,
    reader: LossReader<Box<[u8]>>,
}

impl Subscriber {
    /// One that has seen nothing.
    pub fn new(obituary: Arc<Obituary>) -> Self {
        Self { reader: LossReader::new(vec![0; obituary.ranks()].into()), obituary }
    }

    /// Whether [`next_loss`](Self::next_loss) may have one.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.reader.has_news(&self.obituary.0)
    }

    /// A rank of which more is known than was last given.
    #[cold]
    pub fn next_loss(&mut self) -> Option<Loss> {
        self.reader.next_loss(&self.obituary.0)
    }
}
