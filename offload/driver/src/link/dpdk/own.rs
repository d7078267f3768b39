//! The frames that a station sends to its own ranks, which need no port.

/// Frames end to end, emptied at every read so that the same few cache lines are used again.
pub(crate) struct OwnFrames {
    bytes: Box<[u8]>,
    used: usize,
    /// Never grows past its first capacity.
    lengths: Vec<u16>,
    depth: usize,
}

impl OwnFrames {
    pub(crate) fn new(mtu: usize, depth: usize) -> Self {
        Self {
            bytes: vec![0; (depth + 1) * mtu].into(),
            used: 0,
            lengths: Vec::with_capacity(depth),
            depth,
        }
    }

    /// Room for a frame, which is lost if the queue is full.
    pub(crate) fn stage(&mut self, len: usize) -> &mut [u8] {
        if self.lengths.len() == self.depth {
            return self.discard(len);
        }
        self.lengths.push(len as u16);
        self.used += len;
        &mut self.bytes[self.used - len..self.used]
    }

    /// Room for a frame that nobody will read.
    #[cold]
    pub(crate) fn discard(&mut self, len: usize) -> &mut [u8] {
        &mut self.bytes[self.used..][..len]
    }

    #[inline]
    pub(crate) fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let count = self.lengths.len();
        if count != 0 {
            let mut rest = &self.bytes[..std::mem::take(&mut self.used)];
            for len in self.lengths.drain(..) {
                let (frame, after) = rest.split_at(len.into());
                each(frame);
                rest = after;
            }
        }
        count
    }
}
