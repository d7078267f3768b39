//! PMIx, which Open MPI's `mpirun` and `srun --mpi=pmix` offer, through the system's library.
//!
//! The layouts and numbers are those of the standard's ABI. An MPI in the program shares the
//! library, which counts its users.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use super::{Store, variable};
use crate::sys;

const LIBRARY: &CStr = c"libpmix.so.2";
const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
const GLOBAL: u8 = 3;
const WILDCARD: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    string: *mut c_char,
    number: u32,
    largest: [usize; 3],
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

pub(super) struct Client {
    own: Process,
    ranks: u32,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(
        *const Process,
        *const c_char,
        *const Info,
        usize,
        *mut *mut Value,
    ) -> c_int,
}

pub(super) fn is_offered() -> bool {
    variable("PMIX_NAMESPACE").and(variable("PMIX_RANK")).is_some()
}

fn check(call: &str, status: c_int) -> Result<(), String> {
    let failed =
        || format!("PMIx_{call} has failed on {}, with status {status}", crate::host_name());
    (status == 0).then_some(()).ok_or_else(failed)
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

/// # Safety
///
/// `F` is a pointer to a function, of the type that the library gives this one.
unsafe fn function<F>(name: &CStr) -> Result<F, String> {
    let found = symbol(name).map_err(|why| {
        format!("the launcher offers PMIx, whose library {} cannot load: {why}", crate::host_name())
    })?;
    // SAFETY: the library is never unloaded, and the caller vouches for `F`.
    Ok(unsafe { std::mem::transmute_copy::<*mut c_void, F>(&found) })
}

fn symbol(name: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: the names end in zero, and so does the loader's message.
    unsafe {
        let library = libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        let found = if library.is_null() { library } else { libc::dlsym(library, name.as_ptr()) };
        if found.is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
        Ok(found)
    }
}

/// Loads PMIx's library without starting it, or gives the loader's reason.
pub fn load_pmix() -> Result<(), String> {
    symbol(c"PMIx_Init").map(drop)
}

impl Client {
    pub fn open() -> Result<Self, String> {
        let mut own = Process { namespace: [0; _], rank: 0 };
        // SAFETY: each has the standard's type, and `own` is writable.
        let mut client = unsafe {
            let init: unsafe extern "C" fn(*mut Process, *mut Info, usize) -> c_int =
                function(c"PMIx_Init")?;
            let (finalize, put) = (function(c"PMIx_Finalize")?, function(c"PMIx_Put")?);
            let (commit, fence) = (function(c"PMIx_Commit")?, function(c"PMIx_Fence")?);
            let get = function(c"PMIx_Get")?;
            check("Init", sys::without_signals(|| init(&mut own, ptr::null_mut(), 0)))?;
            Self { own, ranks: 0, finalize, put, commit, fence, get }
        };
        // SAFETY: a value of that kind holds a number.
        client.ranks = unsafe { client.fetch(WILDCARD, "pmix.job.size", UINT32)?.number };
        Ok(client)
    }

    /// Whatever the data points to is the caller's to free.
    fn fetch(&self, rank: u32, key: &str, kind: u16) -> Result<Data, String> {
        let (process, name, mut found) =
            (Process { rank, ..self.own }, c_string(key)?, ptr::null_mut());
        // SAFETY: the arguments outlive the call, which on success gives a value from `malloc`.
        let value = unsafe {
            check("Get", (self.get)(&process, name.as_ptr(), ptr::null(), 0, &mut found))?;
            let value = found.as_ref().map(|value| ptr::read(value));
            libc::free(found.cast());
            value
        };
        let data = value.filter(|value| value.kind == kind).map(|value| value.data);
        data.ok_or_else(|| format!("PMIx has a value of the wrong type for {key}"))
    }
}

impl Store for Client {
    fn place(&self) -> (u32, u32) {
        (self.own.rank, self.ranks)
    }

    fn put(&mut self, key: &str, value: &str) -> Result<(), String> {
        let (key, text) = (c_string(key)?, c_string(value)?);
        let mut value = Value { kind: STRING, data: Data { string: text.as_ptr().cast_mut() } };
        // SAFETY: the library copies both strings.
        unsafe {
            check("Put", (self.put)(GLOBAL, key.as_ptr(), &mut value))?;
            check("Commit", (self.commit)())
        }
    }

    /// Without collecting, a rank whose values MPI has already fetched would not be asked again.
    fn fence(&mut self) -> Result<(), String> {
        const COLLECT: &[u8] = b"pmix.collect";
        let value = Value { kind: BOOL, data: Data { flag: true } };
        let (all, mut info) =
            (Process { rank: WILDCARD, ..self.own }, Info { key: [0; _], flags: 0, value });
        info.key[..COLLECT.len()].copy_from_slice(COLLECT);
        // SAFETY: there is one of each.
        check("Fence", unsafe { (self.fence)(&all, 1, &info, 1) })
    }

    fn get(&mut self, rank: u32, key: &str) -> Result<String, String> {
        let data = self.fetch(rank, key, STRING)?;
        // SAFETY: a value of that kind holds a string from `malloc`, or null.
        unsafe {
            let text =
                data.string.as_ref().map(|it| CStr::from_ptr(it).to_string_lossy().into_owned());
            libc::free(data.string.cast());
            Ok(text.unwrap_or_default())
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: it matches the call that made this.
        unsafe { (self.finalize)(ptr::null(), 0) };
    }
}
