use super::*;
use crate::tuning::tests::{SAMPLE, Scratch};

fn resolve(options: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings, String> {
    let variables = variables.iter().map(|(k, v)| (k.into(), v.into()));
    Settings::resolve(options, variables).map_err(|error| error.to_string())
}

#[test]
fn text_round_trips() {
    let text = "--link dpdk --progress inline,thread,engine --engine-cores 2 --nodes 2 \
                --fault loss=0.1,dup=1,reorder=0.25,corrupt=0.01,seed=7 --mtu 1400 \
                --max-medium 65536 --wait spin --pinning rendezvous,strict --pin-budget 65536 \
                --network ofi --interface 192.0.2.0/24 --ofi-provider tcp;ofi_rxm \
                --ofi-registration strict --dpdk-port 01:00.0\\ 01:00.1 --dpdk-address 192.0.2.9/24 \
                --dpdk-gateway 192.0.2.1 --dpdk-pages huge --dpdk-args -n\\ 4";
    assert_eq!(text.parse::<Settings>().unwrap().to_string(), text);
    let default = Settings::default();
    assert_eq!(default.to_string().parse(), Ok(default));
}

#[test]
fn the_defaults_are_a_thread_and_8_kib_mediums() {
    let settings = resolve(&[], &[]).unwrap();
    assert_eq!((settings.progress, settings.max_medium), (vec![Placement::Thread], 8192));
}

#[test]
fn sizes_are_bytes_or_kibibytes() {
    for text in ["16384", "16K", "16k", "16KiB"] {
        assert_eq!(resolve(&[], &[("HYDRANT_MAX_MEDIUM", text)]).unwrap().max_medium, 16384);
    }
}

#[test]
fn options_win_over_variables() {
    let variables = [
        ("HYDRANT_LINK", "nonsense"),
        ("HYDRANT_WAIT", "spin"),
        ("HYDRANT_ENGINE_CORES", "3"),
        ("HYDRANT_MTU", ""),
        ("HYDRANT_RANK", "3"),
        ("HOME", "/"),
    ];
    let settings = resolve(&[("--link", "udp")], &variables).unwrap();
    assert_eq!(settings, "--link udp --engine-cores 3 --wait spin".parse().unwrap());
}

#[test]
fn bad_values_are_named() {
    for (text, expected) in [
        ("--link upd", "link `upd`; did you mean `udp`?"),
        ("--link DPDK", "did you mean `dpdk`?"),
        ("--network shm", "the choices are udp, dpdk, ofi"),
        ("--progress threads", "did you mean `thread`?"),
        ("--progress inline,frimware", "did you mean `firmware`?"),
        ("--progress engin", "did you mean `engine`?"),
        ("--progress inline,", "unknown placement ``"),
        ("--wait spinn", "did you mean `spin`?"),
        ("--nodes -1", "--nodes: `-1` is not a whole number"),
        ("--engine-cores all", "--engine-cores: `all` is not a whole number"),
        ("--max-medium 64KB", "--max-medium: `64KB` is not a size"),
        ("--max-medium K", "not a size"),
        ("--max-medium 18014398509481992K", "not a size"),
        ("--fault los=0.1", "key `los`; did you mean `loss`?"),
        ("--fault loss", "not KEY=VALUE"),
        ("--fault loss=1", "could never finish"),
        ("--fault corrupt=1.0", "could never finish"),
        ("--fault dup=1.5", "`dup=1.5` is not a rate"),
        ("--fault dup=-0.1", "not a rate"),
        ("--fault dup=nan", "not a rate"),
        ("--fault dup=10%", "`dup=10%` is not a rate"),
        ("--fault seed=0.5", "not a whole number"),
        ("--fault dup=0,dup=0", "given twice"),
        ("--pinning pin_everything", "did you mean `pin-everything`?"),
        ("--pinning firehose,", "unknown flag ``"),
        ("--pinning strict", "the choices are firehose"),
        ("--pin-budget 8MB", "--pin-budget: `8MB` is not a size"),
        ("--pin-budget 31K", "`31K` is not from 32K to 1024G"),
        ("--pin-budget 1025G", "is not from 32K to 1024G"),
        ("--tuning", "--tuning: expected the name of a file"),
        ("--lnik udp", "did you mean `--link`?"),
    ] {
        let error = text.parse::<Settings>().unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn bad_variables_are_named() {
    let error = resolve(&[], &[("HYDRANT_PROGRES", "engine")]).unwrap_err();
    assert!(error.contains("`HYDRANT_PROGRES`; did you mean `HYDRANT_PROGRESS`?"));
    let error = resolve(&[], &[("HYDRANT_LINK", "smh")]).unwrap_err();
    assert!(error.starts_with("HYDRANT_LINK: unknown link `smh`; did you mean `shm`?"));
}

#[test]
fn a_table_comes_from_the_option_or_the_variable() {
    let scratch = Scratch::new("settings");
    let (good, bad) = (scratch.file("good", SAMPLE), scratch.file("bad", "\nnonsense"));
    let settings = resolve(&[], &[("HYDRANT_TUNING", &good)]).unwrap();
    assert_eq!(settings.tuning, SAMPLE.parse().unwrap());
    assert_eq!(resolve(&[("--tuning", &good)], &[("HYDRANT_TUNING", &bad)]), Ok(settings));
    let error = resolve(&[], &[("HYDRANT_TUNING", &bad)]).unwrap_err();
    assert!(error.starts_with(&format!("HYDRANT_TUNING: {bad}, line 2: ")), "{error}");
}

#[test]
fn a_table_round_trips_by_name_as_text_and_by_value_on_the_wire() {
    let scratch = Scratch::new("round-trip");
    let settings = resolve(&[("--tuning", &scratch.file("my  table\\ ", SAMPLE))], &[]).unwrap();
    assert_eq!(settings.to_string().parse().as_ref(), Ok(&settings));
    drop(scratch);
    assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&settings).unwrap()), Ok(settings));
}
