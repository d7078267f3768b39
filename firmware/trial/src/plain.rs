//! A second board: `virt`, as if its window had no atomics.

use hydrant_firmware::{Board, Micros, Region, Stack, Virt};

pub struct Plain(Virt);

impl Board for Plain {
    const HAS_ATOMICS: bool = false;

    fn window() -> Option<Region<'static>> {
        Virt::window()
    }

    fn now() -> Micros {
        Virt::now()
    }

    fn instructions() -> u64 {
        Virt::instructions()
    }

    fn stack() -> Stack {
        Virt::stack()
    }

    fn ring() {
        Virt::ring();
    }

    fn sleep(until: Option<Micros>) {
        Virt::sleep(until);
    }

    fn open() -> Self {
        Self(Virt::open())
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
