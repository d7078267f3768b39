//! Latency and bandwidth against size, on one link. The peers and the floor take turns as in a row.

use super::tick;
use crate::gasnet::{self, Conduit};
use crate::part::{Part, pair, part};
use crate::plot::{Axis, Plot, Scale, Series};
use crate::programs::Kit;
use crate::rank::{Trial, floors, link};
use crate::runner::{Jobs, Peer};
use crate::ucx::{Choices, Rival, choices};
use crate::unit::MIB;
use crate::{Result, mpi};

#[derive(Clone, Copy)]
pub enum Measure {
    Latency,
    Bandwidth,
}

impl Measure {
    fn sizes(self) -> &'static [usize] {
        match self {
            // As far as one datagram goes, and so one message of GASNet's udp.
            Self::Latency => &[8, 32, 128, 512, 2 << 10, 8 << 10, 32 << 10],
            Self::Bandwidth => &[16, 64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, MIB],
        }
    }

    fn trial(self) -> &'static Trial {
        match self {
            Self::Latency => &link::PING_PONG,
            Self::Bandwidth => &link::BANDWIDTH,
        }
    }

    /// With its label, and the largest size that it takes.
    fn floor(self, link: &str) -> (&'static str, Part, usize) {
        let (label, trial, most) = match (self, link) {
            (Self::Bandwidth, _) => ("memcpy", &floors::MEMCPY, MIB),
            (Self::Latency, "shm") => ("bare shared memory", &floors::COPIES, MIB),
            (Self::Latency, "dpdk") => ("bare memif", &floors::MEMIF, floors::LARGEST_FRAME),
            (Self::Latency, _) => ("bare UDP sockets", &floors::SOCKETS, MIB),
        };
        // DPDK starts once in a process, so no floor shares a job with it.
        (label, part(pair(if link == "udp" { link } else { "shm" }), trial), most)
    }

    fn ucx(self, is_shared: bool) -> &'static Choices {
        match (self, is_shared) {
            (Self::Latency, true) => &choices::SHM_LATENCIES,
            (Self::Latency, false) => &choices::TCP_LATENCIES,
            (Self::Bandwidth, true) => &choices::SHM_BANDWIDTHS,
            (Self::Bandwidth, false) => &choices::TCP_BANDWIDTHS,
        }
    }

    pub fn gasnet_twin(self, link: &str) -> gasnet::Twin {
        gasnet::Twin { trial: self.trial(), ranks: 2, conduit: Conduit::beside(link) }
    }

    /// `costs` has so many rounds of each size in turn.
    fn series(self, label: &str, costs: &[f64], rounds: u32) -> Series {
        let points =
            self.sizes().iter().zip(costs.chunks(rounds as usize)).map(|(&size, costs)| {
                let figure = move |&seconds: &f64| match self {
                    Self::Latency => seconds * 1e6,
                    Self::Bandwidth => size as f64 / seconds * 1e-9,
                };
                (size as f64, costs.iter().map(figure))
            });
        Series::new(label, points)
    }

    fn plot(self, link: &str, series: Vec<Series>) -> Plot {
        let (title, y) = match self {
            Self::Latency => (
                format!("A message into the other's memory, and one back, on {link}"),
                Axis::new("Round trip", "µs", Scale::Decades),
            ),
            Self::Bandwidth => (
                format!("A stream of puts (in MPI, of sends), on {link}"),
                Axis::new("Bandwidth", "GB/s", Scale::Decades),
            ),
        };
        Plot::new(title, Axis::of_bytes("Message size"), y, series)
    }
}

pub fn measure(kit: &Kit, measure: Measure, link: &str, rounds: u32) -> Result<Plot> {
    let (programs, trial, shared) = (&kit.programs, measure.trial(), link == "shm");
    let [way, conduit] = if shared { ["shared", "smp"] } else { ["TCP", "udp"] };
    let ucx = Rival::choose(measure.ucx(shared), programs);
    let mpi = kit.mpi.start(mpi::Twin { trial, ranks: 2, shared }, &programs.own);
    let mut peers = vec![
        (format!("UCX's UCP, {way}"), Peer::new(ucx)),
        (format!("Open MPI, {way}"), Peer::new(mpi)),
    ];
    if kit.gasnet.has_peer() {
        let gasnet = kit.gasnet.start_peer(measure.gasnet_twin(link), programs);
        peers.push((format!("GASNet, {conduit}"), Peer::new(gasnet)));
    }
    let (subject, (label, floor, largest)) = (part(pair(link), trial), measure.floor(link));
    let (mut jobs, mut own, mut bare) = (Jobs::new(programs), Vec::new(), Vec::new());
    for &size in measure.sizes() {
        for _ in 0..rounds {
            peers.iter_mut().for_each(|(_, peer)| peer.turn(size));
            own.push(jobs.turn(&subject.sized(size))?[0]);
            if size <= largest {
                bare.push(jobs.turn(&floor.sized(size))?[0]);
            }
        }
        tick();
    }
    jobs.finish()?;

    let mut plot = measure.plot(link, vec![measure.series("Hydrant", &own, rounds)]);
    for (label, peer) in peers {
        let costs = peer.costs().inspect_err(|why| plot.gaps.push(format!("{label}: {why}.")));
        plot.series.push(measure.series(&label, &costs.unwrap_or_default(), rounds));
    }
    plot.series.push(measure.series(label, &bare, rounds).reference());
    Ok(plot)
}
