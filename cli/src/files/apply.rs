//! `writ plan`, `writ apply` and `writ revert`. The gateway plans, and these show and confirm.

use std::io::IsTerminal;
use std::process::ExitCode;

use miette::{Result, bail, ensure};
use writ_domain::change::{ChangeStatus, Kind};
use writ_domain::limit::WindowLength;

use super::load::{Files, Selection};
use super::report::Report;
use super::servers;
use super::submit::Body;
use crate::changes::{self, Change};
use crate::client::Client;
use crate::failure::Failure;
use crate::terminal::{Terminal, confirm, note, progress};

/// The exit status of `plan --exit-code`, since 1 is a failure and 2 a wrong command line.
const HAS_CHANGES: u8 = 3;

#[derive(clap::Args)]
struct Target {
    #[command(flatten)]
    selection: Selection,
    /// Also remove from the gateway whatever the files do not declare
    #[arg(long)]
    prune: bool,
}

#[derive(clap::Args)]
struct Trial {
    /// Show which recent calls the change would have decided differently, going back this far,
    /// such as 7d. Nothing is sent
    #[arg(long, value_name = "DURATION")]
    replay: Option<WindowLength>,
}

#[derive(clap::Args)]
struct Submission {
    /// Do not ask for confirmation. It is only ever asked for at a terminal
    #[arg(long, short)]
    yes: bool,
    /// The reason for the change, for approvers and the history
    #[arg(long)]
    note: Option<String>,
    /// If the change needs approval, wait for the decision, and fail unless it is applied
    #[arg(long)]
    wait: bool,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  writ plan --replay 7d\n  writ plan --vars production.yaml --prune --exit-code"
)]
pub struct PlanOptions {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    trial: Trial,
    /// Exit with status 3 if the gateway differs from the files. That includes tools that an MCP
    /// server has changed, and policies or limits on the files' actions that the files lack
    #[arg(long)]
    exit_code: bool,
}

#[derive(clap::Args)]
#[command(
    after_help = "It shows what will change, then applies all of it or none of it. In a protected \
environment, the change may have to wait for approval.\n\n\
Examples:\n  writ apply\n  writ apply stripe.yaml --var currency=eur --yes"
)]
pub struct ApplyOptions {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    trial: Trial,
    #[command(flatten)]
    submission: Submission,
}

#[derive(clap::Args)]
#[command(
    after_help = "It makes a new change, so the history is kept. Keys and secrets stay as they are.\n\n\
Examples:\n  writ revert 41 --dry-run --replay 1d\n  writ revert 41"
)]
pub struct RevertOptions {
    /// The revision to go back to. `writ changes list` shows each change's base revision
    revision: u64,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    trial: Trial,
    #[command(flatten)]
    submission: Submission,
}

/// A change on its way to a gateway.
struct Run<'a> {
    client: Client,
    /// Empty for a revert.
    files: Files,
    body: Body,
    terminal: &'a Terminal,
}

pub async fn plan(options: &PlanOptions, terminal: &Terminal) -> Result<ExitCode> {
    let mut run = Run::of_files(&options.target, terminal).await?;
    if options.exit_code {
        // A key that cannot read these could see no drift, and so is refused.
        [Kind::Policy, Kind::Limit].into_iter().for_each(|kind| run.body.include(kind));
    }
    let is_in_sync = run.show_plan(&options.trial).await?;
    Ok(if options.exit_code && !is_in_sync { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
}

pub async fn apply(options: &ApplyOptions, terminal: &Terminal) -> Result<()> {
    Run::of_files(&options.target, terminal).await?.apply(&options.trial, &options.submission).await
}

pub async fn revert(options: &RevertOptions, terminal: &Terminal) -> Result<()> {
    let body = Body { revert_to: Some(options.revision), ..Body::default() };
    let mut run = Run { client: Client::from_env()?, files: Files::default(), body, terminal };
    match options.dry_run {
        true => run.show_plan(&options.trial).await.map(drop),
        false => run.apply(&options.trial, &options.submission).await,
    }
}

impl<'a> Run<'a> {
    async fn of_files(target: &Target, terminal: &'a Terminal) -> Result<Self> {
        let (files, client) = (target.selection.load()?, Client::from_env()?);
        let body = Body { prune: target.prune, ..Body::of(&files, &client).await? };
        Ok(Self { client, files, body, terminal })
    }

    /// Shows the plan, and says whether the gateway is as it should be already.
    async fn show_plan(&mut self, trial: &Trial) -> Result<bool> {
        let plan = self.plan(trial).await?;
        let mut report = Report::new(&self.files, &plan);
        report.servers = servers::drift(&self.client, self.files.servers(), &plan.steps).await;
        self.terminal.show(&report, || report.text(self.client.address()))?;
        if !plan.lacks.is_empty() {
            note(format!("This key could not apply the plan: it lacks {}.", lacking(&plan)));
        }
        Ok(report.is_in_sync())
    }

    async fn apply(mut self, trial: &Trial, submission: &Submission) -> Result<()> {
        let plan = self.plan(trial).await?;
        let (mut report, terminal) = (Report::new(&self.files, &plan), self.terminal);
        if !terminal.json {
            terminal.print(&report.text(self.client.address()))?;
        }
        if !plan.lacks.is_empty() {
            let scopes = Vec::from_iter(plan.lacks.keys().map(String::as_str)).join(",");
            bail!(
                "nothing was changed: this key lacks {}. The root key makes one that has more: \
                 WRIT_KEY= writ keys create NAME --role operator --scope {scopes}",
                lacking(&plan)
            );
        }
        let mut change = plan.summary.clone();
        if plan.steps.is_empty() {
            change.status = ChangeStatus::Applied;
        } else {
            let is_attended = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
            if is_attended && !submission.yes && !terminal.json {
                ensure!(confirm("Apply these changes?")?, "nothing was changed");
            }
            // What was shown is what is applied, or nothing is.
            (self.body.base_revision, self.body.note) =
                (Some(change.revision), submission.note.clone());
            let _spinner = progress("Applying", None);
            change = self.client.read(self.body.request()).await.map_err(|its| self.locate(its))?;
        }
        if submission.wait && change.status == ChangeStatus::PendingApproval && !terminal.json {
            terminal.print(&changes::outcome(&change))?;
        }
        let holds = |status: ChangeStatus| {
            status == ChangeStatus::Applying || (submission.wait && status.is_open())
        };
        let change = changes::wait(&self.client, change, holds).await?;
        report.conclude(&change);
        terminal.show(&report, || changes::outcome(&change))?;
        ensure!(report.applied || change.status.is_open(), "nothing was changed");
        Ok(())
    }

    async fn plan(&mut self, trial: &Trial) -> Result<Change> {
        (self.body.dry_run, self.body.replay) = (true, trial.replay.map(String::from));
        let request = self.body.request();
        (self.body.dry_run, self.body.replay) = (false, None);
        let spinner = progress("Planning", None);
        let mut plan = Change::read(&self.client, request).await.map_err(|its| self.locate(its))?;
        drop(spinner);
        plan.finish_replay(&self.client).await?;
        Ok(plan)
    }

    /// Puts the faults that the gateway found at their lines.
    fn locate(&self, report: miette::Report) -> miette::Report {
        let failure = Failure::from(report);
        if failure.details.is_empty() {
            return failure.into();
        }
        let faults = failure.details.iter().map(|its| (its.path.as_str(), its.message.clone()));
        Failure { remedy: failure.remedy.clone(), ..Failure::invalid(self.files.locate(faults)) }
            .into()
    }
}

fn lacking(plan: &Change) -> String {
    let each = plan.lacks.iter().map(|(scope, step)| format!("{scope} (for {step})"));
    each.collect::<Vec<_>>().join(" and ")
}
