//! Turns a row's costs into figures, ratios and a verdict.

use serde::Serialize;

use crate::measure::Samples;
use crate::rows::{Gasnet, Row, Target};
use crate::stats::Summary;
use crate::unit::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Met,
    Missed,
    /// Within its bound, but the baseline's own row was not run or not met.
    Provisional,
    /// A peer could not be run, or the machine lacks what the row needs.
    Unmeasured,
    NoTarget,
    /// The job failed, hung or moved the wrong data.
    Failed,
}

/// Something that Hydrant is compared with.
#[derive(Serialize)]
pub struct Base {
    pub label: &'static str,
    pub unit: Unit,
    pub figure: Summary,
    /// Hydrant's figure over this one, if their units agree. An overlap, which may be 0, has none.
    pub ratio: Option<Summary>,
}

/// The seconds from which an overlap is worked out.
#[derive(Serialize)]
pub struct Times {
    pub communication: Summary,
    pub computation: Summary,
    pub both: Summary,
}

impl Times {
    fn of<'a>(rounds: impl Iterator<Item = &'a [f64]> + Clone) -> Option<Self> {
        let column = |at: usize| Summary::of(rounds.clone().filter_map(|it| it.get(at).copied()));
        Some(Self { communication: column(0)?, computation: column(1)?, both: column(2)? })
    }
}

#[derive(Serialize)]
pub struct Bound {
    /// `figure`, or what the ratio is taken to.
    pub on: &'static str,
    pub value: f64,
    pub at_least: bool,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub unit: Unit,
    pub hydrant: Option<Summary>,
    pub times: Option<Times>,
    pub floor: Option<Base>,
    pub ucx: Option<Base>,
    pub ucx_error: Option<String>,
    pub mpi: Option<Base>,
    pub mpi_times: Option<Times>,
    pub mpi_error: Option<String>,
    /// Beside a figure that was taken through the C API.
    pub rust_api: Option<Base>,
    pub gasnet: Option<Base>,
    pub gasnet_error: Option<String>,
    /// Only if GASNet was not asked for.
    pub gasnet_estimate: Option<Base>,
    pub gpi2: Option<Base>,
    pub gpi2_error: Option<String>,
    /// The ratio that the target bounds, or else the ratio to the floor or to Open MPI.
    pub ratio: Option<Summary>,
    pub target: Option<Bound>,
    pub verdict: Verdict,
    pub notes: Vec<String>,
    /// How long it took to measure.
    pub seconds: f64,
}

impl Outcome {
    fn blank(row: &Row) -> Self {
        let unit = row.subject.unit();
        let bound = |on, value| Some(Bound { on, value, at_least: unit.more_is_better() });
        let target = match (row.target, row.ucx, row.gasnet) {
            (Target::None, ..) => None,
            (Target::Figure(value), ..) => bound("figure", value),
            (Target::Floor(value), ..) => bound("floor", value),
            (Target::Peer(value), ..) if row.through_gaspi => bound("GPI-2", value),
            (Target::Peer(value), Some(_), Some(_)) => bound("best peer", value),
            (Target::Peer(value), Some(_), None) => bound("UCX", value),
            (Target::Peer(value), None, Some(Gasnet::Measured)) => bound("GASNet", value),
            (Target::Peer(value), None, _) => bound("estimate", value),
        };
        Self {
            name: row.name.clone(),
            unit,
            hydrant: None,
            times: None,
            floor: None,
            ucx: None,
            ucx_error: None,
            mpi: None,
            mpi_times: None,
            mpi_error: None,
            rust_api: None,
            gasnet: None,
            gasnet_error: None,
            gasnet_estimate: None,
            gpi2: None,
            gpi2_error: None,
            ratio: None,
            target,
            verdict: Verdict::Failed,
            notes: row.note.iter().chain(&row.caveat).map(|&note| note.into()).collect(),
            seconds: 0.0,
        }
    }

    pub fn failed(row: &Row, why: String) -> Self {
        Self { notes: vec![why], ..Self::blank(row) }
    }

    pub fn unavailable(row: &Row, why: String) -> Self {
        Self { verdict: Verdict::Unmeasured, ..Self::failed(row, why) }
    }

    /// Each peer that could not be measured, and why.
    pub fn absent_peers(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let errors = [&self.ucx_error, &self.mpi_error, &self.gasnet_error, &self.gpi2_error];
        let peers = ["UCX", "Open MPI", "GASNet", "GPI-2"].into_iter().zip(errors);
        peers.filter_map(|(peer, why)| Some((peer, why.as_ref()?)))
    }

    pub fn lacks_something(&self) -> bool {
        self.verdict == Verdict::Unmeasured || self.absent_peers().next().is_some()
    }

    /// Whether its target bounds the figure itself, and not a ratio.
    pub fn is_judged_by_figure(&self) -> bool {
        self.target.as_ref().is_some_and(|it| it.on == "figure")
    }

    fn base(&self, label: &'static str, unit: Unit, costs: &[f64]) -> Option<Base> {
        let figure = figures(unit, costs)?;
        let ratio = self.hydrant.as_ref().filter(|_| unit == self.unit && unit != Unit::Overlap);
        Some(Base { label, unit, ratio: ratio.and_then(|own| own.over(&figure)), figure })
    }

    fn decide(&self) -> Verdict {
        let Some(bound) = &self.target else {
            let absent = self.mpi_error.is_some() || self.gasnet_error.is_some();
            return if absent { Verdict::Unmeasured } else { Verdict::NoTarget };
        };
        let judged = if self.is_judged_by_figure() { &self.hydrant } else { &self.ratio };
        match judged.as_ref().filter(|_| self.ucx_error.is_none()).map(|it| it.median) {
            None => Verdict::Unmeasured,
            Some(median) if bound.at_least && median >= bound.value => Verdict::Met,
            Some(median) if !bound.at_least && median <= bound.value => Verdict::Met,
            Some(_) => Verdict::Missed,
        }
    }
}

fn figures(unit: Unit, costs: &[f64]) -> Option<Summary> {
    Summary::of(costs.iter().map(|&cost| unit.figure(cost)))
}

/// `earlier` holds the rows that have run so far.
pub fn judge(row: &Row, samples: &Samples, earlier: &[Outcome]) -> Outcome {
    let (mut outcome, unit) = (Outcome::blank(row), row.subject.unit());
    let estimate = |round: usize| Some(row.estimate()?.cost(*samples.floor.get(round)?));
    let measured = |peer: &Option<Result<Vec<f64>, _>>, round: usize| {
        peer.as_ref()?.as_ref().ok()?.get(round).copied()
    };
    let best_peer = |round: usize| {
        let peers =
            [estimate(round), measured(&samples.gasnet, round), measured(&samples.ucx, round)];
        peers.into_iter().flatten().reduce(f64::min)
    };
    outcome.hydrant = figures(unit, &samples.subject);
    if let Some((label, part)) = &row.floor {
        outcome.floor = outcome.base(label, part.unit(), &samples.floor);
    }
    match &samples.ucx {
        Some(Ok(costs)) => outcome.ucx = outcome.base(samples.ucx_way, unit, costs),
        Some(Err(why)) => outcome.ucx_error = Some(why.clone()),
        None => {}
    }
    outcome.times = Times::of(samples.times.iter().map(Vec::as_slice));
    match &samples.mpi {
        Some(Ok(answers)) => {
            let costs = Vec::from_iter(answers.iter().map(|it| it[0]));
            outcome.mpi = outcome.base("Open MPI", unit, &costs);
            outcome.mpi_times = Times::of(answers.iter().map(|it| &it[1..]));
        }
        Some(Err(why)) => outcome.mpi_error = Some(why.clone()),
        None => {}
    }
    outcome.rust_api = outcome.base("Rust API", unit, &samples.rust_api);
    match &samples.gasnet {
        Some(Ok(costs)) => outcome.gasnet = outcome.base("GASNet", unit, costs),
        Some(Err(why)) => outcome.gasnet_error = Some(why.clone()),
        None => {}
    }
    outcome.gasnet_estimate =
        outcome.base("GASNet", unit, &Vec::from_iter((0..).map_while(estimate)));
    match &samples.gpi2 {
        Some(Ok(costs)) => outcome.gpi2 = outcome.base("GPI-2", unit, costs),
        Some(Err(why)) => outcome.gpi2_error = Some(why.clone()),
        None => {}
    }
    outcome.ratio = match row.target {
        Target::Peer(_) if row.through_gaspi => {
            outcome.gpi2.as_ref().and_then(|it| it.ratio.clone())
        }
        Target::Peer(_) if outcome.ucx_error.is_some() || outcome.gasnet_error.is_some() => None,
        Target::Peer(_) => outcome
            .base("best peer", unit, &Vec::from_iter((0..).map_while(best_peer)))
            .and_then(|it| it.ratio),
        Target::None if row.mpi.is_some() => outcome.mpi.as_ref().and_then(|it| it.ratio.clone()),
        _ => outcome.floor.as_ref().and_then(|it| it.ratio.clone()),
    };
    outcome.verdict = outcome.decide();
    if let Some(baseline) = &row.baseline
        && outcome.verdict == Verdict::Met
        && !earlier.iter().any(|it| it.name == *baseline && it.verdict == Verdict::Met)
    {
        outcome.verdict = Verdict::Provisional;
        outcome.notes.push(format!("It counts only in a run that meets {baseline} too."));
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str) -> Row {
        crate::rows::all().into_iter().find(|row| row.name == name).unwrap()
    }

    fn samples(subject: f64, floor: f64, ucx: Option<f64>) -> Samples {
        let (subject, floor, ucx) = (vec![subject], vec![floor], ucx.map(|it| Ok(vec![it])));
        Samples { subject, floor, ucx, ..Samples::default() }
    }

    #[test]
    fn the_better_peer_sets_the_bar() {
        let verdict =
            |name, own, ucx| judge(&row(name), &samples(own, 1.0, Some(ucx)), &[]).verdict;
        assert_eq!(verdict("shm.round-trip", 1.2, 9.0), Verdict::Met);
        assert_eq!(verdict("shm.round-trip", 1.3, 9.0), Verdict::Missed);
        assert_eq!(verdict("shm.round-trip", 1.2, 1.5), Verdict::Missed);
        assert_eq!(verdict("udp.am-rate", 0.03, 9.0), Verdict::Met);
        assert_eq!(verdict("udp.am-rate", 0.04, 9.0), Verdict::Missed);
        assert_eq!(verdict("udp.am-rate", 0.03, 0.5), Verdict::Missed);
    }

    #[test]
    fn a_row_without_its_peer_is_never_met() {
        let samples = Samples { ucx: Some(Err("absent".into())), ..samples(0.1, 1.0, None) };
        assert_eq!(judge(&row("shm.round-trip"), &samples, &[]).verdict, Verdict::Unmeasured);
    }

    fn beside_gasnet(name: &str, costs: Result<Vec<f64>, String>) -> Outcome {
        let mut row = row(name);
        row.measure_gasnet("".as_ref());
        judge(&row, &Samples { gasnet: Some(costs), ..samples(1.4, 1.0, Some(9.0)) }, &[])
    }

    #[test]
    fn a_measured_gasnet_replaces_the_estimate_and_the_table_says_so() {
        let name = "shm.round-trip";
        let estimated = judge(&row(name), &samples(1.4, 1.0, Some(9.0)), &[]);
        let measured = beside_gasnet(name, Ok(vec![4.0]));
        assert_eq!((estimated.verdict, measured.verdict), (Verdict::Missed, Verdict::Met));
        assert_eq!(beside_gasnet(name, Ok(vec![1.5])).verdict, Verdict::Missed);
        assert!(crate::report::figures(&[estimated]).contains("GASNet (est.)"));
        let text =
            crate::report::figures(&[measured, beside_gasnet("job.udp.barrier-8", Ok(vec![4.0]))]);
        assert!(text.contains("GASNet (measured)") && !text.contains("estimate"), "{text}");
    }

    #[test]
    fn a_gasnet_that_fails_is_not_replaced_by_the_estimate() {
        let outcome = beside_gasnet("gasnet.shm.round-trip", Err("it hung".into()));
        assert!(outcome.verdict == Verdict::Unmeasured && outcome.gasnet_estimate.is_none());
        assert!(crate::report::figures(&[outcome]).contains("GASNet: it hung."));
    }

    #[test]
    fn a_measured_gpi2_replaces_its_recorded_figure() {
        let outcome = |own, gpi2: Option<Result<Vec<f64>, String>>| {
            let mut row = row("gaspi.udp.notify");
            if gpi2.is_some() {
                row.measure_gpi2();
            }
            judge(&row, &Samples { gpi2, ..samples(own, 1.0, None) }, &[])
        };
        assert_eq!(outcome(23e-6, None).verdict, Verdict::Met);
        assert_eq!(outcome(25e-6, None).verdict, Verdict::Missed);
        assert_eq!(outcome(25e-6, Some(Ok(vec![300e-6]))).verdict, Verdict::Met);
        assert_eq!(outcome(23e-6, Some(Ok(vec![200e-6]))).verdict, Verdict::Missed);
        let failed = outcome(1e-6, Some(Err("it hung".into())));
        assert_eq!(failed.verdict, Verdict::Unmeasured);
        assert!(crate::report::figures(&[failed]).contains("GPI-2: it hung."));
    }

    #[test]
    fn a_missing_open_mpi_is_reported_and_hides_no_verdict() {
        let samples = Samples { mpi: Some(Err("no mpicc".into())), ..samples(0.001, 1.0, None) };
        let outcomes = ["collective.shm.barrier", "collective.udp.away"]
            .map(|name| judge(&row(name), &samples, &[]));
        assert_eq!(outcomes.each_ref().map(|it| it.verdict), [Verdict::Unmeasured, Verdict::Met]);
        assert_eq!(crate::report::figures(&outcomes).matches("Open MPI: no mpicc").count(), 2);
    }

    #[test]
    fn an_overlap_is_a_least_value_and_shows_its_times() {
        let outcome = |exposed| {
            let times = vec![vec![0.002, 0.003, 0.004]];
            let samples = Samples { times, ..samples(exposed, 1.0, None) };
            judge(&row("overlap.udp.put"), &samples, &[])
        };
        assert_eq!((outcome(0.03).verdict, outcome(0.05).verdict), (Verdict::Met, Verdict::Missed));
        let text = crate::report::figures(&[outcome(0.5)]);
        assert!(text.contains("2.00 ms to communicate, 3.00 ms to compute, 4.00 ms for both"));
    }

    #[test]
    fn a_comparison_with_itself_needs_its_baseline() {
        let verdict = |baseline| {
            let earlier = judge(&row("dpdk.round-trip"), &samples(baseline, 1.0, None), &[]);
            judge(&row("offload.dpdk.get"), &samples(1.0, 1.0, None), &[earlier]).verdict
        };
        assert_eq!(verdict(1.2), Verdict::Met);
        assert_eq!(verdict(1.4), Verdict::Provisional);
    }
}
