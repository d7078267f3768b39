//! Atomic operations on words of a segment or a board, with the processor's own instructions.

use super::sync::{AcqRel, Acquire, Relaxed};
use crate::{Atomic, Verb};

/// A word that every process which maps it changes in the same way.
pub trait AtomicWord {
    /// Gives the bits that it held. `op`, which has its width, comes after all that this thread
    /// has written, and shows what was written before the operations that it follows.
    fn carry_out(&self, op: Atomic) -> u64;
}

macro_rules! atomic_word {
    ($atomic:ty, $bits:ty) => {
        impl AtomicWord for $atomic {
            #[inline(always)]
            fn carry_out(&self, op: Atomic) -> u64 {
                let operand = op.operand as $bits;
                let (Ok(earlier) | Err(earlier)) = match op.verb {
                    Verb::Add if op.is_integer() => Ok(self.fetch_add(operand, AcqRel)),
                    Verb::Subtract if op.is_integer() => Ok(self.fetch_sub(operand, AcqRel)),
                    Verb::Swap => Ok(self.swap(operand, AcqRel)),
                    Verb::Get => Ok(self.load(Acquire)),
                    Verb::CompareSwap => {
                        self.compare_exchange(op.expected as $bits, operand, AcqRel, Acquire)
                    }
                    _ => {
                        self.fetch_update(AcqRel, Relaxed, |it| Some(op.apply(it.into()) as $bits))
                    }
                };
                earlier.into()
            }
        }
    };
}

atomic_word!(core::sync::atomic::AtomicU32, u32);
#[cfg(target_has_atomic = "64")]
atomic_word!(core::sync::atomic::AtomicU64, u64);
#[cfg(loom)]
atomic_word!(super::Word, u32);
