//! What keeps loads and stores in a neighbour's segment in order. Each is only a fence, as the
//! bytes themselves are copied plainly.

use super::sync::{Acquire, Release, fence};

/// Goes before the stores of a put. A flag that is put after some data must not overtake it.
#[inline(always)]
pub fn before_put() {
    fence(Release);
}

/// Goes after the loads of a get. What is read after a flag must be no older than it.
#[inline(always)]
pub fn after_get() {
    fence(Acquire);
}
