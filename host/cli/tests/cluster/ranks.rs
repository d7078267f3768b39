//! What the ranks do. Each that ends well says where it was.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hydrant::{Job, Result};

use crate::work::{Kit, Step, every_kind};

pub fn run(program: &str) -> Result<()> {
    let job = Job::join()?;
    let place = format!(
        "{} on {} among {}",
        job.rank(),
        hydrant_boot::host_name(),
        job.neighbours(job.rank()).len()
    );
    let host = job.host_of(job.rank()).unwrap();
    let names = job.survivors()?.gather_all(hydrant_boot::host_name().as_bytes()[1])?;
    let is_here = |rank: &u32| names[*rank as usize] == names[job.rank() as usize];
    assert!(job.ranks_on(host).eq((0..job.ranks()).filter(is_here)));
    job.survivors()?.abandon();
    match (program, job.rank()) {
        ("work", _) => work_while(&job, || false)?,
        ("work_until_told", _) => work_until_told(&job)?,
        ("incast", _) => incast(&job)?,
        ("kill_the_stopped", _) => kill_the_stopped(&job)?,
        ("first_leaves", 0) => {
            println!("{place}");
            return job.leave();
        }
        ("first_leaves", _) => assert_eq!(job.survivors()?.ranks(), job.ranks() - 1),
        ("one_exits", 2) => std::process::exit(0),
        ("one_quits", 2) => {
            job.quit(Duration::ZERO);
            std::process::exit(0);
        }
        ("one_exits" | "one_quits", _) => job.wait_until(|| false)?,
        _ => panic!("there is no program {program}"),
    }
    job.finish()?;
    println!("{place}");
    Ok(())
}

/// Rank 0 decides whether to go on.
fn work_while(job: &Job, goes_on: impl Fn() -> bool) -> Result<()> {
    let (kit, team) = (&Kit::new(job)?, &job.world());
    for number in (0..).step_by(2) {
        let mut is_wanted = [u8::from(goes_on())];
        team.broadcast(0, &mut is_wanted)?;
        every_kind(Step { job, kit, team, generation: 0, number })?;
        if is_wanted == [0] {
            break;
        }
    }
    Ok(())
}

fn work_until_told(job: &Job) -> Result<()> {
    let line = std::thread::spawn(|| std::io::stdin().lines().next());
    if job.rank() == 0 {
        println!("ready");
    }
    work_while(job, || !line.is_finished())?;
    let expected = (job.rank() == 0).then_some("enough");
    assert_eq!(line.join().unwrap().map(|it| it.unwrap()).as_deref(), expected);
    Ok(())
}

/// All others put to rank 0 and send it messages, at once.
fn incast(job: &Job) -> Result<()> {
    const WORDS: usize = 1 << 16;
    const MESSAGES: u32 = 100;
    let pattern = |rank: u32| (0..WORDS as u64).map(move |index| index << 8 | u64::from(rank));
    let handled = Arc::new(AtomicU32::new(0));
    let counter = handled.clone();
    let count = job.on_request(move |request| {
        assert_eq!(request.payload(), [request.source() as u8; 3000]);
        counter.fetch_add(1, Relaxed);
    })?;
    let (rank, others) = (job.rank(), job.ranks() - 1);
    let words = job.attach::<u64>(if rank == 0 { WORDS * others as usize } else { 0 })?;
    if rank == 0 {
        job.wait_until(|| handled.load(Relaxed) == MESSAGES * others)?;
    } else {
        let data = Vec::from_iter(pattern(rank));
        job.scope(|group| {
            group.put(words.at(0, WORDS * (rank as usize - 1)), &data)?;
            (0..MESSAGES).try_for_each(|_| job.request_medium(0, count, &[], &[rank as u8; 3000]))
        })?;
    }
    job.barrier()?;
    assert!(rank != 0 || (1..=others).flat_map(pattern).eq(words.to_vec()));
    Ok(())
}

fn kill_the_stopped(job: &Job) -> Result<()> {
    let ids = job.world().gather_all(std::process::id())?;
    let victim = crate::support::Process::new(&ids[3].to_string());
    job.survivors()?.abandon();
    if job.rank() == 0 {
        victim.signal(rustix::process::Signal::STOP);
        job.kill(3)?;
    }
    job.wait_until(|| job.is_dead(3))?;
    assert!(victim.ends_within(crate::hosts::LIMIT));
    Ok(())
}
