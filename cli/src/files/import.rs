//! `writ import`: one file for each operation of an OpenAPI document, or each tool of an MCP server.

use std::path::{Path, PathBuf};

use miette::{Result, miette};
use serde::Serialize;
use serde_json::{Map, Value};
use writ_domain::action::server_name;
use writ_domain::change::Item;
use writ_domain::fields::Read;
use writ_domain::import::{self, Auth, Import, Imported, Skipped, ToolImport};
use writ_domain::json;
use writ_domain::visible::visible;

use super::import_folder::Folder;
use super::{FOLDER, export, import_source, servers, variables};
use crate::client::Client;
use crate::input;
use crate::terminal::{GOOD, PLAIN, Terminal, Text, WARY, count, progress};
use crate::yaml;

#[derive(clap::Args)]
#[command(after_help = "\
This only writes files. Read them, then run `writ apply` to send them to the gateway.

Examples:
  writ import resend.json --secret RESEND_KEY
  writ import discord.yaml --secret BOT_TOKEN --auth-value 'Bot {{secret}}' --only create_message
  writ import https://shop.example/openapi.json --secret SHOP_KEY --header 'Shop-Version: 7'
  writ import shop.yaml --base-url https://shop.example --auth-header X-Api-Key --secret SHOP_KEY
  writ import --mcp files --only read_text_file,write_file")]
pub struct Options {
    /// The file or URL of an OpenAPI 3 or Swagger 2.0 document. Give - to read standard input
    #[arg(required_unless_present = "mcp")]
    document: Option<PathBuf>,
    /// Import the tools of this MCP server, which `writ servers put` declared, instead of a document
    #[arg(long, value_name = "SERVER", conflicts_with_all = ["document", "base_url", "secret", "header", "ungoverned"])]
    mcp: Option<String>,
    /// Update the files of tools that the server has changed. New tools are added only if --only
    /// names them
    #[arg(long, conflicts_with = "document")]
    update: bool,
    /// Read the server's tools with this end user's connected account
    #[arg(long, value_name = "NAME", conflicts_with = "document")]
    end_user: Option<String>,
    /// The folder to write to [default: writ/NAME, after the document's file or the server]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The API's address, to use instead of the one in the document
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The name of the stored secret to authenticate with. Write SCHEME=NAME to give a secret for
    /// one security scheme of the document
    #[arg(long, value_name = "[SCHEME=]NAME")]
    secret: Vec<String>,
    /// Send the secret in this header on every action, whatever the document says
    #[arg(long, value_name = "NAME", requires = "secret")]
    auth_header: Option<String>,
    /// The text to send around the secret, such as "Token token={{secret}}"
    #[arg(long, value_name = "TEMPLATE", requires = "secret")]
    auth_value: Option<String>,
    /// The user name for Basic authentication. Give {{secret}} to send the secret as the user name
    #[arg(long, value_name = "NAME", requires = "secret")]
    auth_user: Option<String>,
    /// A header to add to every action
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Import only these operations, each given by operationId, action name or "METHOD /path", or
    /// only these tools
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    only: Option<Vec<String>>,
    /// Make every call of these actions wait for approval
    #[arg(long)]
    requires_approval: bool,
    /// Declare no impact for the actions that write, so that they get no grade or receipt
    #[arg(long)]
    ungoverned: bool,
    /// Report what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

/// The options as the API names them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wanted<'a> {
    base_url: &'a Option<String>,
    auth: Option<Auth>,
    headers: Map<String, Value>,
    only: &'a Option<Vec<String>>,
    requires_approval: bool,
    governed: bool,
}

#[derive(Default, Serialize)]
struct Report {
    created: Vec<Created>,
    /// Those that took up a change to their tool.
    updated: Vec<Created>,
    /// Already in the folder, and left as they are.
    kept: Vec<String>,
    /// Those of them that the document would give otherwise.
    differing: Vec<String>,
    skipped: Vec<Skipped>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Created {
    name: String,
    file: String,
    warnings: Vec<String>,
}

impl Options {
    fn document(&self) -> &Path {
        self.document.as_deref().unwrap_or(Path::new(""))
    }

    /// The actions of the document or the server, and whether those that the folder lacks are wanted.
    async fn import(&self) -> Result<(Import, bool)> {
        let Some(server) = &self.mcp else {
            let (wanted, bundle) = (self.wanted()?, import_source::read(self.document()).await?);
            return Ok((
                import::from_bundle(&bundle, &wanted).map_err(|faults| self.explain(&faults))?,
                true,
            ));
        };
        let wanted = ToolImport {
            server: server_name(server.as_str().into())
                .map_err(|faults| miette!("--mcp: {faults}"))?,
            only: self.only.clone(),
            requires_approval: self.requires_approval.then_some(true),
            update: self.update,
            dry_run: self.dry_run,
        };
        let tools = servers::tools(&Client::from_env()?, server, self.end_user.as_deref()).await?;
        let listed = tools.into_iter().map(|tool| tool.listed).filter(Value::is_object);
        let import =
            wanted.run(&listed.collect::<Vec<_>>()).map_err(|faults| self.explain(&faults))?;
        Ok((import, wanted.adds()))
    }

    fn wanted(&self) -> Result<import::Options> {
        let header = |line: &String| {
            let (name, value) = line
                .split_once(':')
                .ok_or_else(|| miette!("--header: write it as \"Name: value\""))?;
            Ok((name.trim().to_owned(), value.trim().into()))
        };
        let wanted = Wanted {
            base_url: &self.base_url,
            auth: self.auth()?,
            headers: self.header.iter().map(header).collect::<Result<_>>()?,
            only: &self.only,
            requires_approval: self.requires_approval,
            governed: !self.ungoverned,
        };
        import::Options::from_value(json::to_value(&wanted)).map_err(|faults| self.explain(&faults))
    }

    fn auth(&self) -> Result<Option<Auth>> {
        let (by_scheme, plain): (Vec<_>, Vec<_>) =
            self.secret.iter().partition(|its| its.contains('='));
        miette::ensure!(plain.len() < 2, "--secret: give each further secret as SCHEME=NAME");
        let by_scheme = by_scheme.iter().filter_map(|its| its.rsplit_once('='));
        let is_bearer = self
            .auth_header
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case("authorization"));
        Ok((!self.secret.is_empty()).then(|| Auth {
            secret_name: plain.first().map(|name| (*name).clone()),
            header_name: self.auth_header.clone(),
            value_template: self
                .auth_value
                .clone()
                .or(is_bearer.then(|| "Bearer {{secret}}".into())),
            user: self.auth_user.clone(),
            schemes: by_scheme.map(|(scheme, name)| (scheme.into(), name.into())).collect(),
        }))
    }

    /// Names each fault by what the user typed.
    fn explain(&self, faults: &writ_domain::fault::Faults) -> miette::Report {
        let document = input::name(self.document());
        let each = faults.iter().map(|fault| {
            let subject = match fault.path.as_str() {
                "spec" => &document,
                "baseUrl" => "--base-url",
                "auth.user" => "--auth-user",
                "auth.headerName" => "--auth-header",
                "auth.valueTemplate" => "--auth-value",
                path if path.starts_with("auth") => "--secret",
                path if let Some(name) = path.strip_prefix("headers.") => {
                    &format!("--header {name}")
                }
                "headers" => "--header",
                _ => "--only",
            };
            format!("{subject}: {}", fault.message)
        });
        miette!("{}", each.collect::<Vec<_>>().join("; "))
    }

    fn folder(&self) -> PathBuf {
        let url = import_source::url_of(self.document());
        let file = url.as_ref().map_or(self.document(), |url| Path::new(url.path()));
        let stem = file.file_stem().filter(|stem| *stem != input::STANDARD_INPUT);
        let stem = self.mcp.as_ref().map(AsRef::as_ref).or(stem);
        let named = || Path::new(FOLDER).join(stem.unwrap_or("imported".as_ref()));
        self.out.clone().unwrap_or_else(named)
    }
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let spinner = progress("Importing", None);
    let (import, adds) = options.import().await?;
    let folder = Folder::read(options.folder(), options.dry_run)?;
    let mut report =
        Report { warnings: import.warnings(), skipped: import.skipped, ..Report::default() };
    for imported in import.actions {
        let name = imported.definition.name.clone();
        let file = export::file(&[&Item::Action(imported.definition.clone().into())]);
        let (fresh, path) = (&file["actions"][0], folder.path_for(&name));
        let written = |path: &Path, name| Created {
            name,
            file: path.display().to_string(),
            warnings: imported.warnings.clone(),
        };
        let present = folder.find(fresh);
        let is_outdated = present.is_none_or(|its| its.differs_from(fresh));
        let taken_up = present
            .filter(|_| options.update && is_outdated)
            .and_then(|its| Some((its, its.taking_up(fresh)?)));
        if let Some((present, file)) = taken_up {
            folder.replace(&present.path, &annotated(&imported, &file)?)?;
            report.updated.push(written(&present.path, present.name().to_owned()));
        } else if present.is_some() || path.exists() {
            report.differing.extend(is_outdated.then(|| name.clone()));
            report.kept.push(name);
        } else if adds {
            folder.create(&path, &annotated(&imported, &file)?)?;
            report.created.push(written(&path, name));
        }
    }
    drop(spinner);
    terminal.show(&report, || report.text(options))?;
    let handled = report.created.len() + report.updated.len() + report.kept.len();
    miette::ensure!(
        handled > 0,
        "no {} was imported",
        if options.mcp.is_some() { "tool" } else { "operation" }
    );
    Ok(())
}

/// The file, with what a reviewer should know in its comments.
fn annotated(imported: &Imported, file: &Value) -> Result<String> {
    let comment = |indent, line: &str| format!("{indent}# {}\n", visible(line));
    let source = match &imported.definition.spec.mcp {
        Some(tool) => format!("The tool {} of the server {}", tool.tool, tool.server),
        None => format!("{} {}", imported.definition.spec.method, imported.path),
    };
    let mut text = comment("", &source);
    text.extend(imported.warnings.iter().map(|warning| comment("", &format!("Review: {warning}"))));
    text += &yaml::write(file)?;
    if let Some(verify) = &imported.proposed_verify {
        let mut field = Map::from_iter([("verify".to_owned(), json::to_value(verify))]).into();
        variables::escape(&mut field);
        text +=
            &comment("    ", "The document suggests this read-back. Check it, then uncomment it:");
        text.extend(yaml::write(&field)?.lines().map(|line| comment("    ", line)));
    }
    Ok(text)
}

impl Report {
    fn text(&self, options: &Options) -> Text {
        let (folder, dry_run) = (options.folder(), options.dry_run);
        let source = if options.mcp.is_some() { "server" } else { "document" };
        let mut text = Text::default();
        for Skipped { method, path, reason } in &self.skipped {
            let method = if options.mcp.is_some() { "the tool" } else { method };
            text.add(WARY, "skipped ").line(PLAIN, format!("{method} {path}: {reason}"));
        }
        for warning in &self.warnings {
            text.add(WARY, "warning: ").line(PLAIN, warning);
        }
        if !self.kept.is_empty() {
            let kept = count(self.kept.len(), "action");
            text.line(PLAIN, format!("Kept {kept} that the folder already has."));
        }
        if !self.differing.is_empty() {
            text.line(
                WARY,
                format!("These differ from the {source}: {}.", self.differing.join(", ")),
            );
        }
        for Created { name, file, .. } in &self.updated {
            let verb = if dry_run { "Would update" } else { "Updated" };
            text.line(GOOD, format!("{verb} {name} in {file}."));
        }
        let (verb, files) = (if dry_run { "Would write" } else { "Wrote" }, self.created.len());
        if files > 0 || !options.update {
            text.line(GOOD, format!("{verb} {} to {}.", count(files, "action"), folder.display()));
        }
        if files + self.updated.len() > 0 && !dry_run {
            let noted = self
                .created
                .iter()
                .chain(&self.updated)
                .filter(|one| !one.warnings.is_empty())
                .count();
            let notes = if noted > 0 { format!(" ({noted} with notes)") } else { String::new() };
            text.line(PLAIN, format!("Review them{notes}, then run `writ apply`."));
        }
        text
    }
}
