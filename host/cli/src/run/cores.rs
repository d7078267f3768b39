//! Chooses a core for each member.

use std::collections::HashMap;
use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

/// One CPU of the launcher's affinity mask for each member, or none if there are too few.
pub fn assign(members: usize) -> Vec<CpuSet> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    if (mask.count() as usize) < members {
        return Vec::new();
    }
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
    let only = |cpu| {
        let mut set = CpuSet::new();
        set.set(cpu);
        set
    };
    let chosen = choose(allowed, members, physical_core);
    chosen.into_iter().map(only).collect()
}

/// A name that the hardware threads of one core share.
fn physical_core(cpu: usize) -> String {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
}

/// Uses a second thread of any core only once every core has been used.
fn choose(
    cpus: impl Iterator<Item = usize>,
    count: usize,
    core_of: impl Fn(usize) -> String,
) -> Vec<usize> {
    let mut threads_seen = HashMap::new();
    let mut ranked = Vec::new();
    for cpu in cpus {
        let seen = threads_seen.entry(core_of(cpu)).or_insert(0);
        ranked.push((*seen, cpu));
        *seen += 1;
        if threads_seen.len() == count {
            break;
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().take(count).map(|(_, cpu)| cpu).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn distinct_cores_come_first() {
        let choose = |count| super::choose(1..6, count, |cpu| (cpu / 2).to_string());
        assert_eq!(choose(3), [1, 2, 4]);
        assert_eq!(choose(4), [1, 2, 4, 3]);
    }
}
