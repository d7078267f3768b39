//! A user's handlers and checks.

use hydrant_sim::scenario::{Atomic, Call, Handler, Job, Number, Scenario, Trap, Verb};

struct Reverse;

impl Handler for Reverse {
    const NAME: &'static str = "reverse";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.notify(9, call.source() + 1)?;
        call.reply(&Vec::from_iter(call.payload().iter().rev().copied())[..])
    }
}

fn scenario() -> Scenario {
    Scenario::new(3).handler::<Reverse>()
}

#[test]
fn every_operation_gives_its_result() {
    let program = |job: &mut Job| {
        let data = Vec::from_iter((0..8192).map(|_| job.random(256) as u8));
        job.put(0, 1, 64, &data);
        job.notify(0, 1, 3, 7);
        assert_eq!((job.wait_for_notification(1, 3), job.load(1, 64, 8192)), (7, data.clone()));
        // More than a rank has room for at once.
        let gets = Vec::from_iter((0..100).map(|index| job.get(2, 1, 64 + index, 8)));
        for (index, get) in gets.into_iter().enumerate() {
            assert_eq!(job.wait(get).unwrap(), data[index..][..8]);
        }
        let call = job.call::<Reverse>(2, 0, &[], &data);
        assert!(job.wait(call).unwrap().iter().rev().eq(&data));
        assert_eq!(job.wait_for_notification(0, 9), 3);
        job.store(2, 0, &[255; 8]);
        let add = job.atomic(0, 2, 0, Atomic::new(Verb::Add, Number::U32, 2));
        assert_eq!(job.wait(add).unwrap(), [255; 4]);
        assert_eq!(job.load(2, 0, 8), [1, 0, 0, 0, 255, 255, 255, 255]);
    };
    scenario().check(0..50, program).unwrap();
}

#[test]
fn a_flag_that_overtakes_its_data_is_found_and_replayed() {
    let program = |job: &mut Job| {
        job.put(0, 1, 8, &[1; 4000]);
        job.put(0, 1, 0, &[1]);
        while job.load(1, 0, 1) == [0] {
            job.pause(50);
        }
        assert!(job.load(1, 8, 4000) == [1; 4000], "the flag came first");
    };
    let failure = scenario().check(0..200, program).unwrap_err();
    assert_eq!(failure.reason, "the flag came first");
    assert!(failure.trace.iter().any(|line| line.contains("rank 1  reads 0 → 1")), "{failure}");
    let again = scenario().check(failure.seed..failure.seed + 1, program).unwrap_err();
    assert_eq!(again.trace, failure.trace);
}

#[test]
fn mistakes_are_named() {
    let reason = |program: fn(&mut Job)| Scenario::new(2).check(0..1, program).unwrap_err().reason;
    assert!(reason(|job| _ = job.get(0, 2, 0, 8)).contains("no rank 2"));
    assert!(reason(|job| _ = job.get(0, 1, u64::MAX, 8)).contains("leave a segment"));
    assert!(reason(|job| _ = job.get(0, 1, 0, 8193)).contains("up to 8192 bytes"));
    assert!(reason(|job| _ = job.call::<Reverse>(0, 1, &[], &[])).contains("no handler `reverse`"));
    assert!(reason(|job| _ = job.wait_for_notification(0, 0)).contains("no frame is on its way"));
}

#[test]
fn calls_that_outlast_a_poll_are_all_served() {
    struct Endless;

    impl Handler for Endless {
        const NAME: &'static str = "endless";

        fn run(call: &mut Call) -> Result<(), Trap> {
            loop {
                call.get::<u8>(0, 0)?;
            }
        }
    }

    let outcome = Scenario::new(2).handler::<Endless>().check(0..10, |job| {
        for call in [(); 8].map(|()| job.call::<Endless>(1, 0, &[], &[])) {
            assert_eq!(job.wait(call), Err(hydrant_core::Fault::HandlerBudget));
        }
    });
    outcome.unwrap();
}
