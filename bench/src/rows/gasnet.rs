//! Stand-ins for GASNet-EX 2025.8.0: its costs as multiples of a floor, taken on an AMD Zen 2.

use crate::unit::MIB;

/// Cores that are near each other, and cores that are far apart.
type NearFar = [f64; 2];

/// The floors' round trips beside which GASNet was measured.
const SHM_FLOOR: NearFar = [0.14e-6, 0.58e-6];
const UDP_FLOOR: NearFar = [5.5e-6, 9.4e-6];

/// Operations that GASNet completed in one of the floor's round trips.
#[derive(Clone, Copy)]
pub struct Estimate {
    floor: NearFar,
    operations: NearFar,
}

pub const SHM_ROUND_TRIP: Estimate = Estimate { floor: SHM_FLOOR, operations: [1.0 / 1.8; 2] };
pub const SHM_AM_RATE: Estimate = Estimate { floor: SHM_FLOOR, operations: [1.8, 4.1] };
pub const SHM_BARRIER: Estimate = Estimate { floor: SHM_FLOOR, operations: [1.0 / 1.14; 2] };
pub const UDP_ROUND_TRIP: Estimate = Estimate { floor: UDP_FLOOR, operations: [1.0 / 1.25; 2] };
pub const UDP_RATE: Estimate = Estimate { floor: UDP_FLOOR, operations: [1.3; 2] };
pub const UDP_BARRIER: Estimate = Estimate { floor: UDP_FLOOR, operations: [1.0 / 1.8; 2] };
pub const UDP_BANDWIDTH: Estimate =
    Estimate { floor: UDP_FLOOR, operations: [16_500.0 / MIB as f64, 19_700.0 / MIB as f64] };

/// Eight ranks on two cores took 13 µs, which is read the stricter way, as the figure for far cores.
///
/// Much of it is context switches, which do not follow the floor. What near cores can save is the
/// 0.39 µs that they save a barrier of two, on each of a core's 12 signals: that leaves 8.3 µs.
pub const SHM_BARRIER_8: Estimate =
    Estimate { floor: SHM_FLOOR, operations: [SHM_FLOOR[0] / 8.3e-6, SHM_FLOOR[1] / 13e-6] };
/// 165 µs is 30 near floors and 254 µs is 27 far ones. The stricter is used for both.
pub const UDP_BARRIER_8: Estimate = Estimate { floor: UDP_FLOOR, operations: [1.0 / 27.0; 2] };

impl Estimate {
    /// GASNet's likely cost in a round where the floor's round trip took `floor` seconds.
    pub fn cost(&self, floor: f64) -> f64 {
        let farness = ((floor - self.floor[0]) / (self.floor[1] - self.floor[0])).clamp(0.0, 1.0);
        let [near, far] = self.operations;
        floor / (near + (far - near) * farness)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_estimate_stays_between_near_and_far() {
        for (floor, messages) in [(0.05e-6, 1.8), (0.36e-6, 2.95), (5e-6, 4.1)] {
            assert!((floor / super::SHM_AM_RATE.cost(floor) - messages).abs() < 1e-9);
        }
    }
}
