//! Atomic operations, and the one definition of what each does.

use zerocopy::TryFromBytes;

/// The type of an atomic word, or of a reduction's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Number {
    I32,
    U32,
    F32,
    I64,
    U64,
    F64,
}

impl Number {
    #[inline(always)]
    pub(crate) const fn width(self) -> usize {
        match self {
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

/// What is done to the word. Integers wrap, and a float's minimum and maximum pass over NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Verb {
    Add,
    Subtract,
    Multiply,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Also a plain store, when nobody wants the earlier value.
    Swap,
    /// Compares bits, floats' too.
    CompareSwap,
    Get,
}

/// An atomic operation. Operands are a number's bits, in the low half if it has 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    /// What it does.
    pub verb: Verb,
    /// What the word holds.
    pub number: Number,
    /// What the word is combined with, or replaced by.
    pub operand: u64,
    /// What a compare-and-swap needs the word to be.
    pub expected: u64,
}

macro_rules! arithmetic {
    ($verb:expr, $old:expr, $operand:expr, $add:expr, $subtract:expr, $multiply:expr) => {
        match $verb {
            Verb::Add => $add($old, $operand),
            Verb::Subtract => $subtract($old, $operand),
            Verb::Multiply => $multiply($old, $operand),
            Verb::Min => $old.min($operand),
            _ => $old.max($operand),
        }
    };
}

impl Atomic {
    /// The most bytes that one takes on the wire.
    pub(crate) const BYTES: usize = 18;

    /// Any operation but a compare-and-swap.
    pub const fn new(verb: Verb, number: Number, operand: u64) -> Self {
        Self { verb, number, operand, expected: 0 }
    }

    /// Stores `new` if the word is `expected`.
    pub const fn compare_swap(number: Number, expected: u64, new: u64) -> Self {
        Self { verb: Verb::CompareSwap, number, operand: new, expected }
    }

    /// The word's size in bytes.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn width(&self) -> usize {
        self.number.width()
    }

    /// Whether the word holds an integer.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn is_integer(&self) -> bool {
        !matches!(self.number, Number::F32 | Number::F64)
    }

    /// What a word that holds `old` becomes. On a card with no FPU, floats are done in software.
    #[doc(hidden)]
    #[inline]
    pub fn apply(&self, old: u64) -> u64 {
        let mask = u64::MAX >> (64 - 8 * self.width());
        mask & match self.verb {
            Verb::And => old & self.operand,
            Verb::Or => old | self.operand,
            Verb::Xor => old ^ self.operand,
            Verb::Swap => self.operand,
            Verb::CompareSwap if (old ^ self.expected) & mask == 0 => self.operand,
            Verb::CompareSwap | Verb::Get => old,
            Verb::Add | Verb::Subtract | Verb::Multiply | Verb::Min | Verb::Max => {
                self.compute(old)
            }
        }
    }

    fn compute(&self, old: u64) -> u64 {
        use core::ops::{Add, Mul, Sub};
        macro_rules! integer {
            ($type:ty) => {{
                let (old, operand) = (old as $type, self.operand as $type);
                arithmetic!(
                    self.verb,
                    old,
                    operand,
                    <$type>::wrapping_add,
                    <$type>::wrapping_sub,
                    <$type>::wrapping_mul
                ) as u64
            }};
        }
        macro_rules! float {
            ($type:ty, $bits:ty) => {{
                let (old, operand) =
                    (<$type>::from_bits(old as $bits), <$type>::from_bits(self.operand as $bits));
                arithmetic!(self.verb, old, operand, Add::add, Sub::sub, Mul::mul).to_bits().into()
            }};
        }
        match self.number {
            Number::I32 => integer!(i32),
            Number::U32 => integer!(u32),
            Number::I64 => integer!(i64),
            Number::U64 => integer!(u64),
            Number::F32 => float!(f32, u32),
            Number::F64 => float!(f64, u64),
        }
    }

    /// The verb, the number, the operand and, for a compare-and-swap, what it expects.
    #[inline(always)]
    pub(crate) fn encode<'b>(&self, bytes: &'b mut [u8; Self::BYTES]) -> &'b [u8] {
        (bytes[0], bytes[1]) = (self.verb as u8, self.number as u8);
        bytes[2..10].copy_from_slice(&self.operand.to_le_bytes());
        bytes[10..].copy_from_slice(&self.expected.to_le_bytes());
        if self.verb == Verb::CompareSwap { bytes } else { &bytes[..10] }
    }

    #[inline]
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let (verb, rest) = Verb::try_read_from_prefix(bytes).ok()?;
        let (number, rest) = Number::try_read_from_prefix(rest).ok()?;
        let (operand, rest) = rest.split_first_chunk()?;
        let expected = if verb == Verb::CompareSwap { *rest.first_chunk()? } else { [0; 8] };
        Some(Self {
            verb,
            number,
            operand: u64::from_le_bytes(*operand),
            expected: u64::from_le_bytes(expected),
        })
    }
}
