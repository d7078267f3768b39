//! Ranks that pass two barriers. Before each, every rank writes a value that all read after it.

use std::array::from_fn;

use hydrant_core::shared::{Gate, Word};
use hydrant_loom::Bell;
use hydrant_loom::model::{Plain, depth, explore, together, until};

const BARRIERS: usize = 2;

struct Job<const RANKS: usize> {
    arrivals: [Word; RANKS],
    values: [[Plain<bool>; RANKS]; BARRIERS],
    bells: [Bell; RANKS],
}

impl<const RANKS: usize> Job<RANKS> {
    fn run(rank: impl Fn(&Self, usize)) {
        let job = Self {
            arrivals: from_fn(|_| Word::new(0)),
            values: from_fn(|_| from_fn(|_| Plain::default())),
            bells: from_fn(|_| Bell::default()),
        };
        let (job, rank) = (&job, &rank);
        let mut ranks: [_; RANKS] = from_fn(|own| move || rank(job, own));
        together(ranks.each_mut().map(|rank| rank as &mut dyn FnMut()));
    }

    fn pass_barriers(&self, own: usize, mut wait: impl FnMut(&mut Gate)) {
        let mut gate = Gate::new(&self.arrivals, own);
        for values in &self.values {
            values[own].set(true);
            gate.arrive();
            wait(&mut gate);
            assert!(values.iter().all(Plain::get), "the gate opened before all had arrived");
        }
    }

    fn spin(&self, own: usize) {
        self.pass_barriers(own, |gate| until(|| gate.is_open()));
    }

    /// Whoever sees the gate open rings all the others.
    fn sleep(&self, own: usize) {
        let mut sleep = self.bells[own].sleeper();
        let others = self.bells.iter().enumerate().filter(|&(rank, _)| rank != own);
        let mut wakers: Vec<_> = others.map(|(_, bell)| bell.waker()).collect();
        self.pass_barriers(own, |gate| {
            while !gate.is_open() {
                sleep(&mut || gate.is_open());
            }
            wakers.iter_mut().for_each(|wake| wake());
        });
    }
}

/// Writes before a barrier are visible after it, even from a rank that is a barrier ahead.
///
/// This model has no bells, whose fences would cover for an ordering that the gate lacked.
#[test]
fn writes_are_visible_after_it() {
    explore(None, || Job::<2>::run(Job::spin));
}

/// Writes before a barrier are visible after it, and neither of two ranks sleeps for ever.
#[test]
fn two_ranks_sleep_at_it() {
    explore(depth(2, 4), || Job::<2>::run(Job::sleep));
}

/// None of three ranks sleeps for ever, though one that rings may not be the last to arrive.
#[test]
fn three_ranks_sleep_at_it() {
    explore(depth(0, 1), || Job::<3>::run(Job::sleep));
}
