//! A rank that uses MPI too.

use std::ffi::{CStr, CString, c_void};

use hydrant::{Job, Result};

pub fn compare_ranks(order: &str, library: &str) -> Result<()> {
    let path = CString::new(library).unwrap();
    // SAFETY: the path ends in zero.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    assert!(!library.is_null());
    let call = |name: &CStr| {
        // SAFETY: both functions of `mpi.c` have this type.
        let function = unsafe {
            std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> u32>>(libc::dlsym(
                library,
                name.as_ptr(),
            ))
        };
        function.unwrap()()
    };
    let early = (order == "mpi_first").then(|| call(c"start"));
    let job = Job::join()?;
    let (rank, ranks) = (early.unwrap_or_else(|| call(c"start")), job.ranks());
    assert_eq!(job.world().gather_all(rank)?, Vec::from_iter(0..ranks));
    job.finish()?;
    assert_eq!(call(c"stop"), ranks);
    println!("{rank}");
    Ok(())
}
