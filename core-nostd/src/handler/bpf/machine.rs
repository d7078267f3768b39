//! Runs a program. Whatever its bytes are, it ends within its budget and touches only its bus.

use super::opcode::*;
use super::{FRAME, Instruction, MAX_DEPTH, Program, STACK, address, alu, split};
use crate::handler::Trap;
use crate::{Atomic, Number, Verb};

/// All that a program can reach besides its stack.
pub trait Bus {
    /// Fills `into` from an address.
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<(), Trap>;
    /// Stores `data` at an address.
    fn write(&mut self, at: u64, data: &[u8]) -> Result<(), Trap>;
    /// Does `op` to the word at an address, and gives what it held.
    fn atomic(&mut self, at: u64, op: Atomic) -> Result<u64, Trap>;
    /// Calls a helper, which takes what it costs from the `budget`.
    fn helper(
        &mut self,
        number: u32,
        args: [u64; 5],
        stack: &mut Stack,
        budget: &mut u32,
    ) -> Result<u64, Trap>;
}

/// The frames of a program's functions. Each starts as zeroes, and only live ones can be reached.
pub struct Stack {
    bytes: [u8; MAX_DEPTH * FRAME],
    /// Where the deepest live frame starts.
    low: usize,
}

impl Default for Stack {
    fn default() -> Self {
        Self { bytes: [0; _], low: 0 }
    }
}

impl Stack {
    #[inline(always)]
    fn range(&self, offset: u64, len: usize) -> Option<core::ops::Range<usize>> {
        let start = usize::try_from(offset).ok().filter(|&start| start >= self.low)?;
        Some(start..start.checked_add(len)?)
    }

    /// `len` bytes at an offset of the stack's region.
    #[inline(always)]
    pub fn get(&self, offset: u64, len: usize) -> Result<&[u8], Trap> {
        self.range(offset, len).and_then(|range| self.bytes.get(range)).ok_or(Trap::Access)
    }

    /// The same, to write.
    #[inline(always)]
    pub fn get_mut(&mut self, offset: u64, len: usize) -> Result<&mut [u8], Trap> {
        self.range(offset, len).and_then(|range| self.bytes.get_mut(range)).ok_or(Trap::Access)
    }

    /// Makes frame number `depth` the deepest, and gives its frame pointer.
    #[inline(always)]
    fn use_frame(&mut self, depth: usize, is_new: bool) -> u64 {
        self.low = (MAX_DEPTH - 1 - depth) * FRAME;
        if is_new {
            self.bytes[self.low..][..FRAME].fill(0);
        }
        address(STACK, (self.low + FRAME) as u64)
    }
}

#[inline(always)]
fn load<const N: usize>(at: u64, stack: &Stack, bus: &mut impl Bus) -> Result<[u8; N], Trap> {
    let mut bytes = [0; N];
    match split(at) {
        (STACK, offset) => bytes.copy_from_slice(stack.get(offset, N)?),
        _ => bus.read(at, &mut bytes)?,
    }
    Ok(bytes)
}

#[inline(always)]
fn store(at: u64, data: &[u8], stack: &mut Stack, bus: &mut impl Bus) -> Result<(), Trap> {
    match split(at) {
        (STACK, offset) => stack.get_mut(offset, data.len()).map(|it| it.copy_from_slice(data)),
        _ => bus.write(at, data),
    }
}

fn atomic(
    instruction: Instruction,
    registers: &mut [u64; 16],
    stack: &mut Stack,
    bus: &mut impl Bus,
) -> Result<(), Trap> {
    let Instruction { opcode, target, source, offset, immediate } = instruction;
    let at = registers[target].wrapping_add_signed(offset.into());
    let verb = match immediate & !FETCH {
        0x00 => Verb::Add,
        0x40 => Verb::Or,
        0x50 => Verb::And,
        0xa0 => Verb::Xor,
        0xe0 => Verb::Swap,
        _ => Verb::CompareSwap,
    };
    let (number, mask) =
        if width(opcode) == 4 { (Number::U32, u32::MAX.into()) } else { (Number::U64, u64::MAX) };
    let op =
        Atomic { verb, number, operand: registers[source] & mask, expected: registers[0] & mask };
    let earlier = match split(at) {
        (STACK, offset) => {
            let (word, mut bytes) = (stack.get_mut(offset, op.width())?, [0; 8]);
            bytes[..op.width()].copy_from_slice(word);
            word.copy_from_slice(&op.apply(u64::from_le_bytes(bytes)).to_le_bytes()[..op.width()]);
            u64::from_le_bytes(bytes)
        }
        _ => bus.atomic(at, op)?,
    };
    if immediate & FETCH != 0 {
        registers[if verb == Verb::CompareSwap { 0 } else { source }] = earlier;
    }
    Ok(())
}

/// Makes an arm for each listed code, so that one jump finds the operation.
macro_rules! dispatch {
    ($opcode:expr, $code:ident in [$($arithmetic:literal)*] => $compute:expr, [$($jump:literal)*] => $branch:expr, $($rest:tt)*) => {
        match $opcode {
            $($arithmetic => { let $code: u8 = $arithmetic; $compute })*
            $($jump => { let $code: u8 = $jump; $branch })*
            $($rest)*
        }
    };
}

impl Program<'_> {
    /// Runs it with `argument`, and gives what it returns. Each instruction comes off the `budget`.
    #[inline]
    pub fn run(
        self,
        argument: u64,
        budget: &mut u32,
        stack: &mut Stack,
        bus: &mut impl Bus,
    ) -> Result<u64, Trap> {
        // With sixteen, no register's number needs a check.
        let mut registers = [0u64; 16];
        (registers[1], registers[10]) = (argument, stack.use_frame(0, true));
        let mut callers = heapless::Vec::<(usize, [u64; 4]), { MAX_DEPTH - 1 }>::new();
        let mut next = self.entry;
        loop {
            *budget = budget.checked_sub(1).ok_or(Trap::Budget)?;
            let instruction = Instruction::decode(*self.code.get(next).ok_or(Trap::Access)?);
            let Instruction { opcode, target, source, offset, immediate } = instruction;
            next += 1;
            let (a, constant) = (registers[target], immediate as u64);
            let operand =
                |opcode: u8| if opcode & BY_REGISTER == 0 { constant } else { registers[source] };
            let from = registers[source].wrapping_add_signed(offset.into());
            dispatch!(opcode, it in [
                0x04 0x0c 0x14 0x1c 0x24 0x2c 0x34 0x3c 0x44 0x4c 0x54 0x5c 0x64 0x6c 0x74 0x7c
                0x84 0x94 0x9c 0xa4 0xac 0xb4 0xbc 0xc4 0xcc
                0x07 0x0f 0x17 0x1f 0x27 0x2f 0x37 0x3f 0x47 0x4f 0x57 0x5f 0x67 0x6f 0x77 0x7f
                0x87 0x97 0x9f 0xa7 0xaf 0xb7 0xbf 0xc7 0xcf
            ] => {
                registers[target] = match it & CLASS {
                    ALU => alu::narrow(it >> 4, offset, a as u32, operand(it) as u32).into(),
                    _ => alu::wide(it >> 4, offset, a, operand(it)),
                };
            }, [
                0x15 0x1d 0x25 0x2d 0x35 0x3d 0x45 0x4d 0x55 0x5d 0x65 0x6d 0x75 0x7d
                0xa5 0xad 0xb5 0xbd 0xc5 0xcd 0xd5 0xdd
                0x16 0x1e 0x26 0x2e 0x36 0x3e 0x46 0x4e 0x56 0x5e 0x66 0x6e 0x76 0x7e
                0xa6 0xae 0xb6 0xbe 0xc6 0xce 0xd6 0xde
            ] => {
                let taken = match it & CLASS {
                    JMP32 => alu::compare_narrow(it >> 4, a as u32, operand(it) as u32),
                    _ => alu::compare_wide(it >> 4, a, operand(it)),
                };
                if taken {
                    next = next.wrapping_add_signed(offset.into());
                }
            },
                0xd4 | 0xdc | 0xd7 => registers[target] = alu::reorder(instruction, a),
                0x71 => registers[target] = u8::from_le_bytes(load(from, stack, bus)?).into(),
                0x69 => registers[target] = u16::from_le_bytes(load(from, stack, bus)?).into(),
                0x61 => registers[target] = u32::from_le_bytes(load(from, stack, bus)?).into(),
                0x79 => registers[target] = u64::from_le_bytes(load(from, stack, bus)?),
                0x91 => registers[target] = i8::from_le_bytes(load(from, stack, bus)?) as u64,
                0x89 => registers[target] = i16::from_le_bytes(load(from, stack, bus)?) as u64,
                0x81 => registers[target] = i32::from_le_bytes(load(from, stack, bus)?) as u64,
                0x62 | 0x6a | 0x72 | 0x7a | 0x63 | 0x6b | 0x73 | 0x7b => {
                    let bytes = if opcode & CLASS == ST { constant } else { registers[source] }.to_le_bytes();
                    let to = a.wrapping_add_signed(offset.into());
                    match width(opcode) {
                        8 => store(to, &bytes, stack, bus),
                        4 => store(to, &bytes[..4], stack, bus),
                        width => store(to, &bytes[..width], stack, bus),
                    }?;
                }
                0xc3 | 0xdb => atomic(instruction, &mut registers, stack, bus)?,
                WIDE => {
                    let high = Instruction::decode(*self.code.get(next).ok_or(Trap::Access)?).immediate;
                    (registers[target], next) = ((high as u64) << 32 | constant << 32 >> 32, next + 1);
                }
                GOTO => next = next.wrapping_add_signed(offset.into()),
                LONG_GOTO => next = next.wrapping_add_signed(immediate as isize),
                CALL if source == 0 => {
                    let args = core::array::from_fn(|index| registers[1 + index]);
                    registers[0] = bus.helper(immediate as u32, args, stack, budget)?;
                }
                CALL => {
                    let saved = core::array::from_fn(|index| registers[6 + index]);
                    callers.push((next, saved)).map_err(|_| Trap::Budget)?;
                    registers[10] = stack.use_frame(callers.len(), true);
                    next = next.wrapping_add_signed(immediate as isize);
                }
                EXIT => {
                    let Some((after, saved)) = callers.pop() else { return Ok(registers[0]) };
                    registers[6..10].copy_from_slice(&saved);
                    (registers[10], next) = (stack.use_frame(callers.len(), false), after);
                }
                _ => return Err(Trap::Access),
            )
        }
    }
}
