//! The card's side of its console.

use core::cell::{Cell, RefCell};
use core::marker::PhantomData;

use hydrant_core::card::{Console, Errand, Happening};
use hydrant_core::shared::{Sleeper, Waker};
use hydrant_core::{Fault, Micros};

use crate::Board;

pub struct Agent<B> {
    pub console: Console<'static>,
    /// How long the card polls in vain before it sleeps.
    pub spin: Micros,
    pub errands: Cell<u64>,
    answers_seen: Cell<u32>,
    sleeper: RefCell<Sleeper<'static>>,
    waker: RefCell<Waker<'static>>,
    board: PhantomData<B>,
}

impl<B: Board> Agent<B> {
    pub fn new(console: Console<'static>) -> Self {
        Self {
            console,
            spin: 0,
            errands: 0.into(),
            answers_seen: 0.into(),
            sleeper: Sleeper::new(console.card_bell).into(),
            waker: Waker::new(console.agent_bell, false).into(),
            board: PhantomData,
        }
    }

    pub fn note(&self, what: Happening) {
        self.console.trace.record(B::now(), what);
    }

    /// Has the rank woken.
    pub fn bring_news(&self) {
        self.console.news.publish(&());
        self.ring();
    }

    fn ring(&self) {
        if self.waker.borrow_mut().must_ring() {
            B::ring();
        }
    }

    /// Asks to be rung. The caller then looks for work once more.
    pub fn announce(&self) {
        self.sleeper.borrow_mut().announce();
    }

    pub fn retract(&self) {
        self.sleeper.borrow_mut().retract();
    }

    /// Waits for something that the agent will ring for.
    pub fn wait<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let drowsy = B::now().saturating_add(self.spin);
        loop {
            if let Some(found) = look() {
                return found;
            } else if B::now() >= drowsy {
                self.announce();
                let found = look();
                if found.is_none() {
                    B::sleep(None);
                }
                self.retract();
                if let Some(found) = found {
                    return found;
                }
            }
        }
    }

    /// The agent never waits for the rank, so neither does this.
    #[inline(never)]
    pub fn run(&self, errand: Errand) -> Result<u64, Fault> {
        let (form, mut seen) = (errand.form(), self.answers_seen.get());
        self.note(form.happening());
        self.errands.update(|count| count + 1);
        self.console.errand.publish(&form);
        self.ring();
        let answer = self.wait(|| self.console.answer.take(&mut seen));
        self.answers_seen.set(seen);
        answer.outcome()
    }
}
