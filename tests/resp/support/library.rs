//! Libraries that tests preload into Levee, to stand between it and the system.

use std::path::{Path, PathBuf};

use super::Program;

/// Compiles one of the project's files to a shared library in `directory`, and returns its path.
pub fn build_library(source: &str, directory: &Path) -> PathBuf {
    let library = directory.join("library.so");
    let output = library.to_str().unwrap();
    let arguments = ["--edition=2024", "--crate-type=cdylib", "-Dwarnings", source, "-o", output];
    Program::new("rustc", Path::new(env!("CARGO_MANIFEST_DIR")), &arguments).run().succeeded();
    library
}
