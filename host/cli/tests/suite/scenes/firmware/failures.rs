//! Cards that fail, and cards that cannot start.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use hydrant::offload::{Grants, Happening};
use hydrant::{Cause, Job, Result};
use libtest_mimic::{Failed, Trial};
use rustix::process::Signal;

use super::{Crash, PAIR, with_trial_image};
use crate::data::cause;
use crate::launch::{HYDRANT, Launch, images, outcome};
use crate::processes::children;
use crate::support::{self, LIMIT, Outcome, Process};

programs![a_card_crashes, a_card_idles];

/// The argument of [`Crash`].
const DEED: &str = "SUITE_CRASH";
const CRASHES: [(&str, u32, &[&str]); 5] = [
    ("panic", 0, &["panicked at firmware/trial/src/flaws.rs:", "as the test asked\n"]),
    ("load", 1, &["trapped on a load from 0x90000000, at 0x800", "flaws::load_from_nowhere\n"]),
    ("store", 2, &["trapped on a store to 0x80000000, at 0x800", "flaws::store_to_code\n"]),
    ("float", 3, &["trapped on the illegal instruction 0x7053", "flaws::use_the_fpu\n"]),
    ("overflow", 1000, &["overflowed its stack, at 0x800"]),
];

pub fn trials() -> Vec<Trial> {
    let going_on = "--link udp --progress inline,firmware,firmware --on-failure continue";
    let crashes = CRASHES.map(|(name, deed, words)| {
        with_trial_image(3, going_on).trial(&format!("a_card_crashes::{name}"), move |launch| {
            let outcome = crash(&launch, deed)?;
            assert_says(&outcome, words);
            assert_says(&outcome, &["hydrant engine: ", "the card of rank 1 ", " received "]);
            let stdout = String::from_utf8(outcome.stdout)?;
            assert!(stdout.contains("0 the end") && stdout.contains("2 the end"), "{stdout}");
            assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
            Ok(())
        })
    });
    let pair = || Launch::new(2, PAIR);
    let refusals = [
        (pair().with_image("/no/such/image".into()), "missing_image", "cannot read \"/no/such"),
        (pair().with_image(HYDRANT.into()), "a_host_program", "is not Hydrant's firmware"),
        (pair().with_image("/dev/zero".into()), "an_endless_image", "is not Hydrant's firmware"),
        (Launch::new(2, format!("{PAIR} --qemu /no/qemu")), "no_qemu", "needs \"/no/qemu\""),
        (Launch::new(2, format!("{PAIR} --qemu false")), "not_qemu", "its emulator ended with"),
        (
            Launch::new(2, format!("{PAIR} --max-medium 64K --pin-budget 32M")),
            "too_much",
            "its memory is too small for so many ranks",
        ),
    ];
    let refusals = refusals.map(|(launch, name, words)| {
        launch.trial(&format!("a_card_is_refused::{name}"), move |it| is_refused(&it, &[words]))
    });
    let others = [
        with_trial_image(2, PAIR).trial("a_crash_ends_the_job", |launch| {
            let outcome = crash(&launch, 0)?;
            assert_says(&outcome, CRASHES[0].2);
            outcome.assert_failed(1, "the card of rank 1");
            Ok(())
        }),
        pair().trial("another_version_is_refused", another_version_is_refused),
        pair().trial("a_card_ends_with_its_launcher", |launch| {
            let (job, emulator) = idle(&launch);
            job.launcher.signal(Signal::KILL);
            assert!(emulator.ends_within(LIMIT));
            Ok(())
        }),
        pair().trial("a_card_ends_with_its_job", |launch| {
            let (job, emulator) = idle(&launch);
            // Its threads have to go to sleep, too.
            support::until(|| crate::processes::all_threads_are_asleep(&emulator));
            assert_eq!(job.finish().status, Some(0));
            assert!(emulator.ends_within(Duration::ZERO));
            Ok(())
        }),
        pair().trial("a_killed_emulator_is_noticed", |launch| {
            let (job, emulator) = idle(&launch);
            emulator.signal(Signal::KILL);
            assert!(job.launcher.ends_within(LIMIT));
            assert_says(&job.finish(), &["the card of rank 1 has gone", "SIGKILL"]);
            Ok(())
        }),
    ];
    crashes.into_iter().chain(refusals).chain(others).collect()
}

fn crash(launch: &Launch, deed: u32) -> Result<Outcome, Failed> {
    outcome(launch.command(HYDRANT, "a_card_crashes").env(DEED, deed.to_string()))
}

#[track_caller]
fn assert_says(outcome: &Outcome, words: &[&str]) {
    assert!(words.iter().all(|it| outcome.stderr.contains(it)), "no {words:?}: {}", outcome.stderr);
}

fn is_refused(launch: &Launch, words: &[&str]) -> Result<(), Failed> {
    let outcome = outcome(&mut launch.command(HYDRANT, "a_card_idles"))?;
    assert_says(&outcome, words);
    assert_says(&outcome, &["the card of rank 1 "]);
    assert!(outcome.stdout.is_empty() && outcome.status == Some(1), "{}", outcome.stderr);
    Ok(())
}

/// An identity is three versions of formats, and then the release.
fn another_version_is_refused(launch: Launch) -> Result<(), Failed> {
    let image = fs::read(images().join("hydrant-card"))?;
    let own = [&[1, 0, 0, 0].repeat(3), env!("CARGO_PKG_VERSION").as_bytes(), &[0]].concat();
    let start = image.windows(own.len()).position(|it| it == own).expect("an identity");
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("card {}", std::process::id()));
    for (at, byte, words) in [(4, 7, "endpoint 7,"), (12, b'9', "runs Hydrant 9")] {
        let mut other = image.clone();
        other[start + at] = byte;
        fs::write(&path, other)?;
        is_refused(
            &launch.clone().with_image(PathBuf::from(&path)),
            &[words, "and its host Hydrant"],
        )?;
    }
    Ok(fs::remove_file(path)?)
}

/// A job that has joined and ends with its input, and its emulator.
fn idle(launch: &Launch) -> (support::Job, Process) {
    let mut job = support::Job::start(&mut launch.command(HYDRANT, "a_card_idles"));
    job.read_until("0 a_card_idles");
    let mut family = children(&job.launcher);
    loop {
        let next = family.pop().expect("an emulator");
        if next.status("Name").starts_with("qemu") {
            return (job, next);
        }
        family.extend(children(&next));
    }
}

fn a_card_idles(_: &Job) -> Result<()> {
    std::io::read_to_string(std::io::stdin()).unwrap();
    Ok(())
}

/// Rank 0 crashes the card of rank 1. Any other has to go on.
fn a_card_crashes(job: &Job) -> Result<()> {
    let (crash, words) = (job.offload::<Crash>(&Grants::new())?, job.attach::<u64>(1)?);
    job.fetch_add(words.at(0, 0), 1)?;
    if job.rank() == 0 {
        job.wait_until(|| words.local()[0].get() == job.ranks().into())?;
        let deed = env::var(DEED).unwrap().parse().unwrap();
        assert_eq!(cause(job.call::<u32>(1, crash, &[deed], &())), Cause::Dead { rank: 1 });
        assert_eq!(job.call::<u32>(2, crash, &[5], &())?.value(), Some(5));
    }
    job.wait_until(|| job.is_dead(1))?;
    if let Some(card) = job.card() {
        job.wait_until(|| card.trace().any(|it| it.what == Happening::Lost { rank: 1 }))?;
    }
    let survivors = job.survivors()?;
    assert_eq!(survivors.gather_all(job.rank())?, [0, 2]);
    Ok(())
}
