//! Lets every image find `card.x`.

fn main() {
    println!("cargo::rustc-link-search={}/link", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg-bins=-Tcard.x");
    println!("cargo::rerun-if-changed=link/card.x");
}
