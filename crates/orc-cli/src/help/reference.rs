//! Generates `docs/reference/commands.md`. It is here since only the binary's own tests can see its command line.

#[path = "../../tests/cli/reference/page.rs"]
mod page;

use clap::Arg;

use super::*;

#[test]
fn the_command_reference_is_current() {
    let mut orc = Cli::command();
    orc.build();
    let mut text = page::start("Commands", "the command line's definition");
    text += &format!("Exit codes: {EXIT_CODES}.\n\n");
    let rows = GROUPS.iter().map(|(group, entries)| {
        let links: Vec<_> = entries
            .iter()
            .map(|(name, ..)| format!("[`{name}`](#orc-{name})"))
            .collect();
        [group.to_string(), links.join(", ")]
    });
    text += &page::table(["Group", "Commands"], rows);
    text += &format!("Every command takes:\n\n{}", arguments(&orc, true));

    let all = descendants(&orc);
    for (name, ..) in entries() {
        for (path, command) in all
            .iter()
            .filter(|(path, _)| path.split(' ').next() == Some(name))
        {
            let level = if path == name { "##" } else { "###" };
            text += &format!(
                "{level} orc {path}\n\n{}.\n\n",
                command.get_about().unwrap()
            );
            if !command.has_subcommands() {
                let usage = (*command).clone().render_usage().to_string();
                text += &format!(
                    "`{}`\n\n{}",
                    usage.trim_start_matches("Usage: "),
                    arguments(command, false)
                );
                text += &format!("```sh\n{}\n```\n\n", examples(path).join("\n"));
            }
        }
    }
    page::assert_current("commands.md", &text);
}

fn arguments(command: &Command, global: bool) -> String {
    let own = command
        .get_arguments()
        .filter(|arg| arg.is_global_set() == global && arg.get_id() != "help");
    page::table(
        ["Argument", "Meaning"],
        own.map(|arg| [spelling(arg), meaning(arg)]),
    )
}

fn spelling(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    format!(
        "{}`{arg}`",
        short
            .map(|short| format!("`-{short}`, "))
            .unwrap_or_default()
    )
}

fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_help().unwrap().to_string();
    if arg.get_action().takes_values() {
        for value in arg.get_possible_values() {
            text += &format!("<br>`{}`", value.get_name());
            text.extend(value.get_help().map(|help| format!(": {help}")));
        }
        let defaults = arg
            .get_default_values()
            .iter()
            .filter(|default| !default.is_empty());
        text.extend(defaults.map(|default| format!("; by default `{}`", default.display())));
    }
    text
}
