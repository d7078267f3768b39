//! The news of deaths and departures, which any thread of a process may record.

use hydrant_core::Fate;
use hydrant_core::shared::{Loss, LossReader, Losses, MailboxShape, Word};
use hydrant_loom::model::{Plain, Reached, depth, explore, together, until};
use hydrant_loom::{Arena, check, fill};

use crate::ring::{CAPACITY, SMALL};

const DEATH: Loss = Loss { rank: 0, fate: Fate::Dead, host_is_gone: true, core_is_gone: false };

fn losses() -> Losses<[Word; 2]> {
    Losses::new([Word::new(0), Word::new(0)])
}

/// Whoever finds a rank's fate, by asking or by reading the news, sees what its recorder had seen.
#[test]
fn a_fate_shows_what_came_before() {
    for asks in [true, false] {
        explore(None, move || {
            let (losses, last_words) = (losses(), Plain::default());
            let mut record = || {
                last_words.set(7);
                losses.record(DEATH);
            };
            together([&mut record, &mut || {
                let mut reader = LossReader::new([0; 2]);
                until(|| match asks {
                    true => losses.fate(0) == Some(Fate::Dead),
                    false => reader.next_loss(&losses) == Some(DEATH),
                });
                assert_eq!(last_words.get(), 7);
            }]);
        });
    }
}

/// A reader that races two recorders is given each loss once, and has news until then.
#[test]
fn no_loss_is_missed() {
    explore(depth(2, 4), || {
        let (losses, mut reader, mut ranks) = (losses(), LossReader::new([0; 2]), Vec::new());
        let mut read = || {
            while reader.has_news(&losses)
                && let Some(loss) = reader.next_loss(&losses)
            {
                ranks.push(loss.rank);
            }
        };
        together([&mut || losses.record(DEATH), &mut || losses.overhear(1, Fate::Left), &mut read]);
        read();
        ranks.sort_unstable();
        assert_eq!(ranks, [0, 1]);
    });
}

/// The ring of a sender that has died passes to the next, behind the records that it had finished.
#[test]
fn a_dead_senders_ring_is_reclaimed() {
    static TAKEN_OVER: Reached = Reached::no();
    explore(depth(3, 5), || {
        let (mut arena, losses) = (Arena::default(), losses());
        let shape = MailboxShape { hot: 1, common: 1, capacity: CAPACITY };
        let (mut mailbox, [mut dead, mut heir, mut stopped]) = arena.mailbox(shape);
        // The common ring is taken, so the heir can have none but the dead one's.
        assert!(dead.reserve(SMALL) && stopped.reserve(SMALL));
        let mut expected = vec![0];
        let mut die = || {
            assert!(dead.send(SMALL, |body| fill(0, body)));
            fill(9, dead.prepare(SMALL).unwrap());
            losses.record(DEATH);
        };
        let mut reclaim = || {
            let mut reader = LossReader::new([0; 2]);
            until(|| reader.next_loss(&losses) == Some(DEATH));
            // SAFETY: the news comes after all that the sender ever does.
            unsafe { mailbox.reclaim(DEATH.rank) };
        };
        let mut inherit = || expected.extend(heir.send(SMALL, |body| fill(1, body)).then_some(1));
        together([&mut die, &mut reclaim, &mut inherit]);
        TAKEN_OVER.when(expected.len() == 2);
        let mut senders = Vec::new();
        mailbox.drain(usize::MAX, |sender, body| {
            check(sender, SMALL, body);
            senders.push(sender);
            true
        });
        assert_eq!(senders, expected);
    });
    TAKEN_OVER.confirm();
}
