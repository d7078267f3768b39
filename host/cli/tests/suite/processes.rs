//! The other processes of a rank's job, as `/proc` shows them.

use std::fs;
use std::net::{Ipv4Addr, SocketAddrV4};

use hydrant::{Job, Result};
use rustix::process::{Pid, getppid};

use crate::support::Process;

/// Every rank's process, by rank. *Collective.*
pub fn ranks(job: &Job) -> Result<Vec<Process>> {
    let ids = job.attach::<u32>(job.ranks() as usize)?;
    for rank in 0..job.ranks() {
        job.write(ids.at(rank, job.rank() as usize), std::process::id())?;
    }
    job.barrier()?;
    Ok(ids.to_vec().iter().map(|id| Process::new(&id.to_string())).collect())
}

/// The engines that this rank's own launcher started.
pub fn engines() -> Vec<Process> {
    children_with(getppid().unwrap(), "\0engine\0")
}

pub fn children(parent: &Process) -> Vec<Process> {
    children_with(parent.pid, "")
}

/// Those whose command line has this `ending`.
fn children_with(parent: Pid, ending: &str) -> Vec<Process> {
    let sibling = format!("\nPPid:\t{}\n", parent.as_raw_nonzero());
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let ids = names.filter_map(|name| name.to_str()?.parse::<u32>().ok());
    // Processes of other jobs may end at any moment.
    let read = |id, file| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
    ids.filter(|&id| read(id, "status").contains(&sibling))
        .filter(|&id| read(id, "cmdline").ends_with(ending))
        .map(|id| Process::new(&id.to_string()))
        .collect()
}

pub fn id(process: &Process) -> i32 {
    process.pid.as_raw_nonzero().get()
}

pub fn is_stopped(process: &Process) -> bool {
    process.status("State").starts_with('T')
}

/// Any one of them could be serving the link.
pub fn all_threads_are_stopped(process: &Process) -> bool {
    all_threads_are(process, "State:\tT")
}

pub fn all_threads_are_asleep(process: &Process) -> bool {
    all_threads_are(process, "State:\tS")
}

fn all_threads_are(process: &Process, state: &str) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{}/task", id(process))).unwrap().flatten();
    threads.all(|thread| {
        fs::read_to_string(thread.path().join("status")).is_ok_and(|it| it.contains(state))
    })
}

pub fn is_asleep(process: &Process) -> bool {
    process.status("State").starts_with('S')
}

/// The address of the UDP socket on which `process` listens. Those it sends on are connected.
pub fn udp_address(process: &Process) -> SocketAddrV4 {
    let folder = format!("/proc/{}", id(process));
    let entries = fs::read_dir(format!("{folder}/fd")).unwrap().flatten();
    let open: Vec<_> = entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
    let table = fs::read_to_string(format!("{folder}/net/udp")).unwrap();
    let own = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (local, remote, inode) = (fields[1], fields[2], fields[9]);
        let is_open = open.contains(&format!("socket:[{inode}]").into());
        (is_open && remote.ends_with(":0000")).then(|| local.to_owned())
    };
    let mut found: Vec<_> = table.lines().skip(1).filter_map(own).collect();
    found.dedup();
    let [address] = &found[..] else { panic!("expected one UDP socket, and found {found:?}") };
    let (host, port) = address.split_once(':').unwrap();
    let host = Ipv4Addr::from(u32::from_str_radix(host, 16).unwrap().to_ne_bytes());
    assert_eq!(host, Ipv4Addr::LOCALHOST);
    SocketAddrV4::new(host, u16::from_str_radix(port, 16).unwrap())
}
