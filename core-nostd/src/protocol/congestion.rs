//! A peer's round-trip time and congestion window.

use crate::Path;
use crate::wire::WINDOW;

/// The longest that a receiver keeps an acknowledgement back, in microseconds.
pub(super) const ACK_DELAY: u32 = 50;
/// Covers a peer that is busy with something else for a moment.
const PROBE_SLACK: u32 = 50;
/// A peer that has been silent for long is probed this often.
const LONGEST_PROBE: u32 = 250_000;
const FIRST_RTT: u32 = 100;
const FIRST_WINDOW: u16 = 32;
const LEAST_WINDOW: u16 = 4;
/// Leaves sequence numbers for sending on during the two round trips that repair a loss.
const MOST_WINDOW: usize = WINDOW as usize * 3 / 8;
/// After the first loss, the window grows by a frame for this many delivered.
const GROWTH: u16 = 16;

/// The window loses one frame for each lost and gains one for every [`GROWTH`] delivered.
///
/// Under incast it so falls, in one round trip, to what the path delivered. Halving would also
/// punish the odd loss that has nothing to do with load, and starve a link that loses 1%.
pub(super) struct Congestion {
    /// Microseconds, in eighths.
    smoothed: u32,
    pub window: u16,
    /// Up to here the window doubles with each round trip.
    threshold: u16,
    delivered: u16,
    /// The shortest round trip seen, in microseconds.
    pub least_rtt: u16,
}

fn ceiling(path: &Path) -> u16 {
    path.depth.clamp(1, MOST_WINDOW) as u16
}

impl Congestion {
    pub fn new(path: &Path) -> Self {
        Self {
            smoothed: 8 * FIRST_RTT,
            window: FIRST_WINDOW.min(ceiling(path)),
            threshold: u16::MAX,
            delivered: 0,
            least_rtt: u16::MAX,
        }
    }

    #[inline]
    pub fn rtt(&self) -> u32 {
        self.smoothed / 8
    }

    #[inline]
    pub fn sample(&mut self, rtt: u32) {
        // An answer that lay unread while either host computed says nothing about the network.
        let rtt = rtt.min(2 * self.probe_after(0));
        self.least_rtt = self.least_rtt.min(rtt.try_into().unwrap_or(u16::MAX));
        self.smoothed = self.smoothed - self.smoothed.div_ceil(8) + rtt;
    }

    /// How long to wait for progress before the next probe.
    #[inline]
    pub fn probe_after(&self, backoff: u8) -> u32 {
        let first = (2 * self.rtt() + ACK_DELAY + PROBE_SLACK).min(LONGEST_PROBE);
        (first << backoff.min(12)).min(LONGEST_PROBE)
    }

    /// How long an overtaken frame has, from when it was sent, before it counts as lost.
    #[inline]
    pub fn patience(&self) -> u32 {
        self.rtt() + self.rtt() / 4 + 1
    }

    #[inline]
    pub fn on_delivered(&mut self, frames: u16, path: &Path) {
        let gain = if self.window < self.threshold {
            frames
        } else {
            let delivered = self.delivered + frames;
            self.delivered = delivered % GROWTH;
            delivered / GROWTH
        };
        self.window = (self.window + gain).min(ceiling(path));
    }

    pub fn on_lost(&mut self, frames: u16) {
        self.window = self.window.saturating_sub(frames).max(LEAST_WINDOW.min(self.window));
        self.threshold = self.window;
    }

    /// Silence is more often an absent host than a full network, so the way back is the quick one.
    pub fn on_timeout(&mut self) {
        self.threshold = self.threshold.max(self.window);
        self.window = self.window.min(LEAST_WINDOW);
    }
}
