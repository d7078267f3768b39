use super::*;

fn plan(ranks: u32, settings: &str) -> Result<Plan, PlanError> {
    Plan::new(ranks, settings.parse().unwrap())
}

#[test]
fn shared_memory_alone_starts_no_engine() {
    let plan = plan(4, "--progress engine").unwrap();
    assert_eq!((plan.nodes(), plan.network()), (1, None));
    assert_eq!((plan.members(), plan.engines(), plan.stations()), (4, 0, 0));
    assert_eq!(plan.neighbours(2), 0..4);
    assert!(!plan.uses_engine(2));
}

#[test]
fn a_named_link_carries_everything() {
    assert_eq!(plan(3, "--link udp").unwrap().nodes(), 3);
    let plan = plan(3, "--link dpdk --nodes 1").unwrap();
    assert_eq!(plan.network(), Some(NetworkKind::Dpdk));
    assert_eq!((plan.neighbours(1), plan.stations()), (1..2, 3));
}

#[test]
fn nodes_are_even_blocks() {
    for ranks in 1..=20 {
        for nodes in 1..=ranks {
            let plan = plan(ranks, &format!("--nodes {nodes}")).unwrap();
            assert_eq!(plan.network().is_some(), nodes > 1);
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
fn mixed_placements_number_engines_and_stations_densely() {
    let progress = "engine,inline,inline,inline,engine,engine";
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
fn limits_are_inclusive() {
    for (ranks, settings) in [
        (1024, "--link udp --progress engine --mtu 65535"),
        (16, "--link dpdk --mtu 1500"),
        (64, "--link dpdk --progress engine --nodes 16 --mtu 640"),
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
    ] {
        let error = plan(ranks, settings).unwrap_err().to_string();
        assert!(error.contains(expected), "{settings}: {error}");
    }
}
