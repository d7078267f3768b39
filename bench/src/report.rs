//! The text that is printed.

use std::collections::BTreeMap;

use crate::judge::{Base, Bound, Outcome, Times, Verdict};
use crate::part::Work;
use crate::results::{Drawing, Results};
use crate::rows::Row;
use crate::study::Study;
use crate::unit::{Unit, digits};
use crate::{gasnet, gaspi};

const NONE: &str = "-";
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
    "GASNet ran in the same rounds: smp beside shm, udp beside udp and dpdk, and any ofi beside ofi.",
];

/// Each row, with the shell command that runs its ranks for about five seconds. The C program,
/// which is built from `gasnet/rank.c`, is given a count instead, and that from `gaspi/rank.c` nothing.
pub fn list(rows: &[Row], studies: &[Study]) -> String {
    let command = |row: &Row| {
        let part = &row.subject;
        let (job, question) = (part.job.replace(';', "\\;"), part.question().unwrap_or_default());
        let (run, own) =
            (format!("hydrant run {job} --"), format!("hydrant-bench --role {}", part.role()));
        match part.work {
            _ if row.through_c => format!("echo {question} 0 100000 | {run} {}", gasnet::PROGRAM),
            _ if row.through_gaspi => format!("{run} {}", gaspi::PROGRAM),
            Work::Trial(trial) => {
                format!("yes {question} | head -{} | {run} {own}", trial.length.turns_to_profile())
            }
            Work::EmptyJob => format!("{run} {own}"),
            Work::Probe(_) => format!("echo {question} | {own}"),
        }
    };
    let rows = rows.iter().map(|row| [row.name.clone(), command(row)]);
    let plots =
        studies.iter().map(|it| [it.name(), format!("hydrant-bench {} --output .", it.name())]);
    align(&Vec::from_iter(rows.chain(plots)))
}

pub fn clock(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    format!("{}:{:02}", seconds / 60, seconds % 60)
}

/// The end of a row's line of progress.
pub fn progress(outcome: &Outcome) -> String {
    let [_, figure, ratio, _, _, verdict] = judgement(outcome);
    let told = Vec::from_iter([figure, ratio, verdict].into_iter().filter(|it| it != NONE));
    match outcome.verdict {
        Verdict::Failed | Verdict::Unmeasured => format!("{}: {}", told.join(", "), notes(outcome)),
        _ => told.join(", "),
    }
}

/// The end of a plot's.
pub fn drawn(drawing: &Drawing) -> String {
    match (&drawing.error, &drawing.file, &drawing.data) {
        (Some(why), ..) => format!("FAILED: {why}"),
        (None, Some(file), Some(plot)) if !plot.gaps.is_empty() => {
            format!("{file}, with gaps. {}", plot.gaps.join(" "))
        }
        (None, file, _) => file.clone().unwrap_or_default(),
    }
}

/// All that a run has found. The verdicts come last, where a terminal still shows them.
pub fn whole(results: &Results) -> String {
    let Results { machine, rows, plots, .. } = results;
    let mut text = String::from_iter(plots.iter().flat_map(|it| &it.data).map(|it| &*it.tables));
    if !rows.is_empty() {
        text += &figures(rows);
    }
    let versions =
        machine.versions.iter().filter_map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)));
    let versions = Vec::from_iter(versions).join(", ");
    text += &format!(
        "\n{}, Linux {}. {versions}.\n{}\n",
        machine.cpu,
        machine.kernel,
        time_taken(results)
    );
    text.extend(plots.iter().map(|it| format!("{}: {}\n", it.name, drawn(it))));
    if !rows.is_empty() {
        let headings =
            ["row", "Hydrant", "ratio", "quartiles", "target", "result"].map(String::from);
        let lines = Vec::from_iter([headings].into_iter().chain(rows.iter().map(judgement)));
        text += &format!("\n{}\n{}\n", align(&lines), count(rows));
    }
    text
}

/// Where the time went, by the first word of the names.
fn time_taken(results: &Results) -> String {
    let rows = results.rows.iter().map(|it| (&it.name, it.seconds));
    let mut groups = BTreeMap::<_, f64>::new();
    for (name, seconds) in rows.chain(results.plots.iter().map(|it| (&it.name, it.seconds))) {
        *groups.entry(name.split('.').next().unwrap_or_default()).or_default() += seconds;
    }
    let (total, mut groups) = (groups.values().sum(), Vec::from_iter(groups));
    groups.sort_by(|one, other| other.1.total_cmp(&one.1));
    let groups = Vec::from_iter(groups.iter().map(|(name, it)| format!("{name} {}", clock(*it))));
    format!("It took {} (minutes and seconds): {}.", clock(total), groups.join(", "))
}

fn count(rows: &[Outcome]) -> String {
    use Verdict::*;
    let counts = [Met, Missed, Provisional, Unmeasured, Failed, NoTarget].map(|verdict| {
        let count = rows.iter().filter(|row| row.verdict == verdict).count();
        let name = if verdict == NoTarget { "with no target" } else { word(verdict) };
        let is_shown = count > 0 || matches!(verdict, Met | Missed | Failed);
        is_shown.then(|| format!("{count} {}", name.to_lowercase()))
    });
    format!("Rows: {}.", Vec::from_iter(counts.into_iter().flatten()).join(", "))
}

/// Hydrant beside its floors and peers, and the rows' notes.
pub fn figures(outcomes: &[Outcome]) -> String {
    let ran = outcomes.iter().any(|it| it.gasnet.is_some() || it.gasnet_error.is_some());
    let [gasnet, source] = if ran { MEASURED } else { ESTIMATED };
    let headings = ["row", "Hydrant", "floor", "Rust API", "UCX", "Open MPI", gasnet];
    let compared = outcomes.iter().map(comparison).filter(|it| it[2..].iter().any(|it| it != NONE));
    let lines = Vec::from_iter([headings.map(String::from)].into_iter().chain(compared));
    let mut text = String::from("\n");
    if lines.len() > 1 {
        text += &format!("{}\n{LEGEND}{source}\n", align(&lines));
    }
    for (outcome, notes) in outcomes.iter().map(|it| (it, notes(it))) {
        if !notes.is_empty() {
            text += &format!("{}: {notes}\n", outcome.name);
        }
    }
    text
}

fn notes(outcome: &Outcome) -> String {
    let way = outcome.ucx.as_ref().map(|ucx| format!("UCX did best with `{}`.", ucx.label));
    let own = outcome.times.as_ref().map(|it| times("Hydrant", it));
    let mpi = outcome.mpi_times.as_ref().map(|it| times("Open MPI", it));
    let gpi2 = outcome.gpi2.as_ref().map(|it| format!("GPI-2 took {}.", base(it)));
    let absent = outcome.absent_peers().map(|(peer, why)| format!("{peer}: {why}."));
    let more = [way, own, mpi, gpi2].into_iter().flatten().chain(absent);
    Vec::from_iter(outcome.notes.iter().cloned().chain(more)).join(" ")
}

fn times(who: &str, times: &Times) -> String {
    let [communication, computation, both] =
        [&times.communication, &times.computation, &times.both]
            .map(|it| Unit::Seconds.show(it.median));
    format!("{who} took {communication} to communicate, {computation} to compute, {both} for both.")
}

fn comparison(outcome: &Outcome) -> [String; 7] {
    let peer = |it: Option<&Base>, error: &Option<String>| {
        it.map(base).or(error.as_ref().map(|_| "unavailable".into()))
    };
    filled([
        Some(outcome.name.clone()),
        outcome.hydrant.as_ref().map(|it| outcome.unit.show(it.median)),
        outcome.floor.as_ref().map(|it| format!("{} {}", it.label, base(it))),
        outcome.rust_api.as_ref().map(base),
        peer(outcome.ucx.as_ref(), &outcome.ucx_error),
        peer(outcome.mpi.as_ref(), &outcome.mpi_error),
        peer(outcome.gasnet.as_ref().or(outcome.gasnet_estimate.as_ref()), &outcome.gasnet_error),
    ])
}

fn judgement(outcome: &Outcome) -> [String; 6] {
    let (unit, own) = (outcome.unit, outcome.hydrant.as_ref());
    let ratio = outcome.ratio.as_ref().filter(|_| !outcome.is_judged_by_figure());
    let spread = ratio.map(|it| it.quartiles.map(digits));
    let spread = spread.or(own.map(|it| it.quartiles.map(|figure| unit.show(figure))));
    filled([
        Some(outcome.name.clone()),
        own.map(|it| unit.show(it.median)),
        ratio.map(|it| digits(it.median) + "×"),
        spread.filter(|_| own.is_some_and(|it| it.rounds.len() > 1)).map(|ends| ends.join(" to ")),
        outcome.target.as_ref().map(|it| target(it, unit)),
        Some(word(outcome.verdict).into()),
    ])
}

fn filled<const N: usize>(cells: [Option<String>; N]) -> [String; N] {
    cells.map(|cell| cell.unwrap_or_else(|| NONE.into()))
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Met => "met",
        Verdict::Missed => "MISSED",
        Verdict::Provisional => "provisional",
        Verdict::Unmeasured => "unmeasured",
        Verdict::NoTarget => NONE,
        Verdict::Failed => "FAILED",
    }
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
