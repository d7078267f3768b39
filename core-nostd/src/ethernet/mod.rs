//! The Ethernet, IPv4 and UDP headers around a frame.

mod checksum;

use core::net::{Ipv4Addr, SocketAddrV4};

use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use self::checksum::{fold, sum};

/// An Ethernet address.
pub type Mac = [u8; 6];

/// The EtherType of IPv4.
pub const ETHERTYPE_IPV4: u16 = 0x0800;
/// Version 4, with no options.
pub const IPV4_PLAIN: u8 = 0x45;
const DONT_FRAGMENT: u16 = 0x4000;
/// IP's number for UDP.
pub const PROTOCOL_UDP: u8 = 17;
/// The UDP port, where no kernel picks one.
pub const PORT: u16 = 18_521;

/// The bytes of [`Headers`].
pub const HEADERS: usize = size_of::<Headers>();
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
        sum(self.as_bytes())
    }
}

/// A template for one direction between two stations: the headers of a packet with no lengths.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Headers {
    destination: [u8; 6],
    source: [u8; 6],
    ethertype: U16,
    ip: Ipv4,
    source_port: U16,
    destination_port: U16,
    udp_len: U16,
    /// Zero, for none, until it is sealed. memif is memory, which damages nothing.
    udp_checksum: U16,
}

/// Locally administered, and from the range set aside for benchmarks. `station` is under 65,535.
pub fn made_up_address(station: usize) -> (Mac, SocketAddrV4) {
    let [high, low] = (station as u16 + 1).to_be_bytes();
    ([0x02, b'H', b'Y', 0, high, low], SocketAddrV4::new(Ipv4Addr::new(198, 18, high, low), PORT))
}

impl Headers {
    /// Those between two stations that have no addresses of their own.
    pub fn between(from: usize, to: usize) -> Self {
        Self::new(made_up_address(from), made_up_address(to))
    }

    /// Those from one address to another.
    #[inline]
    pub fn new(
        (source, from): (Mac, SocketAddrV4),
        (destination, to): (Mac, SocketAddrV4),
    ) -> Self {
        let mut ip = Ipv4 {
            version: IPV4_PLAIN,
            service: 0,
            len: U16::ZERO,
            id: U16::ZERO,
            fragment: DONT_FRAGMENT.into(),
            hops: 64,
            protocol: PROTOCOL_UDP,
            checksum: U16::ZERO,
            source: from.ip().octets(),
            destination: to.ip().octets(),
        };
        ip.checksum.set(!ip.sum());
        Self {
            destination,
            source,
            ethertype: ETHERTYPE_IPV4.into(),
            ip,
            source_port: from.port().into(),
            destination_port: to.port().into(),
            udp_len: U16::ZERO,
            udp_checksum: U16::ZERO,
        }
    }

    /// Writes the headers at the start of `packet`, and returns the rest, which is the frame.
    #[inline]
    pub fn wrap<'a>(&self, packet: &'a mut [u8]) -> &'a mut [u8] {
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
    pub fn strip<'a>(&self, packet: &'a [u8]) -> Option<&'a [u8]> {
        let (got, rest) = Self::of_udp(packet)?;
        let ours = got.destination == self.destination
            && got.ip.source == self.ip.source
            && got.ip.destination == self.ip.destination
            && got.destination_port == PORT;
        got.frame(rest).filter(|_| ours)
    }

    /// The headers of a packet that is plain UDP, and what follows them.
    #[inline]
    pub fn of_udp(packet: &[u8]) -> Option<(&Self, &[u8])> {
        Self::ref_from_prefix(packet).ok().filter(|(got, _)| {
            got.ethertype == ETHERTYPE_IPV4
                && got.ip.version == IPV4_PLAIN
                && got.ip.fragment.get() & !DONT_FRAGMENT == 0
                && got.ip.protocol == PROTOCOL_UDP
                && usize::from(got.ip.len.get()) == IP_HEADER + usize::from(got.udp_len.get())
                && got.ip.sum() == u16::MAX
        })
    }

    /// The frame in what follows these headers, if all of it is there.
    #[inline]
    pub fn frame<'a>(&self, rest: &'a [u8]) -> Option<&'a [u8]> {
        rest.get(..usize::from(self.udp_len.get()).checked_sub(UDP_HEADER)?)
    }

    /// Whom the packet is from.
    pub fn source(&self) -> Ipv4Addr {
        self.ip.source.into()
    }

    /// Whom it is for.
    #[inline]
    pub fn destination(&self) -> (Mac, SocketAddrV4) {
        (
            self.destination,
            SocketAddrV4::new(self.ip.destination.into(), self.destination_port.get()),
        )
    }

    /// Fills in the UDP checksum of a wrapped frame. It leaves any other packet alone.
    #[inline]
    pub fn seal(packet: &mut [u8]) {
        if let Ok((headers, frame)) = Self::mut_from_prefix(packet)
            && headers.ethertype == ETHERTYPE_IPV4
        {
            // Zero would mean that there is none.
            let checksum = !headers.udp_sum(frame);
            headers.udp_checksum.set(if checksum == 0 { u16::MAX } else { checksum });
        }
    }

    /// Whether there is a UDP checksum, and it is right. A port may have `verified` the latter.
    #[inline]
    pub fn is_sound(&self, frame: &[u8], verified: bool) -> bool {
        self.udp_checksum != 0 && (verified || self.udp_sum(frame) == u16::MAX)
    }

    /// Whether the UDP checksum is as a kernel leaves it for hardware to finish.
    pub fn is_unfinished(&self) -> bool {
        self.udp_checksum == self.pseudo_header_sum()
    }

    #[inline]
    fn pseudo_header_sum(&self) -> u16 {
        let parts = [sum(&self.ip.source), sum(&self.ip.destination), self.udp_len.get()];
        fold(parts.map(u32::from).iter().sum::<u32>() + u32::from(PROTOCOL_UDP))
    }

    #[inline]
    fn udp_sum(&self, frame: &[u8]) -> u16 {
        let header = &self.as_bytes()[HEADERS - UDP_HEADER..];
        fold([self.pseudo_header_sum(), sum(header), sum(frame)].map(u32::from).iter().sum())
    }
}

#[cfg(test)]
mod tests {
    use std::vec;
    use std::vec::Vec;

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

    fn is_sound(packet: &[u8]) -> bool {
        let (headers, rest) = Headers::of_udp(packet).unwrap();
        headers.is_sound(headers.frame(rest).unwrap(), false)
    }

    #[test]
    fn a_sealed_packet_is_sound_until_a_bit_changes() {
        let mut packet = packet(21);
        assert!(!is_sound(&packet));
        Headers::seal(&mut packet);
        assert!(is_sound(&packet));
        for bit in (34 * 8..38 * 8).chain(40 * 8..packet.len() * 8) {
            packet[bit / 8] ^= 1 << (bit % 8);
            assert!(!is_sound(&packet), "bit {bit}");
            packet[bit / 8] ^= 1 << (bit % 8);
        }
    }

    #[test]
    fn every_checksum_is_sound_and_one_looks_unfinished() {
        let mut unfinished = 0;
        for word in 1..=u16::MAX {
            let mut packet = packet(2);
            packet[HEADERS..].copy_from_slice(&word.to_be_bytes());
            Headers::seal(&mut packet);
            assert!(is_sound(&packet), "{word:#x}");
            unfinished += u32::from(Headers::of_udp(&packet).unwrap().0.is_unfinished());
        }
        assert_eq!(unfinished, 1);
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
