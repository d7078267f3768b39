use super::*;

fn plan(ranks: u32, settings: &str) -> Result<Plan, PlanError> {
    Plan::new(ranks, settings.parse().unwrap())
}

#[test]
fn shared_memory_has_stations_and_engines_too() {
    let threads = plan(4, "").unwrap();
    assert_eq!((threads.network(0), threads.placement(3)), (NetworkKind::Shm, Placement::Thread));
    assert_eq!(
        (threads.members(), threads.stations(), threads.cores(0..threads.members())),
        (4, 4, 4)
    );

    let plan = plan(4, "--link shm --progress engine").unwrap();
    assert_eq!((plan.nodes(), plan.network(0)), (1, NetworkKind::Shm));
    assert_eq!((plan.members(), plan.engines(), plan.stations()), (5, 1, 1));
    assert_eq!(plan.neighbours(2), 0..4);
    assert!(plan.uses_engine(2));
}

#[test]
fn a_named_link_carries_everything() {
    assert_eq!(plan(3, "--link udp").unwrap().nodes(), 3);
    let plan = plan(3, "--link dpdk --nodes 1").unwrap();
    assert_eq!(plan.network(0), NetworkKind::Dpdk);
    assert_eq!((plan.neighbours(1), plan.stations()), (1..2, 3));
}

#[test]
fn nodes_are_even_blocks() {
    for ranks in 1..=20 {
        for nodes in 1..=ranks {
            let plan = plan(ranks, &format!("--nodes {nodes}")).unwrap();
            assert_eq!(plan.network(0) == NetworkKind::Udp, nodes > 1);
            assert_eq!(plan.node_of(ranks - 1), nodes - 1);
            for rank in 0..ranks {
                let block = plan.neighbours(rank);
                assert!((ranks / nodes..=ranks.div_ceil(nodes)).contains(&(block.len() as u32)));
                let same = (0..ranks).filter(|&other| plan.node_of(other) == plan.node_of(rank));
                assert!(same.eq(block));
            }
        }
    }
}

#[test]
fn a_card_is_a_node_of_its_own() {
    let plan = plan(5, "--nodes 1 --progress inline,inline,firmware,engine,engine").unwrap();
    assert_eq!([0, 2, 4].map(|rank| plan.neighbours(rank)), [0..2, 2..3, 3..5]);
    assert_eq!((plan.nodes(), plan.network(0)), (3, NetworkKind::Udp));
}

#[test]
fn mixed_placements_number_engines_and_stations_densely() {
    let progress = "engine,inline,thread,inline,engine,engine";
    let plan = plan(6, &format!("--nodes 3 --progress {progress}")).unwrap();
    assert_eq!((plan.engines(), plan.members(), plan.stations()), (2, 8, 5));
    assert_eq!(plan.ranks_of_engine(0), [0]);
    assert_eq!(plan.ranks_of_engine(1), [4, 5]);
    assert_eq!(plan.role(7), Role::Engine(1));
    assert!((0..6).map(|r| plan.station_of(r)).eq([3, 0, 1, 2, 4, 4]));
    let members = (0..5).map(|station| plan.member_of_station(station));
    assert!(members.eq([1, 2, 3, 6, 7]));
}

#[test]
fn each_engine_core_is_a_station() {
    let progress = "engine,thread,engine,engine,inline,inline,engine,inline";
    let plan = plan(8, &format!("--nodes 2 --engine-cores 2 --progress {progress}")).unwrap();
    assert_eq!(
        (plan.engines(), plan.members(), plan.stations(), plan.cores(0..plan.members())),
        (2, 10, 7, 11)
    );
    let served = Vec::from_iter((0..7).map(|station| plan.ranks_of_station(station)));
    assert_eq!(served, [&[1][..], &[4], &[5], &[7], &[0, 2], &[3], &[6]]);
    assert!((0..7).map(|station| plan.member_of_station(station)).eq([1, 4, 5, 7, 8, 8, 9]));
    assert!(plan.stations_of(0).is_empty() && plan.stations_of(6).is_empty());
    assert_eq!([1, 7, 8, 9].map(|member| plan.stations_of(member)), [0..1, 3..4, 4..6, 6..7]);
    assert_eq!(plan.ranks_of_engine(0), [0, 2, 3]);
}

#[test]
fn engine_cores_serve_even_consecutive_shares() {
    for ranks in 1..=20 {
        for cores in 1..=20 {
            let plan = plan(ranks, &format!("--progress engine --engine-cores {cores}")).unwrap();
            let cores = cores.min(ranks);
            assert_eq!(
                (plan.stations_of(ranks), plan.cores(0..plan.members())),
                (0..cores, ranks + cores)
            );
            let shares = Vec::from_iter((0..cores).map(|station| plan.ranks_of_station(station)));
            assert!(shares.concat().into_iter().eq(0..ranks));
            let even = ranks / cores..=ranks.div_ceil(cores);
            assert!(shares.iter().all(|share| even.contains(&(share.len() as u32))));
        }
    }
}

/// The engine needs exactly 32 ports.
const FOUR_CORES_AND_FIVE_RANKS: &str = "--link dpdk --nodes 1 --engine-cores 4 \
    --progress engine,engine,engine,engine,thread,thread,thread,thread,thread";

#[test]
fn limits_are_inclusive() {
    for (ranks, settings) in [
        (1024, "--link udp --progress engine --mtu 65535"),
        (16, "--link dpdk --mtu 1500"),
        (64, "--link dpdk --progress engine --nodes 16 --mtu 640"),
        (64, "--link dpdk --progress engine --nodes 8 --engine-cores 2"),
        (6, "--link dpdk --progress engine --nodes 1 --engine-cores 64"),
        (9, FOUR_CORES_AND_FIVE_RANKS),
        (2, "--max-medium 8192"),
        (2, "--max-medium 64K"),
    ] {
        assert_eq!(plan(ranks, settings).err(), None);
    }
}

#[test]
fn impossible_layouts_are_refused() {
    for (ranks, settings, expected) in [
        (0, "", "1 to 1024 ranks"),
        (1025, "", "1 to 1024 ranks"),
        (2, "--nodes 0", "--nodes must be"),
        (2, "--nodes 3", "--nodes must be"),
        (2, "--link shm --nodes 2", "cannot join 2 nodes"),
        (3, "--progress inline,engine", "lists 2 placements"),
        (2, "--fault loss=0.1", "--fault needs a network"),
        (2, "--mtu 1500", "--mtu needs a network"),
        (2, "--link udp --mtu 639", "640 to 65535"),
        (2, "--link udp --mtu 65536", "640 to 65535"),
        (2, "--link dpdk --mtu 9001", "640 to 9000"),
        (17, "--link dpdk", "at most 16"),
        (18, "--link dpdk --progress engine --nodes 9 --engine-cores 2", "not 18"),
        (7, "--link dpdk --progress engine --nodes 1 --engine-cores 7", "would need 42"),
        (12, "--link dpdk --progress engine --nodes 4 --engine-cores 3", "would need 33"),
        (2, "--engine-cores 1", "--engine-cores needs an engine"),
        (2, "--progress engine --engine-cores 0", "1 to 64, not 0"),
        (2, "--progress engine --engine-cores 65", "1 to 64, not 65"),
        (2, "--max-medium 8191", "8192 to 65536 bytes, not 8191"),
        (2, "--max-medium 65537", "8192 to 65536 bytes, not 65537"),
    ] {
        let error = plan(ranks, settings).unwrap_err().to_string();
        assert!(error.contains(expected), "{settings}: {error}");
    }
}

#[test]
fn buckets_fit_the_budget_and_an_engine_fits_the_usual_limit() {
    let pinnable = |ranks, settings| {
        let pinning = plan(ranks, settings).unwrap().pinning();
        assert!(pinning.buckets <= Limits::MOST && Pinning::BUCKET.contains(&pinning.bucket));
        u64::from(pinning.buckets) << pinning.bucket
    };
    assert_eq!(pinnable(4, "--progress inline"), 8 << 20);
    assert_eq!(pinnable(4, "--link udp --progress engine"), 8 << 20);
    assert_eq!(pinnable(7, "--nodes 2 --progress engine"), 2 << 20);
    assert_eq!(pinnable(2, "--pin-budget 131073"), 128 << 10);
    assert_eq!(pinnable(2, "--pin-budget 33M"), 33 << 20);
    assert_eq!(pinnable(2, "--pin-budget 1024G"), 1 << 40);
}
