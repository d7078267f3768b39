//! The built-in reductions, as loops that a compiler vectorises.
//!
//! Each gives the same bits whichever operand comes first, so two ranks that swap their values
//! end with the same one.

use core::fmt;

use zerocopy::TryFromBytes;

use crate::Number;

/// How two numbers become one. Integers wrap, and a float's minimum and maximum pass over NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Operator {
    Sum,
    Product,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// An operator on one type of number. The bitwise ones treat a float as its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Kernel {
    pub operator: Operator,
    pub number: Number,
}

/// Where the left operands are.
#[derive(Clone, Copy)]
enum Left<'b> {
    InPlace,
    Apart(&'b [u8]),
}

macro_rules! each {
    ($type:ty, $into:expr, $left:expr, $right:expr, $combine:expr) => {{
        const WIDTH: usize = size_of::<$type>();
        let combine = |a: [u8; WIDTH], b: [u8; WIDTH]| -> [u8; WIDTH] {
            let result: $type = $combine(<$type>::from_le_bytes(a), <$type>::from_le_bytes(b));
            result.to_le_bytes()
        };
        let pairs = $into.as_chunks_mut::<WIDTH>().0.iter_mut().zip($right.as_chunks::<WIDTH>().0);
        match $left {
            Left::InPlace => {
                for (into, right) in pairs {
                    *into = combine(*into, *right);
                }
            }
            Left::Apart(left) => {
                for ((into, right), left) in pairs.zip(left.as_chunks::<WIDTH>().0) {
                    *into = combine(*left, *right);
                }
            }
        }
    }};
}

macro_rules! integers {
    ($type:ty, $operator:expr, $($buffers:expr),+) => {
        match $operator {
            Operator::Sum => each!($type, $($buffers),+, <$type>::wrapping_add),
            Operator::Product => each!($type, $($buffers),+, <$type>::wrapping_mul),
            Operator::Min => each!($type, $($buffers),+, <$type>::min),
            _ => each!($type, $($buffers),+, <$type>::max),
        }
    };
}

/// Hardware passes on the first NaN that it is given, and takes −0 for +0. Both depend on order.
macro_rules! floats {
    ($type:ty, $operator:expr, $($buffers:expr),+) => {{
        let plain = |x: $type| if x.is_nan() { <$type>::NAN } else { x };
        let pick = |a: $type, b: $type, a_wins: bool, tie: $type| {
            plain(if a == b { tie } else if a_wins | b.is_nan() { a } else { b })
        };
        match $operator {
            Operator::Sum => each!($type, $($buffers),+, |a, b| plain(a + b)),
            Operator::Product => each!($type, $($buffers),+, |a, b| plain(a * b)),
            Operator::Min => each!($type, $($buffers),+, |a: $type, b: $type| {
                pick(a, b, a < b, <$type>::from_bits(a.to_bits() | b.to_bits()))
            }),
            _ => each!($type, $($buffers),+, |a: $type, b: $type| {
                pick(a, b, a > b, <$type>::from_bits(a.to_bits() & b.to_bits()))
            }),
        }
    }};
}

impl Kernel {
    /// The bytes of one number.
    #[inline(always)]
    pub const fn width(self) -> usize {
        self.number.width()
    }

    /// Combines each number of `into` with that of `right`, as far as both reach.
    #[inline(always)]
    pub fn accumulate(self, into: &mut [u8], right: &[u8]) {
        self.run(into, Left::InPlace, right);
    }

    /// Fills `into` with the numbers of `left` combined with those of `right`.
    #[inline(always)]
    pub fn merge(self, into: &mut [u8], left: &[u8], right: &[u8]) {
        self.run(into, Left::Apart(left), right);
    }

    #[inline(always)]
    fn run(self, into: &mut [u8], left: Left, right: &[u8]) {
        match (self.operator, self.number) {
            (Operator::And, _) => each!(u32, into, left, right, |a, b| a & b),
            (Operator::Or, _) => each!(u32, into, left, right, |a, b| a | b),
            (Operator::Xor, _) => each!(u32, into, left, right, |a, b| a ^ b),
            (operator, Number::I32) => integers!(i32, operator, into, left, right),
            (operator, Number::U32) => integers!(u32, operator, into, left, right),
            (operator, Number::I64) => integers!(i64, operator, into, left, right),
            (operator, Number::U64) => integers!(u64, operator, into, left, right),
            (operator, Number::F32) => floats!(f32, operator, into, left, right),
            (operator, Number::F64) => floats!(f64, operator, into, left, right),
        }
    }

    /// Eight bytes of the number that changes nothing.
    pub fn identity(self) -> [u8; 8] {
        let float = |x: f32| [x.to_bits().into(), f64::from(x).to_bits()];
        let [narrow, wide]: [u64; 2] = match (self.operator, self.number) {
            (Operator::Sum | Operator::Or | Operator::Xor, _) => [0, 0],
            (Operator::Product, Number::F32 | Number::F64) => float(1.0),
            (Operator::Product, _) => [1, 1],
            (Operator::Min, Number::F32 | Number::F64) => float(f32::INFINITY),
            (Operator::Max, Number::F32 | Number::F64) => float(f32::NEG_INFINITY),
            (Operator::Min, Number::I32 | Number::I64) => [i32::MAX as u64, i64::MAX as u64],
            (Operator::Max, Number::I32 | Number::I64) => [1 << 31, 1 << 63],
            (Operator::Min | Operator::And, _) => [u32::MAX.into(), u64::MAX],
            (Operator::Max, _) => [0, 0],
        };
        if self.width() == 4 { narrow << 32 | narrow } else { wide }.to_le_bytes()
    }

    /// A number from 1 to 63.
    pub(crate) const fn code(self) -> u8 {
        1 + ((self.operator as u8) << 3 | self.number as u8)
    }

    pub(crate) fn from_code(code: u8) -> Option<Self> {
        let code = code.checked_sub(1)?;
        Some(Self {
            operator: Operator::try_read_from_bytes(&[code >> 3]).ok()?,
            number: Number::try_read_from_bytes(&[code & 7]).ok()?,
        })
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let operator = ["sum", "product", "minimum", "maximum", "and", "or", "xor"];
        let number = ["i32", "u32", "f32", "i64", "u64", "f64"];
        write!(out, "{} of {}", operator[self.operator as usize], number[self.number as usize])
    }
}
