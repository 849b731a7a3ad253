//! Rebuilds the binary when the embedded example changes.

fn main() {
    println!("cargo::rerun-if-changed=example");
    println!("cargo::rerun-if-changed=communication");
}
