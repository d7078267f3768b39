//! How much this machine lets a process have.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// The most memory that can be touched before the kernel kills somebody.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Capacity {
    /// The limit.
    pub bytes: u64,
    /// A cgroup sets it, rather than the machine's size.
    pub by_cgroup: bool,
}

impl Capacity {
    /// The machine's memory.
    pub fn of_machine() -> Self {
        let info = rustix::system::sysinfo();
        Self {
            bytes: (info.totalram as u64).saturating_mul(info.mem_unit.into()),
            by_cgroup: false,
        }
    }

    /// The least of the machine's memory and the limits of this process's cgroups.
    pub fn of_this_process() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let limit = cgroup_limit(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        Self::of_machine().min(Self { bytes: limit.unwrap_or(u64::MAX), by_cgroup: true })
    }
}

/// The least limit of the process's memory cgroup and those above it, in either cgroup version.
fn cgroup_limit(memberships: &str, mounts: &str) -> Option<u64> {
    let limits = mounts.lines().filter_map(|mount| {
        let (top, group, file) = memory_cgroup(memberships, mount)?;
        let read = |folder: &Path| {
            fs::read_to_string(top.join(folder).join(file)).ok()?.trim().parse::<u64>().ok()
        };
        group.ancestors().filter_map(read).min()
    });
    limits.min()
}

/// If `mount` shows the process's memory cgroup: its top, the way down, and the limit's file.
fn memory_cgroup(memberships: &str, mount: &str) -> Option<(PathBuf, PathBuf, &'static str)> {
    let (place, system) = mount.split_once(" - ")?;
    let has = |list: &str, wanted: &str| list.split(',').any(|name| name == wanted);
    let (controller, file) = match system.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", "memory.max"),
        ["cgroup", _, options] if has(options, "memory") => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let group = memberships.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        has(controllers, controller).then_some(Path::new(group))
    })?;
    let mut fields = place.split(' ').skip(3);
    let (root, top) = (fields.next()?, fields.next()?);
    Some((top.into(), group.strip_prefix(root).ok()?.into(), file))
}

/// Makes room for `count` more descriptors than usual, as far as the hard limit allows.
pub fn allow_descriptors(count: u64) {
    const USUAL: u64 = 1024;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (USUAL + count).min(maximum.unwrap_or(u64::MAX));
    if count > USUAL / 8 && current.is_some_and(|current| current < wanted) {
        // If this fails, so does the `open` that needed it, with the reason.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_up_counts_in_both_versions() {
        let top = std::env::temp_dir().join(format!("hydrant-cgroup-{}", std::process::id()));
        fs::create_dir_all(top.join("job/step")).unwrap();
        fs::write(top.join("job/step/memory.max"), "max\n").unwrap();
        fs::write(top.join("job/memory.max"), "5000\n").unwrap();
        fs::write(top.join("memory.max"), "9000\n").unwrap();
        fs::write(top.join("job/step/memory.limit_in_bytes"), "700\n").unwrap();
        let mount = |root: &str, system: &str| {
            format!("4 2 0:3 {root} {} rw shared:9 - {system}", top.display())
        };

        let two = cgroup_limit("0::/job/step\n", &mount("/", "cgroup2 cgroup2 rw"));
        let inside = cgroup_limit("0::/pod\n", &mount("/pod", "cgroup2 cgroup2 rw"));
        let one =
            cgroup_limit("2:cpu:/\n1:memory:/job/step\n", &mount("/", "cgroup cgroup rw,memory"));
        let other = cgroup_limit("2:cpu:/job/step\n", &mount("/", "cgroup cgroup rw,cpu"));
        fs::remove_dir_all(&top).unwrap();
        assert_eq!([two, inside, one, other], [Some(5000), Some(9000), Some(700), None]);
    }
}
