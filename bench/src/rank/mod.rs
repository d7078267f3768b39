//! This program as a rank.
//!
//! Rank 0 reads a trial's name from each line of stdin, with a size if it takes one. It runs that
//! with the others, and prints the cost of one operation, then any details. Between turns the job
//! sleeps, which leaves the cores to other jobs.

pub mod allocations;
#[allow(unsafe_code)]
mod board;
pub mod collective;
mod context;
mod crew;
pub mod failure;
pub mod floors;
pub mod footprint;
pub mod handlers;
pub mod link;
pub mod offload;
pub mod overlap;
pub mod paged;
mod pattern;
pub mod strided;
pub mod threads;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};

use hydrant::Job;

use crate::child::Unavailable;
use crate::pace::Pace;
use crate::part::parse_question;
use crate::unit::{MIB, Unit};
use crate::{Result, cores};
use context::Context;

/// The words of a large put, and so of the segment.
const WORDS: usize = MIB / size_of::<u64>();
/// The trial number that ends the job.
const QUIT: u64 = u64::MAX;

/// Something to measure. Every rank runs it, and it checks the data that it moves.
pub struct Trial {
    pub name: &'static str,
    pub unit: Unit,
    pub length: Length,
    /// Does so many operations. Rank 0 returns their total cost.
    run: fn(&mut Context, u64) -> Result<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// As many operations as fill a slice, after a warm-up.
    Paced,
    Once,
    /// It leaves a mark on the job, so each round needs a new one.
    OncePerJob,
}

impl Length {
    /// Enough turns for a profile.
    pub fn turns_to_profile(self) -> u32 {
        match self {
            Self::Paced => 200,
            Self::Once => 5,
            Self::OncePerJob => 1,
        }
    }
}

impl Trial {
    const fn paced(
        name: &'static str,
        unit: Unit,
        run: fn(&mut Context, u64) -> Result<f64>,
    ) -> Self {
        Self { name, unit, length: Length::Paced, run }
    }

    const fn once(
        name: &'static str,
        unit: Unit,
        run: fn(&mut Context, u64) -> Result<f64>,
    ) -> Self {
        Self { name, unit, length: Length::Once, run }
    }
}

fn trials() -> impl Iterator<Item = &'static Trial> {
    [link::ALL, strided::ALL, threads::ALL, floors::ALL, offload::ALL, footprint::ALL]
        .into_iter()
        .chain([collective::TIMED, &[collective::AWAY], overlap::ALL, handlers::ALL, paged::ALL])
        .chain([failure::ALL, allocations::ALL])
        .flatten()
}

pub fn join_and_finish() -> Result<()> {
    Ok(Job::join()?.finish()?)
}

/// How a job uses the two cores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    Pinned,
    /// Pinned, and stopped between turns, when it would keep a core busy.
    Spinning,
    Unpinned,
}

pub fn serve(habit: Habit) -> Result<()> {
    let cpus = cores::allowed()?;
    let mut context = Context::join()?;
    if habit != Habit::Unpinned {
        context.pin_pair(&cpus)?;
    }
    if context.leads() {
        lead(&mut context, habit == Habit::Spinning)?;
    } else {
        follow(&mut context)?;
    }
    Ok(context.job.finish()?)
}

fn follow(context: &mut Context) -> Result<()> {
    loop {
        match obey(context) {
            Ok(None) => return Ok(()),
            Err(error) if !error.is::<Unavailable>() => return Err(error),
            _ => {}
        }
    }
}

fn lead(context: &mut Context, spinning: bool) -> Result<()> {
    let others = if spinning { crew::others()? } else { Vec::new() };
    let mut paces = HashMap::<_, Pace>::new();
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (name, size) = parse_question(&line)?;
        context.board.size.set(size as u64);
        let Some((number, trial)) = (0..).zip(trials()).find(|(_, it)| it.name == name) else {
            let known = Vec::from_iter(trials().map(|it| it.name)).join(", ");
            return Err(format!("no trial is named `{name}`; try {known}").into());
        };
        crew::resume(&others)?;
        let cost = match trial.length {
            Length::Paced => paces.entry((number, size)).or_default().turn(|warm_up, count| {
                if warm_up > 0 {
                    order(context, number, warm_up)?;
                }
                order(context, number, count)
            }),
            Length::Once | Length::OncePerJob => order(context, number, 1),
        };
        // After a failure the others are left running, so that they can be ended.
        if cost.as_ref().err().is_none_or(|error| error.is::<Unavailable>()) {
            crew::stop(&others)?;
        }
        let details = String::from_iter(context.details.drain(..).map(|it| format!(" {it:e}")));
        match cost {
            Err(error) if error.is::<Unavailable>() => writeln!(io::stdout(), "{error}")?,
            cost => writeln!(io::stdout(), "{:e}{details}", cost?)?,
        }
    }
    crew::resume(&others)?;
    order(context, QUIT, 0).map(drop)
}

fn order(context: &mut Context, trial: u64, count: u64) -> Result<f64> {
    context.board.trial.set(trial);
    context.board.count.set(count);
    Ok(obey(context)?.unwrap_or_default())
}

/// Waits for rank 0's order and carries it out. `None` is the end.
fn obey(context: &mut Context) -> Result<Option<f64>> {
    context.gather()?;
    let (number, count) = (context.board.trial.get(), context.board.count.get());
    let Some(trial) = trials().nth(number as usize) else { return Ok(None) };
    context.turn += 1;
    let cost = match (trial.run)(context, count) {
        Err(error) if !error.is::<Unavailable>() => {
            return Err(format!("{}: {error}", trial.name).into());
        }
        cost => cost,
    };
    // Nobody may be checking its data when the next order comes, or another job's turn.
    context.meet()?;
    cost.map(Some)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_trial_of_a_row_is_found_by_its_name() {
        for row in crate::rows::all() {
            let parts = row.floor.iter().map(|(_, part)| part).chain([&row.subject]);
            for wanted in parts.filter_map(|part| part.trial()) {
                assert_eq!(super::trials().filter(|it| it.name == wanted.name).count(), 1);
            }
        }
    }
}
