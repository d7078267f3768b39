//! As any image needs.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Tcard.x");
    println!("cargo::rerun-if-changed=build.rs");
}
