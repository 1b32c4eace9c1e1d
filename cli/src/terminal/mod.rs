//! All that the client commands print. It is built as [`Text`], which shows hidden characters as
//! escapes, so that no agent or provider can move the cursor or reorder a line.

mod member;
mod record;
mod table;
mod text;

use std::fs::{File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use miette::{IntoDiagnostic, Result, WrapErr};
use serde::Serialize;
pub use writ_domain::plural::count;

pub use self::record::record;
pub use self::table::Table;
pub use self::text::{BAD, DIM, GOOD, PLAIN, STRONG, Text, WARY};

pub struct Terminal {
    pub json: bool,
    closed: AtomicBool,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json, closed: AtomicBool::new(false) }
    }

    /// A command's result: `data` with `--json`, and otherwise `text`.
    pub fn show(&self, data: &impl Serialize, text: impl FnOnce() -> Text) -> Result<()> {
        self.print(&if self.json { Text::json(data) } else { text() })
    }

    /// A reader that has gone, as `head` does, changes neither the work nor the exit status.
    pub fn print(&self, text: &Text) -> Result<()> {
        let write = |out: &mut dyn Write| {
            out.write_all(text.as_str().as_bytes()).and_then(|()| out.flush())
        };
        // Taking styles out looks at every byte, and JSON, which may be megabytes, has none.
        let written = match text.is_styled() {
            true => write(&mut anstream::stdout().lock()),
            false => write(&mut std::io::stdout().lock()),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.closed.store(true, Relaxed);
                Ok(())
            }
            written => written.into_diagnostic().wrap_err("cannot write to standard output"),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

/// Comes before a key is printed: a shell makes the file behind `>` readable by everyone.
pub fn keep_output_private() {
    let restrict = || {
        let out = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
        match out.metadata()?.is_file() {
            true => out.set_permissions(Permissions::from_mode(0o600)),
            false => Ok(()),
        }
    };
    // The key is still printed, or it would be lost.
    if let Err(error) = restrict() {
        note(format!("Others may be able to read the file that this key goes to: {error}"));
    }
}

/// Standard error, for what is not the result.
pub fn tell(text: &Text) {
    let _ = anstream::stderr().write_all(text.as_str().as_bytes());
}

pub fn note(message: impl AsRef<str>) {
    tell(Text::default().line(WARY, message));
}

/// The line that a person types in answer, or `None` at the end of input.
pub fn ask(question: &str) -> Result<Option<String>> {
    tell(Text::default().add(STRONG, question).add(PLAIN, " "));
    let answer = std::io::stdin().lines().next().transpose().into_diagnostic()?;
    Ok(answer.map(|line| line.trim().to_owned()))
}

/// Whether a person answers yes.
pub fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N]"))?.unwrap_or_default().to_lowercase();
    Ok(answer == "y" || answer == "yes")
}

/// Drawn only on a terminal, and cleared when dropped. Without `steps` it is a spinner.
pub fn progress(what: &'static str, steps: Option<u64>) -> ProgressBar {
    let template = match steps {
        Some(_) => "{msg} {wide_bar} {pos}/{len}",
        None => "{spinner} {msg} {elapsed}",
    };
    let style = ProgressStyle::with_template(template);
    let bar = steps
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(what)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}
