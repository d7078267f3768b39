//! The settings that are one word out of a few.

use std::fmt;
use std::str::FromStr;

use hydrant_core::Strategy;
use serde::{Deserialize, Serialize};

use super::ValueError;

/// What carries traffic between ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    /// Shared memory within a node, and a network between nodes.
    #[default]
    Auto,
    /// Shared memory alone.
    Shm,
    /// Kernel sockets, for all traffic.
    Udp,
    /// A DPDK port, for all traffic.
    Dpdk,
    /// libfabric, for all traffic.
    Ofi,
}

/// Which of libfabric's rules for registering memory are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Registration {
    /// Those that the provider has.
    #[default]
    Auto,
    /// Every one that it can be made to have.
    Strict,
}

/// The memory that DPDK keeps packets in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pages {
    /// Huge pages for a PCI device, and small ones for any other port.
    #[default]
    Auto,
    /// Huge pages.
    Huge,
    /// Ordinary pages.
    Small,
}

/// Who runs the protocol for a rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// The rank itself, inside library calls.
    Inline,
    /// The caller while it is attentive; a sleeping thread takes over once it has not polled for
    /// a few milliseconds.
    #[default]
    Thread,
    /// Its node's engine process.
    Engine,
    /// A card of its own, which makes it a node of its own.
    Firmware,
}

/// What a process does while it has no work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitMode {
    /// Spin briefly, then yield, then sleep.
    #[default]
    Sleep,
    /// Never sleep.
    Spin,
}

/// What becomes of a job when one of its processes dies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnFailure {
    /// The launcher ends it.
    #[default]
    Abort,
    /// The other ranks are told, and go on.
    Continue,
}

/// How paged memory is reached. [`Strategy`] explains each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum PinStrategy {
    #[default]
    Firehose,
    PinEverything,
    Rendezvous,
    Bounce,
}

/// A strategy, with `,strict` after it if an access to memory that is not pinned is to fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct PinMode {
    pub strategy: PinStrategy,
    pub strict: bool,
}

impl From<PinStrategy> for Strategy {
    fn from(strategy: PinStrategy) -> Self {
        match strategy {
            PinStrategy::Firehose => Self::Firehose,
            PinStrategy::PinEverything => Self::PinEverything,
            PinStrategy::Rendezvous => Self::Rendezvous,
            PinStrategy::Bounce => Self::Bounce,
        }
    }
}

impl FromStr for PinMode {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let (strategy, flag) =
            text.split_once(',').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        match flag {
            None | Some("strict") => {
                Ok(Self { strategy: strategy.trim().parse()?, strict: flag.is_some() })
            }
            Some(flag) => Err(unknown("flag", flag, &["strict"])),
        }
    }
}

impl fmt::Display for PinMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.strategy, if self.strict { ",strict" } else { "" })
    }
}

macro_rules! words {
    ($type:ident, $what:literal, $($word:literal => $variant:ident),+) => {
        impl FromStr for $type {
            type Err = ValueError;

            fn from_str(text: &str) -> Result<Self, ValueError> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(unknown($what, text, &[$($word),+])),
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }
    };
}

words!(LinkKind, "link", "auto" => Auto, "shm" => Shm, "udp" => Udp, "dpdk" => Dpdk,
    "ofi" => Ofi);
words!(Registration, "mode", "auto" => Auto, "strict" => Strict);
words!(Pages, "kind of page", "auto" => Auto, "huge" => Huge, "small" => Small);
words!(Placement, "placement", "inline" => Inline, "thread" => Thread, "engine" => Engine,
    "firmware" => Firmware);
words!(PinStrategy, "strategy", "firehose" => Firehose, "pin-everything" => PinEverything,
    "rendezvous" => Rendezvous, "bounce" => Bounce);
words!(OnFailure, "policy", "abort" => Abort, "continue" => Continue);
words!(WaitMode, "wait mode", "sleep" => Sleep, "spin" => Spin);

/// Names a word that is not among `choices`, with the nearest one that is.
pub(super) fn unknown(what: &str, text: &str, choices: &[&str]) -> ValueError {
    let lower = text.to_lowercase();
    let hint = choices
        .iter()
        .min_by_key(|choice| strsim::damerau_levenshtein(&lower, &choice.to_lowercase()))
        .filter(|_| !text.is_empty())
        .map(|nearest| format!("; did you mean `{nearest}`?"))
        .unwrap_or_default();
    let choices = choices.join(", ");
    ValueError(format!("unknown {what} `{text}`{hint} (the choices are {choices})"))
}
