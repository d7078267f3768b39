//! The frames that wait for ARP, and when to ask again.

use std::net::SocketAddrV4;
use std::time::{Duration, Instant};

use super::arp::Hops;

const SLOTS: usize = 128;
/// So that a host that is gone leaves room for the others.
const SLOTS_PER_HOP: usize = 32;
/// The pause doubles from this.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Then the frames are dropped, and the next frame starts again.
const PATIENCE: Duration = Duration::from_secs(1);

struct Question {
    hop: usize,
    since: Instant,
    next: Instant,
    frames: usize,
}

#[derive(Clone, Copy)]
struct Held {
    hop: usize,
    to: SocketAddrV4,
    len: usize,
}

/// What [`Waiting::tend`] wants sent.
pub(super) enum Due<'a> {
    Request { hop: usize },
    Frame { hop: usize, to: SocketAddrV4, bytes: &'a [u8] },
}

pub(super) struct Waiting {
    /// Never grows past its first capacity.
    questions: Vec<Question>,
    slots: [Option<Held>; SLOTS],
    bytes: Box<[u8]>,
    mtu: usize,
}

impl Waiting {
    pub(super) fn new(hops: usize, mtu: usize) -> Self {
        let bytes = vec![0; SLOTS * mtu].into();
        Self { questions: Vec::with_capacity(hops), slots: [None; SLOTS], bytes, mtu }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.questions.is_empty()
    }

    /// How long the youngest question has been open.
    pub(super) fn age(&self, now: Instant) -> Option<Duration> {
        self.questions.iter().map(|it| now - it.since).min()
    }

    /// Room for a frame, if there is any. The hop is asked for either way.
    #[cold]
    pub(super) fn hold(
        &mut self,
        hop: usize,
        to: SocketAddrV4,
        len: usize,
        now: Instant,
    ) -> Option<&mut [u8]> {
        let at = self.questions.iter().position(|it| it.hop == hop).unwrap_or_else(|| {
            self.questions.push(Question { hop, since: now, next: now, frames: 0 });
            self.questions.len() - 1
        });
        let frames = &mut self.questions[at].frames;
        let slot =
            self.slots.iter().position(Option::is_none).filter(|_| *frames < SLOTS_PER_HOP)?;
        *frames += 1;
        self.slots[slot] = Some(Held { hop, to, len });
        Some(&mut self.bytes[slot * self.mtu..][..len])
    }

    /// Releases the frames whose hop has answered, and asks again for the others.
    #[cold]
    pub(super) fn tend(&mut self, hops: &Hops, now: Instant, mut send: impl FnMut(Due<'_>)) {
        self.questions.retain_mut(|question| {
            let (hop, age) = (question.hop, now - question.since);
            let answered = hops.mac(hop).is_some();
            if !answered && age < PATIENCE {
                if now >= question.next {
                    question.next = now + age.max(FIRST_PAUSE);
                    send(Due::Request { hop });
                }
                return true;
            }
            for (slot, bytes) in self.slots.iter_mut().zip(self.bytes.chunks(self.mtu)) {
                if let Some(Held { to, len, .. }) = slot.take_if(|it| it.hop == hop)
                    && answered
                {
                    send(Due::Frame { hop, to, bytes: &bytes[..len] });
                }
            }
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::super::arp::Arp;
    use super::*;

    #[test]
    fn a_silent_hop_is_asked_ever_less_often_and_holds_up_no_other() {
        let [silent, late] = [1, 2].map(|it| SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, it), 9));
        let hops = Hops::new(vec![*silent.ip(), *late.ip()]);
        let (mut waiting, start) = (Waiting::new(2, 8), Instant::now());
        let held = (0..1000).filter(|_| waiting.hold(0, silent, 8, start).is_some()).count();
        assert_eq!(held, SLOTS_PER_HOP);
        waiting.hold(1, late, 3, start).unwrap().copy_from_slice(b"abc");
        let (mut asked, mut sent) = ([Vec::new(), Vec::new()], Vec::new());
        for ms in 0..2000 {
            if ms == 25 {
                hops.learn(&Arp::request([2; 6], *late.ip(), *silent.ip()));
            }
            waiting.tend(&hops, start + Duration::from_millis(ms), |due| match due {
                Due::Request { hop } => asked[hop].push(ms),
                Due::Frame { to, bytes, .. } => sent.push((ms, to, bytes.to_vec())),
            });
        }
        assert_eq!(asked, [vec![0, 10, 20, 40, 80, 160, 320, 640], vec![0, 10, 20]]);
        assert_eq!(sent, [(25, late, b"abc".to_vec())]);
        assert!(waiting.is_empty() && waiting.slots.iter().all(Option::is_none));
    }
}
