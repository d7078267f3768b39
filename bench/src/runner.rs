//! Whatever takes turns in a round. It lasts from round to round, and sleeps between its turns.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::process::Command;
use std::time::Instant;

use crate::Result;
use crate::child::{Child, LIMIT};
use crate::pace::Pace;
use crate::part::Part;
use crate::programs::Programs;
use crate::rank::{Length, Trial};

/// The processes of our own parts, each started when it is first needed.
pub struct Jobs<'a> {
    programs: &'a Programs,
    running: HashMap<String, Child>,
}

impl<'a> Jobs<'a> {
    pub fn new(programs: &'a Programs) -> Self {
        Self { programs, running: HashMap::new() }
    }

    /// The cost, and any details behind it.
    pub fn turn(&mut self, part: &Part) -> Result<Vec<f64>> {
        let Some(question) = part.question() else {
            let began = Instant::now();
            self.programs.launch(part)?.finish(LIMIT)?;
            return Ok(vec![began.elapsed().as_secs_f64()]);
        };
        let job = match self.running.entry(part.job.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.programs.launch(part)?),
        };
        let answer = job.ask_several(&question)?;
        if part.trial().is_some_and(|it| it.length == Length::OncePerJob) {
            self.finish()?;
        }
        Ok(answer)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.running.drain().try_for_each(|(_, job)| job.finish(LIMIT).map(drop))
    }
}

/// Another program that does one trial.
pub trait Runner {
    /// The cost of one operation, and any times behind it. `size` is as a [`Part`]'s.
    fn turn(&mut self, size: usize) -> Result<Vec<f64>>;

    /// For one whose ending can fail.
    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// A job of one of our C programs, which are told how many operations to do.
pub struct Driven {
    child: Child,
    trial: &'static Trial,
    paces: HashMap<usize, Pace>,
}

impl Driven {
    /// `greeting` is a trial that makes the job's connections.
    pub fn start(command: &mut Command, greeting: &str, trial: &'static Trial) -> Result<Self> {
        let mut job = Self { child: Child::start(command)?, trial, paces: HashMap::new() };
        // Its start must not count as pacing, nor its pacing as a round.
        job.child.ask(&format!("{greeting} 0 1"))?;
        job.turn(0)?;
        Ok(job)
    }
}

impl Runner for Driven {
    fn turn(&mut self, size: usize) -> Result<Vec<f64>> {
        let Trial { name, length, .. } = self.trial;
        let mut run =
            |warm_up, count| self.child.ask_several(&format!("{name} {warm_up} {count} {size}"));
        if *length != Length::Paced {
            return run(0, 1);
        }
        let pace = self.paces.entry(size).or_default();
        Ok(vec![pace.turn(|warm_up, count| Ok(run(warm_up, count)?[0]))?])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.child.finish(LIMIT).map(drop)
    }
}

/// A runner whose failure does not stop the others.
pub struct Peer<'a> {
    runner: Result<Box<dyn Runner + 'a>>,
    answers: Vec<Vec<f64>>,
}

impl<'a> Peer<'a> {
    pub fn new(started: Result<impl Runner + 'a>) -> Self {
        Self { runner: started.map(|it| Box::new(it) as _), answers: Vec::new() }
    }

    pub fn turn(&mut self, size: usize) {
        match self.runner.as_mut().map(|it| it.turn(size)) {
            Ok(Ok(answer)) => self.answers.push(answer),
            Ok(Err(error)) => self.runner = Err(error),
            Err(_) => {}
        }
    }

    /// An answer for every turn, or why there is not.
    pub fn answers(self) -> Result<Vec<Vec<f64>>, String> {
        self.runner.and_then(Runner::finish).map_err(|error| error.to_string())?;
        Ok(self.answers)
    }

    /// The same, with only the costs.
    pub fn costs(self) -> Result<Vec<f64>, String> {
        Ok(self.answers()?.iter().map(|answer| answer[0]).collect())
    }
}
