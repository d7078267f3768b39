//! No data path allocates, in a rank or in an engine, not even the first time.

use std::env;
use std::time::Duration;

use hydrant::offload::{Grants, MAX_BYTES, Offloaded, Reply, Trap};
use hydrant::{
    Cause, Collective, Dim, GlobalPtr, InPlace, Job, MAX_MEDIUM, MAX_PASSIVE, Notice, Op, Operator,
    Reduction, RequestHandler, Result, Segment, SegmentOptions, Source, Synchrony, Target, Team,
    immediate, within,
};
use libtest_mimic::Trial;

use super::PAIRS;
use crate::data::{Checklist, KIB, MIB, next};
use crate::handlers::kit::{Kit, trap};
use crate::handlers::twins::{Echo, Poke, Route};
use crate::launch::{Launch, images, trial_image};
use crate::{allocator, processes};

programs![no_allocation, no_allocation_with_engines];

const MESSAGES: u32 = 600;

pub fn trials() -> Vec<Trial> {
    let lossy = ["udp", "dpdk"].map(|link| {
        format!("--link {link} --progress inline,engine --fault loss=0.1,dup=0.1,corrupt=0.02")
    });
    let trial = |options: &str| {
        let has_engines = options.contains("engine") || options.contains("firmware");
        let program = if has_engines { "no_allocation_with_engines" } else { "no_allocation" };
        let options = format!("{options} --pinning firehose,strict --pin-budget 256K");
        Launch::new(2, options).with_image(trial_image()).trial("no_allocation", move |launch| {
            let (path, mut command) =
                (env::var_os("PATH"), launch.command(env::current_exe()?, program));
            let folders = env::split_paths(path.as_deref().unwrap_or_default()).chain([images()]);
            command.env("PATH", env::join_paths(folders)?);
            launch.check(command)
        })
    };
    PAIRS.iter().copied().chain(lossy.iter().map(String::as_str)).map(trial).collect()
}

fn no_allocation_with_engines(job: &Job) -> Result<()> {
    let engines = processes::engines();
    assert!(!engines.is_empty());
    let counts = || Vec::from_iter(engines.iter().map(processes::id).map(allocator::count_of));
    // An engine sets up its cores, and maps a new segment, before this returns.
    let bytes = job.attach::<u8>(10 * MIB)?;
    job.barrier()?;
    let before = counts();
    assert!(!before.contains(&0), "an engine is not counting");
    job.barrier()?;
    use_every_path(job, bytes)?;
    assert_eq!(counts(), before, "an engine allocated");
    job.barrier()?;
    Ok(())
}

fn no_allocation(job: &Job) -> Result<()> {
    use_every_path(job, job.attach::<u8>(10 * MIB)?)
}

fn use_every_path(job: &Job, bytes: Segment<u8>) -> Result<()> {
    let replies = Checklist::new(job, MESSAGES as usize);
    let (list, parts) = (replies.clone(), bytes.clone());
    let pong = job.on_reply(move |reply| list.tick(reply.source(), reply.args()[0]))?;
    let ping = job.on_request(move |request| {
        let (args, back) = (request.args(), parts.at(request.source(), 0));
        match args[0] / 4 % 3 {
            0 => request.reply_short(pong, args).unwrap(),
            1 => request.reply_medium(pong, args, &[1u8; MAX_MEDIUM]).unwrap(),
            _ => request.reply_long(pong, args, back, &[1; 100]).unwrap(),
        }
    })?;
    let quiet = job.on_reply(|_| {})?;
    let ignore = job.on_request(move |request| {
        request.prepare_medium(0, 100).unwrap().commit(quiet, &[], 10).unwrap();
    })?;
    let team = job.world().split(Some(0), -i64::from(job.rank()))?.unwrap();
    let sum = Reduction::user(|left: &u8, right| *right = right.wrapping_add(*left));
    let (grants, mut offloaded) =
        (Grants::new().write(&bytes).notices(20..21).host(ignore), vec![]);
    for kit in [Kit::new(job, "native")?, Kit::new(job, "-O2")?] {
        let (echo, poke) = (kit.offload::<Echo>(job, &grants)?, kit.offload::<Poke>(job, &grants)?);
        offloaded.push([echo, poke, kit.offload::<Route>(job, &grants)?]);
    }
    let (paged, exposed) = (job.create(MIB, &SegmentOptions::new().paged())?, job.expose(MIB)?);
    let paged = [job.share(&paged)?, job.share(&exposed)?];
    let at_first = allocator::count();
    let (mut buffer, mut results) = (vec![1; 5 * MIB], vec![0; 20_000]);
    let before = allocator::count();
    assert!(before > at_first, "the allocator is not counting");

    one_sided(job, &bytes, &mut buffer, &mut results)?;
    let to = bytes.at(next(job), 0);
    buffer = job.start_put(to, buffer)?.wait()?;
    buffer = job.start_get(to, buffer)?.wait()?;
    messages(job, &bytes, ping, &buffer)?;
    job.wait_until(|| replies.count() == MESSAGES as usize)?;
    completion(job, to, &buffer)?;
    scattered(job, to, &mut buffer)?;
    drafts(job, to, ignore)?;
    impatience(job, ignore)?;
    passive(job, &mut buffer)?;
    hits_and_misses(job, &paged, &mut buffer)?;
    offloaded.iter().try_for_each(|&handlers| calls(job, handlers, &buffer))?;
    for team in [&job.world(), &team] {
        collectives(job, team, &bytes, &sum, &mut buffer)?;
    }
    job.poll()?;
    job.barrier()?;
    assert_eq!(allocator::count() - before, 0, "the rank allocated");
    Ok(())
}

fn one_sided(job: &Job, bytes: &Segment<u8>, buffer: &mut [u8], results: &mut [u64]) -> Result<()> {
    let own = bytes.at(job.rank(), 5 * MIB);
    for at in [bytes.at(job.rank(), 0), bytes.at(next(job), 0)] {
        for len in [0, 8, 513, 100 * KIB] {
            job.put(at, &buffer[..len])?;
            job.get(at, &mut buffer[..len])?;
            job.copy(own, at, len)?;
            job.copy(at, own, len)?;
        }
        job.fetch_add(at.cast(), 1u64)?;
        job.compare_swap(at.cast(), 1u64, 2)?;
        job.scope(|scope| {
            for (result, into) in results.iter_mut().zip(buffer.chunks_mut(16)) {
                scope.write(at, 1)?;
                scope.get(at, into)?;
                scope.fetch(at.cast(), Op::Add(1), result)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn messages(job: &Job, bytes: &Segment<u8>, ping: RequestHandler, buffer: &[u8]) -> Result<()> {
    (0..MESSAGES).try_for_each(|number| {
        let to = if number % 5 == 0 { job.rank() } else { next(job) };
        match number % 4 {
            0 => job.request_short(to, ping, &[number]),
            1 => job.request_medium(to, ping, &[number], &buffer[..MAX_MEDIUM]),
            2 => job.request_long(bytes.at(to, 0), ping, &[number], &buffer[..100]),
            _ => job.request_long(bytes.at(to, 0), ping, &[number], &buffer[..MAX_MEDIUM + 1]),
        }
    })
}

fn completion(job: &Job, to: GlobalPtr<u8>, buffer: &[u8]) -> Result<()> {
    let (group, queue) = (job.group()?, job.queue(1)?);
    for len in [8, 5 * KIB, 100 * KIB] {
        group.put_now(to, &buffer[..len])?;
    }
    for _ in 0..1000 {
        group.split()?.update(to.cast(), Op::Max(1.5f32))?;
    }
    queue.put_notify(to, &[1], Notice { slot: 0, value: 1 })?;
    assert_eq!(queue.write(to, 1).unwrap_err().cause(), &Cause::QueueFull);
    let mut events = [Some(group.local_event()), Some(group.event()), Some(queue.event())];
    job.test_some(&mut events)?;
    job.wait_some(&mut events)?;
    job.wait_all(&mut events)?;
    job.fetch(to.cast(), Op::Multiply(3i64))?;
    group.notify(to.rank(), Notice { slot: 1, value: 1 })?;
    let mut word = [0; 8];
    job.scope(|scope| scope.get_notify(to, &mut word, Notice { slot: 2, value: 1 }))?;
    for slot in 0..3 {
        job.wait_notice(slot..slot + 1)?;
        job.reset_notice(slot)?;
    }
    group.wait()
}

fn scattered(job: &Job, at: GlobalPtr<u8>, buffer: &mut [u8]) -> Result<()> {
    // Pieces that are packed, and pieces that go direct.
    for piece in [8, 2 * KIB] {
        let step = 2 * piece as isize;
        let dims =
            [(50, step), (4, 50 * step)].map(|(count, step)| Dim { count, from: step, to: step });
        let starts = [0, 3, 7].map(|index| at + index * piece);
        let ranges = starts.map(|start| (start, piece));
        job.scope(|scope| {
            scope.put_strided(at, buffer, 0, piece, &dims)?;
            scope.put_indexed(&starts, piece, &buffer[..3 * piece])?;
            scope.put_vector(&ranges, &[&buffer[..3 * piece]])
        })?;
        job.scope(|scope| scope.get_strided(at, buffer, 0, piece, &dims))?;
        job.scope(|scope| scope.get_indexed(&starts, piece, &mut buffer[..3 * piece]))?;
        let mut into = [&mut buffer[..3 * piece]];
        job.scope(|scope| scope.get_vector(&ranges, &mut into))?;
    }
    Ok(())
}

fn drafts(job: &Job, at: GlobalPtr<u8>, handler: RequestHandler) -> Result<()> {
    for to in [job.rank(), at.rank()] {
        drop(job.prepare_medium(to, 0, MAX_MEDIUM)?);
        job.prepare_medium(to, 1, MAX_MEDIUM)?.commit(handler, &[1], 100)?;
    }
    job.prepare_long(at, 0, 100)?.commit(handler, &[], 100)
}

fn impatience(job: &Job, handler: RequestHandler) -> Result<()> {
    let brief = Duration::from_millis(3);
    let waits = [
        within(brief, || job.wait_until(|| false)),
        within(brief, || job.wait_notice(9..10).map(drop)),
    ];
    assert!(waits.iter().all(|it| it.as_ref().is_err_and(|it| *it.cause() == Cause::Timeout)));
    let send = || job.request_medium(next(job), handler, &[], &[0u8; MAX_MEDIUM]);
    // Nobody receives meanwhile, so these are sure to run out of room.
    let trays = || job.start_send(job.rank(), &[]);
    let letters = [(); 256].map(|()| immediate(trays));
    assert_eq!(letters[255].as_ref().unwrap_err().cause(), &Cause::Declined);
    letters.iter().flatten().try_for_each(|_| job.receive(&mut []).map(drop))?;
    for outcome in (0..1000).map(|_| immediate(send)) {
        assert!(outcome.is_ok() || outcome.is_err_and(|it| *it.cause() == Cause::Declined));
    }
    job.barrier()
}

fn passive(job: &Job, buffer: &mut [u8]) -> Result<()> {
    for len in [0, 100, MAX_PASSIVE] {
        let sending = job.start_send(next(job), &buffer[..len])?;
        job.receive(buffer)?;
        sending.wait()?;
    }
    Ok(())
}

fn calls(job: &Job, [echo, poke, route]: [Offloaded; 3], buffer: &[u8]) -> Result<()> {
    for to in [job.rank(), next(job)] {
        for payload in [0, 8, MAX_BYTES].map(|len| &buffer[..len]) {
            let mut reply: Reply<[u8; MAX_BYTES]> = job.call(to, echo, &[], payload)?;
            job.scope(|group| {
                group.call(to, echo, &[], payload, &mut reply)?;
                group.cast(to, poke, &[0, 0, 20, 1], payload)?;
                (0..50).try_for_each(|_| group.cast(to, route, &[1], payload))
            })?;
        }
        assert_eq!(trap(job.call::<()>(to, poke, &[1, 0], &1u8)), Some(Trap::Access));
    }
    Ok(())
}

/// Each segment is four times the budget, and the last is reached through its core on any link.
fn hits_and_misses(job: &Job, paged: &[Segment<u8>], buffer: &mut [u8]) -> Result<()> {
    let before = job.counters()?;
    for bytes in paged {
        let (at, own) = (bytes.at(next(job), 0), bytes.start());
        job.put(at, &buffer[..MIB])?;
        for offset in (0..MIB).step_by(100 * KIB) {
            job.write(at + offset, 1)?;
            job.fetch_add((at + offset).cast(), 1u64)?;
            job.get(at + offset, &mut buffer[..9 * KIB])?;
        }
        job.copy(own, at + 512 * KIB, 512 * KIB)?;
        job.invalidate(own, 64 * KIB)?;
    }
    let after = job.counters()?;
    assert!(
        after.firehose_hits > before.firehose_hits && after.firehose_moves > before.firehose_moves
    );
    Ok(())
}

/// The team has two members.
fn collectives(
    job: &Job,
    team: &Team,
    bytes: &Segment<u8>,
    sum: &Reduction<u8>,
    buffer: &mut [u8],
) -> Result<()> {
    team.run(Collective::named_barrier(1))?;
    for len in [8, 5 * KIB, 300 * KIB] {
        let (from, to) = buffer[..4 * len].split_at_mut(2 * len);
        let (block, words) = (&from[..len], (bytes.start().cast::<f64>(), len / 8));
        team.broadcast(0, &mut *to)?;
        team.run(Collective::scatter(1, &*from, &mut to[..len]))?;
        team.run(Collective::gather(0, block, &mut *to).counts(&[len, len]))?;
        team.run(Collective::all_to_all(InPlace, &mut *to))?;
        let everywhere = Target::everywhere(bytes, 0..2 * len);
        team.run(Collective::gather_all(block, everywhere).entry(Synchrony::All))?;
        team.run(Collective::reduce(0, Source::each(&[block; 3]), &mut to[..len], sum))?;
        team.run(Collective::reduce_scatter(&*from, &mut to[..len], sum))?;
        team.run(Collective::exclusive_scan(InPlace, words, Operator::Max))?;
        job.scope(|group| {
            group.collective(team, Collective::all_reduce(InPlace, words, Operator::Sum).more())?;
            group.collective(team, Collective::scan(&*from, to, sum))
        })?;
    }
    job.scope(|group| (0..1000).try_for_each(|_| group.collective(team, Collective::barrier())))
}
