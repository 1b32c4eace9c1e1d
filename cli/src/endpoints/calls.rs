//! Making a call, and waiting for what becomes of it.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use jiff::SignedDuration;
use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde::Deserialize;
use serde_json::{Map, Value};
use writ_domain::approval::ApprovalStatus;
use writ_domain::invocation::Status;
use writ_domain::schema::input_from_text;

use super::Flow;
use super::table::{ALLOWANCES, APPROVAL, CALL, PREVIEW};
use crate::client::{Client, Request};
use crate::failure::Failure;
use crate::input;
use crate::terminal::{PLAIN, Table, Terminal, note, progress, record};

/// The most that the API gives in one page, and waits in one request.
pub const PAGE: usize = 100;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// The arguments that steer a flow, and are no field of its request.
pub fn arguments(flow: Flow) -> Vec<Arg> {
    let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
    let input = Arg::new("INPUT").num_args(0..).help(
        "NAME=VALUE pairs, typed by the action's schema; or JSON; or a file; or - to read it",
    );
    let timeout = Arg::new("timeout").long("timeout").value_name("SPAN").value_parser(span);
    let timeout = timeout.help("Stop waiting after this long, such as 90s or 10m");
    let limit = Arg::new("limit").long("limit").short('n').value_name("N").default_value("20");
    let limit = limit.value_parser(value_parser!(usize)).help("How many to show");
    match flow {
        Flow::Invoke => {
            let wait = switch("wait").help("If the call is parked, wait for its outcome");
            vec![input, wait, timeout.requires("wait")]
        }
        Flow::Preview => vec![input],
        Flow::Integration => {
            vec![
                switch("client-secret")
                    .help("Read the client secret from a prompt or standard input"),
            ]
        }
        Flow::AwaitCall | Flow::AwaitApproval => vec![timeout],
        Flow::Newest(_) => vec![limit],
        Flow::Log => {
            let follow = switch("follow").short('f').conflicts_with("until");
            vec![limit, follow.help("Go on showing calls as they come and change")]
        }
        _ => Vec::new(),
    }
}

fn span(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    span.ok().and_then(|span| span.try_into().ok()).ok_or("expected a span such as 90s, 10m or 2h")
}

pub async fn newest(client: &Client, request: Request, given: &ArgMatches) -> Result<Vec<Value>> {
    let most = given.get_one("limit").copied().unwrap_or(PAGE);
    client.list(request.with("limit", most.clamp(1, PAGE)), most).await
}

/// Adds `INPUT` to a request for `actions/{ACTION}/...`.
async fn with_input(client: &Client, mut request: Request, given: &ArgMatches) -> Result<Request> {
    let words: Vec<_> = given.get_many::<String>("INPUT").into_iter().flatten().collect();
    let pair = |word: &&String| {
        let (name, value) = word.split_once('=').filter(|_| !word.starts_with(['{', '[', '@']))?;
        Some((name.to_owned(), value.to_owned()))
    };
    let input = match (&words[..], words.iter().map(pair).collect::<Option<Vec<_>>>()) {
        ([], _) => return Ok(request),
        (_, Some(pairs)) => {
            let action = client.send(Request::get(&["actions", &request.path[1]])).await?;
            input_from_text(action.get("inputSchema"), pairs).into()
        }
        ([whole], None) => input::value(whole).wrap_err("the input")?,
        (_, None) => bail!("give the input as NAME=VALUE pairs, or as one JSON object or file"),
    };
    request.body.get_or_insert_with(|| Map::new().into())["input"] = input;
    Ok(request)
}

pub async fn preview(
    client: &Client,
    request: Request,
    given: &ArgMatches,
    terminal: &Terminal,
) -> Result<()> {
    let preview = client.send(with_input(client, request, given).await?).await?;
    terminal.show(&preview, || {
        let mut text = record(&preview, PREVIEW);
        if let Some(limits @ [_, ..]) = preview["allowances"].as_array().map(Vec::as_slice) {
            text.line(PLAIN, "").append(Table::new(ALLOWANCES).rows(limits));
        }
        text
    })
}

pub async fn invoke(
    client: &Client,
    request: Request,
    given: &ArgMatches,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let mut request = with_input(client, request, given).await?;
    let key = request.idempotency_key();
    let call = client.send(request).await.map_err(|report| {
        let refusal = report.downcast_ref::<Failure>().filter(|failure| {
            failure.request_id.is_some() && failure.code != "SERVICE_UNAVAILABLE"
        });
        match refusal {
            Some(_) => report,
            None => report.wrap_err(format!(
                "the call may have been made, so repeat it only with --idempotency-key {key}"
            )),
        }
    })?;
    let id = call["id"].as_str().unwrap_or_default();
    if given.get_flag("wait") && is_open(&call) {
        if let Some(approval) = call["approvalId"].as_str() {
            note(format!("The call {id} waits for: writ approvals approve {approval}"));
        }
        let request = Request::get(&["actions", "invocations", id]);
        return await_call(client, request, given, terminal).await;
    }
    let code = conclude(terminal, &call);
    if is_open(&call) && !terminal.json {
        note(format!("It has no outcome yet. To wait for one: writ calls wait {id}"));
    }
    code
}

fn status(call: &Value) -> Option<Status> {
    Status::deserialize(&call["status"]).ok()
}

pub fn is_open(call: &Value) -> bool {
    matches!(status(call), Some(Status::PendingApproval | Status::Running))
}

/// Shows a call, and fails if it has an outcome other than success.
pub fn conclude(terminal: &Terminal, call: &Value) -> Result<ExitCode> {
    terminal.show(call, || {
        // The reply is shown parsed where it can be, and otherwise as it came.
        let reply = if call["output"].is_null() { "body" } else { "output" };
        record(call, &[CALL, &[reply]].concat())
    })?;
    Ok(exit_code(is_open(call) || status(call) == Some(Status::Succeeded)))
}

pub async fn await_call(
    client: &Client,
    request: Request,
    given: &ArgMatches,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let call = wait(client, request, given, is_open).await?;
    let code = conclude(terminal, &call)?;
    if is_open(&call) {
        bail!("stopped waiting; the call is still open and may yet be sent");
    }
    Ok(code)
}

pub async fn await_approval(
    client: &Client,
    request: Request,
    given: &ArgMatches,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let status = |approval: &Value| ApprovalStatus::deserialize(&approval["status"]);
    let is_pending = |approval: &Value| status(approval).ok() == Some(ApprovalStatus::Pending);
    let approval = wait(client, request, given, is_pending).await?;
    terminal.show(&approval, || record(&approval, APPROVAL))?;
    if is_pending(&approval) {
        bail!("stopped waiting; the approval is still pending");
    }
    Ok(exit_code(status(&approval).into_diagnostic()? == ApprovalStatus::Approved))
}

async fn wait(
    client: &Client,
    request: Request,
    given: &ArgMatches,
    is_open: impl Fn(&Value) -> bool,
) -> Result<Value> {
    let (start, _spinner) = (Instant::now(), progress("Waiting", None));
    let timeout = given.get_one("timeout").copied().unwrap_or(Duration::MAX);
    loop {
        let turn = timeout.saturating_sub(start.elapsed()).min(LONGEST_WAIT);
        let seconds = turn.as_millis().div_ceil(1000);
        let item = client.send(request.clone().with("waitSeconds", seconds)).await?;
        if !is_open(&item) || start.elapsed() >= timeout {
            return Ok(item);
        }
        // A gateway that is shutting down answers at once.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
