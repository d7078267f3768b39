//! How long collectives take, in network delays.

use hydrant_core::Micros;

use super::{Call, Script};
use crate::{Setting, Step, perform};

/// Between two starts: time for any collective here, and for the network to fall silent.
const INTERVAL: Micros = 1_000_000;

/// Runs `calls` in turn on a calm network, with all ranks starting each at the same moment.
/// Gives the one-way delays from then until the last rank has finished.
pub fn network_delays(ranks: u32, calls: Vec<Call>) -> Vec<f64> {
    let mut setting = Setting::calm(ranks);
    setting.habits.iter_mut().for_each(|habits| habits.limits = Setting::MODEST);
    let steps =
        |call| [Step::Until(call as u64 * INTERVAL), Step::Start(call), Step::AwaitCollectives];
    let program: Vec<_> = (0..calls.len()).flat_map(steps).collect();
    let (_, endings) = perform(&setting, &Script::new(ranks, calls), vec![program; ranks as usize]);
    let ends =
        endings.values().map(|members| members.values().fold(0, |last, it| it.ended.max(last)));
    let times = ends.zip(0..).map(|(end, call)| end - call * INTERVAL);
    times.map(|time| time as f64 / setting.weather.latency as f64).collect()
}
