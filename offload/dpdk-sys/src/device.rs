//! Opens a port that is not memif.

use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::eal::{Eal, c_string, small_pages};
use crate::ffi::{self, Facts};
use crate::{BURST, Error, Queue};

/// For DPDK's tables and the drivers' rings.
const BASE_MEGABYTES: usize = 32;
/// What DPDK puts around a buffer's bytes, at most.
const BUFFER_OVERHEAD: usize = 768;
const NAP: Duration = Duration::from_millis(10);

/// The kinds of device that need different care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// `net_af_packet`. Where the build allows, every queue sees every packet.
    Packet,
    /// `net_af_xdp`. It receives nothing until the caller attaches an XDP program.
    Xdp,
    /// Any other virtual device.
    Virtual,
    /// A PCI device.
    Pci,
}

/// What to open.
#[derive(Clone, Copy)]
pub struct DeviceConfig<'a> {
    /// What it is.
    pub driver: Driver,
    /// As the EAL names it: a PCI address or a virtual device's name, then any `,key=value`.
    pub device: &'a str,
    /// One for each thread.
    pub queues: usize,
    /// The bytes in a buffer, which must hold any packet.
    pub room: usize,
    /// Whether buffers are in huge pages.
    pub huge: bool,
    /// More arguments for the EAL.
    pub arguments: &'a [String],
}

impl DeviceConfig<'_> {
    /// For each queue.
    fn buffers(&self) -> usize {
        let in_rings = match self.driver {
            // It copies.
            Driver::Packet => 0,
            // Its fill, send and completion rings.
            Driver::Xdp => 5 << 10,
            Driver::Virtual | Driver::Pci => 3 << 10,
        };
        in_rings + 4 * BURST
    }

    /// The memory that the buffers need.
    pub fn megabytes(&self) -> usize {
        self.queues * (self.buffers() * (self.room + BUFFER_OVERHEAD)).div_ceil(1 << 20)
    }

    fn eal_arguments(&self) -> Vec<String> {
        let mut all = match self.huge {
            true => vec!["--in-memory".into()],
            false => small_pages(BASE_MEGABYTES + self.megabytes()),
        };
        let allows = |it: &String| it.starts_with("-a") || it.starts_with("--allow");
        if self.driver == Driver::Pci {
            all.extend(["-a".into(), self.device.into()]);
        } else if !self.arguments.iter().any(allows) {
            all.push("--no-pci".into());
        }
        all.extend_from_slice(self.arguments);
        all
    }
}

/// A port that was found and is not yet started.
pub struct Device {
    eal: Eal,
    id: u16,
    facts: Facts,
    pools: Vec<ffi::Pool>,
    room: usize,
}

impl Device {
    /// Starts DPDK and finds the port. It works once in a process.
    pub fn open(config: &DeviceConfig<'_>) -> Result<Self, Error> {
        let shim = if config.driver == Driver::Packet { ffi::lean()? } else { ffi::full()? };
        let eal = Eal::start(shim, &config.eal_arguments())?;
        if config.driver == Driver::Xdp {
            // SAFETY: it sets a flag, and we have the only `Eal`.
            unsafe { (shim.use_own_xdp_program)() };
        }
        let (name, arguments) = config.device.split_once(',').unwrap_or((config.device, ""));
        let (name, arguments) = (c_string(name)?, c_string(arguments)?);
        let arguments = if config.driver == Driver::Pci { ptr::null() } else { arguments.as_ptr() };
        // SAFETY: the EAL is running, and these are C strings, of which the second may be null.
        let status = unsafe { (shim.device_find)(name.as_ptr(), arguments) };
        let id = eal.check(status, "find a driver that takes this device")? as u16;
        let mut facts = Facts::default();
        // SAFETY: the port exists, and `facts` is writable.
        eal.check(unsafe { (shim.device_describe)(id, &mut facts) }, "query the port")?;
        // AF_XDP needs its buffers end to end.
        let dma = matches!(config.driver, Driver::Pci | Driver::Virtual) && config.huge;
        let pools = (0..config.queues).map(|_| eal.pool(config.buffers(), config.room, dma));
        let pools = pools.collect::<Result<_, _>>()?;
        Ok(Self { eal, id, facts, pools, room: config.room })
    }

    /// Its Ethernet address.
    pub fn mac(&self) -> [u8; 6] {
        self.facts.mac
    }

    /// The largest IP packet that its driver admits to.
    pub fn max_mtu(&self) -> usize {
        self.facts.max_mtu.into()
    }

    /// How many queues it can have each way.
    pub fn max_queues(&self) -> usize {
        self.facts.queues.into()
    }

    /// How many packets a receive queue holds.
    pub fn slots(&self) -> usize {
        self.facts.slots.into()
    }

    /// Starts the port, with DPDK's usual MTU if none is given. Returns its queues, or `None` if
    /// its link is still down after `patience`.
    pub fn start(
        self,
        mtu: Option<u16>,
        promiscuous: bool,
        patience: Duration,
    ) -> Result<Option<Vec<Queue>>, Error> {
        let Self { ref eal, id, facts, ref pools, room } = self;
        let (shim, queues, mtu) = (eal.shim, pools.len() as u16, mtu.unwrap_or(0));
        // SAFETY: the port exists, and there is a live pool for each queue.
        let status =
            unsafe { (shim.device_start)(id, pools.as_ptr(), queues, mtu, promiscuous.into()) };
        eal.check(status, "start the port")?;
        let began = Instant::now();
        // SAFETY: the port is open.
        while unsafe { (shim.port_is_up)(id) } == 0 {
            if began.elapsed() >= patience {
                return Ok(None);
            }
            thread::sleep(NAP);
        }
        let queue = |(&pool, number)| {
            // SAFETY: the queue is started, on a pool of its own, and this consumes the `Device`.
            unsafe { Queue::new(shim, id, number, pool, room, facts.sums != 0) }
        };
        Ok(Some(pools.iter().zip(0..).map(queue).collect()))
    }
}
