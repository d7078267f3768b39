//! More messages than any queue holds, sent without a poll in between.

use hydrant::{Job, MAX_ARGS, MAX_MEDIUM, Result};

use crate::data::{Checklist, assert_same, pattern};

cases![shorts_from_all_to_all, largest_replies_from_all_to_all, all_to_one_with_some_replies];

fn shorts_from_all_to_all(job: &Job) -> Result<()> {
    let each = 200_000 / job.ranks();
    let heard = Checklist::new(job, each as usize);
    let list = heard.clone();
    let note = job.on_request(move |request| list.tick(request.source(), request.args()[0]))?;
    for number in 0..each {
        (0..job.ranks()).try_for_each(|rank| job.request_short(rank, note, &[number]))?;
    }
    job.wait_until(|| heard.is_complete())?;
    Ok(())
}

/// Small requests outrun their replies, so every rank's way back fills up at the same time.
fn largest_replies_from_all_to_all(job: &Job) -> Result<()> {
    let (me, each) = (job.rank(), 1200 / job.ranks());
    let (requests, replies) =
        (Checklist::new(job, each as usize), Checklist::new(job, each as usize));
    let list = replies.clone();
    let pong = job.on_reply(move |reply| {
        let (source, number) = (reply.source(), reply.args()[0]);
        assert_eq!(reply.args(), [number; MAX_ARGS]);
        assert_same(reply.payload(), &pattern(&[source, me, number], MAX_MEDIUM), "a reply");
        list.tick(source, number);
    })?;
    let list = requests.clone();
    let ping = job.on_request(move |request| {
        let (source, number) = (request.source(), request.args()[0]);
        let sent = pattern(&[source, number], request_len(number));
        assert_same(request.payload(), &sent, "a request");
        list.tick(source, number);
        let payload = pattern(&[me, source, number], MAX_MEDIUM);
        request.reply_medium(pong, &[number; MAX_ARGS], &payload).unwrap();
    })?;
    for number in 0..each {
        let payload = pattern(&[me, number], request_len(number));
        (0..job.ranks())
            .try_for_each(|rank| job.request_medium(rank, ping, &[number], &payload))?;
    }
    job.wait_until(|| requests.is_complete() && replies.is_complete())?;
    Ok(())
}

/// Some requests are large too, so that senders also wait for room.
fn request_len(number: u32) -> usize {
    if number % 4 == 3 { MAX_MEDIUM } else { 0 }
}

/// Room that was set aside for a reply has to come back when there is none.
fn all_to_one_with_some_replies(job: &Job) -> Result<()> {
    const EACH: u32 = 3000;
    let target = job.ranks() - 1;
    let (requests, replies) =
        (Checklist::new(job, EACH as usize), Checklist::new(job, EACH as usize));
    let list = replies.clone();
    let pong = job.on_reply(move |reply| list.tick(reply.source(), reply.args()[0]))?;
    let list = requests.clone();
    let ping = job.on_request(move |request| {
        let (source, number) = (request.source(), request.args()[0]);
        assert_same(request.payload(), &pattern(&[source, number], 100), "a request");
        list.tick(source, number);
        if number % 3 == 0 {
            request.reply_short(pong, &[number]).unwrap();
        }
    })?;
    for number in 0..EACH {
        job.request_medium(target, ping, &[number], &pattern(&[job.rank(), number], 100))?;
    }
    job.wait_until(|| replies.count() == EACH as usize / 3)?;
    job.wait_until(|| job.rank() != target || requests.is_complete())?;
    Ok(())
}
