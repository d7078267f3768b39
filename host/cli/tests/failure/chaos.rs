//! Kills ranks, engines and whole nodes while the job is at work, and has the others go on.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use hydrant::Rank;
use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::support::{self, Process};
use crate::work::ALL;
use crate::{LIMIT, launch};

const RUNS: usize = LAYOUTS.len() * ALL.len();

/// Their number and that of the kinds of work have no common factor, so every pair comes up once.
const LAYOUTS: [(u32, &str); 11] = [
    (4, "--link shm --progress thread"),
    (4, "--link udp --progress inline"),
    (4, "--link shm --progress engine"),
    (3, "--link dpdk --progress engine"),
    (5, "--link auto --nodes 2 --progress thread"),
    (4, "--link udp --progress engine --nodes 2"),
    (5, "--link shm --progress inline"),
    (4, "--link udp --progress thread --fault loss=0.05,dup=0.05,reorder=0.1"),
    (4, "--link auto --nodes 2 --progress inline,engine,thread,engine"),
    (3, "--link dpdk --progress thread"),
    (4, "--link udp --mtu 1500 --progress thread,engine,inline,engine"),
];

fn parent_of(id: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
}

fn children_of(parent: &str) -> Vec<String> {
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let ids = names.filter_map(|name| name.into_string().ok());
    ids.filter(|id| parent_of(id).as_deref() == Some(parent)).collect()
}

/// Its keepers, and their ranks and engines.
pub fn processes_of(job: &support::Job) -> Vec<Process> {
    let keepers = children_of(&job.launcher.pid.as_raw_nonzero().to_string());
    let all = keepers.iter().flat_map(|keeper| children_of(keeper)).chain(keepers.clone());
    all.map(|id| Process::new(&id)).collect()
}

/// What is done to a job, given its ranks' process ids.
type Blow<'a> = &'a mut dyn FnMut(&[String]);

/// Runs a job, in which `blow` has to be the end of the `victims` and of nobody else.
fn endure((ranks, options): (u32, &str), work: &str, victims: &[Rank], blow: Blow) -> String {
    let program = format!("chaos {work} {}", victims.len());
    let mut job = support::Job::start(&mut launch(ranks, options, &[], &program));
    let mut lines = Vec::from_iter((0..ranks).map(|_| job.read_until("\n")));
    lines.sort();
    let ids = Vec::from_iter(lines.iter().map(|it| it.split_once(' ').unwrap().1.to_owned()));
    let all = processes_of(&job);
    assert!(all.len() > ranks as usize);

    blow(&ids);
    let outcome = job.finish_within(LIMIT);
    let mut said = Vec::from_iter(str::from_utf8(&outcome.stdout).unwrap().lines());
    said.sort_unstable();
    let survivors = (0..ranks).filter(|rank| !victims.contains(rank));
    let expected = Vec::from_iter(survivors.map(|rank| format!("{rank} mourns {victims:?}")));
    assert_eq!(said, expected, "{}", outcome.stderr);
    let status = if victims.contains(&0) { 128 + 9 } else { 0 };
    assert_eq!(outcome.status, Some(status), "{}", outcome.stderr);
    for victim in victims {
        let line = format!("hydrant: rank {victim} was killed by SIGKILL\n");
        assert!(outcome.stderr.contains(&line), "{}", outcome.stderr);
    }
    assert!(outcome.stderr.lines().all(|it| it.starts_with("hydrant: ")), "{}", outcome.stderr);
    assert!(all.iter().all(|it| it.ends_within(Duration::ZERO)), "a process is left over");
    outcome.stderr
}

/// One run in four has a second death, which comes while the others recover from the first.
fn kill_at_random(run: usize) -> Trial {
    let (layout, work) = (LAYOUTS[run % LAYOUTS.len()], ALL[run % ALL.len()].0);
    Trial::test(format!("chaos::{run}::{work}::{}", layout.1.replace(' ', "_")), move || {
        let mut dice = DefaultHasher::new();
        let mut below = |limit: usize| {
            dice.write_usize(run);
            dice.finish() as usize % limit
        };
        let first = below(layout.0 as usize);
        let mut kills = vec![(first, below(20_000))];
        if below(4) == 0 {
            let second = (first + 1 + below(layout.0 as usize - 1)) % layout.0 as usize;
            kills.push((second, below(3000)));
        }
        let mut victims = Vec::from_iter(kills.iter().map(|it| it.0 as Rank));
        victims.sort_unstable();
        endure(layout, work, &victims, &mut |ids| {
            for &(victim, micros) in &kills {
                std::thread::sleep(Duration::from_micros(micros as u64));
                Process::new(&ids[victim]).signal(Signal::KILL);
            }
        });
        Ok(())
    })
}

fn kill_an_engine(link: &'static str, work: &'static str) -> Trial {
    Trial::test(format!("an_engine_takes_its_ranks_with_it::{link}::{work}"), move || {
        let options = format!("--link {link} --nodes 2 --progress engine");
        endure((4, &options), work, &[2, 3], &mut |ids| {
            let mut others = children_of(&parent_of(&ids[2]).unwrap());
            others.retain(|id| !ids.contains(id));
            assert_eq!(others.len(), 1);
            Process::new(&others[0]).signal(Signal::KILL);
        });
        Ok(())
    })
}

/// One card outlives a peer, and the other goes with its rank.
fn kill_beside_cards(work: &'static str) -> Trial {
    Trial::test(format!("a_card_outlives_a_peer::{work}"), move || {
        let options = "--link udp --progress inline,firmware,firmware";
        endure((3, options), work, &[2], &mut |ids| Process::new(&ids[2]).signal(Signal::KILL));
        Ok(())
    })
}

fn silence_a_node(progress: &'static str) -> Trial {
    Trial::test(format!("a_silent_node_is_given_up::{progress}"), move || {
        let options = format!("--nodes 2 --node-timeout 2 --progress {progress}");
        let complaints = endure((4, &options), "reduce", &[2, 3], &mut |ids| {
            let keeper = parent_of(&ids[2]).unwrap();
            let node = children_of(&keeper).into_iter().chain([keeper]);
            node.for_each(|id| Process::new(&id).signal(Signal::STOP));
        });
        assert!(complaints.contains("node 1 was silent for 2s"), "{complaints}");
        Ok(())
    })
}

pub fn trials() -> Vec<Trial> {
    let runs = std::env::var("CHAOS_RUNS").map_or(RUNS, |runs| runs.parse().unwrap());
    let works = ["large", "messages", "large_reduce"];
    let engines = ["auto", "udp", "dpdk"].map(|link| works.map(|it| kill_an_engine(link, it)));
    let nodes = ["thread", "engine"].map(silence_a_node);
    let cards = ["large", "messages", "large_reduce"].map(kill_beside_cards);
    nodes
        .into_iter()
        .chain(cards)
        .chain(engines.into_iter().flatten())
        .chain((0..runs).map(kill_at_random))
        .collect()
}
