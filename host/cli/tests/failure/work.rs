//! Every kind of operation, as a step that checks its own data and can be repeated for ever.

#[path = "triple.rs"]
mod triple;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hydrant::offload::{Call, Grants, Handler, Offloaded, Trap};
use hydrant::{
    Cause, Collective, Dim, GlobalPtr, InPlace, Job, Notice, Op, Operator, Rank, RequestHandler,
    Result, Segment, SegmentOptions, Team, within,
};

pub use self::triple::Triple;

/// The words of each segment that are one rank's to write.
const SPAN: usize = 1 << 15;
const BRIEF: Duration = Duration::from_millis(1);

pub type Work = fn(&Step) -> Result<()>;

pub const ALL: &[(&str, Work)] = &[
    ("small", |step| round_trip(step, &step.kit.plain, 3)),
    ("large", |step| round_trip(step, &step.kit.plain, SPAN)),
    ("bound", |step| round_trip(step, &step.kit.bound, 3000)),
    ("paged", |step| round_trip(step, &step.kit.paged, 5000)),
    ("strided", strided),
    ("atomics", atomics),
    ("notices", notices),
    ("messages", messages),
    ("passive", passive),
    ("calls", calls),
    ("lookup", lookup),
    ("barrier", barrier),
    ("reduce", |step| reduce(step, 2)),
    ("large_reduce", |step| reduce(step, 40_000)),
    ("broadcast", broadcast),
    ("all_to_all", all_to_all),
    ("split", split),
    ("team", team),
    ("attach", attach),
    // Where a rank is to die, each step of this is followed by a call of that name.
    ("survivors", |step| step.team.barrier()),
];

/// Two steps of each kind, the second with the next number.
pub fn every_kind(first: Step) -> Result<()> {
    ALL.iter().try_for_each(|(_, work)| {
        work(&first)?;
        work(&Step { number: first.number + 1, ..first })?;
        first.team.barrier()
    })
}

/// What the steps need, made while everybody lives.
pub struct Kit {
    plain: Segment<u64>,
    bound: Segment<u64>,
    paged: Segment<u64>,
    counters: Segment<u64>,
    triple: Offloaded,
    echo: RequestHandler,
    /// By the parity of the team's generation, since replies can outlive a step that failed.
    echoes: Arc<[AtomicU64; 2]>,
}

pub struct Step<'a> {
    pub job: &'a Job,
    pub kit: &'a Kit,
    pub team: &'a Team<'a>,
    /// How many teams came before this one, and how many steps on it before this.
    pub generation: u32,
    pub number: u32,
}

impl Kit {
    pub fn new(job: &Job) -> Result<Self> {
        let len = SPAN * job.ranks() as usize;
        let echoes = Arc::new([const { AtomicU64::new(0) }; 2]);
        let heard = echoes.clone();
        let count = job.on_reply(move |reply| {
            let &[stamp, is_last] = reply.args() else { panic!("a reply has lost its arguments") };
            assert_eq!(reply.payload_as::<u64>().unwrap(), pattern(stamp.into(), 200));
            heard[is_last as usize].fetch_add(1, Relaxed);
        })?;
        let echo = job.on_request(move |request| {
            let (args, payload) = (request.args(), request.payload_as::<u64>().unwrap());
            request.reply_medium(count, args, payload).unwrap();
        })?;
        Ok(Self {
            plain: job.attach(len)?,
            bound: job.share(&job.bind(vec![0u64; len], None)?)?,
            paged: job.share(&job.create::<u64>(len, &SegmentOptions::new().paged())?)?,
            counters: job.attach(job.ranks() as usize)?,
            triple: job.offload::<Triple>(&Grants::new())?,
            echo,
            echoes,
        })
    }
}

impl Step<'_> {
    /// The member so far ahead, as a rank of the job.
    fn ahead(&self, distance: u32) -> Rank {
        self.team.to_job((self.team.rank() + distance) % self.team.ranks()).unwrap()
    }

    fn peer(&self) -> Rank {
        self.ahead(self.number + 1)
    }

    fn is_whole(&self) -> bool {
        self.generation == 0
    }

    fn stamp(&self, rank: Rank) -> u64 {
        u64::from(self.generation) << 40 | u64::from(self.number) << 8 | u64::from(rank)
    }

    fn own_part(&self, segment: &Segment<u64>, rank: Rank) -> GlobalPtr<u64> {
        segment.at(rank, SPAN * self.job.rank() as usize)
    }
}

fn pattern(stamp: u64, len: usize) -> Vec<u64> {
    (0..len as u64).map(|index| stamp.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ index).collect()
}

fn round_trip(step: &Step, segment: &Segment<u64>, len: usize) -> Result<()> {
    let (data, mut back) = (pattern(step.stamp(0), len), vec![0; len]);
    step.job.scope(|group| {
        let mut peers = (0..step.team.ranks()).map(|distance| step.ahead(distance));
        peers.try_for_each(|peer| group.put(step.own_part(segment, peer), &data))
    })?;
    step.job.get(step.own_part(segment, step.peer()), &mut back)?;
    assert!(back == data, "a get has brought back other data than was put");
    Ok(())
}

fn strided(step: &Step) -> Result<()> {
    let (data, mut back) = (pattern(step.stamp(0), 3000), vec![0; 3000]);
    let place = step.own_part(&step.kit.plain, step.peer());
    let dim = |from, to| [Dim { count: 1000, from, to }];
    step.job.scope(|group| group.put_strided(place, &data, 0, 3, &dim(3, 7)))?;
    step.job.scope(|group| group.get_strided(place, &mut back, 0, 3, &dim(7, 3)))?;
    assert!(back == data, "a strided get has brought back other data than was put");
    Ok(())
}

fn atomics(step: &Step) -> Result<()> {
    let (job, word) = (step.job, step.kit.counters.at(step.peer(), step.job.rank() as usize));
    let before = job.fetch_add(word, 1)?;
    job.scope(|group| (0..50).try_for_each(|_| group.update(word, Op::Add(2))))?;
    assert_eq!(job.fetch(word, Op::Get)?, before + 101);
    Ok(())
}

/// A ring, in which no member gets as many steps ahead of the next as there are places.
fn notices(step: &Step) -> Result<()> {
    let (job, place) = (step.job, step.number % 16);
    let (slot, offset) = (step.generation * 16 + place, SPAN / 2 + place as usize * 500);
    let data = pattern(step.stamp(job.rank()), 500);
    let to = step.own_part(&step.kit.plain, step.ahead(1)) + offset;
    job.scope(|group| group.put_notify(to, &data, Notice { slot, value: 1 }))?;
    step.team.wait_notice(slot..slot + 1)?;
    job.reset_notice(slot)?;
    let (source, mut got) = (step.ahead(step.team.ranks() - 1), [0; 500]);
    job.get(step.kit.plain.start() + (SPAN * source as usize + offset), &mut got)?;
    assert!(got[..] == pattern(step.stamp(source), 500), "a notification came before its data");
    Ok(())
}

fn messages(step: &Step) -> Result<()> {
    let (args, data) = ([step.number, step.generation % 2], pattern(step.number.into(), 200));
    let echoes = &step.kit.echoes[args[1] as usize];
    let wanted = echoes.load(Relaxed) + 40;
    for distance in 0..40 {
        step.job.request_medium(step.ahead(distance), step.kit.echo, &args, &data)?;
    }
    step.team.wait_until(|| echoes.load(Relaxed) >= wanted)
}

/// Nothing says who is to send, so neither end waits long.
fn passive(step: &Step) -> Result<()> {
    let briefly = |call: &mut dyn FnMut() -> Result<()>| match within(BRIEF, call) {
        Err(error) if matches!(error.cause(), Cause::Timeout | Cause::Declined) => Ok(()),
        outcome => outcome,
    };
    let (job, mut into) = (step.job, [0; 3000]);
    let text = |rank: Rank, first: u8| (0..3000).map(move |it: u32| first ^ (it * rank) as u8);
    let bytes = Vec::from_iter(text(job.rank(), step.number as u8));
    briefly(&mut || job.start_send(step.ahead(1), &bytes).map(drop))?;
    briefly(&mut || {
        let received = job.receive(&mut into)?;
        assert!(received.len == 3000 && text(received.source, into[0]).eq(into));
        Ok(())
    })
}

fn calls(step: &Step) -> Result<()> {
    let reply = step.job.call::<u64>(step.peer(), step.kit.triple, &[step.number], &())?;
    assert_eq!(reply.value(), Some(3 * u64::from(step.number)));
    Ok(())
}

fn lookup(step: &Step) -> Result<()> {
    let found = step.job.lookup::<u64>(step.peer(), step.kit.paged.id())?;
    assert_eq!(found, step.kit.paged.at(step.peer(), 0));
    Ok(())
}

fn barrier(step: &Step) -> Result<()> {
    if step.is_whole() { step.job.barrier() } else { step.team.barrier() }
}

fn sum_on(team: &Team, step: &Step, len: usize) -> Result<()> {
    let mut total = pattern(step.stamp(team.rank()), len);
    team.all_reduce(InPlace, &mut total, Operator::Xor)?;
    for member in 0..team.ranks() {
        total.iter_mut().zip(pattern(step.stamp(member), len)).for_each(|(sum, it)| *sum ^= it);
    }
    assert!(total.iter().all(|&word| word == 0), "a reduction has given a wrong result");
    Ok(())
}

fn reduce(step: &Step, len: usize) -> Result<()> {
    sum_on(step.team, step, len)
}

fn broadcast(step: &Step) -> Result<()> {
    let root = step.number % step.team.ranks();
    let mut buffer = pattern(step.stamp(step.team.rank()), 20_000);
    step.team.broadcast(root, &mut buffer)?;
    assert!(buffer == pattern(step.stamp(root), 20_000), "a broadcast has given wrong data");
    Ok(())
}

fn all_to_all(step: &Step) -> Result<()> {
    let (own, members) = (step.team.rank(), 0..step.team.ranks());
    let block = |from, to| pattern(step.stamp(8 * from + to), 700);
    let source = Vec::from_iter(members.clone().flat_map(|to| block(own, to)));
    let mut target = vec![0; source.len()];
    step.team.run(Collective::all_to_all(&source, &mut target))?;
    assert!(members.flat_map(|from| block(from, own)).eq(target), "an exchange has gone wrong");
    Ok(())
}

fn split(step: &Step) -> Result<()> {
    let half = step.team.split(Some(step.team.rank() % 2), 0)?.unwrap();
    sum_on(&half, step, 10)?;
    half.destroy()
}

fn team(step: &Step) -> Result<()> {
    let ranks = Vec::from_iter((0..step.team.ranks()).rev().filter_map(|it| step.team.to_job(it)));
    let reversed = step.job.team(&ranks)?;
    sum_on(&reversed, step, 10)?;
    reversed.destroy()
}

fn attach(step: &Step) -> Result<()> {
    let segment = match step.is_whole() {
        true => step.job.attach::<u64>(100)?,
        false => step.job.create(100, &SegmentOptions::new())?,
    };
    barrier(step).and(step.job.delete(&segment))
}
