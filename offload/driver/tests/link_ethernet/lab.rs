//! A network of the test's own, which has no way out and vanishes with it.
//!
//! DPDK starts once in a process, so each test runs this program again, in new namespaces. There
//! it has the interface `near`, whose other end is `far`, in the namespace of that name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::AsFd;
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use hydrant_core::{Link, Rank};
use hydrant_offload::link::ethernet::{EthernetConfig, EthernetLink, EthernetPort, Peer};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

const PART: &str = "ETHERNET_TEST_PART";
const LIMIT: Duration = Duration::from_secs(60);
pub const NEAR: &str = "192.0.2.1";
pub const FAR: &str = "192.0.2.2";
pub const NEAR_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];

fn again(launcher: &[&str], part: &str) -> Command {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).arg(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(PART, part);
    command
}

/// Runs `body` in the test's network, and returns what it wrote to standard error.
pub fn isolated(body: impl FnOnce()) -> String {
    if let Ok(part) = env::var(PART) {
        thread::spawn(|| {
            thread::sleep(LIMIT);
            let _ = writeln!(io::stderr(), "the test ran out of time");
            process::exit(2);
        });
        if !part.is_empty() {
            echo(&part);
        }
        sh(&format!(
            "mount -t tmpfs none /run; ip link set lo up; ip netns add far
             ip link add near address 02:00:00:00:00:01 type veth peer name far netns far
             ip addr add {NEAR}/24 dev near; ip link set near up
             ip -n far addr add {FAR}/24 dev far; ip -n far link set far up"
        ));
        body();
        // As the first process of its namespace, it takes the others with it.
        process::exit(0);
    }
    let mut launcher = vec!["unshare", "--net", "--mount-proc", "--pid", "--kill-child"];
    launcher.extend((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    let output = again(&launcher, "").output().expect("these tests need unshare");
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}\n{errors}", output.status);
    errors
}

/// Returns what the script printed.
pub fn sh(script: &str) -> String {
    let output =
        Command::new("sh").args(["-ec", script]).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "this needs iproute2 and ethtool, and failed: {script}");
    String::from_utf8(output.stdout).unwrap()
}

/// Has the far end finish its checksums and split its runs, as a real wire would show them.
pub fn no_offloads() {
    sh("ip netns exec far ethtool -K far tx off");
}

pub fn within<T: Send>(namespace: &str, work: impl FnOnce() -> T + Send) -> T {
    let enter = || {
        let file = File::open(format!("/run/netns/{namespace}")).unwrap();
        move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        work()
    };
    thread::scope(|scope| scope.spawn(enter).join().unwrap())
}

/// A kernel socket that does not block.
pub fn socket(address: &str) -> (UdpSocket, SocketAddrV4) {
    let socket = UdpSocket::bind((address, 0)).unwrap();
    socket.set_nonblocking(true).unwrap();
    let address = socket.local_addr().unwrap().to_string().parse().unwrap();
    (socket, address)
}

/// A counter of `/proc/net/snmp`, in this thread's namespace.
pub fn kernel_count(protocol: &str, name: &str) -> u64 {
    let table = std::fs::read_to_string("/proc/thread-self/net/snmp").unwrap();
    let mut rows = table.lines().filter(|it| it.starts_with(protocol)).map(str::split_whitespace);
    let (names, values) = (rows.next().unwrap(), rows.next().unwrap());
    names.zip(values).find(|it| it.0 == name).unwrap().1.parse().unwrap()
}

/// `text` is a port, and perhaps an address in a /24.
pub fn config(text: &str) -> EthernetConfig {
    let mut words = text.split(' ');
    EthernetConfig {
        port: words.next().unwrap().parse().unwrap(),
        stations: 1,
        address: words.next().map(|it| (it.parse().unwrap(), 24)),
        preferred: Ipv4Addr::LOCALHOST,
        gateway: None,
        mtu: None,
        huge_pages: None,
        arguments: Vec::new(),
    }
}

pub fn open(config: &EthernetConfig) -> EthernetPort {
    EthernetLink::open(config).unwrap_or_else(|why| panic!("{why}"))
}

pub fn peers(addresses: &[SocketAddrV4]) -> Vec<Peer> {
    addresses.iter().map(|&address| Peer { address, shares_port: false }).collect()
}

/// A link whose rank 0 is `peer`, and its own address.
pub fn link_to(config: &EthernetConfig, peer: SocketAddrV4) -> (EthernetLink, SocketAddrV4) {
    let port = open(config);
    let address = port.addresses()[0];
    (port.connect(&peers(&[peer])).unwrap_or_else(|why| panic!("{why}")).remove(0), address)
}

pub fn frame(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| ((seed >> (at % 2 * 8)) + at * 7 + at / 251) as u8).collect()
}

pub fn send(link: &mut EthernetLink, to: Rank, frame: &[u8]) {
    link.stage(to, frame.len()).copy_from_slice(frame);
    link.flush();
}

/// Whether the link's descriptor is readable within `limit`.
pub fn wakes(link: &EthernetLink, limit: Duration) -> bool {
    let mut fds = [PollFd::new(link, PollFlags::IN)];
    poll(&mut fds, Some(&limit.try_into().unwrap())) == Ok(1)
}

/// Waits for at least `count` frames, sleeping as a station does.
pub fn receive(link: &mut EthernetLink, count: usize) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    while frames.len() < count {
        if link.receive(|frame| frames.push(frame.to_vec())) == 0 {
            let limit = link.longest_sleep();
            wakes(link, limit);
        }
    }
    frames
}

/// Waits for a datagram, while the links see to ARP.
pub fn datagram(socket: &UdpSocket, links: &mut [EthernetLink]) -> Vec<u8> {
    let mut bytes = vec![0; 1 << 16];
    loop {
        if let Ok(len) = socket.recv(&mut bytes) {
            return bytes[..len].to_vec();
        }
        links.iter_mut().for_each(|link| _ = link.receive(|_| panic!("a frame came unasked")));
        thread::yield_now();
    }
}

/// Starts a process whose link sends every frame back to `peer`. It returns that link's address.
pub fn start_echo(namespace: Option<&str>, port: &str, peer: Peer) -> (Child, SocketAddrV4) {
    let launcher = namespace.map_or(vec!["env"], |it| vec!["ip", "netns", "exec", it]);
    let part = format!("{} {} {port}", peer.address, peer.shares_port);
    let mut child = again(&launcher, &part).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    let address = lines.find_map(|line| line.ok()?.rsplit_once("echo at ")?.1.parse().ok());
    (child, address.expect("the echo did not start"))
}

fn echo(part: &str) -> ! {
    let [address, shares, port] = Vec::from_iter(part.splitn(3, ' '))[..] else { panic!("{part}") };
    let peer = Peer { address: address.parse().unwrap(), shares_port: shares == "true" };
    let port = open(&config(port));
    let address = port.addresses()[0];
    let mut link = port.connect(&[peer]).unwrap().remove(0);
    println!("echo at {address}");
    loop {
        receive(&mut link, 1).iter().for_each(|frame| send(&mut link, 0, frame));
    }
}
