//! The findings of `writ doctor`, and what to do about each.

use serde::Serialize;
use writ_engine::checkup::{Check, Part, Status};

use crate::terminal::{BAD, DIM, GOOD, PLAIN, STRONG, Text, WARY, count};

#[derive(Default, Serialize)]
pub struct Report {
    /// Whether nothing has failed.
    pub ok: bool,
    checks: Vec<Check>,
}

impl Report {
    /// Adds findings. A later one replaces an earlier one of the same thing, unless that was a fault.
    pub fn add(&mut self, checks: impl IntoIterator<Item = Check>) {
        for check in checks {
            let is_same = |its: &&mut Check| (its.part, &its.name) == (check.part, &check.name);
            match self.checks.iter_mut().find(is_same) {
                Some(known) if known.status <= Status::Pending => *known = check,
                Some(_) => {}
                None => self.checks.push(check),
            }
        }
    }

    /// Marks as failed whatever has not answered in `seconds`.
    pub fn close(&mut self, seconds: u64) {
        for check in self.checks.iter_mut().filter(|check| check.status == Status::Pending) {
            (check.status, check.detail) =
                (Status::Failed, format!("in {seconds} s, {}", check.detail));
        }
        self.checks.sort_by_key(|check| check.part);
        self.ok = self.checks.iter().all(|check| check.status != Status::Failed);
    }

    pub fn text(&self) -> Text {
        let mut text = Text::default();
        let title = |check: &Check| format!("{} {}", label(check.part), check.name);
        let width = self.checks.iter().map(|check| title(check).len()).max().unwrap_or(0);
        for check in &self.checks {
            let (style, word) = match check.status {
                Status::Ok => (GOOD, "ok"),
                Status::Warning | Status::Pending => (WARY, "warning"),
                Status::Failed => (BAD, "FAILED"),
            };
            text.add(style, format!("{word:9}")).add(STRONG, format!("{:width$}  ", title(check)));
            text.line(if check.status == Status::Ok { DIM } else { PLAIN }, &check.detail);
        }
        let mut parts = Vec::from_iter(self.failures().map(|check| check.part));
        text.line(PLAIN, "");
        match parts.len() {
            0 => text.line(GOOD, "Nothing has failed."),
            failed => text.line(BAD, format!("{} failed.", count(failed, "check"))),
        };
        parts.dedup();
        for part in parts {
            text.add(STRONG, format!("{}: ", label(part))).line(PLAIN, advice(part));
        }
        text
    }

    fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.status == Status::Failed)
    }
}

fn label(part: Part) -> &'static str {
    match part {
        Part::Routes => "routes",
        Part::Store => "store",
        Part::Queue => "queue",
        Part::Sweep => "sweep",
        Part::Vault => "vault",
        Part::Clock => "clock",
        Part::PublicUrl => "public",
        Part::SignOn => "sign-on",
    }
}

fn advice(part: Part) -> &'static str {
    match part {
        Part::Routes => {
            "Check WRIT_URL and any proxy. On AWS, read the function's log, and see whether Lambda throttles it."
        }
        Part::Store => "The gateway's log has the cause. For a copy, see `writ recover --help`.",
        Part::Queue => {
            "Until it works, its calls or events wait for the sweep. On AWS, check the queue's trigger and the function's log, and the account's Lambda concurrency, which may be as low as 10."
        }
        Part::Sweep => {
            "Without it, nothing expires on time and lost work stays lost. On AWS, check the schedule and the function's log, and the account's Lambda concurrency."
        }
        Part::Vault => {
            "Put a lost key back, and store a lost secret again with `writ secrets put`."
        }
        Part::Clock => "Have every server's clock set by NTP.",
        Part::PublicUrl => {
            "Links and sign-on use it. Set it with `writ serve --public-url`, or the stack's PublicUrl."
        }
        Part::SignOn => {
            "Check the issuer's URL with `writ issuers get`. One at a private address must be allowed as egress."
        }
    }
}
