//! Put, get and copy, at sizes around every boundary.
//!
//! Each pair of ranks has a lane of pieces, which start at all alignments and have zeroes between
//! them as guards. Whole lanes are checked by their owners with plain loads.

use std::ops::Range;

use hydrant::{GlobalPtr, Job, Rank, Result, Segment};

use crate::data::{KIB, MIB, assert_same, load, pattern, store};

cases![boundary_sizes, every_size_near_a_frame, megabytes, overlapping_copy];

/// A word, a small staging slot, the most that is copied, a packet, a large staging slot.
fn boundary_sizes(job: &Job) -> Result<()> {
    let around = [1, 8, 128, 512, 4 * KIB, 8 * KIB, 64 * KIB].map(|at| [at - 1, at, at + 1]);
    Lane::new(around.into_iter().flatten(), Manner::Blocking).exercise(job, |_, _| true)
}

/// Headers take some of a frame, so every size within their reach of a common MTU is tried.
fn every_size_near_a_frame(job: &Job) -> Result<()> {
    let small = (0..=33).chain(510..=580).chain(1400..=1440).chain([8 * KIB + 1, 64 * KIB + 1]);
    Lane::new(small, Manner::Scoped).exercise(job, |_, _| true)?;
    let largest = 64 * KIB - 110..=64 * KIB - 60;
    Lane::new(largest, Manner::Scoped).exercise(job, |origin, target| origin + target == 1)
}

/// More than an engine's staging space. Ranks 0 and 1 differ in placement where those are mixed.
fn megabytes(job: &Job) -> Result<()> {
    let lane = Lane::new([4 * MIB + 64 * KIB + 3], Manner::Blocking);
    // Beyond eight targets, only the time and the memory would grow.
    lane.exercise(job, |origin, target| (origin == 0 && target < 8) || (origin, target) == (1, 0))
}

fn overlapping_copy(job: &Job) -> Result<()> {
    let (me, mut expected) = (job.rank(), pattern(&[job.rank()], 9000));
    let bytes = job.attach::<u8>(expected.len())?;
    store(bytes.local(), &expected);
    for (from, to) in [(0, 3), (700, 1), (5, 5)] {
        job.copy(bytes.at(me, from), bytes.at(me, to), 8000)?;
        expected.copy_within(from..from + 8000, to);
        assert_same(&bytes.to_vec(), &expected, format_args!("a copy from {from} to {to}"));
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Manner {
    Blocking,
    Scoped,
}

struct Lane {
    pieces: Vec<Range<usize>>,
    len: usize,
    manner: Manner,
}

impl Lane {
    fn new(sizes: impl IntoIterator<Item = usize>, manner: Manner) -> Self {
        let (mut pieces, mut len) = (Vec::new(), 9);
        for size in sizes {
            pieces.push(len..len + size);
            len += size + 9 + pieces.len() % 8;
        }
        Self { pieces, len, manner }
    }

    /// What a lane holds once the pieces of `source` have reached it.
    fn image(&self, source: &[u8]) -> Vec<u8> {
        let mut image = vec![0; self.len];
        for piece in &self.pieces {
            image[piece.clone()].copy_from_slice(&source[piece.clone()]);
        }
        image
    }

    /// Moves every piece in all four ways, for each origin and target that `pairs` accepts.
    fn exercise(&self, job: &Job, pairs: impl Fn(Rank, Rank) -> bool) -> Result<()> {
        let (me, ranks, len) = (job.rank(), job.ranks(), self.len);
        let lanes = || job.attach::<u8>(len * ranks as usize);
        let (source, put, pushed, pulled) = (job.attach::<u8>(len)?, lanes()?, lanes()?, lanes()?);
        let content = |rank| pattern(&[rank, len as u32], len);
        let check = |lanes: &Segment<u8>, rank: Rank, expected: &[u8], what: &str| {
            let lane = load(&lanes.local()[rank as usize * len..][..len]);
            assert_same(&lane, expected, format_args!("{what} rank {rank}"));
        };
        let takes_part = (0..ranks).any(|other| pairs(me, other) || pairs(other, me));
        let own = if takes_part { content(me) } else { Vec::new() };
        store(source.local(), &own);
        job.barrier()?;

        for target in (0..ranks).filter(|&target| pairs(me, target)) {
            let (mine, theirs) = (me as usize * len, target as usize * len);
            let route = Route {
                put: put.at(target, mine),
                get: source.at(target, 0),
                copies: [
                    (source.at(me, 0), pushed.at(target, mine)),
                    (source.at(target, 0), pulled.at(me, theirs)),
                ],
            };
            let mut got = vec![0; len];
            self.transfer(job, &route, &own, &mut got)?;
            let expected = self.image(&content(target));
            assert_same(&got, &expected, format_args!("gets from rank {target}"));
            check(&pulled, target, &expected, "copies from");
        }
        job.barrier()?;

        for origin in (0..ranks).filter(|&origin| pairs(origin, me)) {
            let expected = self.image(&content(origin));
            check(&put, origin, &expected, "puts by");
            check(&pushed, origin, &expected, "copies by");
        }
        Ok(())
    }

    fn transfer(&self, job: &Job, route: &Route, own: &[u8], got: &mut [u8]) -> Result<()> {
        let pieces = self.pieces.iter().cloned();
        let mut buffers = Vec::new();
        let (mut rest, mut passed) = (got, 0);
        for piece in pieces.clone() {
            let (taken, after) = rest.split_at_mut(piece.end - passed);
            buffers.push(&mut taken[piece.start - passed..]);
            (rest, passed) = (after, piece.end);
        }
        let mut each = pieces.map(|piece| (piece.start, &own[piece])).zip(buffers);
        match self.manner {
            Manner::Blocking => each.try_for_each(|((at, data), into)| {
                job.put(route.put + at, data)?;
                job.get(route.get + at, into)?;
                let mut copies = route.copies.into_iter();
                copies.try_for_each(|(from, to)| job.copy(from + at, to + at, data.len()))
            }),
            Manner::Scoped => job.scope(|scope| {
                each.try_for_each(|((at, data), into)| {
                    scope.put(route.put + at, data)?;
                    scope.get(route.get + at, into)?;
                    let mut copies = route.copies.into_iter();
                    copies.try_for_each(|(from, to)| scope.copy(from + at, to + at, data.len()))
                })
            }),
        }
    }
}

/// Where one origin's lanes for one target start.
struct Route {
    put: GlobalPtr<u8>,
    get: GlobalPtr<u8>,
    copies: [(GlobalPtr<u8>, GlobalPtr<u8>); 2],
}
