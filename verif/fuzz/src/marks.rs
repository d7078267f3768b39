//! Shows that inputs get deep: a target notes what it has seen, and a test asks.

use std::cell::RefCell;
use std::collections::BTreeSet;

thread_local! {
    static REACHED: RefCell<Option<BTreeSet<&'static str>>> = const { RefCell::new(None) };
}

pub(crate) fn mark(name: &'static str) {
    REACHED.with_borrow_mut(|marks| marks.as_mut().map(|marks| marks.insert(name)));
}

pub(crate) fn mark_if(is_reached: bool, name: &'static str) {
    if is_reached {
        mark(name);
    }
}

/// The marks that `work` reaches on this thread.
pub fn marks_of(work: impl FnOnce()) -> BTreeSet<&'static str> {
    REACHED.set(Some(BTreeSet::new()));
    work();
    REACHED.take().unwrap_or_default()
}
