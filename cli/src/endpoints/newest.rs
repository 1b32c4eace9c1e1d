//! Logs, which are too long to show whole: their newest items, or all those of a period.

use miette::Result;
use serde_json::Value;

use super::Members;
use super::flow::{DEFAULT_LIMIT, Run};
use crate::client::{PAGE, Request};
use crate::terminal::{PLAIN, Table, Text, note};

impl Run<'_> {
    /// How many items are wanted: as many as the limit says, or else all of a period.
    pub fn wanted(&self, request: &Request) -> usize {
        let is_period = request.query.iter().any(|(name, _)| ["since", "until"].contains(name));
        let default = if is_period { usize::MAX } else { DEFAULT_LIMIT };
        self.given.get_one("limit").copied().unwrap_or(default)
    }

    pub async fn show_newest(&self, request: Request, members: Members) -> Result<()> {
        let most = self.wanted(&request);
        self.show_pages(request, most, members).await
    }

    /// Prints each page as it comes, so that a long period is never held in memory.
    pub async fn show_pages(&self, request: Request, most: usize, members: Members) -> Result<()> {
        let (terminal, mut table, mut has_begun) = (self.terminal, Table::new(members), false);
        self.each_page(request, most, |page| {
            let text = if terminal.json { elements(&page, has_begun) } else { table.rows(&page) };
            has_begun = true;
            terminal.print(&text)
        })
        .await?;
        match (has_begun, terminal.json) {
            (false, _) => self.show_list(&[], members),
            (true, true) => terminal.print(&Text::lines("\n]")),
            (true, false) => Ok(()),
        }
    }

    /// Gives `take` each page that has items, and says so if the limit leaves some out.
    pub async fn each_page(
        &self,
        request: Request,
        most: usize,
        mut take: impl FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        // A cursor does not prove that there is more; one item past the limit does.
        let mut next = Some(request.with("limit", most.saturating_add(1).min(PAGE)));
        let mut room = most;
        while let Some(request) = next.filter(|_| !self.terminal.is_closed()) {
            let mut page;
            (page, next) = self.client.page(request).await?;
            let is_cut = page.len() > room;
            page.truncate(room);
            room -= page.len();
            if !page.is_empty() {
                take(page)?;
            }
            if is_cut {
                note(format!("Only the newest {most} are shown; --limit shows more."));
                break;
            }
        }
        Ok(())
    }
}

/// The items as further elements of a JSON array. The last line stays open for a comma.
fn elements(items: &[Value], has_begun: bool) -> Text {
    let mut text = Text::default();
    for (index, item) in items.iter().enumerate() {
        text.add(PLAIN, if has_begun || index > 0 { "," } else { "[" });
        for line in format!("{item:#}").lines() {
            text.line(PLAIN, "").add(PLAIN, "  ").add(PLAIN, line);
        }
    }
    text
}
