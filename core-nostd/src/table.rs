//! Fixed tables whose entries are chained into lists by index.

use core::ops::{Index, IndexMut};

use crate::Block;

/// A place in a [`Pool`].
pub(crate) type Id = u16;
pub(crate) const NONE: Id = Id::MAX;

struct Slot<T> {
    next: Id,
    item: T,
}

/// A table with a free list. The entry freed last is taken first, since it is still in cache.
pub(crate) struct Pool<'a, T> {
    slots: &'a mut [Slot<T>],
    free: Id,
}

/// A queue of a pool's entries. An entry is in one list at most.
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub head: Id,
    pub tail: Id,
}

impl List {
    pub const EMPTY: Self = Self { head: NONE, tail: NONE };

    pub fn is_empty(self) -> bool {
        self.head == NONE
    }
}

impl<'a, T> Pool<'a, T> {
    pub const fn cost(count: usize) -> usize {
        Block::cost::<Slot<T>>(count)
    }

    pub fn new(block: &mut Block<'a>, count: usize, mut make: impl FnMut() -> T) -> Option<Self> {
        let slots = block.table(count, || Slot { next: NONE, item: make() })?;
        let mut pool = Self { slots, free: NONE };
        for id in (0..Id::try_from(count).ok()?).rev() {
            pool.give(id);
        }
        Some(pool)
    }

    /// Takes a free entry, which still holds what it held before.
    #[inline]
    pub fn take(&mut self) -> Option<Id> {
        let id = self.free;
        self.free = self.slots.get(usize::from(id))?.next;
        Some(id)
    }

    #[inline]
    pub fn give(&mut self, id: Id) {
        self.slots[usize::from(id)].next = self.free;
        self.free = id;
    }

    /// Every entry, free ones too.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().map(|slot| &mut slot.item)
    }

    pub fn is_exhausted(&self) -> bool {
        self.free == NONE
    }

    /// For ids that may be `NONE` or come from a peer.
    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.slots.get_mut(usize::from(id)).map(|slot| &mut slot.item)
    }

    #[inline]
    pub fn next(&self, id: Id) -> Id {
        self.slots[usize::from(id)].next
    }

    #[inline]
    pub fn link(&mut self, id: Id, next: Id) {
        self.slots[usize::from(id)].next = next;
    }

    #[inline]
    pub fn push(&mut self, list: &mut List, id: Id) {
        self.link(id, NONE);
        if list.is_empty() {
            list.head = id;
        } else {
            self.link(list.tail, id);
        }
        list.tail = id;
    }

    /// One list of the entries of two.
    pub fn join(&mut self, first: List, second: List) -> List {
        if first.is_empty() || second.is_empty() {
            return if first.is_empty() { second } else { first };
        }
        self.link(first.tail, second.head);
        List { head: first.head, tail: second.tail }
    }

    pub fn push_front(&mut self, list: &mut List, id: Id) {
        if list.is_empty() {
            list.tail = id;
        }
        self.link(id, core::mem::replace(&mut list.head, id));
    }

    #[inline]
    pub fn pop(&mut self, list: &mut List) -> Option<Id> {
        let id = list.head;
        list.head = self.slots.get(usize::from(id))?.next;
        Some(id)
    }

    /// Walks the free list, so it is for checks only.
    pub fn in_use(&self) -> usize {
        let (mut id, mut used) = (self.free, self.slots.len());
        while id != NONE {
            (id, used) = (self.next(id), used - 1);
        }
        used
    }
}

impl<T> Index<Id> for Pool<'_, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        &self.slots[usize::from(id)].item
    }
}

impl<T> IndexMut<Id> for Pool<'_, T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.slots[usize::from(id)].item
    }
}

/// A share of a pool that peers compete for.
///
/// A peer may take one more only while it holds fewer than are left. One that has stopped
/// answering thus ties up half at most, the next a quarter, and the others go on with the rest.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub left: u16,
}

impl Budget {
    #[inline]
    pub fn admits(self, held: u16) -> bool {
        held < self.left
    }

    /// How many more a peer that holds `held` could take in a row.
    #[inline]
    pub fn credit(self, held: u16) -> u16 {
        self.left.saturating_sub(held).div_ceil(2)
    }

    #[inline]
    pub fn take(&mut self, held: &mut u16) {
        self.left -= 1;
        *held += 1;
    }

    #[inline]
    pub fn give(&mut self, held: &mut u16) {
        self.left += 1;
        *held -= 1;
    }
}
