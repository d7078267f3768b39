//! A live hub with two honest ranks, and a member that says anything.

use std::os::fd::OwnedFd;

use hydrant_boot::{BootError, Bootstrap, Call, Door, Hub, HubError, Plan, Role, Scope};
use rustix::net::{RecvFlags, recv};

use super::{encoded, framed, say};
use crate::marks::{mark, mark_if};
use crate::script::{Step, step, steps};

/// A message with a sound header, or any bytes. `detail` picks the line, the hotline or the door.
const MESSAGE: u8 = 0;
const BYTES: u8 = 1;
/// The honest ranks begin an exchange, unless they are in one.
const EXCHANGE: u8 = 2;
const KNOCK: u8 = 3;
const HANG_UP: u8 = 4;
const KINDS: u8 = 5;

const SCOPES: [Scope; 3] = [Scope::Ranks, Scope::Members, Scope::Survivors];
const LABEL: &str = "fuzz";
/// It is the third rank, or the engine of two.
const ROGUE: u32 = 2;

struct Job {
    hub: Hub,
    rogue: Role,
    door: Door,
    sockets: [Option<OwnedFd>; 2],
    /// Each with whether it waits for an answer.
    honest: [(Bootstrap, bool); 2],
    exchanges: u8,
}

impl Job {
    fn new(variant: u8) -> Self {
        let (ranks, progress) = [(3, "inline"), (2, "engine")][usize::from(variant & 1)];
        let policy = ["", "--on-failure continue"][usize::from(variant >> 1 & 1)];
        let settings = format!("--progress {progress} {policy}").parse().expect("they are sound");
        let plan = Plan::new(ranks, settings).expect("it has a layout");
        let rogue = plan.role(ROGUE);
        let (mut hub, mut doors) = Hub::new(plan).expect("there are descriptors");
        let [first, second, sockets] = [0, 1, 2].map(|it| doors[it].knock().expect("it is open"));
        hub.serve().expect("the knocks are sound");
        let join = |[line, hotline]: [OwnedFd; 2]| {
            (Bootstrap::over(line, hotline).expect("it is welcome"), false)
        };
        let (door, sockets) = (doors.remove(ROGUE as usize), sockets.map(Some));
        Self { hub, rogue, door, sockets, honest: [first, second].map(join), exchanges: 0 }
    }

    fn take(&mut self, Step { kind, detail, body }: Step) {
        let which = usize::from(detail % 3);
        let tell = |bytes: &[u8]| match self.sockets.get(which) {
            Some(socket) => socket.iter().for_each(|socket| say(socket, bytes)),
            None => say(&self.door, bytes),
        };
        match kind % KINDS {
            MESSAGE => tell(&framed(body)),
            BYTES => tell(body),
            EXCHANGE => self.begin(SCOPES[which]),
            KNOCK => drop(self.door.knock()),
            _ => self.sockets[which % 2] = None,
        }
        // Otherwise the next step's bytes arrive together with these.
        if detail < 128 {
            self.serve();
        }
    }

    fn is_waiting(&self) -> bool {
        self.honest.iter().any(|it| it.1)
    }

    fn begin(&mut self, scope: Scope) {
        if !self.is_waiting() {
            self.exchanges += 1;
            for (rank, (member, is_waiting)) in (0..).zip(&mut self.honest) {
                member.begin(scope, LABEL, &[rank, self.exchanges]).expect("it is its turn");
                *is_waiting = true;
            }
        }
    }

    fn blame<T>(&self, outcome: Result<T, HubError>) {
        match outcome {
            Ok(_) => {}
            Err(HubError::Garbage(role)) if role == self.rogue => mark("cut off"),
            Err(error) => panic!("{error}"),
        }
    }

    fn serve(&mut self) {
        let outcome = self.hub.serve();
        self.blame(outcome);
        for (member, is_waiting) in self.honest.iter_mut().filter(|it| it.1) {
            let Some(answer) = member.poll().transpose() else { continue };
            *is_waiting = false;
            match answer {
                Ok(all) => {
                    assert_eq!(all[..2], [[0, self.exchanges], [1, self.exchanges]]);
                    mark_if(all.get(2).is_some_and(|it| it == b"rogue"), "gathered with the rogue");
                    mark_if(all.get(2).is_some_and(Vec::is_empty), "gathered without the rogue");
                }
                Err(BootError::Gone { member, .. }) => assert_eq!(member, self.rogue),
                Err(BootError::Mismatch { second, .. }) if second == self.rogue => {
                    mark("a mismatch")
                }
                Err(error) => panic!("an honest rank was told: {error}"),
            }
        }
    }
}

pub fn run(variant: u8, input: &[u8]) {
    let mut job = Job::new(variant);
    steps(input).for_each(|step| job.take(step));
    let has_news = |hotline: &OwnedFd| {
        recv(hotline, &mut [0; 1], RecvFlags::DONTWAIT).is_ok_and(|(count, _)| count > 0)
    };
    mark_if(job.sockets[1].as_ref().is_some_and(has_news), "met");
    job.sockets = [None, None];
    let outcome = job.hub.exited(ROGUE);
    job.blame(outcome);
    for scope in SCOPES {
        job.begin(scope);
        job.serve();
        assert!(!job.is_waiting(), "an exchange waits for a member that has exited");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let offer = |scope: Scope, label: &str| {
        step(MESSAGE, 0, &encoded(&(0_u8, scope, label, &b"rogue"[..])))
    };
    let exchange = |which: u8| [step(EXCHANGE, which, &[]), offer(SCOPES[which as usize], LABEL)];
    let call = |call: Call| step(MESSAGE, 1, &encoded(&call));
    let meet = call(Call::Meet { id: 7, size: 2, is_able: true });
    let mut seeds = vec![
        [0, 1, 2].map(exchange).as_flattened().concat(),
        [offer(Scope::Members, "other"), step(EXCHANGE, 1, &[]), step(KNOCK, 0, &[])].concat(),
        [meet.clone(), meet, call(Call::Kill(0)), step(HANG_UP, 0, &[])].concat(),
        [step(BYTES, 0, &framed(&[1])), step(BYTES, 2, b"hydrant")].concat(),
    ];
    seeds.extend((1..=3).map(|last| [step(EXCHANGE, 2, &[]), step(MESSAGE, 0, &[last])].concat()));
    seeds
}
