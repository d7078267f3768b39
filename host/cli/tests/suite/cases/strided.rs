//! Strided transfers of random shapes, against a plain loop.

use std::fmt::Debug;

use hydrant::{Cause, Dim, Job, Plain, Result};

use super::kinds::{Random, both, delete_all, elements};
use crate::data::{KIB, assert_same, cause, load, next, previous, store};

cases![random_shapes_match_a_loop, large_shapes_match_a_loop, bad_shapes_write_nothing];

/// Elements on either side of a transfer's pieces.
const GUARD: usize = 3;

/// Each pair is for the side that is read and then the side that is written.
#[derive(Debug)]
struct Shape {
    seed: u32,
    piece: usize,
    dims: Vec<Dim>,
    origins: [usize; 2],
    lens: [usize; 2],
}

impl Shape {
    fn new(seed: u32, piece: usize, dims: Vec<Dim>) -> Self {
        let (mut origins, mut lens) = ([GUARD; 2], [2 * GUARD + piece; 2]);
        for dim in &dims {
            for (side, stride) in [dim.from, dim.to].into_iter().enumerate() {
                let reach = dim.count.saturating_sub(1) * stride.unsigned_abs();
                lens[side] += reach;
                origins[side] += if stride < 0 { reach } else { 0 };
            }
        }
        Self { seed, piece, dims, origins, lens }
    }

    /// Pieces that are written overlap only where they have the same source, so order cannot matter.
    fn random(seed: u32, element: usize) -> Self {
        let mut random = Random::new(seed);
        let bytes: usize = random.pick(&[1, 1, 2, 3, 8, 8, 24, 100, 256, 257, 1000, 4200]);
        let piece = bytes.div_ceil(element);
        let (mut dims, mut room) = (vec![Dim::default(); random.below(7)], 9000 / bytes);
        for dim in &mut dims {
            dim.count = random.pick(&[1, 2, 2, 2, 3, 3, 5, 17]).min(room);
            room /= dim.count;
        }
        let mut order = Vec::from_iter(0..dims.len());
        for side in 0..2 {
            if random.below(2) == 0 {
                random.shuffle(&mut order);
            }
            let mut span = piece;
            for &index in &order {
                let step = span + random.pick(&[0, 0, 1, 3]);
                let dim = &mut dims[index];
                *[&mut dim.from, &mut dim.to][side] = step as isize * random.pick(&[1, 1, -1]);
                span += step * (dim.count - 1);
            }
        }
        for dim in &mut dims {
            match random.below(40) {
                0..3 => dim.from = 0,
                3..5 => dim.from = -1,
                5..7 => (dim.from, dim.to) = (0, 0),
                7 => dim.count = 0,
                _ => {}
            }
        }
        Self::new(seed, piece, dims)
    }

    /// What a zeroed target becomes.
    fn by_loop<T: Plain>(&self, source: &[T]) -> Vec<T> {
        let mut target = vec![T::new_zeroed(); self.lens[1]];
        for mut number in 0..self.dims.iter().map(|dim| dim.count).product() {
            let [mut from, mut to] = self.origins.map(|origin| origin as isize);
            for dim in &self.dims {
                let step = (number % dim.count) as isize;
                (from, to) = (from + step * dim.from, to + step * dim.to);
                number /= dim.count;
            }
            let piece = &source[from as usize..][..self.piece];
            target[to as usize..][..self.piece].copy_from_slice(piece);
        }
        target
    }
}

fn random_shapes_match_a_loop(job: &Job) -> Result<()> {
    fn check<T: Plain + PartialEq + Debug>(job: &Job) -> Result<()> {
        // Jobs of each size try other shapes, and the larger ones fewer.
        let first = 1000 * job.ranks() + 100 * size_of::<T>() as u32;
        let seeds = first..first + (60 / job.ranks()).max(12);
        compare::<T>(job, &Vec::from_iter(seeds.map(|seed| Shape::random(seed, size_of::<T>()))))
    }
    check::<u8>(job)?;
    check::<[u8; 3]>(job)?;
    check::<u32>(job)?;
    check::<u64>(job)
}

/// Each is more than an engine's largest staging slot, and most have pieces that do not divide it.
fn large_shapes_match_a_loop(job: &Job) -> Result<()> {
    let dim = |count, from, to| Dim { count, from, to };
    let shapes = [
        Shape::new(0, 7, vec![dim(101, 8, -9), dim(97, -900, 1000)]),
        Shape::new(1, 255, vec![dim(3, 25_600, 255), dim(100, 256, -800)]),
        Shape::new(2, 65 * KIB, vec![dim(2, -66_600, 66_601)]),
    ];
    compare::<u8>(job, &shapes)
}

/// Every shape is put, got, and copied both ways. Each has a range of its own in every segment.
fn compare<T: Plain + PartialEq + Debug>(job: &Job, shapes: &[Shape]) -> Result<()> {
    let starts = shapes.iter().scan([0; 2], |next: &mut [usize; 2], shape| {
        Some(std::mem::replace(next, [next[0] + shape.lens[0], next[1] + shape.lens[1]]))
    });
    let placed: Vec<_> = shapes.iter().zip(starts).collect();
    let [read, written] = [0, 1].map(|side| shapes.iter().map(|it| it.lens[side]).sum::<usize>());
    let (sources, targets) = (both::<T>(job, read)?, both::<T>(job, 3 * written)?);
    let [own, before, after] =
        [job.rank(), previous(job), next(job)].map(|rank| elements::<T>(&[rank], read));
    sources.iter().for_each(|source| store(source.local(), &own));
    job.barrier()?;

    let kinds = |shape: &Shape| {
        let choice = (shape.seed + job.ranks()) as usize;
        (&sources[choice / 2 % 2], &targets[choice % 2])
    };
    let mut buffers = Vec::from_iter(shapes.iter().map(|it| vec![T::new_zeroed(); it.lens[1]]));
    job.scope(|group| {
        for (&(shape, [from, to]), buffer) in placed.iter().zip(&mut buffers) {
            let (Shape { piece, dims, origins, lens, seed }, (source, target)) =
                (shape, kinds(shape));
            let (me, peer, data) = (job.rank(), next(job), &own[from..][..lens[0]]);
            let from = |rank| source.at(rank, from + origins[0]);
            let to = |rank, way| target.at(rank, way * written + to + origins[1]);
            [
                group.put_strided(to(peer, 0), data, origins[0], *piece, dims),
                group.copy_strided(from(me), to(peer, 1), *piece, dims),
                group.copy_strided(from(peer), to(me, 2), *piece, dims),
                group.get_strided(from(peer), buffer, origins[1], *piece, dims),
            ]
            .into_iter()
            .for_each(|started| assert_eq!(started, Ok(()), "seed {seed}: {shape:?}"));
        }
        Ok(())
    })?;
    job.barrier()?;

    for (&(shape, [from, to]), buffer) in placed.iter().zip(&buffers) {
        let [pushed, pulled] = [&before, &after].map(|source| shape.by_loop(&source[from..]));
        let cells = kinds(shape).1.local();
        let way = |way: usize| load(&cells[way * written + to..][..shape.lens[1]]);
        let what = |how| format!("{how} of {}-byte elements, {shape:?}", size_of::<T>());
        assert_same(&way(0), &pushed, what("a put"));
        assert_same(&way(1), &pushed, what("a copy out"));
        assert_same(&way(2), &pulled, what("a copy in"));
        assert_same(buffer, &pulled, what("a get"));
    }
    delete_all(job, &[sources, targets].concat())
}

fn bad_shapes_write_nothing(job: &Job) -> Result<()> {
    const MAX: isize = isize::MAX;
    let dim = |count, from, to| Dim { count, from, to };
    let (segments, data) = (both::<u64>(job, 16)?, [7u64; 16]);
    let source = job.bind(data, None)?;
    let overflowing: [(usize, &[Dim]); 8] = [
        (usize::MAX, &[]),
        (1, &[dim(2, MAX, 1)]),
        (1, &[dim(2, 1, isize::MIN)]),
        (1, &[dim(usize::MAX, 0, 0)]),
        (1, &[dim(1 << 32, 0, 0), dim(1 << 32, 0, 0)]),
        (1, &[dim(5, MAX / 16 + 1, MAX / 16 + 1)]),
        (1, &[dim(2, MAX / 8, MAX / 8), dim(2, MAX / 8, MAX / 8), dim(2, 2, 2)]),
        (1, &[dim(2, 0, 0); 70]),
    ];
    // Each of these leaves the side that is read, and the same reversed leaves the other.
    let leaving = [(1, dim(9, 2, 1)), (1, dim(2, -1, 1)), (9, dim(2, 8, 0))];
    for at in segments.iter().map(|segment| segment.at(next(job), 0)) {
        let attempt = |at, origin, piece, dims: &[Dim]| {
            let mut into = data;
            let results = job.scope(|group| {
                Ok([
                    group.put_strided(at, &data, origin, piece, dims),
                    group.get_strided(at, &mut into, origin, piece, dims),
                ])
            });
            assert_eq!(into, data);
            results.unwrap().map(cause)
        };
        let copy = |to, piece, dims: &[Dim]| {
            cause(job.scope(|group| group.copy_strided(source.start(), to, piece, dims)))
        };
        let is_shape = |cause: &Cause| matches!(cause, Cause::Shape(_));
        let is_outside = |cause: &Cause| matches!(cause, Cause::OutOfBounds { .. });
        for (piece, dims) in overflowing {
            let causes = (attempt(at, 0, piece, dims), copy(at, piece, dims));
            assert!(causes.0.iter().all(is_shape) && is_shape(&causes.1), "{dims:?}: {causes:?}");
        }
        for (piece, read) in leaving {
            let written = dim(read.count, read.to, read.from);
            let ([put, get], copied) = (attempt(at, 0, piece, &[read]), copy(at, piece, &[read]));
            assert!(is_shape(&put) && is_outside(&get) && is_outside(&copied), "{read:?}");
            let [put, get] = attempt(at, 0, piece, &[written]);
            assert!(is_outside(&put) && is_shape(&get), "{written:?}");
            assert!(is_outside(&copy(at, piece, &[written])), "{written:?}");
        }
        for origin in [16, usize::MAX / 8, usize::MAX] {
            assert!(attempt(at, origin, 1, &[]).iter().all(is_shape), "origin {origin}");
        }
        for far in [at + 16, at - 1, at + usize::MAX, at + MAX as usize / 8] {
            assert!(attempt(far, 1, 1, &[dim(2, -1, -1)]).iter().all(is_outside), "{far:?}");
        }
    }
    job.barrier()?;
    segments.iter().for_each(|segment| assert_eq!(segment.to_vec(), [0; 16]));
    job.delete(&source)?;
    delete_all(job, &segments)
}
