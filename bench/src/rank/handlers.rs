//! Calls to offloaded handlers, which rank 1's engine serves while rank 1 is stopped.

use std::fs;
use std::process::Command;

use hydrant::Job;
use hydrant::offload::{Call, Engine, Grants, HEADER, Handler, Offloaded, Trap};

use super::allocations::Allocations;
use super::context::Context;
use super::offload::time_with_host_stopped;
use super::pattern::{TABLE, expect, place};
use super::{Trial, link};
use crate::Result;
use crate::child::{Child, LIMIT, Unavailable};
use crate::folder::Folder;
use crate::unit::Unit;

pub const NATIVE: Trial = Trial::paced("native-call", Unit::Seconds, native_call);
pub const EBPF: Trial = Trial::paced("ebpf-call", Unit::Seconds, ebpf_call);
pub const CAST_RATE: Trial = Trial::paced("cast-rate", Unit::PerSecond, cast_rate);
pub(super) const ALL: &[Trial] = &[NATIVE, EBPF, CAST_RATE];

/// Adds one to a counter, and replies with what it was. `ticket.c` does the same.
pub(super) struct Ticket;

impl Handler for Ticket {
    const NAME: &str = "ticket";

    fn run(call: &mut Call) -> Result<(), Trap> {
        let ticket = call.fetch_add(0, call.arg(0)?.into(), 1)?;
        call.reply(&ticket)
    }
}

/// The same without the reply, for which a cast has no room.
struct Count;

impl Handler for Count {
    const NAME: &str = "count";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.fetch_add(0, call.arg(0)?.into(), 1).map(drop)
    }
}

pub fn engine() -> Engine {
    Engine::new().handler::<Ticket>().handler::<Count>().handler::<Allocations>()
}

pub fn compile() -> Result<Vec<u8>> {
    let sources = [("hydrant_handler.h", HEADER), ("ticket.c", include_str!("ticket.c"))];
    let folder = Folder::with(&sources)?;
    let mut clang = Command::new("clang");
    clang.current_dir(&folder.0).args(["-target", "bpf", "-O2", "-Wall", "-Wextra", "-Werror"]);
    Child::start(clang.args(["-I.", "-c", "ticket.c", "-o", "ticket.o"]))
        .map_err(|error| Unavailable(format!("{error}; `scripts/setup bench` installs it")))?
        .finish(LIMIT)?;
    Ok(fs::read(folder.0.join("ticket.o"))?)
}

/// The handler of a trial, which `register` makes the first time.
fn handler(
    context: &mut Context,
    trial: &Trial,
    register: fn(&Job, &Grants) -> Result<Offloaded>,
) -> Result<Offloaded> {
    if !context.offloaded.contains_key(trial.name) {
        let handler = register(&context.job, &Grants::new().write(&context.segment))?;
        context.offloaded.insert(trial.name, handler);
    }
    Ok(context.offloaded[trial.name])
}

fn native_call(context: &mut Context, count: u64) -> Result<f64> {
    let ticket = handler(context, &NATIVE, |job, grants| Ok(job.offload::<Ticket>(grants)?))?;
    take_tickets(context, ticket, count)
}

fn ebpf_call(context: &mut Context, count: u64) -> Result<f64> {
    let ticket = handler(context, &EBPF, |job, grants| {
        Ok(job.offload_object(&compile()?, "ticket", grants)?)
    })?;
    take_tickets(context, ticket, count)
}

fn take_tickets(context: &Context, ticket: Offloaded, count: u64) -> Result<f64> {
    let (job, pattern) = (&context.job, context.pattern());
    time_counting(context, count, || {
        for number in 0..count {
            let reply = job.call::<u64>(1, ticket, &[place(number) as u32], &())?;
            let found = reply.value().ok_or("the reply is not a ticket")?;
            expect(found, pattern.word(number % TABLE) + number / TABLE)?;
        }
        Ok(())
    })
}

fn cast_rate(context: &mut Context, count: u64) -> Result<f64> {
    let counter = handler(context, &CAST_RATE, |job, grants| Ok(job.offload::<Count>(grants)?))?;
    time_counting(context, count, || {
        Ok(context.job.scope(|group| {
            (0..count).try_for_each(|number| group.cast(1, counter, &[place(number) as u32], &()))
        })?)
    })
}

/// Times `work`, which adds one to rank 1's table at the place of each number below `count`.
fn time_counting(context: &Context, count: u64, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    link::fill_table(context);
    let seconds = time_with_host_stopped(context, work)?;
    if !context.leads() {
        let counters = (0..TABLE).zip(context.segment.local());
        let added = |index| count.saturating_sub(index).div_ceil(TABLE);
        context.pattern().check(counters.map(|(index, it)| it.get().wrapping_sub(added(index))))?;
    }
    Ok(seconds)
}
