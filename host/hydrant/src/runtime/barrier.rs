//! The job's own barrier: a word for each rank if all share memory, or else a collective.

use hydrant_core::Fate;
use hydrant_core::collective::{Choice, Descriptor, Kind, Verdict};

use super::{Router, Runtime};
use crate::Result;

/// After so many looks at a closed gate, the ranks that are missing may be in some other call.
const LOOKS: u32 = 1 << 14;

pub(super) struct Barrier {
    state: State,
    /// The running one's number among the world's collectives.
    sequence: u32,
    passed: u64,
    /// `None` on one node.
    choice: Option<Choice>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    /// With how many looks there have been.
    AtGate(u32),
    /// It has been entered, and the core has had no room for it yet.
    Unposted,
    Posted,
}

impl Barrier {
    pub fn new(choice: Option<Choice>) -> Self {
        Self { state: State::Idle, sequence: 0, passed: 0, choice }
    }
}

impl Runtime {
    /// Enters a barrier unless one is running. Returns its number.
    #[inline(always)]
    pub fn enter_barrier(&mut self) -> Result<u64> {
        let (barrier, collectives) = (&mut self.barrier, &mut self.router.remote.collectives);
        collectives.check_world()?;
        if barrier.state == State::Idle && barrier.choice.is_none() {
            self.router.neighbourhood.arrive();
            (barrier.state, barrier.sequence) = (State::AtGate(0), collectives.count_own());
        } else if barrier.state == State::Idle {
            barrier.state = State::Unposted;
        }
        Ok(barrier.passed)
    }

    #[inline(always)]
    pub fn has_passed(&mut self, number: u64) -> Result<bool> {
        let open = match self.barrier.state {
            State::Idle => false,
            State::AtGate(looks) => self.look_at_gate(looks),
            State::Unposted | State::Posted => self.advance_barrier(),
        };
        if open {
            (self.barrier.state, self.barrier.passed) = (State::Idle, self.barrier.passed + 1);
        }
        let passed = self.barrier.passed > number;
        if passed { Ok(true) } else { self.router.remote.collectives.check_world().map(|()| false) }
    }

    #[inline(always)]
    fn look_at_gate(&mut self, looks: u32) -> bool {
        if self.router.neighbourhood.leave_if_open() {
            self.router.remote.dismiss_ghost(Kind::JobBarrier);
            return true;
        }
        self.barrier.state = State::AtGate((looks + 1) % LOOKS);
        if looks == LOOKS - 1 {
            self.before_sleep();
        }
        false
    }

    /// A wait at the gate has grown long, so the core is to ask the other ranks what they are doing.
    #[cold]
    pub fn before_sleep(&mut self) {
        let (State::AtGate(_), sequence) = (self.barrier.state, self.barrier.sequence) else {
            return;
        };
        let Router { neighbourhood, remote, .. } = &mut self.router;
        let left = neighbourhood.first_missing().filter(|&it| remote.fate(it) == Some(Fate::Left));
        // It may have arrived just before it left.
        match left.filter(|_| neighbourhood.first_missing() == left) {
            Some(rank) => {
                remote.collectives.break_world(Verdict::of_loss(rank, Fate::Left, sequence));
                remote.dismiss_ghost(Kind::JobBarrier);
                // One that sleeps may have been waiting for this rank, and not seen who else is missing.
                neighbourhood.ring_all();
            }
            None => remote.raise_ghost(Kind::JobBarrier, sequence),
        }
    }

    #[inline(never)]
    fn advance_barrier(&mut self) -> bool {
        let (barrier, remote) = (&mut self.barrier, &mut self.router.remote);
        if let (State::Unposted, Some(choice)) = (barrier.state, barrier.choice)
            && remote.can_start()
        {
            let sequence = remote.collectives.count_own();
            remote.start_own(Descriptor { sequence, choice, ..Descriptor::new(Kind::JobBarrier) });
            barrier.state = State::Posted;
        }
        barrier.state == State::Posted
            && !remote.collectives.is_running_own(Kind::JobBarrier)
            && !remote.collectives.is_world_broken()
    }
}
