//! A card at work, and what its host can see of that.

use hydrant::offload::{Grants, Happening};
use hydrant::{Algorithm, Collective, Dim, InPlace, Job, Result, Segment, SegmentOptions};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::{Crash, PAIR, passing, with_trial_image};
use crate::data::{KIB, assert_same, pattern, store};
use crate::handlers::kit::assert_refused;
use crate::launch::{HYDRANT, Launch};
use crate::processes::{self, all_threads_are_stopped};

programs![
    cards_forward_a_broadcast,
    a_card_shows_what_it_did,
    a_card_measures_its_stack,
    a_card_counts_instructions,
    memory_beyond_the_window_is_served,
    the_stock_image_lacks_a_native_handler,
];

pub fn trials() -> Vec<Trial> {
    let inner = "--link udp --progress inline,firmware,firmware,inline";
    let mut trials = passing("cards_forward_a_broadcast", 4, &[inner]);
    for name in [
        "a_card_shows_what_it_did",
        "memory_beyond_the_window_is_served",
        "the_stock_image_lacks_a_native_handler",
    ] {
        trials.extend(passing(name, 2, &[PAIR]));
    }
    let name = "a_card_measures_its_stack";
    trials.push(with_trial_image(2, PAIR).trial(name, |launch| launch.passes(name)));
    let name = "a_card_counts_instructions";
    trials.push(Launch::new(2, format!("{PAIR} --wait spin")).trial(name, |launch| {
        let mut command = launch.command(HYDRANT, name);
        command.env("HYDRANT_QEMU", "qemu-system-riscv64 -icount shift=0");
        launch.check(command)
    }));
    trials
}

/// In a binomial tree from rank 0, the last rank's parent is one of the two stopped ones.
fn cards_forward_a_broadcast(job: &Job) -> Result<()> {
    const LEN: usize = 4 * KIB;
    let (ranks, bytes) = (processes::ranks(job)?, job.attach::<u8>(LEN)?);
    let (data, inner, is_inner) = (pattern(&[7], LEN), &ranks[1..3], job.card().is_some());
    if job.rank() == 0 {
        store(bytes.local(), &data);
    }
    job.scope(|group| {
        if !is_inner {
            job.wait_until(|| inner.iter().all(all_threads_are_stopped))?;
        }
        let broadcast = Collective::broadcast(0, InPlace, &bytes);
        group.collective(&job.world(), broadcast.algorithm(Algorithm::Tree).radix(2))?;
        if is_inner {
            ranks[job.rank() as usize].signal(Signal::STOP);
        }
        Ok(())
    })?;
    assert_same(&bytes.to_vec(), &data, "the broadcast");
    let is_forward = |it| matches!(it, Happening::Sent { to: 3, bytes } if bytes as usize >= LEN);
    let has_forwarded = job.card().is_some_and(|card| card.trace().any(|it| is_forward(it.what)));
    let finished = |rank: usize| ranks[rank].signal(Signal::CONT);
    if job.rank() == 3 {
        // Rank 0 has seen them stopped, or nothing would have come.
        assert!(inner.iter().all(all_threads_are_stopped), "a host was running");
        [1, 2].into_iter().for_each(finished);
    }
    let forwarders = job.world().gather_all(u8::from(has_forwarded))?;
    assert_eq!(forwarders.iter().sum::<u8>(), 1, "{forwarders:?}");
    Ok(())
}

fn a_card_shows_what_it_did(job: &Job) -> Result<()> {
    let bytes = job.attach::<u8>(3000)?;
    assert_eq!(job.card().is_some(), job.rank() == 1);
    let Some(card) = job.card() else { return job.barrier().and_then(|()| job.barrier()) };
    let trace = Vec::from_iter(card.trace());
    assert_eq!(trace[0].what, Happening::Started);
    assert!(trace.iter().any(|it| it.what == Happening::Segment { id: 0 }), "{trace:?}");
    job.barrier()?;

    let before = card.vitals();
    (0..200).try_for_each(|_| job.put(bytes.at(0, 0), &[1; 3000]))?;
    job.wait_until(|| card.vitals().packets_received >= before.packets_received + 200)?;
    let (vitals, trace) = (card.vitals(), Vec::from_iter(card.trace()));
    assert!(vitals.packets_sent >= before.packets_sent + 200, "{vitals:?}");
    assert_eq!((vitals.errands, vitals.strays, vitals.instructions), (before.errands, 0, 0));
    assert!(job.counters()?.frames_sent >= vitals.packets_sent);
    assert!((1..=127).contains(&trace.len()) && trace.is_sorted_by_key(|it| it.at), "{trace:?}");
    let is_put = |it| matches!(it, Happening::Sent { to: 0, bytes: 3000..3100 });
    let put = trace.iter().find(|it| is_put(it.what)).expect("a put is in the trace");
    assert!(put.to_string().ends_with(" bytes to rank 0"), "{put}");
    job.barrier()
}

fn a_card_measures_its_stack(job: &Job) -> Result<()> {
    let crash = job.offload::<Crash>(&Grants::new())?;
    if let Some(card) = job.card() {
        let vitals = card.vitals();
        assert!((1..vitals.stack_size / 2).contains(&vitals.stack_used), "{vitals:?}");
        // Each step takes a KiB.
        let depth = vitals.stack_size as u32 / 2 / 1024;
        while card.vitals().stack_used <= vitals.stack_size / 2 {
            assert_eq!(job.call::<u32>(1, crash, &[depth], &())?.value(), Some(depth));
        }
    }
    job.barrier()
}

fn a_card_counts_instructions(job: &Job) -> Result<()> {
    let words = job.attach::<u64>(1)?;
    if let Some(card) = job.card() {
        let before = card.vitals().instructions;
        (0..100).try_for_each(|number| job.write(words.at(0, 0), number))?;
        let each = (card.vitals().instructions - before) / 100;
        assert!(each > 100, "a put took {each} instructions");
    }
    job.barrier()
}

/// A segment's place is never used again, so these use up the window's 16 GiB.
fn memory_beyond_the_window_is_served(job: &Job) -> Result<()> {
    const LEN: usize = 200 * KIB;
    let near = job.attach::<u8>(LEN)?;
    for _ in 0..64 {
        job.delete(&job.create::<u8>(256 << 20, &SegmentOptions::new())?)?;
    }
    let far = job.attach::<u8>(LEN)?;
    let errands_for = |segment: &Segment<u8>| -> Result<u64> {
        let errands = || job.card().map_or(0, |card| card.vitals().errands);
        job.barrier()?;
        let (before, data, mut got) = (errands(), pattern(&[3], LEN), vec![0; LEN]);
        job.barrier()?;
        if job.rank() == 0 {
            let (start, dims) = (segment.at(1, 0), |from, to| [Dim { count: 1000, from, to }]);
            assert_eq!(job.fetch_add(start.cast::<u64>(), 5)?, 0);
            assert_eq!(job.read(start.cast::<u64>())?, 5);
            job.scope(|group| group.put_strided(start, &data, 0, 8, &dims(8, 16)))?;
            job.scope(|group| group.get_strided(start, &mut got, 0, 8, &dims(16, 8)))?;
            assert_same(&got[..8000], &data[..8000], "the pieces");
            job.put(start, &data)?;
            job.get(start, &mut got)?;
            assert_same(&got, &data, "what was put");
        }
        job.barrier()?;
        if job.rank() == 1 {
            assert_same(&segment.to_vec(), &data, "what is here");
        }
        Ok(errands() - before)
    };
    let (near, far) = (errands_for(&near)?, errands_for(&far)?);
    assert!(job.rank() == 0 || far > near + 40, "{near} and {far} errands");
    Ok(())
}

fn the_stock_image_lacks_a_native_handler(job: &Job) -> Result<()> {
    assert_refused(job.offload::<Crash>(&Grants::new()), "the card has no handler \"crash\"");
    job.barrier()
}
