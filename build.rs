fn main() {
    // These folders are embedded, and cargo would not notice a new file in them.
    println!("cargo:rerun-if-changed=migrations");
    println!("cargo:rerun-if-changed=console/app");
}
