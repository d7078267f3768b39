//! Runs a row: the peers, Hydrant and the floor take turns, round after round.

use crate::Result;
use crate::part::Part;
use crate::programs::Kit;
use crate::rows::Row;
use crate::runner::{Jobs, Peer, Runner};
use crate::ucx::Rival;

/// A row's costs, by round.
#[derive(Default)]
pub struct Samples {
    pub subject: Vec<f64>,
    /// The times behind each of the subject's costs, if it is an overlap.
    pub times: Vec<Vec<f64>>,
    /// Each cost with the times behind it, or why Open MPI could not be measured.
    pub mpi: Option<Result<Vec<Vec<f64>>, String>>,
    /// The measured GASNet's costs, or why there are none.
    pub gasnet: Option<Result<Vec<f64>, String>>,
    /// The measured GPI-2's, likewise.
    pub gpi2: Option<Result<Vec<f64>, String>>,
    /// UCX's, likewise.
    pub ucx: Option<Result<Vec<f64>, String>>,
    /// Which of UCX's ways was used.
    pub ucx_way: &'static str,
    /// The same trial through the Rust API, if the subject is the C program.
    pub rust_api: Vec<f64>,
    pub floor: Vec<f64>,
}

pub fn row(row: &Row, kit: &Kit, rounds: u32) -> Result<Samples> {
    let programs = &kit.programs;
    let floor = row.floor.as_ref().map(|(_, part)| part);
    // A floor that is the same trial in another job goes through the same API as the subject.
    let in_c = |part: &Part| {
        let twin = row.twin.filter(|it| row.through_c && it.does(part));
        twin.map(|twin| kit.gasnet.start_own(twin, &part.job, programs)).transpose()
    };
    let (mut subject_in_c, mut floor_in_c) = (in_c(&row.subject)?, floor.map_or(Ok(None), in_c)?);
    let mut gasnet = row.gasnet_twin().map(|it| Peer::new(kit.gasnet.start_peer(it, programs)));
    let rival = row.ucx.map(|choices| Rival::choose(choices, programs));
    let ucx_way = rival.iter().flatten().next().map_or("", |it| it.way);
    let mut ucx = rival.map(Peer::new);
    let mut mpi = row.mpi.map(|twin| Peer::new(kit.mpi.start(twin, &programs.own)));
    let gpi2 = kit.gaspi.peer(programs).filter(|_| row.through_gaspi);
    let mut gpi2 = gpi2.map(|it| Peer::new(Ok(it)));

    let (mut jobs, mut samples) = (Jobs::new(programs), Samples { ucx_way, ..Samples::default() });
    // Starting a job takes long enough to pull the first round's parts apart.
    if floor.is_some() || row.mpi.is_some() || row.twin.is_some() {
        jobs.turn(&row.subject)?;
    }
    if let Some(floor) = floor.filter(|_| floor_in_c.is_none()) {
        jobs.turn(floor)?;
    }
    for _ in 0..rounds {
        // UCX measures at the end of its turn, so with Hydrant next, both bases are beside it.
        [&mut ucx, &mut mpi, &mut gasnet, &mut gpi2]
            .into_iter()
            .flatten()
            .for_each(|it| it.turn(0));
        let mut answer = match &mut subject_in_c {
            Some(job) => job.turn(0)?,
            None if row.through_gaspi => vec![kit.gaspi.own_turn(&row.subject.job, programs)?],
            None => jobs.turn(&row.subject)?,
        };
        samples.subject.push(answer.remove(0));
        samples.times.push(answer);
        match (&mut floor_in_c, floor) {
            (Some(job), _) => samples.floor.push(job.turn(0)?[0]),
            (None, Some(floor)) => samples.floor.push(jobs.turn(floor)?[0]),
            (None, None) => {}
        }
        if row.through_c || row.through_gaspi {
            samples.rust_api.push(jobs.turn(&row.subject)?[0]);
        }
    }
    jobs.finish()?;
    [subject_in_c, floor_in_c].into_iter().flatten().try_for_each(|job| Box::new(job).finish())?;
    [samples.ucx, samples.gasnet, samples.gpi2] = [ucx, gasnet, gpi2].map(|it| it.map(Peer::costs));
    samples.mpi = mpi.map(Peer::answers);
    Ok(samples)
}
