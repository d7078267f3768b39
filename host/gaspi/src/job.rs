//! Joining and leaving, and all that the library keeps in between.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use hydrant::{Job, Rank};

use crate::atomics::Atomics;
use crate::config::{self, Config};
use crate::directory::Directory;
use crate::groups::Groups;
use crate::notifications::Slots;
use crate::passive::Sends;
use crate::queues::Queues;
use crate::segments::Segments;
use crate::statistics::ByRank;
use crate::timeout::Timeout;
use crate::{Code, Out, Status, give, log};

/// It is never freed, so a thread that is still in a call when another leaves comes to no harm.
pub struct State {
    pub job: &'static Job,
    pub config: Config,
    pub slots: Slots,
    pub directory: Directory,
    pub segments: Segments,
    pub queues: Queues,
    pub groups: Groups,
    pub atomics: Atomics,
    pub sends: Sends,
    pub by_rank: ByRank,
    /// How many on `GASPI_GROUP_ALL` this rank has passed.
    pub barriers: AtomicU32,
}

static STATE: OnceLock<State> = OnceLock::new();
static BEGUN: AtomicBool = AtomicBool::new(false);
static ENDED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

/// How long an exit without `gaspi_proc_term` waits for what was sent. After that it is a death.
const EXIT_LIMIT: Duration = Duration::from_secs(5);
/// How long an exit with any other status than 0 is put off.
const FAILURE_LIMIT: Duration = Duration::from_secs(1);

#[inline(always)]
pub fn running() -> Result<&'static State, Code> {
    STATE.get().filter(|_| !ENDED.load(Acquire)).ok_or(Code::NOINIT)
}

pub fn has_begun() -> bool {
    BEGUN.load(Relaxed)
}

impl State {
    fn new(job: &'static Job) -> Result<Self, Code> {
        let mut config = config::current();
        let slots = Slots::new(config.notification_num, job.ranks());
        config.segment_max = config.segment_max.min(slots.segments());
        Ok(Self {
            job,
            config,
            slots,
            directory: Directory::new(job.ranks()),
            segments: Segments::new(),
            queues: Queues::new(job, &config)?,
            groups: Groups::new(job, &config)?,
            atomics: Atomics::new(),
            sends: Sends::new(),
            by_rank: ByRank::new(job.ranks()),
            barriers: AtomicU32::new(0),
        })
    }

    #[inline(always)]
    pub fn peer(&self, rank: u16) -> Result<Rank, Code> {
        Code::INV_RANK.unless(Rank::from(rank) < self.job.ranks()).map(|()| rank.into())
    }

    pub fn neighbours(&self) -> std::ops::Range<Rank> {
        self.job.neighbours(self.job.rank())
    }

    fn ranks_of_host(&self) -> impl Iterator<Item = Rank> {
        self.job.ranks_on(self.job.host_of(self.job.rank()).unwrap_or(0))
    }

    pub fn local_rank(&self) -> Rank {
        self.ranks_of_host().take_while(|&rank| rank != self.job.rank()).count() as Rank
    }

    fn leave(&self) -> hydrant::Result<()> {
        self.announce_leaving().and_then(|()| self.job.leave())
    }
}

unsafe extern "C" {
    /// In `exit.c`. Gives zero if it has registered the handler.
    safe fn hygaspi_at_exit(handler: extern "C" fn(bool)) -> std::ffi::c_int;
}

extern "C" fn at_exit(is_success: bool) {
    match running() {
        Ok(state) if is_success => leave_at_exit(state),
        Ok(state) if state.barriers.load(Relaxed) != 0 => fail_at_exit(state),
        _ => {}
    }
}

/// It takes another thread, since a signal handler may exit in the middle of one of our calls.
fn fail_at_exit(state: &'static State) {
    let (sender, receiver) = mpsc::channel();
    let announce = move || sender.send(state.announce_failing());
    if std::thread::Builder::new().name("gaspi-exit".into()).spawn(announce).is_ok() {
        let _ = receiver.recv_timeout(FAILURE_LIMIT);
    }
}

/// Many programs return from `main` without `gaspi_proc_term`.
fn leave_at_exit(state: &State) {
    EXITING.store(true, Release);
    if let Err(error) = hydrant::within(EXIT_LIMIT, || state.leave()) {
        log::complain(format_args!("cannot leave the job at exit: {error}"));
    }
}

/// Holds up a thread whose call an exit has cut short, or it might turn that exit into a failure.
pub fn yield_to_exit() {
    if EXITING.load(Acquire) {
        std::thread::sleep(EXIT_LIMIT);
    }
}

/// Under GPI-2's launcher, each process would run as rank 0 of a job of its own.
fn check_launcher() -> Status {
    let size = |name: &str| std::env::var(name).ok()?.parse::<u32>().ok();
    if size("GASPI_NRANKS").is_none_or(|it| it < 2) || size("HYDRANT_RANKS").is_some() {
        return Ok(());
    }
    log::complain(
        "GASPI_NRANKS says that another launcher started this job; use Hydrant's gaspi_run",
    );
    Err(Code::ENV)
}

type Joining = Option<Receiver<hydrant::Result<Job>>>;

/// A join has no time limit, so one that needs a limit gets a thread.
fn join(joining: &mut Joining, timeout: Timeout) -> Result<Job, Code> {
    let failed = |code: Code, cause: &dyn std::fmt::Display| {
        log::complain(format_args!("cannot join the job: {cause}"));
        code
    };
    let joined = match joining {
        None if timeout == Timeout::BLOCK => Job::join(),
        None => {
            let (sender, receiver) = mpsc::channel();
            let thread = std::thread::Builder::new().name("gaspi-join".into());
            thread
                .spawn(move || drop(sender.send(Job::join())))
                .map_err(|error| failed(Code::ERROR, &error))?;
            *joining = Some(receiver);
            return join(joining, timeout);
        }
        Some(receiver) => match receiver.recv_timeout(timeout.duration()) {
            Ok(joined) => joined,
            Err(RecvTimeoutError::Timeout) => return Err(Code::TIMEOUT),
            Err(RecvTimeoutError::Disconnected) => return Err(Code::ERROR),
        },
    };
    joined.map_err(|error| failed(Code::ENV, &error))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_init(timeout: Timeout) -> Status {
    static JOINING: Mutex<Joining> = Mutex::new(None);
    let mut joining = timeout.lock(&JOINING)?;
    if ENDED.load(Acquire) {
        log::complain("a process cannot join again once it has left");
    }
    Code::INITED.unless(STATE.get().is_none())?;
    check_launcher()?;
    BEGUN.store(true, Relaxed);
    let state = State::new(Box::leak(Box::new(join(&mut joining, timeout)?)))?;
    Code::MEMALLOC.unless(hygaspi_at_exit(at_exit) == 0)?;
    let state = STATE.get_or_init(|| state);
    if state.config.net_info != 0 {
        let (ranks, near) = (state.job.ranks(), state.neighbours());
        log::print(format!("Hydrant: {ranks} ranks, of which {near:?} share memory here\n"));
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_term(timeout: Timeout) -> Status {
    let state = running()?;
    timeout.limit(|| state.leave())?;
    Code::NOINIT.unless(!ENDED.swap(true, Release))?;
    state.delete_segments()
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_initialized(out: Out<u32>) -> Status {
    give(out, running().is_ok().into())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_rank(out: Out<u16>) -> Status {
    give(out, running()?.job.rank() as u16)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_num(out: Out<u16>) -> Status {
    give(out, running()?.job.ranks() as u16)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_local_rank(out: Out<u16>) -> Status {
    give(out, running()?.local_rank() as u16)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_local_num(out: Out<u16>) -> Status {
    give(out, running()?.ranks_of_host().count() as u16)
}
