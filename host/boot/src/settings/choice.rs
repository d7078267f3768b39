//! The settings that are one word out of a few.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ValueError;

/// What carries traffic between ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    /// Shared memory within a node, UDP between nodes.
    #[default]
    Auto,
    /// Shared memory alone.
    Shm,
    /// Kernel sockets, for all traffic.
    Udp,
    /// A DPDK port, for all traffic.
    Dpdk,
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

macro_rules! words {
    ($type:ident, $what:literal, $($word:literal => $variant:ident),+; unbuilt: $unbuilt:expr) => {
        impl FromStr for $type {
            type Err = ValueError;

            fn from_str(text: &str) -> Result<Self, ValueError> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(refuse($what, text, &[$($word),+], $unbuilt)),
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

words!(LinkKind, "link", "auto" => Auto, "shm" => Shm, "udp" => Udp, "dpdk" => Dpdk;
    unbuilt: &["ofi"]);
words!(Placement, "placement", "inline" => Inline, "thread" => Thread, "engine" => Engine;
    unbuilt: &["firmware"]);
words!(WaitMode, "wait mode", "sleep" => Sleep, "spin" => Spin; unbuilt: &[]);

fn refuse(what: &str, text: &str, choices: &[&str], unbuilt: &[&str]) -> ValueError {
    if unbuilt.contains(&text) {
        let choices = choices.join(", ");
        ValueError(format!("the {what} `{text}` is not built; the choices are {choices}"))
    } else {
        unknown(what, text, choices)
    }
}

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
