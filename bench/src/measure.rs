//! Runs a row: the peer, Hydrant and the floor take turns, round after round.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::child::{Child, LIMIT, withhold};
use crate::gasnet::Libraries;
use crate::rank::Length;
use crate::rows::{Gasnet, Part, Row};
use crate::ucx::Choices;
use crate::{Result, gaspi, mpi};

/// How often each of UCX's ways is tried before one is chosen.
const TRYOUTS: usize = 3;

pub struct Programs {
    pub launcher: PathBuf,
    pub own: PathBuf,
}

impl Programs {
    pub fn find() -> Result<Self> {
        let own = env::current_exe()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let launcher = std::iter::once(own.with_file_name("hydrant"))
            .chain(env::split_paths(&path).map(|folder| folder.join("hydrant")))
            .find(|it| it.is_file())
            .ok_or("`hydrant` is neither beside this program nor on PATH; build hydrant-cli")?;
        Ok(Self { launcher, own })
    }

    pub fn launch(&self, part: &Part) -> Result<Child> {
        let mut command = Command::new(&self.launcher);
        // A variable left in the shell would change what a row means.
        withhold(&mut command, "HYDRANT_");
        let found = |word| if word == Part::OWN_PROGRAM { &self.own } else { Path::new(word) };
        command.arg("run").args(part.job.split(' ').map(found)).arg("--");
        Child::start(command.arg(&self.own).args(["--role", part.role()]))
    }
}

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
    /// The same trial through the Rust API, if the subject is the C program.
    pub rust_api: Vec<f64>,
    pub floor: Vec<f64>,
    pub ucx: Vec<f64>,
    /// Which of UCX's ways was used, or why it could not be measured.
    pub ucx_way: Option<Result<&'static str, String>>,
}

/// A row's jobs. They last from round to round, and sleep between their turns.
struct Jobs<'a> {
    programs: &'a Programs,
    running: HashMap<String, Child>,
}

impl Jobs<'_> {
    /// The cost, and any times behind it.
    fn turn(&mut self, part: &Part) -> Result<Vec<f64>> {
        let Some(trial) = part.trial else {
            let began = Instant::now();
            self.programs.launch(part)?.finish(LIMIT)?;
            return Ok(vec![began.elapsed().as_secs_f64()]);
        };
        let job = match self.running.entry(part.job.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.programs.launch(part)?),
        };
        let answer = job.ask_several(trial.name)?;
        if trial.length == Length::OncePerJob {
            self.finish()?;
        }
        Ok(answer)
    }

    fn finish(&mut self) -> Result<()> {
        self.running.drain().try_for_each(|(_, job)| job.finish(LIMIT).map(drop))
    }
}

/// UCX's helper, and the way that it is asked for.
struct Rival {
    helper: Child,
    choices: &'static Choices,
    way: &'static str,
}

impl Rival {
    /// Finds UCX's best way. Each gets several tries, as the cores may be far apart during one.
    fn choose(choices: &'static Choices, programs: &Programs) -> Result<Self> {
        let mut helper = Child::start(Command::new(&programs.own).args(["--role", "ucx"]))?;
        let mut best = (f64::INFINITY, "");
        for &way in choices.ways.iter().cycle().take(TRYOUTS * choices.ways.len()) {
            let cost = helper.ask(&choices.question(way))?;
            if cost < best.0 {
                best = (cost, way);
            }
        }
        Ok(Self { helper, choices, way: best.1 })
    }

    fn cost(&mut self) -> Result<f64> {
        self.helper.ask(&self.choices.question(self.way))
    }
}

pub fn row(
    row: &Row,
    programs: &Programs,
    mpi: &mpi::Program,
    libraries: &Libraries,
    gaspi: &gaspi::Libraries,
    rounds: u32,
) -> Result<Samples> {
    let start_own = |twin| libraries.start_own(twin, &row.subject.job, programs);
    let mut in_c = row.twin.filter(|_| row.through_c).map(start_own).transpose()?;
    let measured = row.twin.filter(|_| matches!(row.gasnet, Some(Gasnet::Measured)));
    let mut gasnet = measured.map(|twin| Ok((libraries.start_peer(twin, programs)?, Vec::new())));
    let mut rival = row.ucx.map(|choices| Rival::choose(choices, programs));
    let mut twin = row.mpi.map(|twin| Ok((mpi.start(twin, &programs.own)?, Vec::new())));
    let mut jobs = Jobs { programs, running: HashMap::new() };
    let mut samples = Samples::default();
    // Starting a job takes long enough to pull the first round's parts apart.
    if row.floor.is_some() || row.mpi.is_some() || row.twin.is_some() {
        jobs.turn(&row.subject)?;
    }
    if let Some((_, floor)) = &row.floor {
        jobs.turn(floor)?;
    }
    for _ in 0..rounds {
        // UCX measures at the end of its turn, so with Hydrant next, both bases are beside it.
        if let Some(Ok(ucx)) = &mut rival {
            match ucx.cost() {
                Ok(cost) => samples.ucx.push(cost),
                Err(error) => (rival, samples.ucx) = (Some(Err(error)), Vec::new()),
            }
        }
        if let Some(Ok((job, answers))) = &mut twin {
            match job.turn() {
                Ok(answer) => answers.push(answer),
                Err(error) => twin = Some(Err(error)),
            }
        }
        if let Some(Ok((job, costs))) = &mut gasnet {
            match job.turn() {
                Ok(cost) => costs.push(cost),
                Err(error) => gasnet = Some(Err(error)),
            }
        }
        if row.through_gaspi
            && !matches!(samples.gpi2, Some(Err(_)))
            && let Some(turn) = gaspi.peer_turn(programs)
        {
            let earlier = samples.gpi2.take().and_then(Result::ok).unwrap_or_default();
            let costs = turn.map(|cost| [earlier, vec![cost]].concat());
            samples.gpi2 = Some(costs.map_err(|error| error.to_string()));
        }
        let mut answer = match &mut in_c {
            Some(job) => vec![job.turn()?],
            None if row.through_gaspi => vec![gaspi.own_turn(&row.subject.job, programs)?],
            None => jobs.turn(&row.subject)?,
        };
        samples.subject.push(answer.remove(0));
        samples.times.push(answer);
        if let Some((_, floor)) = &row.floor {
            samples.floor.push(jobs.turn(floor)?[0]);
        }
        if in_c.is_some() || row.through_gaspi {
            samples.rust_api.push(jobs.turn(&row.subject)?[0]);
        }
    }
    jobs.finish()?;
    in_c.map(|job| job.finish()).transpose()?;
    let ended = gasnet.map(|it| it.and_then(|(job, costs)| job.finish().map(|()| costs)));
    samples.gasnet = ended.map(|it| it.map_err(|error| error.to_string()));
    let ended = twin.map(|it| it.and_then(|(job, answers)| job.finish().map(|()| answers)));
    samples.mpi = ended.map(|it| it.map_err(|error| error.to_string()));
    samples.ucx_way = rival.map(|it| it.map(|ucx| ucx.way).map_err(|error| error.to_string()));
    Ok(samples)
}
