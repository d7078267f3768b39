//! What a row is. `table` lists them all.

mod collectives;
mod gasnet;
mod scale;
mod served;
mod table;

use std::path::Path;

pub use gasnet::Estimate;
pub use table::all;

use crate::gasnet::{self as c_program, Conduit};
use crate::mpi::Twin;
use crate::part::Part;
use crate::ucx::Choices;

/// A bound, which is a least value for a rate or an overlap, and a greatest for anything else.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    /// On the figure itself.
    Figure(f64),
    /// On the ratio to the floor.
    Floor(f64),
    /// On the ratio to the better, in each round, of the peers that the row has.
    Peer(f64),
}

/// Where a row's figure for GASNet comes from.
#[derive(Clone, Copy)]
pub enum Gasnet {
    /// Worked out from the floor.
    Estimated(Estimate),
    /// The row's twin, built against the peer's prefix.
    Measured,
}

pub struct Row {
    pub name: String,
    pub subject: Part,
    /// With its label. In another unit than the subject's it is only a yardstick.
    pub floor: Option<(&'static str, Part)>,
    pub ucx: Option<&'static Choices>,
    /// The same trial in Open MPI, which no target depends on.
    pub mpi: Option<Twin>,
    /// The same trial through the GASNet-EX API.
    pub twin: Option<c_program::Twin>,
    /// The figure is the twin's on Hydrant's library, and the Rust API only stands beside it.
    pub through_c: bool,
    /// Likewise for the GASPI program, whose peer is GPI-2.
    pub through_gaspi: bool,
    pub gasnet: Option<Gasnet>,
    /// No GASNet that can be run here does what the twin does.
    lacks_gasnet: bool,
    /// The bound on its ratio to GASNet's ofi conduit, which takes over where that is installed.
    against_ofi: Option<f64>,
    pub target: Target,
    /// For a row that compares Hydrant with itself: the earlier row that must be met too.
    pub baseline: Option<String>,
    pub rounds: u32,
    /// It is a count, which one round settles.
    pub is_exact: bool,
    pub note: Option<&'static str>,
    /// A note that holds only while GASNet, or GPI-2, is not measured.
    pub caveat: Option<&'static str>,
}

impl Row {
    fn new(name: impl Into<String>, subject: Part, target: Target) -> Self {
        Self {
            name: name.into(),
            subject,
            floor: None,
            ucx: None,
            mpi: None,
            twin: None,
            through_c: false,
            through_gaspi: false,
            gasnet: None,
            lacks_gasnet: false,
            against_ofi: None,
            target,
            baseline: None,
            rounds: 15,
            is_exact: false,
            note: None,
            caveat: None,
        }
    }

    /// Has the peer's GASNet take turns in this row, if the C program has its trial.
    pub fn measure_gasnet(&mut self, prefix: &Path) {
        if let (Some(twin), Some(bound)) = (&mut self.twin, self.against_ofi)
            && Conduit::Ofi.is_in(prefix)
        {
            (twin.conduit, self.target, self.lacks_gasnet) =
                (Conduit::Ofi, Target::Peer(bound), false);
        }
        if self.twin.is_some() && !self.lacks_gasnet {
            (self.gasnet, self.caveat) = (Some(Gasnet::Measured), None);
        }
    }

    /// Has the peer's GPI-2 take turns in this row, if it is GASPI's.
    pub fn measure_gpi2(&mut self) {
        if self.through_gaspi {
            (self.target, self.caveat) = (Target::Peer(crate::gaspi::SHARE), None);
        }
    }

    /// What the peer's GASNet does in this row.
    pub fn gasnet_twin(&self) -> Option<c_program::Twin> {
        self.twin.filter(|_| matches!(self.gasnet, Some(Gasnet::Measured)))
    }

    pub fn estimate(&self) -> Option<Estimate> {
        match self.gasnet? {
            Gasnet::Estimated(estimate) => Some(estimate),
            Gasnet::Measured => None,
        }
    }

    fn floor(self, label: &'static str, part: Part) -> Self {
        Self { floor: Some((label, part)), ..self }
    }

    fn ucx(self, choices: &'static Choices) -> Self {
        Self { ucx: Some(choices), ..self }
    }

    /// `link` and `ranks` are the subject's.
    fn mpi(self, link: &str, ranks: u32) -> Self {
        let twin = |trial| Twin { trial, ranks, shared: link == "shm" };
        Self { mpi: self.subject.trial().map(twin), ..self }
    }

    /// `link` and `ranks` are the subject's. A trial that the C program lacks gets no twin.
    fn twin(self, link: &str, ranks: u32) -> Self {
        let name = self.subject.trial().map(|trial| trial.name);
        let trial = c_program::TRIALS.into_iter().find(|trial| Some(trial.name) == name);
        let twin = |trial| c_program::Twin { trial, ranks, conduit: Conduit::beside(link) };
        Self { twin: trial.map(twin), ..self }
    }

    fn gasnet(self, estimate: Estimate) -> Self {
        Self { gasnet: Some(Gasnet::Estimated(estimate)), ..self }
    }

    fn without_gasnet(self) -> Self {
        Self { lacks_gasnet: true, ..self }
    }

    fn baseline(self, name: impl Into<String>) -> Self {
        Self { baseline: Some(name.into()), ..self }
    }

    fn slow(self) -> Self {
        Self { rounds: 3, ..self }
    }

    fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    fn note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    fn caveat(self, caveat: &'static str) -> Self {
        Self { caveat: Some(caveat), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unit::Unit;

    #[test]
    fn every_row_has_what_its_target_needs() {
        let rows = all();
        for (index, row) in rows.iter().enumerate() {
            let earlier = |name: &String| rows[..index].iter().any(|it| it.name == *name);
            let floor = row.floor.as_ref().map(|(_, part)| part.unit());
            let comparable = match row.target {
                Target::Floor(_) => floor == Some(row.subject.unit()),
                Target::Peer(_) => row.ucx.is_some() || row.gasnet.is_some(),
                Target::None | Target::Figure(_) => true,
            };
            assert!(comparable && !earlier(&row.name), "{}", row.name);
            assert!(row.gasnet.is_none() || floor == Some(Unit::Seconds), "{}", row.name);
            // So no table mixes estimates with measurements.
            assert!(row.gasnet.is_none() || row.twin.is_some(), "{}", row.name);
            assert!(row.baseline.iter().all(earlier), "{}", row.name);
        }
    }
}
