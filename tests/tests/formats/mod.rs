//! What each format stored must open, whole, in this build.
//!
//! tests/formats/N holds what a gateway of format N stored in each kind of store, and what it then
//! answered. Those files never change, and their keys open nothing else. With `WRIT_RECORD_FORMAT=N`
//! set, these tests record what format N lacks from this build, and open only that format.

mod company;
mod emulated;
mod faulty_store;
mod local;
mod shop;
mod stage;
mod story;
mod world;

use std::path::{Path, PathBuf};

fn all_formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("formats")
}

fn format_to_record() -> Option<PathBuf> {
    std::env::var_os("WRIT_RECORD_FORMAT").map(|number| all_formats().join(number))
}

/// The folders that hold what was recorded in a kind of store, one for each format that has it.
fn recordings(store: &str) -> Vec<PathBuf> {
    let formats = match format_to_record() {
        Some(format) => vec![format],
        None => all_formats().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect(),
    };
    let all =
        Vec::from_iter(formats.iter().map(|format| format.join(store)).filter(|it| it.exists()));
    assert!(!all.is_empty(), "no format has been recorded in {store}");
    all
}

/// The folder to record a kind of store into, if that was asked for and has not been done.
fn to_record(store: &str) -> Option<PathBuf> {
    Some(format_to_record()?.join(store)).filter(|folder| !folder.exists())
}

fn read(path: PathBuf) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn write(path: PathBuf, value: &serde_json::Value) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, format!("{value}\n")).unwrap();
}
