//! Messages that are queued for a stopped rank hold up no other rank's.

use hydrant::{Job, MAX_MEDIUM, Rank, Result};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::passing;
use crate::processes::{self, is_stopped};

programs![replies_to_a_stopped_rank_hold_up_nobody, requests_to_a_stopped_rank_hold_up_nobody];

pub fn trials() -> Vec<Trial> {
    let engines = ["--link udp --progress engine", "--link dpdk --mtu 1500 --progress engine"];
    let mut trials = passing("replies_to_a_stopped_rank_hold_up_nobody", 3, &engines);
    trials.extend(passing("replies_to_a_stopped_rank_hold_up_nobody", 3, &["--link shm"]));
    trials.extend(passing("requests_to_a_stopped_rank_hold_up_nobody", 3, &engines[..1]));
    trials
}

const HEALTHY: Rank = 0;
const SERVER: Rank = 1;
const ABSENT: Rank = 2;

/// The words of each rank's board.
const GO: usize = 0;
const ANSWERS: usize = 1;
const SERVED: usize = 2;

fn replies_to_a_stopped_rank_hold_up_nobody(job: &Job) -> Result<()> {
    // Their replies come to 16 MiB, which is several times all the queues on the way.
    const REQUESTS: u64 = 2000;
    let ranks = processes::ranks(job)?;
    let board = job.attach::<u64>(3)?;
    let (own, also_own) = (board.clone(), board.clone());
    let answer = job.on_reply(move |_| own.local()[ANSWERS].set(own.local()[ANSWERS].get() + 1))?;
    let ask = job.on_request(move |request| {
        also_own.local()[SERVED].set(also_own.local()[SERVED].get() + 1);
        request.reply_medium(answer, &[], &[7u8; MAX_MEDIUM]).unwrap();
    })?;
    let word = |index: usize| board.local()[index].get();
    job.barrier()?;
    match job.rank() {
        ABSENT => {
            job.wait_until(|| is_stopped(&ranks[SERVER as usize]))?;
            (0..REQUESTS).try_for_each(|_| job.request_short(SERVER, ask, &[]))?;
            ranks[ABSENT as usize].signal(Signal::STOP);
            job.wait_until(|| word(ANSWERS) == REQUESTS)?;
        }
        SERVER => ranks[SERVER as usize].signal(Signal::STOP),
        _ => {
            job.wait_until(|| is_stopped(&ranks[ABSENT as usize]))?;
            ranks[SERVER as usize].signal(Signal::CONT);
            job.wait_until(|| job.read(board.at(SERVER, SERVED)) != Ok(0))?;
            for round in 1..=500 {
                job.request_short(SERVER, ask, &[])?;
                job.wait_until(|| word(ANSWERS) == round)?;
            }
            assert!(job.read(board.at(SERVER, SERVED))? < REQUESTS, "no queue filled");
            ranks[ABSENT as usize].signal(Signal::CONT);
        }
    }
    job.barrier()?;
    Ok(())
}

fn requests_to_a_stopped_rank_hold_up_nobody(job: &Job) -> Result<()> {
    let ranks = processes::ranks(job)?;
    let board = job.attach::<u64>(3)?;
    let own = board.clone();
    let count = job.on_request(move |_| own.local()[SERVED].set(own.local()[SERVED].get() + 1))?;
    job.barrier()?;
    match job.rank() {
        ABSENT => ranks[ABSENT as usize].signal(Signal::STOP),
        SERVER => {
            job.wait_until(|| is_stopped(&ranks[ABSENT as usize]))?;
            for sent in 1..=400 {
                job.request_medium(ABSENT, count, &[], &[0u8; MAX_MEDIUM])?;
                board.local()[GO].set(sent);
                job.request_short(HEALTHY, count, &[])?;
            }
        }
        _ => {
            // Whatever the server has been let send is never stuck behind what went before it.
            let mut steady = (0, 0);
            while steady.1 < 200 {
                let sent = job.read(board.at(SERVER, GO))?;
                job.wait_until(|| board.local()[SERVED].get() >= sent)?;
                let blocked = sent > 0 && sent == steady.0;
                job.wait_until(|| processes::is_asleep(&ranks[SERVER as usize]))?;
                steady = (sent, if blocked { steady.1 + 1 } else { 0 });
            }
            assert!(steady.0 < 400, "no queue filled");
            ranks[ABSENT as usize].signal(Signal::CONT);
        }
    }
    job.barrier()?;
    Ok(())
}
