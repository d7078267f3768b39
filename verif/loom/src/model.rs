//! Runs models, with threads that may borrow.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use loom::cell::UnsafeCell;

/// In words. Only the memory that is used counts.
const STACK: usize = 32 << 10;

thread_local! {
    /// The most threads that the model which is being explored has run together.
    static THREADS: Cell<usize> = const { Cell::new(0) };
}

/// A bound on preemptions: the `deep` one if `DEEP_MODELS` is set, as `verif/loom/run` has it.
pub fn depth(quick: usize, deep: usize) -> Option<usize> {
    Some(if std::env::var_os("DEEP_MODELS").is_some() { deep } else { quick })
}

/// Runs `model` under every schedule with up to `preemptions`, or with any number for `None`.
pub fn explore(preemptions: Option<usize>, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemptions;
    // The environment can set these, and reaching one is a silent pass.
    (builder.max_duration, builder.max_permutations) = (None, None);
    // Reaching this is a failure: it is how a thread that waits for ever shows.
    builder.max_branches = 4000;
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&runs);
    THREADS.set(0);
    builder.check(move || {
        counted.fetch_add(1, Relaxed);
        model();
    });
    let (threads, runs) = (THREADS.get(), runs.load(Relaxed));
    let bound = preemptions.map_or("any".into(), |most| most.to_string());
    println!("threads: {threads}, preemptions: {bound}, interleavings: {runs}");
    assert!(runs > 1, "the model's threads never race");
}

/// Runs each closure as a thread, the first as this one, and returns when all have ended.
pub fn together<const N: usize>(threads: [&mut dyn FnMut(); N]) {
    all_together(threads);
}

pub(crate) fn all_together<'a>(threads: impl IntoIterator<Item = &'a mut (dyn FnMut() + 'a)>) {
    let mut threads = threads.into_iter();
    let own = threads.next().expect("a model has a thread");
    let others: Vec<_> = threads
        .map(|thread| {
            // SAFETY: it is joined below, and after a panic loom runs no thread any further.
            // All of loom's threads are one of the system's, so nothing is really sent.
            let thread =
                unsafe { transmute::<&mut dyn FnMut(), &'static mut (dyn FnMut() + Send)>(thread) };
            loom::thread::Builder::new().stack_size(STACK).spawn(thread).unwrap()
        })
        .collect();
    THREADS.set(THREADS.get().max(1 + others.len()));
    own();
    others.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Tries `step` until it succeeds. loom can follow one waiting thread at a time, not two.
pub fn until(mut step: impl FnMut() -> bool) {
    while !step() {
        loom::thread::yield_now();
    }
}

/// Ordinary memory: loom fails a model in which an access races with a write.
#[derive(Default)]
pub struct Plain<T>(UnsafeCell<T>);

impl<T: Copy> Plain<T> {
    /// Reads it.
    #[track_caller]
    pub fn get(&self) -> T {
        // SAFETY: loom runs one thread at a time, and panics first if this races.
        self.0.with(|value| unsafe { *value })
    }

    /// Writes it.
    #[track_caller]
    pub fn set(&self, new: T) {
        // SAFETY: as in `get`.
        self.0.with_mut(|value| unsafe { *value = new });
    }
}

/// A case that some execution must reach, or the model would not show what it claims.
pub struct Reached(AtomicBool);

impl Reached {
    /// Not reached yet.
    pub const fn no() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Notes whether this execution has reached it. loom does not see this, so it orders nothing.
    pub fn when(&self, reached: bool) {
        self.0.fetch_or(reached, Relaxed);
    }

    /// Panics if none did.
    #[track_caller]
    pub fn confirm(&self) {
        assert!(self.0.load(Relaxed), "no execution reached the case under test");
    }
}
