//! An axis fitted to its values: where they lie on it, and its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::{Axis, Scale};
use crate::Result;
use crate::unit::round_bytes;

const MOST_TICKS: usize = 12;

#[derive(Clone)]
pub struct Ruler {
    pub ends: Range<f64>,
    ticks: Vec<f64>,
    is_logarithmic: bool,
}

impl Ruler {
    pub fn fit(axis: &Axis, values: impl Iterator<Item = f64>) -> Result<Self> {
        let (values, is_logarithmic) = (Vec::from_iter(values), axis.is_logarithmic());
        if let Some(it) = values.iter().find(|it| !it.is_finite() || is_logarithmic && **it <= 0.0)
        {
            return Err(format!("{it} cannot be drawn as {}", axis.caption()).into());
        }
        let least = values.iter().copied().reduce(f64::min).ok_or("there is nothing to draw")?;
        let most = values.into_iter().fold(least, f64::max);
        let (ends, ticks): (_, Vec<f64>) = match &axis.scale {
            Scale::Groups(names) => {
                (-0.5..names.len() as f64 - 0.5, (0..names.len()).map(|it| it as f64).collect())
            }
            Scale::Doublings => {
                let powers = least.log2().ceil() as i32..most.log2().floor() as i32 + 1;
                let step = powers.len().div_ceil(MOST_TICKS).max(1);
                (least / 1.3..most * 1.3, powers.step_by(step).map(|it| 2f64.powi(it)).collect())
            }
            Scale::Decades => {
                let (ends, is_wide) = (least / 1.5..most * 1.5, most / least > 1e3);
                let ticks = round_numbers().step_by(if is_wide { 3 } else { 1 });
                (ends.clone(), ticks.filter(|it| ends.contains(it)).collect())
            }
            Scale::Linear => {
                // The room above the values is for the marks.
                let top = if most > 0.0 { most * 1.15 } else { 1.0 };
                let step = round_numbers().find(|it| top / it < MOST_TICKS as f64).unwrap_or(top);
                let ticks = (0..).map(|it| f64::from(it) * step).take_while(|&it| it <= top);
                (0.0..top, ticks.collect())
            }
        };
        Ok(Self { ends, ticks, is_logarithmic })
    }
}

/// 1, 2 and 5 times each power of ten.
fn round_numbers() -> impl Iterator<Item = f64> {
    (-6..15).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10f64.powi(power)))
}

impl Ranged for Ruler {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [start, value, end] = [self.ends.start, *value, self.ends.end]
            .map(|it| if self.is_logarithmic { it.ln() } else { it });
        from + (f64::from(to - from) * (value - start) / (end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> Range<f64> {
        self.ends.clone()
    }
}

impl Axis {
    fn is_logarithmic(&self) -> bool {
        matches!(self.scale, Scale::Decades | Scale::Doublings)
    }

    pub(super) fn caption(&self) -> String {
        let remarks = [self.unit, if self.is_logarithmic() { "logarithmic" } else { "" }];
        match Vec::from_iter(remarks.into_iter().filter(|it| !it.is_empty())).join(", ") {
            remarks if remarks.is_empty() => self.quantity.into(),
            remarks => format!("{} ({remarks})", self.quantity),
        }
    }

    pub(super) fn label(&self, tick: f64) -> String {
        match &self.scale {
            Scale::Groups(names) => names[tick as usize].clone(),
            _ if self.unit == Self::BYTES => round_bytes(tick as usize),
            // Single precision drops the noise of a product such as 3 × 0.1.
            _ => (tick as f32).to_string(),
        }
    }
}
