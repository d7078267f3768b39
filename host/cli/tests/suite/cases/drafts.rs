//! Payloads that are built in place, what a handler can ask, and the largest Mediums.

use hydrant::{Cause, Draft, Job, MAX_ARGS, Message, MessageKind, RequestHandler, Result};

use crate::data::{Checklist, assert_same, cause, load, next, pattern};

cases![built_in_place, cancelled_and_bad_drafts, largest_mediums];

/// Fills all the room, so that what is cut off would show.
fn fill<H>(draft: &mut Draft<H>, key: &[u32], room: usize) {
    assert_eq!(draft.payload().as_ptr().addr() % 16, 0, "a draft's payload is misaligned");
    draft.payload().copy_from_slice(&pattern(key, room));
}

/// The arguments are the message's number, its length, whether it is a Long, and its handler.
fn check(message: &Message) {
    let &[_, len, long, handler] = message.args() else { panic!("{message:?}") };
    let kind = if long == 1 { MessageKind::Long } else { MessageKind::Medium };
    assert_eq!((message.kind(), message.handler()), (kind, handler));
    assert_eq!(message.destination::<u8>().is_some(), long == 1);
    let found = message.landed().map_or_else(|| message.payload().to_vec(), load);
    assert_same(&found, &pattern(&message.args()[..3], len as usize), format_args!("{message:?}"));
}

/// Each Long is prepared for a place that has to stay empty, and then redirected.
fn built_in_place(job: &Job) -> Result<()> {
    let most = job.max_medium();
    let shapes = [(0, 0), (1, 1), (100, 0), (100, 37), (2000, 600), (most, 17), (most, most)];
    let count = 4 * shapes.len();
    let (bytes, replies) = (job.attach::<u8>((1 + 2 * count) * most)?, Checklist::new(job, count));
    let (list, parts) = (replies.clone(), bytes.clone());
    let pong = job.on_reply(move |reply| {
        check(&reply);
        list.tick(reply.source(), reply.args()[0]);
    })?;
    let ping = job.on_request(move |request| {
        check(&request);
        assert_eq!(request.max_reply(), most);
        let (message, back) = (*request, parts.at(request.source(), 0));
        let (key, number) = (&message.args()[..3], message.args()[0] as usize);
        let (room, len) = shapes[number / 4];
        let mut draft = match message.kind() {
            MessageKind::Long => request.prepare_long(back, 4, room).unwrap(),
            _ => request.prepare_medium(4, room).unwrap(),
        };
        if message.kind() == MessageKind::Long {
            draft.redirect(back + (1 + count + number) * most).unwrap();
        }
        fill(&mut draft, key, room);
        draft.commit(pong, &[key[0], key[1], key[2], pong.into()], len).unwrap();
        // The request is intact across its reply.
        check(&message);
    })?;
    for number in 0..count {
        let ((room, len), long) = (shapes[number / 4], number % 2 == 1);
        let to = if number % 4 < 2 { job.rank() } else { next(job) };
        let args = [number as u32, len as u32, long.into(), ping.into()];
        let mut draft = match long {
            true => job.prepare_long(bytes.at(to, 0), 4, room)?,
            false => job.prepare_medium(to, 4, room)?,
        };
        fill(&mut draft, &args[..3], room);
        if long {
            draft.redirect(bytes.at(to, (1 + number) * most))?;
        }
        draft.commit(ping, &args, len)?;
    }
    job.wait_until(|| replies.count() == count)?;
    job.barrier()?;
    assert_same(&load(&bytes.local()[..most]), &vec![0; most], "the first destination");
    Ok(())
}

/// There are more of them than a queue could lose the room of.
fn cancelled_and_bad_drafts(job: &Job) -> Result<()> {
    const ROUNDS: u32 = 300;
    let (most, bytes) = (job.max_medium(), job.attach::<u8>(8)?);
    let heard = Checklist::new(job, 2 * ROUNDS as usize);
    let list = heard.clone();
    let no_reply = job.on_reply(|reply| panic!("{reply:?} was cancelled"))?;
    let never = job.on_request(|request| panic!("{request:?} was cancelled"))?;
    let waver = job.on_request(move |request| {
        let number = request.args()[0];
        list.tick(request.source(), number);
        match number % 3 {
            0 => drop(request.prepare_medium(0, most).unwrap()),
            1 => assert_eq!(
                cause(request.prepare_medium(0, 1).unwrap().commit(no_reply, &[], 2)),
                Cause::PayloadTooLarge { len: 2, most: 1 }
            ),
            _ => assert_eq!(
                cause(request.prepare_medium(0, most + 1)),
                Cause::PayloadTooLarge { len: most + 1, most }
            ),
        }
    })?;
    for (first, to) in [(0, job.rank()), (ROUNDS, next(job))] {
        let (medium, at) = (|| job.prepare_medium(to, 1, 8), bytes.at(to, 4));
        let unknown = RequestHandler::from(999);
        let causes = [
            cause(medium()?.commit(never, &[], 8)),
            cause(medium()?.commit(never, &[1], 9)),
            cause(medium()?.commit(unknown, &[1], 8)),
            cause(job.prepare_medium(to, MAX_ARGS + 1, 0)),
            cause(job.prepare_medium(to, 0, most + 1)),
            cause(job.prepare_medium(job.ranks(), 0, 0)),
            cause(job.prepare_long(at, 0, 8)?.redirect(bytes.at(to + 1, 0))),
        ];
        let expected = [
            Cause::OtherArgs { prepared: 1, count: 0 },
            Cause::PayloadTooLarge { len: 9, most: 8 },
            Cause::UnknownHandler { class: "request", index: 999 },
            Cause::TooManyArgs { count: MAX_ARGS + 1 },
            Cause::PayloadTooLarge { len: most + 1, most },
            Cause::UnknownRank { rank: job.ranks(), ranks: job.ranks() },
            Cause::WrongRank { rank: to + 1, source_rank: to },
        ];
        assert_eq!(causes, expected);
        assert!(matches!(cause(medium()?.redirect(at)), Cause::Shape(_)));
        let mut long = job.prepare_long(at, 0, 8)?;
        long.payload().fill(1);
        assert_eq!(cause(job.poll()), Cause::InHandler);
        assert!(matches!(cause(long.commit(never, &[], 5)), Cause::OutOfBounds { .. }));
        for number in first..first + ROUNDS {
            drop(job.prepare_medium(to, 2, most)?);
            job.request_short(to, waver, &[number])?;
        }
    }
    job.wait_until(|| heard.count() == 2 * ROUNDS as usize)?;
    job.barrier()?;
    assert_eq!(bytes.to_vec(), [0; 8], "a cancelled Long wrote its payload");
    Ok(())
}

fn largest_mediums(job: &Job) -> Result<()> {
    let most = job.max_medium();
    let sizes = [most / 2 + 1, most - 1, most, most, most, most];
    let replies = Checklist::new(job, 2 * sizes.len());
    let list = replies.clone();
    let pong = job.on_reply(move |reply| {
        let number = reply.args()[0];
        assert_same(reply.payload(), &pattern(&[number], sizes[number as usize / 2]), "an echo");
        list.tick(reply.source(), number);
    })?;
    let ping = job.on_request(move |request| {
        let (args, payload) = (request.args(), request.payload());
        request.reply_medium(pong, args, payload).unwrap();
    })?;
    for number in 0..2 * sizes.len() as u32 {
        let to = if number % 2 == 0 { job.rank() } else { next(job) };
        let payload = pattern(&[number], sizes[number as usize / 2]);
        job.request_medium(to, ping, &[number; MAX_ARGS], &payload)?;
    }
    job.wait_until(|| replies.count() == 2 * sizes.len())
}
