//! Teams. Hydrant needs no scratch space, so a client's is only remembered, to be given back.

use std::ffi::c_int;
use std::ptr;

use hydrant::{Job, Rank, Team};

use crate::fatal::{OrFatal, fatal};
use crate::job::{Head, WORLD, state};
use crate::vis::Memvec;
use crate::{Flags, give, slice};

const SIZE_QUERIES: Flags = 1 | 2;
const GLOBAL_SCRATCH: Flags = 1 << 2;
const NO_SCRATCH: Flags = 1 << 5;
pub const RANK_IS_JOBRANK: Flags = 1 << 13;
/// Clients allocate what a query gives, and it has to be more than nothing.
const TOKEN_SCRATCH: usize = 64;

/// C sees it up to `ranks`.
#[repr(C)]
pub struct Tm {
    head: Head,
    rank: Rank,
    size: Rank,
    /// Each member's rank in the job, or null if that is its own.
    ranks: *const Rank,
    team: Option<Box<Team<'static>>>,
    scratch: Option<Memvec>,
}

/// `gex_EP_Location_t`.
#[repr(C)]
struct Location {
    rank: Rank,
    endpoint: u16,
}

impl Tm {
    pub const EMPTY: Self = Self {
        head: Head::new(0),
        rank: 0,
        size: 0,
        ranks: ptr::null(),
        team: None,
        scratch: None,
    };

    pub fn world(job: &'static Job, has_collectives: bool) -> Self {
        let team = has_collectives.then(|| Box::new(job.world()));
        Self { rank: job.rank(), size: job.ranks(), team, ..Self::EMPTY }
    }

    fn of(team: Team<'static>, scratch: Memvec, flags: Flags) -> *mut Self {
        let ranks: Box<[Rank]> = (0..team.ranks()).filter_map(|rank| team.to_job(rank)).collect();
        Box::into_raw(Box::new(Self {
            head: Head::new(flags),
            rank: team.rank(),
            size: team.ranks(),
            ranks: Box::into_raw(ranks).cast(),
            team: Some(team.into()),
            scratch: (flags & NO_SCRATCH == 0).then_some(scratch),
        }))
    }
}

/// # Safety
///
/// `tm` is null, or a team that lasts for `'a`.
#[inline(always)]
unsafe fn open<'a>(call: &str, tm: *const Tm) -> &'a Tm {
    // SAFETY: the caller's promise.
    unsafe { tm.as_ref() }.unwrap_or_else(|| fatal(call, "the team is GEX_TM_INVALID"))
}

/// # Safety
///
/// As for [`open`].
#[inline]
pub unsafe fn team<'a>(call: &str, tm: *const Tm) -> &'a Team<'static> {
    // SAFETY: the caller's promise.
    let team = unsafe { open(call, tm) }.team.as_deref();
    team.unwrap_or_else(|| fatal(call, "a pair of endpoints is not a team"))
}

/// # Safety
///
/// As for [`open`].
#[inline(always)]
pub unsafe fn job_rank(call: &str, tm: *const Tm, rank: Rank) -> Rank {
    // SAFETY: the caller's promise.
    let Tm { size, ranks, .. } = *unsafe { open(call, tm) };
    #[cold]
    fn refuse(call: &str, rank: Rank, size: Rank) -> ! {
        fatal(call, format_args!("there is no rank {rank} in a team of {size}"))
    }
    if rank >= size {
        refuse(call, rank, size);
    }
    // SAFETY: the list has an entry for each member.
    if ranks.is_null() { rank } else { unsafe { *ranks.add(rank as usize) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_TM_TranslateRankToJobrank(tm: *const Tm, rank: Rank) -> Rank {
    // SAFETY: it is null or a team.
    unsafe { job_rank("gex_TM_TranslateRankToJobrank", tm, rank) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_TM_TranslateJobrankToRank(tm: *const Tm, rank: Rank) -> Rank {
    // SAFETY: it is null or a team.
    let tm = unsafe { open("gex_TM_TranslateJobrankToRank", tm) };
    tm.team.as_ref().map_or(Some(rank), |team| team.from_job(rank)).unwrap_or(Rank::MAX)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_TM_Split(
    out: *mut *mut Tm,
    parent: *const Tm,
    colour: c_int,
    key: c_int,
    address: *mut u8,
    len: usize,
    flags: Flags,
) -> usize {
    const CALL: &str = "gex_TM_Split";
    if flags & SIZE_QUERIES != 0 {
        return if out.is_null() { 0 } else { TOKEN_SCRATCH };
    }
    let colour = (!out.is_null()).then_some(colour as u32);
    // SAFETY: the one is null or a team, and the other null or writable.
    unsafe {
        let made = team(CALL, parent).split(colour, key.into()).or_fatal(CALL);
        made.into_iter().for_each(|made| give(out, Tm::of(made, Memvec { address, len }, flags)));
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_TM_Create(
    out: *mut *mut Tm,
    wanted: usize,
    parent: *const Tm,
    members: *const Location,
    count: usize,
    scratches: *const *mut u8,
    len: usize,
    flags: Flags,
) -> usize {
    const CALL: &str = "gex_TM_Create";
    if flags & SIZE_QUERIES != 0 {
        return if count == 0 { 0 } else { TOKEN_SCRATCH };
    }
    // SAFETY: the one is null or a team, and the other has so many entries.
    let (parent, members) = unsafe { (team(CALL, parent), slice(members, count)) };
    if count > 0 && scratches.is_null() && flags & NO_SCRATCH == 0 {
        fatal(CALL, "it needs a list of scratch addresses, or GEX_FLAG_TM_NO_SCRATCH");
    }
    let member = |&Location { rank, endpoint }: &Location| {
        let found = if flags & RANK_IS_JOBRANK == 0 { Some(rank) } else { parent.from_job(rank) };
        let missing =
            || fatal(CALL, format_args!("endpoint {endpoint} of rank {rank} is not in the parent"));
        found.filter(|_| endpoint == 0).unwrap_or_else(missing)
    };
    match parent.create(&Vec::from_iter(members.iter().map(member))).or_fatal(CALL) {
        None if count == 0 || wanted == 0 => {}
        Some(made) if wanted == 1 => {
            let index = if flags & GLOBAL_SCRATCH == 0 { 0 } else { made.rank() as usize };
            // SAFETY: the flags say how many addresses there are, and there is room for one team.
            unsafe {
                let address =
                    if flags & NO_SCRATCH == 0 { *scratches.add(index) } else { ptr::null_mut() };
                give(out, Tm::of(made, Memvec { address, len }, flags));
            }
        }
        _ => fatal(CALL, format_args!("the list does not name this process {wanted} times")),
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_TM_Destroy(tm: *mut Tm, scratch: *mut Memvec, _flags: Flags) -> c_int {
    const CALL: &str = "gex_TM_Destroy";
    state(CALL);
    if tm == WORLD.get() {
        fatal(CALL, "the first team cannot be destroyed");
    }
    // SAFETY: a team other than the world came from `Tm::of`, and the client is done with it.
    let made = unsafe {
        team(CALL, tm);
        let made = Box::from_raw(tm);
        drop(Box::from_raw(ptr::slice_from_raw_parts_mut(
            made.ranks.cast_mut(),
            made.size as usize,
        )));
        made
    };
    made.team.into_iter().for_each(|team| team.destroy().or_fatal(CALL));
    // SAFETY: it is writable.
    made.scratch
        .filter(|_| !scratch.is_null())
        .map(|it| unsafe { scratch.write(it) })
        .is_some()
        .into()
}
