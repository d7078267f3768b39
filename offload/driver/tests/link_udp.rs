//! The udp link, between sockets of one process.

use std::net::UdpSocket;

use hydrant_core::Rank;
use hydrant_core::link::{Link, MAX_MTU};
use hydrant_offload::link::{LinkError, UdpLink};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const LIMIT: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };
/// With and without GRO.
const MTUS: [Option<usize>; 2] = [Some(1500), None];

/// One station for each rank.
fn stations(count: usize, mtu: Option<usize>) -> Vec<UdpLink> {
    let mut links: Vec<_> = (0..count).map(|_| UdpLink::bind(mtu).unwrap()).collect();
    let addresses: Vec<_> = links.iter().map(UdpLink::address).collect();
    for link in &mut links {
        link.route(addresses.clone());
    }
    links
}

fn frame(seed: usize, len: usize) -> Vec<u8> {
    let byte = |at: usize| ((seed >> (at % 2 * 8)) + at * 7 + at / 251) as u8;
    (0..len).map(byte).collect()
}

fn stage(link: &mut UdpLink, to: usize, frame: &[u8]) {
    link.stage(to as Rank, frame.len()).copy_from_slice(frame);
}

/// Sleeps in `poll` whenever the link shows nothing, as its users do.
fn expect(link: &mut UdpLink, expected: &[Vec<u8>]) {
    let mut got = Vec::new();
    while got.len() < expected.len() {
        let before = got.len();
        let count = link.receive(|frame| got.push(frame.to_vec()));
        assert_eq!(count, got.len() - before);
        if count == 0 {
            let ready = poll(&mut [PollFd::new(link, PollFlags::IN)], Some(&LIMIT));
            assert_eq!(ready, Ok(1), "{before} of {} frames came", expected.len());
        }
    }
    let mut expected = expected.to_vec();
    expected.sort();
    got.sort();
    assert!(got == expected, "the frames differ from those sent");
    assert_eq!(link.receive(|_| {}), 0);
}

#[test]
fn frames_keep_their_bounds_through_merging() {
    for mtu in MTUS {
        let mut links = stations(2, mtu);
        let full = links[0].path().mtu;
        let patterns = [
            vec![56],
            vec![full],
            vec![full, full, 1],
            vec![100, 100, 40, 40, 100, 200, 200, 199, 1],
            vec![0, 0, 9, 0, 9],
            vec![8; 130],
            vec![1472; 50],
        ];
        for lengths in patterns {
            let frames = lengths.iter().enumerate();
            let frames: Vec<_> = frames.map(|(seed, &len)| frame(seed, len)).collect();
            frames.iter().for_each(|f| stage(&mut links[0], 1, f));
            links[0].flush();
            expect(&mut links[1], &frames);
        }
    }
}

#[test]
fn alternating_frames_reach_many_stations_and_the_sender() {
    // More stations than get a connected socket.
    let mut links: Vec<_> = (0..40).map(|_| UdpLink::bind(Some(1500)).unwrap()).collect();
    let addresses: Vec<_> = links.iter().map(UdpLink::address).collect();
    links[0].route([&addresses[..], &addresses[..]].concat());
    let mut sent = vec![Vec::new(); 40];
    for seed in 0..480 {
        let rank = seed / 12 * 2 + seed % 2;
        let frame = frame(seed, 300);
        stage(&mut links[0], rank, &frame);
        sent[rank % 40].push(frame);
    }
    links[0].flush();
    for (link, sent) in links.iter_mut().zip(&sent) {
        expect(link, sent);
    }
}

#[test]
fn a_receiver_holds_as_many_frames_as_its_depth() {
    for mtu in [604, 1500, 1700, 4000, 9000, 16_000, 17_000, 40_000, 65_536] {
        for flush_each in [true, false] {
            let mut links = stations(2, Some(mtu));
            let path = links[1].path();
            let frames: Vec<_> = (0..path.depth).map(|seed| frame(seed, path.mtu)).collect();
            for frame in &frames {
                stage(&mut links[0], 1, frame);
                if flush_each {
                    links[0].flush();
                }
            }
            links[0].flush();
            expect(&mut links[1], &frames);
        }
    }
}

#[test]
fn full_and_unknown_stations_hold_up_nobody() {
    let mut links = stations(3, None);
    for _ in 0..4 * links[1].path().depth {
        links[0].stage(1, MAX_MTU).fill(1);
        links[0].stage(77, 10).fill(2);
    }
    stage(&mut links[0], 2, &frame(3, 56));
    links[0].flush();
    expect(&mut links[2], &[frame(3, 56)]);
}

#[test]
fn a_station_that_refuses_frames_holds_up_nobody() {
    // A socket connected elsewhere refuses datagrams as a closed one does, but keeps its port.
    let deaf = UdpSocket::bind("127.0.0.1:0").unwrap();
    deaf.connect(deaf.local_addr().unwrap()).unwrap();
    let mut link = UdpLink::bind(None).unwrap();
    let deaf_address = deaf.local_addr().unwrap().to_string().parse().unwrap();
    link.route(vec![link.address(), deaf_address]);
    for seed in 0..8 {
        link.stage(1, 56).fill(0);
        link.flush();
        stage(&mut link, 0, &frame(seed, 56));
        link.flush();
        expect(&mut link, &[frame(seed, 56)]);
    }
}

#[test]
fn the_mtu_counts_ip_and_udp_headers() {
    assert_eq!(UdpLink::bind(Some(1500)).unwrap().path().mtu, 1472);
    assert_eq!(UdpLink::bind(None).unwrap().path().mtu, MAX_MTU);
    for mtu in [0, 603, 65_537] {
        let refused = UdpLink::bind(Some(mtu));
        assert!(matches!(refused, Err(LinkError::Mtu { min: 604, .. })));
    }
}
