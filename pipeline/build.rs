//! Rebuilds the binary when a file that it embeds is added or changed.

fn main() {
    for folder in ["example", "communication", "../slurm", "../configs"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
