//! PMI-1, which MPICH's `mpiexec` and `srun --mpi=pmi2` speak: lines of text on an inherited socket.

use std::fs::File;
use std::io::{Read, Write};

use super::{Store, variable};
use crate::sys;

const LONGEST_LINE: usize = 4096;

pub(super) struct Client {
    socket: File,
    place: (u32, u32),
    table: String,
}

pub(super) fn is_offered() -> bool {
    variable("PMI_FD").or_else(|| variable("PMI_PORT")).is_some()
}

fn number<T: std::str::FromStr>(name: &str) -> Result<T, String> {
    let missing =
        || format!("the launcher offers PMI without a number in {name}, which Hydrant needs");
    variable(name).and_then(|text| text.parse().ok()).ok_or_else(missing)
}

/// Sends a command, and gives the value of `field` in the answer.
fn ask(mut socket: &File, command: &str, field: &str) -> Result<String, String> {
    let failed = |why: &dyn std::fmt::Display| {
        let name = command.split(' ').next().unwrap_or_default();
        format!("the launcher has failed PMI's `{name}`: {why}")
    };
    socket.write_all(format!("cmd={command}\n").as_bytes()).map_err(|error| failed(&error))?;
    // What follows the line may be for MPI, so none of that is read.
    let (mut line, mut byte) = (String::new(), [0]);
    while byte != *b"\n" && line.len() < LONGEST_LINE {
        socket.read_exact(&mut byte).map_err(|error| failed(&error))?;
        line.push(byte[0].into());
    }
    let find = |name: &str| {
        line.split_whitespace().find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
    };
    let value = find(field).filter(|_| find("rc").is_none_or(|code| code == "0"));
    value.map(str::to_owned).ok_or_else(|| failed(&line.trim_end().escape_debug()))
}

impl Client {
    pub fn open() -> Result<Self, String> {
        let place = (number("PMI_RANK")?, number("PMI_SIZE")?);
        let socket = sys::copy_inherited(number("PMI_FD")?).map(File::from);
        let socket =
            socket.map_err(|error| format!("PMI_FD is not the launcher's socket: {error}"))?;
        if sys::mpi_has_started() != Some(true) {
            ask(&socket, "init pmi_version=1 pmi_subversion=1", "cmd")?;
        }
        Ok(Self { table: ask(&socket, "get_my_kvsname", "kvsname")?, socket, place })
    }
}

impl Store for Client {
    fn place(&self) -> (u32, u32) {
        self.place
    }

    fn put(&mut self, key: &str, value: &str) -> Result<(), String> {
        let command =
            format!("put kvsname={} key={key}-{} value={value}", self.table, self.place.0);
        ask(&self.socket, &command, "cmd").map(drop)
    }

    fn fence(&mut self) -> Result<(), String> {
        ask(&self.socket, "barrier_in", "cmd").map(drop)
    }

    fn get(&mut self, rank: u32, key: &str) -> Result<String, String> {
        ask(&self.socket, &format!("get kvsname={} key={key}-{rank}", self.table), "value")
    }
}

/// The launcher takes an exit with no `finalize` for a failure, and hangs up after one. So that is
/// left to the program's MPI, if it has started.
impl Drop for Client {
    fn drop(&mut self) {
        if sys::mpi_has_started() != Some(true) {
            let _ = ask(&self.socket, "finalize", "cmd");
        }
    }
}
