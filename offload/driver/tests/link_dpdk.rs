//! The dpdk link, between processes.
//!
//! DPDK starts once in a process, so each test runs this program again for every process of its job.

use std::io::{self, BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use hydrant_core::Rank;
use hydrant_core::link::Link;
use hydrant_dpdk_sys::{Memif, Role, Setup};
use hydrant_offload::link::{DpdkConfig, DpdkLink, LinkError, MAX_DPDK_STATIONS};
use rustix::process::{Signal, getpid, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const PLACE: &str = "DPDK_TEST_STATION";
const AT_BARRIER: &str = "<barrier>";
const LIMIT: Duration = Duration::from_secs(90);

/// Station `s` serves ranks `s` and `s + stations`.
fn config(job_name: u64, station: usize, stations: usize) -> DpdkConfig {
    DpdkConfig {
        job_name,
        secret: !job_name,
        own: station..station + 1,
        stations,
        station_of: (0..2 * stations).map(|r| (r % stations) as u16).collect(),
        mtu: None,
    }
}

/// Runs `body` in a process for each station, and returns how each one ended.
fn launch(stations: usize, body: impl FnOnce(DpdkConfig)) -> Vec<ExitStatus> {
    if let Ok(place) = env::var(PLACE) {
        thread::spawn(|| {
            thread::sleep(LIMIT);
            let _ = writeln!(io::stderr(), "a station ran out of time");
            process::exit(2);
        });
        let (job, station) = place.split_once(' ').unwrap();
        body(config(job.parse().unwrap(), station.parse().unwrap(), stations));
        process::exit(0);
    }
    hydrant_dpdk_sys::available().unwrap_or_else(|why| panic!("{why}"));
    let job = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
    let spawn = |station| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.env(PLACE, format!("{job} {station}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.spawn().unwrap()
    };
    let mut children: Vec<Child> = (0..stations).map(spawn).collect();
    serve_barriers(&mut children);
    children.iter_mut().map(|c| c.wait().unwrap()).collect()
}

/// A barrier opens once every station has reached it or ended.
fn serve_barriers(children: &mut [Child]) {
    let lines = |child: &mut Child| BufReader::new(child.stdout.take().unwrap()).lines();
    let mut outputs: Vec<_> = children.iter_mut().map(lines).collect();
    loop {
        let mut waiting = Vec::new();
        for (output, child) in outputs.iter_mut().zip(&mut *children) {
            if output.any(|line| line.unwrap().ends_with(AT_BARRIER)) {
                waiting.push(child);
            } else {
                child.wait().unwrap();
            }
        }
        if waiting.is_empty() {
            return;
        }
        for child in waiting {
            writeln!(child.stdin.as_ref().unwrap()).unwrap();
        }
    }
}

fn barrier() {
    println!("{AT_BARRIER}");
    assert_eq!(io::stdin().read_line(&mut String::new()).unwrap(), 1);
}

fn run(stations: usize, body: impl FnOnce(DpdkConfig)) {
    let endings = launch(stations, body);
    assert!(endings.iter().all(ExitStatus::success), "{endings:?}");
}

fn join_all(config: &DpdkConfig) -> Vec<DpdkLink> {
    let mesh = DpdkLink::open(config.clone()).unwrap_or_else(|why| panic!("{why}"));
    barrier();
    let links = mesh.connect(LIMIT).unwrap_or_else(|why| panic!("{why}"));
    assert_eq!(links.len(), config.own.len());
    links
}

fn join(config: &DpdkConfig) -> DpdkLink {
    join_all(config).remove(0)
}

fn frame(seed: usize, len: usize) -> Vec<u8> {
    let byte = |at: usize| ((seed >> (at % 3 * 8)) + at * 7 + at / 251) as u8;
    (0..len).map(byte).collect()
}

fn stage(link: &mut DpdkLink, to: usize, frame: &[u8]) {
    link.stage(to as Rank, frame.len()).copy_from_slice(frame);
}

fn drain(link: &mut DpdkLink) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    while link.receive(|frame| frames.push(frame.to_vec())) != 0 {}
    frames
}

/// Every station fills its ring to every station, itself too, until the rings have wrapped.
fn all_to_all(stations: usize, mtu: Option<usize>) {
    run(stations, |config| {
        let me = config.own.start;
        let mut link = join(&DpdkConfig { mtu, ..config });
        let path = link.path();
        let lengths = [path.mtu, 0, 1, 56, path.mtu - 1, 500];
        for round in 0..3 {
            let between = |from: usize, to: usize, index: usize| {
                let seed = index << 10 | round << 8 | from << 4 | to;
                frame(seed, lengths[index % lengths.len()])
            };
            for index in 0..path.depth {
                for rank in (0..stations).map(|to| to + index % 2 * stations) {
                    stage(&mut link, rank, &between(me, rank % stations, index));
                }
            }
            link.flush();
            assert_eq!(link.take_touched(), ((1 << stations) - 1) ^ (1 << me));
            assert_eq!(link.take_touched(), 0);
            barrier();
            let from = |from| (0..path.depth).map(move |index| between(from, me, index));
            let mut expected: Vec<_> = (0..stations).flat_map(from).collect();
            let mut got = drain(&mut link);
            expected.sort();
            got.sort();
            assert!(got == expected, "{} of {}", got.len(), expected.len());
            barrier();
        }
        assert_eq!(link.foreign_frames(), 0);
    });
}

#[test]
fn one_station_reaches_itself() {
    all_to_all(1, None);
}

#[test]
fn two_stations_exchange_the_largest_frames() {
    all_to_all(2, Some(65_536));
}

#[test]
fn three_stations_exchange_ethernet_sized_frames() {
    all_to_all(3, Some(1500));
}

#[test]
fn the_largest_mesh_carries_every_frame() {
    all_to_all(MAX_DPDK_STATIONS, None);
}

/// Process `p` has `shares[p]` stations, which all send and receive at once from their own threads.
fn threads_to_threads(shares: &[usize], mtu: Option<usize>) {
    run(shares.len(), |place| {
        let (process, stations) = (place.own.start, shares.iter().sum());
        let first = shares[..process].iter().sum();
        let own = first..first + shares[process];
        let config = DpdkConfig { own, mtu, ..config(place.job_name, 0, stations) };
        thread::scope(|scope| {
            for (me, link) in config.own.clone().zip(join_all(&config)) {
                scope.spawn(move || converse(link, me, stations));
            }
        });
    });
}

/// Sends a numbered stream to every station, and checks each byte of the streams that come back.
fn converse(mut link: DpdkLink, me: usize, stations: usize) {
    let path = link.path();
    let lengths = [path.mtu, 1, 56, 500, 64, 200, 9];
    let between = |from: usize, to: usize, index: usize| {
        let mut frame = frame(index << 8 | from << 4 | to, lengths[index % lengths.len()]);
        frame[0] = from as u8;
        frame
    };
    // A peer is at most one round ahead, so two rounds must fit a ring.
    let batch = path.depth / 2;
    let mut heard = vec![0; stations];
    for round in 0..40 {
        let end = (round + 1) * batch;
        for index in round * batch..end {
            for to in 0..stations {
                stage(&mut link, to + index % 2 * stations, &between(me, to, index));
            }
        }
        link.flush();
        assert_eq!(link.take_touched(), ((1 << stations) - 1) ^ (1 << me));
        while heard.iter().any(|&count| count < end) {
            let check = |frame: &[u8]| {
                let from = usize::from(frame[0]);
                assert!(frame == between(from, me, heard[from]), "{from} to {me}, round {round}");
                heard[from] += 1;
            };
            if link.receive(check) == 0 {
                thread::yield_now();
            }
        }
    }
    assert_eq!((drain(&mut link).len(), link.foreign_frames()), (0, 0));
}

#[test]
fn the_stations_of_one_process_talk_from_their_own_threads() {
    threads_to_threads(&[6], Some(65_536));
}

#[test]
fn two_processes_have_two_stations_each() {
    threads_to_threads(&[2, 2], Some(1500));
}

#[test]
fn a_process_can_use_all_32_ports() {
    threads_to_threads(&[1, 1, 4, 3], None);
}

#[test]
fn full_rings_and_unknown_ranks_hold_up_nobody() {
    run(3, |config| {
        let mut link = join(&config);
        let depth = link.path().depth;
        barrier();
        if config.own.start == 0 {
            for seed in 0..10 * depth {
                for rank in [0, 1, 99] {
                    stage(&mut link, rank, &frame(seed, 900));
                }
            }
            link.flush();
            assert_eq!(link.take_touched(), 0b010);
            stage(&mut link, 2, &frame(0, 900));
            assert_eq!(link.take_touched(), 0);
            link.flush();
            assert_eq!(link.take_touched(), 0b100);
        }
        barrier();
        let got = drain(&mut link);
        match config.own.start {
            2 => assert_eq!(got.len(), 1),
            _ => assert!((depth..=depth + 1).contains(&got.len())),
        }
        assert!(got.iter().zip(0..).all(|(got, i)| *got == frame(i, 900)));
    });
}

#[test]
fn peers_that_end_leave_their_frames_and_do_no_harm() {
    // Stations 1 and 2 stay. They lose a server to SIGKILL and a client to a plain exit.
    let endings = launch(4, |config| {
        let me = config.own.start;
        let mut link = join(&config);
        if me == 0 || me == 3 {
            stage(&mut link, 1, &frame(me, 64));
            stage(&mut link, 2, &frame(me, 64));
            link.flush();
            if me == 0 {
                kill_process(getpid(), Signal::KILL).unwrap();
            }
            return;
        }
        // Keep using the rings until the peers' sockets are gone.
        let server = format!("hydrant-{:016x}-0-", config.job_name);
        while fs::read_to_string("/proc/net/unix").unwrap().contains(&server) {
            for rank in [0, 3].repeat(1000) {
                link.stage(rank, 64).fill(0);
                link.flush();
            }
        }
        barrier();
        stage(&mut link, 3 - me, &frame(3 - me, 64));
        link.flush();
        barrier();
        let mut got = drain(&mut link);
        got.sort();
        assert_eq!(got, [0, me, 3].map(|seed| frame(seed, 64)));
    });
    assert_eq!(endings[0].signal(), Some(Signal::KILL.as_raw()));
    assert!(endings[1..].iter().all(ExitStatus::success), "{endings:?}");
}

#[test]
fn foreign_packets_are_counted_and_bare_ports_reflect() {
    run(2, |config| {
        if config.own.start == 0 {
            let mut link = join(&config);
            stage(&mut link, 1, &frame(0, 56));
            link.flush();
            barrier();
            barrier();
            assert_eq!(drain(&mut link), Vec::<Vec<u8>>::new());
            return assert_eq!(link.foreign_frames(), 101);
        }
        let mut setup = Setup::start(9014).unwrap();
        barrier();
        let memif = Memif {
            socket: &format!("hydrant-{:016x}-0-1", config.job_name),
            secret: config.secret,
            role: Role::Client,
            slots: 128,
        };
        let port = setup.add_memif(&memif).unwrap();
        let mut ports = setup.finish(LIMIT).unwrap();
        barrier();
        // It comes back with its addresses the wrong way round.
        assert_eq!(ports.reflect(port), 1);
        for len in 1..=100 {
            ports.stage(port, len).copy_from_slice(&frame(len, len));
        }
        ports.send(port);
        barrier();
    });
}

#[test]
fn a_wrong_secret_is_kept_out() {
    run(2, |mut config| {
        config.secret ^= config.own.start as u64;
        let mesh = DpdkLink::open(config.clone()).unwrap();
        barrier();
        let refused = mesh.connect(Duration::from_millis(500));
        assert!(matches!(refused, Err(LinkError::Absent(s)) if s == 1 - config.own.start));
        barrier();
    });
}

#[test]
fn a_missing_server_and_a_second_start_are_named() {
    run(1, |lone| {
        let config = config(lone.job_name, 1, 2);
        let mesh = DpdkLink::open(config.clone()).unwrap();
        let why = mesh.connect(LIMIT).err().unwrap().to_string();
        assert!(why.contains("connect to memif socket hydrant-"), "{why}");
        let why = DpdkLink::open(config).err().unwrap().to_string();
        assert!(why.contains("already started"), "{why}");
    });
}

#[test]
fn a_process_with_several_stations_names_the_absent_one() {
    run(1, |lone| {
        let mesh = DpdkLink::open(DpdkConfig { own: 0..2, ..config(lone.job_name, 0, 3) });
        let refused = mesh.unwrap().connect(Duration::from_secs(2));
        assert!(matches!(refused, Err(LinkError::Absent(2))));
    });
}

#[test]
fn affinity_is_kept_and_any_thread_may_drive_the_link() {
    run(3, |config| {
        let allowed = sched_getaffinity(None).unwrap();
        let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&c| allowed.is_set(c)).collect();
        if let Some(&cpu) = [cpus[0], cpus[cpus.len() - 1]].get(config.own.start) {
            let mut only = CpuSet::new();
            only.set(cpu);
            sched_setaffinity(None, &only).unwrap();
        }
        let before = sched_getaffinity(None).unwrap();
        let mut link = join(&config);
        assert!(sched_getaffinity(None).unwrap() == before);

        let drive = move || {
            stage(&mut link, (config.own.start + 1) % 3, &frame(7, 56));
            link.flush();
            barrier();
            assert_eq!(drain(&mut link), [frame(7, 56)]);
        };
        thread::spawn(drive).join().unwrap();
    });
}

#[test]
fn bad_settings_are_refused_before_dpdk_starts() {
    let refusal = |config| DpdkLink::open(config).err().unwrap();
    assert!(matches!(refusal(config(1, 0, 0)), LinkError::Stations(0)));
    assert!(matches!(refusal(config(1, 0, 17)), LinkError::Stations(17)));
    let mut bad = [config(1, 2, 2), config(1, 0, 2), config(1, 0, 2)];
    bad[1].station_of.push(2);
    bad[2].mtu = Some(100);
    let [station, rank, mtu] = bad.map(refusal);
    assert!(matches!(station, LinkError::UnknownStation { station: 2, .. }));
    assert!(matches!(rank, LinkError::UnknownStation { station: 2, .. }));
    assert!(matches!(mtu, LinkError::Mtu { mtu: 100, .. }));
    let owning = |own: Range<usize>| refusal(DpdkConfig { own, ..config(1, 0, 12) });
    assert!(matches!(owning(1..1), LinkError::NoStation));
    assert!(matches!(owning(11..13), LinkError::UnknownStation { station: 12, .. }));
    assert!(matches!(owning(0..3), LinkError::Ports { needed: 33, max: 32 }));
}
