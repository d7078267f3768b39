//! `hydrant-bench firmware`: a card's instructions for each operation, as QEMU counts them.
//!
//! Emulated time says nothing of a real card, so none is taken.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hydrant::offload::Grants;
use hydrant::{Job, Notice, Rank};

use crate::Result;
use crate::child::LIMIT;
use crate::programs::Programs;
use crate::rank::handlers::compile;

const CARD: Rank = 1;
const ROUNDS: usize = 15;
const COUNT: u64 = 20;
const BURST: u64 = 64;
const WORDS: usize = 1024;

/// Does one, given a number that no earlier one of its round had.
type Operation<'a> = &'a dyn Fn(Rank, u64) -> Result<()>;

pub fn run() -> Result<()> {
    let programs = Programs::find()?;
    eprintln!("Counting a card's instructions in QEMU ...");
    // Counting leaves out QEMU's fences, without which a sleeper could miss its bell.
    let mut job = programs.run("-n 2 --link udp --progress inline,firmware --wait spin");
    job.args(["--qemu", "qemu-system-riscv64 -icount shift=0"]);
    let table = programs.start(job, "firmware-rank")?.finish(10 * LIMIT)?;
    Ok(io::stdout().write_all(table.as_bytes())?)
}

fn expect<T: PartialEq>(found: T, expected: T) -> Result<()> {
    if found == expected { Ok(()) } else { Err("an operation gave wrong data".into()) }
}

pub fn serve() -> Result<()> {
    let job = Job::join()?;
    let (words, counter) = (job.attach::<u64>(WORDS)?, job.attach::<u64>(1)?);
    let data = Vec::from_iter(1..=WORDS as u64);
    let ticket = job.offload_object(&compile()?, "ticket", &Grants::new().write(&counter))?;
    let (replies, added) = (Arc::new(AtomicU64::new(0)), AtomicU64::new(0));
    let heard = replies.clone();
    let pong = job.on_reply(move |_| _ = heard.fetch_add(1, Relaxed))?;
    let ping = job.on_request(move |it| it.reply_short(pong, &[]).expect("a Short fits"))?;
    let notice = Notice { slot: 0, value: 1 };

    let operations: [(&str, u64, Operation); 9] = [
        ("put, 8 KiB", 1, &|to, _| Ok(job.put(words.at(to, 0), &data)?)),
        ("put, 8 bytes", 1, &|to, at| Ok(job.write(words.at(to, at as usize), at + 1)?)),
        ("the same, 64 at a time", BURST, &|to, _| {
            let mut each = (0..BURST as usize).map(|at| (words.at(to, at), &data[at..=at]));
            Ok(job.scope(|group| each.try_for_each(|(to, from)| group.put(to, from)))?)
        }),
        ("put and notification", 1, &|to, _| {
            Ok(job.scope(|group| group.put_notify(words.at(to, 0), &data[..1], notice))?)
        }),
        ("get, 8 bytes", 1, &|to, at| expect(job.read(words.at(to, at as usize))?, at + 1)),
        ("get, 8 KiB", 1, &|to, _| {
            expect(&job.start_get(words.at(to, 0), vec![0; WORDS])?.wait()?, &data)
        }),
        ("fetch-add", 1, &|to, _| {
            expect(job.fetch_add(counter.at(to, 0), 1)?, added.fetch_add(1, Relaxed))
        }),
        ("eBPF fetch-add", 1, &|to, _| {
            expect(job.call(to, ticket, &[0], &())?.value(), Some(added.fetch_add(1, Relaxed)))
        }),
        ("Short and its reply", 1, &|to, _| {
            let before = replies.load(Relaxed);
            job.request_short(to, ping, &[])?;
            Ok(job.wait_until(|| replies.load(Relaxed) > before)?)
        }),
    ];
    let barriers = least(&job, CARD, &|_, _| Ok(()))?;
    let mut table = format!("{:24}{:>10}{:>10}\n", "instructions", "target", "origin");
    for (name, each, operation) in operations {
        let count = |origin| -> Result<f64> {
            let spent = least(&job, origin, operation)?.saturating_sub(barriers);
            Ok(spent as f64 / (COUNT * each) as f64)
        };
        table += &format!("{name:24}{:10.0}{:10.0}\n", count(1 - CARD)?, count(CARD)?);
    }
    if let Some(card) = job.card() {
        let vitals = card.vitals();
        println!("{table}stack: {} of {} bytes", vitals.stack_used, vitals.stack_size);
    }
    Ok(job.finish()?)
}

/// On the card's rank, the instructions of the cheapest round. In others, the emulator's delays
/// have had frames sent again.
fn least(job: &Job, origin: Rank, operation: Operation) -> Result<u64> {
    let so_far = || job.card().map_or(0, |card| card.vitals().instructions);
    let round = || -> Result<u64> {
        let before = so_far();
        job.barrier()?;
        if job.rank() == origin {
            (0..COUNT).try_for_each(|number| operation(1 - origin, number))?;
        }
        job.barrier()?;
        Ok(so_far() - before)
    };
    (0..ROUNDS).try_fold(u64::MAX, |least, _| Ok(least.min(round()?)))
}
