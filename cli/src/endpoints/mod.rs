//! The commands that stand for one route of the API. Each is a row of [`table`]; the code here
//! makes its help, its request and its output from that row.

mod calls;
mod field;
mod follow;
mod integration;
mod table;

use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use miette::{Result, bail};
use reqwest::Method;
use serde_json::Value;

use self::field::Field;
pub use self::table::APPROVAL;
use crate::client::{Client, Request};
use crate::terminal::{Table, Terminal, Text, note, record};

type Members = &'static [&'static str];

#[derive(Clone, Copy)]
enum Flow {
    /// One item; with no members named, all of them.
    Record(Members),
    /// A whole list, as a table.
    List(Members),
    /// The newest items of a list without end.
    Newest(Members),
    /// A word on what was done.
    Done(&'static str),
    /// An item with a member that the gateway never shows again.
    Reveal(&'static str),
    /// Data that has no better form than JSON.
    Raw,
    Integration,
    Log,
    Invoke,
    Preview,
    /// A call, whose outcome is the exit status.
    Outcome,
    AwaitCall,
    AwaitApproval,
}

struct Endpoint {
    /// Such as `keys create`.
    command: &'static str,
    /// Such as `DELETE keys/{ID}`. Each `{NAME}` is an argument.
    route: &'static str,
    about: &'static str,
    examples: Members,
    fields: Vec<Field>,
    flow: Flow,
}

impl Endpoint {
    fn new(command: &'static str, route: &'static str, flow: Flow, about: &'static str) -> Self {
        Self { command, route, about, examples: &[], fields: Vec::new(), flow }
    }

    fn fields(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    fn examples(self, examples: Members) -> Self {
        Self { examples, ..self }
    }

    fn segments(&self) -> impl Iterator<Item = &'static str> {
        self.route.split([' ', '/']).skip(1)
    }

    fn describe(&self, name: &'static str) -> Command {
        let parameters = self.segments().filter_map(parameter);
        let mut command = Command::new(name)
            .about(self.about)
            .args(parameters.map(|name| Arg::new(name).required(true)))
            .args(self.fields.iter().filter_map(Field::argument))
            .args(calls::arguments(self.flow));
        if !self.examples.is_empty() {
            command = command.after_help(format!("Examples:\n  {}", self.examples.join("\n  ")));
        }
        command
    }

    fn request(&self, given: &ArgMatches) -> Result<Request> {
        let method = self.route.split(' ').next().and_then(|method| method.parse().ok());
        let fill = |segment| parameter(segment).and_then(|name| given.get_one::<String>(name));
        let path: Vec<_> =
            self.segments().map(|segment| fill(segment).map_or(segment, String::as_str)).collect();
        let mut request = Request::new(method.unwrap_or(Method::GET), &path, None);
        for field in &self.fields {
            field.add_to(&mut request, given)?;
        }
        Ok(request)
    }

    async fn run(&self, given: &ArgMatches, terminal: &Terminal) -> Result<ExitCode> {
        let client = &Client::from_env()?;
        let request = self.request(given)?;
        match self.flow {
            Flow::Record(members) => {
                let item = client.send(request).await?;
                terminal.show(&item, || record(&item, members))?;
            }
            Flow::List(members) => {
                show_list(terminal, client.list(request, usize::MAX).await?, members)?;
            }
            Flow::Newest(members) => {
                show_list(terminal, calls::newest(client, request, given).await?, members)?;
            }
            Flow::Done(word) => {
                let subject = request.path.last().cloned().unwrap_or_default();
                let said = || Text::lines(&format!("{word} {subject}"));
                terminal.show(&client.send(request).await?, said)?;
            }
            Flow::Reveal(member) => reveal(terminal, &client.send(request).await?, member)?,
            Flow::Raw => {
                let reply = client.exchange(request).await?;
                terminal.print(&Text::json(&reply.data))?;
                if let Some(errors) = reply.errors.filter(|all| *all != Value::Array(Vec::new())) {
                    bail!("some parts failed: {errors}");
                }
            }
            Flow::Integration => integration::put(client, request, given, terminal).await?,
            Flow::Log => follow::log(client, request, given, terminal).await?,
            Flow::Preview => calls::preview(client, request, given, terminal).await?,
            Flow::Invoke => return calls::invoke(client, request, given, terminal).await,
            Flow::Outcome => return calls::conclude(terminal, &client.send(request).await?),
            Flow::AwaitCall => return calls::await_call(client, request, given, terminal).await,
            Flow::AwaitApproval => {
                return calls::await_approval(client, request, given, terminal).await;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn parameter(segment: &'static str) -> Option<&'static str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

fn show_list(terminal: &Terminal, items: Vec<Value>, members: Members) -> Result<()> {
    if items.is_empty() && !terminal.json {
        note("There are none.");
    }
    terminal.show(&items, || Table::new(members).rows(&items))
}

fn reveal(terminal: &Terminal, item: &Value, member: &str) -> Result<()> {
    terminal.show(item, || record(item, &[]))?;
    if item[member].is_null() {
        bail!("the answer that held its {member} was lost; remove it and make another");
    }
    if !terminal.json {
        note("Keep the key now: it is not shown again.");
    }
    Ok(())
}

/// Adds every row to `root`, under its group if it has one.
pub fn describe(mut root: Command) -> Command {
    for (name, about) in table::GROUPS {
        if root.find_subcommand(name).is_none() {
            root = root.subcommand(Command::new(name));
        }
        root = root.mut_subcommand(name, |group| {
            group.about(about).subcommand_required(true).arg_required_else_help(true)
        });
    }
    table::all().iter().fold(root, |root, endpoint| match endpoint.command.split_once(' ') {
        Some((group, name)) => {
            root.mut_subcommand(group, |group| group.subcommand(endpoint.describe(name)))
        }
        None => root.subcommand(endpoint.describe(endpoint.command)),
    })
}

/// `None` when the command line names no row.
pub async fn run(mut given: &ArgMatches, terminal: &Terminal) -> Option<Result<ExitCode>> {
    let mut words = Vec::new();
    while let Some((word, inner)) = given.subcommand() {
        words.push(word);
        given = inner;
    }
    let endpoint = table::all().into_iter().find(|row| row.command == words.join(" "))?;
    Some(endpoint.run(given, terminal).await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_a_route_of_the_api() {
        let shape = |route: &str| {
            let named = route.split('/').map(|part| if part.starts_with('{') { "*" } else { part });
            named.collect::<Vec<_>>().join("/")
        };
        let routes: Vec<_> = writ_api::routes()
            .iter()
            .map(|route| format!("{} {}", route.method, route.path.replace("/api/{version}/", "")))
            .map(|route| shape(&route))
            .collect();
        let strays: Vec<_> = table::all()
            .into_iter()
            .filter_map(|row| (!routes.contains(&shape(row.route))).then_some(row.route))
            .collect();
        assert_eq!(strays, [""; 0]);
    }
}
