//! Losses that a job brings about by itself. Each has four ranks.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hydrant::{Cause, InPlace, Job, Operator, Rank, Result, within};
use libtest_mimic::Trial;
use rustix::process::{Signal, getpid, getppid, kill_process};

use crate::support::{self, Process, until};
use crate::{LIMIT, launch};

const LAYOUTS: [&str; 7] = [
    "--link shm --progress thread",
    "--link shm --progress engine",
    "--link udp --progress inline",
    "--link udp --progress engine --fault loss=0.1,reorder=0.1",
    "--link dpdk --progress thread",
    "--link ofi --ofi-provider tcp;ofi_rxm --progress thread",
    "--link auto --nodes 2 --progress engine",
];

type Scene = fn(&Job) -> Result<()>;

/// Each with the ranks that die in it. All others have to come to its end.
const SCENES: &[(&str, Scene, &[Rank])] = &[
    ("all_hear_with_no_call", all_hear_with_no_call, &[3]),
    ("every_call_names_the_dead", every_call_names_the_dead, &[1]),
    ("a_death_does_not_zero_what_is_being_read", a_death_does_not_zero_what_is_being_read, &[1]),
    ("an_exit_without_finish_is_a_death", an_exit_without_finish_is_a_death, &[2]),
    ("a_jam_ends_with_its_rank", a_jam_ends_with_its_rank, &[1]),
    ("spares_take_places", spares_take_places, &[1, 2]),
    ("too_few_spares_is_an_error", too_few_spares_is_an_error, &[1]),
    ("last_words_arrive", last_words_arrive, &[]),
    ("a_flood_keeps_nobody_from_leaving", a_flood_keeps_nobody_from_leaving, &[]),
    ("a_barrier_does_not_wait_for_a_leaver", a_barrier_does_not_wait_for_a_leaver, &[]),
];

fn die() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    unreachable!()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, cause: Cause) {
    assert_eq!(outcome.err().as_ref().map(hydrant::Error::cause), Some(&cause));
}

fn repeat(mut call: impl FnMut() -> Result<()>) -> Result<()> {
    loop {
        call()?;
    }
}

/// Nobody dies before the others are out of the last call that needs it.
fn let_all_arrive(job: &Job) -> Result<()> {
    job.survivors()?.abandon();
    Ok(())
}

fn process_of(job: &Job, rank: Rank) -> Result<Process> {
    let ids = job.world().gather_all(std::process::id())?;
    Ok(Process::new(&ids[rank as usize].to_string()))
}

fn all_hear_with_no_call(job: &Job) -> Result<()> {
    let_all_arrive(job)?;
    if job.rank() == 3 {
        die();
    }
    until(|| job.is_dead(3));
    Ok(())
}

/// The view stands for another thread's get, which has passed its checks.
fn a_death_does_not_zero_what_is_being_read(job: &Job) -> Result<()> {
    let word = job.attach::<u64>(1)?.at(1, 0);
    job.write(word, 7)?;
    let mut read = 0;
    let outcome = job.scope(|group| {
        let view = group.view(word, 1)?;
        let_all_arrive(job)?;
        if job.rank() == 1 {
            die();
        }
        until(|| job.read(word).is_err());
        view.get(0, &mut read)
    });
    if job.neighbours(1).contains(&job.rank()) {
        assert_eq!((outcome, read), (Ok(()), 7));
    } else {
        assert_fails(outcome, Cause::Dead { rank: 1 });
    }
    Ok(())
}

fn every_call_names_the_dead(job: &Job) -> Result<()> {
    let (words, nothing) = (job.attach::<u64>(4)?, job.on_request(|_| ())?);
    let apart = job.world().split(Some(job.rank() % 2), 0)?.unwrap();
    let_all_arrive(job)?;
    match job.rank() {
        0 => assert_fails(
            job.start_send(1, b"unread").and_then(|it| job.kill(1).and(it.wait())),
            Cause::Dead { rank: 1 },
        ),
        _ => job.wait_until(|| job.is_dead(1))?,
    }
    let dead = || Cause::Dead { rank: 1 };
    assert_fails(job.write(words.at(1, 0), 1), dead());
    assert_fails(job.read(words.at(1, 0)), dead());
    assert_fails(job.fetch_add(words.at(1, 0), 1), dead());
    assert_fails(job.lookup::<u64>(1, words.id()), dead());
    assert_fails(job.request_short(1, nothing, &[]), dead());
    assert_fails(job.send(1, b""), dead());
    assert_fails(job.barrier(), dead());
    assert_fails(job.world().barrier(), dead());
    assert_fails(job.attach::<u8>(1), dead());
    assert_fails(job.team(&[job.rank(), 1]), dead());
    match job.rank() {
        3 => assert_fails(apart.barrier(), dead()),
        _ => assert_eq!(apart.gather_all(job.rank())?, [0, 2]),
    }
    job.fetch_add(words.at(0, 1), 1)?;
    job.team(&[3, 0, 2])?.barrier()?;
    assert_eq!(job.read(words.at(0, 1))?, 3);
    Ok(())
}

fn an_exit_without_finish_is_a_death(job: &Job) -> Result<()> {
    let_all_arrive(job)?;
    if job.rank() == 2 {
        std::process::exit(0);
    }
    assert_fails(job.barrier(), Cause::Dead { rank: 2 });
    Ok(())
}

/// The buffers, credits and rings that a stopped rank has tied up serve the others afterwards.
fn a_jam_ends_with_its_rank(job: &Job) -> Result<()> {
    let handled = Arc::new(AtomicU32::new(0));
    let counter = handled.clone();
    let count = job.on_request(move |_| _ = counter.fetch_add(1, Relaxed))?;
    let victim = process_of(job, 1)?;
    let_all_arrive(job)?;
    if job.rank() == 1 {
        kill_process(getpid(), Signal::STOP).unwrap();
    }
    job.wait_until(|| victim.status("State").starts_with('T'))?;
    let send = |to| job.request_medium(to, count, &[], &[0u8; 8000]);
    assert_fails(repeat(|| within(Duration::from_millis(20), || send(1))), Cause::Declined);
    let team = job.team(&[0, 2, 3])?;
    if job.rank() == 0 {
        job.kill(1)?;
    }
    assert_fails(repeat(|| send(1)), Cause::Dead { rank: 1 });
    (0..600).try_for_each(|turn| send(team.to_job(turn % 3).unwrap()))?;
    job.wait_until(|| handled.load(Relaxed) == 600)
}

fn spares_take_places(job: &Job) -> Result<()> {
    let mut place = Some(job.rank()).filter(|&rank| rank < 2);
    loop {
        let team = job.regroup(place, 2)?.unwrap();
        place = Some(team.rank());
        assert_eq!(team.rank(), job.rank().min(1));
        if matches!(job.rank(), 1 | 2) {
            die();
        }
        let mut sum = [job.rank()];
        match team.all_reduce(InPlace, &mut sum, Operator::Sum) {
            Ok(()) => {
                assert_eq!(sum, [3]);
                return Ok(());
            }
            Err(error) => assert_eq!(error.lost_rank(), team.to_job(1)),
        }
    }
}

fn too_few_spares_is_an_error(job: &Job) -> Result<()> {
    if job.rank() == 1 {
        die();
    }
    let error = job.regroup(Some(job.rank()), 4).unwrap_err();
    assert!(error.to_string().contains("cannot fill the vacant places"), "{error}");
    assert_eq!(job.survivors()?.gather_all(job.rank())?, [0, 2, 3]);
    Ok(())
}

fn last_words_arrive(job: &Job) -> Result<()> {
    let (words, handled) = (job.attach::<u32>(500)?, Arc::new(AtomicU32::new(0)));
    let counter = handled.clone();
    let add = job.on_request(move |it| _ = counter.fetch_add(it.args()[0], Relaxed))?;
    job.barrier()?;
    if job.rank() == 3 {
        let group = job.group()?;
        for (index, rank) in (0..500).flat_map(|index| (0..3).map(move |rank| (index, rank))) {
            group.write(words.at(rank, index as usize), index + 1)?;
            job.request_short(rank, add, &[index])?;
        }
        while within(Duration::ZERO, || job.leave()).is_err_and(|it| *it.cause() == Cause::Timeout)
        {
        }
        assert_fails(job.poll(), Cause::Left { rank: 3 });
        return Ok(());
    }
    let team = job.survivors()?;
    job.wait_until(|| handled.load(Relaxed) == (0..500).sum::<u32>())?;
    assert_eq!((team.ranks(), job.dead().count()), (3, 0));
    assert_eq!(words.to_vec(), Vec::from_iter(1..=500));
    assert_fails(job.request_short(3, add, &[0]), Cause::Left { rank: 3 });
    assert_fails(job.lookup::<u32>(3, words.id()), Cause::Left { rank: 3 });
    Ok(())
}

fn a_flood_keeps_nobody_from_leaving(job: &Job) -> Result<()> {
    let (ignore, handled) = (job.on_reply(|_| ())?, Arc::new(AtomicU32::new(0)));
    let counter = handled.clone();
    let echo = job.on_request(move |request| {
        counter.fetch_add(1, Relaxed);
        request.reply_medium(ignore, &[], &[0u8; 1000]).unwrap();
    })?;
    job.barrier()?;
    if job.rank() == 0 {
        job.wait_until(|| handled.load(Relaxed) > 3000)?;
        return job.leave();
    }
    assert_fails(repeat(|| job.request_short(0, echo, &[])), Cause::Left { rank: 0 });
    Ok(())
}

fn a_barrier_does_not_wait_for_a_leaver(job: &Job) -> Result<()> {
    let sleeper = process_of(job, 2)?;
    let_all_arrive(job)?;
    match job.rank() {
        3 => return job.leave(),
        // The others have then looked for who is missing, and found this one first.
        0 => {
            job.wait_until(|| job.lookup::<u8>(3, 0).is_err_and(|it| it.lost_rank().is_some()))?;
            job.wait_until(|| sleeper.status("State").starts_with('S'))?;
        }
        _ => {}
    }
    assert_fails(job.barrier(), Cause::Left { rank: 3 });
    Ok(())
}

fn a_stopped_rank_is_not_dead(job: &Job) -> Result<()> {
    let stopped = process_of(job, 3)?;
    let_all_arrive(job)?;
    if job.rank() == 0 {
        stopped.signal(Signal::STOP);
        std::thread::sleep(Duration::from_secs(5));
        stopped.signal(Signal::CONT);
    }
    assert_eq!(job.survivors()?.ranks(), 4);
    Ok(())
}

fn a_program_goes_with_its_wrapper(job: &Job) -> Result<()> {
    let orphan = process_of(job, 1)?;
    let_all_arrive(job)?;
    if job.rank() == 1 {
        kill_process(getppid().unwrap(), Signal::KILL).unwrap();
    }
    job.wait_until(|| job.is_dead(1))?;
    assert!(orphan.ends_within(LIMIT));
    Ok(())
}

fn one_quits(job: &Job) -> Result<()> {
    if job.rank() == 2 {
        job.quit(Duration::ZERO);
        std::process::exit(7);
    }
    job.wait_until(|| false)
}

const OTHERS: [(&str, Scene); 3] = [
    ("a_stopped_rank_is_not_dead", a_stopped_rank_is_not_dead),
    ("a_program_goes_with_its_wrapper", a_program_goes_with_its_wrapper),
    ("one_quits", one_quits),
];

pub fn play(name: &str) -> Result<()> {
    let mut scenes = SCENES.iter().map(|it| (it.0, it.1)).chain(OTHERS);
    let job = Job::join()?;
    scenes.find(|it| it.0 == name).unwrap().1(&job)?;
    let rank = job.rank();
    job.finish()
        .or_else(|it| if *it.cause() == (Cause::Left { rank }) { Ok(()) } else { Err(it) })?;
    println!("{rank}");
    Ok(())
}

fn trial(
    name: &'static str,
    options: &'static str,
    wrapper: &'static [&str],
    dead: &'static [Rank],
) -> Trial {
    Trial::test(format!("{name}::{}", options.replace(' ', "_")), move || {
        let outcome =
            support::Job::start(&mut launch(4, options, wrapper, name)).finish_within(LIMIT);
        let ended = str::from_utf8(&outcome.stdout).unwrap().lines();
        let mut ended = Vec::from_iter(ended.map(|line| line.parse::<Rank>().unwrap()));
        ended.sort_unstable();
        let living = Vec::from_iter((0..4).filter(|rank| !dead.contains(rank)));
        assert_eq!((ended, outcome.status), (living, Some(0)), "{}", outcome.stderr);
        let named = |rank: &Rank| outcome.stderr.contains(&format!("hydrant: rank {rank} "));
        assert!(
            dead.iter().all(named) && outcome.stderr.lines().count() == dead.len(),
            "{}",
            outcome.stderr
        );
        Ok(())
    })
}

pub fn trials() -> Vec<Trial> {
    let wrapper = &["sh", "-c", "\"$@\"; exit", "sh"];
    let mut trials = vec![
        trial("a_stopped_rank_is_not_dead", "--nodes 2 --node-timeout 2", &[], &[]),
        trial("a_program_goes_with_its_wrapper", "--link shm", wrapper, &[1]),
        Trial::test("quitting_ends_a_job_that_would_go_on", || {
            support::outcome(&mut launch(4, "--link shm", &[], "one_quits"))
                .assert_failed(7, "rank 2 exited with status 7");
            Ok(())
        }),
    ];
    for &(name, _, dead) in SCENES {
        trials.extend(LAYOUTS.map(|options| trial(name, options, &[], dead)));
    }
    trials
}
