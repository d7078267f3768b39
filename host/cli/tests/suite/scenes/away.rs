//! With the `thread` placement, a rank's core runs while its program is outside the library.

use std::thread;
use std::time::Duration;

use hydrant::{Job, Notice, Op, Result, SharedCell};
use libtest_mimic::Trial;

use super::passing;
use crate::data::{Checklist, KIB, assert_same, await_bytes, pattern};

programs![absent_target_is_served, absent_sender_finishes_sending];

pub fn trials() -> Vec<Trial> {
    let layouts = [
        "--link shm",
        "--link udp",
        "--link dpdk",
        "--link udp --wait spin",
        "--link udp --mtu 1500 --fault loss=0.2,dup=0.05,reorder=0.1",
        "--link dpdk --mtu 1500 --fault loss=0.2,dup=0.05,reorder=0.1",
    ];
    let mut trials = passing("absent_target_is_served", 2, &layouts);
    trials.extend(passing("absent_sender_finishes_sending", 2, &layouts));
    trials
}

const ROUNDS: u32 = 5;

fn stay_away_until(flag: &SharedCell<u32>, value: u32) {
    while flag.get() != value {
        thread::sleep(Duration::from_millis(1));
    }
}

/// The target comes and goes, so that its core changes hands each time.
fn absent_target_is_served(job: &Job) -> Result<()> {
    const LEN: usize = 100 * KIB;
    let (bytes, words) = (job.attach::<u8>(LEN)?, job.attach::<u32>(3)?);
    let [away, back, added] = [0, 1, 2];
    let (heard, program) = (Checklist::new(job, ROUNDS as usize + 1), thread::current().id());
    let list = heard.clone();
    let note = job.on_request(move |request| {
        assert_eq!(thread::current().id(), program, "a handler ran on another thread");
        list.tick(request.source(), request.args()[0]);
    })?;
    for round in 1..=ROUNDS {
        let data = pattern(&[round], LEN);
        if job.rank() == 1 {
            words.local()[away].set(round);
            stay_away_until(&words.local()[back], round);
            assert_eq!(heard.count(), round as usize - 1, "a handler ran without a poll");
            assert_same(&bytes.to_vec(), &data, "the put");
            assert_eq!(job.reset_notice(0)?, round);
            job.wait_until(|| heard.count() == round as usize)?;
        } else {
            job.wait_until(|| job.read(words.at(1, away)).unwrap() == round)?;
            job.request_short(1, note, &[round])?;
            let notice = Notice { slot: 0, value: round };
            job.scope(|scope| scope.put_notify(bytes.at(1, 0), &data, notice))?;
            assert_same(&job.start_get(bytes.at(1, 0), vec![0; LEN])?.wait()?, &data, "the get");
            assert_eq!(job.fetch(words.at(1, added), Op::Add(1))?, round - 1);
            job.write(words.at(1, back), round)?;
        }
    }
    job.barrier()
}

/// The end of a burst is batched, and with faults some of it has to be sent again.
fn absent_sender_finishes_sending(job: &Job) -> Result<()> {
    const BURST: usize = 200;
    const LEN: usize = 100;
    let (bytes, back) = (job.attach::<u8>(BURST * LEN)?, job.attach::<u32>(1)?);
    let (heard, group) = (Checklist::new(job, ROUNDS as usize * BURST), job.group()?);
    let list = heard.clone();
    let note = job.on_request(move |request| list.tick(request.source(), request.args()[0]))?;
    for round in 1..=ROUNDS {
        let (data, first) = (pattern(&[round], BURST * LEN), (round as usize - 1) * BURST);
        if job.rank() == 0 {
            for (index, piece) in data.chunks(LEN).enumerate() {
                group.put_now(bytes.at(1, index * LEN), piece)?;
                job.request_short(1, note, &[(first + index) as u32])?;
            }
            stay_away_until(&back.local()[0], round);
        } else {
            await_bytes(job, bytes.local(), &data)?;
            job.wait_until(|| heard.count() == first + BURST)?;
            job.write(back.at(0, 0), round)?;
        }
    }
    group.wait()?;
    job.barrier()
}
