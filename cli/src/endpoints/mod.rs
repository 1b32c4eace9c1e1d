//! The commands that stand for one route of the API. Each is a row of [`table`]; the code here
//! makes its help, its request and its output from that row.

mod calls;
mod change;
mod field;
mod flow;
mod integration;
mod issuer;
mod log;
mod newest;
mod table;
mod wait;

use std::process::ExitCode;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use miette::{IntoDiagnostic, Result};
use reqwest::Method;

pub use self::change::approval_text;
use self::field::Field;
use self::flow::{Flow, Run};
use crate::client::{Client, Request};
use crate::root_key::RootKey;
use crate::terminal::Terminal;

type Members = &'static [&'static str];

struct Endpoint {
    /// Such as `keys create`.
    command: &'static str,
    /// Such as `DELETE keys/{ID}`. Each `{NAME}` is an argument.
    route: &'static str,
    about: &'static str,
    /// A paragraph for the command's own help.
    details: Option<&'static str>,
    examples: Members,
    fields: Vec<Field>,
    flow: Flow,
}

impl Endpoint {
    fn new(command: &'static str, route: &'static str, flow: Flow, about: &'static str) -> Self {
        Self { command, route, about, details: None, examples: &[], fields: Vec::new(), flow }
    }

    fn fields(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    fn details(self, details: &'static str) -> Self {
        Self { details: Some(details), ..self }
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
            .args(
                parameters
                    .map(|name| Arg::new(name).required(true).help(self.parameter_help(name))),
            )
            .args(self.fields.iter().filter_map(Field::argument))
            .args(self.flow.arguments());
        if self.takes_root_key() {
            command = RootKey::augment_args(command);
        }
        let examples = (!self.examples.is_empty())
            .then(|| format!("Examples:\n  {}", self.examples.join("\n  ")));
        let paragraphs = Vec::from_iter(self.details.into_iter().chain(examples.as_deref()));
        if paragraphs.is_empty() { command } else { command.after_help(paragraphs.join("\n\n")) }
    }

    /// The help for a `{NAME}` in the route, which says what kind of thing it names.
    fn parameter_help(&self, name: &str) -> String {
        let collection = self.segments().take_while(|its| parameter(its) != Some(name)).last();
        let thing = match collection.unwrap_or_default() {
            "invocations" | "effects" => "call",
            "deliveries" => "event",
            "connections" => "connected account",
            "extensions" => "vendor",
            "impact-limits" => "limit",
            "approval-policies" => "policy",
            plural => plural.trim_end_matches('s'),
        };
        match name {
            "ID" | "EVENT" => format!("The {thing}'s id"),
            "NAME" | "VENDOR" => format!("The {thing}'s name"),
            _ => format!("The {thing}'s name or id"),
        }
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
        let work = async |client: &Client| {
            Run { client, given, terminal }.follow(self.flow, self.request(given)?).await
        };
        if self.takes_root_key() {
            return RootKey::from_arg_matches(given).into_diagnostic()?.act(work).await;
        }
        work(&Client::from_env()?).await
    }

    fn takes_root_key(&self) -> bool {
        matches!(self.segments().next(), Some("keys" | "environments" | "issuers"))
    }
}

fn parameter(segment: &'static str) -> Option<&'static str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

/// Adds a command to `root` for every row, under its group if it has one.
pub fn describe(mut root: Command) -> Command {
    for (name, about, details) in table::GROUPS {
        if root.find_subcommand(name).is_none() {
            root = root.subcommand(Command::new(name));
        }
        root = root.mut_subcommand(name, |group| {
            group
                .about(about)
                .after_help(details)
                .subcommand_required(true)
                .arg_required_else_help(true)
        });
    }
    table::all().iter().fold(root, |root, endpoint| match endpoint.command.split_once(' ') {
        Some((group, name)) => {
            root.mut_subcommand(group, |group| group.subcommand(endpoint.describe(name)))
        }
        None => root.subcommand(endpoint.describe(endpoint.command)),
    })
}

/// Runs the row that the command line names. Gives `None` if it names none.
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
            let is_name = |part: &str| part.starts_with('{') || part == "default";
            let named = route.split('/').map(|part| if is_name(part) { "*" } else { part });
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
