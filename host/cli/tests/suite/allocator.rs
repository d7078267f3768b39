//! Counts this process's heap allocations, and lets a rank ask for its engine's count.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static COUNT: AtomicU64 = AtomicU64::new(0);

// SAFETY: every call goes on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        COUNT.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// How many allocations this process has made. Growing one counts as another.
pub fn count() -> u64 {
    COUNT.load(Relaxed)
}

fn address(process: i32) -> SocketAddr {
    SocketAddr::from_abstract_name(format!("hydrant-suite-allocations-{process}")).unwrap()
}

/// Serves [`count_of`] from a thread, which allocates nothing once it has begun to answer.
pub fn answer_queries() {
    let listener = UnixListener::bind_addr(&address(std::process::id() as i32)).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            stream.unwrap().write_all(&count().to_ne_bytes()).unwrap();
        }
    });
}

/// The [`count`] of a process that answers queries.
pub fn count_of(process: i32) -> u64 {
    let mut bytes = [0; 8];
    UnixStream::connect_addr(&address(process)).unwrap().read_exact(&mut bytes).unwrap();
    u64::from_ne_bytes(bytes)
}
