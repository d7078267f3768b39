//! The GASPI row and the rows about deaths, as a user runs them. The benchmark limits each of its waits.

mod place;

use std::fs;

use place::{Place, said};

#[test]
fn our_library_gives_checked_answers_as_the_subject_and_as_the_peer() {
    let place = Place::new("gaspi-answers");
    place.install_library("gaspi", "own");
    let row = &place.rows("gaspi --prefix own --gpi2 own")[0];
    assert!(["hydrant", "rust_api", "gpi2"].iter().all(|&it| row[it].is_object()), "{row}");
    assert_eq!(row["target"]["on"], "GPI-2");
}

#[test]
fn without_a_peer_the_recorded_figure_stays() {
    let place = Place::new("gaspi-recorded");
    place.install_library("gaspi", "bin/gaspi");
    let row = &place.rows("gaspi")[0];
    assert!(row["hydrant"].is_object() && row["gpi2"].is_null(), "{row}");
    assert_eq!(row["target"]["on"], "figure");
}

#[test]
fn a_library_that_loses_data_fails_its_row() {
    let place = Place::new("gaspi-lossy");
    place.install_library("gaspi", "lossy");
    let header = fs::read_to_string(place.0.join("lossy/include/GASPI.h")).unwrap();
    let fault = "#define gaspi_write_notify(a, b, c, d, e, f, ...) \
        gaspi_write_notify(a, b, c, d, e, 0, __VA_ARGS__)";
    place.write("lossy/include/GASPI.h", &format!("{header}\n{fault}\n"));
    let ran = place.bench("gaspi --prefix lossy");
    assert!(!ran.status.success() && said(&ran).contains("wrong data"), "{}", said(&ran));
}

#[test]
fn a_missing_library_is_named() {
    let place = Place::new("gaspi-absent");
    let row = &place.rows("gaspi")[0];
    assert_eq!(row["verdict"], "unmeasured");
    assert!(row["notes"][0].as_str().unwrap().contains("`make bench`"), "{row}");
    for (arguments, why) in [
        ("gaspi --gpi2 absent", "--gpi2 absent: No such file"),
        ("gaspi --gpi2 bin", "no lib/pkgconfig/GPI2.pc"),
        ("gaspi --prefix bin", "it lacks Hydrant's GASPI"),
    ] {
        place.assert_refused(arguments, why);
    }
}

#[test]
fn a_death_is_timed_on_every_link() {
    let rows = Place::new("death").rows("job.shm.death job.udp.death job.dpdk.death");
    assert_eq!(rows.len(), 3);
    for row in rows {
        assert!(row["hydrant"]["median"].as_f64().is_some_and(|it| it > 0.0), "{row}");
    }
}
