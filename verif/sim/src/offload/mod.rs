//! Firehose and calls to offloaded handlers, on memory that knows what is pinned.
//!
//! A test drives a [`Cluster`] step by step, and [`run_seed`] does with random programs.

mod audit;
mod cluster;
mod handler;
mod node;
mod pages;
mod program;

pub use cluster::{Cluster, Outcome, Ticket};
pub use handler::{Answer, Request};
pub use pages::{BUCKET, HEAP, MAPPED, PLAIN, PRIVATE, Pages, SIZE, bucket};
pub use program::{Totals, run_seed};
