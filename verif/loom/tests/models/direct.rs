//! A rank that reaches a neighbour's segment with loads and stores, and no lock.

use hydrant_core::mapped::Extent;
use hydrant_core::shared::direct::{after_get, before_put};
use hydrant_core::shared::{Sighting, Word};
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

/// A thread that looks a segment up while another maps the next of that id finds the one that it
/// has asked for, whole, or none.
#[test]
fn a_mapping_is_found_whole() {
    static FOUND: [Reached; 2] = [const { Reached::no() }; 2];
    for key in [1, 2] {
        explore(None, move || {
            let (sighting, listed) = (Sighting::default(), Word::new(1));
            let map = |key: u32| {
                sighting.replace(key, key, Extent { start: key as usize, len: key.into() })
            };
            map(1);
            let mut replace = || {
                listed.store(2, Relaxed);
                map(2);
            };
            together([&mut replace, &mut || {
                if let Some(Extent { start, len }) = sighting.find(key, &listed) {
                    assert_eq!((start as u32, len as u32), (key, key));
                    FOUND[key as usize - 1].when(true);
                }
            }]);
        });
    }
    FOUND.iter().for_each(Reached::confirm);
}
