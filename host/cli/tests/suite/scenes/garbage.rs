//! Datagrams that are no frames of the job are dropped and counted, and the job goes on.

use std::net::{Ipv4Addr, UdpSocket};

use hydrant::{Job, Result};
use libtest_mimic::Trial;

use super::passing;
use crate::data::{assert_same, pattern};
use crate::launch::announce;
use crate::processes;

programs![garbage_is_counted];

/// Anything shorter than a frame's header is malformed, and anything else lacks the job's key.
const HEADER: usize = 32;

pub fn trials() -> Vec<Trial> {
    let layouts = [
        "--link udp --progress inline",
        "--link udp --progress thread",
        "--link udp --mtu 1500 --progress inline",
        "--link udp --progress engine,inline",
        "--link udp --mtu 1500 --progress engine,inline",
    ];
    passing("garbage_is_counted", 2, &layouts)
}

/// Rank 0 sends to its own station: itself, or the job's only engine.
fn garbage_is_counted(job: &Job) -> Result<()> {
    let (ranks, engines) = (processes::ranks(job)?, processes::engines());
    let bytes = job.attach::<u8>(3000)?;
    if job.rank() == 0 {
        let station = processes::udp_address(engines.first().unwrap_or(&ranks[0]));
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let dropped = || job.counters().map(|it| [it.malformed, it.foreign]).unwrap();
        let mut expected = [0, 0];
        for len in [1, HEADER - 1, HEADER, HEADER + 1, 100, 1473, 9000, 65_507, 0] {
            announce(job, &format!("garbage of {len} bytes"));
            for garbage in [vec![0; len], vec![0xff; len], pattern(&[len as u32], len)] {
                let before = dropped();
                socket.send_to(&garbage, station).unwrap();
                // One at a time, so that the kernel has no reason to drop any.
                job.wait_until(|| dropped() != before)?;
                expected[usize::from(len >= HEADER)] += 1;
                assert_eq!(dropped(), expected, "malformed and foreign frames");

                let (data, mut got) = (pattern(&expected.map(|it| it as u32), 3000), [0; 3000]);
                job.put(bytes.at(1, 0), &data)?;
                job.get(bytes.at(1, 0), &mut got)?;
                assert_same(&got, &data, "a put after garbage");
            }
        }
        assert_same(&bytes.to_vec(), &[0; 3000], "the segment behind the socket");
    }
    job.barrier()?;
    Ok(())
}
