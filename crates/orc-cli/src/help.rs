//! The groups of `orc --help`, and each command's examples.

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::args::Cli;
use crate::output::BOLD;

/// A command, a summary short enough for the overview, and examples of it and of its subcommands.
type Entry = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const GROUPS: &[(&str, &[Entry])] = &[
    ("Set up", &[
        ("demo", "Try the real pipeline, with no key and no network", &["orc demo", "orc demo --dir /tmp/try --agent claude"]),
        ("init", "Write orc.toml, with proposed checks", &["orc init", "orc init --workspace"]),
        ("doctor", "Find what is wrong, and say how to mend it", &["orc doctor"]),
        ("context", "Say which workspace or repo this is", &["orc context", "orc context --env"]),
    ]),
    ("Do it all", &[
        ("flow", "Take a goal from plan to landing", &[
            "orc flow \"Add single sign-on\" --repos api,ui --land",
            "orc flow --plan plan.md --branch feat/sso --all-repos --ship",
        ]),
        ("debug", "Diagnose a fault, see a test fail, then fix it", &["orc debug \"Login gives 500 for a long name\" --repo api"]),
        ("fan-out", "Run one prompt or command in each repo", &[
            "orc fan-out \"Move to Node 24\" --branch chore/node --all-repos --ship",
            "orc fan-out --exec \"cargo update\" --branch chore/deps --all-repos",
        ]),
        ("resume", "Carry a flow on from its phase", &["orc resume feat/sso --land"]),
    ]),
    ("By steps", &[
        ("plan", "Have an agent draft a plan, or validate one", &["orc plan \"Add single sign-on\" --repos api,ui", "orc plan --check plan.md"]),
        ("start", "Make a flow's branches, worktrees and tasks", &["orc start feat/sso --plan plan.md --all-repos"]),
        ("task", "Add, list and change tasks", &[
            "orc task add \"Limit login attempts\" --repo api --priority 1",
            "orc task list --all",
            "orc task ready --limit 5",
            "orc task show t-3",
            "orc task note t-3 \"Reuse the limiter in src/limit.rs\"",
            "orc task depend t-4 --on t-3",
            "orc task retry t-3",
            "orc task close t-3 -m \"Not worth it\"",
            "orc task close t-3 --done -m \"Fixed by hand\"",
            "orc task import .beads/issues.jsonl --repo api",
            "orc task export",
            "orc task sync",
        ]),
        ("run", "Work through ready tasks with parallel workers", &["orc run --all-repos --workers 8", "orc run t-3 --agent codex --autonomy L2"]),
        ("env", "Start, show or stop a flow's services", &["orc env up feat/sso", "orc env status feat/sso", "orc env down feat/sso"]),
        ("qa", "Check a flow against its running services", &["orc qa feat/sso --walk"]),
    ]),
    ("Steer", &[
        ("status", "Show the flows, and what waits for you", &["orc status", "orc status feat/sso --json"]),
        ("ui", "Serve a dashboard to your browser", &["orc ui", "orc ui --port 8080"]),
        ("log", "Show a task's history and its workers' output", &["orc log t-3 --follow", "orc log feat/sso"]),
        ("diff", "Show a patch set", &["orc diff t-3", "orc diff ps-7"]),
        ("decide", "Ship, send back or reject patch sets", &["orc decide ship t-3", "orc decide iterate ps-7 -m \"Keep the old endpoint\""]),
    ]),
    ("Publish", &[
        ("ship", "Open or update a flow's linked pull requests", &["orc ship feat/sso --draft"]),
        ("stack-pr", "Ship a flow as stacks of pull requests", &["orc stack-pr feat/sso"]),
        ("code-review", "Have an agent review a flow or pull requests", &["orc code-review feat/sso --no-post", "orc code-review api#12 ui#34"]),
        ("address", "Work on review comments and red CI", &["orc address feat/sso --watch"]),
    ]),
    ("Finish", &[
        ("land", "Land a flow on the base of each repo", &["orc land feat/sso --push", "orc land feat/sso --revert"]),
        ("replay", "Rebuild work without commits that a remote dropped", &["orc replay", "orc replay feat/sso"]),
        ("cleanup", "Remove the branches and worktrees that have landed", &["orc cleanup --dry-run", "orc cleanup feat/sso --force"]),
        ("restore", "List saved work, or bring some back", &["orc restore", "orc restore sv-2"]),
    ]),
    ("Connect", &[
        ("mcp", "Serve worktrees and the gate to another agent", &["orc -C ~/src/myapp mcp --autonomy L2"]),
        ("completions", "Print completions for a shell", &["orc completions fish > ~/.config/fish/completions/orc.fish"]),
        ("man", "Print or write the man pages", &["orc man --dir ~/.local/share/man/man1"]),
        ("config-schema", "Print the JSON Schema of orc.toml", &["orc config-schema > orc.schema.json"]),
    ]),
];

pub const EXIT_CODES: &str = "0 done, 1 failed, 2 bad usage or configuration, 3 waits for you";

/// The command line, with its overview and examples.
pub fn command() -> Command {
    let orc = Cli::command();
    let overview = overview(&orc);
    orc.override_help(overview)
        .mut_subcommands(|command| with_examples(command, ""))
}

/// The examples of a command such as `task` or `task add`.
pub fn examples(path: &str) -> Vec<&'static str> {
    let (name, sub) = path
        .split_once(' ')
        .map_or((path, None), |(name, sub)| (name, Some(sub)));
    let all = entries()
        .filter(|entry| entry.0 == name)
        .flat_map(|entry| entry.2);
    all.copied()
        .filter(|example| sub.is_none_or(|sub| example.split(' ').nth(2) == Some(sub)))
        .collect()
}

/// Every command and subcommand below `parent`, each after its path.
pub fn descendants(parent: &Command) -> Vec<(String, &Command)> {
    let mut all = Vec::new();
    for command in parent
        .get_subcommands()
        .filter(|command| command.get_name() != "help")
    {
        let name = command.get_name();
        all.push((name.to_owned(), command));
        all.extend(
            descendants(command)
                .into_iter()
                .map(|(path, sub)| (format!("{name} {path}"), sub)),
        );
    }
    all
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    GROUPS.iter().flat_map(|(_, entries)| *entries)
}

fn with_examples(command: Command, parents: &str) -> Command {
    let path = format!("{parents}{}", command.get_name());
    let heading = BOLD.underline();
    let text = format!(
        "{heading}Examples:{heading:#}\n  {}",
        examples(&path).join("\n  ")
    );
    command
        .after_help(text)
        .mut_subcommands(|sub| with_examples(sub, &format!("{path} ")))
}

/// clap has no groups of commands. Their names stand in a column of their own, as headings would not fit the screen.
fn overview(orc: &Command) -> String {
    let about = orc.get_about().unwrap_or_default();
    let mut text = format!(
        "{about}\n\n{BOLD}Usage:{BOLD:#} orc [-C DIR] [--json] [--yes] COMMAND, or orc --version\n\n"
    );
    for (group, entries) in GROUPS {
        for (index, (name, summary, _)) in entries.iter().enumerate() {
            let group = if index == 0 { group } else { "" };
            let _ = writeln!(text, "{BOLD}{group:<11}{BOLD:#}{name:<15}{summary}");
        }
    }
    text + &format!(
        "\nNew here? Try `orc demo`. `orc help COMMAND` gives options and examples.\nExit codes: {EXIT_CODES}.\n"
    )
}
