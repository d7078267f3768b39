//! Hydrant's real core on a seeded lossy network and a pretend clock.
//!
//! A seed gives a [`Setting`] and a [`Step`] program for each rank, and [`simulate`] runs them. The
//! clock jumps from event to event, and a core is polled only when a frame has arrived, its host
//! has acted or its deadline has passed, so a missing timer shows as a hang.
//!
//! The checks are assertions, so a broken promise and a panic of the core are reported alike:
//!
//! | Checked | In |
//! |---|---|
//! | messages are handled once and intact; atomics form one history | `ledger` |
//! | a collective gives what a sequential reference does, when its flags say | `collective` |
//! | each byte lands once, before its operation finishes, and nothing else is touched | `ram` |
//! | a notification is set once, after the writes before it, while its guard exists | `ram`, `notices` |
//! | each atomic runs once, as a model says, and gives what its word held | `words` |
//! | each operation finishes once, with its data or the right fault | `host`, `task` |
//! | a reply is accepted whenever `can_reply` said so | `driver`, `served` |
//! | progress, also around an absent host; no entry or timer is left at the end | `world` |
//! | only what needs a dead rank fails, and names it; nothing of its lands after the news | `task`, `world` |
//! | only what is pinned is touched; counts return to zero; a call runs once | [`offload`] |
//!
//! A [`scenario`] puts handlers and checks of your own on the same network.

mod collective;
mod driver;
mod host;
mod layout;
mod ledger;
mod letter;
mod mishaps;
mod network;
mod notices;
pub mod offload;
mod plan;
mod program;
mod ram;
mod random;
mod report;
pub mod scenario;
mod seeds;
mod served;
mod setting;
#[allow(unsafe_code)]
mod storage;
mod task;
mod trace;
mod words;
mod world;

pub use collective::{Call, Ending, Endings, Script, Sharing, Team, network_delays};
pub use mishaps::{Death, Partition};
pub use program::{Access, Build, Flaw, Kind, Step};
pub use report::{Report, Stat};
pub use seeds::{Failure, Seeds};
pub use setting::{Habits, MAX_RANKS, Placement, Setting, Stall, Weather};
pub use world::{perform, simulate};

/// Draws a job from `seed` and runs it. `ranks` is from 1 to [`MAX_RANKS`].
pub fn run_seed(seed: u64, ranks: Option<u32>) -> Result<Report, Failure> {
    let command = ranks.map_or("hydrant-sim".into(), |it| format!("hydrant-sim --ranks {it}"));
    seeds::attempt(&command, seed, || {
        let setting = Setting::draw(seed, ranks);
        let (script, programs) = program::draw(&setting);
        perform(&setting, &script, programs).0
    })
}
