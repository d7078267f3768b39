//! Takes a rank through its program, and follows its operations to their end.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use hydrant_core::message::Class;
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{Backing, Listing, TallyReader};
use hydrant_core::{Declined, Fault, Micros, Rank, Window};

use crate::collective::Member;
use crate::driver::{Driver, Turn};
use crate::ledger::Ledger;
use crate::letter::Letter;
use crate::ram::{self, FIRST_GENERATION, FLEETING};
use crate::storage::TAGS;
use crate::task::Task;
use crate::{Access, Build, Stat, Step, plan};

pub struct Host {
    steps: VecDeque<Step>,
    /// The first step's operation, once it has been declined as busy.
    declined: Option<Task>,
    /// The end of a pause.
    pub resumes_at: Micros,
    tags: Vec<Tag>,
    last_tag: usize,
    pub member: Member,
    /// The generation that was made last, of any segment.
    generation: u16,
    /// The ranks that an operation has failed for. As in the library, no more are started.
    lost: BTreeSet<Rank>,
}

#[derive(Default)]
struct Tag {
    /// They finish in any order, so they are checked when all have.
    tasks: Vec<Task>,
    /// The tally before them.
    finished: u32,
    faults_seen: u32,
}

impl Host {
    pub fn new(steps: Vec<Step>, member: Member) -> Self {
        let tags = (0..TAGS).map(|_| Tag::default()).collect();
        Self {
            steps: steps.into(),
            declined: None,
            resumes_at: 0,
            tags,
            last_tag: 0,
            member,
            generation: FIRST_GENERATION,
            lost: BTreeSet::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.steps.is_empty() && self.member.is_idle() && self.running().next().is_none()
    }

    pub fn running(&self) -> impl Iterator<Item = &Task> {
        self.tags.iter().flat_map(|tag| &tag.tasks)
    }

    /// Takes steps until one has to wait. Returns whether it gave the core anything.
    pub fn run(&mut self, driver: &mut Driver, turn: &mut Turn) -> bool {
        let mut acted = turn.now >= self.resumes_at && self.member.attend(driver, turn);
        while let Some(&step) = self.steps.front() {
            if turn.now < self.resumes_at || !self.take(step, driver, turn) {
                break;
            }
            self.steps.pop_front();
            turn.ledger.progress += 1;
            acted |= matches!(step, Step::Send { .. } | Step::Post { .. } | Step::Replace { .. });
        }
        // A ghost may be over as soon as it starts.
        acted |= turn.now >= self.resumes_at && self.member.attend(driver, turn);
        self.member.send_orders(driver) || acted
    }

    fn take(&mut self, step: Step, driver: &mut Driver, turn: &mut Turn) -> bool {
        let rank = turn.rank;
        match step {
            Step::Send { to, kind, args, len, answered, build } => {
                let letter = Letter::draw(&mut turn.ledger.random, kind, args, len, answered);
                send(driver, turn, to, letter, build)
            }
            Step::Post { to, .. } if self.lost.contains(&to) && self.declined.is_none() => true,
            Step::Post { to, access, len, flaw } => {
                let len =
                    if access == Access::PutCopy { len.min(driver.copy_limit()) } else { len };
                let task = self.declined.take();
                let task =
                    task.unwrap_or_else(|| plan::task(turn.ledger, (rank, to), access, len, flaw));
                self.post(task, driver, turn)
            }
            Step::Start(call) => self.member.start(call, turn),
            Step::Flush => {
                self.member.flush();
                true
            }
            Step::Rehome => {
                self.member.rehome(turn);
                true
            }
            Step::Abandon(team) => {
                self.member.abandon(team);
                true
            }
            Step::AwaitCollectives => self.member.is_idle(),
            Step::Until(time) => {
                self.resumes_at = turn.ledger.start + time;
                true
            }
            Step::Replace { twin, remake } => self.replace(FLEETING + twin, remake, driver, turn),
            Step::Release => {
                self.release(driver, turn.ledger);
                true
            }
            Step::AwaitOperations => self.running().next().is_none(),
            Step::AwaitReplies => !turn.ledger.awaits_replies(rank),
            Step::Pause(micros) => {
                self.resumes_at = turn.now + micros;
                true
            }
        }
    }

    fn replace(
        &mut self,
        segment: u16,
        remake: bool,
        driver: &mut Driver,
        turn: &mut Turn,
    ) -> bool {
        self.generation = self.generation.wrapping_add(remake.into());
        let backing = Backing::Bound { address: 0, len: ram::segment_size(segment) };
        let listing = remake.then_some(Listing { generation: self.generation, backing });
        if let Driver::Direct(direct) = driver {
            direct.ram.set_segment(segment as u8, listing).expect("one of its segments");
            return true;
        }
        let task = Task::new(turn.rank, Command::Segment(segment as u8, listing));
        let posted = self.post(task, driver, turn);
        if self.declined.take().is_some() {
            self.generation = self.generation.wrapping_sub(remake.into());
        }
        posted
    }

    fn release(&mut self, driver: &mut Driver, ledger: &mut Ledger) {
        let Driver::Direct(direct) = driver else { panic!("a served host lends no buffers") };
        for (number, tag) in (0..).zip(&mut self.tags) {
            if let [task] = &mut tag.tasks[..]
                && task.can_be_released()
                && ledger.random.percent(50)
            {
                task.release(&mut direct.core, number, &direct.ram);
                ledger.report[Stat::Released] += 1;
            }
        }
    }

    fn post(&mut self, task: Task, driver: &mut Driver, turn: &mut Turn) -> bool {
        let Some(tag) = self.choose_tag(&task, turn.ledger) else {
            self.declined = Some(task);
            return false;
        };
        match driver.post(turn, task.peer, task.command, tag as u32) {
            Ok(()) => {
                turn.note(format_args!("starts {task}"));
                self.last_tag = tag;
                self.tags[tag].tasks.push(task);
            }
            Err(Declined::Invalid(fault)) => task.finish(turn.ledger, Some(fault)),
            Err(Declined::Busy) => {
                turn.ledger.report[Stat::Busy] += 1;
                self.declined = Some(task);
            }
        }
        self.declined.is_none()
    }

    /// Writes that travel in packets often share a tag, since the core counts them in runs.
    fn choose_tag(&self, task: &Task, ledger: &mut Ledger) -> Option<usize> {
        let free = self.tags.iter().position(|tag| tag.tasks.is_empty());
        // A tag has one fault, which has to be that of all its operations.
        let spared = |task: &Task| !ledger.doomed.contains(&task.peer);
        let may_join = self.tags[self.last_tag].tasks.first().is_some_and(|first| {
            let is_alike = first.peer == task.peer || (spared(first) && spared(task));
            is_alike && first.is_plain_record() && task.is_plain_record()
        });
        if may_join && (free.is_none() || ledger.random.percent(50)) {
            Some(self.last_tag)
        } else {
            free
        }
    }

    /// Checks the operations that have finished, and returns whether there were any.
    pub fn reap(&mut self, tallies: TallyReader, turn: &mut Turn) -> bool {
        let mut any = false;
        for (number, tag) in (0..).zip(&mut self.tags) {
            let finished = tallies.finished(number).wrapping_sub(tag.finished) as usize;
            assert!(finished <= tag.tasks.len(), "more finished under a tag than was posted");
            if finished > 0 && finished == tag.tasks.len() {
                tag.finished = tallies.finished(number);
                let fault = tallies.new_fault(number, &mut tag.faults_seen);
                for task in tag.tasks.drain(..) {
                    turn.note(format_args!("ends {task}: {:?}", fault.map_or(Ok(()), Err)));
                    if fault == Some(Fault::Dead) {
                        let named = TallyReader::lost_rank(tag.faults_seen);
                        assert_eq!(named, task.peer, "the rank that a failure names");
                        self.lost.insert(named);
                    }
                    task.finish(turn.ledger, fault);
                }
                any = true;
            }
        }
        any
    }
}

/// Returns whether that is the end of the step.
fn send(driver: &mut Driver, turn: &mut Turn, to: Rank, letter: Letter, build: Build) -> bool {
    let rank = turn.rank;
    match driver.request(turn, to, &letter, build) {
        Ok(()) if build == Build::Cancelled => turn.ledger.report[Stat::Cancelled] += 1,
        Ok(()) => {
            turn.ledger.report[Stat::Prepared] +=
                u64::from(build == Build::InPlace && !letter.bytes.is_empty());
            turn.note(format_args!("sends rank {to} a Request: {letter}"));
            turn.ledger.on_sent(rank, to, Class::Request, letter);
        }
        Err(Declined::Invalid(fault)) => panic!("rank {rank} could not send: {fault}"),
        Err(Declined::Busy) => {
            turn.ledger.report[Stat::Busy] += 1;
            // Room may not come before the absent host does, so this one is given up.
            return turn.ledger.involves_absent(rank, to);
        }
    }
    true
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let peers: Vec<_> = self.running().map(|task| task.peer).take(8).collect();
        write!(
            out,
            "is at {:?}, with operations on ranks {peers:?} and {}",
            self.steps.front(),
            self.member
        )
    }
}
