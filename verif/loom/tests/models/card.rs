//! A card and its agent, at their console.

use hydrant_core::card::{Console, Errand, Happening};
use hydrant_core::shared::{Post, Word};
use hydrant_core::{Address, Fate};
use hydrant_loom::model::{Plain, Reached, depth, explore, together, until};
use hydrant_loom::{Arena, Bell};

use crate::firehose::Heap;

fn console(arena: &mut Arena) -> Console<'_> {
    Console::new(arena.region(Console::BYTES))
}

/// Each edition of a post that is answered is read once, and whole.
#[test]
fn a_post_is_read_whole() {
    explore(depth(3, 6), || {
        let words = [(); 4].map(|()| Word::new(0));
        let (question, answer) = (Post::<[u32; 2]>::new(&words[..3]), Post::<()>::new(&words[3..]));
        let mut ask = || {
            let mut seen = 0;
            for edition in 1..=2 {
                question.publish(&[edition; 2]);
                until(|| answer.take(&mut seen).is_some());
            }
        };
        together([&mut ask, &mut || {
            let mut seen = 0;
            for edition in 1..=2 {
                until(|| {
                    question.take(&mut seen).inspect(|it| assert_eq!(*it, [edition; 2])).is_some()
                });
                assert_eq!(question.take(&mut seen), None);
                answer.publish(&());
            }
        }]);
    });
}

/// An errand's bytes pass through the hatch and back with one owner at a time, and both sides are
/// woken.
#[test]
fn errands_are_answered() {
    explore(depth(2, 3), || {
        let (mut arena, hatch, heap) = (Arena::default(), Plain::default(), Heap::pinned());
        let (console, card_bell, agent_bell) =
            (console(&mut arena), Bell::default(), Bell::default());
        let mut card = || {
            let (mut sleep, mut ring, mut seen) = (card_bell.sleeper(), agent_bell.waker(), 0);
            let at = Address::default();
            for (errand, byte) in [(Errand::Write(at, 1), 42), (Errand::Read(at, 1), 0)] {
                hatch.set([byte]);
                console.errand.publish(&errand.form());
                ring();
                let answer = await_post(&mut sleep, || console.answer.take(&mut seen));
                assert_eq!((answer.outcome(), hatch.get()), (Ok(0), [42]));
            }
        };
        together([&mut card, &mut || {
            let (mut sleep, mut ring, mut seen) = (agent_bell.sleeper(), card_bell.waker(), 0);
            for _ in 0..2 {
                let form = await_post(&mut sleep, || console.errand.take(&mut seen));
                let mut bytes = hatch.get();
                let answer = form.answer(&mut &heap, &mut bytes);
                hatch.set(bytes);
                console.answer.publish(&answer);
                ring();
            }
        }]);
    });
}

fn await_post<T>(
    sleep: &mut impl FnMut(&mut dyn FnMut() -> bool) -> bool,
    mut take: impl FnMut() -> Option<T>,
) -> T {
    let mut found = take();
    while found.is_none() {
        sleep(&mut || {
            found = take();
            found.is_some()
        });
    }
    found.unwrap()
}

/// A card that is told of a loss finds that rank's fate.
#[test]
fn a_loss_is_visible_with_its_news() {
    explore(None, || {
        let mut arena = Arena::default();
        let console = console(&mut arena);
        together([&mut || console.mourn(2, Fate::Left), &mut || {
            until(|| console.losses.take(&mut 0).is_some());
            assert!(console.fates().eq([(2, Fate::Left)]));
        }]);
    });
}

/// A trace that is read while the card overwrites it gives entries that the card wrote, each whole.
#[test]
fn a_trace_is_never_torn() {
    static READ: [Reached; 3] = [const { Reached::no() }; 3];
    // They differ in every word.
    let entry = |it: u32| (u64::from(it) * 0x100_0001, Happening::Sent { to: it, bytes: it });
    explore(depth(1, 3), move || {
        let mut arena = Arena::default();
        let trace = console(&mut arena).trace;
        let record = |number| trace.record(entry(number).0, entry(number).1);
        (1..=2).for_each(record);
        together([&mut || (3..=4).for_each(record), &mut || {
            for found in trace.read() {
                let number = (2..=4).position(|number| entry(number) == (found.at, found.what));
                READ[number.unwrap_or_else(|| panic!("a torn entry: {found:?}"))].when(true);
            }
        }]);
    });
    READ.iter().for_each(Reached::confirm);
}
