//! The test of offload: operations on a rank that is stopped.

use hydrant::{Job, MAX_MEDIUM, Rank, Result, Segment};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::passing;
use crate::data::{Checklist, KIB, MIB, assert_same, pattern};
use crate::launch::announce;
use crate::processes::{self, is_asleep, is_stopped};
use crate::support::Process;

programs![stopped_target_is_served, stopped_inline_target_holds_a_put_up];

pub fn trials() -> Vec<Trial> {
    let served = [
        "--link shm",
        "--link udp --nodes 2 --progress engine",
        "--link dpdk --nodes 2 --progress engine",
        "--link udp --nodes 2 --progress inline,inline,engine,engine",
        "--link dpdk --nodes 2 --progress inline,inline,engine,engine",
        "--link auto --nodes 2 --progress engine",
        "--link udp --progress inline,inline,firmware,engine",
        "--link dpdk --nodes 2 --progress engine --fault loss=0.1,dup=0.05,reorder=0.1",
    ];
    let held_up = [
        "--link udp --progress inline",
        "--link dpdk --progress inline",
        "--link udp --progress engine,inline",
    ];
    let mut trials = passing("stopped_target_is_served", 4, &served);
    trials.extend(passing("stopped_inline_target_holds_a_put_up", 2, &held_up));
    trials
}

/// A full queue blocks its sender, so the rank that fills it is not the one that carries on.
const ORIGIN: Rank = 0;
const FLOODER: Rank = 1;
const TARGET: Rank = 2;
/// It shares the target's engine.
const SIBLING: Rank = 3;

/// 16 MiB, which is several times all the queues on the way.
const FLOOD: u32 = 2048;
/// Rounds in a row in which the flooder has slept and got nowhere, before it counts as blocked.
const STALLED_ROUNDS: u32 = 20;

/// The words of each rank's board.
const READY: usize = 0;
const GO: usize = 1;
const SENT: usize = 2;
const ADDED: usize = 3;
const SWAPPED: usize = 4;

fn stop(job: &Job, process: &Process) -> Result<()> {
    process.signal(Signal::STOP);
    job.wait_until(|| is_stopped(process))
}

fn stopped_target_is_served(job: &Job) -> Result<()> {
    let ranks = processes::ranks(job)?;
    let (board, bytes) = (job.attach::<u64>(5)?, job.attach::<u8>(5 * MIB)?);
    let (flooded, echoes) = (Checklist::new(job, FLOOD as usize), job.attach::<u64>(1)?);
    let list = flooded.clone();
    let flood = job.on_request(move |request| {
        assert_same(request.payload(), &pattern(request.args(), MAX_MEDIUM), "a queued request");
        list.tick(request.source(), request.args()[0]);
    })?;
    let own = echoes.clone();
    let echoed = job.on_reply(move |reply| own.local()[0].set(reply.args()[0].into()))?;
    let echo = job.on_request(move |request| {
        let args = request.args();
        request.reply_short(echoed, args).unwrap();
    })?;
    job.write(board.at(job.rank(), READY), 1)?;

    match job.rank() {
        ORIGIN => {
            let mut round = 0;
            let carry_on = |len| {
                round += 1;
                operate(job, &board, &bytes, round, len)?;
                job.request_short(SIBLING, echo, &[round as u32])?;
                job.wait_until(|| echoes.local()[0].get() == round)?;
                Ok(())
            };
            direct(job, &ranks, &board, carry_on)?;
        }
        FLOODER => {
            job.wait_until(|| board.local()[GO].get() == 1)?;
            for number in 0..FLOOD {
                job.request_medium(TARGET, flood, &[number], &pattern(&[number], MAX_MEDIUM))?;
                board.local()[SENT].set(u64::from(number) + 1);
            }
        }
        TARGET => {
            job.wait_until(|| flooded.count() == FLOOD as usize)?;
            let rounds = board.local()[ADDED].get();
            assert!(rounds > STALLED_ROUNDS.into() && board.local()[SWAPPED].get() == rounds);
            assert_same(&bytes.to_vec(), &pattern(&[rounds as u32], 5 * MIB), "the last put");
        }
        _ => {}
    }
    job.barrier()?;
    Ok(())
}

/// Stops the target, and calls `carry_on` before the flood, during it, and once it is blocked.
fn direct(
    job: &Job,
    ranks: &[Process],
    board: &Segment<u64>,
    mut carry_on: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let (target, flooder) = (&ranks[TARGET as usize], &ranks[FLOODER as usize]);
    job.wait_until(|| job.read(board.at(TARGET, READY)) == Ok(1))?;
    stop(job, target)?;
    announce(job, "operations on the stopped rank");
    [8, 100 * KIB].into_iter().try_for_each(&mut carry_on)?;

    announce(job, "operations beside the flood");
    job.write(board.at(FLOODER, GO), 1)?;
    let (mut sent, mut stalled) = (0, 0);
    while stalled < STALLED_ROUNDS {
        carry_on(KIB)?;
        job.wait_until(|| is_asleep(flooder))?;
        let now = job.read(board.at(FLOODER, SENT))?;
        stalled = if now == sent && now > 0 { stalled + 1 } else { 0 };
        sent = now;
    }
    carry_on(5 * MIB)?;
    assert!(job.read(board.at(FLOODER, SENT))? < FLOOD.into(), "the flood filled no queue");
    assert!(is_stopped(target));

    announce(job, "the target's return");
    target.signal(Signal::CONT);
    Ok(())
}

/// One of each one-sided operation on the target. Rounds count from 1.
fn operate(
    job: &Job,
    board: &Segment<u64>,
    bytes: &Segment<u8>,
    round: u64,
    len: usize,
) -> Result<()> {
    let (data, mut got) = (pattern(&[round as u32], len), vec![0; len]);
    job.put(bytes.at(TARGET, 0), &data)?;
    job.get(bytes.at(TARGET, 0), &mut got)?;
    assert_same(&got, &data, "what was put");
    assert_eq!(job.fetch_add(board.at(TARGET, ADDED), 1)?, round - 1);
    assert_eq!(job.compare_swap(board.at(TARGET, SWAPPED), round - 1, round)?, round - 1);
    Ok(())
}

/// The control: without an engine, the same put needs its target.
fn stopped_inline_target_holds_a_put_up(job: &Job) -> Result<()> {
    let ranks = processes::ranks(job)?;
    let words = job.attach::<u64>(2)?;
    if job.rank() == 1 {
        words.local()[READY].set(1);
        job.wait_until(|| words.local()[1].get() == 42)?;
        return Ok(());
    }
    job.wait_until(|| job.read(words.at(1, READY)) == Ok(1))?;
    stop(job, &ranks[1])?;
    let probes = job.counters()?.probes;
    let put = job.start_put(words.at(1, 1), vec![42])?;
    // Probes show that it was sent, and that its answer is overdue.
    job.wait_until(|| put.test().unwrap() || job.counters().unwrap().probes >= probes + 3)?;
    assert!(!put.test()? && is_stopped(&ranks[1]), "the put finished without its target");
    ranks[1].signal(Signal::CONT);
    put.wait().map(drop)
}
