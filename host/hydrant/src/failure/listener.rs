//! The thread that sleeps until the launcher has news. It takes no part in communication, so a
//! process hears whatever its other threads are doing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use hydrant_boot::{Call, Hotline, News};
use hydrant_core::Fate;
use hydrant_offload::{Loss, Obituary, spawn_deaf};

use crate::error::{lost, setup};
use crate::{Rank, Result};

/// A launcher that takes longer is stopped or gone.
const ECHO_LIMIT: Duration = Duration::from_secs(10);

/// Stops the thread when dropped.
pub(crate) struct Listener {
    hotline: Arc<Hotline>,
    thread: Option<JoinHandle<()>>,
}

/// A rank's listener, and what it has heard in the launcher's own order.
pub(crate) struct Line {
    listener: Listener,
    heard: Arc<Mutex<Heard>>,
}

/// A way to call on a line that need not be borrowed.
pub(crate) struct Caller {
    hotline: Arc<Hotline>,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    lost: Vec<(Rank, Fate)>,
    /// The meetings that are full, until they are asked for.
    met: HashMap<u64, bool>,
    /// Dropped when the echo comes.
    echo: Option<mpsc::Sender<()>>,
}

fn fate(has_left: bool) -> Fate {
    if has_left { Fate::Left } else { Fate::Dead }
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Listener {
    /// Records each loss in `obituary`, and then shows the news to `each`.
    pub fn start(
        hotline: Hotline,
        obituary: Arc<Obituary>,
        mut each: impl FnMut(News) + Send + 'static,
    ) -> Result<Self> {
        let hotline = Arc::new(hotline);
        let its_hotline = hotline.clone();
        let thread = spawn_deaf("hydrant-news", move || {
            while let Some(news) = its_hotline.listen() {
                if let News::Lost { rank, has_left, core_is_gone } = news {
                    let fate = fate(has_left);
                    obituary.record(Loss { rank, fate, host_is_gone: true, core_is_gone });
                }
                each(news);
            }
        });
        Ok(Self { hotline, thread: Some(thread.map_err(setup)?) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.hotline.hang_up();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Line {
    /// `wake` is called after each piece of news, with the rank if that has died.
    pub fn start(
        hotline: Hotline,
        obituary: Arc<Obituary>,
        mut wake: impl FnMut(Option<Rank>) + Send + 'static,
    ) -> Result<Self> {
        let heard = Arc::new(Mutex::new(Heard::default()));
        let its_heard = heard.clone();
        let listener = Listener::start(hotline, obituary, move |news| match news {
            News::Lost { rank, has_left, .. } => {
                lock(&its_heard).lost.push((rank, fate(has_left)));
                wake((!has_left).then_some(rank));
            }
            News::Met { id, all_are_able } => {
                lock(&its_heard).met.insert(id, all_are_able);
                wake(None);
            }
            News::Echo => lock(&its_heard).echo = None,
        })?;
        Ok(Self { listener, heard })
    }

    pub fn call(&self, call: &Call) {
        self.listener.hotline.call(call);
    }

    pub fn caller(&self) -> Caller {
        Caller { hotline: self.listener.hotline.clone(), heard: self.heard.clone() }
    }

    /// Whether all at a meeting of `ranks` were able, once it is full. Each of them that lives
    /// comes to the same answer.
    pub fn outcome_of(&self, id: u64, ranks: &[Rank]) -> Option<Result<bool>> {
        let mut heard = lock(&self.heard);
        heard.met.remove(&id).map(Ok).or_else(|| {
            let &(rank, fate) = heard.lost.iter().find(|it| ranks.contains(&it.0))?;
            Some(Err(lost(rank, fate)))
        })
    }
}

impl Caller {
    pub fn call(&self, call: &Call) {
        self.hotline.call(call);
    }

    /// A rank's goodbye takes another line, and could overtake them.
    pub fn await_earlier_calls(self) {
        let (echo, answered) = mpsc::channel();
        lock(&self.heard).echo = Some(echo);
        self.call(&Call::Echo);
        let _ = answered.recv_timeout(ECHO_LIMIT);
    }
}
