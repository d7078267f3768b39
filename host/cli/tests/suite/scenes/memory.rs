//! What is behind a segment, and what becomes of it: files, pages, and ranks that are not running.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs, process};

use hydrant::{Cause, Job, Op, Result, Segment, SegmentOptions};
use libtest_mimic::{Failed, Trial};
use rustix::process::Signal;

use super::{PAIRS, passing};
use crate::data::{KIB, MIB, assert_same, cause, next, pattern, previous};
use crate::launch::{HYDRANT, Launch, outcome};
use crate::processes::{self, is_asleep, is_stopped};
use crate::support::Process;

programs![
    files_are_written,
    files_are_read_again,
    huge_pages_work_or_are_named,
    numa_nodes_work_or_are_named,
    pages_come_and_go,
    stopped_ranks_bound_memory_is_served,
    passive_receiver_sleeps,
    long_to_a_deleted_segment,
];

const FOLDER: &str = "SUITE_FOLDER";
const FILE_LEN: usize = 100 * KIB + 3;

pub fn trials() -> Vec<Trial> {
    let some = ["--link shm", "--link udp --progress inline", "--link udp --progress engine"];
    let engines = ["shm", "udp", "dpdk"].map(|link| format!("--link {link} --progress engine"));
    let networks = PAIRS.iter().filter(|options| !options.contains("shm"));
    let mut trials = passing("passive_receiver_sleeps", 2, PAIRS);
    for program in
        ["huge_pages_work_or_are_named", "numa_nodes_work_or_are_named", "pages_come_and_go"]
    {
        trials.extend(passing(program, 2, &some));
    }
    let engines = engines.each_ref().map(String::as_str);
    trials.extend(passing("stopped_ranks_bound_memory_is_served", 2, &engines));
    trials.extend(some.map(|it| Launch::new(2, it).trial("files_outlast_a_job", two_jobs)));
    trials.extend(networks.map(|it| Launch::new(2, *it).trial("dropped_long", finish_fails)));
    trials
}

fn two_jobs(launch: Launch) -> Result<(), Failed> {
    let name = format!("segments-{}{}", process::id(), launch.arguments().concat());
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder)?;
    let result = ["files_are_written", "files_are_read_again"].iter().try_for_each(|program| {
        let mut command = launch.command(HYDRANT, program);
        command.env(FOLDER, &folder);
        launch.check(command)
    });
    fs::remove_dir_all(folder)?;
    result
}

fn path(name: impl ToString) -> PathBuf {
    PathBuf::from(env::var_os(FOLDER).unwrap()).join(name.to_string())
}

/// Fills the next rank's segment, and then deletes this rank's.
fn use_up(job: &Job, own: &Segment<u8>) -> Result<()> {
    let (all, len) = (job.share(own)?, own.local().len());
    job.put(all.at(next(job), 0), &pattern(&[job.rank()], len))?;
    job.barrier()?;
    assert_same(&own.to_vec(), &pattern(&[previous(job)], len), "the put");
    job.delete(own)
}

#[track_caller]
fn assert_refused(result: Result<Segment<u8>>, words: &str) {
    let cause = cause(result);
    assert!(matches!(&cause, Cause::Setup(text) if text.contains(words)), "{cause}");
}

fn files_are_written(job: &Job) -> Result<()> {
    let create = |path| job.create::<u8>(FILE_LEN, &SegmentOptions::new().file(path));
    assert_refused(create(path("")), "Is a directory");
    assert_refused(create(path("missing/file")), "missing/file\": No such file");
    let both = SegmentOptions::new().file(path("huge")).huge_pages();
    assert_refused(job.create(1, &both), "not both");
    use_up(job, &create(path(job.rank()))?)?;
    let contents = fs::read(path(job.rank())).unwrap();
    assert_same(&contents, &pattern(&[previous(job)], FILE_LEN), "the file");
    Ok(())
}

/// This time the segment is only the start of its file.
fn files_are_read_again(job: &Job) -> Result<()> {
    let own = job.create::<u8>(5000, &SegmentOptions::new().file(path(job.rank())).prefault())?;
    let (all, mut got) = (job.share(&own)?, [0; 5000]);
    job.get(all.at(next(job), 0), &mut got)?;
    assert_same(&got, &pattern(&[job.rank()], 5000), "the first job's put");
    job.write(all.at(next(job), 4999), 0)?;
    assert!(matches!(cause(job.write(all.at(next(job), 5000), 0)), Cause::OutOfBounds { .. }));
    job.barrier()?;
    job.delete(&own)?;
    let mut expected = pattern(&[previous(job)], FILE_LEN);
    expected[4999] = 0;
    assert_same(&fs::read(path(job.rank())).unwrap(), &expected, "the file");
    Ok(())
}

fn kib(text: &str) -> usize {
    text.split_whitespace().next().unwrap().parse().unwrap()
}

fn huge_pages_work_or_are_named(job: &Job) -> Result<()> {
    let memory = fs::read_to_string("/proc/meminfo").unwrap();
    let field = |name| memory.split_once(name).map_or(0, |(_, rest)| kib(rest));
    let free = field("HugePages_Free:") - field("HugePages_Rsvd:");
    let own = match job.create::<u8>(MIB, &SegmentOptions::new().huge_pages().prefault()) {
        Ok(own) => {
            assert!(kib(&own_status("HugetlbPages")) >= KIB, "its pages are not huge");
            own
        }
        refused => {
            // This trial's other layouts may be taking some as well.
            assert!(free < 6, "{free} huge pages are free: {refused:?}");
            assert_refused(refused, "huge pages");
            job.create(MIB, &SegmentOptions::new())?
        }
    };
    use_up(job, &own)
}

fn numa_nodes_work_or_are_named(job: &Job) -> Result<()> {
    let create = |node| job.create::<u8>(MIB, &SegmentOptions::new().numa_node(node).prefault());
    [999, u32::MAX].into_iter().for_each(|node| assert_refused(create(node), "NUMA node"));
    let own = match create(0) {
        Ok(own) => {
            let start = format!("{:x} bind:0 ", own.as_ptr().addr());
            let maps = fs::read_to_string("/proc/self/numa_maps").unwrap();
            assert!(maps.contains(&start), "no {start}in {maps}");
            own
        }
        Err(error) => {
            // A kernel without NUMA, or a sandbox, refuses the call itself.
            let text = error.to_string();
            let refused = ["not implemented", "not permitted"].iter().any(|it| text.contains(it));
            assert!(refused && text.contains("NUMA node"), "{text}");
            job.create(MIB, &SegmentOptions::new())?
        }
    };
    use_up(job, &own)
}

fn own_status(field: &str) -> String {
    Process::new(&process::id().to_string()).status(field)
}

/// The bytes that this process's memory files hold, whoever maps them.
fn held() -> usize {
    let open = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
    let in_memory = |path: &PathBuf| {
        fs::read_link(path).is_ok_and(|target| target.to_string_lossy().starts_with("/memfd:"))
    };
    open.filter(in_memory).map(|path| 512 * fs::metadata(path).unwrap().blocks() as usize).sum()
}

fn pages_come_and_go(job: &Job) -> Result<()> {
    const LEN: usize = 64 * MIB;
    let usage = || [KIB * kib(&own_status("RssShmem")), held()];
    let before = usage();
    let grown = || [0, 1].map(|index| usage()[index].saturating_sub(before[index]));
    let lazy = job.create::<u8>(LEN, &SegmentOptions::new())?;
    assert!(grown().iter().all(|&bytes| bytes < LEN / 4), "untouched: {:?}", grown());
    let eager = job.create::<u8>(LEN, &SegmentOptions::new().prefault())?;
    assert!(grown().iter().all(|&bytes| bytes > LEN / 8 * 7), "prefaulted: {:?}", grown());
    // A neighbour or an engine now maps it too, which must not keep its pages.
    use_up(job, &eager)?;
    job.barrier()?;
    assert!(grown().iter().all(|&bytes| bytes < LEN / 4), "deleted: {:?}", grown());
    job.delete(&lazy)
}

fn stopped_ranks_bound_memory_is_served(job: &Job) -> Result<()> {
    const LEN: usize = MIB;
    let ranks = processes::ranks(job)?;
    let (data, bound) = (pattern(&[], LEN), job.share(&job.bind(vec![0u8; LEN + 8], None)?)?);
    if job.rank() == 0 {
        let (at, mut got) = (bound.at(1, 0), vec![0; LEN]);
        ranks[1].signal(Signal::STOP);
        job.wait_until(|| is_stopped(&ranks[1]))?;
        job.put(at, &data)?;
        job.get(at, &mut got)?;
        assert_same(&got, &data, "what was put");
        job.update((at + LEN).cast(), Op::Add(5u64))?;
        assert_eq!(job.fetch((at + LEN).cast(), Op::Set(!0u64))?, 5);
        assert!(is_stopped(&ranks[1]));
        ranks[1].signal(Signal::CONT);
    }
    job.barrier()?;
    if job.rank() == 1 {
        assert_same(&bound.to_vec(), &[data, vec![0xff; 8]].concat(), "the bound memory");
    }
    Ok(())
}

fn passive_receiver_sleeps(job: &Job) -> Result<()> {
    /// A receiver that polled, or woke to look, would switch many times in this.
    const WATCH: Duration = Duration::from_millis(100);
    let receiver = &processes::ranks(job)?[1];
    for round in 0..3 {
        if job.rank() == 0 {
            let switches = || receiver.status("voluntary_ctxt_switches");
            let mut last = (switches(), Instant::now());
            hydrant::within(crate::support::LIMIT, || {
                job.wait_until(|| {
                    if !is_asleep(receiver) || switches() != last.0 {
                        last = (switches(), Instant::now());
                    }
                    last.1.elapsed() > WATCH
                })
            })
            .expect("the receiver never stayed asleep");
            job.send(1, &[round])?;
        } else {
            let mut message = [9];
            assert_eq!((job.receive(&mut message)?.source, message), (0, [round]));
        }
    }
    Ok(())
}

fn long_to_a_deleted_segment(job: &Job) -> Result<()> {
    let handler = job.on_request(|_| panic!("the handler of a dropped Long ran"))?;
    let segment = job.attach::<u8>(8)?;
    job.delete(&segment)?;
    job.barrier()?;
    if job.rank() == 0 {
        (0..2).try_for_each(|_| job.request_long(segment.at(1, 0), handler, &[], &[1; 8]))?;
    }
    Ok(())
}

fn finish_fails(launch: Launch) -> Result<(), Failed> {
    let outcome = outcome(&mut launch.command(HYDRANT, "long_to_a_deleted_segment"))?;
    let (error, culprit) = (Cause::LongsDropped { count: 2 }, "rank 1 exited with status 1");
    assert_eq!(outcome.stderr, format!("Error: {error}\nhydrant: {culprit}\n"));
    Ok(())
}
