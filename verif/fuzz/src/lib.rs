//! Fuzz targets for Hydrant's own parsers. Each takes any bytes, and panics if a check fails.
//!
//! `verif/fuzz/run` drives them with libFuzzer, and this crate's tests with seeded mutations.

mod bootstrap;
mod descriptors;
mod ebpf;
mod frames;
mod hostfile;
mod marks;
mod rig;
mod script;

// These two are private to a program and to the users' crate, so their files are compiled here too.
#[allow(dead_code, reason = "files are not read here")]
#[path = "../../../host/cli/src/run/hostfile.rs"]
mod machine_file;
#[path = "../../../host/hydrant/src/offload/object.rs"]
mod object_file;

pub use marks::marks_of;
pub use rig::node::Record;

/// One parser, with the live code behind it.
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Sound inputs, for mutations to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// What the seeds and a few mutations of them must reach.
    pub marks: &'static [&'static str],
}

pub static TARGETS: [Target; 5] =
    [frames::TARGET, descriptors::TARGET, ebpf::TARGET, bootstrap::TARGET, hostfile::TARGET];
