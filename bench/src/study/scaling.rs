//! Small collectives against the number of ranks, in the simulator.

use super::tick;
use crate::Result;
use crate::part::Part;
use crate::plot::{Axis, Plot, Scale, Series};
use crate::probe::simulated;
use crate::programs::Programs;
use crate::runner::Jobs;

pub fn measure(programs: &Programs, most: u32) -> Result<Plot> {
    // Powers of two are the best case, so a count between each two is taken as well.
    let counts = (1..=most.ilog2()).flat_map(|power| [2 << power, 3 << power].map(|it| it / 2));
    let counts = Vec::from_iter(counts.filter(|&ranks: &u32| ranks <= most));
    let (mut jobs, mut series) = (Jobs::new(programs), Vec::new());
    for probe in simulated::ALL {
        let point = |&ranks: &u32| {
            let delays = jobs.turn(&Part::probe(probe, ranks as usize))?;
            tick();
            Ok((f64::from(ranks), delays))
        };
        series.push(Series::new(probe.name, counts.iter().map(point).collect::<Result<Vec<_>>>()?));
    }
    jobs.finish()?;
    let logarithm = counts.iter().map(|&ranks| (f64::from(ranks), [f64::from(ranks).log2()]));
    series.push(Series::new("log₂ of the ranks", logarithm).reference());
    let (x, y) = (
        Axis::new("Ranks, one on each node", "", Scale::Doublings),
        Axis::new("Time until the last rank is done", "message delays", Scale::Linear),
    );
    Ok(Plot::new("A job's first collective, of 8 bytes, in the simulator", x, y, series))
}
