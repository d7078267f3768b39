//! The same structures on real memory: on real threads, against a `VecDeque`, and under abuse.
#![cfg(not(loom))]

mod oracle;
#[allow(unsafe_code)]
mod scribble;
mod stress;
