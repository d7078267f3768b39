//! Barriers and reductions.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use hydrant::Operator;

use crate::groups::ALL;
use crate::job::running;
use crate::session::{Call, Session};
use crate::statistics::{self, Counter};
use crate::timeout::Timeout;
use crate::{Code, Status};

/// `gaspi_reduce_operation_t`.
type Combine =
    unsafe extern "C" fn(*mut u8, *mut u8, *mut u8, *mut c_void, u32, usize, Timeout) -> Status;

type Start = fn(&mut Session, Call, &[u8], Operator) -> Status;

/// By `gaspi_operation_t`.
const OPERATORS: [Operator; 3] = [Operator::Min, Operator::Max, Operator::Sum];

/// By `gaspi_datatype_t`, with the bytes of an element.
const KINDS: [(Start, usize); 6] = [
    (Session::start_reduce::<i32>, 4),
    (Session::start_reduce::<u32>, 4),
    (Session::start_reduce::<f32>, 4),
    (Session::start_reduce::<f64>, 8),
    (Session::start_reduce::<i64>, 8),
    (Session::start_reduce::<u64>, 8),
];

#[unsafe(no_mangle)]
pub extern "C" fn pgaspi_barrier(group: u8, timeout: Timeout) -> Status {
    let state = running()?;
    let mut held = state.groups.hold(group, timeout)?;
    let session = held.committed()?;
    if group == ALL {
        match session.job_barrier(timeout) {
            Err(Code::ERROR) if state.barrier_was_passed() => {}
            outcome => outcome?,
        }
        // Whoever holds the group is the only writer.
        state.barriers.store(state.barriers.load(Relaxed).wrapping_add(1), Relaxed);
    } else {
        if !session.resumes(Call::Barrier)? {
            session.start_barrier()?;
        }
        session.wait(timeout)?;
        session.end();
    }
    statistics::count(Counter::Barriers, 1);
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_allreduce(
    input: *const u8,
    output: *mut u8,
    count: u32,
    operator: u32,
    kind: u32,
    group: u8,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    Code::NULLPTR.unless(!input.is_null() && !output.is_null())?;
    Code::INV_NUM.unless(count <= state.config.allreduce_elem_max)?;
    let (&operator, &(start, element)) =
        OPERATORS.get(operator as usize).zip(KINDS.get(kind as usize)).ok_or(Code::ERROR)?;
    let (call, len) = (Call::Reduce { count, operator, kind }, count as usize * element);
    let mut held = state.groups.hold(group, timeout)?;
    let session = held.committed()?;
    if !session.resumes(call)? {
        // SAFETY: the input has `count` elements.
        start(session, call, unsafe { std::slice::from_raw_parts(input, len) }, operator)?;
    }
    session.wait(timeout)?;
    session.end();
    // SAFETY: so has the output.
    unsafe { output.copy_from(session.reduced()[..len].as_ptr(), len) };
    statistics::count(Counter::Reductions, 1);
    Ok(())
}

/// Every member gathers all the inputs and combines them in rank order. So `combine` runs on the
/// caller's thread, sees whole arrays, and may call the library or time out.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_allreduce_user(
    input: *const u8,
    output: *mut u8,
    count: u32,
    element: usize,
    combine: Option<Combine>,
    context: *mut c_void,
    group: u8,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    let combine = combine.filter(|_| !input.is_null() && !output.is_null()).ok_or(Code::NULLPTR)?;
    Code::INV_NUM.unless(count <= state.config.allreduce_elem_max)?;
    let (call, len) = (Call::ReduceUser { count, element }, element.saturating_mul(count as usize));
    Code::INV_SIZE.unless(len as u64 <= state.config.allreduce_buf_size)?;
    let mut held = state.groups.hold(group, timeout)?;
    let session = held.committed()?;
    if !session.resumes(call)? {
        // SAFETY: the input has `count` elements.
        session.start_gather(call, unsafe { std::slice::from_raw_parts(input, len) })?;
    }
    session.wait(timeout)?;
    // The result so far is in the first block and in the spare one by turns.
    let ranks = session.ranks();
    let place = |combined: usize| if combined.is_multiple_of(2) { ranks } else { 0 };
    while let next = session.combined
        && next < ranks
    {
        let [left, right, result] =
            [place(next), next, place(next + 1)].map(|it| session.block(it));
        // SAFETY: the three blocks are apart, and have `count` elements each.
        match unsafe { combine(left, right, result, context, count, element, timeout) } {
            Ok(()) => session.combined += 1,
            Err(Code::TIMEOUT) => return Err(Code::TIMEOUT),
            Err(code) => {
                session.end();
                return Err(code);
            }
        }
    }
    session.end();
    // SAFETY: the output and the block have `count` elements.
    unsafe { output.copy_from(session.block(place(ranks)), len) };
    statistics::count(Counter::Reductions, 1);
    Ok(())
}
