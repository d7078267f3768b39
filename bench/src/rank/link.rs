//! Hydrant's operations, from rank 0 to rank 1.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hydrant::{Job, Notice, RequestHandler, SharedCell};

use super::context::Context;
use super::pattern::{TABLE, expect, place};
use super::{Trial, WORDS};
use crate::Result;
use crate::unit::Unit;

pub const ROUND_TRIP: Trial = Trial::paced("round-trip", Unit::Seconds, round_trip);
pub const PING_PONG: Trial = Trial::paced("ping-pong", Unit::Seconds, ping_pong);
pub const AM_RATE: Trial = Trial::paced("am-rate", Unit::PerSecond, am_rate);
pub const PUT_RATE: Trial = Trial::paced("put-rate", Unit::PerSecond, put_rate);
pub const VIEW_RATE: Trial = Trial::paced("view-rate", Unit::PerSecond, view_rate);
pub const BANDWIDTH: Trial = Trial::paced("bandwidth", Unit::BytesPerSecond, bandwidth);
pub const BARRIER: Trial = Trial::paced("barrier", Unit::Seconds, barrier);
pub const PUT: Trial = Trial::paced("put", Unit::Seconds, put);
pub const GET: Trial = Trial::paced("get", Unit::Seconds, get);
pub const FETCH_ADD: Trial = Trial::paced("fetch-add", Unit::Seconds, fetch_add);
pub const NOTIFY: Trial = Trial::paced("notify", Unit::Seconds, notify);
pub(super) const ALL: &[Trial] = &[
    ROUND_TRIP, PING_PONG, AM_RATE, PUT_RATE, VIEW_RATE, BANDWIDTH, BARRIER, PUT, GET, FETCH_ADD,
    NOTIFY,
];

/// The messages that this rank has handled in a trial.
pub(super) struct Tally {
    messages: AtomicU64,
    sum: AtomicU64,
}

pub(super) static TALLY: Tally = Tally { messages: AtomicU64::new(0), sum: AtomicU64::new(0) };

impl Tally {
    pub fn reset(&self) {
        self.messages.store(0, Relaxed);
        self.sum.store(0, Relaxed);
    }

    /// Handlers run one at a time, and a locked add would cost as much as a message.
    #[inline(always)]
    fn add(&self, number: u32) {
        self.messages.store(self.messages() + 1, Relaxed);
        self.sum.store(self.sum.load(Relaxed) + u64::from(number), Relaxed);
    }

    #[inline(always)]
    pub fn messages(&self) -> u64 {
        self.messages.load(Relaxed)
    }

    /// Checks that the messages were numbered from 0 to below `count`.
    pub fn check(&self, count: u64) -> Result<()> {
        expect(self.messages(), count)?;
        expect(self.sum.load(Relaxed), count * count.saturating_sub(1) / 2)
    }
}

pub struct Handlers {
    /// Sends its argument back, to the sender's tally.
    pub echo: RequestHandler,
    /// Adds its argument to the receiver's tally.
    count: RequestHandler,
}

impl Handlers {
    pub fn register(job: &Job) -> Result<Self> {
        let back = job.on_reply(|reply| TALLY.add(reply.args()[0]))?;
        let echo = job.on_request(move |request| {
            let number = request.args()[0];
            request.reply_short(back, &[number]).expect("the reply is well formed");
        })?;
        Ok(Self { echo, count: job.on_request(|request| TALLY.add(request.args()[0]))? })
    }
}

fn round_trip(context: &mut Context, count: u64) -> Result<f64> {
    let (job, echo) = (&context.job, context.handlers.echo);
    TALLY.reset();
    context.time_leader(|| {
        for number in 0..count {
            job.request_short(1, echo, &[number as u32])?;
            job.wait_until(|| TALLY.messages() > number)?;
        }
        TALLY.check(count)
    })
}

/// A Long there and a Long back. Each side checks the last word, which changes every time.
fn ping_pong(context: &mut Context, count: u64) -> Result<f64> {
    let last = context.words(1, WORDS)? - 1;
    let (job, pattern, leads) = (&context.job, context.pattern(), context.leads());
    let (to, inbox) = (context.segment.at(leads.into(), 0), context.segment.local());
    let mut payload = Vec::from_iter((0..=last as u64).map(|index| pattern.word(index)));
    TALLY.reset();
    let seconds = context.time_all(|| {
        for number in 0..count {
            payload[last] = pattern.word(number);
            let send = || job.request_long(to, context.handlers.count, &[number as u32], &payload);
            if leads {
                send()?;
            }
            job.wait_until(|| TALLY.messages() > number)?;
            expect(inbox[last].get(), payload[last])?;
            if !leads {
                send()?;
            }
        }
        TALLY.check(count)
    })?;
    context.gather()?;
    pattern.check(inbox[..last].iter().map(SharedCell::get)).map(|()| seconds)
}

fn am_rate(context: &mut Context, count: u64) -> Result<f64> {
    time_messages(context, count, |job, handler| send_numbers(job, handler, 0..count))
}

#[inline]
pub(super) fn send_numbers(job: &Job, handler: RequestHandler, numbers: Range<u64>) -> Result<()> {
    for number in numbers {
        job.request_short(1, handler, &[number as u32])?;
    }
    Ok(())
}

/// Times `send`, which sends each number below `count`, until rank 1 says that it has them all.
pub(super) fn time_messages(
    context: &Context,
    count: u64,
    send: impl FnOnce(&Job, RequestHandler) -> Result<()>,
) -> Result<f64> {
    let (job, handler) = (&context.job, context.handlers.count);
    TALLY.reset();
    let seconds = context.time_all(|| {
        if context.leads() {
            send(job, handler)?;
            job.wait_until(|| TALLY.messages() > 0)?;
            return Ok(());
        }
        job.wait_until(|| TALLY.messages() >= count)?;
        job.request_short(0, handler, &[0])?;
        TALLY.check(count)
    })?;
    context.gather()?;
    Ok(seconds)
}

fn put_rate(context: &mut Context, count: u64) -> Result<f64> {
    let (table, pattern) = (context.segment.at(1, 0), context.pattern());
    let seconds = context.time_leader(|| {
        Ok(context.job.scope(|group| {
            for number in 0..count {
                group.write(table + place(number), pattern.word(number))?;
            }
            Ok(())
        })?)
    })?;
    check_table(context, count).map(|()| seconds)
}

/// The same puts, through a view.
fn view_rate(context: &mut Context, count: u64) -> Result<f64> {
    let (table, pattern) = (context.segment.at(1, 0), context.pattern());
    let seconds = context.time_leader(|| {
        Ok(context.job.scope(move |group| {
            let table = group.view(table, TABLE as usize)?;
            for number in 0..count {
                table.write(place(number), pattern.word(number))?;
            }
            Ok(())
        })?)
    })?;
    check_table(context, count).map(|()| seconds)
}

fn bandwidth(context: &mut Context, count: u64) -> Result<f64> {
    context.fill_source();
    let (to, source) =
        (context.segment.at(1, 0), &context.source()[..context.words(WORDS, WORDS)?]);
    let seconds = context.time_leader(|| {
        Ok(context.job.scope(|group| (0..count).try_for_each(|_| group.put(to, source)))?)
    })?;
    if context.job.rank() == 1 {
        context
            .pattern()
            .check(context.segment.local()[..source.len()].iter().map(SharedCell::get))?;
    }
    Ok(seconds)
}

fn barrier(context: &mut Context, count: u64) -> Result<f64> {
    time_barriers(context, count, || context.job.barrier())
}

/// Only the last is checked, since the check's own cache misses would cost as much as a barrier.
pub(super) fn time_barriers(
    context: &Context,
    count: u64,
    barrier: impl Fn() -> hydrant::Result<()>,
) -> Result<f64> {
    let mark = context.pattern().word(0);
    let seconds = context.time_all(|| {
        (1..count).try_for_each(|_| barrier())?;
        context.own().note.set(mark);
        Ok(barrier()?)
    })?;
    context.seats().iter().try_for_each(|seat| expect(seat.note.get(), mark)).map(|()| seconds)
}

fn put(context: &mut Context, count: u64) -> Result<f64> {
    let (table, pattern) = (context.segment.at(1, 0), context.pattern());
    let seconds = context.time_leader(|| {
        for number in 0..count {
            context.job.write(table + place(number), pattern.word(number))?;
        }
        Ok(())
    })?;
    check_table(context, count).map(|()| seconds)
}

fn get(context: &mut Context, count: u64) -> Result<f64> {
    fill_table(context);
    context.time_leader(|| read_table(context, count))
}

fn fetch_add(context: &mut Context, count: u64) -> Result<f64> {
    let (word, pattern) = (context.segment.at(1, 0), context.pattern());
    fill_table(context);
    context.time_leader(|| {
        (0..count)
            .try_for_each(|number| expect(context.job.fetch_add(word, 1)?, pattern.word(number)))
    })
}

/// A word and its notification, there and back. Each side checks the word as soon as it is told.
fn notify(context: &mut Context, count: u64) -> Result<f64> {
    const SLOT: u32 = 0;
    context.fill_source();
    let (job, source, leads) = (&context.job, context.source(), context.leads());
    let (outbox, inbox) = (context.segment.at(leads.into(), 0), &context.segment.local()[0]);
    let seconds = context.time_all(|| {
        job.scope(|group| {
            for number in 0..count {
                let word = &source[place(number)..][..1];
                let notice = Notice { slot: SLOT, value: number as u32 + 1 };
                if leads {
                    group.put_notify(outbox, word, notice)?;
                }
                job.wait_notice(SLOT..SLOT + 1)?;
                let told = expect(job.reset_notice(SLOT)?.into(), notice.value.into());
                if let Err(wrong) = told.and_then(|()| expect(inbox.get(), word[0])) {
                    return Ok(Err(wrong));
                }
                if !leads {
                    group.put_notify(outbox, word, notice)?;
                }
            }
            Ok(Ok(()))
        })?
    })?;
    context.gather()?;
    Ok(seconds)
}

pub(super) fn fill_table(context: &Context) {
    let (cells, pattern) = (context.segment.local(), context.pattern());
    (0..TABLE).for_each(|number| cells[place(number)].set(pattern.word(number)));
}

/// Blocking gets of what [`fill_table`] left on rank 1.
pub(super) fn read_table(context: &Context, count: u64) -> Result<()> {
    let (table, pattern) = (context.segment.at(1, 0), context.pattern());
    for number in 0..count {
        expect(context.job.read(table + place(number))?, pattern.word(number % TABLE))?;
    }
    Ok(())
}

/// On rank 1, checks what `count` small puts have left.
pub(super) fn check_table(context: &Context, count: u64) -> Result<()> {
    let words = context.segment.local().iter().map(SharedCell::get);
    if context.job.rank() == 1 { context.pattern().check_table(count, words) } else { Ok(()) }
}
