//! Segments. GASNet names a remote place by its owner's virtual address, so every rank keeps where
//! each other's segment starts.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use hydrant::{AddressSpace, GlobalPtr, Job, Rank, SegmentOptions};
use hydrant_boot::MAX_RANKS;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::environment::segment_limit;
use crate::fatal::{OrFatal, fatal, refuse};
use crate::job::{ENDPOINT, Endpoint, Head, Shared, State, state};
use crate::teams::{self, Tm};
use crate::vis::Memvec;
use crate::{ERR_BAD_ARG, ERR_RESOURCE, Flags, OK, give};

/// `GEX_MK_HOST`.
const HOST_MEMORY: usize = 1;

#[repr(C)]
pub struct Segment {
    head: Head,
    address: *mut u8,
    size: usize,
    pub inner: hydrant::Segment<u8>,
}

/// What a rank says of its endpoint's segment. It is all zeroes if there is none.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Notice {
    owner: usize,
    size: usize,
    start: GlobalPtr<u8>,
}

/// `struct hygex_peer`, which the header's inline functions read.
#[derive(Clone, Copy)]
#[repr(C)]
struct Peer {
    /// Where the segment is in this process and its size, if it can be loaded from and stored to.
    local: *mut u8,
    mapped: usize,
    /// Eight bytes at any offset below this are mapped.
    words: usize,
    notice: Notice,
}

#[unsafe(export_name = "hygex_peers")]
// SAFETY: it is numbers and a pointer, for which zero is valid.
static TABLE: Shared<[Peer; MAX_RANKS as usize]> = Shared::new(unsafe { std::mem::zeroed() });

/// The table, by rank.
pub struct Peers {
    ranks: u32,
    pub is_everything: bool,
}

impl Peers {
    pub fn new(job: &Job, is_everything: bool) -> Self {
        Self { ranks: job.ranks(), is_everything }
    }

    #[inline(always)]
    fn entry(&self, rank: Rank) -> *mut Peer {
        assert!(rank < self.ranks);
        TABLE.get().cast::<Peer>().wrapping_add(rank as usize)
    }

    #[inline(always)]
    fn get(&self, rank: Rank) -> &Peer {
        // SAFETY: an entry changes only in the calls that bind a segment, when none is in use.
        unsafe { &*self.entry(rank) }
    }

    fn set(&self, job: &Job, rank: Rank, notice: Notice) {
        let local =
            job.mapping(notice.start, notice.size).ok().flatten().filter(|_| notice.size > 0);
        let peer = Peer {
            local: local.unwrap_or_default(),
            mapped: local.map_or(0, |_| notice.size),
            words: local.map_or(0, |_| notice.size.saturating_sub(7)),
            notice,
        };
        // SAFETY: as in `get`.
        unsafe { self.entry(rank).write(peer) };
    }

    /// What to add to an address of `rank`'s to get this process's.
    pub fn mapping_offset(&self, rank: Rank) -> usize {
        let peer = self.get(rank);
        if peer.mapped == 0 { 0 } else { peer.local.addr().wrapping_sub(peer.notice.owner) }
    }

    pub fn expose_if_everything(&self, job: &'static Job) -> hydrant::Result<()> {
        if self.is_everything {
            // A leak checker would not find it anywhere else.
            static SPACE: OnceLock<AddressSpace> = OnceLock::new();
            // SAFETY: a client that is built for this mode has promised what the call asks.
            let exposed = unsafe { job.expose_everything() }?;
            let space = SPACE.get_or_init(|| exposed);
            let own = Notice { owner: 0, size: usize::MAX, start: space.pointer(ptr::null_mut()) };
            (0..).zip(job.world().gather_all(own)?).for_each(|(rank, it)| self.set(job, rank, it));
        }
        Ok(())
    }

    /// The `len` bytes at `address` of `rank`, if they are in its segment.
    #[inline(always)]
    pub fn find(&self, rank: Rank, address: *const u8, len: usize) -> Option<GlobalPtr<u8>> {
        let Notice { owner, size, start } = self.get(rank).notice;
        let offset = address.addr().wrapping_sub(owner);
        (offset < size && len <= size - offset).then(|| start + offset)
    }

    #[inline(always)]
    pub fn expect(&self, call: &str, rank: Rank, address: *const u8, len: usize) -> GlobalPtr<u8> {
        self.find(rank, address, len).unwrap_or_else(|| self.outside(call, rank, address, len))
    }

    #[cold]
    fn outside(&self, call: &str, rank: Rank, address: *const u8, len: usize) -> ! {
        match self.get(rank).notice {
            Notice { size: 0, .. } => {
                fatal(call, format_args!("rank {rank} has no segment that this rank knows of"))
            }
            Notice { owner, size, .. } => fatal(
                call,
                format_args!(
                    "{len} bytes at {address:p} are outside rank {rank}'s segment, which has {size} bytes at {owner:#x}"
                ),
            ),
        }
    }

    /// A buffer of this rank as part of its segment, where an engine needs no copy of it.
    #[inline]
    pub fn own(&self, job: &Job, address: *const u8, len: usize) -> Option<GlobalPtr<u8>> {
        self.find(job.rank(), address, len).filter(|_| self.get(job.rank()).mapped > 0)
    }
}

fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// It is the same on every rank, so it serves for the global limit too.
#[unsafe(no_mangle)]
extern "C" fn gasnet_getMaxLocalSegmentSize() -> usize {
    const CALL: &str = "gasnet_getMaxLocalSegmentSize";
    let State { job, peers, .. } = state(CALL);
    let setting = std::env::var("GASNET_MAX_SEGSIZE").ok().filter(|it| !it.trim().is_empty());
    let (setting, memory) = (setting.as_deref().unwrap_or("0.85/H"), job.memory());
    let sharers = (0..job.hosts()).map(|host| job.ranks_on(host).count() as u32).max();
    match segment_limit(setting, memory, sharers.unwrap_or(1)) {
        _ if peers.is_everything => usize::MAX,
        Some(limit) => limit.min(memory) as usize / page_size() * page_size(),
        None => fatal(
            CALL,
            format_args!("GASNET_MAX_SEGSIZE is {setting:?}, and not like 128MB/P or 0.5/H"),
        ),
    }
}

fn wrap(inner: hydrant::Segment<u8>, flags: Flags) -> *mut Segment {
    let memory = inner.as_ptr();
    Box::into_raw(Box::new(Segment {
        head: Head::new(flags),
        address: memory.cast(),
        size: memory.len(),
        inner,
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_Segment_Create(
    out: *mut *mut Segment,
    _client: *const c_void,
    address: *mut u8,
    len: usize,
    kind: usize,
    flags: Flags,
) -> c_int {
    const CALL: &str = "gex_Segment_Create";
    let job = state(CALL).job;
    let made = match address.is_null() {
        _ if out.is_null() || len == 0 || kind != HOST_MEMORY => {
            return refuse(
                CALL,
                ERR_BAD_ARG,
                "it needs a place for its result, a length and GEX_MK_HOST",
            );
        }
        true => job.create(
            len.checked_next_multiple_of(page_size()).unwrap_or(len),
            &SegmentOptions::new(),
        ),
        // SAFETY: the client keeps its memory until it destroys the segment.
        false => unsafe { job.bind_raw(ptr::slice_from_raw_parts_mut(address, len), None) },
    };
    match made {
        // SAFETY: it is writable.
        Ok(segment) => unsafe { out.write(wrap(segment, flags)) },
        Err(error) => return refuse(CALL, ERR_RESOURCE, error),
    }
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_Segment_Destroy(segment: *mut Segment, _flags: Flags) {
    const CALL: &str = "gex_Segment_Destroy";
    let State { job, peers, .. } = state(CALL);
    if segment.is_null() {
        fatal(CALL, "the segment is GEX_SEGMENT_INVALID");
    }
    // SAFETY: it came from `wrap`, and the client is done with it.
    unsafe {
        if (*ENDPOINT.get()).segment == segment {
            (*ENDPOINT.get()).segment = ptr::null_mut();
            peers.set(job, job.rank(), Notice::new_zeroed());
        }
        job.delete(&Box::from_raw(segment).inner).or_fatal(CALL);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_EP_BindSegment(
    endpoint: *mut Endpoint,
    segment: *mut Segment,
    flags: Flags,
) -> c_int {
    const CALL: &str = "gex_EP_BindSegment";
    let State { job, peers, .. } = state(CALL);
    // SAFETY: it is null or came from `wrap`; and the endpoint is the one there is.
    match unsafe { (segment.as_ref(), &mut (*ENDPOINT.get()).segment) } {
        _ if flags != 0 => refuse(CALL, ERR_BAD_ARG, "it takes no flags"),
        (Some(made), bound)
            if endpoint == ENDPOINT.get() && bound.is_null() && !peers.is_everything =>
        {
            let owner = made.address.expose_provenance();
            peers.set(
                job,
                job.rank(),
                Notice { owner, size: made.size, start: made.inner.start() },
            );
            *bound = segment;
            OK
        }
        _ => refuse(CALL, ERR_BAD_ARG, "it needs a segment, and an endpoint that has none"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_EP_PublishBoundSegment(
    tm: *const Tm,
    _endpoints: *const c_void,
    count: usize,
    _: Flags,
) -> c_int {
    const CALL: &str = "gex_EP_PublishBoundSegment";
    // SAFETY: it is null or a team.
    let (State { job, peers, .. }, team) = (state(CALL), unsafe { teams::team(CALL, tm) });
    let silence = Notice { owner: usize::MAX, ..Notice::new_zeroed() };
    let own = if count > 0 { peers.get(job.rank()).notice } else { silence };
    for (member, notice) in (0..).zip(team.gather_all(own).or_fatal(CALL)) {
        let rank = team.to_job(member).filter(|&rank| {
            notice.owner != silence.owner && peers.get(rank).notice.start != notice.start
        });
        rank.into_iter().for_each(|rank| peers.set(job, rank, notice));
    }
    // A handler may reply into a segment, so nobody goes on until all know them all.
    team.barrier().or_fatal(CALL);
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_Segment_Attach(
    out: *mut *mut Segment,
    tm: *const Tm,
    size: usize,
) -> c_int {
    const CALL: &str = "gex_Segment_Attach";
    let (State { job, peers, .. }, most) = (state(CALL), gasnet_getMaxLocalSegmentSize());
    let mut segment = ptr::null_mut();
    if !peers.is_everything && size > 0 {
        if !size.is_multiple_of(page_size()) || size > most {
            let why = format_args!(
                "{size} bytes are not whole pages, or are more than the {most} of GASNET_MAX_SEGSIZE"
            );
            return refuse(CALL, ERR_BAD_ARG, why);
        }
        segment = wrap(job.create(size, &SegmentOptions::new()).or_fatal(CALL), 0);
        // SAFETY: it has just been made.
        if unsafe { gex_EP_BindSegment(ENDPOINT.get(), segment, 0) } != OK {
            fatal(CALL, "this process has a segment already");
        }
    }
    // SAFETY: the one is null or writable, and the other null or a team.
    unsafe {
        give(out, segment);
        gex_EP_PublishBoundSegment(tm, ptr::null(), 1, 0)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gasnet_getSegmentInfo(table: *mut Memvec, count: c_int) -> c_int {
    let State { job, peers, .. } = state("gasnet_getSegmentInfo");
    for rank in 0..job.ranks().min(count.max(0) as Rank) {
        let Notice { owner, size: len, .. } = peers.get(rank).notice;
        let address = ptr::with_exposed_provenance_mut(owner);
        // SAFETY: the table has `count` entries.
        unsafe { table.add(rank as usize).write(Memvec { address, len }) };
    }
    OK
}

/// Returns zero, having written its results, if the rank has a segment.
#[unsafe(no_mangle)]
unsafe extern "C" fn gex_Segment_QueryBound(
    tm: *const Tm,
    rank: Rank,
    owner: *mut *mut u8,
    local: *mut *mut u8,
    size: *mut usize,
) -> c_int {
    const CALL: &str = "gex_EP_QueryBoundSegmentNB";
    // SAFETY: it is null or a team.
    let (state, rank) = (state(CALL), unsafe { teams::job_rank(CALL, tm, rank) });
    let peer = state.peers.get(rank);
    let address = ptr::with_exposed_provenance_mut(peer.notice.owner);
    if peer.notice.size > 0 {
        // SAFETY: each is null or writable.
        unsafe {
            give(owner, address);
            give(local, if rank == state.job.rank() { address } else { peer.local });
            give(size, peer.notice.size);
        }
    }
    (peer.notice.size == 0).into()
}
