//! Joining under another launcher: `mpirun`, `mpiexec` or `srun`.
//!
//! That launcher only tells rank 0 where the others are, and them where rank 0 is. Rank 0 then runs
//! the hub in a thread, and everything else goes as under `hydrant run`.

mod engine;
mod pmi;
#[allow(unsafe_code)]
mod pmix;
pub(crate) mod steward;

use std::env;
use std::sync::Mutex;

pub use self::engine::ENGINE_VARIABLE;
pub(crate) use self::engine::start_engine;
pub use self::pmix::load_pmix;
use crate::ticket::{Ticket, from_text, to_text};
use crate::{BootError, Hosts, Plan, Settings, host, sys};

const HOST_KEY: &str = "hydrant-host";
const TICKET_KEY: &str = "hydrant-ticket";
/// In hexadecimal, so many characters fit one of PMI's values.
const LONGEST_COMPLAINT: usize = 400;

/// A store cannot be opened twice in a process, so one that the program's MPI may yet want stays open.
static KEPT: Mutex<Option<(u32, Box<dyn Store>)>> = Mutex::new(None);

/// A launcher's table of values.
trait Store: Send + 'static {
    /// This process's rank, and how many there are.
    fn place(&self) -> (u32, u32);
    fn put(&mut self, key: &str, value: &str) -> Result<(), String>;
    /// Waits for all ranks, after which their values can be had.
    fn fence(&mut self) -> Result<(), String>;
    fn get(&mut self, rank: u32, key: &str) -> Result<String, String>;
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

pub(crate) fn is_present() -> bool {
    pmix::is_offered() || pmi::is_offered()
}

/// This rank's number and its way to the hub, if such a launcher has started it.
pub(crate) fn meet() -> Result<Option<(u32, Ticket)>, BootError> {
    let tasks = variable("SLURM_STEP_NUM_TASKS").and_then(|text| text.parse::<u32>().ok());
    let met = if pmix::is_offered() {
        pmix::Client::open().and_then(introduce)
    } else if pmi::is_offered() {
        pmi::Client::open().and_then(introduce)
    } else if let Some(tasks @ 2..) = tasks {
        Err(format!(
            "srun has started {tasks} tasks with no way to meet: give it --mpi=pmix or --mpi=pmi2"
        ))
    } else {
        return Ok(None);
    };
    met.map(Some).map_err(BootError::Unfit)
}

fn introduce(mut store: impl Store) -> Result<(u32, Ticket), String> {
    let (rank, ranks) = store.place();
    store.put(HOST_KEY, &to_text(&(host::identity(), host::host_name())))?;
    store.fence()?;
    if rank == 0 {
        let complaint =
            |text: String| text[..text.floor_char_boundary(LONGEST_COMPLAINT)].to_owned();
        let outcome = found(&mut store, ranks).map_err(complaint);
        store.put(TICKET_KEY, &to_text(&outcome))?;
    }
    store.fence()?;
    let outcome: Result<Ticket, String> = read(&mut store, 0, TICKET_KEY)?;
    if let (Some(false), Ok(mut kept)) = (sys::mpi_has_started(), KEPT.lock()) {
        *kept = Some((std::process::id(), Box::new(store)));
        sys::at_exit(close_store);
    }
    Ok((rank, outcome?))
}

/// For a process that is about to exit, perhaps with no hooks, to take its leave of the launcher.
pub extern "C" fn close_store() {
    if let Ok(mut kept) = KEPT.try_lock() {
        kept.take_if(|(owner, _)| *owner == std::process::id());
    }
}

fn read<T: serde::de::DeserializeOwned>(
    store: &mut impl Store,
    rank: u32,
    key: &str,
) -> Result<T, String> {
    from_text(&store.get(rank, key)?)
        .ok_or_else(|| format!("rank {rank} has another version of Hydrant"))
}

fn found(store: &mut impl Store, ranks: u32) -> Result<Ticket, String> {
    let hosts: Vec<(String, String)> =
        (0..ranks).map(|rank| read(store, rank, HOST_KEY)).collect::<Result<_, _>>()?;
    let plan = || Ok(Plan::across(Hosts::new(hosts), Settings::from_env()?)?);
    let ticket = plan().and_then(|plan| steward::start(plan).map_err(BootError::Io));
    ticket.map_err(|error| format!("rank 0 on {}: {error}", host::host_name()))
}
