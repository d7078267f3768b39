//! A rank that reaches a neighbour's segment with loads and stores, and no lock.

use hydrant_core::shared::direct::{after_get, before_put};
use hydrant_core::shared::{Latest, Word};
use hydrant_loom::model::{Plain, Reached, explore, together, until};
use loom::sync::atomic::Ordering::Relaxed;

/// A get that finds a flag is followed by the data that was put before it.
#[test]
fn a_flag_never_overtakes_its_data() {
    explore(None, || {
        let (data, flag) = (Plain::default(), Word::new(0));
        let mut put = || {
            data.set(7);
            before_put();
            flag.store(1, Relaxed);
        };
        together([&mut put, &mut || {
            until(|| flag.load(Relaxed) == 1);
            after_get();
            assert_eq!(data.get(), 7);
        }]);
    });
}

/// A thread that looks a segment up while another maps it anew finds either entry, whole.
#[test]
fn a_mapping_is_found_whole() {
    static FOUND: [Reached; 2] = [const { Reached::no() }; 2];
    explore(None, || {
        let (old, new) = (Plain::default(), Plain::default());
        let latest = Latest::new(&old);
        let mut map = || {
            new.set(1);
            latest.set(&new);
        };
        together([&mut map, &mut || FOUND[latest.get().get()].when(true)]);
    });
    FOUND.iter().for_each(Reached::confirm);
}
