//! A small assembler, a bus with one region, and numbers to try.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use hydrant_core::Atomic;
use hydrant_core::handler::Trap;
use hydrant_core::handler::bpf::{Bus, Program, Stack, address};

pub type Code = Vec<[u8; 8]>;

/// Where the bus has its memory. A program is given it in register 1.
pub const MEMORY: u64 = address(9, 0);
pub const EXIT: [u8; 8] = op(0x95, 0, 0, 0, 0);
/// The bits of an opcode for each width of a load or a store.
pub const SIZES: [(u8, i16); 4] = [(0x10, 1), (0x08, 2), (0x00, 4), (0x18, 8)];

pub const fn op(opcode: u8, target: u8, source: u8, offset: i16, immediate: i32) -> [u8; 8] {
    let ([a, b], [c, d, e, f]) = (offset.to_le_bytes(), immediate.to_le_bytes());
    [opcode, source << 4 | target, a, b, c, d, e, f]
}

pub fn constant(target: u8, value: u64) -> Code {
    vec![op(0x18, target, 0, 0, value as i32), op(0, 0, 0, 0, (value >> 32) as i32)]
}

/// Zero, all ones, the edges of each width with either sign, and shifts about each width.
pub fn edges() -> Vec<u64> {
    let powers = [7, 8, 15, 16, 31, 32, 63].map(|bit| 1u64 << bit);
    let near = powers.into_iter().flat_map(|it| [it - 1, it, it.wrapping_neg()]);
    near.chain([0, 1, 2, 31, 32, 33, 63, 64, 65, !0, !1, 0x0123_4567_89ab_cdef]).collect()
}

pub struct Dice(pub u64);

impl Dice {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.word() % end as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Default)]
pub struct Flat {
    pub bytes: Vec<u8>,
    /// How often it was used.
    pub uses: u32,
}

impl Flat {
    fn range(&mut self, at: u64, len: usize) -> Result<&mut [u8], Trap> {
        self.uses += 1;
        let rest = self.bytes.get_mut(at.wrapping_sub(MEMORY) as usize..);
        rest.and_then(|rest| rest.get_mut(..len)).ok_or(Trap::Access)
    }
}

impl Bus for Flat {
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<(), Trap> {
        self.range(at, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, at: u64, data: &[u8]) -> Result<(), Trap> {
        self.range(at, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }

    fn atomic(&mut self, at: u64, op: Atomic) -> Result<u64, Trap> {
        let (word, mut earlier) = (self.range(at, op.width())?, [0; 8]);
        earlier[..op.width()].copy_from_slice(word);
        word.copy_from_slice(&op.apply(u64::from_le_bytes(earlier)).to_le_bytes()[..op.width()]);
        Ok(u64::from_le_bytes(earlier))
    }

    /// Gives its number and its arguments as decimal digits.
    fn helper(
        &mut self,
        number: u32,
        args: [u64; 5],
        _: &mut Stack,
        _: &mut u32,
    ) -> Result<u64, Trap> {
        self.uses += 1;
        Ok(args.iter().fold(number.into(), |sum: u64, arg| sum.wrapping_mul(10).wrapping_add(*arg)))
    }
}

/// Checks a program and runs it on `memory`.
#[track_caller]
pub fn run_on(code: &[[u8; 8]], memory: &mut Vec<u8>) -> Result<u64, Trap> {
    let (program, mut bus) = (Program { code, entry: 0 }, Flat { bytes: memory.clone(), uses: 0 });
    assert_eq!(program.check(), Ok(()), "{code:02x?}");
    let outcome = program.run(MEMORY, &mut 100_000, &mut Stack::default(), &mut bus);
    *memory = bus.bytes;
    outcome
}

#[track_caller]
pub fn run(code: &[[u8; 8]]) -> Result<u64, Trap> {
    run_on(code, &mut Vec::new())
}

/// Runs a test that a fault in the budget would keep from ending.
pub fn in_time(test: fn()) {
    let (alive, ended) = channel::<()>();
    let thread = std::thread::spawn(move || {
        let _alive = alive;
        test();
    });
    assert_eq!(ended.recv_timeout(Duration::from_secs(120)), Err(RecvTimeoutError::Disconnected));
    thread.join().unwrap();
}
