//! Finds the jobs on this machine, and samples their ranks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use hydrant::Rank;
use hydrant_offload::panel::{Sample, SampleError, arenas_of};
use serde::Serialize;

use super::Error;
use super::processes::{self, Process, descends_from};

/// By job, and then by rank.
pub type Jobs = BTreeMap<u64, BTreeMap<Rank, Member>>;

/// A rank at one moment.
pub struct Member {
    pub sample: Sample,
    pub process: Process,
    pub taken: Instant,
}

/// What both commands say of a job.
#[derive(Serialize)]
pub struct Heading {
    pub job: String,
    pub program: String,
    /// In the whole job, of which other hosts may have some.
    pub size: u32,
}

pub struct Census {
    /// The jobs that were asked for, if not all.
    chosen: Option<BTreeSet<u64>>,
    /// Each other release is complained of once.
    complaints: BTreeSet<String>,
}

impl Census {
    /// `process` chooses the jobs of the ranks that are it or are below it. Also gives a first sample.
    pub fn begin(process: Option<u32>) -> Result<(Self, Jobs), Error> {
        let mut census = Self { chosen: None, complaints: BTreeSet::new() };
        let mut jobs = census.take();
        if let Some(id) = process {
            jobs.retain(|_, ranks| {
                ranks.values().any(|it| descends_from(it.sample.label.process, id))
            });
            census.chosen = Some(jobs.keys().copied().collect());
        }
        match (jobs.is_empty(), process) {
            (true, Some(id)) => Err(Error::NoSuchJob(id)),
            (true, None) => Err(Error::NoJobs),
            (false, _) => Ok((census, jobs)),
        }
    }

    pub fn take(&mut self) -> Jobs {
        // Its neighbours and its engine may have a rank's arena open too.
        let mut arenas: HashMap<u64, Vec<_>> = HashMap::new();
        for id in processes::all() {
            for (inode, path) in arenas_of(id) {
                arenas.entry(inode).or_default().push((id, path));
            }
        }
        let mut jobs = Jobs::new();
        for holders in arenas.values() {
            let mut outcomes = holders.iter().map(|(_, path)| Sample::take(path));
            match outcomes.find(|outcome| !matches!(outcome, Err(SampleError::Absent))) {
                Some(Ok(sample)) => {
                    let (label, taken) = (sample.label, Instant::now());
                    let is_chosen = self.chosen.as_ref().is_none_or(|it| it.contains(&label.job));
                    let is_held = holders.iter().any(|&(id, _)| id == label.process);
                    if let Some(process) =
                        Process::find(label.process).filter(|_| is_chosen && is_held)
                    {
                        let member = Member { sample, process, taken };
                        jobs.entry(label.job).or_default().insert(label.rank, member);
                    }
                }
                Some(Err(error)) if self.complaints.insert(error.to_string()) => {
                    eprintln!("hydrant: the job of process {} is not shown: {error}", holders[0].0);
                }
                _ => {}
            }
        }
        jobs
    }
}

impl Heading {
    /// `ranks` is not empty.
    pub fn of(job: u64, ranks: &BTreeMap<Rank, Member>) -> Self {
        let first = ranks.values().next().expect("a job is found by a rank");
        let (program, size) = (first.process.name.clone(), first.sample.label.ranks);
        Self { job: format!("{:08x}", job as u32), program, size }
    }

    /// `shown` is how many of its ranks are on this machine.
    pub fn line(&self, shown: usize) -> String {
        let Self { job, program, size } = self;
        let plural = if *size == 1 { "" } else { "s" };
        let here = if shown == *size as usize { String::new() } else { format!(", {shown} here") };
        format!("job {job}: {program}, {size} rank{plural}{here}")
    }
}
