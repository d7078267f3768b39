//! Starts DPDK and connects its ports.

use std::ffi::CString;
use std::thread;
use std::time::{Duration, Instant};

use crate::eal::{Eal, small_pages};
use crate::ffi::{self, Pool};
use crate::rings::{Region, Rings};
use crate::{BURST, Error, Ports};

/// The longest frame: DPDK keeps buffer sizes, with their headroom, in 16 bits.
pub const MAX_FRAME: usize = 65_280;
/// The most ports in a process, as DPDK is usually built.
pub const MAX_PORTS: usize = 32;
/// Room for a greeting.
const MIN_FRAME: usize = 128;
/// For each group: a burst staged, a burst received, and a burst that newer drivers take in advance.
const BUFFERS: usize = 3 * BURST;
/// For DPDK's tables. Pages that it never touches cost nothing.
const BASE_MEGABYTES: usize = 16;
const MAX_SLOTS: usize = 1 << 14;
const MAX_SOCKET_NAME: usize = 100;
/// memif reports no link events, so waiting is polling.
const NAP: Duration = Duration::from_micros(200);

/// Which end of a memif link a port is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Listens. It must be added before its client is.
    Server,
    /// Connects, and supplies the rings. It fails, for good, if no server listens.
    Client,
}

/// One end of a link between two ports. The ends differ only in `role`.
#[derive(Clone, Copy)]
pub struct Memif<'a> {
    /// An abstract socket's name, used by this link alone: letters, digits and `-`.
    pub socket: &'a str,
    /// Any local user can see the socket, but a server admits only a client that knows this.
    pub secret: u64,
    /// This end's part.
    pub role: Role,
    /// The size of each ring: a power of two from 2 to 16,384. Set-up may still hold one slot
    /// when [`Setup::finish`] returns.
    pub slots: usize,
}

struct Added {
    /// DPDK's number for the port.
    id: u16,
    socket: String,
    role: Role,
    slots: usize,
    /// Whether our greeting has left, and whether the peer's has come.
    sent: bool,
    heard: bool,
}

impl Added {
    /// A first frame that no other link has, and that starts no other's.
    fn greeting(&self) -> Vec<u8> {
        format!("{}.", self.socket).into_bytes()
    }

    fn down(&self, group: usize, port: usize) -> Error {
        let socket = self.socket.clone();
        Error::Down { group, port, socket }
    }

    /// Works towards one frame sent and one heard.
    ///
    /// That shows that the ring takes frames, which a server's does not until its client has
    /// polled. It also shows that the peer has parked its interrupt thread, so we may exit.
    fn greet(&mut self, ports: &mut Ports, port: usize) {
        if !self.sent {
            let greeting = self.greeting();
            ports.stage(port, greeting.len()).copy_from_slice(&greeting);
            self.sent = ports.send(port) == 1;
        }
        // Only one, as real frames may follow it.
        self.heard = self.heard || ports.receive(port, 1, |_| {}) == 1;
    }
}

/// The ports that one thread will drive, and the buffers that they alone use.
struct Group {
    pool: Pool,
    ports: Vec<Added>,
}

/// DPDK once started, while ports are being added.
pub struct Setup {
    eal: Eal,
    max_frame: usize,
    groups: Vec<Group>,
    /// Names devices. One that failed half-way keeps its name.
    attempts: usize,
}

// SAFETY: a process has one `Setup`, and the shim keeps nothing in the calling thread.
unsafe impl Send for Setup {}

impl Setup {
    /// Starts DPDK for frames of up to `max_frame` bytes, which every peer must share.
    ///
    /// It works once in a process, and DPDK then stays until the process ends.
    pub fn start(max_frame: usize) -> Result<Self, Error> {
        Self::start_groups(1, max_frame)
    }

    /// Like [`start`](Self::start), for `groups` groups of ports that can be used at the same time.
    pub fn start_groups(groups: usize, max_frame: usize) -> Result<Self, Error> {
        if !(MIN_FRAME..=MAX_FRAME).contains(&max_frame) {
            return Err(Error::Invalid("the longest frame is 128 to 65,280 bytes"));
        }
        if !(1..=MAX_PORTS).contains(&groups) {
            return Err(Error::Invalid("there are 1 to 32 groups of ports"));
        }
        let megabytes = BASE_MEGABYTES + groups * (BUFFERS * max_frame).div_ceil(1 << 20);
        let mut arguments = small_pages(megabytes);
        arguments.push("--no-pci".into());
        let eal = Eal::start(ffi::lean()?, &arguments)?;
        let group = |_| Ok(Group { pool: eal.pool(BUFFERS, max_frame, false)?, ports: Vec::new() });
        let groups = (0..groups).map(group).collect::<Result<_, Error>>()?;
        Ok(Self { eal, max_frame, groups, attempts: 0 })
    }

    /// Adds a port, which connects in the background. Ports are numbered from zero, as added.
    pub fn add_memif(&mut self, memif: &Memif<'_>) -> Result<usize, Error> {
        self.add_memif_to(0, memif)
    }

    /// Adds a port to one group, and returns its number within that group.
    pub fn add_memif_to(&mut self, group: usize, memif: &Memif<'_>) -> Result<usize, Error> {
        let pool = self.groups.get(group).ok_or(Error::Invalid("there is no such group"))?.pool;
        let Memif { socket, secret, .. } = *memif;
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if !(1..=MAX_SOCKET_NAME).contains(&socket.len()) || !socket.bytes().all(plain) {
            return Err(Error::Invalid("a socket's name is 1 to 100 of A-Z, a-z, 0-9 and -"));
        }
        if !(2..=MAX_SLOTS).contains(&memif.slots) || !memif.slots.is_power_of_two() {
            return Err(Error::Invalid("a ring's size is a power of two from 2 to 16,384"));
        }
        let (role, verb) = match memif.role {
            Role::Server => ("server", "listen on"),
            Role::Client => ("client", "connect to"),
        };
        // An odd number of cache lines spreads the slots over the cache's sets. A slot larger than
        // a buffer also keeps newer drivers from taking a burst of buffers for every lone frame.
        let slot_size = (self.max_frame + 1).next_multiple_of(64) | 64;
        let arguments = format!(
            "role={role},socket={socket},socket-abstract=yes,secret={secret:016x},\
             bsize={slot_size},rsize={}",
            memif.slots.ilog2()
        );
        let [name, arguments] = [format!("net_memif{}", self.attempts), arguments]
            .map(|text| CString::new(text).expect("checked to hold no NUL"));
        self.attempts += 1;
        // SAFETY: both are C strings, and the pool is live.
        let status = unsafe { (self.eal.shim.port_open)(name.as_ptr(), arguments.as_ptr(), pool) };
        let id = self.eal.check(status, &format!("{verb} memif socket {socket}"))?;
        let ports = &mut self.groups[group].ports;
        ports.push(Added {
            id: id as u16,
            socket: socket.into(),
            role: memif.role,
            slots: memif.slots,
            sent: false,
            heard: false,
        });
        Ok(ports.len() - 1)
    }

    /// Waits until every port carries frames and every peer is in this call too.
    ///
    /// From then on a peer that ends looks like one that has stopped reading, and what it sent can
    /// still be received. A peer that ends earlier makes this fail.
    pub fn finish(self, timeout: Duration) -> Result<Ports, Error> {
        if self.groups.len() != 1 {
            return Err(Error::Invalid("several groups of ports need `finish_groups`"));
        }
        Ok(self.finish_groups(timeout)?.remove(0))
    }

    /// Like [`finish`](Self::finish), and returns the ports of each group.
    pub fn finish_groups(mut self, timeout: Duration) -> Result<Vec<Ports>, Error> {
        let began = Instant::now();
        retry(began, timeout, || self.all_up())?;
        // SAFETY: the EAL is running, and this consumes the only `Setup`.
        let status = unsafe { (self.eal.shim.park_interrupts)() };
        self.eal.check(status, "stop its interrupt thread")?;
        self.all_up()?;
        let take = |group: &Group| {
            let ids = group.ports.iter().map(|added| added.id);
            // SAFETY: the ports are started, on this pool, and no other group has any of them.
            // The interrupt thread is parked.
            unsafe { Ports::new(self.eal.shim, group.pool, self.max_frame, ids) }
        };
        let mut all: Vec<_> = self.groups.iter().map(take).collect();
        retry(began, timeout, || self.greet(&mut all))?;
        // SAFETY: only the interrupt thread unmaps regions, as ports are never closed.
        let regions = unsafe { Region::all() };
        for (group, port, added) in self.added() {
            let find = |&region| Rings::find(region, added.role, added.slots, &added.greeting());
            all[group].watch(port, regions.iter().find_map(find));
        }
        Ok(all)
    }

    /// Every port, with its group and its number there.
    fn added(&self) -> impl Iterator<Item = (usize, usize, &Added)> {
        self.groups.iter().enumerate().flat_map(|(number, group)| {
            group.ports.iter().enumerate().map(move |(port, added)| (number, port, added))
        })
    }

    /// Names the first port that is not `ready`.
    fn require(&self, ready: impl Fn(&Added) -> bool) -> Result<(), Error> {
        match self.added().find(|(.., added)| !ready(added)) {
            Some((group, port, added)) => Err(added.down(group, port)),
            None => Ok(()),
        }
    }

    fn all_up(&self) -> Result<(), Error> {
        // SAFETY: the port is open.
        self.require(|added| unsafe { (self.eal.shim.port_is_up)(added.id) } != 0)
    }

    /// Every group takes its turn, as a port's peer may be in another.
    fn greet(&mut self, all: &mut [Ports]) -> Result<(), Error> {
        for (group, ports) in self.groups.iter_mut().zip(all) {
            for (port, added) in group.ports.iter_mut().enumerate() {
                added.greet(ports, port);
            }
        }
        self.require(|added| added.sent && added.heard)
    }
}

fn retry(
    began: Instant,
    timeout: Duration,
    mut attempt: impl FnMut() -> Result<(), Error>,
) -> Result<(), Error> {
    loop {
        match attempt() {
            Err(_) if began.elapsed() < timeout => thread::sleep(NAP),
            outcome => return outcome,
        }
    }
}
