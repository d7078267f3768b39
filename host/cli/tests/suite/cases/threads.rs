//! Several threads of each rank call in at once.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use hydrant::{Job, Notice, Op, Result};

use crate::data::{KIB, assert_same, next, pattern};

cases![eight_threads_do_everything, threads_share_a_group];

const THREADS: u32 = 8;

fn on_each_thread(work: impl Fn(u32) -> Result<()> + Sync) {
    let work = &work;
    thread::scope(|threads| {
        // A thread's failure has to end the rank, or the others would wait for it.
        let run = move |index| {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                work(index).unwrap();
            }));
            outcome.unwrap_or_else(|_| std::process::exit(101));
        };
        (1..THREADS).for_each(|index| drop(threads.spawn(move || run(index))));
        // The thread that joined has a way in of its own.
        run(0);
    });
}

fn eight_threads_do_everything(job: &Job) -> Result<()> {
    const LANE: usize = 12 * KIB;
    const SLOTS: u32 = 920_000;
    let (me, to, rounds) = (job.rank(), next(job), (24 / job.ranks()).max(4));
    let (bytes, words) = (job.attach::<u8>(THREADS as usize * LANE)?, job.attach::<u32>(9)?);
    let answers: Arc<[AtomicU32; THREADS as usize]> = Arc::default();
    let heard = answers.clone();
    let pong = job.on_reply(move |reply| {
        let &[_, thread, round] = reply.args() else { panic!("{reply:?}") };
        assert_same(reply.payload(), &pattern(reply.args(), 300), "an echo");
        assert_eq!(heard[thread as usize].fetch_add(1, Relaxed), round);
    })?;
    let ping = job.on_request(move |request| {
        let (args, payload) = (request.args(), request.payload());
        request.reply_medium(pong, args, payload).unwrap();
    })?;
    on_each_thread(|thread| {
        let (lane, slot) = (bytes.at(to, thread as usize * LANE), SLOTS + thread);
        for round in 0..rounds {
            let (key, len) = ([me, thread, round], [8, 700, LANE][(thread + round) as usize % 3]);
            let (data, mut got) = (pattern(&key, len), vec![0; len]);
            if round % 2 == 0 {
                job.request_medium(to, ping, &key, &pattern(&key, 300))?;
            } else {
                let mut draft = job.prepare_medium(to, 3, 300)?;
                draft.payload().copy_from_slice(&pattern(&key, 300));
                draft.commit(ping, &key, 300)?;
            }
            job.scope(|scope| {
                scope.put(lane, &data)?;
                scope.update(words.at(to, 8), Op::Add(1))
            })?;
            job.scope(|scope| {
                scope.get_notify(lane, &mut got, Notice { slot, value: round + 1 })?;
                job.wait_notice(slot..slot + 1)
            })?;
            assert_same(&got, &data, format_args!("thread {thread}"));
            assert_eq!(job.reset_notice(slot)?, round + 1);
            assert_eq!(job.fetch_add(words.at(to, thread as usize), 1)?, round);
            job.wait_until(|| answers[thread as usize].load(Relaxed) > round)?;
        }
        Ok(())
    });
    job.barrier()?;
    assert_eq!(words.local()[8].get(), THREADS * rounds);
    Ok(())
}

fn threads_share_a_group(job: &Job) -> Result<()> {
    const EACH: usize = 300;
    let (words, group) = (job.attach::<u32>(THREADS as usize)?, job.group()?);
    on_each_thread(|thread| {
        let at = words.at(next(job), thread as usize);
        (0..EACH).try_for_each(|_| group.update(at, Op::Add(1)))?;
        if thread % 2 == 0 { group.wait() } else { group.event().wait() }?;
        assert_eq!(job.read(at)?, EACH as u32);
        Ok(())
    });
    Ok(())
}
