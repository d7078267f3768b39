//! The injector does what its rates say, and the same again for the same seed.

use hydrant_core::injector::{Injector, Rates};

const FRAMES: u32 = 20_000;
const TENTH: u32 = u32::MAX / 10;
const NONE: Rates = Rates { loss: 0, duplicate: 0, reorder: 0, corrupt: 0 };

/// What arrives of frames that each hold their number twice.
fn arrivals(rates: Rates, seed: u64) -> Vec<(u32, u32)> {
    let mut storage = vec![0; Injector::BYTES];
    let mut injector = Injector::new(rates, seed, storage.as_mut_slice().try_into().unwrap());
    let mut arrived = Vec::new();
    for number in 0..FRAMES {
        injector.pass(&number.to_le_bytes().repeat(2), |frame| {
            let both = u64::from_le_bytes(frame.try_into().unwrap());
            arrived.push((both as u32, (both >> 32) as u32));
        });
    }
    arrived
}

/// Within five standard deviations.
#[track_caller]
fn assert_a_tenth(count: usize) {
    assert!(count.abs_diff(FRAMES as usize / 10) < 212, "{count} of {FRAMES}");
}

#[test]
fn without_faults_everything_arrives_in_order() {
    assert!(arrivals(NONE, 1).into_iter().eq((0..FRAMES).map(|number| (number, number))));
}

#[test]
fn it_loses_at_its_rate() {
    let arrived = arrivals(Rates { loss: TENTH, ..NONE }, 1);
    assert_a_tenth(FRAMES as usize - arrived.len());
    assert!(arrived.is_sorted());
}

#[test]
fn it_duplicates_at_its_rate() {
    let mut arrived = arrivals(Rates { duplicate: TENTH, ..NONE }, 2);
    assert_a_tenth(arrived.len() - FRAMES as usize);
    arrived.sort_unstable();
    arrived.dedup();
    assert_eq!(arrived, arrivals(NONE, 0));
}

#[test]
fn it_reorders_at_its_rate_and_keeps_few_back() {
    let arrived = arrivals(Rates { reorder: TENTH, ..NONE }, 3);
    let mut newest = 0;
    let late = arrived.iter().filter(|&&(number, _)| {
        newest = number.max(newest);
        number < newest
    });
    assert_a_tenth(late.count());
    assert!((FRAMES - 4..=FRAMES).contains(&(arrived.len() as u32)));
}

#[test]
fn it_flips_single_bits_at_its_rate() {
    let arrived = arrivals(Rates { corrupt: TENTH, ..NONE }, 4);
    let flips = arrived.iter().map(|(first, second)| (first ^ second).count_ones());
    assert_eq!((arrived.len(), flips.clone().max()), (FRAMES as usize, Some(1)));
    assert_a_tenth(flips.sum::<u32>() as usize);
}

#[test]
fn the_seed_decides_everything() {
    let rates = Rates { loss: TENTH, duplicate: TENTH, reorder: TENTH, corrupt: TENTH };
    assert!(arrivals(rates, 5) == arrivals(rates, 5));
    assert!(arrivals(rates, 5) != arrivals(rates, 6));
}
