//! ARP packets, and the Ethernet addresses that they teach.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hydrant_core::ethernet::Mac;
use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub(super) const ETHERTYPE_ARP: u16 = 0x0806;
/// Ethernet's shortest packet, to which not every port pads.
pub(super) const ARP_LEN: usize = 60;
/// Ethernet and IPv4, and the lengths of their addresses.
const KINDS: [u8; 6] = [0, 1, 8, 0, 6, 4];
const REQUEST: u16 = 1;
const REPLY: u16 = 2;
const BROADCAST: Mac = [0xff; 6];

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct Arp {
    destination: Mac,
    source: Mac,
    ethertype: U16,
    kinds: [u8; 6],
    operation: U16,
    sender_mac: Mac,
    sender: [u8; 4],
    target_mac: Mac,
    target: [u8; 4],
}

impl Arp {
    /// Asking for one's own address announces it.
    pub(super) fn request(mac: Mac, address: Ipv4Addr, target: Ipv4Addr) -> Self {
        Self {
            destination: BROADCAST,
            source: mac,
            ethertype: ETHERTYPE_ARP.into(),
            kinds: KINDS,
            operation: REQUEST.into(),
            sender_mac: mac,
            sender: address.octets(),
            target_mac: [0; 6],
            target: target.octets(),
        }
    }

    /// A request or a reply, from an address that packets can be sent to.
    pub(super) fn parse(packet: &[u8]) -> Option<&Self> {
        let (arp, _) = Self::ref_from_prefix(packet).ok()?;
        let sound = arp.ethertype == ETHERTYPE_ARP
            && arp.kinds == KINDS
            && matches!(arp.operation.get(), REQUEST | REPLY)
            && arp.sender_mac[0] & 1 == 0
            && arp.sender_mac != [0; 6];
        sound.then_some(arp)
    }

    /// The reply, if this is somebody else's request for `address`.
    pub(super) fn answer(&self, mac: Mac, address: Ipv4Addr) -> Option<Self> {
        let asked = self.operation == REQUEST && self.target == address.octets();
        (asked && self.sender != self.target).then(|| Self {
            destination: self.sender_mac,
            operation: REPLY.into(),
            target_mac: self.sender_mac,
            ..Self::request(mac, address, self.sender.into())
        })
    }

    /// `packet` has [`ARP_LEN`] bytes.
    pub(super) fn write(&self, packet: &mut [u8]) {
        let (arp, padding) = packet.split_at_mut(size_of::<Self>());
        arp.copy_from_slice(self.as_bytes());
        padding.fill(0);
    }
}

/// The next hops of a process's stations, in order, each with its Ethernet address or zero.
///
/// Stations share it, since a reply may come to any of them.
pub(super) struct Hops(Vec<(Ipv4Addr, AtomicU64)>);

impl Hops {
    pub(super) fn new(mut addresses: Vec<Ipv4Addr>) -> Self {
        addresses.sort_unstable();
        addresses.dedup();
        Self(addresses.into_iter().map(|it| (it, AtomicU64::new(0))).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn find(&self, address: Ipv4Addr) -> Option<usize> {
        self.0.binary_search_by_key(&address, |it| it.0).ok()
    }

    pub(super) fn address(&self, hop: usize) -> Ipv4Addr {
        self.0[hop].0
    }

    #[inline]
    pub(super) fn mac(&self, hop: usize) -> Option<Mac> {
        let bits = self.0[hop].1.load(Relaxed);
        let [mac @ .., _, _] = bits.to_le_bytes();
        (bits != 0).then_some(mac)
    }

    /// Only a hop's own word is kept, so strangers cannot fill the table.
    pub(super) fn learn(&self, arp: &Arp) {
        if let Some(hop) = self.find(arp.sender.into()) {
            let mut bits = [0; 8];
            bits[..6].copy_from_slice(&arp.sender_mac);
            self.0[hop].1.store(u64::from_le_bytes(bits), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASKER: (Mac, Ipv4Addr) = (*b"\x02aaaaa", Ipv4Addr::new(192, 0, 2, 1));
    const OWNER: (Mac, Ipv4Addr) = (*b"\x02bbbbb", Ipv4Addr::new(192, 0, 2, 2));

    fn bytes(arp: Arp) -> [u8; ARP_LEN] {
        let mut packet = [0xee; ARP_LEN];
        arp.write(&mut packet);
        packet
    }

    #[test]
    fn a_request_and_its_reply_have_the_standard_layout() {
        let request = bytes(Arp::request(ASKER.0, ASKER.1, OWNER.1));
        let expected = b"\xff\xff\xff\xff\xff\xff\x02aaaaa\x08\x06\0\x01\x08\0\x06\x04\0\x01\
                         \x02aaaaa\xc0\0\x02\x01\0\0\0\0\0\0\xc0\0\x02\x02";
        assert_eq!(request[..], [&expected[..], &[0; 18]].concat());
        let reply = bytes(Arp::parse(&request).unwrap().answer(OWNER.0, OWNER.1).unwrap());
        let expected = b"\x02aaaaa\x02bbbbb\x08\x06\0\x01\x08\0\x06\x04\0\x02\
                         \x02bbbbb\xc0\0\x02\x02\x02aaaaa\xc0\0\x02\x01";
        assert_eq!(reply[..42], expected[..]);
        assert!(Arp::parse(&reply).unwrap().answer(ASKER.0, ASKER.1).is_none());
    }

    #[test]
    fn only_a_sound_request_for_our_address_is_answered() {
        let request = bytes(Arp::request(ASKER.0, ASKER.1, OWNER.1));
        let answered = |it: &[u8]| Arp::parse(it).and_then(|it| it.answer(OWNER.0, OWNER.1));
        assert!((0..42).all(|len| answered(&request[..len]).is_none()));
        for at in 0..42 {
            let mut changed = request;
            changed[at] ^= 0x81;
            assert_eq!(answered(&changed).is_none(), matches!(at, 12..=22 | 38..), "byte {at}");
        }
        assert!(answered(&bytes(Arp::request(OWNER.0, OWNER.1, OWNER.1))).is_none());
    }

    #[test]
    fn a_hop_is_learnt_and_follows_a_change() {
        let hops = Hops::new(vec![OWNER.1, OWNER.1]);
        hops.learn(&Arp::request(ASKER.0, ASKER.1, OWNER.1));
        assert_eq!((hops.len(), hops.mac(0)), (1, None));
        for mac in [OWNER.0, ASKER.0] {
            hops.learn(&Arp::request(mac, OWNER.1, OWNER.1));
            assert_eq!(hops.mac(0), Some(mac));
        }
    }
}
