//! A guest and the owner of the segment that it visits. They may race for its words, so those are
//! relaxed atomics here.

use hydrant_core::shared::{Board, Lapse, Offer, Word};
use hydrant_loom::Arena;
use hydrant_loom::model::{Plain, Reached, depth, explore, together, until};
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::board::{OLD, board};

struct Visit<'a> {
    board: Board<'a>,
    state: Word,
    word: Word,
}

impl<'a> Visit<'a> {
    fn new(arena: &'a mut Arena) -> Self {
        let board = board(arena);
        board.list(0, OLD);
        Self { board, state: Word::new(Offer::OPEN), word: Word::new(1) }
    }

    fn guard<R>(&self, access: impl FnOnce(&Word) -> R) -> Result<R, Lapse> {
        Offer(&self.state).guard((self.board, 0, OLD), || access(&self.word))
    }
}

/// An owner that has withdrawn its offer sees every write that its guest was told had succeeded.
#[test]
fn a_write_fails_or_is_seen_after_a_withdrawal() {
    static OUTCOMES: [Reached; 2] = [const { Reached::no() }; 2];
    for guest_is_first in [true, false] {
        explore(None, move || {
            let (mut arena, mut outcome, mut seen) = (Arena::default(), Ok(()), 0);
            let visit = Visit::new(&mut arena);
            let mut guest = || outcome = visit.guard(|word| word.store(2, Relaxed));
            let mut owner = || {
                Offer(&visit.state).withdraw();
                seen = visit.word.load(Relaxed);
            };
            together(if guest_is_first {
                [&mut guest, &mut owner]
            } else {
                [&mut owner, &mut guest]
            });
            assert!(outcome == Err(Lapse::Withdrawn) || (outcome, seen) == (Ok(()), 2));
            OUTCOMES[usize::from(outcome.is_ok())].when(true);
        });
    }
    OUTCOMES.iter().for_each(Reached::confirm);
}

/// A read that races its segment's deletion gives the data or fails, and never gives zeroes.
#[test]
fn a_read_comes_before_a_deletion_or_fails() {
    static DISOWNED: Reached = Reached::no();
    explore(depth(3, 6), || {
        let mut arena = Arena::default();
        let visit = Visit::new(&mut arena);
        let mut delete = || {
            visit.board.unlist(0);
            // The kernel frees the pages, after all that the owner has written.
            visit.word.store(0, Release);
        };
        together([&mut delete, &mut || {
            let mut read = None;
            let outcome = visit.guard(|word| *read.insert(word.load(Relaxed)));
            assert!(matches!(outcome, Ok(1) | Err(Lapse::Deleted)), "{outcome:?}");
            DISOWNED.when(read == Some(0));
        }]);
    });
    DISOWNED.confirm();
}

/// A flag that a guest writes does not overtake what it wrote before.
#[test]
fn a_write_comes_after_earlier_ones() {
    explore(None, || {
        let (mut arena, data) = (Arena::default(), Plain::default());
        let visit = Visit::new(&mut arena);
        let mut guest = || {
            data.set(7);
            assert_eq!(visit.guard(|flag| flag.store(2, Relaxed)), Ok(()));
        };
        together([&mut guest, &mut || {
            until(|| visit.word.load(Acquire) == 2);
            assert_eq!(data.get(), 7);
        }]);
    });
}
