//! `hydrant doctor`, with things really taken away from it.

#[path = "launcher/scratch.rs"]
mod scratch;
#[path = "launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use scratch::Scratch;
use support::{Job, command, outcome};

const HYDRANT: &str = env!("CARGO_BIN_EXE_hydrant");
const CHECKS: &str = "shm udp dpdk ofi inline thread engine firmware \
                      bind locked-memory udp-buffers ebpf dpdk-drivers pmix";

fn doctor(arguments: &str) -> Command {
    under(&[], arguments)
}

/// The doctor, started by a command that takes something from it.
fn under(wrapper: &[&str], arguments: &str) -> Command {
    let mut words = wrapper.iter().copied().chain([HYDRANT, "doctor"]);
    let mut command = command(words.next().unwrap());
    command.args(words).args(arguments.split_whitespace());
    command
}

/// Its status and its report.
fn report(command: &mut Command) -> (Option<i32>, Value) {
    let outcome = Job::start(command.arg("--json")).finish_within(Duration::from_secs(120));
    assert_eq!(outcome.stderr, "");
    (outcome.status, serde_json::from_slice(&outcome.stdout).unwrap())
}

fn checks(report: &Value) -> impl Iterator<Item = &Value> {
    report["checks"].as_array().unwrap().iter()
}

/// Checks that its one check fails for that reason, and returns the fix.
#[track_caller]
fn fix_for(reason: &str, command: &mut Command) -> String {
    let (status, report) = report(command);
    let check = &report["checks"][0];
    assert!(status == Some(1) && report["ok"] == false && check["ok"] == false, "{report:#}");
    assert!(check["detail"].as_str().unwrap().contains(reason), "{report:#}");
    check["fix"].as_str().unwrap().to_owned()
}

/// A folder for `LD_LIBRARY_PATH`, in which the loader finds these libraries empty.
fn spoiling(libraries: &[&str]) -> Scratch {
    let folder = Scratch::new();
    libraries.iter().for_each(|name| fs::write(folder.join(name), []).unwrap());
    folder
}

/// The command under a prefix of its own, which has no image.
fn installed(prefix: &Path) -> PathBuf {
    let program = prefix.join("bin/hydrant");
    fs::create_dir(prefix.join("bin")).unwrap();
    fs::hard_link(HYDRANT, &program).unwrap();
    program
}

#[test]
fn every_link_and_placement_works_whatever_the_user_has_set() {
    let settings = [("HYDRANT_LINK", "shm"), ("HYDRANT_NODES", "9"), ("HYDRANT_MTU", "9000")];
    let (status, report) = report(doctor("").envs(settings));
    let names = Vec::from_iter(checks(&report).map(|check| check["name"].as_str().unwrap()));
    assert_eq!((status, names.join(" ")), (Some(0), CHECKS.to_owned()), "{report:#}");
    // The kernel's limit on these is the administrator's, and no set-up raises it.
    for check in checks(&report).filter(|check| check["name"] != "udp-buffers") {
        assert!(check["ok"] == true && check["fix"].is_null(), "{check:#}");
    }
    assert!(report["checks"][3]["detail"].as_str().unwrap().contains("provider `"), "{report:#}");
    assert_eq!(report["ignored"].as_array().unwrap().len(), 3, "{report:#}");
}

#[test]
fn a_bare_machine_passes_and_is_told_what_to_install() {
    // DPDK's own libraries have a version in their names, but both shims need this one.
    let folder = spoiling(&["libnuma.so.1", "libfabric.so.1", "libpmix.so.2"]);
    let mut bare = command(installed(&folder));
    let outcome =
        outcome(bare.arg("doctor").env("LD_LIBRARY_PATH", &*folder).env("PATH", &*folder));
    let text = String::from_utf8(outcome.stdout).unwrap();
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""), "{text}");

    let firmware = format!("make install-firmware PREFIX='{}'", folder.display());
    for (name, reason, fix) in [
        ("dpdk", "libnuma.so.1", "sudo apt-get install libdpdk-dev"),
        ("ofi", "cannot load libfabric", "sudo apt-get install libfabric1"),
        ("firmware", "has no image", &firmware),
        ("ebpf", "clang cannot compile", "sudo apt-get install clang"),
        ("dpdk-drivers", "libnuma.so.1", "sudo apt-get install libdpdk-dev"),
        ("pmix", "libpmix.so.2", "sudo apt-get install libpmix-dev"),
    ] {
        let mut lines = text.lines().skip_while(|it| it.split_whitespace().nth(1) != Some(name));
        let first = lines.next().unwrap();
        assert!(first.contains(" NO ") && first.contains(reason), "{name}: {text}");
        let found = lines.find_map(|line| line.trim().strip_prefix("fix  "));
        assert_eq!(found, Some(fix), "{name}: {text}");
    }
}

#[test]
fn an_image_with_no_qemu_needs_qemu() {
    let prefix = Scratch::new();
    let built = Path::new(HYDRANT).ancestors().nth(2).unwrap().join("lib/hydrant/hydrant-card");
    fs::create_dir_all(prefix.join("lib/hydrant")).unwrap();
    symlink(built, prefix.join("lib/hydrant/hydrant-card")).unwrap();
    let mut doctor = command(installed(&prefix));
    doctor.args(["doctor", "firmware"]).env("PATH", &*prefix);
    assert_eq!(fix_for("cannot be run", &mut doctor), "sudo apt-get install qemu-system-misc");
}

#[test]
fn a_variable_that_names_the_wrong_thing_is_blamed() {
    for (check, name, value, reason) in [
        ("firmware", "HYDRANT_FIRMWARE", "/dev/null", "is not Hydrant's firmware"),
        ("firmware", "HYDRANT_QEMU", "/nonexistent", "cannot be run"),
        ("ofi", "HYDRANT_OFI_PROVIDER", "none_such", "no provider `none_such`"),
    ] {
        assert_eq!(fix_for(reason, doctor(check).env(name, value)), format!("unset {name}"));
    }
}

#[test]
fn a_job_that_hangs_is_ended() {
    let mut stuck = doctor("firmware --timeout 1");
    stuck.env("HYDRANT_QEMU", r"sh -c exec\ sleep\ 600");
    assert_eq!(fix_for("within 1 s", &mut stuck), "hydrant doctor firmware --timeout 5");
}

#[test]
fn a_cause_that_is_not_known_gets_the_job_to_repeat() {
    let fix = fix_for("its emulator ended", doctor("firmware").env("HYDRANT_QEMU", "false"));
    let words = fix.split(' ').map(|word| if word == "hydrant" { HYDRANT } else { word });
    let mut job = Job::start(command("env").args(words));
    job.read_until("passed: put, get");
}

#[test]
fn no_loopback_fails_the_whole_report() {
    let (status, report) = report(&mut under(&["unshare", "-Urn"], ""));
    assert!(status == Some(1) && report["checks"][0]["ok"] == true, "{report:#}");
    assert_eq!(report["version"], 1);
    let blamed = checks(&report).filter(|check| check["fix"] == "sudo ip link set lo up");
    let names = Vec::from_iter(blamed.map(|check| check["name"].as_str().unwrap()));
    assert_eq!(names, ["udp", "ofi", "firmware"], "{report:#}");
}

#[test]
fn no_loopback_is_refused_by_a_job_too() {
    let job = ["-Urn", HYDRANT, "run", "-n", "2", "--link", "udp", HYDRANT, "demo-rank", "halo"];
    let job = Job::start(command("unshare").args(job));
    // The demo's ranks leave when their input is closed, which `finish` does.
    assert!(job.launcher.ends_within(Duration::from_secs(60)));
    let outcome = job.finish();
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains("ip link set lo up"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn low_limits_are_named() {
    for (limit, check, reason, fix) in [
        ("--memlock=65536:", "locked-memory", "cannot pin", "ulimit -l 8192"),
        ("--memlock=65536", "locked-memory", "cannot pin", "--memlock=8388608 --pid $$"),
        ("--nofile=40", "shm", "file descriptors", "--nofile=1024 --pid $$"),
        ("--as=500000000", "shm", "memory", "--as=unlimited --pid $$"),
        ("--fsize=1000000", "shm", "too large", "--fsize=unlimited --pid $$"),
    ] {
        // In a namespace of its own, not even root may lock more than the limit.
        let found = fix_for(reason, &mut under(&["unshare", "-Ur", "prlimit", limit], check));
        assert!(found.ends_with(fix), "{limit}: {found}");
    }
}

#[test]
fn a_sandbox_that_refuses_process_vm_readv_is_named() {
    let mut sandboxed = doctor("bind");
    seccomp::answer(&mut sandboxed, libc::SYS_process_vm_readv, libc::EPERM);
    let fix = fix_for("process_vm_readv", &mut sandboxed);
    assert!(fix.to_lowercase().contains("ptrace"), "{fix}");
}

#[test]
fn socket_buffers_are_judged_by_what_is_granted() {
    let limit = |name: &str| -> usize {
        fs::read_to_string(format!("/proc/sys/net/core/{name}")).unwrap().trim().parse().unwrap()
    };
    let is_enough = limit("rmem_max").min(limit("wmem_max")) >= 4 << 20;
    assert_eq!(report(&mut doctor("udp-buffers")).1["ok"], is_enough);

    // The limit is the whole machine's. This has its effect: a request succeeds, and is not met.
    let mut capped = doctor("udp-buffers");
    seccomp::answer(&mut capped, libc::SYS_setsockopt, 0);
    let fix = fix_for("KiB to receive", &mut capped);
    assert_eq!(fix, "sudo sysctl -w net.core.rmem_max=4194304 net.core.wmem_max=4194304");
}

#[test]
fn bad_input_checks_nothing() {
    let mut misspelt = doctor("");
    misspelt.env("HYDRANT_LNIK", "udp");
    for (mut command, says) in
        [(misspelt, "HYDRANT_LNIK"), (doctor("tcp"), "dpdk"), (doctor("--timeout 0"), "--timeout")]
    {
        let outcome = outcome(&mut command);
        assert!(outcome.status == Some(2) && outcome.stdout.is_empty(), "{}", outcome.stderr);
        assert!(outcome.stderr.contains(says), "{}", outcome.stderr);
    }
}

#[allow(unsafe_code)]
mod seccomp {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

    /// In `command` and its children, a system call does nothing and gives `errno`.
    pub fn answer(command: &mut Command, call: libc::c_long, errno: i32) {
        let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
        let mut steps = [
            step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
            step(BPF_JMP | BPF_JEQ, call as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let install = move || {
            rustix::thread::set_no_new_privs(true)?;
            let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
            // SAFETY: the program points at that many steps, which the kernel copies.
            match unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        // SAFETY: it only makes system calls.
        unsafe { command.pre_exec(install) };
    }
}
