//! Shares the launcher's CPUs out among the members.

use std::collections::HashMap;
use std::fs;

use hydrant_boot::Plan;
use rustix::thread::{CpuSet, sched_getaffinity};

/// A part of this process's affinity mask for each member on its host, or none if it has too few CPUs.
pub fn assign(plan: &Plan, members: &[u32]) -> Vec<CpuSet> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    if mask.count() < plan.cores(members.iter().copied()) {
        return Vec::new();
    }
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
    let as_set = |cpus: Vec<usize>| {
        let mut set = CpuSet::new();
        cpus.into_iter().for_each(|cpu| set.set(cpu));
        set
    };
    share(plan, members, &by_core(allowed, physical_core)).into_iter().map(as_set).collect()
}

/// A name that the hardware threads of one core share.
fn physical_core(cpu: usize) -> String {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
}

/// The CPUs of each physical core.
fn by_core(
    cpus: impl Iterator<Item = usize>,
    core_of: impl Fn(usize) -> String,
) -> Vec<Vec<usize>> {
    let mut numbers = HashMap::new();
    let mut cores = Vec::new();
    for cpu in cpus {
        let number = *numbers.entry(core_of(cpu)).or_insert_with(|| {
            cores.push(Vec::new());
            cores.len() - 1
        });
        cores[number].push(cpu);
    }
    cores
}

/// The CPUs of each member, out of at least as many as they need.
fn share(plan: &Plan, members: &[u32], cores: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let (ranks, engines) = members.split_at(members.partition_point(|&it| it < plan.ranks()));
    let polled = last_cpus(cores, plan.cores(engines.iter().copied()) as usize);
    // The threads of one core stay side by side, so that as few ranks as possible share a core.
    let mut rest = cores.concat();
    rest.retain(|cpu| !polled.contains(cpu));
    let first = |index: usize| index * rest.len() / ranks.len();
    let ranks = (0..ranks.len()).map(|index| rest[first(index)..first(index + 1)].to_vec());

    let mut polled = polled.into_iter();
    let engines =
        engines.iter().map(|&member| polled.by_ref().take(plan.cores([member]) as usize).collect());
    ranks.chain(engines).collect()
}

/// `count` CPUs of the last cores, with a second thread of any core only once all have been used.
fn last_cpus(cores: &[Vec<usize>], count: usize) -> Vec<usize> {
    let mut ranked = Vec::from_iter(cores.iter().rev().flat_map(|core| (0..).zip(core)));
    ranked.sort_by_key(|&(thread, _)| thread);
    ranked.into_iter().take(count).map(|(_, &cpu)| cpu).rev().collect()
}

#[cfg(test)]
mod tests {
    /// On a machine where CPUs `n` and `n + cores` are threads of one core.
    fn share(cpus: usize, cores: usize, ranks: u32, settings: &str) -> Vec<Vec<usize>> {
        let plan = super::Plan::new(ranks, settings.parse().unwrap()).unwrap();
        super::share(
            &plan,
            &plan.members_on(0),
            &super::by_core(0..cpus, |cpu| (cpu % cores).to_string()),
        )
    }

    #[test]
    fn ranks_get_even_blocks_of_whole_cores() {
        assert_eq!(share(3, 3, 3, ""), [[0], [1], [2]]);
        assert_eq!(share(8, 8, 3, ""), [&[0, 1][..], &[2, 3, 4], &[5, 6, 7]]);
        assert_eq!(share(8, 4, 2, ""), [[0, 4, 1, 5], [2, 6, 3, 7]]);
    }

    #[test]
    fn an_engine_gets_one_cpu_for_each_of_its_cores() {
        let shares = share(7, 7, 3, "--progress engine --nodes 2 --engine-cores 2");
        assert_eq!(shares, [&[0][..], &[1], &[2, 3], &[4, 5], &[6]]);
    }

    #[test]
    fn distinct_cores_come_first() {
        let engine = |cpus, cores, count| {
            let settings = format!("--progress engine --engine-cores {count}");
            share(cpus, cores, count, &settings).pop().unwrap()
        };
        assert_eq!(engine(8, 4, 3), [1, 2, 3]);
        assert_eq!(engine(8, 2, 3), [3, 0, 1]);
    }
}
