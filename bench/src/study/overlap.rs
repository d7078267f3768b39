//! The times behind the rows of overlap, side by side.

use crate::judge::{Outcome, Times};
use crate::plot::{Axis, Mark, Plot, Scale, Series};
use crate::stats::Summary;
use crate::unit::Unit;

pub fn plot(rows: Vec<&Outcome>) -> Plot {
    let (mut groups, mut gaps) = (Vec::<(String, &Summary, &Times)>::new(), Vec::new());
    for row in &rows {
        let name = Vec::from_iter(row.name.split('.').skip(1)).join(" ");
        match row.hydrant.as_ref().zip(row.times.as_ref()) {
            Some((overlap, times)) => groups.push((name, overlap, times)),
            None => gaps.push(format!("{} has no figures.", row.name)),
        }
    }
    // Open MPI is on TCP beside either link, so once is enough.
    match rows.iter().find_map(|row| row.mpi.as_ref().zip(row.mpi_times.as_ref())) {
        Some((mpi, times)) => groups.push(("Open MPI broadcast".into(), &mpi.figure, times)),
        None => gaps.push("Open MPI has no figures.".into()),
    }
    let series = |label, time: fn(&Times) -> &Summary| {
        let points = (0..).zip(&groups).map(|(x, (_, _, times))| {
            (f64::from(x), time(times).rounds.iter().map(|seconds| seconds * 1e3))
        });
        Series::new(label, points)
    };
    let series = vec![
        series("transfer alone", |it| &it.communication),
        series("computation alone", |it| &it.computation),
        series("both at once", |it| &it.both),
    ];
    let marks = (0..).zip(&groups).map(|(x, (_, overlap, _))| Mark {
        x: f64::from(x),
        text: format!("{} hidden", Unit::Overlap.show(overlap.median)),
    });
    let names = groups.iter().map(|(name, ..)| name.clone()).collect();
    let (x, y) = (
        Axis::new("Hydrant with engines, and Open MPI on TCP", "", Scale::Groups(names)),
        Axis::new("Time", "ms", Scale::Linear),
    );
    let plot = Plot::new("How much of a 1 MiB transfer hides behind computation", x, y, series);
    Plot { marks: marks.collect(), gaps, ..plot }
}
