//! The thread of rank 0 that runs the hub, and ends the job, when `hydrant run` is not there to.

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::hub::MOST_ADDRESSES;
use crate::{Hub, OnFailure, Plan, Standing, Ticket, sys};

/// For a rank that has dropped its job to print why. Once another exits, the launcher may kill it.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Closes when the thread ends.
static RUNNING: Mutex<Option<Receiver<()>>> = Mutex::new(None);
/// The process that is to wait for it at exit, as against its forks.
static OUTSTAYING: AtomicU32 = AtomicU32::new(0);

pub(super) fn start(plan: Plan) -> io::Result<Ticket> {
    // Two lines, and for a moment a call at each address.
    let each = 2 + crate::host::addresses().len().min(MOST_ADDRESSES) as u64;
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.current.map(|current| current + each * u64::from(plan.members()));
    let current = wanted.map(|wanted| wanted.min(limit.maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit })?;

    let (mut hub, _) = Hub::with_doors(plan.clone(), &[])?;
    let (ticket, (running, ended)) = (hub.open_lobby(plan.hosts().count() > 1)?, mpsc::channel());
    hub.is_alone = true;
    let serve = move || {
        if let Err(cause) = watch(&plan, &mut hub) {
            let _ = rustix::io::write(io::stderr(), format!("hydrant: {cause}\n").as_bytes());
            std::thread::sleep(LAST_WORDS);
            hub.end_others(u32::MAX, 1);
        }
        drop((hub, running));
    };
    sys::without_signals(|| {
        std::thread::Builder::new().name("hydrant-hub".to_owned()).spawn(serve)
    })?;
    *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = Some(ended);
    Ok(ticket)
}

/// Returns when no rank is left in the job, or that has failed.
fn watch(plan: &Plan, hub: &mut Hub) -> Result<(), String> {
    let (settings, began) = (plan.settings(), Instant::now());
    let mut absent = Some(0);
    loop {
        let left = absent.map(|_| settings.node_timeout.saturating_sub(began.elapsed()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        let is_late = poll(&mut [PollFd::new(hub, PollFlags::IN)], left.as_ref()) == Ok(0);
        hub.serve().map_err(|error| error.to_string())?;
        absent = absent.and((0..plan.members()).find(|&it| hub.status(it).0 == Standing::Absent));
        let is_over =
            |rank| matches!(hub.status(rank), (standing, false) if standing != Standing::Absent);
        let vanished = hub.first_vanished().filter(|_| settings.on_failure == OnFailure::Abort);
        let has_quit = |rank| hub.status(rank).0 == Standing::Ending;
        if (0..plan.ranks()).all(is_over) || (0..plan.ranks()).any(has_quit) {
            return Ok(());
        } else if let Some(member) = absent.filter(|_| is_late) {
            let (member, time) = (plan.describe(member), settings.node_timeout);
            return Err(format!("{member} has not reached rank 0 in {time:?}"));
        } else if let Some(member) = vanished {
            let member = plan.describe(member);
            return Err(format!("{member} has died, gone silent or exited without finishing"));
        }
    }
}

/// On rank 0, waits so long for the others to leave too, since they still need the hub.
pub(crate) fn outstay(limit: Duration) {
    let ended = RUNNING.lock().unwrap_or_else(PoisonError::into_inner).take();
    let _ = ended.map(|ended| ended.recv_timeout(limit));
}

/// The same with no limit, when the process exits.
pub(crate) fn outstay_at_exit() {
    extern "C" fn hook() {
        if OUTSTAYING.load(SeqCst) == std::process::id() {
            outstay(Duration::MAX);
        }
    }
    if RUNNING.lock().is_ok_and(|running| running.is_some()) {
        OUTSTAYING.store(std::process::id(), SeqCst);
        sys::at_exit(hook);
    }
}
