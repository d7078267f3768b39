//! An id that is used until its generations come round.

use hydrant::{Job, Result, SegmentOptions};
use libtest_mimic::Trial;

programs![a_neighbour_maps_the_new_segment];

/// Rank 0 has the first segment mapped, and next hears of the one that has the same generation.
fn a_neighbour_maps_the_new_segment(job: &Job) -> Result<()> {
    let create = || job.create::<u64>(1, &SegmentOptions::new().id(7));
    let (mut own, mut pointers) = (create()?, Vec::new());
    for value in [1, 2] {
        job.barrier()?;
        pointers.push(job.lookup::<u64>(1, 7)?);
        if job.rank() == 0 {
            job.write(pointers[pointers.len() - 1], value)?;
        }
        job.barrier()?;
        if job.rank() == 1 {
            assert_eq!(own.local()[0].get(), value);
            for _ in 0..if value == 1 { 32_767 } else { 0 } {
                job.delete(&own)?;
                own = create()?;
            }
        }
    }
    assert_eq!(pointers[0], pointers[1], "the generations have not come round");
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    super::passing("a_neighbour_maps_the_new_segment", 2, &["--link shm"])
}
