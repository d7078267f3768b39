//! The demo's jobs, in the order in which they run.

use hydrant_boot::Placement;

/// One job, and one row of the table.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scene {
    Histogram,
    Halo,
    StoppedEngine,
    StoppedInline,
}

impl Scene {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Histogram => "histogram",
            Self::Halo => "halo exchange",
            Self::StoppedEngine | Self::StoppedInline => "target stopped",
        }
    }

    pub(super) fn ranks(self) -> u32 {
        match self {
            Self::Histogram | Self::Halo => 4,
            Self::StoppedEngine | Self::StoppedInline => 2,
        }
    }

    pub(super) fn placement(self) -> Placement {
        match self {
            Self::StoppedInline => Placement::Inline,
            _ => Placement::Engine,
        }
    }

    /// Its ranks and engines. Each rank is a node, and so has an engine to itself.
    pub(super) fn processes(self) -> usize {
        self.ranks() as usize * if self.placement() == Placement::Engine { 2 } else { 1 }
    }
}
