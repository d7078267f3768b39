//! Joining the job, and what there is one of: the client, its endpoint and the first team.

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hydrant::{Job, Rank};

use crate::fatal::{OrFatal, fatal, refuse};
use crate::segments::{Peers, Segment};
use crate::teams::Tm;
use crate::{ERR_BAD_ARG, ERR_NOT_INIT, ERR_RESOURCE, Flags, OK, give};

const DEFER_THREADS: Flags = 1 << 1;
/// In what the header tells `hygex_init` of how the client was built.
const BUILT_FOR_SMP: c_uint = 1;
const BUILT_FOR_EVERYTHING: c_uint = 2;

/// How every object that C sees starts.
#[repr(C)]
pub struct Head {
    cdata: *const c_void,
    flags: Flags,
}

impl Head {
    pub const fn new(flags: Flags) -> Self {
        Self { cdata: ptr::null(), flags }
    }
}

#[repr(C)]
pub struct Client {
    head: Head,
    name: *const c_char,
}

#[repr(C)]
pub struct Endpoint {
    head: Head,
    pub segment: *mut Segment,
}

/// An object that C reads and writes.
#[repr(transparent)]
pub struct Shared<T>(UnsafeCell<T>);

// SAFETY: GASNet leaves it to the client not to race with the calls that change these objects.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub const fn get(&self) -> *mut T {
        self.0.get()
    }
}

#[unsafe(export_name = "hygex_client")]
static CLIENT: Shared<Client> = Shared::new(Client { head: Head::new(0), name: ptr::null() });
#[unsafe(export_name = "hygex_endpoint")]
pub static ENDPOINT: Shared<Endpoint> =
    Shared::new(Endpoint { head: Head::new(0), segment: ptr::null_mut() });
#[unsafe(export_name = "hygex_world")]
pub static WORLD: Shared<Tm> = Shared::new(Tm::EMPTY);
/// What `gex_TM_Pair` gives: the world's ranks, with no collectives.
#[unsafe(export_name = "hygex_pair")]
static PAIR: Shared<Tm> = Shared::new(Tm::EMPTY);

pub struct State {
    pub job: &'static Job,
    pub peers: Peers,
    /// `gex_RankInfo_t`s.
    all_ranks: Box<[Rank]>,
}

static STATE: OnceLock<State> = OnceLock::new();

#[inline(always)]
pub fn started() -> Option<&'static State> {
    STATE.get()
}

#[inline(always)]
pub fn state(call: &str) -> &'static State {
    started().unwrap_or_else(|| fatal(call, "gex_Client_Init has not been called"))
}

/// `conduit` is only there to stay in the executable, where launchers look for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn hygex_init(
    name: *const c_char,
    flags: Flags,
    built: c_uint,
    launcher: *const c_char,
    _conduit: *const c_char,
) -> c_int {
    const CALL: &str = "gex_Client_Init";
    if started().is_some() {
        return refuse(CALL, ERR_NOT_INIT, "a process can have one client");
    } else if name.is_null() {
        return refuse(CALL, ERR_BAD_ARG, "the client has no name");
    }
    // SAFETY: both are C strings.
    let (name, launcher) =
        unsafe { (CString::from(CStr::from_ptr(name)), CStr::from_ptr(launcher)) };
    if built & BUILT_FOR_SMP != 0 {
        crate::launch::become_a_job(launcher);
    }
    let job: &'static Job = Box::leak(Box::new(Job::join().or_fatal(CALL)));
    if job.survives_deaths() {
        fatal(CALL, "GASNet has no way to report a death, so it needs `--on-failure abort`");
    }
    // SAFETY: nothing else can be called until this returns.
    unsafe {
        *CLIENT.get() = Client { head: Head::new(flags), name: name.into_raw() };
        WORLD.get().write(Tm::world(job, true));
        PAIR.get().write(Tm::world(job, false));
    }
    let peers = Peers::new(job, built & BUILT_FOR_EVERYTHING != 0);
    let state = STATE.get_or_init(|| State { job, peers, all_ranks: (0..job.ranks()).collect() });
    crate::exit::prepare();
    crate::handlers::register(job).or_fatal(CALL);
    state.peers.expose_if_everything(job).or_fatal(CALL);
    OK
}

/// # Safety
///
/// Each pointer is null or writable.
unsafe fn describe(
    ranks: std::ops::Range<Rank>,
    state: &State,
    out: (*mut *const Rank, *mut Rank, *mut Rank),
) {
    // SAFETY: the caller's promise.
    unsafe {
        give(out.0, state.all_ranks[ranks.start as usize..].as_ptr());
        give(out.1, ranks.end - ranks.start);
        give(out.2, state.job.rank() - ranks.start);
    }
}

impl State {
    /// Those whose segments can be mapped, which a whole address space cannot.
    pub fn neighbourhood(&self, rank: Rank) -> std::ops::Range<Rank> {
        if self.peers.is_everything { rank..rank + 1 } else { self.job.neighbours(rank) }
    }

    /// The number of the neighbourhood that `rank` is in.
    fn host(&self, rank: Rank) -> Rank {
        self.job.host_of(rank).unwrap_or(0)
    }

    fn neighbourhood_number(&self, rank: Rank) -> Rank {
        (1..=rank).filter(|&other| self.neighbourhood(other).start == other).count() as Rank
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_System_QueryNbrhdInfo(
    info: *mut *const Rank,
    count: *mut Rank,
    own: *mut Rank,
) {
    let state = state("gex_System_QueryNbrhdInfo");
    // SAFETY: each is null or writable.
    unsafe { describe(state.neighbourhood(state.job.rank()), state, (info, count, own)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_System_QueryHostInfo(
    info: *mut *const Rank,
    count: *mut Rank,
    own: *mut Rank,
) {
    let state = state("gex_System_QueryHostInfo");
    static RANKS: OnceLock<Vec<Rank>> = OnceLock::new();
    let ranks = RANKS.get_or_init(|| state.job.ranks_on(state.host(state.job.rank())).collect());
    // SAFETY: each is null or writable.
    unsafe {
        give(info, ranks.as_ptr());
        give(count, ranks.len() as Rank);
        give(own, ranks.partition_point(|&rank| rank < state.job.rank()) as Rank);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_System_QueryMyPosition(
    neighbourhoods: *mut Rank,
    neighbourhood: *mut Rank,
    hosts: *mut Rank,
    host: *mut Rank,
) {
    let state = state("gex_System_QueryMyPosition");
    // SAFETY: each is null or writable.
    unsafe {
        give(neighbourhoods, state.neighbourhood_number(state.job.ranks() - 1) + 1);
        give(neighbourhood, state.neighbourhood_number(state.job.rank()));
        give(hosts, state.job.hosts());
        give(host, state.host(state.job.rank()));
    }
}

/// `gasnet_nodeinfo_t`.
#[repr(C)]
struct NodeInfo {
    host: Rank,
    supernode: Rank,
    offset: usize,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gasnet_getNodeInfo(table: *mut NodeInfo, count: c_int) -> c_int {
    let state = state("gasnet_getNodeInfo");
    for rank in 0..state.job.ranks().min(count.max(0) as Rank) {
        let (supernode, offset) =
            (state.neighbourhood_number(rank), state.peers.mapping_offset(rank));
        // SAFETY: the table has `count` entries.
        unsafe {
            table.add(rank as usize).write(NodeInfo { host: state.host(rank), supernode, offset })
        };
    }
    OK
}

/// Hydrant's own progress thread runs no handlers, so the client has none to start.
#[unsafe(no_mangle)]
unsafe extern "C" fn gex_System_QueryProgressThreads(
    client: *const Client,
    count: *mut c_uint,
    info: *mut *const c_void,
    _flags: Flags,
) -> c_int {
    const CALL: &str = "gex_System_QueryProgressThreads";
    static ASKED: AtomicBool = AtomicBool::new(false);
    if client != CLIENT.get() || count.is_null() || info.is_null() {
        return refuse(CALL, ERR_BAD_ARG, "it needs the client, and places for its results");
    }
    // SAFETY: it is the client.
    if unsafe { (*client).head.flags } & DEFER_THREADS == 0 || ASKED.swap(true, Relaxed) {
        return refuse(
            CALL,
            ERR_RESOURCE,
            "it needs GEX_FLAG_DEFER_THREADS, and can be called once",
        );
    }
    // SAFETY: both are writable.
    unsafe { (*count, *info) = (0, ptr::null()) };
    OK
}

#[unsafe(no_mangle)]
extern "C" fn gex_EP_Create(_: *mut c_void, _: *const Client, _: u32, _: Flags) -> c_int {
    refuse("gex_EP_Create", ERR_RESOURCE, "a process has one endpoint (GASNET_MAXEPS)")
}

#[unsafe(no_mangle)]
extern "C" fn gex_MK_Create(_: *mut c_void, _: *const Client, _: *const c_void, _: Flags) -> c_int {
    refuse("gex_MK_Create", ERR_BAD_ARG, "there is no kind of memory but GEX_MK_HOST")
}

#[unsafe(no_mangle)]
extern "C" fn gex_MK_Destroy(_: *const c_void, _: Flags) {
    fatal("gex_MK_Destroy", "there is no kind of memory but GEX_MK_HOST, which stays")
}
