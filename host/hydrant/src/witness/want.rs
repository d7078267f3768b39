//! What a wait is for.

use std::borrow::Cow;
use std::fmt;

use hydrant_offload::panel::Whom;

use crate::Rank;

#[derive(Clone, Copy)]
pub(crate) enum Want<'a> {
    Barrier,
    /// A call through the launcher, by its label.
    Call(&'a str),
    Condition,
    Death(Rank),
    Delivery,
    Meeting,
    Notice(u32, u32),
    Operations,
    PassiveMessage,
    Receipt(Rank),
    Room(Rank),
    RoomForCollective,
}

impl Want<'_> {
    pub fn whom(self) -> Whom {
        match self {
            Self::Barrier | Self::Call(_) => Whom::Laggards,
            Self::Death(rank) | Self::Receipt(rank) | Self::Room(rank) => Whom::Rank(rank),
            Self::Delivery | Self::Operations | Self::RoomForCollective => Whom::Debtors,
            Self::Condition | Self::Meeting | Self::Notice(..) | Self::PassiveMessage => {
                Whom::Anyone
            }
        }
    }

    /// In a timeline.
    pub fn name(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Barrier => "barrier",
            Self::Call(label) => return call_in(label).to_owned().into(),
            Self::Condition => "wait for a condition",
            Self::Death(_) => "kill",
            Self::Delivery => "wait for delivery",
            Self::Meeting => "team",
            Self::Notice(..) => "wait for a notification",
            Self::Operations => "wait for operations",
            Self::PassiveMessage => "receive",
            Self::Receipt(_) => "wait for a receipt",
            Self::Room(_) | Self::RoomForCollective => "wait for room",
        })
    }
}

/// A label goes on with the call's arguments.
fn call_in(label: &str) -> &str {
    label.split(',').next().unwrap_or(label)
}

/// Words that follow "waits for".
impl fmt::Display for Want<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Barrier => "the job's barrier",
            Self::Call(label) => return write!(f, "all ranks to call {}", call_in(label)),
            Self::Condition => "a condition of the program's own",
            Self::Death(_) => "a killed rank to end",
            Self::Delivery => "what it has sent to be delivered",
            Self::Meeting => "the other members of a new team",
            Self::Notice(start, end) => return write!(f, "a notification in {start}..{end}"),
            Self::Operations => "its operations to finish",
            Self::PassiveMessage => "a passive message",
            Self::Receipt(_) => "a passive message to be received",
            Self::Room(_) => "room to send",
            Self::RoomForCollective => "room for another collective",
        })
    }
}
