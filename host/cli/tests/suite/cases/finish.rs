//! The case that comes last, since it ends the job.

use hydrant::{Job, Result};

use crate::data::{Checklist, assert_same, pattern};

/// Nobody waits for a request or a reply, so only `finish` can handle the last of them.
pub fn handles_every_message(job: Job) -> Result<()> {
    const LEN: usize = 700;
    let each = 600 / job.ranks();
    let (requests, replies) =
        (Checklist::new(&job, each as usize), Checklist::new(&job, each as usize));
    let list = replies.clone();
    let pong = job.on_reply(move |reply| {
        assert_same(reply.payload(), &pattern(reply.args(), LEN), "a reply");
        list.tick(reply.source(), reply.args()[0]);
    })?;
    let list = requests.clone();
    let ping = job.on_request(move |request| {
        let args = request.args();
        list.tick(request.source(), args[0]);
        request.reply_medium(pong, args, &pattern(args, LEN)).unwrap();
    })?;
    for number in 0..each {
        (0..job.ranks()).try_for_each(|rank| job.request_short(rank, ping, &[number]))?;
    }
    let expected = (each * job.ranks()) as usize;
    job.finish()?;
    assert_eq!([requests.count(), replies.count()], [expected; 2]);
    Ok(())
}
