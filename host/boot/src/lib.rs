//! Settings, layout and bootstrap of a Hydrant job.
//!
//! [`Settings`] are what the user asked for, and a [`Plan`] is the checked layout that follows
//! from them. The launcher runs a [`Hub`]; each process of the job reaches it through a
//! [`Bootstrap`], to learn the plan and to exchange addresses before any link is up.
//!
//! Three numberings are used:
//!
//! - A **rank** is a process that runs the user's program.
//! - A **member** is any process of the job: the `n` ranks, then engine `e` as member `n + e`.
//! - A **station** runs the protocol and owns a link: a rank without an engine, or one core of an
//!   engine.

mod bootstrap;
mod briefing;
mod channel;
mod door;
mod error;
mod farewell;
mod foreign;
mod host;
mod hotline;
mod hub;
#[allow(unsafe_code)]
mod inherit;
mod message;
mod plan;
mod settings;
mod survey;
#[allow(unsafe_code)]
mod sys;
mod ticket;
pub mod trace;
mod tuning;

pub use bootstrap::{Bootstrap, is_launched};
pub use briefing::{Briefing, Programs};
pub use door::Door;
pub use error::BootError;
pub use farewell::Farewell;
pub use foreign::{ENGINE_VARIABLE, close_store, load_pmix};
pub use host::{host_name, is_loopback_down};
pub use hotline::Hotline;
pub use hub::{Hub, HubError, Standing};
pub use message::{Call, MAX_CONTRIBUTION, News, Scope};
pub use plan::{
    Hosts, MAX_DPDK_PORTS, MAX_DPDK_STATIONS, MAX_ENGINE_CORES, MAX_MEDIUM_RANGE, MAX_RANKS,
    NetworkKind, Plan, PlanError, Role,
};
pub use settings::{
    DpdkSettings, FaultRates, Interface, LOCAL_RANK_VARIABLE, LinkKind, OfiSettings, OnFailure,
    Pages, PinMode, PinStrategy, Placement, RANK_VARIABLE, RANKS_VARIABLE, REMOTE_SHELL_VARIABLE,
    Registration, Settings, SettingsError, Subnet, ValueError, WaitMode, split_words,
};
pub use ticket::Ticket;
pub use tuning::{Rule, Tuning, TuningError};
