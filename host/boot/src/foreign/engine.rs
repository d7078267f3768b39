//! Starting a node's engine, which another launcher knows nothing of.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::thread::{CpuSet, sched_setaffinity};

use crate::{Plan, RANK_VARIABLE, RANKS_VARIABLE, Ticket};

/// Names a program to run in place of `hydrant engine`.
pub const ENGINE_VARIABLE: &str = "HYDRANT_ENGINE";

/// The `hydrant` beside the program or in the folder above it, or else the one on the `PATH`.
fn find_command() -> PathBuf {
    let program = env::current_exe().unwrap_or_default();
    let mut near = program.ancestors().skip(1).take(2).map(|folder| folder.join("hydrant"));
    near.find(|path| path.is_file() && *path != program).unwrap_or_else(|| "hydrant".into())
}

/// Starts `rank`'s engine, if it is the first rank of one. That exits when it loses the hub.
pub(crate) fn start_engine(plan: &Plan, rank: u32, ticket: &Ticket) -> Result<(), String> {
    let engine = plan.member_serving(rank);
    if engine == rank || plan.first_rank_of(engine) != rank {
        return Ok(());
    }
    let named =
        super::variable(ENGINE_VARIABLE).filter(|_| !plan.is_agent(engine)).map(PathBuf::from);
    let mut command = Command::new(named.clone().unwrap_or_else(find_command));
    command.args(named.is_none().then_some("engine")).stdin(Stdio::null());
    command.envs(ticket.variables(engine)).env(RANKS_VARIABLE, plan.ranks().to_string());
    crate::sys::unblock_signals(command.env_remove(RANK_VARIABLE));
    let (started, outcome) = std::sync::mpsc::channel();
    let keep = move || {
        // It would otherwise have to share the core that the launcher bound this rank to.
        let mut all = CpuSet::new();
        (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
        let _ = sched_setaffinity(None, &all);
        let child = command.spawn().map_err(|error| {
            let program = command.get_program().display();
            format!("cannot run `{program}` as the engine: {error}; put `hydrant` on the PATH, or name an engine in {ENGINE_VARIABLE}")
        });
        let _ = started.send(child.as_ref().map(drop).map_err(String::clone));
        let _ = child.map(|mut child| child.wait());
    };
    let thread = std::thread::Builder::new().name("hydrant-keeper".to_owned());
    crate::sys::without_signals(|| thread.spawn(keep)).map_err(|error| error.to_string())?;
    outcome.recv().map_err(|error| error.to_string())?
}
