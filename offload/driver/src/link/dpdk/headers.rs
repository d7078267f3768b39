//! The Ethernet, IPv4 and UDP headers around a frame.

use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

const ETHERTYPE_IPV4: u16 = 0x0800;
/// Version 4, with no options.
const IPV4_PLAIN: u8 = 0x45;
const DONT_FRAGMENT: u16 = 0x4000;
const PROTOCOL_UDP: u8 = 17;
const PORT: u16 = 18_521;

pub(super) const HEADERS: usize = size_of::<Headers>();
const IP_HEADER: usize = size_of::<Ipv4>();
const UDP_HEADER: usize = 8;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Ipv4 {
    version: u8,
    service: u8,
    len: U16,
    id: U16,
    fragment: U16,
    hops: u8,
    protocol: u8,
    checksum: U16,
    source: [u8; 4],
    destination: [u8; 4],
}

impl Ipv4 {
    /// The one's complement sum, which is all ones when the checksum is right.
    #[inline]
    fn sum(&self) -> u16 {
        let (words, _) = self.as_bytes().as_chunks();
        let sum: u64 = words.iter().map(|&w| u64::from(u32::from_be_bytes(w))).sum();
        fold((sum >> 16) as u32 + (sum & 0xffff) as u32)
    }
}

/// A template for one direction between two stations: the headers of a packet with no lengths.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct Headers {
    destination: [u8; 6],
    source: [u8; 6],
    ethertype: U16,
    ip: Ipv4,
    source_port: U16,
    destination_port: U16,
    udp_len: U16,
    /// Zero, for none: memif is memory, which damages nothing.
    udp_checksum: U16,
}

impl Headers {
    pub(super) fn between(from: usize, to: usize) -> Self {
        // Locally administered, and from the range set aside for benchmarks.
        let mac = |station| [0x02, b'H', b'Y', 0, 0, station as u8 + 1];
        let address = |station| [198, 18, 0, station as u8 + 1];
        let mut ip = Ipv4 {
            version: IPV4_PLAIN,
            service: 0,
            len: U16::ZERO,
            id: U16::ZERO,
            fragment: DONT_FRAGMENT.into(),
            hops: 64,
            protocol: PROTOCOL_UDP,
            checksum: U16::ZERO,
            source: address(from),
            destination: address(to),
        };
        ip.checksum.set(!ip.sum());
        Self {
            destination: mac(to),
            source: mac(from),
            ethertype: ETHERTYPE_IPV4.into(),
            ip,
            source_port: PORT.into(),
            destination_port: PORT.into(),
            udp_len: U16::ZERO,
            udp_checksum: U16::ZERO,
        }
    }

    /// Writes the headers at the start of `packet`, and returns the rest, which is the frame.
    #[inline]
    pub(super) fn wrap<'a>(&self, packet: &'a mut [u8]) -> &'a mut [u8] {
        let (headers, frame) = Self::mut_from_prefix(packet).expect("room for the headers");
        let udp_len = (UDP_HEADER + frame.len()) as u16;
        let ip_len = IP_HEADER as u16 + udp_len;
        let sum = fold(u32::from(!self.ip.checksum.get()) + u32::from(ip_len));
        *headers = *self;
        headers.ip.len.set(ip_len);
        headers.ip.checksum.set(!sum);
        headers.udp_len.set(udp_len);
        frame
    }

    /// The frame in `packet`, if that is a whole UDP datagram between this template's stations.
    #[inline]
    pub(super) fn strip<'a>(&self, packet: &'a [u8]) -> Option<&'a [u8]> {
        let (got, rest) = Self::ref_from_prefix(packet).ok()?;
        let udp_len = usize::from(got.udp_len.get());
        let ours = got.destination == self.destination
            && got.ethertype == ETHERTYPE_IPV4
            && got.ip.version == IPV4_PLAIN
            && got.ip.fragment.get() & !DONT_FRAGMENT == 0
            && got.ip.protocol == PROTOCOL_UDP
            && got.ip.source == self.ip.source
            && got.ip.destination == self.ip.destination
            && got.destination_port == PORT
            && usize::from(got.ip.len.get()) == IP_HEADER + udp_len
            && got.ip.sum() == u16::MAX;
        rest.get(..udp_len.checked_sub(UDP_HEADER)?).filter(|_| ours)
    }
}

#[inline]
fn fold(sum: u32) -> u16 {
    let sum = (sum >> 16) + (sum & 0xffff);
    ((sum >> 16) + sum) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(len: usize) -> Vec<u8> {
        let mut packet = vec![0; HEADERS + len];
        Headers::between(0, 1).wrap(&mut packet).fill(0xab);
        packet
    }

    #[test]
    fn a_packet_has_the_standard_layout() {
        let ethernet = b"\x02HY\0\0\x02\x02HY\0\0\x01\x08\0";
        let ip = b"\x45\0\0\x1e\0\0\x40\0\x40\x11\xae\xa7\xc6\x12\0\x01\xc6\x12\0\x02";
        let udp = b"\x48\x59\x48\x59\0\x0a\0\0\xab\xab";
        assert_eq!(packet(2), [&ethernet[..], ip, udp].concat());
    }

    #[test]
    fn the_checksum_is_right_for_every_length() {
        let headers = Headers::between(15, 14);
        let mut room = vec![0; 14 + 65_535];
        for len in HEADERS..=room.len() {
            headers.wrap(&mut room[..len]);
            let word = |pair: &[u8]| u32::from(pair[0]) * 256 + u32::from(pair[1]);
            assert_eq!(room[14..34].chunks(2).map(word).sum::<u32>() % 0xffff, 0);
            assert_eq!(headers.strip(&room[..len]).unwrap().len(), len - HEADERS);
        }
    }

    #[test]
    fn padding_is_removed_and_short_packets_are_refused() {
        let headers = Headers::between(0, 1);
        let mut packet = packet(3);
        for len in 0..packet.len() {
            assert_eq!(headers.strip(&packet[..len]), None);
        }
        packet.resize(60, 0);
        assert_eq!(headers.strip(&packet), Some(&[0xab; 3][..]));
        assert_eq!(Headers::between(2, 1).strip(&packet), None);
        assert_eq!(Headers::between(0, 2).strip(&packet), None);
    }

    #[test]
    fn a_change_to_any_checked_byte_is_refused() {
        // The source's Ethernet address and port, and the UDP checksum.
        let unchecked = |at| matches!(at, 6..12 | 34..36 | 40..42);
        for at in 0..HEADERS {
            for flip in 1..=u8::MAX {
                let mut packet = packet(20);
                packet[at] ^= flip;
                let taken = Headers::between(0, 1).strip(&packet).is_some();
                assert_eq!(taken, unchecked(at), "byte {at} ^ {flip:#x}");
            }
        }
    }
}
