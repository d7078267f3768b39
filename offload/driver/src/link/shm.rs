//! Frames through mailboxes in shared memory, for memory that neighbours cannot map.

use std::os::fd::OwnedFd;

use hydrant_core::shared::{Mailbox, MailboxShape, Outbox, Region};
use hydrant_core::{Link, Path, Rank};

use crate::mapping::memory_file;
use crate::{BellPull, Handle, Loss, Mapping, SystemError};

const MTU: usize = 16 << 10;
const SHAPE: MailboxShape = MailboxShape { hot: 12, common: 4, capacity: 512 << 10 };
const BURST: usize = 16;

/// A link between the stations of one machine. A full mailbox drops frames.
pub struct ShmLink {
    file: OwnedFd,
    mailbox: Mailbox<'static>,
    stations: Vec<(Outbox<'static>, BellPull)>,
    station_of: Vec<u32>,
    /// The station and length of a frame that has been built in its ring, and not yet stamped.
    staged: Option<(usize, usize)>,
    discard: Box<[u8]>,
}

fn map(file: &OwnedFd) -> Result<Region<'static>, SystemError> {
    Ok(Mapping::new(file, 0, SHAPE.bytes() as u64)?.keep())
}

impl ShmLink {
    /// Makes this station's mailbox.
    pub fn new() -> Result<Self, SystemError> {
        let file = memory_file("hydrant-frames", SHAPE.bytes() as u64)?;
        // SAFETY: the file is new, and this is its only receiver.
        let mailbox = unsafe { Mailbox::new(map(&file)?, SHAPE) };
        Ok(Self {
            file,
            mailbox,
            stations: Vec::new(),
            station_of: Vec::new(),
            staged: None,
            discard: vec![0; MTU].into(),
        })
    }

    /// What other stations reach it by.
    pub fn handle(&self) -> Handle {
        Handle::of(&self.file)
    }

    /// Gives every station's mailbox and bell, and each rank's station. This one is number `own`.
    pub fn connect(
        &mut self,
        own: u32,
        stations: Vec<(Handle, BellPull)>,
        station_of: Vec<u32>,
    ) -> Result<(), SystemError> {
        for (handle, bell) in stations {
            // SAFETY: every station uses these files as mailboxes of this shape.
            self.stations.push((unsafe { Outbox::new(map(&handle.open()?)?, SHAPE, own) }, bell));
        }
        self.station_of = station_of;
        Ok(())
    }

    /// Frees the rings of a station whose process is gone.
    pub(crate) fn reclaim(&mut self, loss: Loss) {
        if let Some(&station) =
            self.station_of.get(loss.rank as usize).filter(|_| loss.core_is_gone)
        {
            // SAFETY: that process was the station. It had ended before the loss was recorded.
            unsafe { self.mailbox.reclaim(station) };
        }
    }

    /// What this link can do.
    pub fn path(&self) -> Path {
        Path { mtu: MTU, depth: SHAPE.capacity / MTU / 2, verifies: true }
    }

    /// Whether no frame is waiting.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.mailbox.is_empty()
    }
}

impl Link for ShmLink {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        self.flush();
        let station =
            self.station_of.get(to as usize).map_or(usize::MAX, |&station| station as usize);
        let room = self.stations.get_mut(station).and_then(|(outbox, _)| outbox.prepare(len));
        self.staged = room.is_some().then_some((station, len));
        room.unwrap_or(&mut self.discard[..len])
    }

    fn flush(&mut self) {
        if let Some((station, len)) = self.staged.take() {
            let (outbox, bell) = &mut self.stations[station];
            outbox.send(len, |_| ());
            bell.ring();
        }
    }

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        self.mailbox.drain(BURST, |_, frame| {
            each(frame);
            true
        })
    }
}
