//! The C benchmark, as a user runs it. It needs `hydrant`, which `hydrant-cli` builds beside it.

mod place;

use std::fs;

use place::{Place, said};

#[test]
fn our_library_gives_checked_answers_as_the_subject_and_as_the_peer() {
    let place = Place::new("answers");
    place.install_library("gasnet", ".");
    let rows = place.rows("gasnet job.shm.barrier-8 job.udp.barrier-8 --gasnet .");
    assert_eq!(rows.len(), 3 * 5 + 1 + 4 + 2);
    for row in rows {
        let name = row["name"].as_str().unwrap();
        let has_peer = !name.ends_with(".loss");
        assert!(row["hydrant"].is_object() && row["gasnet"].is_object() == has_peer, "{row}");
        assert!(row["gasnet_estimate"].is_null(), "{row}");
        assert_eq!(row["rust_api"].is_object(), name.starts_with("gasnet."), "{row}");
    }
}

#[test]
fn without_a_peer_the_estimate_stays() {
    let place = Place::new("estimate");
    place.install_library("gasnet", "bin/gasnet");
    let row = &place.rows("gasnet.shm.barrier")[0];
    assert!(row["hydrant"].is_object() && row["gasnet_estimate"].is_object(), "{row}");
    assert!(row["gasnet"].is_null(), "{row}");
}

#[test]
fn a_library_that_loses_data_fails_its_rows() {
    let place = Place::new("lossy");
    place.install_library("gasnet", "lossy");
    let header = fs::read_to_string(place.0.join("lossy/include/gasnet_coll.h")).unwrap();
    let dropped =
        |call| format!("#undef {call}\n#define {call}(...) ((void)dropped(0, __VA_ARGS__))\n");
    let faults = ["gex_RMA_PutNBIVal", "gex_RMA_PutNBI"].map(dropped).concat();
    let stub = "static int dropped(int result, ...) { return result; }";
    place.write("lossy/include/gasnet_coll.h", &format!("{header}\n{stub}\n{faults}"));
    let ran = place.bench("gasnet.shm.put-rate gasnet.shm.bandwidth --prefix lossy");
    let said = said(&ran);
    assert!(!ran.status.success(), "{said}");
    for puts in ["small puts", "a large put"] {
        assert!(said.contains(&format!("wrong data from {puts}")), "{said}");
    }
}

#[test]
fn without_our_library_its_rows_say_how_to_get_it() {
    let row = &Place::new("absent").rows("gasnet.shm.barrier")[0];
    assert_eq!(row["verdict"], "unmeasured");
    assert!(row["notes"][0].as_str().unwrap().contains("`make bench`"), "{row}");
}

#[test]
fn a_bad_prefix_is_refused_before_any_row_runs() {
    let place = Place::new("bad");
    let package = |variables| format!("{variables}\nName: it\nDescription: it\nVersion: 1\n");
    for prefix in ["headers", "blank", "broken"] {
        place.write(&format!("{prefix}/include/gasnetex.h"), "#error not GASNet\n");
    }
    place.write("blank/lib/pkgconfig/gasnet-smp-seq.pc", &package(""));
    let variables = "GASNET_CC=cc\nGASNET_LD=cc\nGASNET_LIBS=-lm\n\
        GASNET_CPPFLAGS=-I${pcfiledir}/../../include";
    place.write("broken/lib/pkgconfig/gasnet-smp-seq.pc", &package(variables));
    for (arguments, why) in [
        ("shm --gasnet absent", "--gasnet absent: No such file"),
        ("shm --gasnet bin", "no include/gasnetex.h"),
        ("shm --gasnet headers", "no lib/pkgconfig/gasnet-smp-seq.pc"),
        ("dpdk --gasnet headers", "no lib/pkgconfig/gasnet-udp-seq.pc"),
        ("shm --gasnet blank", "does not set GASNET_CC"),
        ("shm --gasnet broken", "#error not GASNet"),
        ("gasnet --prefix absent", "--prefix absent: No such file"),
        ("gasnet --prefix headers", "it is not Hydrant's"),
    ] {
        place.assert_refused(arguments, why);
    }
}
