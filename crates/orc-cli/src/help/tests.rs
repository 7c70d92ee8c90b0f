//! Checks the help against the commands that exist.

use clap::CommandFactory;

use super::*;
use crate::cli::Cli;

#[test]
fn every_command_is_in_one_group() {
    let orc = Cli::command();
    let mut commands: Vec<_> = orc.get_subcommands().map(Command::get_name).collect();
    let mut grouped: Vec<_> = entries().map(|entry| entry.name).collect();
    commands.sort();
    grouped.sort();
    assert_eq!(grouped, commands);
}

#[test]
fn every_command_shows_examples_that_parse_as_that_command() {
    let orc = with_help(Cli::command());
    for (path, _) in descendants(&orc) {
        let help = orc
            .clone()
            .try_get_matches_from(format!("orc {path} --help").split(' '))
            .unwrap_err()
            .to_string();
        assert!(
            !examples(&path).is_empty(),
            "`{path}` has no example in help.rs"
        );
        for example in examples(&path) {
            assert!(
                help.contains(example) && example.len() <= 78,
                "{example}\n{help}"
            );
            let words = shlex::split(example)
                .unwrap()
                .into_iter()
                .take_while(|word| word != ">");
            let matches = orc
                .clone()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{example}: {error}"));
            let innermost = path
                .split(' ')
                .try_fold(&matches, |matches, name| matches.subcommand_matches(name));
            assert!(innermost.is_some(), "{example} is no example of `{path}`");
        }
    }
}

#[test]
fn every_argument_is_explained() {
    for (path, command) in descendants(&Cli::command()) {
        for arg in command.get_arguments() {
            assert!(arg.get_help().is_some(), "`{}` of `{path}`", arg.get_id());
        }
    }
}

#[test]
fn the_overview_fits_one_screen() {
    let help = with_help(Cli::command()).render_long_help().to_string();
    assert!(
        help.lines().count() <= 40 && help.lines().all(|line| line.chars().count() <= 80),
        "{help}"
    );
}
