//! Fingerprints the source code, so that a cached result is never reused after the code that computed it changes.

use std::path::{Path, PathBuf};
use std::{fs, io};

const SOURCE_ROOTS: [&str; 2] = ["src", "Cargo.lock"];

/// Source that cannot change a cached statistic. This is an exclusion list, so new or moved source is fingerprinted.
const EXCLUDED_FROM_STATISTICS: [&str; 5] = ["src/cli", "src/detect", "src/engine", "src/report", "src/spec"];

fn main() -> io::Result<()> {
    for path in SOURCE_ROOTS.iter().chain(&EXCLUDED_FROM_STATISTICS) {
        assert!(Path::new(path).exists(), "build.rs lists `{path}`, which does not exist");
    }
    let mut files = Vec::new();
    for root in SOURCE_ROOTS {
        collect_files(root.into(), &mut files)?;
        println!("cargo::rerun-if-changed={root}");
    }
    files.sort();
    println!("cargo::rustc-env=DIFSTUDY_RENDERING={}", compute_fingerprint(&files)?);
    files.retain(|file| !EXCLUDED_FROM_STATISTICS.iter().any(|directory| file.starts_with(directory)));
    println!("cargo::rustc-env=DIFSTUDY_STATISTICS={}", compute_fingerprint(&files)?);
    Ok(())
}

fn compute_fingerprint(files: &[PathBuf]) -> io::Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    for file in files {
        // Line endings and path separators depend on the platform of the checkout, so both are normalised.
        let mut contents = fs::read(file)?;
        contents.retain(|&byte| byte != b'\r');
        hasher.update(blake3::hash(file.to_string_lossy().replace('\\', "/").as_bytes()).as_bytes());
        hasher.update(blake3::hash(&contents).as_bytes());
    }
    Ok(hasher.finalize())
}

/// Appends the files under `path` to `files`, skipping hidden files such as editor backups.
fn collect_files(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
        return Ok(());
    }
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            collect_files(entry?.path(), files)?;
        }
    } else {
        files.push(path);
    }
    Ok(())
}
