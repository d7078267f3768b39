//! Atomics on a mapped word, as a neighbour, an engine and a handler carry them out.

use hydrant_core::shared::{AtomicWord, Word};
use hydrant_core::{Atomic, Number, Verb};
use hydrant_loom::model::{Plain, Reached, explore, together};

const START: u32 = 4;

const fn op(verb: Verb, operand: u64) -> Atomic {
    Atomic { expected: START as u64, ..Atomic::new(verb, Number::U32, operand) }
}

/// One for each of the processor's instructions, and the loop that serves for the rest.
const CHANGES: [Atomic; 5] = [
    op(Verb::Add, 1),
    op(Verb::Subtract, 1),
    op(Verb::Swap, 9),
    op(Verb::CompareSwap, 9),
    op(Verb::Multiply, 3),
];

fn hand_over(first: Atomic, second: Atomic) {
    let followed = std::sync::Arc::new(Reached::no());
    let noted = followed.clone();
    explore(None, move || {
        let (word, data) = (Word::new(START), Plain::default());
        let mut publish = || {
            data.set(7);
            word.carry_out(first);
        };
        together([&mut publish, &mut || {
            let follows = word.carry_out(second) != START.into();
            assert!(!follows || data.get() == 7);
            noted.when(follows);
        }]);
    });
    followed.confirm();
}

/// An atomic that finds another's result sees what was written before that, whatever their verbs.
#[test]
fn an_atomic_shows_what_came_before_another() {
    for first in CHANGES {
        CHANGES.into_iter().for_each(|second| hand_over(first, second));
        hand_over(first, op(Verb::Get, 0));
        hand_over(first, Atomic { expected: first.apply(START.into()), ..CHANGES[3] });
    }
}

/// Two atomics on a word give what they would in one order or the other.
#[test]
fn atomics_form_one_history() {
    for ops in CHANGES.into_iter().flat_map(|first| CHANGES.map(|second| [first, second])) {
        explore(None, move || {
            let (word, mut found) = (Word::new(START), [0; 2]);
            let [a, b] = &mut found;
            together([&mut || *a = word.carry_out(ops[0]), &mut || *b = word.carry_out(ops[1])]);
            let end = word.carry_out(op(Verb::Get, 0));
            let ran = |early: usize, late: usize| {
                let between = ops[early].apply(START.into());
                [found[early], found[late], end]
                    == [START.into(), between, ops[late].apply(between)]
            };
            assert!(ran(0, 1) || ran(1, 0), "{ops:?} found {found:?} and left {end}");
        });
    }
}
