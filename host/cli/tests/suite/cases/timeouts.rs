//! Waits for a rank that has not come yet run out of time, and can be taken up again.

use std::time::{Duration, Instant};

use hydrant::{Cause, Job, Result, Segment, within};

use crate::data::{Checklist, cause, next};

cases![waits_for_nothing_end, the_shorter_limit_holds, a_repeated_collective_counts_once];

const BRIEF: Duration = Duration::from_millis(2);
const QUIET_SLOTS: std::ops::Range<u32> = 910_000..910_100;

fn waits_for_nothing_end(job: &Job) -> Result<()> {
    for limit in [Duration::ZERO, BRIEF] {
        let waits: [&dyn Fn() -> Result<()>; 3] =
            [&|| job.wait_until(|| false), &|| job.wait_notice(QUIET_SLOTS).map(drop), &|| {
                job.receive(&mut [0; 8]).map(drop)
            }];
        for wait in waits {
            let start = Instant::now();
            assert_eq!(cause(within(limit, wait)), Cause::Timeout);
            assert!(start.elapsed() >= limit, "a wait ended early");
        }
        within(limit, || job.wait_until(|| true))?;
    }
    Ok(())
}

fn the_shorter_limit_holds(job: &Job) -> Result<()> {
    for [outer, inner] in [[BRIEF, Duration::MAX], [Duration::MAX, BRIEF]] {
        let outcome = within(outer, || within(inner, || job.wait_until(|| false)));
        assert_eq!(cause(outcome), Cause::Timeout);
    }
    // No limit is left behind.
    let start = Instant::now();
    job.wait_until(|| start.elapsed() > BRIEF)
}

/// The last rank makes the call only when every other has had it time out three times.
fn late<R>(job: &Job, gave_up: &Segment<u32>, mut call: impl FnMut() -> Result<R>) -> Result<R> {
    let last = job.ranks() - 1;
    if job.rank() == last {
        job.wait_until(|| gave_up.local()[0].get() == last)?;
        gave_up.local()[0].set(0);
        return call();
    }
    for limit in [Duration::ZERO, BRIEF, Duration::ZERO] {
        let found = cause(within(limit, &mut call));
        assert_eq!(found, Cause::Timeout);
    }
    job.fetch_add(gave_up.at(last, 0), 1)?;
    call()
}

fn a_repeated_collective_counts_once(job: &Job) -> Result<()> {
    let (gave_up, replies) = (job.attach::<u32>(1)?, Checklist::new(job, 1));
    late(job, &gave_up, || job.barrier())?;
    let words = late(job, &gave_up, || job.attach::<u64>(1))?;
    let shared = late(job, &gave_up, || job.share(&words))?;
    let pong = late(job, &gave_up, || {
        let list = replies.clone();
        job.on_reply(move |reply| list.tick(reply.source(), 0))
    })?;
    let ping = late(job, &gave_up, || {
        job.on_request(move |request| request.reply_short(pong, &[]).unwrap())
    })?;
    job.request_long(shared.at(next(job), 0), ping, &[], &[7])?;
    job.wait_until(|| replies.count() == 1)?;
    // A barrier that had counted twice would let this rank through without the last.
    late(job, &gave_up, || job.barrier())?;
    assert_eq!(words.to_vec(), [7]);
    let after = job.on_request(|_| {})?;
    assert_eq!(u32::from(after), u32::from(ping) + 1);
    Ok(())
}
