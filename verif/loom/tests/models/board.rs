//! A rank's list of segments and its notifications, as its neighbours use them.

use hydrant_core::shared::{Backing, Board, Listing};
use hydrant_loom::model::{Plain, Reached, depth, explore, together, until};
use hydrant_loom::{Arena, Bell};

/// They differ in every word that a listing uses.
pub const OLD: Listing = listing(1);
const NEW: Listing = listing(2);

const fn listing(generation: u16) -> Listing {
    let wide = generation as u64 * 0x1_0000_0001;
    let backing = Backing::File { descriptor: generation as u32, offset: wide, len: wide };
    Listing { generation, backing }
}

pub fn board(arena: &mut Arena) -> Board<'_> {
    Board::new(arena.region(Board::bytes(4)))
}

/// A reader gets the old listing, the new one or none, and with the new one what was put in it.
#[test]
fn a_listing_is_never_torn() {
    static FOUND: [Reached; 3] = [const { Reached::no() }; 3];
    explore(depth(2, 3), || {
        let (mut arena, contents) = (Arena::default(), Plain::default());
        let board = board(&mut arena);
        board.list(0, OLD);
        let mut replace = || {
            board.unlist(0);
            contents.set(7);
            board.list(0, NEW);
        };
        together([&mut replace, &mut || {
            let found = board.find(0);
            let case = [Some(OLD), None, Some(NEW)].iter().position(|&case| case == found);
            FOUND[case.unwrap_or_else(|| panic!("a torn listing: {found:?}"))].when(true);
            if found == Some(NEW) {
                assert_eq!(contents.get(), 7);
            }
        }]);
    });
    FOUND.iter().for_each(Reached::confirm);
}

fn data_is_visible_after(is_set: fn(Board) -> bool) {
    explore(None, move || {
        let (mut arena, data) = (Arena::default(), Plain::default());
        let board = board(&mut arena);
        let mut wait = || {
            until(|| is_set(board));
            assert_eq!(data.get(), 7);
        };
        together([&mut wait, &mut || {
            data.set(7);
            board.notify(1, 5);
        }]);
    });
}

/// Whoever finds a notification set sees what was written before it.
#[test]
fn data_is_visible_after_first_set() {
    data_is_visible_after(|board| board.first_set(0..2) == Some((1, 5)));
}

/// Whoever resets a notification sees what was written before it.
#[test]
fn data_is_visible_after_reset() {
    data_is_visible_after(|board| board.reset(1) == 5);
}

/// Each value goes to one resetter or stays, and none is cleared unseen.
#[test]
fn two_resetters_get_a_value_once() {
    explore(None, || {
        let mut arena = Arena::default();
        let (board, mut first, mut second) = (board(&mut arena), 0, 0);
        together([&mut || first = board.reset(0), &mut || second = board.reset(0), &mut || {
            board.notify(0, 5)
        }]);
        let mut values = [first, second, board.reset(0)];
        values.sort_unstable();
        assert_eq!(values, [0, 0, 5]);
    });
}

/// A waiter that sleeps is woken for each notification, in whichever slot.
#[test]
fn no_wake_up_is_lost() {
    static SLEPT_TWICE: Reached = Reached::no();
    explore(Some(4), || {
        let (mut arena, bell) = (Arena::default(), Bell::default());
        let (board, mut sleep, mut wake) = (board(&mut arena), bell.sleeper(), bell.waker());
        let mut wait = || {
            let (mut sum, mut sleeps) = (0, 0);
            while sum < 1 + 2 {
                match board.first_set(0..2) {
                    Some((slot, _)) => sum += board.reset(slot),
                    None => sleeps += u32::from(sleep(&mut || board.first_set(0..2).is_some())),
                }
            }
            assert_eq!(sum, 1 + 2);
            SLEPT_TWICE.when(sleeps == 2);
        };
        together([&mut wait, &mut || {
            for (slot, value) in [(1, 1), (0, 2)] {
                board.notify(slot, value);
                wake();
            }
        }]);
    });
    SLEPT_TWICE.confirm();
}
