//! The types of atomic words, and what can be done to them.

use hydrant_core::{self as core, Atomic, Verb};

use crate::{Cause, Plain, Result};

/// `i32`, `u32`, `i64`, `u64`, `f32` or `f64`.
pub trait Number: Plain + sealed::Bits {}

pub(crate) mod sealed {
    #[doc(hidden)]
    pub trait Bits {
        const KIND: hydrant_core::Number;
        fn bits(self) -> u64;
        fn of_bits(bits: u64) -> Self;
    }
}

macro_rules! numbers {
    ($($type:ty: $kind:ident in $bits:ty),*) => {$(
        impl Number for $type {}

        impl sealed::Bits for $type {
            const KIND: core::Number = core::Number::$kind;

            #[inline(always)]
            fn bits(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }
        }
    )*};
}
numbers!(i32: I32 in u32, u32: U32 in u32, f32: F32 in u32, i64: I64 in u64, u64: U64 in u64, f64: F64 in u64);

/// An atomic operation. Those on one word are atomic with each other, whichever ranks they come from.
///
/// ```
/// use hydrant::Op;
///
/// # let job = hydrant::Job::join()?;
/// let best = job.attach::<f64>(1)?.at(0, 0);
/// job.update(best, Op::Max(2.5))?;
/// assert_eq!(job.fetch(best, Op::Multiply(2.0))?, 2.5);
/// assert_eq!(job.fetch(best, Op::Get)?, 5.0);
/// # Ok::<(), hydrant::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Op<T> {
    /// Integers wrap, here and in the next two.
    Add(T),
    /// Takes the operand from the word.
    Subtract(T),
    /// Multiplies the word.
    Multiply(T),
    /// Keeps the lesser. NaN loses to any number, here and in `Max`.
    Min(T),
    /// Keeps the greater.
    Max(T),
    /// For integers only, as are the next two.
    And(T),
    /// Sets bits.
    Or(T),
    /// Flips bits.
    Xor(T),
    /// Stores the operand. When fetched, it is a swap.
    Set(T),
    /// Stores `new` if the word has the bits of `expected`.
    CompareSwap {
        /// What the word must be.
        expected: T,
        /// What it then becomes.
        new: T,
    },
    /// Changes nothing.
    Get,
}

impl<T: Number> Op<T> {
    #[inline(always)]
    pub(crate) fn lower(self) -> Result<Atomic> {
        let atomic = |verb, operand: T| Atomic::new(verb, T::KIND, operand.bits());
        let op = match self {
            Self::Add(operand) => atomic(Verb::Add, operand),
            Self::Subtract(operand) => atomic(Verb::Subtract, operand),
            Self::Multiply(operand) => atomic(Verb::Multiply, operand),
            Self::Min(operand) => atomic(Verb::Min, operand),
            Self::Max(operand) => atomic(Verb::Max, operand),
            Self::And(operand) => atomic(Verb::And, operand),
            Self::Or(operand) => atomic(Verb::Or, operand),
            Self::Xor(operand) => atomic(Verb::Xor, operand),
            Self::Set(operand) => atomic(Verb::Swap, operand),
            Self::CompareSwap { expected, new } => {
                Atomic { expected: expected.bits(), ..atomic(Verb::CompareSwap, new) }
            }
            Self::Get => atomic(Verb::Get, T::new_zeroed()),
        };
        let bitwise = matches!(op.verb, Verb::And | Verb::Or | Verb::Xor);
        if bitwise && !op.is_integer() { Err(Cause::BitwiseFloat.into()) } else { Ok(op) }
    }
}
