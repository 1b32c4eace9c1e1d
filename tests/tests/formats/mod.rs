//! What each released format stored must open, whole, in this build.
//!
//! tests/formats/N holds what a gateway of format N stored, and what it then answered. Those files
//! never change, and their keys open nothing else. With `WRIT_RECORD_FORMAT=N` set, these tests first
//! record format N from this build.

mod emulated;
mod local;
mod story;

use std::path::{Path, PathBuf};

fn formats() -> Vec<PathBuf> {
    let all = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("formats")).unwrap();
    let all: Vec<_> = all.map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty());
    all
}

/// The folder to record into, if recording was asked for.
fn recording(store: &str) -> Option<PathBuf> {
    let number = std::env::var("WRIT_RECORD_FORMAT").ok()?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats").join(number).join(store);
    assert!(!folder.exists(), "{} is recorded already", folder.display());
    std::fs::create_dir_all(&folder).unwrap();
    Some(folder)
}

fn read(path: PathBuf) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn write(path: PathBuf, value: &serde_json::Value) {
    std::fs::write(path, format!("{value}\n")).unwrap();
}
