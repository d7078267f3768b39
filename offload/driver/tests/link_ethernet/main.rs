//! The dpdk link on real ports. No test sends a frame twice, so any loss fails it.

#[allow(unsafe_code)]
mod forge;
mod lab;
mod refusals;

use std::net::{SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};
use std::{slice, thread};

use hydrant_core::Link;
use hydrant_offload::link::ethernet::{EthernetConfig, EthernetLink, Peer};
use lab::*;

/// Lengths of every parity, from one that Ethernet pads to the longest.
fn frames(mtu: usize) -> Vec<Vec<u8>> {
    (1..20).chain(mtu - 4..=mtu).enumerate().map(|(seed, len)| frame(seed, len)).collect()
}

/// Sends bursts to an echo, until every ring has wrapped.
fn with_echo(own: &str, namespace: Option<&str>, other: &str, mtu: usize) -> EthernetLink {
    let (port, shares_port) = (open(&config(own)), namespace.is_none());
    assert_eq!((port.path().mtu, port.path().verifies), (mtu, true));
    let peer = Peer { address: port.addresses()[0], shares_port };
    let (mut echo, address) = start_echo(namespace, other, peer);
    let mut link = port.connect(&[Peer { address, shares_port }]).unwrap().remove(0);
    let sent = frames(mtu);
    for _ in 0..250 {
        sent.iter().for_each(|frame| link.stage(0, frame.len()).copy_from_slice(frame));
        link.flush();
        let mut back = receive(&mut link, sent.len());
        back.sort_by_key(Vec::len);
        assert!(back == sent);
    }
    echo.kill().unwrap();
    echo.wait().unwrap();
    assert_eq!(kernel_count("Icmp:", "OutMsgs"), 0);
    link
}

/// The kernel verifies our checksums, and answers from another port than it listens on.
fn exchange(link: &mut EthernetLink, own: SocketAddrV4, listener: &UdpSocket, sender: &UdpSocket) {
    for frame in frames(link.path().mtu) {
        send(link, 0, &frame);
        assert_eq!(datagram(listener, slice::from_mut(link)), frame);
        sender.send_to(&frame, own).unwrap();
        assert_eq!(receive(link, 1), [frame]);
    }
    assert_eq!(link.receive(|_| {}), 0);
}

fn with_kernel(
    config: &EthernetConfig,
    namespace: &str,
    address: &str,
) -> (EthernetLink, SocketAddrV4) {
    let ((listener, peer), (sender, _)) = within(namespace, || (socket(address), socket(address)));
    let (mut link, own) = link_to(config, peer);
    exchange(&mut link, own, &listener, &sender);
    assert_eq!(kernel_count("Icmp:", "OutMsgs"), 0);
    (link, own)
}

#[test]
fn two_ports_exchange_frames_with_their_interfaces_addresses() {
    isolated(|| {
        with_echo("af_packet:near", Some("far"), "af_packet:far", 1472);
        assert_eq!(kernel_count("Udp:", "InDatagrams") + kernel_count("Udp:", "OutDatagrams"), 0);
    });
}

#[test]
fn two_ports_exchange_jumbo_frames_with_addresses_of_their_own() {
    isolated(|| {
        sh("ip addr flush near; ip link set near mtu 9000; ip -n far link set far mtu 9000");
        with_echo("af_packet:near 198.51.100.1", Some("far"), "af_packet:far 198.51.100.2", 8972);
    });
}

#[test]
fn two_processes_share_an_interface() {
    isolated(|| _ = with_echo("af_packet:near", None, "af_packet:near", 1472));
}

#[test]
fn two_processes_share_an_interface_with_addresses_of_their_own() {
    isolated(|| {
        _ = with_echo("af_packet:near 192.0.2.11", None, "af_packet:near 192.0.2.12", 1472)
    });
}

#[test]
fn af_xdp_exchanges_frames_and_its_program_goes_with_its_process() {
    isolated(|| {
        let _link = with_echo("af_xdp:near 192.0.2.11", Some("far"), "af_xdp:far", 1472);
        assert_eq!(within("far", || kernel_count("Udp:", "InDatagrams")), 0);
        assert!(sh("ip link show near").contains("xdp"));
        assert!(!sh("ip -n far link show far").contains("xdp"));
    });
}

#[test]
fn af_xdp_talks_to_a_kernel_and_leaves_it_the_interface() {
    isolated(|| {
        let (mut link, own) = with_kernel(&config("af_xdp:near"), "far", FAR);
        no_offloads();
        let ((sender, _), (bystander, address)) = (within("far", || socket(FAR)), socket(NEAR));
        let before = kernel_count("Udp:", "InDatagrams");
        sender.send_to(b"for the port", own).unwrap();
        assert_eq!(receive(&mut link, 1), [b"for the port"]);
        sender.send_to(b"for the kernel", address).unwrap();
        assert_eq!(datagram(&bystander, &mut [link]), b"for the kernel");
        assert_eq!(kernel_count("Udp:", "InDatagrams"), before + 1);
    });
}

#[test]
fn a_port_answers_a_kernels_arp_and_exchanges_jumbo_frames_with_it() {
    isolated(|| {
        no_offloads();
        sh("ip link set near mtu 9000; ip -n far link set far mtu 9000");
        let config = EthernetConfig { mtu: Some(8000), ..config("af_packet:near 192.0.2.9") };
        let (mut link, own) = with_kernel(&config, "far", FAR);
        assert_eq!(link.path().mtu, 7972);
        sh("ip -n far neigh flush all");
        within("far", || socket(FAR)).0.send_to(b"after asking", own).unwrap();
        assert_eq!(receive(&mut link, 1), [b"after asking"]);
    });
}

#[test]
fn a_kernels_unsplit_runs_arrive_as_frames() {
    isolated(|| {
        let (mut link, own) = with_kernel(&config("af_packet:near"), "far", FAR);
        let (sender, _) = within("far", || socket(FAR));
        // One run is far longer than a packet, and the other would pass for a frame.
        for (len, count) in [(1472, 40), (100, 3)] {
            let run = Vec::from_iter((0..count).map(|seed| frame(seed, len)));
            forge::segment(&sender, len);
            sender.send_to(&run.concat(), own).unwrap();
            assert_eq!(receive(&mut link, count), run);
        }
        assert_eq!(link.receive(|_| {}), 0);
    });
}

#[test]
fn unfinished_checksums_are_explained_where_the_kernel_cannot_help() {
    let errors = isolated(|| {
        let (sender, peer) = within("far", || socket(FAR));
        let (mut link, own) = link_to(&config("af_packet:near 192.0.2.9"), peer);
        (0..2).for_each(|_| _ = sender.send_to(b"unfinished", own).unwrap());
        while link.foreign_frames() < 2 {
            link.receive(|_| panic!("it was not verified"));
        }
    });
    assert_eq!(errors.matches("from 192.0.2.2").count(), 1, "{errors}");
    assert!(errors.contains("ethtool -K INTERFACE tx off"), "{errors}");
}

/// Makes `far` the router to 203.0.113.2, in the namespace `beyond`.
fn add_router() {
    sh(&format!(
        "ip netns add beyond; ip -n far link add out type veth peer name in netns beyond
         ip -n far addr add 203.0.113.1/24 dev out; ip -n far link set out up
         ip -n beyond addr add 203.0.113.2/24 dev in; ip -n beyond link set in up
         ip -n beyond route add default via 203.0.113.1; ip route add default via {FAR}
         ip netns exec far sh -c 'echo 1 > /proc/sys/net/ipv4/ip_forward'"
    ));
    no_offloads();
}

#[test]
fn frames_pass_the_interfaces_own_gateway() {
    isolated(|| {
        add_router();
        with_kernel(&config("af_packet:near"), "beyond", "203.0.113.2");
        assert_eq!(kernel_count("Udp:", "InDatagrams"), 0);
    });
}

#[test]
fn frames_pass_a_gateway_that_was_named() {
    isolated(|| {
        add_router();
        sh("ip addr flush near");
        let config =
            EthernetConfig { gateway: FAR.parse().ok(), ..config("af_packet:near 192.0.2.9") };
        with_kernel(&config, "beyond", "203.0.113.2");
    });
}

#[test]
fn a_port_reaches_a_kernel_socket_on_its_own_host() {
    isolated(|| {
        let (listener, peer) = socket("127.0.0.1");
        let (mut link, own) = link_to(&config("af_packet:near"), peer);
        exchange(&mut link, own, &listener, &socket("127.0.0.1").0);
    });
}

/// Two stations, ranks 1 and 2, hear each other and a kernel, whatever queue its packets land in.
fn two_stations(port: &str, kernel: impl FnOnce() -> Vec<(UdpSocket, SocketAddrV4)>) {
    let port = open(&EthernetConfig { stations: 2, ..config(port) });
    let (own, sockets) = (port.addresses(), kernel());
    let mut links = port.connect(&peers(&[sockets[0].1, own[0], own[1]])).unwrap();
    for (from, to) in [(0, 1), (1, 0), (1, 1)] {
        assert_ne!(links[to].longest_sleep(), Duration::ZERO);
        send(&mut links[from], to as u32 + 1, b"within");
        assert!(from == to || wakes(&links[to], Duration::ZERO));
        assert_eq!(receive(&mut links[to], 1), [b"within"]);
        // There is no such rank.
        send(&mut links[from], 3, b"lost");
        for frame in frames(1472) {
            send(&mut links[from], 0, &frame);
            assert_eq!(datagram(&sockets[0].0, &mut links), frame);
        }
    }
    for ((socket, _), to) in sockets.iter().flat_map(|it| [(it, 0), (it, 1)]) {
        socket.send_to(&frame(to, 999), own[to]).unwrap();
        let mut got = Vec::new();
        while got.is_empty() {
            for (station, link) in links.iter_mut().enumerate() {
                link.receive(|frame| got.push((station, frame.to_vec())));
            }
        }
        assert_eq!(got, [(to, frame(to, 999))]);
    }
}

#[test]
fn an_engines_cores_share_an_interface() {
    isolated(|| {
        no_offloads();
        two_stations("af_packet:near", || within("far", || (0..16).map(|_| socket(FAR)).collect()));
    });
}

/// The tap driver is like a PCI device's: it has several queues and checksum offload, and no
/// kernel knows its address.
#[test]
fn an_engines_cores_share_a_port_that_fills_in_checksums() {
    isolated(|| {
        two_stations("net_tap0,iface=tap 198.51.100.1", || {
            sh("ip addr add 198.51.100.2/24 dev tap");
            (0..16).map(|_| socket("198.51.100.2")).collect()
        });
    });
}

#[test]
fn a_port_that_cannot_wake_its_owner_naps_longer_as_it_idles() {
    isolated(|| {
        let peer = "198.51.100.1:18521".parse().unwrap();
        let (mut link, own) = link_to(&config("net_tap0,iface=tap 198.51.100.1"), peer);
        assert_eq!(own, peer);
        let (first, began) = (link.longest_sleep(), Instant::now());
        assert!(first < Duration::from_millis(10));
        while began.elapsed() < Duration::from_millis(80) {
            thread::sleep(link.longest_sleep());
        }
        assert_eq!(link.longest_sleep(), Duration::from_millis(10));
        send(&mut link, 0, b"busy again");
        assert!(link.longest_sleep() < Duration::from_millis(10));
    });
}

#[test]
fn arp_asks_only_for_whom_it_must_until_that_one_answers() {
    isolated(|| {
        let tap = within("far", forge::Tap::open);
        let [late, unused] = ["192.0.2.50:5000", "192.0.2.51:5000"].map(|it| it.parse().unwrap());
        let mut link = open(&config("af_packet:near")).connect(&peers(&[late, unused])).unwrap();
        link[0].receive(|_| {});
        assert!(tap.asked_for().is_empty());
        send(&mut link[0], 0, b"held");
        let mut asked = Vec::new();
        while asked.len() < 2 {
            assert!(link[0].longest_sleep() <= Duration::from_millis(10));
            link[0].receive(|_| {});
            asked.extend(tap.asked_for());
        }
        assert!(asked.iter().all(|it| it == late.ip()), "{asked:?}");
        sh("ip -n far addr add 192.0.2.50/24 dev far");
        let listener = within("far", || UdpSocket::bind(late).unwrap());
        listener.set_nonblocking(true).unwrap();
        // A held frame lasts a second, which a busy machine may take to run `ip`.
        send(&mut link[0], 0, b"held");
        assert_eq!(datagram(&listener, &mut link), b"held");
    });
}

#[test]
fn a_link_that_goes_down_neither_blocks_nor_spins_and_recovers() {
    isolated(|| {
        let (listener, peer) = within("far", || socket(FAR));
        let (mut link, own) = link_to(&config("af_packet:near"), peer);
        exchange(&mut link, own, &listener, &listener);
        for down in ["ip -n far link set far down", "ip link set near down"] {
            sh(down);
            link.longest_sleep();
            assert!(!wakes(&link, Duration::ZERO));
            (0..5000).for_each(|_| send(&mut link, 0, &[0; 1000]));
        }
        sh("ip link set near up; ip -n far link set far up");
        // As the core would, it probes until something passes the stale frames.
        let mut bytes = [0; 1000];
        while listener.recv(&mut bytes).ok() != Some(5) {
            if listener.peek(&mut bytes).is_err() {
                send(&mut link, 0, b"again");
            }
        }
    });
}

#[test]
fn damaged_and_foreign_packets_are_dropped() {
    isolated(|| {
        let tap = within("far", forge::Tap::open);
        let (mut link, own) = link_to(&config("af_packet:near"), "192.0.2.2:9".parse().unwrap());
        let (good, marker) = (forge::udp(own, &frame(1, 31)), forge::udp(own, b"marker"));
        let mut passed = |packet: &[u8]| {
            tap.send(packet);
            tap.send(&marker);
            let mut frames = Vec::new();
            while frames.last().is_none_or(|it| it != b"marker") {
                frames.extend(receive(&mut link, 1));
            }
            frames.len() - 1
        };
        assert_eq!(passed(&good), 1);
        for len in 14..good.len() {
            assert_eq!(passed(&good[..len]), 0, "cut to {len}");
        }
        for bit in 0..good.len() * 8 {
            let mut packet = good.clone();
            packet[bit / 8] ^= 1 << (bit % 8);
            let in_source_mac = (6..12).contains(&(bit / 8));
            assert_eq!(passed(&packet), usize::from(in_source_mac), "bit {bit}");
        }
        let mut unchecked = good.clone();
        unchecked[40..42].fill(0);
        assert_eq!(passed(&unchecked), 0);
        assert_eq!(passed(&forge::udp(SocketAddrV4::new(*own.ip(), 7), b"another port")), 0);
        for seed in 0..500 {
            let mut packet = frame(seed * 77, 60 + seed * 2);
            packet[..14 + seed % 28].copy_from_slice(&good[..14 + seed % 28]);
            packet[13] = [0, 6][seed / 28 % 2];
            assert_eq!(passed(&packet), 0, "seed {seed}");
        }
        assert!(link.foreign_frames() > 500);
    });
}
