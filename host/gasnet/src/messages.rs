//! Sending Active Messages. Hydrant is done with a payload when its call returns, which meets
//! every option for local completion.

use std::ffi::{c_int, c_uint};

use hydrant::{MAX_ARGS, Rank};

use crate::Flags;
use crate::events::Event;
use crate::fatal::{OrFatal, attempt, fatal};
use crate::handlers::{EMPTY_LONG, Token};
use crate::job::state;
use crate::rma::LocalCompletion;
use crate::teams::{Tm, job_rank};

/// The most bytes in a Long request, which clients keep in an `int`.
const LONGEST: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[allow(dead_code, reason = "C makes them")]
pub enum Shape {
    Short,
    Medium,
    Long,
}

/// `struct hygex_args`.
#[repr(C)]
pub struct Args {
    pub flags: Flags,
    pub count: c_uint,
    values: [u32; MAX_ARGS],
}

/// All of a message but whom it is for.
pub struct Letter<'a> {
    pub call: &'static str,
    pub shape: Shape,
    pub handler: u8,
    pub payload: &'a [u8],
    pub destination: *mut u8,
    pub args: &'a Args,
}

#[unsafe(export_name = "hygex_max_payload")]
pub extern "C" fn max_payload(shape: Shape, is_request: c_int) -> usize {
    if shape == Shape::Long && is_request != 0 {
        LONGEST
    } else {
        state("gex_AM_Max").job.max_medium()
    }
}

impl Letter<'_> {
    #[inline(always)]
    fn parts(&self) -> (u32, &[u32]) {
        let args = self.args.values.get(..self.args.count as usize);
        (
            client_handler(self.call, self.handler),
            args.unwrap_or_else(|| fatal(self.call, "a message has up to 16 arguments")),
        )
    }

    fn empty_long(&self) -> [usize; 2] {
        [self.handler.into(), self.destination.expose_provenance()]
    }

    /// Returns 1 if it was declined.
    #[inline(always)]
    pub fn request(&self, to: Rank) -> c_int {
        let (state, (handler, args), payload) = (state(self.call), self.parts(), self.payload);
        let (job, handler) = (state.job, handler.into());
        let sent = attempt(
            self.call,
            self.args.flags,
            #[inline(always)]
            || match self.shape {
                Shape::Short => job.request_short(to, handler, args),
                Shape::Medium => job.request_medium(to, handler, args, payload),
                Shape::Long if payload.is_empty() => {
                    job.request_medium(to, EMPTY_LONG.into(), args, &self.empty_long())
                }
                Shape::Long => {
                    let destination =
                        state.peers.expect(self.call, to, self.destination, payload.len());
                    job.request_long(destination, handler, args, payload)
                }
            },
        );
        (!sent).into()
    }

    /// Room for a reply is kept, so it is never declined.
    #[inline(always)]
    pub fn reply(&self, token: &mut Token) {
        let (call, (handler, args), payload) = (self.call, self.parts(), self.payload);
        let request = token.take_request(call);
        match self.shape {
            Shape::Short => request.reply_short(handler.into(), args),
            Shape::Medium => request.reply_medium(handler.into(), args, payload),
            Shape::Long if payload.is_empty() => {
                request.reply_medium(EMPTY_LONG.into(), args, &self.empty_long())
            }
            Shape::Long => {
                let destination =
                    state(call).peers.expect(call, token.source, self.destination, payload.len());
                request.reply_long(handler.into(), args, destination, payload)
            }
        }
        .or_fatal(call);
    }
}

/// # Safety
///
/// `token` is null or the running handler's.
pub unsafe fn open_token<'a, 'b>(call: &str, token: *mut Token<'b>) -> &'a mut Token<'b> {
    // SAFETY: the caller's promise.
    unsafe { token.as_mut() }.unwrap_or_else(|| fatal(call, "the token is null"))
}

#[inline(always)]
fn client_handler(call: &'static str, index: u8) -> u32 {
    #[cold]
    fn refuse(call: &str, index: u8) -> ! {
        fatal(call, format_args!("{index} is not the index of a client's handler"))
    }
    if index < 128 { refuse(call, index) } else { index.into() }
}

/// Each count has a copy of the send, in which the message's length is a constant.
macro_rules! with_few {
    ($count:expr, [$first:expr, $second:expr], |$args:ident| $send:expr) => {
        match $count {
            0 => {
                let $args = &[];
                $send
            }
            1 => {
                let $args = &[$first];
                $send
            }
            _ => {
                let $args = &[$first, $second];
                $send
            }
        }
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hygex_request_few(
    tm: *const Tm,
    rank: Rank,
    handler: u8,
    count: c_uint,
    first: u32,
    second: u32,
) -> c_int {
    const CALL: &str = "gex_AM_RequestShort";
    // SAFETY: it is null or a team.
    let (job, to) = (state(CALL).job, unsafe { job_rank(CALL, tm, rank) });
    let handler = client_handler(CALL, handler).into();
    with_few!(count, [first, second], |args| job.request_short(to, handler, args)).or_fatal(CALL);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hygex_reply_few(
    token: *mut Token,
    handler: u8,
    count: c_uint,
    first: u32,
    second: u32,
) -> c_int {
    const CALL: &str = "gex_AM_ReplyShort";
    let handler = client_handler(CALL, handler).into();
    // SAFETY: it is null or the running handler's.
    let request = unsafe { open_token(CALL, token) }.take_request(CALL);
    with_few!(count, [first, second], |args| request.reply_short(handler, args)).or_fatal(CALL);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hygex_request(
    shape: Shape,
    tm: *const Tm,
    rank: Rank,
    handler: u8,
    source: *const u8,
    len: usize,
    destination: *mut u8,
    completion: LocalCompletion,
    args: &Args,
) -> c_int {
    let call =
        ["gex_AM_RequestShort", "gex_AM_RequestMedium", "gex_AM_RequestLong"][shape as usize];
    // SAFETY: the arguments are as the specification says.
    unsafe {
        completion.report(Event::DONE);
        Letter { call, shape, handler, payload: crate::slice(source, len), destination, args }
            .request(job_rank(call, tm, rank))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hygex_reply(
    shape: Shape,
    token: *mut Token,
    handler: u8,
    source: *const u8,
    len: usize,
    destination: *mut u8,
    completion: LocalCompletion,
    args: &Args,
) -> c_int {
    let call = ["gex_AM_ReplyShort", "gex_AM_ReplyMedium", "gex_AM_ReplyLong"][shape as usize];
    // SAFETY: the arguments are as the specification says.
    unsafe {
        completion.report(Event::DONE);
        Letter { call, shape, handler, payload: crate::slice(source, len), destination, args }
            .reply(open_token(call, token));
    }
    0
}
