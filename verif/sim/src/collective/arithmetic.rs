//! Reductions a number at a time, which share no code with the core's kernels.

use hydrant_core::Number;
use hydrant_core::collective::{Kernel, Kind, Operator, Reduction};

/// Sums and products of these are exact, so every order gives the same bits.
const EXACT: [f64; 8] = [1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 0.0, -0.0];
const RARE: [f64; 4] = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

pub fn is_float(number: Number) -> bool {
    matches!(number, Number::F32 | Number::F64)
}

/// Turns noise into floats whose reduction does not depend on the order.
pub fn make_exact(number: Number, bytes: &mut [u8]) {
    let pick = |noise: u8| match usize::from(noise) {
        rare @ ..12 => RARE[rare % 4],
        common => EXACT[common % 8],
    };
    if number == Number::F32 {
        bytes.as_chunks_mut().0.iter_mut().for_each(|it| *it = (pick(it[0]) as f32).to_le_bytes());
    } else {
        bytes.as_chunks_mut().0.iter_mut().for_each(|it| *it = pick(it[0]).to_le_bytes());
    }
}

/// Leaves in `right` what `left` and it come to.
pub fn combine(kind: Kind, reduction: Reduction, left: &[u8], right: &mut [u8]) {
    let width = reduction.width() as usize;
    assert!(left.len() == right.len() && left.len().is_multiple_of(width), "a split element");
    let is_scan = matches!(kind, Kind::Scan | Kind::ExclusiveScan);
    match reduction {
        Reduction::Builtin(kernel) if width == 4 => numbers::<4>(kernel, left, right),
        Reduction::Builtin(kernel) => numbers::<8>(kernel, left, right),
        // An element's first byte is treated apart, so that a wrong boundary shows.
        Reduction::User(_) => {
            for (left, right) in left.chunks(width).zip(right.chunks_mut(width)) {
                right[0] = if is_scan { compose(left[0], right[0]) } else { left[0] ^ right[0] };
                (1..width).for_each(|at| right[at] = right[at].wrapping_add(left[at]));
            }
        }
    }
}

/// Each byte is a map `x -> ax + b` modulo 16, with `a` odd. Their order matters.
fn compose(first: u8, second: u8) -> u8 {
    let [(a, b), (c, d)] = [first, second].map(|it| (it >> 4 | 1, it & 15));
    (a * c) << 4 | (b * c + d) & 15
}

fn numbers<const WIDTH: usize>(kernel: Kernel, left: &[u8], right: &mut [u8]) {
    let read = |bytes: &[u8; WIDTH]| {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    };
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks_mut().0) {
        let result = number(kernel, read(left), read(right));
        right.copy_from_slice(&result.to_le_bytes()[..WIDTH]);
    }
}

#[inline(always)]
fn number(Kernel { operator, number }: Kernel, a: u64, b: u64) -> u64 {
    let value = |bits: u64| match number {
        Number::I32 => i128::from(bits as i32),
        Number::I64 => i128::from(bits as i64),
        _ => i128::from(bits),
    };
    match operator {
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        _ if number == Number::F64 => float(operator, [a, b].map(f64::from_bits)).to_bits(),
        _ if number == Number::F32 => {
            let operands = [a, b].map(|bits| f32::from_bits(bits as u32).into());
            (float(operator, operands) as f32).to_bits().into()
        }
        Operator::Sum => a.wrapping_add(b),
        Operator::Product => a.wrapping_mul(b),
        Operator::Min => value(a).min(value(b)) as u64,
        Operator::Max => value(a).max(value(b)) as u64,
        _ => unreachable!("the model has no {operator:?}"),
    }
}

fn float(operator: Operator, [a, b]: [f64; 2]) -> f64 {
    let numbers = [a, b].into_iter().filter(|it| !it.is_nan());
    let result = match operator {
        Operator::Sum => Some(a + b),
        Operator::Product => Some(a * b),
        Operator::Min => numbers.min_by(f64::total_cmp),
        _ => numbers.max_by(f64::total_cmp),
    };
    result.filter(|it| !it.is_nan()).unwrap_or(f64::NAN)
}

/// One number that changes no other.
pub fn identity(kernel: Kernel) -> Vec<u8> {
    let float = |value: f64| match kernel.number {
        Number::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    let bits: u64 = match (kernel.operator, kernel.number) {
        (Operator::Product, number) if is_float(number) => float(1.0),
        (Operator::Min, number) if is_float(number) => float(f64::INFINITY),
        (Operator::Max, number) if is_float(number) => float(f64::NEG_INFINITY),
        (Operator::Product, _) => 1,
        (Operator::Min, Number::I32) => i32::MAX as u64,
        (Operator::Min, Number::I64) => i64::MAX as u64,
        (Operator::Max, Number::I32) => i32::MIN as u64,
        (Operator::Max, Number::I64) => i64::MIN as u64,
        (Operator::Min | Operator::And, _) => u64::MAX,
        _ => 0,
    };
    bits.to_le_bytes()[..kernel.width()].into()
}
