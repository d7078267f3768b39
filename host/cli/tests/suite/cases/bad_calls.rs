//! Bad messages and bad collective calls are refused with their cause, and change nothing.

use hydrant::{Cause, Job, MAX_ARGS, ReplyHandler, Request, RequestHandler, Result};

use crate::data::{Checklist, cause, next};

cases![bad_requests, bad_replies, a_segment_larger_than_the_machine, mismatched_collectives];

const TOO_MANY: [u32; MAX_ARGS + 1] = [0; MAX_ARGS + 1];

fn bad_requests(job: &Job) -> Result<()> {
    let most = job.max_medium();
    let (bytes, excess) = (job.attach::<u8>(most + 1)?, vec![1u8; most + 1]);
    let never = job.on_request(|request| panic!("{request:?} should have been refused"))?;
    for to in [job.rank(), next(job)] {
        let refused = |handler, args: &[u32], expected: Cause| {
            assert_eq!(cause(job.request_short(to, handler, args)), expected);
            assert_eq!(cause(job.request_medium(to, handler, args, &[1u8])), expected);
            for payload in [&excess[..1], &excess] {
                let outcome = job.request_long(bytes.at(to, 0), handler, args, payload);
                assert_eq!(cause(outcome), expected);
            }
        };
        // The second is a known handler if it is cut to the byte that is sent.
        for index in [u32::from(never) + 1, u32::from(never) + 256, u32::MAX] {
            let expected = Cause::UnknownHandler { class: "request", index };
            refused(RequestHandler::from(index), &[], expected);
        }
        refused(never, &TOO_MANY, Cause::TooManyArgs { count: TOO_MANY.len() });
        let outcome = job.request_medium(to, never, &[], &vec![0u64; most / 8 + 1]);
        assert_eq!(cause(outcome), Cause::PayloadTooLarge { len: most + 8, most });
    }
    job.barrier()?;
    assert!(bytes.to_vec().iter().all(|&byte| byte == 0), "a refused Long wrote its payload");
    Ok(())
}

fn bad_replies(job: &Job) -> Result<()> {
    const MISTAKES: u32 = 8;
    let most = job.max_medium();
    let (bytes, excess) = (job.attach::<u8>(most + 1)?, vec![1u8; most + 1]);
    let never = job.on_reply(|reply| panic!("{reply:?} should have been refused"))?;
    let (parts, heard) = (bytes.clone(), Checklist::new(job, MISTAKES as usize));
    let list = heard.clone();
    let blunder = job.on_request(move |request: Request| {
        let (source, mistake) = (request.source(), request.args()[0]);
        let (to, index) = (parts.at(source, 0), u32::from(never) + 256);
        let unknown = Cause::UnknownHandler { class: "reply", index };
        let too_many = Cause::TooManyArgs { count: TOO_MANY.len() };
        let too_large = Cause::PayloadTooLarge { len: most + 1, most };
        list.tick(source, mistake);
        let (outcome, expected) = match mistake {
            0 => (request.reply_short(ReplyHandler::from(index), &[]), unknown),
            1 => (request.reply_long(ReplyHandler::from(index), &[], to, &[1]), unknown),
            2 => (request.reply_short(never, &TOO_MANY), too_many),
            3 => (request.reply_long(never, &TOO_MANY, to, &[1]), too_many),
            4 => (request.reply_medium(never, &[], &excess), too_large),
            5 => (request.reply_long(never, &[], to, &excess), too_large),
            6 => {
                let expected = Cause::WrongRank { rank: source + 1, source_rank: source };
                (request.reply_long(never, &[], parts.at(source + 1, 0), &[1]), expected)
            }
            _ => {
                let found = cause(request.reply_long(never, &[], to + most, &[1, 1]));
                return assert!(matches!(found, Cause::OutOfBounds { len: 2, .. }), "{found:?}");
            }
        };
        assert_eq!(cause(outcome), expected);
    })?;
    (0..MISTAKES).try_for_each(|mistake| job.request_short(next(job), blunder, &[mistake]))?;
    job.wait_until(|| heard.count() == MISTAKES as usize)?;
    job.barrier()?;
    assert!(bytes.to_vec().iter().all(|&byte| byte == 0), "a refused Long wrote its payload");
    Ok(())
}

/// One rank asks for too much, and all are told.
fn a_segment_larger_than_the_machine(job: &Job) -> Result<()> {
    // The bytes of the last two overflow 64 bits.
    for words in [1 << 50, 1 << 61, usize::MAX] {
        let len = if job.rank() == job.ranks() - 1 { words } else { 0 };
        let found = cause(job.attach::<u64>(len));
        let Cause::OutOfMemory { wanted, limit, .. } = found else { panic!("{found:?}") };
        assert!(wanted >= 8 * words as u128 && wanted > limit.into(), "{found:?}");
    }
    collectives_still_agree(job)
}

fn mismatched_collectives(job: &Job) -> Result<()> {
    let call = |name| match name {
        "on_request" => job.on_request(|_| panic!("it was never registered")).map(drop),
        "on_reply" => job.on_reply(|_| panic!("it was never registered")).map(drop),
        "4 bytes" => job.attach::<u32>(2).map(drop),
        _ => job.attach::<u64>(1).map(drop),
    };
    let pairs = [["on_request", "on_reply"], ["4 bytes", "8 bytes"], ["8 bytes", "on_request"]];
    // A lone rank has nobody to disagree with.
    for (odd_one, names) in (0..).zip(pairs).filter(|_| job.ranks() > 1) {
        let found = cause(call(names[usize::from(job.rank() == odd_one % job.ranks())]));
        let Cause::Collective(text) = &found else { panic!("{found:?}") };
        assert!(names.iter().all(|name| text.contains(name)), "{text}");
    }
    collectives_still_agree(job)
}

/// The next segment and the next handlers have the same numbers on every rank.
fn collectives_still_agree(job: &Job) -> Result<()> {
    let (words, replies) = (job.attach::<u64>(1)?, Checklist::new(job, 1));
    let (own, list) = (words.clone(), replies.clone());
    let pong = job.on_reply(move |reply| list.tick(reply.source(), 0))?;
    let ping = job.on_request(move |request| {
        assert_eq!(own.to_vec(), [7]);
        request.reply_short(pong, &[]).unwrap();
    })?;
    job.request_long(words.at(next(job), 0), ping, &[], &[7])?;
    job.wait_until(|| replies.count() == 1)?;
    Ok(())
}
