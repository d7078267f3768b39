//! Passive messages, which a rank takes from anybody.

use std::thread;
use std::time::Duration;

use hydrant::{Cause, Job, MAX_PASSIVE, Result, within};

use crate::data::{assert_same, cause, next, pattern, previous};

cases![
    each_senders_messages_come_in_order,
    one_rank_sends_to_all_at_once,
    a_thread_sends_to_its_own_rank,
    a_small_buffer_leaves_the_message,
    timeouts_deliver_once,
    bad_sends_deliver_nothing,
    receives_that_never_wait_get_there,
];

const SIZES: [usize; 6] = [0, 1, MAX_PASSIVE, 257, MAX_PASSIVE - 1, 9000];
const BRIEFLY: Duration = Duration::from_millis(1);

fn send_all(job: &Job, to: u32) -> Result<()> {
    SIZES.iter().try_for_each(|&len| job.send(to, &pattern(&[job.rank(), len as u32], len)))
}

/// Takes all that `send_all` sends from this many ranks, and gives each rank's count.
fn receive_all(job: &Job, senders: usize) -> Result<Vec<usize>> {
    let mut counts = vec![0; job.ranks() as usize];
    for _ in 0..senders * SIZES.len() {
        let mut buffer = vec![0; MAX_PASSIVE + 1];
        let received = job.receive(&mut buffer)?;
        let count = &mut counts[received.source as usize];
        let (len, (message, rest)) = (SIZES[*count], buffer.split_at(received.len));
        assert_same(message, &pattern(&[received.source, len as u32], len), "a message");
        assert!(rest.iter().all(|&byte| byte == 0), "bytes after the message were written");
        *count += 1;
    }
    Ok(counts)
}

fn assert_none_left(job: &Job) -> Result<()> {
    job.barrier()?;
    assert_eq!(cause(within(BRIEFLY, || job.receive(&mut [0; 100]))), Cause::Timeout);
    Ok(())
}

fn each_senders_messages_come_in_order(job: &Job) -> Result<()> {
    if job.rank() == 0 {
        let counts = receive_all(job, job.ranks() as usize - 1)?;
        assert!(counts[1..].iter().all(|&count| count == SIZES.len()), "{counts:?}");
    } else {
        send_all(job, 0)?;
    }
    assert_none_left(job)
}

/// In the largest jobs, this is more than a sender has room for.
fn one_rank_sends_to_all_at_once(job: &Job) -> Result<()> {
    if job.rank() == 0 {
        let sent = (1..job.ranks()).map(|to| job.start_send(to, &pattern(&[to], 500)));
        sent.collect::<Result<Vec<_>>>()?.iter().try_for_each(|sending| sending.wait())?;
    } else {
        let mut message = [0; 500];
        assert_eq!(job.receive(&mut message)?.source, 0);
        assert_same(&message, &pattern(&[job.rank()], 500), "the message");
    }
    assert_none_left(job)
}

fn a_thread_sends_to_its_own_rank(job: &Job) -> Result<()> {
    thread::scope(|threads| {
        let sender = threads.spawn(|| send_all(job, job.rank()));
        assert_eq!(receive_all(job, 1)?[job.rank() as usize], SIZES.len());
        sender.join().unwrap()
    })
}

fn a_small_buffer_leaves_the_message(job: &Job) -> Result<()> {
    let sending = job.start_send(next(job), &pattern(&[job.rank()], 100))?;
    let mut buffer = [0; 100];
    for most in [0, 99] {
        let refusal = cause(job.receive(&mut buffer[..most]));
        assert_eq!((refusal, buffer), (Cause::PayloadTooLarge { len: 100, most }, [0; 100]));
    }
    job.barrier()?;
    assert!(!sending.test()?, "a refused message counts as received");
    job.barrier()?;
    assert_eq!(job.receive(&mut buffer)?.source, previous(job));
    assert_same(&buffer, &pattern(&[previous(job)], 100), "the message");
    sending.wait()?;
    assert_none_left(job)
}

fn timeouts_deliver_once(job: &Job) -> Result<()> {
    // Nobody receives yet, so the first is left waiting and the second finds no room.
    assert_eq!(cause(within(BRIEFLY, || job.send(next(job), b"first"))), Cause::Timeout);
    assert_eq!(cause(within(BRIEFLY, || job.send(next(job), b"second"))), Cause::Declined);
    job.barrier()?;
    // The time can run out at any step of a receive. It grows, so that one has to get through.
    let (mut buffer, mut time) = ([0; 8], Duration::ZERO);
    let received = loop {
        match within(time, || job.receive(&mut buffer)) {
            Ok(received) => break received,
            error => assert_eq!(cause(error), Cause::Timeout),
        }
        time = 2 * time + Duration::from_micros(1);
    };
    assert_eq!((received.source, &buffer[..received.len]), (previous(job), &b"first"[..]));
    assert_none_left(job)
}

fn bad_sends_deliver_nothing(job: &Job) -> Result<()> {
    let (len, most, ranks) = (MAX_PASSIVE + 1, MAX_PASSIVE, job.ranks());
    assert_eq!(cause(job.send(next(job), &vec![0; len])), Cause::PayloadTooLarge { len, most });
    assert_eq!(cause(job.send(ranks, b"")), Cause::UnknownRank { rank: ranks, ranks });
    assert_none_left(job)
}

/// Each call is far shorter than a round trip, so it has to go on from where the last one stopped.
fn receives_that_never_wait_get_there(job: &Job) -> Result<()> {
    let sending = job.start_send(next(job), &pattern(&[job.rank()], MAX_PASSIVE))?;
    let (mut into, mut outcome) = (vec![0; MAX_PASSIVE], None);
    job.wait_until(|| {
        let attempt = within(Duration::ZERO, || job.receive(&mut into));
        outcome =
            Some(attempt).filter(|it| !it.as_ref().is_err_and(|it| *it.cause() == Cause::Timeout));
        outcome.is_some()
    })?;
    assert_eq!(outcome.unwrap()?.source, previous(job));
    assert_same(&into, &pattern(&[previous(job)], MAX_PASSIVE), "the message");
    sending.wait()
}
