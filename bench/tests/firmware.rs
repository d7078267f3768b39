//! The count of a card's instructions, whose ranks check their own data, and the image's size.

use std::process::Command;

#[test]
fn every_operation_is_counted_at_both_ends() {
    let ran = Command::new(env!("CARGO_BIN_EXE_hydrant-bench")).arg("firmware").output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let table = String::from_utf8(ran.stdout).unwrap();
    let counts = |name: &str| {
        let line = table.lines().find(|it| it.starts_with(name)).unwrap();
        Vec::from_iter(line.split_whitespace().rev().take(2).map(|it| it.parse::<u32>().unwrap()))
    };
    let (alone, together) = (counts("put, 8 bytes"), counts("the same, 64"));
    assert!(together.iter().zip(alone).all(|(&it, alone)| (1..alone).contains(&it)), "{table}");
}

#[test]
fn the_image_is_measured_as_smaller_than_its_ram() {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_hydrant-bench"));
    let ran =
        bench.args(["firmware.image", "firmware.ram", "--strict", "--json"]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let results: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap();
    let [image, ram] = [0, 1].map(|at| results["rows"][at]["hydrant"]["median"].as_f64().unwrap());
    // The stack alone is 64 KiB.
    assert!(image > 0.0 && ram > image + 65_536.0, "{results}");
}
