//! From what a failed job printed to the command that would mend it.
//!
//! The symptoms are the library's own messages, and `tests/doctor.rs` provokes them.

use std::{env, fs};

use rustix::process::{Resource, getrlimit};

use super::rank::{NO_BIND, NO_CLANG, pin_budget};

/// Why a check failed.
pub struct Problem {
    pub reason: String,
    pub fix: Fix,
}

/// A line for a shell, and what else its user has to know.
pub struct Fix {
    pub command: String,
    pub note: Option<String>,
}

impl Fix {
    pub fn new(command: impl Into<String>, note: &str) -> Self {
        Self { command: command.into(), note: Some(note.to_owned()) }
    }

    pub fn plain(command: impl Into<String>) -> Self {
        Self { command: command.into(), note: None }
    }

    pub fn install(packages: &str) -> Self {
        Self::plain(format!("sudo apt-get install {packages}"))
    }
}

/// Part of a line of output, and the cure for it.
type Symptom = (&'static str, fn() -> Fix);

const SYMPTOMS: &[Symptom] = &[
    ("cannot load libfabric", || Fix::install("libfabric1")),
    ("libfabric has no", provider),
    ("has no image", image),
    // An image of another release.
    (", and its host ", image),
    ("install QEMU", emulator),
    (NO_BIND, tracing),
    ("see `ulimit -l`", locking),
    (NO_CLANG, || Fix::install("clang")),
    ("file descriptors", || raise("nofile", "1024")),
];

/// The first of a job's complaints that has a known cure.
pub fn find(complaints: &[&str]) -> Option<Problem> {
    complaints.iter().find_map(|line| {
        let known = SYMPTOMS.iter().find(|(symptom, _)| line.contains(symptom));
        let fix = known.map(|(_, fix)| fix()).or_else(|| sizes(line))?;
        Some(Problem { reason: without_advice(line), fix })
    })
}

/// The library's errors end in advice, which the fix replaces.
pub fn without_advice(line: &str) -> String {
    let starts = ["; install ", "; if a library is missing", "; `make firmware`"];
    let end = starts.iter().filter_map(|start| line.find(start)).min();
    line[..end.unwrap_or(line.len())].to_owned()
}

/// Those of `names` that the user has set, if any, are the first suspects.
fn unset(names: &[&str], note: &str) -> Option<Fix> {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let set = Vec::from_iter(names.iter().copied().filter(is_set));
    (!set.is_empty()).then(|| Fix::new(format!("unset {}", set.join(" ")), note))
}

fn provider() -> Fix {
    unset(&["HYDRANT_OFI_PROVIDER", "FI_PROVIDER"], "or name a provider that libfabric has")
        .unwrap_or_else(|| Fix::install("--reinstall libfabric1"))
}

fn image() -> Fix {
    unset(&["HYDRANT_FIRMWARE"], "or name an image that `make firmware` has built").unwrap_or_else(
        || {
            let program = env::current_exe().unwrap_or_default();
            let prefix =
                program.parent().filter(|it| it.ends_with("bin")).and_then(|it| it.parent());
            let command = match prefix {
                Some(prefix) => {
                    let quoted = prefix.display().to_string().replace('\'', r"'\''");
                    format!("make install-firmware PREFIX='{quoted}'")
                }
                None => "make firmware".to_owned(),
            };
            Fix::new(command, "in a clone of Hydrant's repository; it sets up QEMU too")
        },
    )
}

fn emulator() -> Fix {
    unset(&["HYDRANT_QEMU"], "or name a qemu-system-riscv64 that exists").unwrap_or_else(|| {
        let note = "newer releases call it qemu-system-riscv";
        Fix::new(Fix::install("qemu-system-misc").command, note)
    })
}

/// `process_vm_readv` needs the right to trace. Up to Yama's level 1, a rank grants that itself.
fn tracing() -> Fix {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    match scope.trim() {
        "2" => Fix::plain("sudo sysctl -w kernel.yama.ptrace_scope=1"),
        "3" => Fix::new(
            "echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/99-hydrant.conf",
            "then reboot, since level 3 cannot be left",
        ),
        _ => Fix::new(
            "docker run --cap-add SYS_PTRACE ...",
            "or whatever else makes this sandbox allow process_vm_readv and process_vm_writev",
        ),
    }
}

fn locking() -> Fix {
    let needed = pin_budget() as u64;
    if getrlimit(Resource::Memlock).maximum.is_none_or(|most| most >= needed) {
        Fix::new(format!("ulimit -l {}", needed >> 10), "or give jobs a lower --pin-budget")
    } else {
        raise("memlock", &needed.to_string())
    }
}

/// A rank's memory is one sparse file of many gigabytes, which either limit can refuse.
fn sizes(reason: &str) -> Option<Fix> {
    let limits =
        [("Cannot allocate memory", Resource::As, "as"), ("too large", Resource::Fsize, "fsize")];
    let (_, limit, name) = limits.into_iter().find(|(symptom, ..)| reason.contains(symptom))?;
    getrlimit(limit).current.map(|_| raise(name, "unlimited"))
}

/// Only root can raise a hard limit.
fn raise(limit: &str, value: &str) -> Fix {
    let command = format!("sudo prlimit --{limit}={value} --pid $$");
    Fix::new(command, "for this shell; /etc/security/limits.conf makes it last")
}
