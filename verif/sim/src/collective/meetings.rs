//! Follows each collective over all its members, and checks what its flags and kind promise.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hydrant_core::collective::{Name, Synchrony, Verdict};
use hydrant_core::{Address, Micros, Rank};

use super::reference::Reference;
use super::seat::Seat;
use super::{Arena, SOURCE, Script, TARGET};
use crate::ram::Ram;
use crate::random::mix;

/// A team, and how many collectives it has had before.
pub type Key = (usize, u32);

/// How each collective went, by team and number and then by member.
pub type Endings = BTreeMap<Key, BTreeMap<usize, Ending>>;

/// One member's part in a collective. Times count from the job's start.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub started: Micros,
    pub ended: Micros,
    pub result: Result<Name, Verdict>,
}

pub struct Meetings {
    pub script: Rc<Script>,
    pub endings: Endings,
    rams: Vec<Ram>,
    open: BTreeMap<Key, Meeting>,
}

pub struct Meeting {
    /// By call. Members that disagree have more than one.
    references: BTreeMap<usize, Rc<Reference>>,
    pub seats: BTreeMap<usize, Seat>,
    /// Set aside for known targets.
    pub places: Vec<Address>,
    /// Members that have yet to start, and to enter a barrier of the hosts' own.
    absent: Rc<Cell<usize>>,
    pub outside: usize,
    finished: usize,
    /// The first result of an inexact reduction.
    sample: Option<Rc<Vec<u8>>>,
}

impl Meetings {
    pub fn new(script: &Script, rams: &[Ram]) -> Self {
        let (script, rams) = (Rc::new(script.clone()), rams.into());
        Self { script, endings: Endings::new(), rams, open: BTreeMap::new() }
    }

    pub fn get(&mut self, key: Key) -> &mut Meeting {
        self.open.get_mut(&key).expect("a collective that has been started")
    }

    fn ram(&self, key: Key, member: usize) -> Ram {
        self.rams[self.script.teams[key.0].ranks[member] as usize].clone()
    }

    /// Gives a member its buffers for call `index`.
    pub fn enter(&mut self, key: Key, me: usize, index: usize) {
        let script = self.script.clone();
        let (call, members) = (&script.calls[index], script.teams[key.0].ranks.len());
        let is_first = !self.open.contains_key(&key);
        self.open.entry(key).or_insert_with(|| Meeting {
            references: BTreeMap::new(),
            seats: BTreeMap::new(),
            places: Vec::new(),
            absent: Rc::new(members.into()),
            outside: members,
            finished: 0,
            sample: None,
        });
        if call.known && self.get(key).places.is_empty() {
            let reserve = |member| self.ram(key, member).arena().reserve(Arena::PUBLIC);
            self.get(key).places = (0..members).map(reserve).collect();
        }
        let all_at_once = is_first && call.entry == Synchrony::None;
        for member in if all_at_once { 0..members } else { me..me + 1 } {
            let (ram, meeting) = (self.ram(key, member), self.get(key));
            if meeting.seats.get(&member).is_none_or(|seat| seat.call != index) {
                let seed = mix(mix(1, key.0 as u64), key.1.into());
                let reference = meeting.references.entry(index);
                let reference =
                    reference.or_insert_with(|| Reference::new(call, members, seed).into());
                let place = call.known.then(|| meeting.places[member]);
                let (own, shared) = ((member, reference.clone()), (place, &meeting.absent));
                let seat = Seat::new((index, call), own, shared, &mut ram.arena());
                meeting.seats.insert(member, seat);
            }
        }
        let meeting = self.get(key);
        meeting.absent.update(|absent| absent - 1);
        meeting.outside -= usize::from(call.is_hosts_own());
    }

    /// Checks a member's part at the moment when its host hears that it is over.
    pub fn leave(&mut self, key: Key, me: usize, ending: Ending) {
        let (script, ram) = (self.script.clone(), self.ram(key, me));
        self.endings.entry(key).or_default().insert(me, ending);
        let (members, meeting) = (script.teams[key.0].ranks.len(), self.get(key));
        let seat = meeting.seats.get_mut(&me).expect("a member that has started");
        let call = &script.calls[seat.call];
        seat.close(SOURCE, &mut ram.arena());
        let name = match ending.result {
            Ok(name) => name,
            Err(verdict) => {
                assert!(script.may_break || verdict.loss().is_some(), "{verdict}: {call:?}");
                // Members that have not heard yet may still write to a segment.
                if seat.buffers[TARGET][0].segment != Arena::PUBLIC {
                    seat.close(TARGET, &mut ram.arena());
                }
                seat.has_failed = true;
                return;
            }
        };
        assert_eq!(name, seat.reference.name, "what member {me} heard {call:?} called");
        if (call.kind.is_barrier() && !call.is_hosts_own()) || call.exit == Synchrony::All {
            let absent = meeting.absent.get();
            assert!(absent == 0, "member {me} finished before {absent} had started {call:?}");
            assert!(meeting.references.len() == 1, "member {me} finished a disputed {call:?}");
        }
        meeting.finished += 1;
        let (is_first, is_last) = (meeting.finished == 1, meeting.finished == members);
        let (checked, closed) = match call.exit {
            Synchrony::None if !is_last => (0..0, 0..0),
            Synchrony::None => (0..members, 0..members),
            Synchrony::All if is_first => (0..members, me..me + 1),
            _ => (me..me + 1, me..me + 1),
        };
        checked.for_each(|member| self.check(key, member));
        for member in closed {
            let ram = self.ram(key, member);
            self.seat(key, member).close(TARGET, &mut ram.arena());
        }
        if is_last {
            self.open.remove(&key);
        }
    }

    pub fn seat(&mut self, key: Key, member: usize) -> &mut Seat {
        self.get(key).seats.get_mut(&member).expect("a member that has buffers")
    }

    fn check(&mut self, key: Key, member: usize) {
        let (script, ram) = (self.script.clone(), self.ram(key, member));
        let (Meeting { seats, sample, references, .. }, arena) = (self.get(key), &mut ram.arena());
        let (seat, team) = (&seats[&member], &script.teams[key.0].ranks);
        let (call, mut wanted) = (&script.calls[seat.call], seat.reference.targets[member].clone());
        // It was not to wait for data, which a dispute may have kept away.
        let is_unsure = call.exit == Synchrony::None && call.known && references.len() > 1;
        if seat.has_failed || is_unsure {
            return;
        }
        // A copy that the host has yet to hear of may hold the result.
        if seat.is_moving {
            return;
        }
        if call.inexact {
            let own = || arena.bytes(seat.buffers[TARGET][0], call.len as usize).to_vec().into();
            wanted.fill(sample.get_or_insert_with(own).clone());
        }
        if let Some((thread, byte)) = seat.flaw(&wanted, arena) {
            let rank: Rank = team[member];
            panic!("rank {rank} of {team:?}, thread {thread}, is wrong at byte {byte} of {call:?}");
        }
    }
}
