//! The port: `virtio-net`, on buffers of its own.

use core::ptr::{NonNull, with_exposed_provenance_mut};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize, fence};

use virtio_drivers::device::net::VirtIONetRaw;
use virtio_drivers::transport::mmio::MmioTransport;
use virtio_drivers::{BufferDirection, Hal, PAGE_SIZE, PhysAddr};

use super::{Register, Virt};
use crate::{Board, PACKET};

const DEVICE: usize = 0x1000_1000;
const DEVICE_BYTES: usize = 0x200;
const NOTIFY: Register<u32> = Register::at(DEVICE + 0x50);
const INTERRUPTS: Register<u32> = Register::at(DEVICE + 0x60);
const ACKNOWLEDGE: Register<u32> = Register::at(DEVICE + 0x64);
const RECEIVE_QUEUE: u32 = 0;
const SEND_QUEUE: u32 = 1;

const RECEIVES: usize = 16;
const SENDS: usize = 8;
/// What the device puts before a packet. All zeroes asks nothing of it.
const HEADER: usize = 12;
/// The two queues take two each.
const PAGES: usize = 4;

/// The gap starts a frame on a word.
#[repr(C, align(8))]
struct Buffer {
    gap: [u8; 2],
    bytes: [u8; HEADER + PACKET],
}

#[repr(C, align(4096))]
struct Pages([u8; PAGES * PAGE_SIZE]);

static mut BUFFERS: [Buffer; RECEIVES + SENDS] =
    [const { Buffer { gap: [0; 2], bytes: [0; _] } }; _];
static mut QUEUES: Pages = Pages([0; _]);

/// The device sees memory at the processor's own addresses.
struct Flat;

// SAFETY: each of the zeroed pages is given once, and every address is its own translation.
unsafe impl Hal for Flat {
    fn dma_alloc(pages: usize, _: BufferDirection) -> (PhysAddr, NonNull<u8>) {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let first = TAKEN.fetch_add(pages, Relaxed);
        assert!(first + pages <= PAGES, "the port's queues fit their pages");
        let start = (&raw mut QUEUES).cast::<u8>().wrapping_add(first * PAGE_SIZE);
        (start.expose_provenance() as PhysAddr, NonNull::new(start).expect("it is in a static"))
    }

    unsafe fn dma_dealloc(_: PhysAddr, _: NonNull<u8>, _: usize) -> i32 {
        0
    }

    unsafe fn mmio_phys_to_virt(address: PhysAddr, _: usize) -> NonNull<u8> {
        NonNull::new(with_exposed_provenance_mut(address as usize)).expect("no device is at zero")
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection) -> PhysAddr {
        buffer.expose_provenance().get() as PhysAddr
    }

    unsafe fn unshare(_: PhysAddr, _: NonNull<[u8]>, _: BufferDirection) {}
}

pub struct Net {
    device: VirtIONetRaw<Flat, MmioTransport<'static>, RECEIVES>,
    buffers: &'static mut [Buffer; RECEIVES + SENDS],
    /// By the device's token, the buffer that it has, and for a send the bytes of that.
    receiving: [u8; RECEIVES],
    sending: [(u8, u16); RECEIVES],
    /// A bit for each buffer that is free to send from.
    free: u32,
    staged: Option<(u8, u16)>,
}

pub fn acknowledge() {
    ACKNOWLEDGE.write(INTERRUPTS.read());
}

/// The driver asks whether the device is listening with no fence before, so it can be wrong.
fn notify(queue: u32) {
    fence(SeqCst);
    NOTIFY.write(queue);
}

impl Net {
    pub fn open() -> Self {
        static IS_OPEN: AtomicBool = AtomicBool::new(false);
        assert!(!IS_OPEN.swap(true, Relaxed), "the port is opened once");
        // SAFETY: the board has a virtio transport there, and nothing else has it or the buffers.
        let (transport, buffers) = unsafe {
            let header = Flat::mmio_phys_to_virt(DEVICE as PhysAddr, DEVICE_BYTES).cast();
            (MmioTransport::new(header, DEVICE_BYTES), (&raw mut BUFFERS).as_mut_unchecked())
        };
        let device = transport.ok().and_then(|it| VirtIONetRaw::new(it).ok());
        let mut net = Self {
            device: device.expect("the board has a virtio-net device"),
            buffers,
            receiving: [0; _],
            sending: [(0, 0); _],
            free: ((1 << SENDS) - 1) << RECEIVES,
            staged: None,
        };
        (0..RECEIVES as u8).for_each(|buffer| net.offer(buffer));
        notify(RECEIVE_QUEUE);
        net
    }

    fn offer(&mut self, buffer: u8) {
        // SAFETY: the buffer is left alone until the device gives it back.
        let token =
            unsafe { self.device.receive_begin(&mut self.buffers[usize::from(buffer)].bytes) };
        self.receiving[usize::from(token.expect("the queue has room"))] = buffer;
    }

    pub fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let mut count = 0;
        while count < RECEIVES
            && let Some(token) = self.device.poll_receive()
        {
            let buffer = self.receiving[usize::from(token)];
            let bytes = &mut self.buffers[usize::from(buffer)].bytes;
            // SAFETY: it is the buffer that was offered under this token.
            let filled = unsafe { self.device.receive_complete(token, bytes) }.ok();
            each(filled.and_then(|(start, len)| bytes.get(start..start + len)).unwrap_or_default());
            self.offer(buffer);
            count += 1;
        }
        if count > 0 {
            notify(RECEIVE_QUEUE);
        }
        count
    }

    /// With no buffer free it waits, since a port drains whatever its peers do.
    pub fn stage(&mut self, len: usize) -> &mut [u8] {
        self.send_staged();
        self.reclaim();
        while self.free == 0 {
            notify(SEND_QUEUE);
            Virt::sleep(None);
            self.reclaim();
        }
        let buffer = self.free.trailing_zeros() as u8;
        self.free &= !(1 << buffer);
        self.staged = Some((buffer, (HEADER + len) as u16));
        &mut self.buffers[usize::from(buffer)].bytes[HEADER..][..len]
    }

    pub fn flush(&mut self) {
        if self.staged.is_some() {
            self.send_staged();
            notify(SEND_QUEUE);
        }
    }

    fn send_staged(&mut self) {
        let Some((buffer, len)) = self.staged.take() else { return };
        // SAFETY: the buffer is left alone until the device gives it back.
        let token = unsafe {
            self.device.transmit_begin(&self.buffers[usize::from(buffer)].bytes[..len.into()])
        };
        self.sending[usize::from(token.expect("the queue has room"))] = (buffer, len);
    }

    fn reclaim(&mut self) {
        while let Some(token) = self.device.poll_transmit() {
            let (buffer, len) = self.sending[usize::from(token)];
            let bytes = &self.buffers[usize::from(buffer)].bytes[..len.into()];
            // SAFETY: they are the bytes that were sent under this token.
            let _ = unsafe { self.device.transmit_complete(token, bytes) };
            self.free |= 1 << buffer;
        }
    }
}
