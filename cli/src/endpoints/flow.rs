//! What a command does with its request, and how it shows the reply.

use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use jiff::SignedDuration;
use miette::{Result, bail};
use serde::Serialize;
use serde_json::Value;
use writ_domain::change::ChangeStatus;
use writ_domain::id::{ApprovalId, ChangeId};

use super::Members;
use crate::changes;
use crate::client::{Client, Request};
use crate::terminal::{PLAIN, Table, Terminal, Text, keep_output_private, note, record};

/// How many items of a log are shown, unless a limit or a period is given.
pub const DEFAULT_LIMIT: usize = 20;

#[derive(Clone, Copy)]
pub enum Flow {
    /// One item; with no members named, all of them.
    Record(Members),
    /// A whole list, as a table.
    List(Members),
    /// The newest items of a log.
    Newest(Members),
    /// All of a log, page by page.
    Pages(Members),
    /// One word for what was done, such as "Deleted".
    Done(&'static str),
    /// An item with a member that the gateway never shows again.
    Reveal(&'static str),
    /// Data that has no better form than JSON.
    Raw,
    Integration,
    Issuer(Members),
    Log,
    Invoke,
    Preview,
    /// A call, whose outcome is the exit status.
    Outcome,
    AwaitCall,
    AwaitApproval,
    Approval,
    Change,
    AwaitChange,
}

impl Flow {
    /// The flow's own arguments, which are not fields of its request.
    pub fn arguments(self) -> Vec<Arg> {
        let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
        let input = Arg::new("INPUT").num_args(0..).help(
            "The call's input, as NAME=VALUE pairs, a JSON object, or a JSON or YAML file. Give - to read standard input",
        );
        let timeout = Arg::new("timeout").long("timeout").value_name("DURATION").value_parser(span);
        let timeout = timeout.help("Stop waiting after this long, such as 90s or 10m");
        let limit = Arg::new("limit").long("limit").short('n').value_name("N");
        let limit = limit.value_parser(value_parser!(usize));
        match self {
            Self::Invoke => {
                let wait = switch("wait")
                    .help("If the call needs approval or is still running, wait for its outcome");
                vec![input, wait, timeout.requires("wait")]
            }
            Self::Preview => vec![input],
            Self::Integration | Self::Issuer(_) => {
                vec![
                    switch("client-secret")
                        .help("Read the client secret from a prompt or standard input"),
                ]
            }
            Self::AwaitCall | Self::AwaitApproval | Self::AwaitChange => vec![timeout],
            Self::Newest(_) => {
                vec![limit.help(format!("How many to show [default: {DEFAULT_LIMIT}]"))]
            }
            Self::Log => {
                let follow = switch("follow").short('f').conflicts_with("until");
                let limit = limit.help(format!(
                    "How many to show [default: {DEFAULT_LIMIT}, or all with --since or --until]"
                ));
                vec![
                    limit,
                    follow.help("Keep running, and show each call as it arrives or changes"),
                ]
            }
            _ => Vec::new(),
        }
    }
}

/// An argument that is not a length of time.
#[derive(Debug, thiserror::Error)]
#[error("expected a duration such as 90s, 10m or 2h")]
struct InvalidSpan;

fn span(text: &str) -> Result<Duration, InvalidSpan> {
    let span = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    span.ok().and_then(|span| span.try_into().ok()).ok_or(InvalidSpan)
}

/// A write that waits for approval, for a script.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting<'a> {
    id: ChangeId,
    status: ChangeStatus,
    approval_id: ApprovalId,
    result: &'a Value,
}

/// One run of a command: its gateway, its arguments and its output.
pub struct Run<'a> {
    pub client: &'a Client,
    pub given: &'a ArgMatches,
    pub terminal: &'a Terminal,
}

impl Run<'_> {
    pub async fn follow(&self, flow: Flow, request: Request) -> Result<ExitCode> {
        let client = self.client;
        match flow {
            Flow::Record(members) => self.show_record(&client.send(request).await?, members),
            Flow::List(members) => self.show_list(&client.list(request).await?, members),
            Flow::Newest(members) => self.show_newest(request, members).await,
            Flow::Pages(members) => self.show_pages(request, usize::MAX, members).await,
            Flow::Done(word) => self.done(request, word).await,
            Flow::Reveal(member) => self.reveal(&client.send(request).await?, member),
            Flow::Raw => self.raw(request).await,
            Flow::Issuer(shown) => self.put_issuer(request, shown).await,
            Flow::Integration => self.put_integration(request).await,
            Flow::Approval => self.show_approval(request).await,
            Flow::Change => self.show_change(request).await,
            Flow::AwaitChange => return self.await_change(request).await,
            Flow::Log => self.log(request).await,
            Flow::Preview => self.preview(request).await,
            Flow::Invoke => return self.invoke(request).await,
            Flow::Outcome => return self.conclude(&client.send(request).await?),
            Flow::AwaitCall => return self.await_call(request).await,
            Flow::AwaitApproval => return self.await_approval(request).await,
        }
        .map(|()| ExitCode::SUCCESS)
    }

    pub fn show_record(&self, item: &Value, members: Members) -> Result<()> {
        self.show_answer(item, || record(item, members))
    }

    /// Shows a request's answer. That of a write which waits only says what approving it would leave.
    fn show_answer(&self, data: &Value, text: impl FnOnce() -> Text) -> Result<()> {
        let Some(change) = self.client.deferred() else { return self.terminal.show(data, text) };
        let approval_id = ApprovalId(change.0);
        let waiting = Waiting {
            id: change,
            status: ChangeStatus::PendingApproval,
            approval_id,
            result: data,
        };
        self.terminal.show(&waiting, || {
            let mut all = changes::waiting(change, approval_id);
            if data.get("deleted").is_none() {
                all.line(PLAIN, "Once it is approved:").append(text());
            }
            all
        })
    }

    pub fn show_list(&self, items: &[Value], members: Members) -> Result<()> {
        if items.is_empty() && !self.terminal.json {
            note("There are none.");
        }
        self.terminal.show(&items, || Table::new(members).rows(items))
    }

    async fn done(&self, request: Request, word: &str) -> Result<()> {
        let subject = request.path.last().cloned().unwrap_or_default();
        let said = || Text::lines(&format!("{word} {subject}"));
        self.show_answer(&self.client.send(request).await?, said)
    }

    fn reveal(&self, item: &Value, member: &str) -> Result<()> {
        keep_output_private();
        self.show_record(item, &[])?;
        if item[member].is_null() {
            bail!(
                "the reply that held its {member} was lost, and that is shown only once; remove it and make another"
            );
        }
        if !self.terminal.json {
            note("Keep the key now: it is not shown again.");
        }
        Ok(())
    }

    async fn raw(&self, request: Request) -> Result<()> {
        let reply = self.client.exchange(request).await?;
        self.terminal.print(&Text::json(&reply.data))?;
        if let Some(errors) = reply.errors.filter(|all| *all != Value::Array(Vec::new())) {
            bail!("some parts failed: {errors}");
        }
        Ok(())
    }
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
