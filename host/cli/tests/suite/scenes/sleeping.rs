//! A rank that has gone to sleep in a wait is woken by what it waits for.

use hydrant::{Job, Result};
use libtest_mimic::Trial;

use super::{PAIRS, passing};
use crate::data::Checklist;
use crate::launch::announce;
use crate::processes::{self, is_asleep};

programs![sleeper_is_woken];

const ROUNDS: u32 = 10;

pub fn trials() -> Vec<Trial> {
    passing("sleeper_is_woken", 2, PAIRS)
}

/// The two ranks take turns to sleep, and engines are left to fall asleep as well.
fn sleeper_is_woken(job: &Job) -> Result<()> {
    let (ranks, engines) = (processes::ranks(job)?, processes::engines());
    let other = 1 - job.rank();
    let [requests, replies] = [(); 2].map(|()| Checklist::new(job, 2 * ROUNDS as usize));
    let list = replies.clone();
    let pong = job.on_reply(move |reply| list.tick(reply.source(), reply.args()[0]))?;
    let list = requests.clone();
    let ping = job.on_request(move |request| {
        let args = request.args();
        list.tick(request.source(), args[0]);
        request.reply_short(pong, args).unwrap();
    })?;
    let let_sleep =
        || job.wait_until(|| is_asleep(&ranks[other as usize]) && engines.iter().all(is_asleep));
    let wake_by_message = |step| -> Result<()> {
        announce(job, step);
        let_sleep()?;
        let before = replies.count();
        job.request_short(other, ping, &[before as u32])?;
        job.wait_until(|| replies.count() > before)?;
        Ok(())
    };

    for round in 0..ROUNDS {
        if round % 2 == job.rank() {
            wake_by_message("a message to a rank in wait_until")?;
            // `wait_until` also wakes by itself to look. A barrier does not, so this needs a bell.
            wake_by_message("a message to a rank in a barrier")?;
            announce(job, "a barrier with a sleeper in it");
            let_sleep()?;
        } else {
            job.wait_until(|| requests.count() > (round / 2 * 2) as usize)?;
        }
        job.barrier()?;
    }
    assert_eq!([requests.count(), replies.count()], [ROUNDS as usize; 2]);
    Ok(())
}
