//! Vector and indexed transfers of random lists, against a plain loop.

use std::fmt::Debug;

use hydrant::{Cause, GlobalPtr, Job, Plain, Result};

use super::kinds::{Random, both, delete_all, elements};
use crate::data::{KIB, assert_same, cause, load, next};

cases![random_lists_match_a_loop, bad_lists_write_nothing];

/// The bytes of each rank's share of every segment.
const SHARE: usize = 100 * KIB;

/// A range in the caller's share of a segment.
#[derive(Clone, Copy)]
struct Piece {
    rank: u32,
    kind: usize,
    start: usize,
    len: usize,
}

/// The seed's ranges never overlap. They are in both kinds of segment on any ranks, in any order.
fn pieces(job: &Job, seed: u32, element: usize, indexed: bool) -> Vec<Piece> {
    let mut random = Random::new(seed);
    let len = |random: &mut Random| random.pick(&[0usize, 1, 1, 8, 8, 30, 256, 257, 4200]);
    let (fixed, mut start, mut pieces) = (len(&mut random), 1, Vec::new());
    for index in 0..random.below(60) {
        let large = index == 0 && seed.is_multiple_of(4);
        let bytes = match (indexed, large) {
            (true, _) => fixed,
            (false, true) => 70 * KIB,
            (false, false) => len(&mut random),
        };
        let (rank, len) = (random.below(job.ranks() as usize) as u32, bytes.div_ceil(element));
        if start + len < SHARE / element {
            pieces.push(Piece { rank, kind: random.below(2), start, len });
            start += len + random.below(3);
        }
    }
    random.shuffle(&mut pieces);
    pieces
}

/// Cuts at other places than the ranges do, into pieces of which some are empty.
fn cut<'a, T>(mut all: &'a mut [T], random: &mut Random) -> Vec<&'a mut [T]> {
    let mut parts = Vec::new();
    while !all.is_empty() {
        let len = random.pick(&[0, 1, 5, 77, 1000, 69 * KIB]).min(all.len());
        parts.push(all.split_off_mut(..len).unwrap());
    }
    parts
}

fn random_lists_match_a_loop(job: &Job) -> Result<()> {
    compare::<u8>(job)?;
    compare::<[u16; 3]>(job)?;
    compare::<u64>(job)
}

fn compare<T: Plain + PartialEq + Debug>(job: &Job) -> Result<()> {
    let (element, share) = (size_of::<T>(), SHARE / size_of::<T>());
    let segments = both::<T>(job, share * job.ranks() as usize)?;
    let seed = |round: u32, rank: u32| 10_000 * job.ranks() + 1000 * round + rank + element as u32;
    let mut expected = [(); 2].map(|()| vec![T::new_zeroed(); segments[0].local().len()]);
    for round in 0..(12 / job.ranks()).max(2) {
        let (own, indexed) = (seed(round, job.rank()), round % 2 == 1);
        let (list, mut random) = (pieces(job, own, element, indexed), Random::new(!own));
        let base = share * job.rank() as usize;
        let starts =
            Vec::from_iter(list.iter().map(|it| segments[it.kind].at(it.rank, base + it.start)));
        let ranges = Vec::from_iter(starts.iter().zip(&list).map(|(&at, it)| (at, it.len)));
        let mut data = elements::<T>(&[own], list.iter().map(|it| it.len).sum());
        let mut back = vec![T::new_zeroed(); data.len()];
        if indexed {
            let piece = list.first().map_or(1, |it| it.len);
            job.scope(|group| group.put_indexed(&starts, piece, &data))?;
            job.scope(|group| group.get_indexed(&starts, piece, &mut back))?;
        } else {
            let from = Vec::from_iter(cut(&mut data, &mut random).into_iter().map(|it| &*it));
            job.scope(|group| group.put_vector(&ranges, &from))?;
            let mut into = cut(&mut back, &mut random);
            job.scope(|group| group.get_vector(&ranges, &mut into))?;
        }
        assert_same(&back, &data, format!("the get of seed {own}"));
        job.barrier()?;

        for rank in 0..job.ranks() {
            let (seed, base) = (seed(round, rank), share * rank as usize);
            let list = pieces(job, seed, element, indexed);
            let mut data = &elements::<T>(&[seed], list.iter().map(|it| it.len).sum())[..];
            for Piece { rank, kind, start, len } in list {
                let part = data.split_off(..len).unwrap();
                if rank == job.rank() {
                    expected[kind][base + start..][..len].copy_from_slice(part);
                }
            }
            for (segment, expected) in segments.iter().zip(&expected) {
                let found = load(&segment.local()[base..][..share]);
                assert_same(&found, &expected[base..][..share], format!("the put of seed {seed}"));
            }
        }
        job.barrier()?;
    }
    delete_all(job, &segments)
}

/// The bad range comes last, after one that would have been moved.
fn bad_lists_write_nothing(job: &Job) -> Result<()> {
    let segments = both::<u32>(job, 8)?;
    for segment in &segments {
        let at = segment.at(next(job), 0);
        let attempt = |last: GlobalPtr<u32>, count: usize| {
            let (ranges, data) = ([(at, count), (last, count)], [7; 4]);
            let (mut first, mut second) = (data, data);
            let mut into = [&mut first[..]];
            let results = job.scope(|group| {
                Ok([
                    group.put_vector(&ranges, &[&data]),
                    group.get_vector(&ranges, &mut into),
                    group.put_indexed(&[at, last], count, &data),
                    group.get_indexed(&[at, last], count, &mut second),
                ])
            });
            assert_eq!([first, second], [data; 2]);
            results.unwrap().map(cause)
        };
        let far = [(at + 7, 2), (at - 1, 2), (at + usize::MAX, 2), (at, usize::MAX), (at, 1 << 62)];
        for cause in far.into_iter().flat_map(|(last, count)| attempt(last, count)) {
            assert!(matches!(cause, Cause::OutOfBounds { .. }), "{cause}");
        }
        for cause in [0, 1, 3].into_iter().flat_map(|count| attempt(at + 4, count)) {
            assert!(matches!(cause, Cause::Shape(_)), "{cause}");
        }
        for cause in attempt(segment.at(job.ranks(), 0), 2) {
            assert!(matches!(cause, Cause::UnknownRank { .. }), "{cause}");
        }
    }
    job.barrier()?;
    segments.iter().for_each(|segment| assert_eq!(segment.to_vec(), [0; 8]));
    delete_all(job, &segments)
}
