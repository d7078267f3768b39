//! QEMU's RISC-V `virt` board as a card: `ivshmem` is its window, `virtio-net` its port, and the two
//! directions of its serial line are the doorbells.

mod boot;
mod net;

use core::arch::asm;
use core::ptr::with_exposed_provenance_mut;

use virtio_drivers::transport::pci::bus::{Cam, Command, MmioCam, PciRoot};

use self::net::Net;
use crate::{Board, Micros, Region, Stack};

const TICKS_PER_MICRO: u64 = 10;
const TIMER_COMPARE: Register<u64> = Register::at(0x200_4000);

/// The interrupt controller, as the first hart's machine mode sees it.
const PLIC: usize = 0xc00_0000;
const ENABLED: Register<u32> = Register::at(PLIC + 0x2000);
const CLAIM: Register<u32> = Register::at(PLIC + 0x20_0004);
const NET_INTERRUPT: u32 = 1;
const SERIAL_INTERRUPT: u32 = 10;

const SERIAL_DATA: Register<u8> = Register::at(0x1000_0000);
const SERIAL_INTERRUPTS: Register<u8> = Register::at(0x1000_0001);
const SERIAL_STATUS: Register<u8> = Register::at(0x1000_0005);
/// In both of those.
const DATA_READY: u8 = 1;

const PCI_CONFIGURATION: usize = 0x3000_0000;
const PCI_MEMORY: usize = 16 << 30;
const IVSHMEM: (u16, u16) = (0x1af4, 0x1110);
const IVSHMEM_BAR: u8 = 2;

/// A device's register.
#[derive(Clone, Copy)]
struct Register<T>(*mut T);

impl<T> Register<T> {
    const fn at(address: usize) -> Self {
        Self(with_exposed_provenance_mut(address))
    }

    fn read(self) -> T {
        // SAFETY: the board has such a register at every address in this module.
        unsafe { self.0.read_volatile() }
    }

    fn write(self, value: T) {
        // SAFETY: as above. The fence lets the device see what was stored before.
        unsafe {
            asm!("fence rw, o", options(nostack));
            self.0.write_volatile(value);
        }
    }
}

macro_rules! counter {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: it only reads a counter.
        unsafe { asm!(concat!("csrr {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}

/// QEMU's RISC-V `virt` board, as `hydrant run --progress firmware` sets it up.
pub struct Virt(Net);

/// Lets the doorbell and the port end a sleep. No interrupt is ever taken.
fn listen() {
    for interrupt in [NET_INTERRUPT, SERIAL_INTERRUPT] {
        Register::<u32>::at(PLIC + 4 * interrupt as usize).write(1);
    }
    ENABLED.write(1 << NET_INTERRUPT | 1 << SERIAL_INTERRUPT);
    SERIAL_INTERRUPTS.write(DATA_READY);
}

impl Board for Virt {
    const HAS_ATOMICS: bool = true;

    fn window() -> Option<Region<'static>> {
        listen();
        // SAFETY: that is the board's configuration space, which nothing else is using.
        let space =
            unsafe { MmioCam::new(with_exposed_provenance_mut(PCI_CONFIGURATION), Cam::Ecam) };
        let mut bus = PciRoot::new(space);
        let (device, _) =
            bus.enumerate_bus(0).find(|(_, it)| (it.vendor_id, it.device_id) == IVSHMEM)?;
        let (_, size) = bus.bar_info(device, IVSHMEM_BAR).ok()??.memory_address_size()?;
        bus.set_bar_64(device, IVSHMEM_BAR, PCI_MEMORY as u64);
        bus.set_command(device, Command::MEMORY_SPACE);
        // SAFETY: the device's memory is now there, for good.
        Some(unsafe { Region::new(with_exposed_provenance_mut(PCI_MEMORY), size as usize) })
    }

    fn now() -> Micros {
        counter!("time") / TICKS_PER_MICRO
    }

    fn instructions() -> u64 {
        counter!("minstret")
    }

    fn stack() -> Stack {
        boot::measure_stack()
    }

    fn ring() {
        SERIAL_DATA.write(0);
    }

    fn sleep(until: Option<Micros>) {
        TIMER_COMPARE.write(until.map_or(u64::MAX, |it| it.saturating_mul(TICKS_PER_MICRO)));
        // SAFETY: it only waits.
        unsafe { asm!("wfi", options(nostack)) };
        while let interrupt @ 1.. = CLAIM.read() {
            if interrupt == NET_INTERRUPT {
                net::acknowledge();
            } else {
                while SERIAL_STATUS.read() & DATA_READY != 0 {
                    SERIAL_DATA.read();
                }
            }
            CLAIM.write(interrupt);
        }
        // SAFETY: it only keeps the next look for work behind the silencing of these interrupts.
        unsafe { asm!("fence iorw, iorw", options(nostack)) };
    }

    fn open() -> Self {
        Self(Net::open())
    }

    fn stage(&mut self, len: usize) -> &mut [u8] {
        self.0.stage(len)
    }

    fn flush(&mut self) {
        self.0.flush();
    }

    fn receive(&mut self, each: impl FnMut(&[u8])) -> usize {
        self.0.receive(each)
    }
}
