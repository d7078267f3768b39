//! The words that atomics change, a journal of what was done to them, and what each verb means.

use std::collections::BTreeMap;

use hydrant_core::{Address, Atomic, Number, Verb};

use crate::notices::Writer;
use crate::ram::SEGMENTS;
use crate::random::Random;

const NUMBERS: [Number; 6] =
    [Number::I32, Number::U32, Number::F32, Number::I64, Number::U64, Number::F64];
const VERBS: [Verb; 11] = {
    use Verb::*;
    [Add, Subtract, Multiply, Min, Max, And, Or, Xor, Swap, CompareSwap, Get]
};

/// Operations that are alike in all of this cannot be told apart.
type Key = (u16, u16, u64, [u8; 2], [u64; 2]);

fn key(at: Address, op: Atomic) -> Key {
    let Address { segment, generation, offset } = at;
    (segment, generation, offset, [op.verb as u8, op.number as u8], [op.operand, op.expected])
}

#[derive(Default)]
struct Entry {
    runs: usize,
    finished: usize,
    /// What the runs found, and no finished fetch has shown yet.
    found: Vec<u64>,
}

#[derive(Default)]
pub struct Words {
    segments: [[[u8; 8]; NUMBERS.len()]; SEGMENTS],
    journal: BTreeMap<Key, Entry>,
    updates: Vec<(Writer, Address, Atomic)>,
}

impl Words {
    pub const BYTES: usize = 8 * NUMBERS.len();

    pub fn read(&self, at: Address, width: usize) -> u64 {
        let (bytes, mut word) = (self.segments[usize::from(at.segment)].as_flattened(), [0; 8]);
        word[..width].copy_from_slice(&bytes[at.offset as usize..][..width]);
        u64::from_le_bytes(word)
    }

    /// Any operation on a word of the segment at `start`. Each type has 8 bytes of its own.
    pub fn draw(&self, random: &mut Random, start: Address) -> (Address, Atomic) {
        let (number, verb) = (random.pick(&NUMBERS), random.pick(&VERBS));
        let (width, tame) = (width(number), random.scale(0, 1000) as f64 / 8.0 - 3.0);
        let real = random.pick(&[tame, -tame, tame, -0.0, f64::NAN, f64::INFINITY]);
        let operand = match number {
            _ if random.percent(30) => random.word(),
            Number::F32 => (real as f32).to_bits().into(),
            Number::F64 => real.to_bits(),
            _ => real as i64 as u64,
        };
        let at = start.plus(8 * number as u64 + width as u64 * random.below(8 / width as u64));
        let expected = if verb == Verb::CompareSwap { self.read(at, width) } else { 0 };
        (at, Atomic { verb, number, operand: operand & mask(number), expected })
    }

    /// Carries it out as a real memory would, and holds the outcome against the model.
    pub fn run(&mut self, at: Address, op: Atomic) -> u64 {
        let (old, width) = (self.read(at, op.width()), width(op.number));
        let new = op.apply(old);
        assert!(allows(op, old, new), "{op:x?} made {new:x} of {old:x}");
        let bytes = self.segments[usize::from(at.segment)].as_flattened_mut();
        bytes[at.offset as usize..][..width].copy_from_slice(&new.to_le_bytes()[..width]);
        let entry = self.journal.entry(key(at, op)).or_default();
        entry.runs += 1;
        entry.found.push(old);
        old
    }

    pub fn expect_update(&mut self, writer: Writer, at: Address, op: Atomic) {
        self.updates.push((writer, at, op));
    }

    /// The words of the updates that precede `later` and cannot have run.
    pub fn due_before(&self, later: Writer) -> impl Iterator<Item = Address> {
        let mut posted = BTreeMap::<Key, usize>::new();
        self.updates.iter().filter(move |it| it.0.precedes(later)).filter_map(
            move |&(_, at, op)| {
                let count = posted.entry(key(at, op)).or_default();
                *count += 1;
                (*count > self.journal.get(&key(at, op)).map_or(0, |entry| entry.runs))
                    .then_some(at)
            },
        )
    }

    /// Pairs an operation that has succeeded with a run of it.
    pub fn on_finished(&mut self, at: Address, op: Atomic, result: Option<u64>) {
        let entry = self.journal.entry(key(at, op)).or_default();
        entry.finished += 1;
        assert!(entry.finished <= entry.runs, "{op:x?} at {at:?} finished before it ran");
        if let Some(result) = result {
            let run = entry.found.iter().position(|&found| found == result);
            entry.found.swap_remove(run.expect("an atomic's result is not what its word held"));
        }
    }

    /// What a run of it found, if there is one that no operation has been paired with.
    pub fn unclaimed(&self, at: Address, op: Atomic) -> Option<u64> {
        let entry = self.journal.get(&key(at, op)).filter(|it| it.runs > it.finished)?;
        entry.found.last().copied()
    }

    /// How many ran twice, or ran and failed.
    pub fn unpaired(&self) -> usize {
        self.journal.values().map(|entry| entry.runs - entry.finished).sum()
    }
}

pub fn width(number: Number) -> usize {
    if NUMBERS[..3].contains(&number) { 4 } else { 8 }
}

fn mask(number: Number) -> u64 {
    if width(number) == 4 { u32::MAX.into() } else { u64::MAX }
}

/// Whether `op` may turn `old` into `new`. It shares no code with the core's definition.
fn allows(op: Atomic, old: u64, new: u64) -> bool {
    let Atomic { verb, number, operand, expected } = op;
    let integer = |bits: u64| match number {
        Number::I32 => i128::from(bits as i32),
        Number::I64 => i128::from(bits as i64),
        _ => i128::from(bits),
    };
    let (a, b) = (integer(old), integer(operand));
    let wanted = match verb {
        Verb::And => a & b,
        Verb::Or => a | b,
        Verb::Xor => a ^ b,
        Verb::Swap => b,
        Verb::CompareSwap if old == expected => b,
        Verb::CompareSwap | Verb::Get => a,
        _ if matches!(number, Number::F32 | Number::F64) => return allows_float(op, old, new),
        Verb::Add => a + b,
        Verb::Subtract => a - b,
        Verb::Multiply => a.wrapping_mul(b),
        Verb::Min => a.min(b),
        Verb::Max => a.max(b),
        _ => unreachable!("the model has no {verb:?}"),
    };
    new == wanted as u64 & mask(number)
}

/// A double has so many more digits that rounding to one first changes no single's result.
fn allows_float(op: Atomic, old: u64, new: u64) -> bool {
    let single = op.number == Number::F32;
    let [a, b, new] = [old, op.operand, new]
        .map(|bits| if single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) });
    let wanted = match op.verb {
        Verb::Add => a + b,
        Verb::Subtract => a - b,
        Verb::Multiply => a * b,
        Verb::Min if b < a || a.is_nan() => b,
        Verb::Max if b > a || a.is_nan() => b,
        _ => a,
    };
    let wanted = if single { (wanted as f32).into() } else { wanted };
    new == wanted || (new.is_nan() && wanted.is_nan())
}
