//! The calls that every rank makes together through the launcher.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use hydrant_boot::{BootError, Bootstrap, Role, Scope};
use hydrant_core::collective::Kind;
use hydrant_offload::Capacity;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zerocopy::transmute;

use crate::error::{from_boot, setup};
use crate::failure::Answer;
use crate::ledger::check_memory;
use crate::patience::regardless;
use crate::pointer::Place;
use crate::segment::Own;
use crate::wait::Wake;
use crate::witness::{Tracer, Want};
use crate::{Cause, Error, Job, Plain, Rank, Result, Segment, SegmentOptions};

/// The line to the launcher, and the call that a timeout left unfinished on it.
pub(crate) struct Launcher {
    /// `None` once the rank has left.
    boot: Option<Bootstrap>,
    socket: Option<OwnedFd>,
    /// It has to be closed while the launcher still listens.
    tracer: Option<&'static Tracer>,
    unfinished: Option<String>,
    /// What an unfinished `attach` has made.
    made: Option<Result<Own>>,
    /// The team that an unfinished `regroup` has agreed on.
    pub forming: Option<Vec<Rank>>,
}

impl Launcher {
    pub fn new(boot: Bootstrap, tracer: Option<&'static Tracer>) -> Result<Self> {
        let socket = boot.fd().map(|fd| fd.try_clone_to_owned()).transpose().map_err(setup)?;
        Ok(Self { boot: Some(boot), socket, tracer, unfinished: None, made: None, forming: None })
    }

    /// Whether the call with this label is the repeat of one that timed out.
    pub fn resumes(&self, label: &str) -> Result<bool> {
        match &self.unfinished {
            Some(other) if other != label => Err(Cause::Collective(format!(
                "{label} was called while {other} has to be called again"
            ))
            .into()),
            unfinished => Ok(unfinished.is_some()),
        }
    }

    /// Gives every rank's `value` to every rank, and polls meanwhile. A repeat gives no new value.
    pub fn exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        job: &Job,
        label: &str,
        value: &T,
    ) -> Result<Vec<T>> {
        let all = self.gather(job, Scope::Ranks, label, value)?;
        all.iter().map(|bytes| postcard::from_bytes(bytes).map_err(setup)).collect()
    }

    /// The same, among the ranks that have not died or left. All agree on which those are.
    pub fn roll_call(
        &mut self,
        job: &Job,
        label: &str,
        answer: Answer,
    ) -> Result<Vec<Option<Answer>>> {
        let all = self.gather(job, Scope::Survivors, label, &answer)?;
        Ok(all.iter().map(|bytes| postcard::from_bytes(bytes).ok()).collect())
    }

    /// Says the rank's last word to the launcher.
    pub fn hang_up(&mut self, how: fn(Bootstrap)) {
        self.tracer.into_iter().for_each(Tracer::close);
        self.boot.take().into_iter().for_each(how);
    }

    fn gather(
        &mut self,
        job: &Job,
        scope: Scope,
        label: &str,
        value: &impl Serialize,
    ) -> Result<Vec<Vec<u8>>> {
        let resumes = self.resumes(label)?;
        let boot = self.boot.as_mut().ok_or(Cause::Left { rank: job.rank() })?;
        if !resumes {
            boot.begin(scope, label, &postcard::to_stdvec(value).map_err(setup)?)
                .map_err(from_boot)?;
            self.unfinished = Some(label.to_owned());
            job.with(|runtime| {
                let remote = &mut runtime.router.remote;
                let sequence = remote.collectives.count_own();
                remote.raise_ghost(Kind::Launcher, sequence);
            })?;
        }
        let wake = Wake::Readable(self.socket.as_ref().map(AsFd::as_fd));
        let all = job.wait(Want::Call(label), wake, || Ok(boot.poll().transpose()))?;
        self.unfinished = None;
        job.with(|runtime| runtime.router.remote.dismiss_ghost(Kind::Launcher))?;
        all.map_err(|error| match error {
            BootError::Gone { member: Role::Rank(rank), .. } if job.survives_deaths() => {
                job.directory.await_loss(rank).unwrap_or_else(|| from_boot(error))
            }
            error => from_boot(error),
        })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.tracer.into_iter().for_each(Tracer::close);
    }
}

/// One rank's part of a segment, or why it has none; the bytes that it would have in all; its limit.
type Offer = (Result<[u64; 3], String>, u128, Capacity);

impl Job {
    /// Makes a segment whose part on this rank is `len` zeroed elements. *Collective.*
    ///
    /// Ranks may give different lengths, zero too. Memory is taken only as it is touched.
    ///
    /// # Errors
    ///
    /// All ranks fail if the segments on a host together would not fit its memory or a
    /// cgroup's, if any rank has [`MAX_SEGMENTS`](crate::MAX_SEGMENTS) already, or if ranks
    /// disagree on the element's size.
    pub fn attach<T: Plain>(&self, len: usize) -> Result<Segment<T>> {
        let label = format!("attach, with elements of {} bytes,", size_of::<T>());
        let (own, parts) = self.attach_bytes(&label, len as u128 * size_of::<T>() as u128)?;
        Ok(Segment::new(own, parts))
    }

    fn attach_bytes(&self, label: &str, bytes: u128) -> Result<(Own, Vec<Place>)> {
        let mut launcher = self.launcher()?;
        launcher.resumes(label)?;
        let made = match launcher
            .made
            .take()
            .unwrap_or_else(|| self.allocate(bytes, &SegmentOptions::new()))
        {
            Err(error) if error == Error::TIMEOUT || error == Error::DECLINED => return Err(error),
            made => made,
        };
        let place = made
            .as_ref()
            .map(|own| transmute!(own.place))
            .map_err(|error| format!("rank {}: {error}", self.rank()));
        let charge = self.ledger()?.charge() + if made.is_ok() { 0 } else { bytes };
        let offers = match launcher.exchange::<Offer>(
            self,
            label,
            &(place, charge, Capacity::of_this_process()),
        ) {
            Err(error) if error == Error::TIMEOUT => {
                launcher.made = Some(made);
                return Err(error);
            }
            offers => offers,
        };
        let parts = offers.and_then(|offers| {
            let hosts = self.policy.plan.hosts();
            (0..hosts.count()).try_for_each(|host| {
                let there = (0..).zip(&offers).filter(|it| hosts.of_rank(it.0) == host);
                let wanted = there.clone().fold(0, |sum: u128, (_, it)| sum.saturating_add(it.1));
                let least = there.map(|(_, offer)| offer.2).min();
                least.map_or(Ok(()), |least| check_memory(wanted, least))
            })?;
            made.as_ref().map_err(Clone::clone)?;
            Ok(self.map_parts(
                offers.into_iter().map(|offer| offer.0).collect::<Result<_, _>>().map_err(setup)?,
            ))
        });
        if let (Err(_), Ok(own)) = (&parts, &made) {
            regardless(|| self.withdraw(own))?;
        }
        let parts = parts?;
        Ok((made?, parts))
    }

    /// Joins a segment of each rank, however it was made, into one that all can index. *Collective.*
    pub fn share<T: Plain>(&self, segment: &Segment<T>) -> Result<Segment<T>> {
        let label = format!("share, with elements of {} bytes,", size_of::<T>());
        let places =
            self.launcher()?.exchange::<[u64; 3]>(self, &label, &transmute!(segment.own.place))?;
        Ok(Segment::new(segment.own.clone(), self.map_parts(places)))
    }

    /// Maps the neighbours' parts now, so that no put has to.
    fn map_parts(&self, places: Vec<[u64; 3]>) -> Vec<Place> {
        let places: Vec<Place> = places.into_iter().map(|place| transmute!(place)).collect();
        // A part that cannot be mapped, or is gone already, says so when it is used.
        places.iter().for_each(|&place| drop(self.directory.find(place, 0)));
        places
    }

    /// In place of [`finish`](Self::finish), for a process that is about to exit from wherever it is.
    ///
    /// It polls for up to `grace` until every rank has called it, and waits for nothing else. If
    /// they have not, the whole job ends when this process does, with its status. With no grace it
    /// can be called from a signal's handler.
    pub fn quit(&self, grace: Duration) {
        let together = || {
            self.check_callable().ok()?;
            let Launcher { boot, socket, .. } = &mut *self.launcher.try_lock().ok()?;
            let (line, wake) = (boot.as_mut()?, Wake::Readable(socket.as_ref().map(AsFd::as_fd)));
            line.begin(Scope::Ranks, "quit", &[]).ok()?;
            self.with(|_| self.panel.world_calls.add(1)).ok()?;
            self.flush().ok()?;
            let all = || self.wait(Want::Call("quit"), wake, || Ok(line.poll().transpose()));
            let outcome = crate::within(grace, all);
            self.tracer.into_iter().for_each(Tracer::close);
            outcome.ok()?.ok()?;
            boot.take().map(Bootstrap::leave)
        };
        if !grace.is_zero() {
            hydrant_boot::close_store();
        }
        if grace.is_zero() || together().is_none() {
            self.farewell.end_job();
        }
    }

    /// Its holder may be polling, so a handler is turned away before it could wait for that.
    pub(crate) fn launcher(&self) -> Result<MutexGuard<'_, Launcher>> {
        self.check_callable()?;
        Ok(self.launcher_regardless())
    }

    pub(crate) fn launcher_regardless(&self) -> MutexGuard<'_, Launcher> {
        self.launcher.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
