//! The first page of `writ --help`, which lists the commands by task.

use clap::Command;

/// Each heading with its commands, in the order in which a newcomer meets them.
const TASKS: [(&str, &[&str]); 10] = [
    ("Get started", &["serve", "init", "secrets", "example", "import", "apply", "invoke"]),
    ("Set rules and approve calls", &["policies", "limits", "approvals"]),
    ("See what happened", &["log", "calls", "resolve", "receipt", "audit", "webhooks"]),
    ("Stop calls in an emergency", &["status", "halt", "resume", "suspend"]),
    ("Keep configuration in files", &["check", "plan", "export", "schema", "changes", "revert"]),
    (
        "Declare what agents can do",
        &["actions", "servers", "integrations", "connections", "extensions"],
    ),
    ("Build an agent", &["mcp", "manifest", "preview", "previews", "snapshot", "compatibility"]),
    (
        "Manage access",
        &["whoami", "keys", "login", "logout", "issuers", "principals", "environments"],
    ),
    ("Protect personal data", &["mask", "erase", "erasures"]),
    ("Look after a deployment", &["doctor", "backup", "recover", "migrate", "rotate"]),
];

/// Replaces clap's single list of commands with one list for each task. A command that no task
/// names is listed under a last heading, so none can be left out.
pub fn group_by_task(root: Command) -> Command {
    let names = || root.get_subcommands().map(Command::get_name);
    let width = names().map(str::len).max().unwrap_or(0);
    let others = Vec::from_iter(names().filter(|name| !has_task(name)));
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());

    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in TASKS.into_iter().chain([("Other commands", &others[..])]) {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().cloned());
            let about = about.unwrap_or_default();
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    root.help_template(template)
}

fn has_task(name: &str) -> bool {
    TASKS.iter().any(|(_, names)| names.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once_on_a_line_of_80_columns() {
        let root = crate::describe();
        let help = root.clone().render_help().to_string();
        for command in root.get_subcommands() {
            let (name, about) = (command.get_name(), command.get_about().unwrap().to_string());
            let is_listing = |line: &&str| {
                line.trim_start().strip_prefix(name).map(str::trim_start) == Some(about.as_str())
            };
            let lines = Vec::from_iter(help.lines().filter(is_listing));
            assert!(matches!(lines[..], [line] if line.len() <= 80), "{name}: {lines:?}");
        }
    }

    #[test]
    fn the_tasks_name_every_command_but_completions_and_nothing_else() {
        let root = crate::describe();
        let mut commands = Vec::from_iter(root.get_subcommands().map(Command::get_name));
        let mut named = TASKS.map(|(_, names)| names).concat();
        named.push("completions");
        commands.sort_unstable();
        named.sort_unstable();
        assert_eq!(named, commands);
    }
}
