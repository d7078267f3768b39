//! How well the protocol does, in simulated time.

use hydrant_sim::{Access, Build, Kind, Placement, Report, Setting, Stat, Step, simulate};

/// Of [`Setting::calm`], in microseconds.
const ONE_WAY: u64 = 10;
const ROUND_TRIP: u64 = 2 * ONE_WAY;
const PLACEMENTS: [Placement; 3] =
    [Placement::Direct, Placement::Pushing, Placement::Served(128 << 10)];

fn short(answered: bool) -> Step {
    Step::Send { to: 1, kind: Kind::Short, args: 2, len: 0, answered, build: Build::Copied }
}

fn post(access: Access, len: usize) -> Step {
    Step::Post { to: 1, access, len, flaw: None }
}

fn pair(placement: Placement) -> Setting {
    let mut setting = Setting::calm(2);
    setting.habits.iter_mut().for_each(|habits| habits.placement = placement);
    setting
}

/// Rank 0 works, and rank 1 only answers.
fn one_way(setting: &Setting, steps: Vec<Step>) -> Report {
    simulate(setting, vec![steps, Vec::new()])
}

#[test]
fn a_lone_message_leaves_at_once() {
    for placement in PLACEMENTS {
        assert_eq!(one_way(&pair(placement), vec![short(false)]).elapsed, ONE_WAY);
    }
    // `push` alone must do it, for a host that does not poll for a long time.
    let mut setting = pair(Placement::Pushing);
    setting.habits[0].lag = 1000;
    assert_eq!(one_way(&setting, vec![short(false)]).elapsed, ONE_WAY);
    let (kind, build) = (Kind::Medium, Build::InPlace);
    let prepared = Step::Send { to: 1, kind, args: 0, len: 8, answered: false, build };
    assert_eq!(one_way(&setting, vec![prepared]).elapsed, ONE_WAY);
}

#[test]
fn a_ping_pong_takes_two_frames_a_round() {
    for placement in PLACEMENTS {
        let report = one_way(&pair(placement), [short(true), Step::AwaitReplies].repeat(1000));
        // The last reply has no request for its acknowledgement to ride on.
        assert_eq!(report[Stat::Frames], 2 * 1000 + 1, "{placement:?}");
        assert!(report.elapsed <= 1000 * ROUND_TRIP, "{placement:?}\n{report}");
    }
}

#[test]
fn a_blocking_operation_takes_one_round_trip() {
    use Access::*;
    for access in [PutCopy, Put, Get, FetchAdd, Fetch, Update, Notify] {
        for placement in PLACEMENTS {
            let steps = [post(access, 8), Step::AwaitOperations].repeat(100);
            let report = one_way(&pair(placement), steps);
            assert!(report.elapsed <= 100 * ROUND_TRIP, "{access:?} {placement:?}\n{report}");
            assert!(report[Stat::Frames] <= 2 * 100 + 1, "{access:?} {placement:?}\n{report}");
        }
    }
}

#[test]
fn a_notification_does_not_wait_for_the_put_before_it_to_be_acknowledged() {
    for placement in PLACEMENTS {
        let steps = vec![post(Access::Put, 8), post(Access::Notify, 0)];
        assert!(one_way(&pair(placement), steps).elapsed <= ROUND_TRIP, "{placement:?}");
    }
}

#[test]
fn a_stream_of_small_puts_is_coalesced() {
    for placement in PLACEMENTS {
        // Ten puts a microsecond, from a host that polls every five.
        let mut setting = pair(placement);
        setting.habits[0].lag = 5;
        let mut burst = vec![post(Access::PutCopy, 8); 10];
        burst.push(Step::Pause(1));
        let report = one_way(&setting, burst.repeat(500));
        assert!(report[Stat::Frames] * 15 <= report[Stat::Puts], "{placement:?}\n{report}");
    }
}

#[test]
fn a_flood_for_an_absent_host_holds_up_nobody_behind_the_same_endpoint() {
    let (kind, build) = (Kind::Medium, Build::Copied);
    let medium = |to, len| Step::Send { to, kind, args: 0, len, answered: true, build };
    let mut setting = Setting { absent: Some(1), ..Setting::calm(3) };
    setting.habits[0].placement = Placement::Served(128 << 10);
    // Requests for the absent host, and then replies to it, are several times what the cores hold.
    let requests = [medium(1, 8192), Step::Pause(5)].repeat(3000);
    let floods = [(0, requests, Stat::Jammed), (1, vec![medium(0, 0); 10_000], Stat::SetAside)];
    for (flooder, flood, stat) in floods {
        let mut programs = vec![Vec::new(); 3];
        programs[flooder] = flood;
        programs[0].extend([Step::Pause(50_000), medium(2, 8192)]);
        programs[2].extend([Step::Pause(50_000), medium(0, 8192), Step::AwaitReplies]);
        let report = simulate(&setting, programs);
        assert!(report[stat] > 0 && report[Stat::Absent] == 1, "{report}");
    }
}

#[test]
fn a_lost_tail_is_repaired_by_one_probe() {
    // The round trips before it let the sender measure the path.
    let mut steps = [post(Access::Put, 8), Step::AwaitOperations].repeat(50);
    steps.push(post(Access::Put, 4000));
    let mut setting = Setting::calm(2);
    let lossless = one_way(&setting, steps.clone());
    setting.weather.lose_frame = Some(2 * 50 + 2);
    let report = one_way(&setting, steps);
    let repair = [Stat::Lost, Stat::Probes, Stat::Retransmitted, Stat::Duplicate];
    assert_eq!(repair.map(|stat| report[stat]), [1, 1, 1, 0], "{report}");
    // The frames before the tail are acknowledged after a round trip and 50 µs. The probe waits
    // two more round trips and 100 µs, and takes a fourth.
    assert!(report.elapsed <= lossless.elapsed + 4 * ROUND_TRIP + 150, "{report}");
}

#[test]
fn large_puts_keep_their_speed_at_one_percent_loss() {
    let steps = [post(Access::Put, 1 << 20), Step::AwaitOperations].repeat(16);
    let mut setting = Setting::calm(2);
    let lossless = one_way(&setting, steps.clone());
    let wire_time = (16 << 20) / setting.weather.bytes_per_micro;
    assert!(lossless.elapsed * 9 <= wire_time * 10, "{lossless}");
    setting.weather.loss = 10;
    for seed in 0..4 {
        setting.seed = seed;
        let report = one_way(&setting, steps.clone());
        assert!(report[Stat::Lost] > 100, "{report}");
        assert!(report.elapsed * 8 <= lossless.elapsed * 10, "{lossless}{report}");
    }
}

#[test]
fn incast_into_a_bounded_queue_wastes_little() {
    let mut setting = Setting::calm(32);
    setting.habits.iter_mut().for_each(|habits| habits.limits.buffers = 8);
    let mut programs = vec![vec![post(Access::Put, 1 << 20); 2]; 32];
    programs[1].clear();
    let report = simulate(&setting, programs);
    let bytes = 31 * (2 << 20);
    assert!(report[Stat::Overflowed] > 0, "{report}");
    assert!(report[Stat::Retransmitted] * 100 <= 15 * bytes / 1500, "{report}");
    assert!(report.elapsed * 8 <= 10 * bytes / setting.weather.bytes_per_micro, "{report}");
}
