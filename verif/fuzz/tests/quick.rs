//! The share of fuzzing that every test run has: each target's seeds, and seeded mutations of them.

mod limit;

use std::panic::catch_unwind;

use fastrand::Rng;
use hydrant_fuzz::{TARGETS, Target, marks_of};

/// Small numbers and extremes get past checks that random bytes fail.
fn byte(dice: &mut Rng) -> u8 {
    [0, 0xff, dice.u8(..10), dice.u8(..)][dice.usize(..4)]
}

fn mutate(input: &mut Vec<u8>, other: &[u8], dice: &mut Rng) {
    let at = dice.usize(..input.len());
    let end = input.len().min(at + dice.usize(1..=8));
    match dice.u8(..8) {
        0 => input[at..end].fill(byte(dice)),
        1 => input[at] ^= 1 << dice.u8(..8),
        2 => drop(input.splice(at..end, [byte(dice)])),
        3 => input.extend(&other[1..]),
        4 => input[at] = input[at].wrapping_add_signed(dice.i8(-2..=2)),
        _ => input[at] = byte(dice),
    }
}

fn try_input(target: &Target, input: &[u8]) {
    if catch_unwind(|| (target.run)(input)).is_err() {
        let path = format!("{}/{}-finding", env!("CARGO_TARGET_TMPDIR"), target.name);
        std::fs::write(&path, input).unwrap();
        panic!("the target {} fails on the input in {path}", target.name);
    }
}

fn fuzz(name: &str, mutants: usize) {
    let target = TARGETS.iter().find(|it| it.name == name).unwrap();
    let reached = limit::within_a_minute(move || {
        let (seeds, mut dice) = ((target.seeds)(), Rng::with_seed(1));
        marks_of(|| {
            try_input(target, &[]);
            seeds.iter().for_each(|seed| try_input(target, seed));
            for mut input in seeds.iter().cycle().take(mutants).cloned() {
                for _ in 0..dice.u8(1..=4) {
                    mutate(&mut input, &seeds[dice.usize(..seeds.len())], &mut dice);
                }
                try_input(target, &input);
            }
        })
    });
    let missed = Vec::from_iter(target.marks.iter().filter(|&it| !reached.contains(it)));
    assert!(missed.is_empty(), "no input reached {missed:?}");
}

#[test]
fn frames() {
    fuzz("frames", 3000);
}

#[test]
fn descriptors() {
    fuzz("descriptors", 3000);
}

#[test]
fn ebpf() {
    fuzz("ebpf", 5000);
}

#[test]
fn bootstrap() {
    fuzz("bootstrap", 1000);
}

#[test]
fn hostfile() {
    fuzz("hostfile", 3000);
}

/// Each file's name starts with its target's.
#[test]
fn inputs_that_once_failed() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/findings")).unwrap();
    let tried = files.map(Result::unwrap).map(|file| {
        let name = file.file_name().into_string().unwrap();
        let target = TARGETS.iter().find(|it| name.starts_with(it.name)).unwrap();
        limit::within_a_minute(move || try_input(target, &std::fs::read(file.path()).unwrap()));
    });
    assert!(tried.count() > 0);
}
