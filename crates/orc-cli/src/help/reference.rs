//! Generates `docs/reference/commands.md`. Only the binary's own tests can see its command line.

#[path = "../../tests/cli/reference/page.rs"]
mod page;

use clap::{Arg, Command, CommandFactory};

use super::{EXIT_CODES, GROUPS, Group, descendants, entries, examples};
use crate::cli::Cli;

#[test]
fn the_command_reference_is_current() {
    let mut orc = Cli::command();
    orc.build();
    let mut text = page::start("Commands", "the command line's definition");
    text += &format!("Exit codes: {EXIT_CODES}.\n\n");
    text += &page::table(["Group", "Commands"], GROUPS.iter().map(group_row));
    let global = orc.get_arguments().filter(|arg| arg.is_global_set());
    text += &format!("Every command takes:\n\n{}", argument_table(global));

    let commands = descendants(&orc);
    for entry in entries() {
        for (path, command) in &commands {
            if path.split(' ').next() == Some(entry.name) {
                text += &section(path, command);
            }
        }
    }
    page::assert_current("commands.md", &text);
}

fn group_row(group: &Group) -> [String; 2] {
    let links: Vec<_> = group
        .entries
        .iter()
        .map(|entry| format!("[`{0}`](#orc-{0})", entry.name))
        .collect();
    [group.name.to_owned(), links.join(", ")]
}

fn section(path: &str, command: &Command) -> String {
    let level = if path.contains(' ') { "###" } else { "##" };
    let mut text = format!(
        "{level} orc {path}\n\n{}.\n\n",
        command.get_about().unwrap()
    );
    if !command.has_subcommands() {
        let usage = command.clone().render_usage().to_string();
        text += &format!("`{}`\n\n", usage.trim_start_matches("Usage: "));
        text += &argument_table(command.get_arguments().filter(|arg| !arg.is_global_set()));
        text += &format!("```sh\n{}\n```\n\n", examples(path).join("\n"));
    }
    text
}

fn argument_table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows = arguments
        .filter(|arg| arg.get_id() != "help")
        .map(|arg| [spelling(arg), meaning(arg)]);
    page::table(["Argument", "Meaning"], rows)
}

fn spelling(arg: &Arg) -> String {
    match (arg.get_short(), arg.get_long()) {
        (Some(short), Some(_)) => format!("`-{short}`, `{arg}`"),
        _ => format!("`{arg}`"),
    }
}

fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_help().unwrap().to_string();
    if !arg.get_action().takes_values() {
        return text;
    }
    for value in arg.get_possible_values() {
        text += &format!("<br>`{}`", value.get_name());
        if let Some(help) = value.get_help() {
            text += &format!(": {help}");
        }
    }
    for default in arg.get_default_values() {
        if !default.is_empty() {
            text += &format!("; by default `{}`", default.display());
        }
    }
    text
}
