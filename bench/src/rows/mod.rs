//! What a row is, and how rows are chosen by name.

mod collectives;
mod gasnet;
mod served;
mod table;

pub use gasnet::Estimate;
pub use table::all;

use crate::gasnet::{self as c_program, Conduit};
use crate::mpi::Twin;
use crate::rank::Trial;
use crate::ucx::Choices;
use crate::unit::Unit;

/// A trial in a job. The parts of a row that have the same `job` share its processes.
#[derive(Clone)]
pub struct Part {
    /// The options of `hydrant run`.
    pub job: String,
    /// Without one, the cost is the whole life of an empty job.
    pub trial: Option<&'static Trial>,
}

impl Part {
    /// In `job`, it stands for this program's path.
    pub const OWN_PROGRAM: &str = "hydrant-bench";

    /// Inline ranks, whose paged memory refuses what a NIC would.
    pub fn pinning(
        link: &str,
        ranks: u32,
        strategy: &str,
        budget: usize,
        trial: &'static Trial,
    ) -> Self {
        let pinning = format!("--pinning {strategy},strict --pin-budget {}K", budget >> 10);
        table::part(format!("-n {ranks} --link {link} --progress inline {pinning}"), trial)
    }

    pub fn unit(&self) -> Unit {
        self.trial.map_or(Unit::Seconds, |trial| trial.unit)
    }

    /// What the job's ranks are started as.
    pub fn role(&self) -> &'static str {
        match self.trial {
            None => "empty-rank",
            Some(_) if self.job.contains("--wait spin") => "spinning-rank",
            Some(_) if self.job.contains("--no-pin") => "unpinned-rank",
            Some(_) => "rank",
        }
    }
}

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
    pub target: Target,
    /// For a row that compares Hydrant with itself: the earlier row that must be met too.
    pub baseline: Option<String>,
    pub rounds: u32,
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
            target,
            baseline: None,
            rounds: 15,
            note: None,
            caveat: None,
        }
    }

    /// Has the peer's GASNet take turns in this row, if the C program has its trial.
    pub fn measure_gasnet(&mut self) {
        if self.twin.is_some() {
            (self.gasnet, self.caveat) = (Some(Gasnet::Measured), None);
        }
    }

    /// Has the peer's GPI-2 take turns in this row, if it is GASPI's.
    pub fn measure_gpi2(&mut self) {
        if self.through_gaspi {
            (self.target, self.caveat) = (Target::Peer(crate::gaspi::SHARE), None);
        }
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
        Self { mpi: self.subject.trial.map(twin), ..self }
    }

    /// `link` and `ranks` are the subject's. A trial that the C program lacks gets no twin.
    fn twin(self, link: &str, ranks: u32) -> Self {
        let name = self.subject.trial.map(|trial| trial.name);
        let trial = c_program::TRIALS.into_iter().find(|trial| Some(trial.name) == name);
        let twin = |trial| c_program::Twin { trial, ranks, conduit: Conduit::beside(link) };
        Self { twin: trial.map(twin), ..self }
    }

    fn gasnet(self, estimate: Estimate) -> Self {
        Self { gasnet: Some(Gasnet::Estimated(estimate)), ..self }
    }

    fn baseline(self, name: impl Into<String>) -> Self {
        Self { baseline: Some(name.into()), ..self }
    }

    fn slow(self) -> Self {
        Self { rounds: 3, ..self }
    }

    fn note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    fn caveat(self, caveat: &'static str) -> Self {
        Self { caveat: Some(caveat), ..self }
    }

    /// Only whole words count, so `udp.put` does not bring in `udp.put-rate`.
    fn answers_to(&self, name: &str) -> bool {
        let rest = self.name.strip_prefix(name.trim_end_matches('.'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// The rows that `names` name, once each and in the table's order; all, if there are no names.
pub fn select(mut rows: Vec<Row>, names: &[String]) -> Result<Vec<Row>, String> {
    if let Some(name) = names.iter().find(|name| !rows.iter().any(|row| row.answers_to(name))) {
        let group = name.split('.').next().unwrap_or_default();
        let mut known: Vec<_> =
            rows.iter().filter(|row| row.answers_to(group)).map(|row| &*row.name).collect();
        if known.is_empty() {
            known = rows.iter().filter_map(|row| row.name.split('.').next()).collect();
            known.dedup();
        }
        return Err(format!("no row or group is named `{name}`; try {}", known.join(", ")));
    }
    rows.retain(|row| names.is_empty() || names.iter().any(|name| row.answers_to(name)));
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(names: &[&str]) -> Result<Vec<String>, String> {
        let names: Vec<_> = names.iter().map(|&name| name.into()).collect();
        Ok(select(all(), &names)?.into_iter().map(|row| row.name).collect())
    }

    #[test]
    fn names_choose_rows_and_groups() {
        assert_eq!(chosen(&[]).unwrap().len(), all().len());
        assert_eq!(chosen(&["udp.put", "shm.get", "udp.put"]).unwrap(), ["shm.get", "udp.put"]);
        let group = chosen(&["udp"]).unwrap();
        assert!(group.len() > 1 && group.iter().all(|name| name.starts_with("udp.")));
    }

    #[test]
    fn a_misspelt_name_is_refused_with_advice() {
        let error = chosen(&["shm", "udp.roundtrip"]).unwrap_err();
        assert!(error.contains("`udp.roundtrip`") && error.contains("udp.round-trip"), "{error}");
        assert!(chosen(&["ud"]).unwrap_err().contains("shm, udp, dpdk"));
        assert!(chosen(&[""]).is_err());
    }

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
