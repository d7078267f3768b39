//! How figures are shown. Everything is measured as a cost, of which less is better.

use serde::Serialize;

/// The size of a large put.
pub const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Seconds,
    /// The cost is seconds for one operation.
    PerSecond,
    /// The cost is seconds for one MiB.
    BytesPerSecond,
    /// The cost is the share of a transfer's time that computation does not hide.
    Overlap,
    Cores,
    Bytes,
    Count,
    /// One-way trips through the simulator's network.
    Delays,
}

impl Unit {
    pub fn more_is_better(self) -> bool {
        matches!(self, Self::PerSecond | Self::BytesPerSecond | Self::Overlap)
    }

    /// A cost, as a figure in this unit.
    pub fn figure(self, cost: f64) -> f64 {
        match self {
            Self::PerSecond => 1.0 / cost,
            Self::BytesPerSecond => MIB as f64 / cost,
            Self::Overlap => 1.0 - cost,
            Self::Seconds | Self::Cores | Self::Bytes | Self::Count | Self::Delays => cost,
        }
    }

    pub fn show(self, figure: f64) -> String {
        let (scale, name) = match self {
            Self::Seconds if figure < 1e-7 => (1e9, " ns"),
            Self::Seconds if figure < 1e-3 => (1e6, " µs"),
            Self::Seconds => (1e3, " ms"),
            Self::PerSecond => (1e-6, " M/s"),
            Self::BytesPerSecond => (1e-9, " GB/s"),
            Self::Overlap | Self::Cores => (100.0, "%"),
            Self::Bytes if figure < 1024.0 => (1.0, " B"),
            Self::Bytes if figure < MIB as f64 => (1.0 / 1024.0, " KiB"),
            Self::Bytes => (1.0 / MIB as f64, " MiB"),
            Self::Count => return figure.to_string(),
            Self::Delays => (1.0, " delays"),
        };
        digits(figure * scale) + name
    }
}

/// A size that was chosen, not measured, in the largest unit that divides it.
pub fn round_bytes(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}

/// Three significant digits, or all of a larger whole part.
pub fn digits(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_are_shown_in_their_units() {
        let show = |unit: Unit, cost| unit.show(unit.figure(cost));
        assert_eq!(show(Unit::Seconds, 3.6e-7), "0.360 µs");
        assert_eq!(show(Unit::Seconds, 0.954), "954 ms");
        assert_eq!(show(Unit::PerSecond, 8e-8), "12.5 M/s");
        assert_eq!(show(Unit::BytesPerSecond, 1e-3), "1.05 GB/s");
        assert_eq!(show(Unit::Cores, 0.0), "0%");
        assert_eq!([245.0, 262_144.0].map(|it| show(Unit::Bytes, it)), ["245 B", "256 KiB"]);
    }
}
