//! `writ example`.

use clap::ValueEnum;
use miette::{IntoDiagnostic, Result};
use writ_domain::document::{self, Ambiguous};

use crate::terminal::{Terminal, Text};

#[derive(Clone, Copy, ValueEnum)]
pub enum Example {
    Stripe,
    Github,
    Slack,
    Zendesk,
}

impl Example {
    pub fn print(self, terminal: &Terminal) -> Result<()> {
        let file = document::read(self.text().as_bytes(), Ambiguous::Refuse).into_diagnostic()?;
        terminal.show(&file, || Text::lines(self.text()))
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Stripe => include_str!("../../examples/stripe.yaml"),
            Self::Github => include_str!("../../examples/github.yaml"),
            Self::Slack => include_str!("../../examples/slack.yaml"),
            Self::Zendesk => include_str!("../../examples/zendesk.yaml"),
        }
    }
}
