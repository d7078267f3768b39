//! Counts the heap allocations of a pair and its engines while they use each kind of data path.
//!
//! Nothing is warmed up, so a path that allocates only the first time is caught too.

use hydrant::offload::{Call, Grants, Handler, Offloaded, Trap};
use hydrant::{Dim, GlobalPtr, Job, MAX_MEDIUM, Notice, Operator, SegmentOptions};

use super::Length::OncePerJob;
use super::context::Context;
use super::link::TALLY;
use super::pattern::{TABLE, expect, place};
use super::{Trial, WORDS, handlers};
use crate::unit::Unit;
use crate::{Result, heap};

pub const COUNT: Trial =
    Trial { name: "allocations", unit: Unit::Count, length: OncePerJob, run: count };
pub(super) const ALL: &[Trial] = &[COUNT];

/// In words: copied, staged, and sent from the source.
const LENGTHS: [usize; 3] = [1, 512, WORDS];

/// Replies with the process that it runs in, and that one's count.
pub(super) struct Allocations;

impl Handler for Allocations {
    const NAME: &str = "allocations";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.reply(&[std::process::id().into(), heap::allocations()])
    }
}

fn count(context: &mut Context, _: u64) -> Result<f64> {
    context.fill_source();
    let (job, other) = (&context.job, u32::from(context.leads()));
    let counter = job.offload::<Allocations>(&Grants::new())?;
    let tickets = job.attach::<u64>(1)?;
    let grants = Grants::new().write(&tickets);
    let native = job.offload::<handlers::Ticket>(&grants)?;
    let sandboxed = job.offload_object(&handlers::compile()?, "ticket", &grants)?;
    let paged = job.share(&job.create::<u64>(WORDS, &SegmentOptions::new().paged())?)?;
    let mut buffer = vec![0; WORDS];
    TALLY.reset();
    let so_far = || -> Result<u64> {
        context.gather()?;
        let reply = job.call::<[u64; 2]>(other, counter, &[], &())?;
        let [process, theirs] = reply.value().ok_or("the other rank's core gave no count")?;
        // Without an engine that is the other rank, which counts for itself.
        let in_engine = if process == context.partner().pid.get() { 0 } else { theirs };
        let count = heap::allocations() + in_engine;
        context.gather().map(|()| count)
    };

    let before = so_far()?;
    if before == 0 {
        return Err("the allocator is not counting".into());
    }
    for start in [context.segment.at(other, 0), paged.at(other, 0)] {
        one_sided(job, start, context.source(), &mut buffer)?;
    }
    grouped(job, context.segment.at(other, 0), context.source(), &mut buffer)?;
    messages(context, other)?;
    calls(job, other, [native, sandboxed])?;
    collectives(context, &mut buffer)?;
    context.own().note.set(so_far()? - before);
    context.meet()?;
    Ok(context.seats().iter().map(|seat| seat.note.get() as f64).sum())
}

fn same(found: &[u64], wanted: &[u64]) -> Result<()> {
    found.iter().zip(wanted).try_for_each(|(&found, &wanted)| expect(found, wanted))
}

fn one_sided(job: &Job, start: GlobalPtr<u64>, source: &[u64], buffer: &mut [u64]) -> Result<()> {
    for len in LENGTHS {
        buffer.fill(0);
        job.put(start, &source[..len])?;
        job.get(start, &mut buffer[..len])?;
        same(&buffer[..len], source)?;
    }
    expect(job.fetch_add(start, 1)?, source[0])?;
    expect(job.compare_swap(start, source[0] + 1, 0)?, source[0] + 1)
}

/// More small puts than any queue holds, strided access, and a notification.
fn grouped(job: &Job, start: GlobalPtr<u64>, source: &[u64], buffer: &mut [u64]) -> Result<()> {
    let dims = [Dim { count: 1000, from: 2, to: 2 }];
    job.scope(|group| (0..4 * TABLE).try_for_each(|it| group.write(start + place(it), it)))?;
    job.scope(|group| group.put_strided(start, source, 0, 1, &dims))?;
    buffer.fill(0);
    job.scope(|group| group.get_strided(start, buffer, 0, 1, &dims))?;
    (0..1000).try_for_each(|piece| expect(buffer[2 * piece], source[2 * piece]))?;
    job.scope(|group| group.put_notify(start, &source[..1], Notice { slot: 0, value: 1 }))?;
    job.wait_notice(0..1)?;
    expect(job.reset_notice(0)?.into(), 1)
}

fn messages(context: &Context, other: u32) -> Result<()> {
    const COUNT: u32 = 600;
    let (job, echo, source) = (&context.job, context.handlers.echo, context.source());
    let (to, medium) = (context.segment.at(other, 0), &source[..MAX_MEDIUM / size_of::<u64>()]);
    for number in 0..COUNT {
        match number % 4 {
            0 => job.request_short(other, echo, &[number])?,
            1 => job.request_medium(other, echo, &[number], medium)?,
            2 => job.request_long(to, echo, &[number], medium)?,
            _ => job.request_long(to, echo, &[number], &source[..2 * medium.len()])?,
        }
    }
    job.wait_until(|| TALLY.messages() >= COUNT.into())?;
    TALLY.check(COUNT.into())?;
    let sending = job.start_send(other, b"passive")?;
    let mut letter = [0; 7];
    job.receive(&mut letter)?;
    sending.wait()?;
    expect((letter == *b"passive").into(), 1)
}

fn calls(job: &Job, other: u32, handlers: [Offloaded; 2]) -> Result<()> {
    (0..).zip(handlers).try_for_each(|(number, ticket)| {
        expect(job.call(other, ticket, &[0], &())?.value().ok_or("there is no ticket")?, number)
    })
}

fn collectives(context: &Context, buffer: &mut [u64]) -> Result<()> {
    let (team, source) = (context.job.world(), context.source());
    for len in LENGTHS {
        team.all_reduce(&source[..len], &mut buffer[..len], Operator::Sum)?;
        (0..len).try_for_each(|at| expect(buffer[at], 2 * source[at]))?;
        if context.leads() {
            buffer.copy_from_slice(source);
        }
        team.broadcast(0, &mut buffer[..len])?;
        same(&buffer[..len], source)?;
    }
    team.barrier()?;
    Ok(context.job.barrier()?)
}
