//! Choosing a provider, and what libfabric may not do to a process or leave behind.

use std::fs;

use hydrant::{Job, Result};
use libtest_mimic::Trial;

use super::super::{Program, passing};
use super::TCP;
use crate::launch::{HYDRANT, Launch, outcome};

pub const PROGRAMS: &[Program] =
    &[("libfabric_leaves_no_trace", leaves_no_trace), ("libfabric_is_not_loaded", is_not_loaded)];

pub fn trials() -> Vec<Trial> {
    let others = ["--link ofi --ofi-provider shm", "--link ofi --ofi-provider udp;ofi_rxd"];
    let mut trials = passing("libfabric_leaves_no_trace", 2, &[TCP, others[0], others[1]]);
    trials.extend(passing("libfabric_is_not_loaded", 2, &["--link shm"]));
    trials.push(Launch::new(3, "--link ofi").trial("ofi_says_what_it_chose", |launch| {
        let outcome = outcome(&mut launch.command(HYDRANT, "libfabric_leaves_no_trace"))?;
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        let [line] = Vec::from_iter(outcome.stderr.lines())[..] else {
            panic!("{}", outcome.stderr)
        };
        assert!(line.contains("the ofi link uses libfabric's provider `"), "{line}");
        Ok(())
    }));
    let missing = Launch::new(2, "--link ofi --ofi-provider none_such");
    trials.push(missing.trial("ofi_lists_its_providers", |launch| {
        let outcome = outcome(&mut launch.command(HYDRANT, "libfabric_leaves_no_trace"))?;
        assert_ne!(outcome.status, Some(0));
        for words in ["no provider `none_such`", "`shm`", "`tcp;ofi_rxm`"] {
            assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
        }
        Ok(())
    }));
    trials.push(Launch::new(2, TCP).trial("ofi_says_what_to_install", |launch| {
        let folder = format!("{}/no-libfabric", env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(&folder)?;
        fs::write(format!("{folder}/libfabric.so.1"), [])?;
        let mut command = launch.command(HYDRANT, "libfabric_leaves_no_trace");
        let outcome = outcome(command.env("LD_LIBRARY_PATH", folder))?;
        assert_ne!(outcome.status, Some(0));
        assert!(outcome.stderr.contains("cannot load libfabric"), "{}", outcome.stderr);
        Ok(())
    }));
    trials
}

fn own(file: &str) -> String {
    fs::read_to_string(format!("/proc/self/{file}")).unwrap()
}

fn is_not_loaded(_: &Job) -> Result<()> {
    assert!(!own("maps").contains("libfabric"));
    Ok(())
}

fn leaves_no_trace(job: &Job) -> Result<()> {
    job.barrier()?;
    assert!(own("maps").contains("libfabric"));

    let status = own("status");
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
    // Rust catches SIGBUS and SIGSEGV, and the C library has its own above 31.
    assert_eq!(u64::from_str_radix(caught, 16).unwrap() & 0x7fff_ffff, 1 << 6 | 1 << 10);

    let files = fs::read_dir("/dev/shm").unwrap().flatten();
    let mut names = files.map(|file| file.file_name().to_string_lossy().into_owned());
    assert_eq!(names.find(|name| name.starts_with(&format!("{}:", std::process::id()))), None);

    let entries = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let open = Vec::from_iter(entries.filter_map(|entry| fs::read_link(entry.path()).ok()));
    let loopback = format!("{:08X}:", u32::from_ne_bytes([127, 0, 0, 1]));
    for line in own("net/tcp").lines().chain(own("net/udp").lines()) {
        let fields = Vec::from_iter(line.split_whitespace());
        let is_own = open.contains(&format!("socket:[{}]", fields[9]).into());
        assert!(!is_own || fields[1].starts_with(&loopback), "a socket is not on loopback: {line}");
    }
    job.barrier()
}
