//! UCX's tests for each measure: at its low level (UCT), and at its high level (`ucp_`).

use super::Choices;
use crate::unit::MIB;

pub const SHM_ROUND_TRIP: Choices = Choices {
    iterations: 20_000,
    bytes: 8,
    ways: &["posix am_lat", "sysv am_lat", "posix ucp_am_lat", "sysv ucp_am_lat"],
};
pub const SHM_AM_RATE: Choices = Choices {
    iterations: 100_000,
    bytes: 8,
    ways: &["posix am_bw", "sysv am_bw", "posix ucp_am_bw", "sysv ucp_am_bw"],
};
pub const SHM_PUT_RATE: Choices = Choices {
    iterations: 1_000_000,
    bytes: 8,
    ways: &["posix put_bw", "sysv put_bw", "posix ucp_put_bw", "sysv ucp_put_bw"],
};
pub const SHM_BANDWIDTH: Choices = Choices {
    iterations: 500,
    bytes: MIB,
    ways: &["posix put_bw", "sysv put_bw", "posix ucp_put_bw", "sysv ucp_put_bw"],
};

pub const TCP_ROUND_TRIP: Choices =
    Choices { iterations: 1_500, bytes: 8, ways: &["tcp am_lat", "tcp ucp_am_lat"] };
pub const TCP_AM_RATE: Choices =
    Choices { iterations: 5_000, bytes: 8, ways: &["tcp am_bw", "tcp ucp_am_bw"] };
pub const TCP_PUT_RATE: Choices =
    Choices { iterations: 5_000, bytes: 8, ways: &["tcp put_bw -D zcopy", "tcp ucp_put_bw"] };
pub const TCP_BANDWIDTH: Choices =
    Choices { iterations: 64, bytes: MIB, ways: &["tcp put_bw -D zcopy", "tcp ucp_put_bw"] };

// For the plots. Only the high level takes every size.
pub const SHM_LATENCIES: Choices = Choices { ways: &["sm ucp_am_lat"], ..SHM_ROUND_TRIP };
pub const SHM_BANDWIDTHS: Choices = Choices { ways: &["sm ucp_put_bw"], ..SHM_PUT_RATE };
pub const TCP_LATENCIES: Choices = Choices { ways: &["tcp ucp_am_lat"], ..TCP_ROUND_TRIP };
pub const TCP_BANDWIDTHS: Choices = Choices { ways: &["tcp ucp_put_bw"], ..TCP_PUT_RATE };
