//! The built-in reductions, against the language's own arithmetic.

use hydrant_core::Number::{self, *};
use hydrant_core::collective::Kernel;
use hydrant_core::collective::Operator::{self, *};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const OPERATORS: [Operator; 7] = [Sum, Product, Min, Max, And, Or, Xor];
const NUMBERS: [Number; 6] = [I32, U32, F32, I64, U64, F64];

pub fn kernels() -> Vec<Kernel> {
    OPERATORS
        .iter()
        .flat_map(|&operator| NUMBERS.map(|number| Kernel { operator, number }))
        .collect()
}

/// Eight bytes that are often an edge of some type, or two of those.
fn word() -> impl Strategy<Value = u64> {
    let floats = [0.0, -0.0, 1.0, -1.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let edges = [1, u64::MAX, i64::MAX as u64, 0x7ff0_0000_0000_0001];
    let wide = select([&floats.map(f64::to_bits)[..], &edges].concat());
    let edges = [1, u32::MAX, i32::MAX as u32, 0x7f80_0001];
    let half = select([&floats.map(|it| (it as f32).to_bits())[..], &edges].concat());
    let halves =
        (half.clone(), half).prop_map(|(low, high)| u64::from(high) << 32 | u64::from(low));
    prop_oneof![any::<u64>(), wide, halves]
}

fn plain(Kernel { operator, number }: Kernel, a: &[u8], b: &[u8]) -> Vec<u8> {
    macro_rules! read {
        ($type:ty) => {
            [a, b].map(|it| <$type>::from_le_bytes(it.try_into().unwrap()))
        };
    }
    macro_rules! integer {
        ($type:ty) => {{
            let [a, b] = read!($type);
            let all =
                [a.wrapping_add(b), a.wrapping_mul(b), a.min(b), a.max(b), a & b, a | b, a ^ b];
            all[operator as usize].to_le_bytes().into()
        }};
    }
    macro_rules! float {
        ($type:ty) => {{
            let [a, b] = read!($type);
            let numbers = || [a, b].into_iter().filter(|it| !it.is_nan());
            let (min, max) =
                (numbers().min_by(<$type>::total_cmp), numbers().max_by(<$type>::total_cmp));
            let result = [Some(a + b), Some(a * b), min, max][operator as usize];
            result.filter(|it| !it.is_nan()).unwrap_or(<$type>::NAN).to_le_bytes().into()
        }};
    }
    match (number, matches!(operator, And | Or | Xor)) {
        (I32, _) => integer!(i32),
        (I64, _) => integer!(i64),
        (U32, _) | (F32, true) => integer!(u32),
        (U64, _) | (F64, true) => integer!(u64),
        (F32, false) => float!(f32),
        (F64, false) => float!(f64),
        _ => unreachable!(),
    }
}

/// Whether it is a float that arithmetic does not keep the bits of: a NaN, or -0 in a sum.
fn is_restless(Kernel { operator, number }: Kernel, bytes: &[u8]) -> bool {
    let value = match (number, operator) {
        (_, And | Or | Xor) => return false,
        (F32, _) => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
        (F64, _) => f64::from_le_bytes(bytes.try_into().unwrap()),
        _ => return false,
    };
    value.is_nan() || (operator == Sum && value == 0.0 && value.is_sign_negative())
}

proptest! {
    #[test]
    fn a_kernel_gives_the_plain_result_in_either_order(pairs in vec((word(), word()), 0..40), skew in 0..8_usize) {
        let side = |pick: fn(&(u64, u64)) -> u64| {
            Vec::from_iter(vec![0; skew].into_iter().chain(pairs.iter().map(pick).flat_map(u64::to_le_bytes)))
        };
        let (left, right) = (side(|it| it.0), side(|it| it.1));
        let (left, right) = (&left[skew..], &right[skew..]);
        for kernel in kernels() {
            let numbers = left.chunks(kernel.width()).zip(right.chunks(kernel.width()));
            let wanted: Vec<_> = numbers.flat_map(|(a, b)| plain(kernel, a, b)).collect();
            // The three bytes beyond are no number, and are left alone.
            let (mut merged, mut swapped) = (vec![7; left.len() + 3], right.to_vec());
            kernel.merge(&mut merged, left, right);
            kernel.accumulate(&mut swapped, left);
            prop_assert_eq!(merged, [&wanted[..], &[7; 3]].concat(), "{}", kernel);
            prop_assert_eq!(swapped, wanted, "{}", kernel);
        }
    }

    #[test]
    fn an_identity_changes_no_number(word in word()) {
        for kernel in kernels() {
            let (before, mut after) = (word.to_le_bytes(), kernel.identity());
            kernel.accumulate(&mut after, &before);
            for (before, after) in before.chunks(kernel.width()).zip(after.chunks(kernel.width())) {
                prop_assert!(before == after || is_restless(kernel, before), "{kernel}");
            }
        }
    }
}
