//! A job can use all of each limit, and is told when it asks for more.

use std::path::Path;
use std::{env, fs};

use hydrant::{Cause, Job, MAX_HANDLERS, MAX_OPEN, MAX_SEGMENTS, Result};
use libtest_mimic::{Failed, Trial};

use super::passing;
use crate::data::{Checklist, MIB, cause, next};
use crate::launch::{HYDRANT, Launch};
use crate::support;

programs![most_segments_and_handlers, most_open_transfers, cgroup_limit];

const CGROUP_BYTES: usize = 64 * MIB;

pub fn trials() -> Vec<Trial> {
    let networks = ["--link udp --progress inline,engine", "--link dpdk --progress inline,engine"];
    let mut trials = passing("most_segments_and_handlers", 2, &["--link shm", networks[0]]);
    trials.extend(passing("most_open_transfers", 2, &networks));

    trials.push(Launch::new(2, "--link shm").trial("cgroup_limit", in_a_pretend_cgroup));
    trials
}

fn most_segments_and_handlers(job: &Job) -> Result<()> {
    let segments = (0..MAX_SEGMENTS).map(|_| job.attach::<u64>(1)).collect::<Result<Vec<_>>>()?;
    assert!(matches!(cause(job.attach::<u64>(1)), Cause::Limit { most: MAX_SEGMENTS, .. }));
    for (value, segment) in (0..).zip(&segments) {
        job.write(segment.at(next(job), 0), value)?;
    }
    job.barrier()?;
    assert!(segments.iter().map(|it| it.local()[0].get()).eq(0..MAX_SEGMENTS as u64));

    let replies = Checklist::new(job, MAX_HANDLERS);
    for number in 0..MAX_HANDLERS as u32 {
        let list = replies.clone();
        let pong = job.on_reply(move |reply| list.tick(reply.source(), number))?;
        let ping = job.on_request(move |request| request.reply_short(pong, &[]).unwrap())?;
        job.request_short(next(job), ping, &[])?;
    }
    assert!(matches!(cause(job.on_request(|_| {})), Cause::Limit { most: MAX_HANDLERS, .. }));
    assert!(matches!(cause(job.on_reply(|_| {})), Cause::Limit { most: MAX_HANDLERS, .. }));
    job.wait_until(|| replies.count() == MAX_HANDLERS)?;
    Ok(())
}

fn most_open_transfers(job: &Job) -> Result<()> {
    let (words, to) = (job.attach::<u32>(MAX_OPEN + 1)?, next(job));
    let put = |index: usize| job.start_put(words.at(to, index), vec![index as u32 + 1]);
    let puts = (0..MAX_OPEN).map(put).collect::<Result<Vec<_>>>()?;
    // Blocking calls have a reserve beyond them, which is all that more groups can take.
    assert_eq!(job.read(words.at(to, MAX_OPEN))?, 0);
    let reserve: Vec<_> = (0..MAX_OPEN).map_while(|_| job.group().ok()).collect();
    assert!(matches!(cause(put(MAX_OPEN)), Cause::Limit { most: MAX_OPEN, .. }));
    assert!(matches!(cause(job.scope(|_| Ok(()))), Cause::Limit { most: MAX_OPEN, .. }));
    drop(reserve);
    puts.into_iter().try_for_each(|put| put.wait().map(drop))?;
    job.barrier()?;

    let get = |index| job.start_get(words.at(to, index), vec![0]);
    for (value, get) in (1..).zip((0..MAX_OPEN).map(get).collect::<Result<Vec<_>>>()?) {
        assert_eq!(get.wait()?, [value]);
    }
    assert_eq!(words.local()[MAX_OPEN].get(), 0);
    Ok(())
}

/// In a mount namespace of the job's own, each rank's `/proc` files name a folder as its cgroup.
fn in_a_pretend_cgroup(launch: Launch) -> Result<(), Failed> {
    // Mounted at `.`, since this table would have to escape any spaces in the folder's path.
    const MOUNT: &str = "1 1 0:1 / . rw - cgroup2 cgroup2 rw\n";
    const WRAPPER: &str = "mount -c --bind cgroup /proc/$$/cgroup && \
        mount -c --bind mountinfo /proc/$$/mountinfo && exec \"$0\" rank cgroup_limit";
    let name = format!("cgroup-{}", std::process::id());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(folder.join("job"))?;
    fs::write(folder.join("job/memory.max"), CGROUP_BYTES.to_string())?;
    fs::write(folder.join("cgroup"), "0::/job\n")?;
    fs::write(folder.join("mountinfo"), MOUNT)?;

    let mut command = support::command("unshare");
    command.current_dir(&folder).args(["-Urm", HYDRANT]).args(launch.arguments());
    command.args(["sh", "-c", WRAPPER]).arg(env::current_exe()?);
    let verdict = launch.check(command);
    fs::remove_dir_all(&folder)?;
    verdict
}

/// The limit is on the sum, over both ranks and all their segments.
fn cgroup_limit(job: &Job) -> Result<()> {
    let over = |by: usize| Cause::OutOfMemory {
        wanted: (CGROUP_BYTES + by) as u128,
        limit: CGROUP_BYTES as u64,
        limiter: "the cgroup",
    };
    assert_eq!(cause(job.attach::<u8>(CGROUP_BYTES / 2 + 1)), over(2));
    let bytes = job.attach::<u8>(CGROUP_BYTES / 2)?;
    assert_eq!(cause(job.attach::<u8>(3)), over(6));
    job.write(bytes.at(next(job), CGROUP_BYTES / 2 - 1), 7)?;
    job.barrier()?;
    assert_eq!(bytes.local()[CGROUP_BYTES / 2 - 1].get(), 7);
    Ok(())
}
