//! The client's table of handlers, and the calls into it.
//!
//! GASNet registers locally and Hydrant collectively. So every index is given to Hydrant at the
//! start, and all lead here.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, PoisonError};

use hydrant::{Job, MAX_HANDLERS, Message, MessageKind, Rank, Request};
use zerocopy::FromBytes;

use crate::fatal::{fatal, refuse};
use crate::job::{ENDPOINT, Endpoint, state};
use crate::{ERR_BAD_ARG, ERR_RESOURCE, Flags, OK, slice_mut};

const FIRST_CLIENT_INDEX: u8 = 128;
/// Our own handlers, whose payloads start with the client's index as a word. An empty Long needs
/// no segment, and goes as a Medium with its address next.
pub const EMPTY_LONG: u32 = 1;
/// A VIS put has landed. The rest is the payload for a reply's handler.
pub const PEER_COMPLETION: u32 = 2;

const SHORT: Flags = 1;
const MEDIUM: Flags = 2;
const LONG: Flags = 4;
const REQUEST: Flags = 8;
const REPLY: Flags = 16;
/// `gasnet.h` marks with it an entry of a GASNet-1 table, which says nothing of its messages.
const LEGACY: Flags = 1 << 31;

/// `gex_AM_Entry_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    index: u8,
    function: Option<unsafe extern "C" fn()>,
    flags: Flags,
    args: c_uint,
    cdata: *const c_void,
    name: *const c_char,
}

static TABLE: [AtomicPtr<Entry>; MAX_HANDLERS] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static HANDLED: AtomicU32 = AtomicU32::new(0);

/// What a `gex_Token_t` points at, while its handler runs.
pub struct Token<'a> {
    pub source: Rank,
    /// `None` in a reply's handler, and once there has been a reply. It is lent since a copy would
    /// stall on the stores that have just made it.
    request: Option<&'a Request<'a>>,
    entry: &'static Entry,
    pub is_request: bool,
    is_long: bool,
}

impl<'a> Token<'a> {
    /// The right to reply.
    #[inline(always)]
    pub fn take_request(&mut self, call: &str) -> Request<'a> {
        let why = ["a reply's handler cannot reply", "a request has one reply at most"];
        let lent =
            self.request.take().unwrap_or_else(|| fatal(call, why[usize::from(self.is_request)]));
        // SAFETY: it is taken once, and the lender neither uses nor drops its own afterwards.
        unsafe { ptr::read(lent) }
    }
}

/// How many handlers have run, wrapping.
pub fn handled() -> u32 {
    HANDLED.load(Relaxed)
}

pub fn register(job: &Job) -> hydrant::Result<()> {
    job.on_requests(MAX_HANDLERS, |request| dispatch(&request, Some(&request)))?;
    job.on_replies(MAX_HANDLERS, |message| dispatch(&message, None)).map(drop)
}

#[inline(always)]
fn dispatch(message: &Message, mut request: Option<&Request>) {
    const { assert!(!std::mem::needs_drop::<Request>()) };
    if crate::exit::is_exiting() {
        return;
    }
    // Handlers run one at a time.
    HANDLED.store(handled().wrapping_add(1), Relaxed);
    let (mut index, payload) = (message.handler() as usize, message.payload());
    let (shape, buffer) = match (message.handler(), message.kind()) {
        (own @ (EMPTY_LONG | PEER_COMPLETION), _) => {
            let ([client, address], rest) =
                <[usize; 2]>::read_from_prefix(payload).unwrap_or_default();
            index = client % MAX_HANDLERS;
            if own == EMPTY_LONG {
                (LONG, (ptr::with_exposed_provenance(address), 0))
            } else {
                request = None;
                (MEDIUM, (rest.as_ptr(), rest.len()))
            }
        }
        (_, MessageKind::Short) => (SHORT, (ptr::null(), 0)),
        (_, MessageKind::Medium) => (MEDIUM, (payload.as_ptr(), payload.len())),
        (_, MessageKind::Long) => {
            let cells = message.landed::<u8>().unwrap_or_default();
            (LONG, (cells.as_ptr().cast(), cells.len()))
        }
    };
    let (source, args, is_request) = (message.source(), message.args(), request.is_some());
    let wanted = shape | if is_request { REQUEST } else { REPLY };
    // SAFETY: an entry is never changed or freed.
    let entry = unsafe { TABLE[index].load(Acquire).as_ref() };
    let fits = |it: &&Entry| {
        it.flags & LEGACY != 0 || (it.flags & wanted == wanted && it.args as usize == args.len())
    };
    let Some((entry, function)) = entry.filter(fits).and_then(|it| Some((it, it.function?))) else {
        mismatch(index, source, wanted, args.len(), entry.is_some())
    };
    let mut token = Token { source, request, entry, is_request, is_long: shape == LONG };
    // SAFETY: the entry says, or its client promises, that the function takes these.
    unsafe { invoke(function, (&raw mut token).cast(), (shape != SHORT).then_some(buffer), args) };
}

#[cold]
fn mismatch(index: usize, source: Rank, wanted: Flags, args: usize, exists: bool) -> ! {
    let shape = ["Short", "Medium", "Long"][(wanted & 7).trailing_zeros() as usize];
    let class = if wanted & REQUEST == 0 { "reply" } else { "request" };
    let why = if exists { "was not registered for that" } else { "is not registered" };
    let call = "an Active Message";
    fatal(
        call,
        format_args!(
            "rank {source} sent a {shape} {class} with {args} arguments to handler {index}, which {why}"
        ),
    )
}

/// Arguments are separate parameters, so each number of them is a type of function.
///
/// # Safety
///
/// The function takes a token, the buffer if there is one, and so many arguments.
#[inline(always)]
unsafe fn invoke(
    function: unsafe extern "C" fn(),
    token: *mut c_void,
    buffer: Option<(*const u8, usize)>,
    args: &[u32],
) {
    macro_rules! word {
        ($_:ident) => {
            u32
        };
    }
    macro_rules! arities {
        ([$($have:ident)*] $($next:ident $($rest:ident)*)?) => {
            if let [$($have),*] = *args {
                type Short = unsafe extern "C" fn(*mut c_void $(, word!($have))*);
                type Laden = unsafe extern "C" fn(*mut c_void, *const u8, usize $(, word!($have))*);
                // SAFETY: the caller's promise.
                return unsafe {
                    match buffer {
                        None => std::mem::transmute::<unsafe extern "C" fn(), Short>(function)(token $(, $have)*),
                        Some((start, len)) => std::mem::transmute::<unsafe extern "C" fn(), Laden>(function)(token, start, len $(, $have)*),
                    }
                };
            }
            arities!(@then [$($have)*] $($next $($rest)*)?);
        };
        (@then [$($have:ident)*]) => {};
        (@then [$($have:ident)*] $next:ident $($rest:ident)*) => { arities!([$($have)* $next] $($rest)*) };
    }
    arities!([] a b c d e f g h i j k l m n o p);
}

/// Fixed indices are taken first, and the rest from the top. It does all or nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn gex_EP_RegisterHandlers(
    endpoint: *const Endpoint,
    table: *mut Entry,
    count: usize,
) -> c_int {
    const CALL: &str = "gex_EP_RegisterHandlers";
    static REGISTRAR: Mutex<()> = Mutex::new(());
    state(CALL);
    if endpoint != ENDPOINT.get() || (table.is_null() && count > 0) {
        return refuse(CALL, ERR_BAD_ARG, "it needs the endpoint and a table");
    }
    // SAFETY: it has so many entries.
    let (_alone, table) = (REGISTRAR.lock().unwrap_or_else(PoisonError::into_inner), unsafe {
        slice_mut(table, count)
    });
    let mut taken = TABLE.each_ref().map(|entry| !entry.load(Relaxed).is_null());
    for &Entry { index, function, flags, args, .. } in &*table {
        let is_described =
            flags & (SHORT | MEDIUM | LONG) != 0 && flags & (REQUEST | REPLY) != 0 && args <= 16;
        if function.is_none() || !(is_described || flags & LEGACY != 0) {
            return refuse(
                CALL,
                ERR_BAD_ARG,
                "an entry needs a function, a shape, a class and up to 16 arguments",
            );
        } else if index != 0
            && (index < FIRST_CLIENT_INDEX
                || std::mem::replace(&mut taken[usize::from(index)], true))
        {
            return refuse(
                CALL,
                ERR_BAD_ARG,
                format_args!("index {index} is taken, or is below {FIRST_CLIENT_INDEX}"),
            );
        }
    }
    let mut free = (FIRST_CLIENT_INDEX..=u8::MAX).rev().filter(|&index| !taken[usize::from(index)]);
    if table.iter().filter(|entry| entry.index == 0).count() > free.clone().count() {
        return refuse(CALL, ERR_RESOURCE, "a client can have 128 handlers");
    }
    for entry in table {
        if entry.index == 0 {
            entry.index = free.next().unwrap_or_default();
        }
        TABLE[usize::from(entry.index)].store(Box::into_raw(Box::new(*entry)), Release);
    }
    OK
}

/// `gex_Token_Info_t`.
#[repr(C)]
struct TokenInfo {
    source: Rank,
    endpoint: *const Endpoint,
    entry: *const Entry,
    is_request: c_int,
    is_long: c_int,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gex_Token_Info(
    token: *const Token,
    info: *mut TokenInfo,
    mask: c_uint,
) -> c_uint {
    // SAFETY: the one is null or the running handler's, and the other null or writable.
    let (Some(token), Some(info)) = (unsafe { (token.as_ref(), info.as_mut()) }) else {
        fatal("gex_Token_Info", "it needs a token, and a place for its results")
    };
    let (is_request, is_long) = (token.is_request.into(), token.is_long.into());
    *info = TokenInfo {
        source: token.source,
        endpoint: ENDPOINT.get(),
        entry: token.entry,
        is_request,
        is_long,
    };
    mask & 31
}
