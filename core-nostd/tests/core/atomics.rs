//! `Atomic::apply` against the language's own arithmetic.

use hydrant_core::Number::{F32, F64, I32, I64, U32, U64};
use hydrant_core::Verb::*;
use hydrant_core::{Atomic, Number, Verb};
use proptest::prelude::*;
use proptest::sample::select;

const NUMBERS: [Number; 6] = [I32, U32, F32, I64, U64, F64];
const VERBS: [Verb; 11] = [Add, Subtract, Multiply, Min, Max, And, Or, Xor, Swap, CompareSwap, Get];

/// Any operation, as it comes off the wire.
pub fn atomic() -> impl Strategy<Value = Atomic> {
    any::<(u64, u64)>().prop_flat_map(|(operand, expected)| {
        (select(&VERBS[..]), select(&NUMBERS[..])).prop_map(move |(verb, number)| Atomic {
            verb,
            number,
            operand,
            expected: if verb == CompareSwap { expected } else { 0 },
        })
    })
}

/// What no operation may look at in a 32-bit operand.
fn widen(bits: u64, number: Number) -> u64 {
    if matches!(number, I32 | U32 | F32) { bits | 0xdead_beef << 32 } else { bits }
}

fn apply(verb: Verb, number: Number, old: u64, operand: u64, expected: u64) -> u64 {
    let (operand, expected) = (widen(operand, number), widen(expected, number));
    Atomic { verb, number, operand, expected }.apply(old)
}

macro_rules! integer {
    ($name:ident, $number:expr, $type:ty, $bits:ty) => {
        proptest! {
            #[test]
            fn $name([old, operand, expected] in prop::array::uniform3(prop_oneof![
                any::<$type>(),
                select(&[0, 1, !0, <$type>::MIN, <$type>::MAX][..]),
            ])) {
                let bits = |value: $type| u64::from(value as $bits);
                for verb in VERBS {
                    let wanted = match verb {
                        Add => old.wrapping_add(operand),
                        Subtract => old.wrapping_sub(operand),
                        Multiply => old.wrapping_mul(operand),
                        Min => if operand < old { operand } else { old },
                        Max => if operand > old { operand } else { old },
                        And => old & operand,
                        Or => old | operand,
                        Xor => old ^ operand,
                        Swap => operand,
                        CompareSwap => if old == expected { operand } else { old },
                        Get => old,
                        _ => unreachable!(),
                    };
                    let found = apply(verb, $number, bits(old), bits(operand), bits(expected));
                    prop_assert_eq!(found, bits(wanted), "{:?}", verb);
                }
                let swapped = apply(CompareSwap, $number, bits(old), bits(operand), bits(old));
                prop_assert_eq!(swapped, bits(operand));
            }
        }
    };
}

macro_rules! float {
    ($name:ident, $number:expr, $type:ident) => {
        proptest! {
            #[test]
            fn $name([old, operand] in prop::array::uniform2(prop_oneof![
                prop::num::$type::ANY,
                -9.0..9.0 as $type,
                select(&[0.0, -0.0, $type::NAN, $type::INFINITY, $type::MIN][..]),
            ])) {
                let bits = |value: $type| u64::from(value.to_bits());
                let run = |verb, expected| apply(verb, $number, bits(old), bits(operand), expected);
                let pick = |wins: bool| if wins || old.is_nan() { operand } else { old };
                for (verb, wanted) in [
                    (Add, old + operand),
                    (Subtract, old - operand),
                    (Multiply, old * operand),
                    (Min, pick(operand < old)),
                    (Max, pick(operand > old)),
                ] {
                    // The language leaves open which NaN comes out, and which zero is the lesser.
                    let found = $type::from_bits(run(verb, 0).try_into().unwrap());
                    let same = match verb {
                        _ if wanted.is_nan() => found.is_nan(),
                        Min | Max => found == wanted,
                        _ => bits(found) == bits(wanted),
                    };
                    prop_assert!(same, "{:?} gave {}, not {}", verb, found, wanted);
                }
                prop_assert_eq!([run(Swap, 0), run(Get, 0)], [bits(operand), bits(old)]);
                // Bits are compared: a NaN matches itself, and one zero does not match the other.
                prop_assert_eq!(run(CompareSwap, bits(old)), bits(operand));
                prop_assert_eq!(run(CompareSwap, bits(-old)), bits(old));
            }
        }
    };
}

integer!(on_i32, I32, i32, u32);
integer!(on_u32, U32, u32, u32);
integer!(on_i64, I64, i64, u64);
integer!(on_u64, U64, u64, u64);
float!(on_f32, F32, f32);
float!(on_f64, F64, f64);
