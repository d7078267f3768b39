//! The checks that need no job: libraries that load, and what a socket is granted.

use hydrant_dpdk_sys::Error;
use hydrant_offload::link::SOCKET_BUFFER;
use rustix::net::{AddressFamily, SocketType, socket, sockopt};

use super::check::Outcome;
use super::remedy::{Fix, Problem, without_advice};

pub fn loopback() -> Result<(), Problem> {
    if hydrant_boot::is_loopback_down() {
        let reason = "the loopback interface is down".to_owned();
        return Err(Problem { reason, fix: Fix::plain("sudo ip link set lo up") });
    }
    Ok(())
}

pub fn dpdk() -> Result<(), Problem> {
    hydrant_dpdk_sys::available().map_err(no_dpdk)
}

pub fn dpdk_drivers() -> Outcome {
    hydrant_dpdk_sys::drivers_available().map_err(no_dpdk)?;
    Ok("DPDK's shared libraries load; no port was opened".to_owned())
}

fn no_dpdk(error: Error) -> Problem {
    let (packages, note) = match error {
        Error::NotBuilt { .. } => (
            "libdpdk-dev pkg-config",
            "then build and install hydrant again, with BUILD_WITH_DPDK unset",
        ),
        _ => (
            "libdpdk-dev",
            "if that is not the release that hydrant was built with, build it again",
        ),
    };
    let fix = Fix::new(Fix::install(packages).command, note);
    Problem { reason: without_advice(&error.to_string()), fix }
}

pub fn pmix() -> Outcome {
    hydrant_boot::load_pmix().map_err(|why| Problem {
        reason: format!("cannot load PMIx: {why}"),
        fix: Fix::install("libpmix-dev"),
    })?;
    Ok("its library loads; no launcher was run".to_owned())
}

pub fn udp_buffers() -> Outcome {
    let reason = match granted() {
        Ok([receive, send]) if receive.min(send) >= SOCKET_BUFFER => {
            return Ok(format!("a socket gets {} MiB each way", SOCKET_BUFFER >> 20));
        }
        Ok([receive, send]) => format!(
            "a socket gets {} KiB to receive and {} KiB to send, of the {} KiB that it asks for",
            receive >> 10,
            send >> 10,
            SOCKET_BUFFER >> 10
        ),
        Err(error) => format!("cannot make a UDP socket and size its buffers: {error}"),
    };
    let limits = format!("net.core.rmem_max={SOCKET_BUFFER} net.core.wmem_max={SOCKET_BUFFER}");
    let note = "on the host, if this is a container; /etc/sysctl.d makes it last";
    Err(Problem { reason, fix: Fix::new(format!("sudo sysctl -w {limits}"), note) })
}

fn granted() -> rustix::io::Result<[usize; 2]> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER)?;
    sockopt::set_socket_send_buffer_size(&socket, SOCKET_BUFFER)?;
    let sizes =
        [sockopt::socket_recv_buffer_size(&socket)?, sockopt::socket_send_buffer_size(&socket)?];
    // The kernel doubles what it grants, for its own bookkeeping.
    Ok(sizes.map(|size| size / 2))
}
