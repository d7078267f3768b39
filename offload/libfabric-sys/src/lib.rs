//! A binding to the system's libfabric (1.17 and later, and 2.x), loaded at run time.
//!
//! Building it needs no libfabric. The library exports only a few functions, and the rest are
//! reached through tables in structures that only ever grow, whose starts [`abi`] mirrors.
//!
//! [`Provider::find`] picks a provider, and [`Endpoint::open`] opens a reliable-datagram endpoint.

pub mod abi;
#[allow(unsafe_code)]
mod endpoint;
#[allow(unsafe_code)]
mod library;
#[allow(unsafe_code)]
mod provider;
#[allow(unsafe_code)]
mod transfers;

pub use endpoint::{Endpoint, Region};
pub use provider::{Provider, Rules, Traits};
pub use transfers::{Completion, Context, MOST_SPANS, Refusal, Span};

/// Why libfabric could not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The library did not load.
    #[error(
        "cannot load libfabric: {0}; install version 1.17 or later \
         (on Debian and Ubuntu: apt-get install libfabric1)"
    )]
    NotLoaded(String),
    /// No provider has what is needed.
    #[error("libfabric has no {wanted} for reliable datagrams and RMA; it has {}", list(.found))]
    NoProvider { wanted: String, found: Vec<String> },
    /// libfabric refused a step.
    #[error("libfabric cannot {action}: {reason}")]
    Refused { action: String, reason: String },
}

fn list(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { format!("`{}`", names.join("`, `")) }
}
