//! Whole runs, as a user makes them: the rows of memory and scale, the files, and failures.

mod place;

use std::fs;

use place::{Place, said};
use serde_json::Value;

fn read(place: &Place, file: &str) -> String {
    fs::read_to_string(place.0.join("out").join(file)).unwrap()
}

fn results(place: &Place) -> Value {
    serde_json::from_str(&read(place, "results.json")).unwrap()
}

fn medians(series: &Value) -> Vec<f64> {
    let points = series["points"].as_array().unwrap().iter();
    points.map(|point| point["y"]["median"].as_f64().unwrap()).collect()
}

#[test]
fn a_row_that_fails_is_shown_and_costs_no_other_its_result() {
    let place = Place::new("failing");
    place.write("lib/hydrant/hydrant-card", "no image");
    let ran = place.bench("firmware.image scale.idle-peer-core scale.empty-poll --output out");
    assert_eq!(ran.status.code(), Some(1), "{}", said(&ran));
    for text in ["[1/3]", "[3/3]", "is not Hydrant's firmware", "failed to run: firmware.image"] {
        assert!(said(&ran).contains(text), "{text}: {}", said(&ran));
    }
    let (tables, results) = (read(&place, "results.txt"), results(&place));
    assert_eq!(tables.as_bytes(), ran.stdout);
    assert!(tables.lines().any(|it| it.starts_with("firmware.image") && it.ends_with("FAILED")));
    assert!(tables.ends_with("missed, 1 failed.\n"), "{tables}");

    assert!(results["format"] == 1 && results["complete"] == true, "{results}");
    assert!(results["machine"]["cpu"].as_str().is_some_and(|it| !it.is_empty()));
    assert_eq!(results["machine"]["versions"]["Hydrant"], env!("CARGO_PKG_VERSION"));
    let [image, core, poll] = &results["rows"].as_array().unwrap()[..] else { panic!("{results}") };
    assert!(image["verdict"] == "failed" && core["verdict"] == "met", "{results}");
    assert!(poll["ratio"]["median"].is_f64() && poll["ratio"]["quartiles"].is_array(), "{poll}");
}

#[test]
fn what_is_missing_fails_only_a_strict_run() {
    let place = Place::new("strict");
    assert_eq!(place.rows("firmware.ram")[0]["verdict"], "unmeasured");
    for (row, why) in [("firmware.ram", "`make firmware`"), ("shm.put-rate", "UCX: ")] {
        let ran = place.bench(&format!("{row} --strict"));
        let said = said(&ran);
        assert!(!ran.status.success() && said.contains("FAILED") && said.contains(why), "{said}");
    }
}

#[test]
fn allocations_are_counted_in_ranks_and_engines() {
    let rows =
        Place::new("heap").rows("memory.shm.allocations.inline memory.udp.allocations.engine");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["hydrant"]["median"])), [0.0, 0.0]);
}

#[test]
fn the_simulated_plot_has_its_data_in_the_json() {
    let place = Place::new("scaling");
    let ran = place.bench("plot.scaling --simulate 8 --output out");
    assert!(ran.status.success(), "{}", said(&ran));
    let plot = &results(&place)["plots"][0];
    // A round for each doubling, on 2, 3, 4, 6 and 8 ranks.
    assert_eq!(medians(&plot["data"]["series"][0]), [1.0, 2.0, 2.0, 3.0, 3.0]);
    let svg = read(&place, plot["file"].as_str().unwrap());
    assert!(
        ["barrier", "allreduce", "broadcast", "message delays"].iter().all(|it| svg.contains(it))
    );
}

#[test]
fn every_size_is_checked_by_each_program_and_a_missing_peer_leaves_a_gap() {
    let place = Place::new("sizes");
    place.install_library("gasnet", ".");
    let ran = place.bench("plot.latency.shm --gasnet . --output out");
    assert!(ran.status.success(), "{}", said(&ran));
    let plot = &results(&place)["plots"][0]["data"];
    let points = |label: &str| {
        let mut all = plot["series"].as_array().unwrap().iter();
        medians(all.find(|it| it["label"].as_str().unwrap().starts_with(label)).unwrap()).len()
    };
    assert_eq!(["Hydrant", "bare", "GASNet", "UCX"].map(points), [7, 7, 7, 0], "{plot}");
    assert!(plot["gaps"][0].as_str().unwrap().starts_with("UCX"), "{plot}");
}

#[test]
fn bad_arguments_are_refused_before_any_row_runs() {
    let place = Place::new("arguments");
    for (arguments, why) in [
        ("shm --output bin/hydrant", "cannot write bin/hydrant"),
        ("plot.scaling", "add --output DIR"),
        ("plot.latency.tcp --output out", "try plot.latency.shm"),
        ("plot.scaling --output out --simulate 5000", "5000 is not in 4..=4096"),
    ] {
        place.assert_refused(arguments, why);
    }
}
