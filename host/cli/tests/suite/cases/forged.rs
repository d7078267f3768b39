//! A pointer to a segment that never existed, which across a network only its target can tell.

use hydrant::{Cause, GlobalPtr, Job, Op, Result};

use crate::data::{cause, next};

cases![unknown_segment_of_another_rank];

/// Where a pointer keeps its segment's id.
pub const SEGMENT_BYTE: usize = 20;

fn unknown_segment_of_another_rank(job: &Job) -> Result<()> {
    let (words, scratch) = (job.attach::<u64>(1)?, job.attach::<u8>(size_of::<GlobalPtr<u64>>())?);
    // The core takes 255 to mean a rank's board, which starts with its notifications.
    for segment in [254, 255] {
        job.write(scratch.start().cast(), words.at(next(job), 0))?;
        scratch.local()[SEGMENT_BYTE].set(segment);
        let at: GlobalPtr<u64> = job.read(scratch.start().cast())?;
        let (mut into, mut earlier) = ([2], 2);
        let causes = [
            cause(job.write(at, 1)),
            cause(job.get(at, &mut into)),
            cause(job.copy(words.start(), at, 1)),
            cause(job.copy(at, words.start(), 1)),
            cause(job.fetch_add(at, 1)),
            cause(job.start_put(at, vec![1]).and_then(|put| put.wait())),
            cause(job.start_get(at, vec![1]).and_then(|get| get.wait())),
            cause(job.scope(|scope| scope.split()?.write(at, 1))),
            cause(job.scope(|scope| scope.fetch(at, Op::Add(1), &mut earlier))),
        ];
        assert_eq!(causes, [const { Cause::UnknownSegment }; 9], "segment {segment}");
        assert_eq!((into, earlier), ([2], 2), "a refused call gave a result");
    }
    job.barrier()?;
    assert_eq!(words.to_vec(), [0]);
    Ok(())
}
