//! What handlers are given: every kind of request with every kind of reply.

use std::sync::Arc;

use hydrant::{
    GlobalPtr, Job, MAX_ARGS, MAX_MEDIUM, Message, Rank, ReplyHandler, RequestHandler, Result,
    Segment,
};

use crate::data::{Checklist, KIB, MIB, assert_same, load, next, pattern, word};

cases![
    every_kind_and_argument_count,
    every_size_near_a_frame,
    long_requests_of_megabytes,
    no_arguments_at_all,
    handlers_travel_as_arguments,
];

#[derive(Clone, Copy, Debug)]
enum Kind {
    Short,
    Medium(usize),
    Long(usize),
}
use Kind::{Long, Medium, Short};

/// A request and its reply. The first argument of both is the exchange's number.
struct Exchange {
    args: usize,
    kinds: [Kind; 2],
}

fn every_kind_and_argument_count(job: &Job) -> Result<()> {
    let sizes = [0, 1, 3, 16, 17, 511, 513, 4 * KIB + 1, MAX_MEDIUM - 1];
    let mut script = Vec::new();
    for args in 1..=MAX_ARGS {
        let kinds = [Short, Medium(sizes[args % 9]), Long(sizes[(args + 4) % 9])];
        let pairs = kinds.into_iter().flat_map(|request| kinds.map(|reply| [request, reply]));
        script.extend(pairs.map(|kinds| Exchange { args, kinds }));
    }
    for kind in [Medium(MAX_MEDIUM), Long(MAX_MEDIUM)] {
        script.push(Exchange { args: MAX_ARGS, kinds: [kind; 2] });
    }
    script.push(Exchange { args: MAX_ARGS, kinds: [Long(MAX_MEDIUM + 1), Short] });
    play(job, script, |_, _| true)
}

fn every_size_near_a_frame(job: &Job) -> Result<()> {
    let sizes = (520..=580).chain(1380..=1440).chain(MAX_MEDIUM - 20..=MAX_MEDIUM);
    let both = |len| [[Medium(len), Long(len)], [Long(len), Medium(len)]];
    let script = sizes.flat_map(both).map(|kinds| Exchange { args: 1, kinds }).collect();
    play(job, script, |origin, target| (origin + 1) % job.ranks() == target)
}

fn long_requests_of_megabytes(job: &Job) -> Result<()> {
    let script =
        [64 * KIB + 1, 4 * MIB + 5].map(|len| Exchange { args: 2, kinds: [Long(len), Short] });
    play(job, script.into(), |origin, target| origin < 2 && (origin + 1) % job.ranks() == target)
}

/// With no argument to number them, each kind has a handler of its own.
fn no_arguments_at_all(job: &Job) -> Result<()> {
    let (bytes, replies) = (job.attach::<u8>(6)?, Checklist::new(job, 3));
    let contents = |message: &Message| {
        assert_eq!(message.args(), []);
        (message.payload().to_vec(), message.landed::<u8>().map(load))
    };
    let expected = [(vec![], None), (vec![1, 2, 3], None), (vec![], Some(vec![1, 2, 3]))];
    for (kind, expected) in (0..).zip(expected) {
        let (list, also_expected, back) = (replies.clone(), expected.clone(), bytes.clone());
        let pong = job.on_reply(move |reply| {
            assert_eq!(contents(&reply), also_expected);
            list.tick(reply.source(), kind);
        })?;
        let ping = job.on_request(move |request| {
            assert_eq!(contents(&request), expected);
            let back = back.at(request.source(), 3);
            match kind {
                0 => request.reply_short(pong, &[]).unwrap(),
                1 => request.reply_medium(pong, &[], &[1u8, 2, 3]).unwrap(),
                _ => request.reply_long(pong, &[], back, &[1, 2, 3]).unwrap(),
            }
        })?;
        match kind {
            0 => job.request_short(next(job), ping, &[])?,
            1 => job.request_medium(next(job), ping, &[], &[1u8, 2, 3])?,
            _ => job.request_long(bytes.at(next(job), 0), ping, &[], &[1, 2, 3])?,
        }
    }
    job.wait_until(|| replies.count() == 3)?;
    Ok(())
}

fn handlers_travel_as_arguments(job: &Job) -> Result<()> {
    let replies = Checklist::new(job, 2);
    let reply = |number| {
        let list = replies.clone();
        job.on_reply(move |reply| {
            assert_eq!(reply.args(), [number]);
            list.tick(reply.source(), number);
        })
    };
    let handlers = [reply(0)?, reply(1)?];
    let ask = job.on_request(|request| {
        let args = request.args();
        request.reply_short(ReplyHandler::from(args[0]), &args[1..]).unwrap();
    })?;
    for (number, handler) in (0..).zip(handlers) {
        job.request_short(
            next(job),
            RequestHandler::from(u32::from(ask)),
            &[handler.into(), number],
        )?;
    }
    job.wait_until(|| replies.count() == 2)?;
    Ok(())
}

const REQUEST: usize = 0;
const REPLY: usize = 1;

/// Both ends work out from this what each message holds, and where a Long goes.
struct Script {
    exchanges: Vec<Exchange>,
    /// By exchange and class, a place in the sender's lane, with zeroes around it.
    offsets: Vec<[usize; 2]>,
    lane: usize,
    lanes: Segment<u8>,
}

/// One message of a script.
struct Line {
    kind: Kind,
    args: Vec<u32>,
    payload: Vec<u8>,
    place: GlobalPtr<u8>,
}

impl Script {
    fn new(job: &Job, exchanges: Vec<Exchange>) -> Result<Self> {
        let mut lane = 1;
        let mut place = |kind| {
            let start = lane;
            lane += if let Long(len) = kind { len + 2 } else { 0 };
            start
        };
        let offsets = exchanges.iter().map(|exchange| exchange.kinds.map(&mut place)).collect();
        Ok(Self { exchanges, offsets, lane, lanes: job.attach(lane * job.ranks() as usize)? })
    }

    fn line(&self, number: u32, class: usize, from: Rank, to: Rank) -> Line {
        let Exchange { args, kinds } = self.exchanges[number as usize];
        let key = |part| [number, class as u32, from, to, part];
        let rest = (1..args as u32).map(|index| word(&key(index)) as u32);
        let len = if let Medium(len) | Long(len) = kinds[class] { len } else { 0 };
        let offset = from as usize * self.lane + self.offsets[number as usize][class];
        Line {
            kind: kinds[class],
            args: [number].into_iter().chain(rest).collect(),
            payload: pattern(&key(0), len),
            place: self.lanes.at(to, offset),
        }
    }

    fn check(&self, message: Message, class: usize, me: Rank) {
        let line = self.line(message.args()[0], class, message.source(), me);
        let what = format!("{:?} as {message:?}", line.kind);
        assert_eq!(message.args(), line.args);
        if let Long(len) = line.kind {
            assert_eq!((message.destination(), message.payload()), (Some(line.place), &[][..]));
            assert_same(&load(message.landed().unwrap()), &line.payload, &what);
            let (start, own) = (line.place.index() as usize, self.lanes.local());
            assert_eq!([own[start - 1].get(), own[start + len].get()], [0, 0], "{what}: guards");
        } else {
            assert_eq!(message.destination::<u8>(), None, "{what}");
            assert_same(message.payload(), &line.payload, &what);
            // This also shows that it is aligned to 16 bytes.
            let whole = line.payload.len().is_multiple_of(16);
            assert_eq!(message.payload_as::<u128>().is_some(), whole, "{what}");
            assert!(
                line.payload.is_empty() || message.payload().as_ptr().addr().is_multiple_of(16)
            );
        }
    }
}

/// Runs all the exchanges between each origin and target that `pairs` accepts.
fn play(job: &Job, exchanges: Vec<Exchange>, pairs: impl Fn(Rank, Rank) -> bool) -> Result<()> {
    let (me, count) = (job.rank(), exchanges.len());
    let script = Arc::new(Script::new(job, exchanges)?);
    let (requests, replies) = (Checklist::new(job, count), Checklist::new(job, count));

    let (shared, list) = (script.clone(), replies.clone());
    let pong = job.on_reply(move |reply| {
        shared.check(reply, REPLY, me);
        list.tick(reply.source(), reply.args()[0]);
    })?;
    let (shared, list) = (script.clone(), requests.clone());
    let ping = job.on_request(move |request| {
        let message = *request;
        let Line { kind, args, payload, place } =
            shared.line(message.args()[0], REPLY, me, message.source());
        match kind {
            Short => request.reply_short(pong, &args).unwrap(),
            Medium(_) => request.reply_medium(pong, &args, &payload).unwrap(),
            Long(_) => request.reply_long(pong, &args, place, &payload).unwrap(),
        }
        // Checked only now, since the request has to outlast its reply.
        shared.check(message, REQUEST, me);
        list.tick(message.source(), message.args()[0]);
    })?;

    let targets: Vec<_> = (0..job.ranks()).filter(|&target| pairs(me, target)).collect();
    for number in 0..count as u32 {
        for &target in &targets {
            let Line { kind, args, mut payload, place } = script.line(number, REQUEST, me, target);
            match kind {
                Short => job.request_short(target, ping, &args)?,
                Medium(_) => job.request_medium(target, ping, &args, &payload)?,
                Long(_) => job.request_long(place, ping, &args, &payload)?,
            }
            // The source is free as soon as the call returns.
            std::hint::black_box(&mut payload).fill(0);
        }
    }
    let origins = (0..job.ranks()).filter(|&origin| pairs(origin, me)).count();
    job.wait_until(|| {
        replies.count() == count * targets.len() && requests.count() == count * origins
    })?;
    Ok(())
}
