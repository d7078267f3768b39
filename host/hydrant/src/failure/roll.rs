//! The calls in which all ranks that are left agree on who those are.

use serde::{Deserialize, Serialize};

use crate::{Cause, Error, Job, Rank, Result, Team};

/// What a rank says at a roll call.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Answer {
    /// With its counts of messages and collectives.
    Finishing([u64; 3]),
    Surviving,
    Regrouping {
        place: Option<Rank>,
        places: u32,
    },
}

impl Job {
    /// Makes a team of the ranks that are left, in their order. *Collective* over those.
    ///
    /// All get the same team, even if more die meanwhile. A rank that has called
    /// [`finish`](Self::finish) is left out. It also serves to agree that nobody has died: either
    /// all see a rank missing from the team, or none does. No frame from a missing rank is taken in here
    /// afterwards.
    pub fn survivors(&self) -> Result<Team<'_>> {
        Ok(self.reform("survivors", Answer::Surviving)?.expect("this rank is one of them"))
    }

    /// As [`survivors`](Self::survivors), for a team that always has so many `places`.
    ///
    /// A rank that holds a place names it, and has that rank in the team. One that names none is a
    /// *spare*: it stays in the call, through any number of the others', until it is given the place
    /// of a rank that is gone. It gets `None` once no rank with a place is left but to finish.
    ///
    /// ```
    /// # let job = hydrant::Job::join()?;
    /// let workers = job.ranks().min(4);
    /// if let Some(team) = job.regroup(Some(job.rank()).filter(|&it| it < workers), workers)? {
    ///     // After `Cause::Dead`, each would call `job.regroup(Some(team.rank()), workers)`.
    ///     team.barrier()?;
    /// }
    /// job.finish()?;
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// All fail if there are too few spares, or if they disagree on the places.
    pub fn regroup(&self, place: Option<Rank>, places: u32) -> Result<Option<Team<'_>>> {
        self.reform("regroup", Answer::Regrouping { place, places })
    }

    fn reform(&self, label: &str, answer: Answer) -> Result<Option<Team<'_>>> {
        let mut launcher = self.launcher()?;
        loop {
            let list = match launcher.forming.take() {
                Some(list) => Some(list),
                None => seat(&launcher.roll_call(self, label, answer)?)?,
            };
            let Some(list) = list else { return Ok(None) };
            match list.contains(&self.rank()).then(|| self.team(&list)) {
                None => {}
                Some(Err(error)) if error.lost_rank().is_some_and(|it| it != self.rank()) => {}
                Some(outcome) => {
                    launcher.forming =
                        (outcome.as_ref().err() == Some(&Error::TIMEOUT)).then_some(list);
                    return outcome.map(Some);
                }
            }
        }
    }
}

/// The ranks of the new team, unless only spares have asked for one.
fn seat(answers: &[Option<Answer>]) -> Result<Option<Vec<Rank>>> {
    let disagree = |why: String| Err(Cause::Collective(why).into());
    let present = (0..).zip(answers).filter_map(|(rank, answer)| Some((rank, (*answer)?)));
    let asking: Vec<(Rank, Answer)> =
        present.filter(|it| !matches!(it.1, Answer::Finishing(_))).collect();
    let Some(&(first, answer)) = asking.first() else { return Ok(None) };
    let size =
        |answer| if let Answer::Regrouping { places, .. } = answer { Some(places) } else { None };
    if let Some((other, _)) = asking.iter().find(|it| size(it.1) != size(answer)) {
        return disagree(format!("ranks {first} and {other} disagree on the size of a new team"));
    }
    let Some(places) = size(answer) else {
        return Ok(Some(asking.iter().map(|it| it.0).collect()));
    };
    if places as usize > answers.len() {
        return disagree(format!("a job of {} ranks cannot fill {places} places", answers.len()));
    }
    let (mut seats, mut spares) = (vec![None; places as usize], Vec::new());
    for &(rank, answer) in &asking {
        let Answer::Regrouping { place: Some(place), .. } = answer else {
            spares.push(rank);
            continue;
        };
        match seats.get_mut(place as usize).map(|seat| seat.replace(rank)) {
            None => return disagree(format!("rank {rank} names place {place} of {places}")),
            Some(Some(other)) => {
                return disagree(format!("ranks {other} and {rank} both name place {place}"));
            }
            Some(None) => {}
        }
    }
    let vacant = seats.iter().filter(|seat| seat.is_none()).count();
    if spares.len() == asking.len() {
        return Ok(None);
    } else if vacant > spares.len() {
        return disagree(format!(
            "the spares cannot fill the vacant places: there are {} for {vacant}",
            spares.len()
        ));
    }
    let mut spares = spares.into_iter();
    Ok(seats.into_iter().map(|seat| seat.or_else(|| spares.next())).collect())
}
