//! The program that both ranks of a check's job run. Each works on the other, and checks the data.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;

use hydrant::offload::{Grants, HEADER, Offloaded};
use hydrant::{InPlace, Job, Operator, Rank, Segment};
use hydrant_boot::{Plan, Settings};
use nix::sys::signal::{SigSet, Signal};

use crate::demo::{Count, Result, same};

pub const RANKS: u32 = 2;
/// These start a rank's verdict, to tell it from anything that a library prints.
pub const PASSED: &str = "passed: ";
pub const FAILED: &str = "failed: ";
/// Symptoms that [`remedy`](super::remedy) looks for.
pub const NO_BIND: &str = "the engine may not use process_vm_readv on its ranks";
pub const NO_CLANG: &str = "clang cannot compile eBPF";

/// Enough for several frames on any link, and for a native transfer on `ofi`.
const WORDS: u64 = 16 << 10;
/// [`Count`], in C.
const COUNT_IN_C: &str = "
int count(const struct hydrant_call *call)
{
    ((hydrant_u64 *)call->segments[0].start)[call->args[0]]++;
    return 0;
}";

/// What a job tries.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Trial {
    /// One operation of each kind.
    Data,
    /// The same, which have to cross a network link.
    Frames,
    /// The same, and a handler that only the rank's core can run.
    Handler,
    Bind,
    Pin,
    Ebpf,
}

pub fn play(trial: Trial) -> ExitCode {
    // Its peer can fail of this rank's failure and end the job, before this one has given the cause.
    let _ = SigSet::from(Signal::SIGTERM).thread_block();
    crate::own_job::exit_with_the_caller();
    let outcome = join_and_play(trial).inspect_err(|error| eprintln!("{FAILED}{error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn join_and_play(trial: Trial) -> Result<()> {
    let job = Job::join()?;
    if job.ranks() != RANKS {
        return Err("`--play` is for the jobs that `hydrant doctor` starts".into());
    }
    let checked = match trial {
        Trial::Data => data(&job),
        Trial::Frames => frames(&job),
        Trial::Handler => handler(&job),
        Trial::Bind => bind(&job),
        Trial::Pin => pin(&job),
        Trial::Ebpf => ebpf(&job),
    }?;
    job.finish()?;
    println!("{PASSED}{checked}");
    Ok(())
}

fn peer(job: &Job) -> Rank {
    RANKS - 1 - job.rank()
}

/// Differs in every word from one rank to the other.
fn pattern(rank: Rank) -> Vec<u64> {
    (1..=WORDS).map(|index| index << 8 | u64::from(rank)).collect()
}

fn put_and_get(job: &Job, segment: &Segment<u64>) -> Result<()> {
    let (there, mine) = (segment.at(peer(job), 0), pattern(job.rank()));
    job.put(there, &mine)?;
    let mut back = vec![0; mine.len()];
    job.get(there, &mut back)?;
    same("a get", &back, &mine)?;
    job.barrier()?;
    same("a put", &segment.to_vec(), &pattern(peer(job)))
}

fn data(job: &Job) -> Result<String> {
    put_and_get(job, &job.attach(WORDS as usize)?)?;

    let counter = job.attach::<u64>(1)?.at(peer(job), 0);
    same("an atomic", &[job.fetch_add(counter, 5)?, job.fetch_add(counter, 1)?], &[0, 5])?;

    let (sender, inbox) = mpsc::channel();
    let keep = job.on_request(move |request| _ = sender.send(request.payload().to_vec()))?;
    let letter = |rank: Rank| format!("from rank {rank}").into_bytes();
    job.request_medium(peer(job), keep, &[], &letter(job.rank()))?;
    let mut payload = Vec::new();
    job.wait_until(|| inbox.try_recv().map(|bytes| payload = bytes).is_ok())?;
    same("a message", &payload, &letter(peer(job)))?;

    let mut total = [10 + job.rank()];
    job.world().all_reduce(InPlace, &mut total, Operator::Sum)?;
    same("an allreduce", &total, &[21])?;
    Ok("put, get, atomic, message, allreduce".to_owned())
}

fn frames(job: &Job) -> Result<String> {
    let checked = data(job)?;
    match job.counters()?.frames_received {
        0 => Err("check failed: no frame came over the link".into()),
        _ => Ok(checked),
    }
}

fn handler(job: &Job) -> Result<String> {
    let checked = data(job)?;
    count(job, |grants| job.offload::<Count>(grants))?;
    Ok(checked + ", offloaded call")
}

fn count(job: &Job, offload: impl FnOnce(&Grants) -> hydrant::Result<Offloaded>) -> Result<()> {
    let bins = job.attach::<u64>(2)?;
    let count = offload(&Grants::new().write(&bins))?;
    job.scope(|group| {
        [1, 0, 1].iter().try_for_each(|&it| group.cast(peer(job), count, &[it], &()))
    })?;
    job.barrier()?;
    same("a handler's count", &bins.to_vec(), &[1, 2])
}

fn bind(job: &Job) -> Result<String> {
    let bound = job.bind(vec![0; WORDS as usize], None).map_err(|error| match error.cause() {
        hydrant::Cause::Refused(_) => NO_BIND.to_owned(),
        _ => error.to_string(),
    })?;
    put_and_get(job, &job.share(&bound)?)?;
    Ok("an engine serves its ranks' own memory".to_owned())
}

/// The bytes that a rank may pin by default.
pub fn pin_budget() -> usize {
    let pinning = Plan::new(1, Settings::default()).expect("the defaults are valid").pinning();
    usize::from(pinning.buckets) << pinning.bucket
}

/// The job has `pin-everything`, so this locks it all at once.
fn pin(job: &Job) -> Result<String> {
    drop(job.expose::<u8>(pin_budget())?);
    Ok(format!("a rank can pin {} MiB", pin_budget() >> 20))
}

fn ebpf(job: &Job) -> Result<String> {
    let object = compile().map_err(|error| format!("{NO_CLANG}: {error}"))?;
    count(job, |grants| job.offload_object(&object, "count", grants))?;
    Ok("a handler from clang runs in the sandbox".to_owned())
}

fn compile() -> Result<Vec<u8>> {
    let mut clang = Command::new("clang");
    clang.args(["-target", "bpf", "-O2", "-c", "-x", "c", "-o", "-", "-"]);
    let mut clang = clang.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let fed = write!(clang.stdin.take().expect("it is piped"), "{HEADER}{COUNT_IN_C}");
    match clang.wait_with_output()? {
        output if output.status.success() => Ok(fed.map(|()| output.stdout)?),
        output => Err(output.status.to_string().into()),
    }
}
