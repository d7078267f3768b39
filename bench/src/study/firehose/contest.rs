//! A job under each strategy, which take turns round after round.

use super::STRATEGIES;
use crate::Result;
use crate::child::{Child, LIMIT, Unavailable};
use crate::part::Part;
use crate::programs::Programs;
use crate::rank::Trial;
use crate::stats::Summary;

/// The counts are medians of a turn's, summed over the ranks.
pub struct Score {
    pub seconds: Summary,
    pub hits: f64,
    pub moves: f64,
}

/// What the strategies did at one working set, in their order.
pub struct Heat {
    pub bytes: usize,
    pub scores: Vec<Result<Score, Unavailable>>,
}

pub struct Contest {
    trial: &'static Trial,
    jobs: Vec<Child>,
}

impl Contest {
    pub fn start(
        programs: &Programs,
        link: &str,
        ranks: u32,
        budget: usize,
        trial: &'static Trial,
    ) -> Result<Self> {
        let launch = |it| programs.launch(&Part::pinning(link, ranks, it, budget, trial));
        Ok(Self { trial, jobs: STRATEGIES.into_iter().map(launch).collect::<Result<_>>()? })
    }

    pub fn heat(&mut self, bytes: usize, rounds: u32) -> Result<Heat> {
        let question = format!("{} {bytes}", self.trial.name);
        let mut answers = STRATEGIES.map(|_| Ok(Vec::new()));
        // One more, as a warm-up.
        for _ in 0..=rounds {
            for ((job, so_far), name) in self.jobs.iter_mut().zip(&mut answers).zip(STRATEGIES) {
                let Ok(list) = so_far else { continue };
                match job.ask_several(&question).map_err(|error| error.downcast::<Unavailable>()) {
                    Ok(answer) => list.push(answer),
                    Err(Ok(why)) => *so_far = Err(*why),
                    Err(Err(error)) => return Err(format!("under {name}: {error}").into()),
                }
            }
        }
        Ok(Heat { bytes, scores: Vec::from(answers.map(|it| it.map(|list| score(&list[1..])))) })
    }

    pub fn finish(self) -> Result<()> {
        self.jobs.into_iter().try_for_each(|job| job.finish(LIMIT).map(drop))
    }
}

fn score(answers: &[Vec<f64>]) -> Score {
    let [seconds, hits, moves] = [0, 1, 2]
        .map(|column| Summary::of(answers.iter().map(|it| it[column])).expect("there is a round"));
    Score { seconds, hits: hits.median, moves: moves.median }
}
