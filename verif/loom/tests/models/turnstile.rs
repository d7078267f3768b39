//! The gate in front of a libfabric provider's own lock.

use hydrant_core::shared::{Turnstile, Word};
use hydrant_loom::model::{Plain, Reached, explore, together};

/// Those who get in exclude each other and see what the last one did, across a wrap of the count.
#[test]
fn one_is_inside_at_a_time() {
    static OUTCOMES: [Reached; 2] = [const { Reached::no() }; 2];
    explore(None, || {
        let (count, visits) = (Word::new(u32::MAX - 1), Plain::<usize>::default());
        let visit = || Turnstile(&count).try_enter(1).map(|_pass| visits.set(visits.get() + 1));
        let (mut one, mut other) = (Ok(()), Ok(()));
        together([&mut || one = visit(), &mut || other = visit()]);
        let entered = [one, other].iter().flatten().count();
        assert!(entered > 0 && visits.get() == entered);
        assert!(visit().is_ok(), "it is open again");
        OUTCOMES[entered - 1].when(true);
    });
    OUTCOMES.iter().for_each(Reached::confirm);
}
