//! Every call that takes an address refuses a bad one with its cause, and changes nothing.

use hydrant::{Cause, GlobalPtr, Job, Op, RequestHandler, Result, Segment};

use super::forged::SEGMENT_BYTE;
use crate::data::{cause, next, store};

cases![
    outside_the_segment,
    overflowing_arithmetic,
    unknown_rank,
    unknown_segment,
    misaligned_atomic,
    third_party_copy,
];

const WORDS: usize = 2000;
const FILLING: u64 = 0x5555_5555_5555_5555;

/// A segment that has to stay as it is, and a handler that must never run.
struct Victim<'a> {
    job: &'a Job,
    words: Segment<u64>,
    handler: RequestHandler,
}

impl<'a> Victim<'a> {
    fn new(job: &'a Job) -> Result<Self> {
        let words = job.attach(WORDS)?;
        store(words.local(), &[FILLING; WORDS]);
        let handler = job.on_request(|request| panic!("{request:?} should have been refused"))?;
        Ok(Self { job, words, handler })
    }

    /// This rank's own part, and one that may be across the link.
    fn starts(&self) -> [GlobalPtr<u64>; 2] {
        [self.job.rank(), next(self.job)].map(|rank| self.words.at(rank, 0))
    }

    /// The cause with which every kind of call refuses `len` words at `at`.
    #[track_caller]
    fn refusal(&self, at: GlobalPtr<u64>, len: usize) -> Cause {
        let (job, own) = (self.job, self.starts()[0]);
        let (data, mut into) = (vec![1; len], vec![2; len]);
        let mut causes = vec![
            cause(job.put(at, &data)),
            cause(job.get(at, &mut into)),
            cause(job.copy(own, at, len)),
            cause(job.copy(at, own, len)),
            cause(job.start_put(at, data.clone())),
            cause(job.start_get(at, data.clone())),
            cause(job.scope(|scope| scope.put(at, &data))),
            cause(job.scope(|scope| scope.get(at, &mut into))),
            cause(job.scope(|scope| scope.copy(own, at, len))),
            cause(job.request_long(at, self.handler, &[], &data)),
        ];
        if len == 1 {
            causes.extend([cause(job.write(at, 1)), cause(job.read(at)), self.atomic_refusal(at)]);
        }
        assert!(into.iter().all(|&word| word == 2), "a refused get wrote to its buffer");
        the_one(causes)
    }

    #[track_caller]
    fn atomic_refusal(&self, at: GlobalPtr<u64>) -> Cause {
        let (job, mut earlier) = (self.job, 2);
        let causes = vec![
            cause(job.fetch_add(at, 1)),
            cause(job.compare_swap(at, FILLING, 1)),
            cause(job.scope(|scope| scope.fetch(at, Op::Add(1), &mut earlier))),
            cause(job.scope(|scope| {
                scope.fetch(at, Op::CompareSwap { expected: FILLING, new: 1 }, &mut earlier)
            })),
        ];
        assert_eq!(earlier, 2, "a refused atomic gave a result");
        the_one(causes)
    }

    fn check_unharmed(self) -> Result<()> {
        assert_eq!(self.job.read(self.starts()[1] + (WORDS - 1))?, FILLING);
        self.job.barrier()?;
        assert!(self.words.to_vec() == [FILLING; WORDS], "a refused call wrote to the segment");
        Ok(())
    }
}

#[track_caller]
fn the_one(mut causes: Vec<Cause>) -> Cause {
    causes.dedup();
    assert_eq!(causes.len(), 1, "calls disagree: {causes:?}");
    causes.remove(0)
}

fn outside_the_segment(job: &Job) -> Result<()> {
    let (victim, end) = (Victim::new(job)?, WORDS as isize);
    for start in victim.starts() {
        for (index, words) in [(end, 1), (end - 1, 2), (1, WORDS), (end + 1, 0), (-1, 1), (-1, 2)] {
            let found = victim.refusal(start.offset(index), words);
            let Cause::OutOfBounds { rank, offset, len, size, .. } = found else {
                panic!("{words} words at {index}: {found:?}")
            };
            let expected = (start.rank(), 8 * index as i64, 8 * words as u64, 8 * WORDS as u64);
            assert_eq!((rank, offset, len, size), expected);
        }
    }
    victim.check_unharmed()
}

/// Each of these would name the segment's start if sums wrapped or were cut short.
fn overflowing_arithmetic(job: &Job) -> Result<()> {
    let victim = Victim::new(job)?;
    for start in victim.starts() {
        let bytes = start.cast::<u8>();
        let wrapped = [
            victim.words.at(start.rank(), 1 << 61),
            start + 1 + usize::MAX,
            start - (1 << 61),
            start.offset(isize::MIN),
            start + (1 << 60) + (1 << 60),
            start + (1 << 60) + (1 << 59) + (1 << 59),
            (bytes + usize::MAX - isize::MAX as usize).cast(),
            (bytes - usize::MAX + isize::MAX as usize).cast(),
        ];
        for at in wrapped {
            assert!(matches!(victim.refusal(at, 1), Cause::OutOfBounds { .. }), "{at:?}");
        }
        for count in [1 << 61, usize::MAX] {
            let found = cause(job.copy(victim.starts()[0], start, count));
            assert!(matches!(found, Cause::OutOfBounds { .. }), "{found:?}");
        }
    }
    victim.check_unharmed()
}

fn unknown_rank(job: &Job) -> Result<()> {
    let (victim, ranks) = (Victim::new(job)?, job.ranks());
    for rank in [ranks, 1 << 16, u32::MAX] {
        let expected = Cause::UnknownRank { rank, ranks };
        for len in [0, 1, WORDS] {
            assert_eq!(victim.refusal(victim.words.at(rank, 0), len), expected);
        }
        assert_eq!(cause(job.request_short(rank, victim.handler, &[])), expected);
        assert_eq!(cause(job.request_medium(rank, victim.handler, &[], &[1u8])), expected);
    }
    victim.check_unharmed()
}

/// Any bytes are a pointer, so one that was read from the wrong place can name any segment.
fn unknown_segment(job: &Job) -> Result<()> {
    let victim = Victim::new(job)?;
    let scratch = job.attach::<u8>(size_of::<GlobalPtr<u64>>())?;
    let slot = scratch.at(job.rank(), 0).cast();
    let [own, other] = victim.starts();
    // The core takes 255 to mean a rank's board. Only a target knows its ids, and none has all zeroes.
    for (start, key) in [(own, &[254][..]), (own, &[255]), (own, &[0; 4]), (other, &[0; 4])] {
        job.write(slot, start)?;
        store(&scratch.local()[SEGMENT_BYTE..], key);
        assert_eq!(victim.refusal(job.read(slot)?, 1), Cause::UnknownSegment);
    }
    victim.check_unharmed()
}

fn misaligned_atomic(job: &Job) -> Result<()> {
    let victim = Victim::new(job)?;
    for start in victim.starts() {
        for offset in [1, 4, 15] {
            let at = start.cast::<u8>().offset(offset).cast();
            assert_eq!(victim.atomic_refusal(at), Cause::Misaligned);
        }
    }
    victim.check_unharmed()
}

fn third_party_copy(job: &Job) -> Result<()> {
    let victim = Victim::new(job)?;
    let zeroes = job.attach::<u64>(1)?;
    let others = || (0..job.ranks()).filter(|&rank| rank != job.rank());
    for (from, to) in others().flat_map(|from| others().map(move |to| (from, to))) {
        let (source, target) = (zeroes.at(from, 0), victim.words.at(to, 0));
        let expected = Cause::ThirdParty { from, to };
        assert_eq!(cause(job.copy(source, target, 1)), expected);
        assert_eq!(cause(job.scope(|scope| scope.copy(source, target, 1))), expected);
    }
    victim.check_unharmed()
}
