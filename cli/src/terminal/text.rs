//! Styled text that is safe to print.

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use writ_domain::visible::visible;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Output whose only control characters are its own styles and line ends.
#[derive(Default)]
pub struct Text(String);

impl Text {
    /// Keeps the lines of a text that Writ laid out itself.
    pub fn lines(text: &str) -> Self {
        let mut all = Self::default();
        for line in text.lines() {
            all.line(PLAIN, line);
        }
        all
    }

    pub fn json(data: &impl Serialize) -> Self {
        Self::lines(&pretty(data))
    }

    pub fn add(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let text = visible(text.as_ref());
        if style.is_plain() {
            self.0 += &text;
        } else {
            self.0 += &format!("{style}{text}{style:#}");
        }
        self
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        self.add(style, text).0.push('\n');
        self
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.0 += &other.0;
        self
    }

    /// Whether any of it has a style.
    pub(super) fn is_styled(&self) -> bool {
        self.0.contains('\x1b')
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn pretty(data: &impl Serialize) -> String {
    serde_json::to_string_pretty(data).unwrap_or_default()
}
