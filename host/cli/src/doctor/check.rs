//! The checks, and what each one does.

use std::time::Duration;

use clap::ValueEnum;

use super::rank::Trial;
use super::remedy::Problem;
use super::{job, system};

/// What was seen to work, or why not.
pub type Outcome = Result<String, Problem>;

/// One line of the report, in its order.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Check {
    Shm,
    Udp,
    Dpdk,
    Ofi,
    Inline,
    Thread,
    Engine,
    Firmware,
    Bind,
    LockedMemory,
    UdpBuffers,
    Ebpf,
    DpdkDrivers,
    Pmix,
}

impl Check {
    pub(super) fn name(self) -> String {
        self.to_possible_value().expect("no check is skipped").get_name().to_owned()
    }

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Shm | Self::Udp | Self::Dpdk | Self::Ofi => "link",
            Self::Inline | Self::Thread | Self::Engine | Self::Firmware => "placement",
            _ => "feature",
        }
    }

    /// Whether it should work on any Linux, with nothing installed or tuned.
    pub(super) fn is_built_in(self) -> bool {
        matches!(self, Self::Shm | Self::Udp | Self::Inline | Self::Thread | Self::Engine)
    }

    /// The user's settings that its job keeps. None of them can take it off this machine.
    pub(super) fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Ofi => &["HYDRANT_OFI_PROVIDER", "HYDRANT_OFI_REGISTRATION"],
            Self::Firmware => &["HYDRANT_FIRMWARE", "HYDRANT_QEMU"],
            _ => &[],
        }
    }

    /// What a user loses if it fails, where its name does not say.
    pub(super) fn purpose(self) -> Option<&'static str> {
        Some(match self {
            Self::Bind => "bound memory, and collectives on large heap buffers, under an engine",
            Self::LockedMemory => "paged memory with the default --pin-budget",
            Self::UdpBuffers => "the udp link's full bandwidth",
            Self::Ebpf => "compiling offloaded handlers in C",
            Self::DpdkDrivers => "any --dpdk-port but af_packet",
            Self::Pmix => "jobs under Open MPI's mpirun, or srun --mpi=pmix",
            _ => return None,
        })
    }

    pub(super) fn make(self, limit: Duration) -> Outcome {
        let run = |options: &str, trial| job::run(self, options, trial, limit);
        if matches!(self, Self::Udp | Self::Ofi | Self::Firmware) {
            system::loopback()?;
        }
        match self {
            Self::Shm => run("--link shm", Trial::Data),
            Self::Udp | Self::Ofi => run(&format!("--link {}", self.name()), Trial::Frames),
            Self::Dpdk => system::dpdk().and_then(|()| run("--link dpdk", Trial::Frames)),
            // On shared memory, so that a broken network is not blamed on a placement.
            Self::Inline | Self::Thread | Self::Engine => {
                run(&format!("--link shm --progress {}", self.name()), Trial::Handler)
            }
            Self::Firmware => run("--link udp --progress thread,firmware", Trial::Frames),
            Self::Bind => run("--link shm --progress engine", Trial::Bind),
            Self::LockedMemory => run("--link shm --pinning pin-everything", Trial::Pin),
            Self::Ebpf => run("--link shm", Trial::Ebpf),
            Self::UdpBuffers => system::udp_buffers(),
            Self::DpdkDrivers => system::dpdk_drivers(),
            Self::Pmix => system::pmix(),
        }
    }
}
