//! The measurements behind each plot.

mod firehose;
mod overlap;
mod scaling;
mod sizes;

use crate::judge::Outcome;
use crate::plot::Plot;
use crate::programs::Kit;
use crate::{Result, gasnet, select};
use sizes::Measure;

const ROUNDS: u32 = 7;

pub enum Study {
    /// With its link, as the next has.
    Sizes(Measure, &'static str),
    Firehose(&'static str),
    Overlap,
    Scaling,
}

impl Study {
    pub fn all() -> Vec<Self> {
        let sizes = |measure| ["shm", "udp", "dpdk", "ofi"].map(|link| Self::Sizes(measure, link));
        let sizes = [Measure::Latency, Measure::Bandwidth].into_iter().flat_map(sizes);
        let others = [Self::Overlap, Self::Firehose("udp"), Self::Firehose("dpdk"), Self::Scaling];
        sizes.chain(others).collect()
    }

    fn subject(&self) -> String {
        match self {
            Self::Sizes(Measure::Latency, link) => format!("latency.{link}"),
            Self::Sizes(Measure::Bandwidth, link) => format!("bandwidth.{link}"),
            Self::Firehose(link) => format!("firehose.{link}"),
            Self::Overlap => "overlap".into(),
            Self::Scaling => "scaling".into(),
        }
    }

    pub fn name(&self) -> String {
        format!("plot.{}", self.subject())
    }

    pub fn file(&self) -> String {
        self.subject().replace('.', "-") + ".svg"
    }

    /// Whether it is drawn from that row's outcome.
    pub fn draws(&self, row: &str) -> bool {
        matches!(self, Self::Overlap) && select::answers_to(row, "overlap")
    }

    /// What a peer's GASNet does in it, if there is one.
    pub fn gasnet_twin(&self) -> Option<gasnet::Twin> {
        if let Self::Sizes(measure, link) = *self { Some(measure.gasnet_twin(link)) } else { None }
    }

    /// `simulated` is the most ranks in a simulation.
    pub fn measure(
        &self,
        kit: &Kit,
        rounds: Option<u32>,
        simulated: u32,
        rows: &[Outcome],
    ) -> Result<Plot> {
        let rounds = rounds.unwrap_or(ROUNDS);
        match *self {
            Self::Sizes(measure, link) => sizes::measure(kit, measure, link, rounds),
            Self::Firehose(link) => firehose::measure(&kit.programs, link, rounds),
            Self::Overlap => {
                Ok(overlap::plot(Vec::from_iter(rows.iter().filter(|it| self.draws(&it.name)))))
            }
            Self::Scaling => scaling::measure(&kit.programs, simulated),
        }
    }
}

/// Shows on the progress line that another point has been measured.
fn tick() {
    eprint!(".");
}
