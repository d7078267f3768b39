//! The text that is printed.

use crate::judge::{Base, Bound, Outcome, Times, Verdict};
use crate::rows::Row;
use crate::unit::{Unit, digits};
use crate::{gasnet, gaspi};

const HEADINGS: [&str; 11] = [
    "row",
    "Hydrant",
    "floor",
    "Rust API",
    "UCX",
    "Open MPI",
    "GASNet",
    "ratio",
    "quartiles",
    "target",
    "result",
];
const LEGEND: &str = "\
Figures are medians. Ratios, in brackets too, are Hydrant's figure over the other, round by round.
`line`, `sockets` and `memif` are bare round trips. The `gasnet` and `gaspi` rows go through C.
";
/// GASNet's heading, and the legend's line for it.
const ESTIMATED: [&str; 2] = [
    "GASNet (est.)",
    "GASNet was not run: it is estimated from the floors. `--gasnet PREFIX` runs it.",
];
const MEASURED: [&str; 2] = [
    "GASNet (measured)",
    "GASNet ran in the same rounds: smp beside shm, and udp beside udp and dpdk.",
];

/// Each row, with the shell command that runs its ranks for about five seconds. The C program,
/// which is built from `gasnet/rank.c`, is given a count instead, and that from `gaspi/rank.c` nothing.
pub fn list(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let part = &row.subject;
        if let Some(twin) = row.twin.filter(|_| row.through_c) {
            let run = format!("hydrant run {} -- {}", part.job, gasnet::PROGRAM);
            return [row.name.clone(), format!("echo {} 0 100000 | {run}", twin.trial.name)];
        }
        if row.through_gaspi {
            return [row.name.clone(), format!("hydrant run {} -- {}", part.job, gaspi::PROGRAM)];
        }
        let feed = part.trial.map_or(String::new(), |trial| {
            format!("yes {} | head -{} | ", trial.name, trial.length.turns_to_profile())
        });
        let job = part.job.replace(';', "\\;");
        let run = format!("hydrant run {job} -- hydrant-bench --role {}", part.role());
        [row.name.clone(), feed + &run]
    };
    align(&Vec::from_iter(rows.iter().map(line)))
}

pub fn progress(outcome: &Outcome) -> String {
    match &outcome.hydrant {
        Some(own) => outcome.unit.show(own.median),
        None if outcome.verdict == Verdict::Unmeasured => outcome.notes.join(" "),
        None => format!("failed: {}", outcome.notes.join(" ")),
    }
}

pub fn table(outcomes: &[Outcome]) -> String {
    let ran = outcomes.iter().any(|it| it.gasnet.is_some() || it.gasnet_error.is_some());
    let [heading, source] = if ran { MEASURED } else { ESTIMATED };
    let mut lines = vec![HEADINGS.map(|it| if it == "GASNet" { heading } else { it }.into())];
    lines.extend(outcomes.iter().map(cells));
    let mut text = format!("\n{}\n{LEGEND}{source}\n", align(&lines));
    for outcome in outcomes {
        let way = outcome.ucx.as_ref().map(|ucx| format!("UCX did best with `{}`.", ucx.label));
        let absent = outcome.ucx_error.as_ref().map(|why| format!("UCX: {why}."));
        let no_mpi = outcome.mpi_error.as_ref().map(|why| format!("Open MPI: {why}."));
        let no_gasnet = outcome.gasnet_error.as_ref().map(|why| format!("GASNet: {why}."));
        let own = outcome.times.as_ref().map(|it| times("Hydrant", it));
        let mpi = outcome.mpi_times.as_ref().map(|it| times("Open MPI", it));
        let gpi2 = outcome.gpi2.as_ref().map(|it| format!("GPI-2 took {}.", base(it)));
        let no_gpi2 = outcome.gpi2_error.as_ref().map(|why| format!("GPI-2: {why}."));
        let more = [way, absent, own, mpi, no_mpi, no_gasnet, gpi2, no_gpi2].into_iter().flatten();
        let notes = Vec::from_iter(outcome.notes.iter().cloned().chain(more));
        if !notes.is_empty() {
            text += &format!("{}: {}\n", outcome.name, notes.join(" "));
        }
    }
    text
}

fn times(who: &str, times: &Times) -> String {
    let [communication, computation, both] =
        [&times.communication, &times.computation, &times.both]
            .map(|it| Unit::Seconds.show(it.median));
    format!("{who} took {communication} to communicate, {computation} to compute, {both} for both.")
}

fn cells(outcome: &Outcome) -> [String; 11] {
    let (unit, own, ratio) = (outcome.unit, outcome.hydrant.as_ref(), outcome.ratio.as_ref());
    let spread = ratio.map(|it| it.quartiles.map(digits));
    let spread = spread.or(own.map(|it| it.quartiles.map(|figure| unit.show(figure))));
    let verdict = match outcome.verdict {
        Verdict::Met => "met",
        Verdict::Missed => "MISSED",
        Verdict::Provisional => "provisional",
        Verdict::Unmeasured => "unmeasured",
        Verdict::NoTarget => "-",
        Verdict::Failed => "FAILED",
    };
    let gasnet = outcome.gasnet.as_ref().or(outcome.gasnet_estimate.as_ref());
    let cells = [
        Some(outcome.name.clone()),
        own.map(|it| unit.show(it.median)),
        outcome.floor.as_ref().map(|it| format!("{} {}", it.label, base(it))),
        outcome.rust_api.as_ref().map(base),
        outcome.ucx.as_ref().map(base).or(outcome.ucx_error.as_ref().map(|_| "unavailable".into())),
        outcome.mpi.as_ref().map(base).or(outcome.mpi_error.as_ref().map(|_| "unavailable".into())),
        gasnet.map(base).or(outcome.gasnet_error.as_ref().map(|_| "unavailable".into())),
        ratio.map(|it| digits(it.median) + "×"),
        spread.map(|ends| ends.join(" to ")),
        outcome.target.as_ref().map(|it| target(it, unit)),
        Some(verdict.into()),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
}

fn base(base: &Base) -> String {
    let ratio = base.ratio.as_ref().map(|it| format!(" ({}×)", digits(it.median)));
    base.unit.show(base.figure.median) + &ratio.unwrap_or_default()
}

fn target(bound: &Bound, unit: Unit) -> String {
    let sign = if bound.at_least { '≥' } else { '≤' };
    match bound.on {
        "figure" => format!("{sign} {}", unit.show(bound.value)),
        base => format!("{sign} {}× {base}", bound.value),
    }
}

pub fn align<const N: usize>(lines: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0)
    });
    let line = |cells: &[String; N]| {
        let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(padded).trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
