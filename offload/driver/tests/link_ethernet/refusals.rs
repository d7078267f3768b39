//! Set-ups that cannot work, and what is said about them.

use hydrant_offload::link::ethernet::{EthernetConfig, EthernetLink};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::lab::*;

#[track_caller]
fn refused(config: EthernetConfig, words: &str) {
    let error = EthernetLink::open(&config).err().expect("it was not refused").to_string();
    assert!(error.contains(words), "{error}");
}

#[track_caller]
fn unreachable(port: &str, peer: &str, words: &str) {
    let outcome = open(&config(port)).connect(&peers(&[peer.parse().unwrap()]));
    let error = outcome.err().expect("it was not refused").to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn an_unfit_interface_is_refused_before_dpdk_starts() {
    isolated(|| {
        let near = || config("af_packet:near");
        refused(config("af_packet:nowhere"), "there is no network interface `nowhere`");
        refused(config("af_packet:lo"), "lo is not an Ethernet interface");
        refused(EthernetConfig { mtu: Some(9000), ..near() }, "MTU of 9000: it takes 604 to 1500");
        let gateway = "203.0.113.1".parse().ok();
        refused(EthernetConfig { gateway, ..near() }, "gateway 203.0.113.1 is not");
        refused(EthernetConfig { stations: 2, ..config("af_xdp:near") }, "has 1 queue(s)");
        sh("ip link add wide numrxqueues 4 numtxqueues 4 type veth peer name end
            ip link set wide up; ip link set end up; ip link set near mtu 9000");
        refused(config("af_xdp:wide 192.0.2.9"), "ethtool -L wide combined 1");
        refused(config("af_xdp:near"), "MTU of 9000: it takes 604 to 3000");

        let held = capabilities(None).unwrap();
        let mut fewer = held;
        fewer.effective.remove(CapabilitySet::NET_RAW);
        set_capabilities(None, fewer).unwrap();
        refused(near(), "af_packet:near needs CAP_NET_RAW:");
        set_capabilities(None, held).unwrap();

        sh("ip addr flush near");
        refused(near(), "af_packet:near has no IPv4 address");
        sh("ip -n far link set far down");
        refused(near(), "the link of near is down: it has no carrier");
        sh("ip link set near down");
        refused(near(), "the link of near is down: the interface is switched off");
    });
}

#[test]
fn an_unfit_pci_device_is_refused() {
    isolated(|| {
        // DPDK and the link see only these pretend devices, and no huge pages.
        sh("mount -t tmpfs none /sys/bus; mount -t tmpfs none /sys/kernel/mm
            mkdir -p /sys/bus/pci/devices; cd /sys/bus/pci/devices
            mkdir 0000:f1:00.0 0000:f2:00.0 0000:f3:00.0
            ln -s ../drivers/ixgbe 0000:f2:00.0/driver; ln -s ../drivers/vfio-pci 0000:f3:00.0/driver");
        refused(config("f0:00.0"), "there is no PCI device 0000:f0:00.0");
        refused(config("f1:00.0"), "0000:f1:00.0 is bound to no driver");
        refused(config("f2:00.0"), "0000:f2:00.0 is bound to ixgbe");
        refused(config("f3:00.0"), "give it one with --dpdk-address");
        let device = || config("f3:00.0 192.0.2.9");
        refused(device(), "MiB of huge pages, and 0 MiB are free");
        let huge_pages = Some(true);
        refused(EthernetConfig { huge_pages, ..config("af_packet:near") }, "of huge pages");
        refused(
            EthernetConfig { huge_pages: Some(false), ..device() },
            "0000:f3:00.0: DPDK cannot",
        );
    });
}

#[test]
fn an_unknown_virtual_device_is_refused() {
    isolated(|| {
        refused(config("net_nonesuch0 192.0.2.9"), "net_nonesuch0: DPDK cannot find a driver")
    });
}

#[test]
fn a_port_that_cannot_carry_jumbo_frames_says_so() {
    isolated(|| {
        let config = EthernetConfig { mtu: Some(9000), ..config("net_tap0 192.0.2.9") };
        refused(config, "net_tap0 cannot carry an MTU of 9000");
    });
}

#[test]
fn further_arguments_reach_the_eal() {
    isolated(|| {
        let arguments = vec!["--force-max-simd-bitwidth=7".into()];
        refused(
            EthernetConfig { arguments, ..config("af_packet:near") },
            "force-max-simd-bitwidth",
        );
    });
}

#[test]
fn an_interface_takes_one_xdp_program() {
    isolated(|| {
        let peer = peers(&["192.0.2.2:9".parse().unwrap()])[0];
        let (mut echo, _) = start_echo(None, "af_xdp:near", peer);
        refused(config("af_xdp:near"), "near already has an XDP program");
        echo.kill().unwrap();
        echo.wait().unwrap();
    });
}

#[test]
fn a_peer_outside_the_subnet_needs_a_gateway() {
    isolated(|| {
        let words = "203.0.113.2 is outside the subnet 192.0.2.1/24 of af_packet:near";
        unreachable("af_packet:near", "203.0.113.2:9", words);
    });
}

#[test]
fn a_kernel_on_the_same_interface_cannot_reach_an_address_that_it_does_not_have() {
    isolated(|| unreachable("af_packet:near 192.0.2.9", "192.0.2.1:9", "is on this host"));
}
