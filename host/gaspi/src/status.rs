//! `gaspi_return_t`.

use std::ffi::{CStr, c_char, c_int};
use std::num::NonZeroI32;

use hydrant::{Cause, Error};

use crate::{Out, job, log, required};

/// C sees an `int`, in which `Ok` is `GASPI_SUCCESS`.
pub type Status = Result<(), Code>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(NonZeroI32);

macro_rules! codes {
    ($($value:literal $($name:ident)?: $text:literal,)*) => {
        impl Code {
            $($(pub const $name: Self = Self(NonZeroI32::new($value).unwrap());)?)*
        }

        fn describe(code: c_int) -> &'static CStr {
            match code {
                $($value => $text,)*
                _ => c"unknown return code",
            }
        }
    };
}

codes! {
    -1 ERROR: c"the operation failed",
    0: c"success",
    1 TIMEOUT: c"the time ran out",
    2: c"too many open files",
    3 ENV: c"the environment is missing a setting, or has a wrong one",
    4: c"the control port cannot be used",
    5 CONFIG: c"a setting is out of range",
    6 NOINIT: c"GASPI is not initialised",
    7 INITED: c"GASPI has been initialised already",
    8 NULLPTR: c"a pointer is null, or a segment was never made",
    9 INV_SEGSIZE: c"the segment is empty, deleted, or not registered here",
    10 INV_SEG: c"the segment id is out of range, or taken",
    11 INV_GROUP: c"the group cannot be used for this",
    12 INV_RANK: c"the rank cannot be used for this",
    13 INV_QUEUE: c"there is no such queue",
    14 INV_LOC_OFF: c"the local offset is outside its segment",
    15 INV_REM_OFF: c"the remote offset is outside its segment",
    16 INV_COMMSIZE: c"the size does not fit a segment or a limit",
    17 INV_NOTIF_VAL: c"a notification cannot be zero",
    18 INV_NOTIF_ID: c"the notification id is out of range",
    19 INV_NUM: c"the number of elements is out of range",
    20 INV_SIZE: c"the size of the reduction is out of range",
    21 MANY_SEG: c"too many segments",
    22 MANY_GRP: c"too many groups",
    23 QUEUE_FULL: c"the queue is full",
    24 UNALIGN_OFF: c"the word is not aligned to 8 bytes",
    25 ACTIVE_COLL: c"another collective is unfinished on the group",
    26: c"the device failed",
    27: c"the control channel failed",
    28 MEMALLOC: c"out of memory",
}

impl Code {
    #[inline(always)]
    pub fn unless(self, holds: bool) -> Status {
        if holds { Ok(()) } else { Err(self) }
    }
}

impl From<Error> for Code {
    #[cold]
    fn from(error: Error) -> Self {
        job::yield_to_exit();
        match error.cause() {
            Cause::Timeout | Cause::Declined => Self::TIMEOUT,
            Cause::UnknownSegment => Self::INV_SEGSIZE,
            Cause::Misaligned => Self::UNALIGN_OFF,
            Cause::OutOfBounds { .. } | Cause::PayloadTooLarge { .. } => Self::INV_COMMSIZE,
            Cause::OutOfMemory { .. } => Self::MEMALLOC,
            // Programs loop on these, and the state vector tells them more.
            Cause::Dead { .. } | Cause::Left { .. } => Self::ERROR,
            _ => {
                log::complain(error);
                Self::ERROR
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_error_str(code: c_int) -> *const c_char {
    describe(code).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_print_error(code: c_int, out: Out<*mut c_char>) -> Status {
    let out = required(out)?;
    // SAFETY: it is a C string. The caller frees the copy.
    let copy = out.write(unsafe { libc::strdup(describe(code).as_ptr()) });
    Code::MEMALLOC.unless(!copy.is_null())
}
