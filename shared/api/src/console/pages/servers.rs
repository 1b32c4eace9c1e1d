//! The MCP servers, and where their tools have moved away from the actions.

use std::time::Duration;

use futures_util::future::join_all;
use writ_domain::action::Server;
use writ_domain::import::{ToolReport, ToolState};
use writ_engine::listings::LIST_TIMEOUT;

use super::prelude::*;

/// The list of servers waits no longer than this for any one of them.
const GLANCE_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn list(context: Arc<PageContext>) -> Result<Page> {
    let reader = context.caller.permit()?;
    let all = context.caller.revision.all::<Server>().await?;
    let search = Search::of(&context);
    let mut named: Vec<_> = all.iter().filter(|its| search.finds([its.name.as_str()])).collect();
    named.sort_by_cached_key(|its| its.name.to_lowercase());
    let slice = Slice::of(&context, named.len())?;
    let shown = slice.rows(&named);
    let listings = &context.services.listings;
    let reads: Vec<_> =
        shown.iter().map(|its| listings.compare(&reader, &its.name, GLANCE_TIMEOUT)).collect();
    let found = join_all(reads).await;

    let body = html! {
        (heading("Servers", "The MCP servers behind Writ, and whether their tools have changed since they were imported.", search_form(&context, "Name", "Search servers")))
        section.card {
            @if named.is_empty() && !search.is_empty() { (no_match("server", &context.path)) } @else if shown.is_empty() {
                (no_rows(&context.query, None, empty(Icon::Plug, "No servers yet", html! {
                    "Declare one with " code { "writ servers put" } ", and bring in its tools with "
                    code { "writ import --mcp" } "."
                })))
            } @else {
                ul.rows {
                    @for (server, tools) in shown.iter().zip(&found) {
                        li {
                            a href={ "/console/servers/" (server.name) } {
                                strong { (server.name) }
                                (summary(tools.as_deref().ok()))
                                span.quiet.whole { (brief(&server.url, 160)) }
                            }
                        }
                    }
                }
            }
        }
        (slice.pager(&context))
    };
    Ok(Page::new("Servers", body))
}

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let reader = context.caller.permit()?;
    let server = context.caller.revision.server(&context.id).await?;
    let found = context.services.listings.compare(&reader, &server.name, LIST_TIMEOUT).await;
    let content = match &found {
        Ok(tools) => tools_of(&context, &server, tools, Slice::of(&context, tools.len())?),
        Err(error @ Error::ServerUnread { .. }) => notice(Tone::Bad, line(&error.to_string())),
        Err(error) => return Err(error.clone()),
    };
    let body = html! {
        a.back href="/console/servers" { (Icon::Back) "Servers" }
        (heading(&server.name, line(&server.url), summary(found.as_deref().ok())))
        (content)
    };
    Ok(Page::new(&server.name, body))
}

fn label(state: ToolState) -> (Tone, &'static str) {
    match state {
        ToolState::Removed => (Tone::Bad, "Removed"),
        ToolState::Changed => (Tone::Warn, "Changed"),
        ToolState::Added => (Tone::Waiting, "Added"),
        ToolState::Imported => (Tone::Good, "Imported"),
        ToolState::NotImported => (Tone::Plain, "Not imported"),
    }
}

/// How many tools have drifted in each way. The reports are in the order of their states.
fn summary(tools: Option<&[ToolReport]>) -> Markup {
    let groups = tools.into_iter().flat_map(|all| all.chunk_by(|a, b| a.state == b.state));
    let drifted: Vec<_> = groups.filter(|group| group[0].state.is_drift()).collect();
    html! {
        span.badges {
            @if tools.is_none() { (badge(Tone::Bad, "Not read")) }
            @else if drifted.is_empty() { (badge(Tone::Good, "As reviewed")) }
            @for group in drifted {
                @let (tone, word) = label(group[0].state);
                (badge(tone, &format!("{} {}", group.len(), word.to_lowercase())))
            }
        }
    }
}

fn tools_of(context: &PageContext, server: &Server, tools: &[ToolReport], slice: Slice) -> Markup {
    let shown = slice.rows(tools);
    html! {
        @if tools.iter().any(|tool| tool.state.is_drift()) {
            (notice(Tone::Warn, html! {
                "Agents still see only what was reviewed. "
                code { "writ import --mcp " (server.name) } " imports changed tools with " code { "--update" }
                " and added ones with " code { "--only" } "."
            }))
        }
        @for tool in shown {
            @if let Some(changes) = tool.diff.as_deref().filter(|changes| !changes.is_empty()) {
                (card("What changed", brief(&tool.name, 80), diff(changes)))
            }
        }
        (card("Tools", count(tools.len(), "tool"), html! {
            @if shown.is_empty() { (empty(Icon::Plug, "No tools", "The server lists no more.")) }
            @else { ul.rows { @for tool in shown { li { (row(tool)) } } } }
        }))
        (slice.pager(context))
    }
}

fn row(tool: &ToolReport) -> Markup {
    let (tone, word) = label(tool.state);
    let about = match tool.state {
        ToolState::Removed => format!("Calls of {} will fail.", tool.actions.join(", ")),
        _ if tool.diff.as_deref() == Some("") => {
            "Nothing that agents see has changed; its results may have.".into()
        }
        _ => tool.listed["description"].as_str().unwrap_or("No description.").to_owned(),
    };
    let content = html! {
        strong { (brief(&tool.name, 128)) }
        span.badges { (badge(tone, word)) }
        span.quiet.whole { (brief(&about, 160)) }
    };
    match tool.actions.first() {
        Some(action) => html! { a href={ "/console/actions/" (action) } { (content) } },
        None => html! { .row { (content) } },
    }
}
