//! What an image needs in place of `std`, and the proof that `alloc` is not in it.

/// The linker keeps what can be reached from here.
// SAFETY: nothing else in the image has this name.
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    // SAFETY: an image starts once.
    unsafe { crate::image::run() };
    panic!("the core did not start")
}

#[panic_handler]
fn halt(info: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::black_box(info);
    }
}

/// rustc refuses an image that links `alloc` without an allocator, but a dependency could bring
/// its own. Wherever `alloc` is linked, its `to_vec` hides this one, and the types below differ.
trait WithoutAlloc {
    fn to_vec(&self) -> NoDependencyLinksAlloc {
        NoDependencyLinksAlloc
    }
}

struct NoDependencyLinksAlloc;

impl WithoutAlloc for [u8] {}

const _: fn(&[u8]) -> NoDependencyLinksAlloc = |bytes| bytes.to_vec();
