//! Adds what clap cannot derive to the help: the grouped overview, and each command's examples.

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use clap::Command;

use crate::output::BOLD;

struct Group {
    name: &'static str,
    entries: &'static [Entry],
}

struct Entry {
    name: &'static str,
    /// A summary that is short enough for the overview.
    summary: &'static str,
    /// Examples of the command and of its subcommands.
    examples: &'static [&'static str],
}

const GROUPS: &[Group] = &[
    Group {
        name: "Set up",
        entries: &[
            Entry {
                name: "demo",
                summary: "Try orc on an example, with no API key or network",
                examples: &["orc demo", "orc demo --dir /tmp/try --agent claude"],
            },
            Entry {
                name: "init",
                summary: "Write orc.toml, with proposed checks",
                examples: &["orc init", "orc init --workspace"],
            },
            Entry {
                name: "doctor",
                summary: "Find problems, and say how to fix them",
                examples: &["orc doctor"],
            },
            Entry {
                name: "context",
                summary: "Show which workspace or repo you are in",
                examples: &["orc context", "orc context --env"],
            },
        ],
    },
    Group {
        name: "Do it all",
        entries: &[
            Entry {
                name: "flow",
                summary: "Take a goal from plan to landing",
                examples: &[
                    "orc flow \"Add single sign-on\" --repos api,ui --land",
                    "orc flow --plan plan.md --branch feat/sso --all-repos --ship",
                ],
            },
            Entry {
                name: "debug",
                summary: "Diagnose a bug, write a failing test, then fix it",
                examples: &["orc debug \"Login gives 500 for a long name\" --repo api"],
            },
            Entry {
                name: "fan-out",
                summary: "Run one prompt or command in each repo",
                examples: &[
                    "orc fan-out \"Move to Node 24\" --branch chore/node --all-repos --ship",
                    "orc fan-out --exec \"cargo update\" --branch chore/deps --all-repos",
                ],
            },
            Entry {
                name: "resume",
                summary: "Continue a flow from its current phase",
                examples: &["orc resume feat/sso --land"],
            },
        ],
    },
    Group {
        name: "By steps",
        entries: &[
            Entry {
                name: "plan",
                summary: "Have an agent draft a plan, or validate one",
                examples: &[
                    "orc plan \"Add single sign-on\" --repos api,ui",
                    "orc plan --check plan.md",
                ],
            },
            Entry {
                name: "start",
                summary: "Create a flow's branches, worktrees and tasks",
                examples: &["orc start feat/sso --plan plan.md --all-repos"],
            },
            Entry {
                name: "task",
                summary: "Add, list and change tasks",
                examples: &[
                    "orc task add \"Limit login attempts\" --repo api --priority 1",
                    "orc task list --all",
                    "orc task ready --limit 5",
                    "orc task show t-3",
                    "orc task note t-3 \"Reuse the limiter in src/limit.rs\"",
                    "orc task answer t-3 -m \"Count per account, not per address\"",
                    "orc task depend t-4 --on t-3",
                    "orc task edit t-3 \"Limit logins by address\" --priority 0",
                    "orc task edit t-3 --clear agent",
                    "orc task stop t-3",
                    "orc task retry t-3",
                    "orc task retry --all",
                    "orc task take t-3",
                    "orc task submit t-3",
                    "orc task revert t-3 --reopen -m \"It locks out the admins\"",
                    "orc task close t-3 -m \"Not worth it\"",
                    "orc task close t-3 --done -m \"Fixed by hand\"",
                    "orc task import .beads/issues.jsonl --repo api",
                    "orc task export",
                    "orc task sync",
                ],
            },
            Entry {
                name: "run",
                summary: "Work through ready tasks with parallel workers",
                examples: &[
                    "orc run --all-repos --workers 8",
                    "orc run t-3 --agent codex --autonomy L2",
                ],
            },
            Entry {
                name: "env",
                summary: "Start, show or stop a flow's services",
                examples: &[
                    "orc env up feat/sso",
                    "orc env status feat/sso",
                    "orc env logs feat/sso --service api --follow",
                    "orc env exec feat/sso --service api -- npm run migrate",
                    "orc env down feat/sso",
                ],
            },
            Entry {
                name: "qa",
                summary: "Test a flow against its running services",
                examples: &["orc qa feat/sso --walk"],
            },
        ],
    },
    Group {
        name: "Steer",
        entries: &[
            Entry {
                name: "status",
                summary: "Show what has happened, and what waits for you",
                examples: &["orc status", "orc status feat/sso --json"],
            },
            Entry {
                name: "report",
                summary: "Write the last day's report as Markdown",
                examples: &["orc report", "orc report --since 18:00"],
            },
            Entry {
                name: "ui",
                summary: "Serve a dashboard to your browser",
                examples: &["orc ui", "orc ui --port 8080"],
            },
            Entry {
                name: "log",
                summary: "Show the history of a task or a flow",
                examples: &["orc log t-3 --follow", "orc log feat/sso"],
            },
            Entry {
                name: "diff",
                summary: "Show the diff of a task or a flow",
                examples: &[
                    "orc diff t-3",
                    "orc diff ps-7",
                    "orc diff feat/sso --repo api",
                ],
            },
            Entry {
                name: "decide",
                summary: "Ship, send back or reject patch sets",
                examples: &[
                    "orc decide ship t-3",
                    "orc decide iterate ps-7 -m \"Keep the old endpoint\"",
                ],
            },
            Entry {
                name: "allow",
                summary: "Let jobs use what the sandbox has refused",
                examples: &[
                    "orc allow api.example.com 5432 ~/datasets DATABASE_URL",
                    "orc allow --write ~/.cache/mytool",
                    "orc allow --agent mine llm.example.com",
                ],
            },
        ],
    },
    Group {
        name: "Publish",
        entries: &[
            Entry {
                name: "ship",
                summary: "Open or update a flow's linked pull requests",
                examples: &["orc ship feat/sso --draft"],
            },
            Entry {
                name: "stack-pr",
                summary: "Ship a flow as stacks of pull requests",
                examples: &["orc stack-pr feat/sso"],
            },
            Entry {
                name: "code-review",
                summary: "Have an agent review a flow or pull requests",
                examples: &[
                    "orc code-review feat/sso --no-post",
                    "orc code-review api#12 ui#34",
                ],
            },
            Entry {
                name: "address",
                summary: "Address review comments and CI failures",
                examples: &["orc address feat/sso --watch"],
            },
        ],
    },
    Group {
        name: "Finish",
        entries: &[
            Entry {
                name: "land",
                summary: "Land a flow on the base branch of each repo",
                examples: &["orc land feat/sso --push", "orc land feat/sso --revert"],
            },
            Entry {
                name: "replay",
                summary: "Rebuild work without commits that a remote dropped",
                examples: &["orc replay", "orc replay feat/sso"],
            },
            Entry {
                name: "cleanup",
                summary: "Remove the branches and worktrees of landed flows",
                examples: &["orc cleanup --dry-run", "orc cleanup feat/sso --force"],
            },
            Entry {
                name: "restore",
                summary: "List saved work, or restore it",
                examples: &["orc restore", "orc restore sv-2"],
            },
        ],
    },
    Group {
        name: "Connect",
        entries: &[
            Entry {
                name: "mcp",
                summary: "Let another agent work through orc, over MCP",
                examples: &["orc -C ~/src/myapp mcp --autonomy L2"],
            },
            Entry {
                name: "completions",
                summary: "Print completions for a shell",
                examples: &["orc completions fish > ~/.config/fish/completions/orc.fish"],
            },
            Entry {
                name: "man",
                summary: "Print or write the man pages",
                examples: &["orc man --dir ~/.local/share/man/man1"],
            },
            Entry {
                name: "config-schema",
                summary: "Print the JSON Schema of orc.toml",
                examples: &["orc config-schema > orc.schema.json"],
            },
        ],
    },
];

pub const EXIT_CODES: &str = "0 done, 1 failed, 2 bad usage or configuration, 3 waits for you";

/// Adds the overview and the examples to the command line `orc`.
pub fn with_help(orc: Command) -> Command {
    let overview = overview(&orc);
    orc.override_help(overview)
        .mut_subcommands(|command| with_examples(command, ""))
}

/// Returns the examples of a command such as `task` or `task add`.
pub fn examples(path: &str) -> Vec<&'static str> {
    let mut words = path.split(' ');
    let name = words.next();
    let subcommand = words.next();
    entries()
        .filter(|entry| Some(entry.name) == name)
        .flat_map(|entry| entry.examples)
        .filter(|example| subcommand.is_none() || example.split(' ').nth(2) == subcommand)
        .copied()
        .collect()
}

/// Returns every command and subcommand below `parent`, each with its path, such as `task add`.
pub fn descendants(parent: &Command) -> Vec<(String, &Command)> {
    let mut all = Vec::new();
    for command in parent.get_subcommands() {
        let name = command.get_name();
        if name == "help" {
            continue;
        }
        all.push((name.to_owned(), command));
        for (path, subcommand) in descendants(command) {
            all.push((format!("{name} {path}"), subcommand));
        }
    }
    all
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    GROUPS.iter().flat_map(|group| group.entries)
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

/// Returns the text of `orc --help`, since clap cannot group commands.
///
/// The names of the groups are a column of their own, because headings would not fit on one screen.
fn overview(orc: &Command) -> String {
    let about = orc.get_about().unwrap_or_default();
    let mut text = format!("{about}\n\n");
    text += &format!(
        "{BOLD}Usage:{BOLD:#} orc [-C DIR] [--json] [--yes] COMMAND, or orc --version\n\n"
    );
    for group in GROUPS {
        for (index, Entry { name, summary, .. }) in group.entries.iter().enumerate() {
            let heading = if index == 0 { group.name } else { "" };
            text += &format!("{BOLD}{heading:<11}{BOLD:#}{name:<15}{summary}\n");
        }
    }
    text += "\nNew here? Try `orc demo`. `orc help COMMAND` gives options and examples.\n";
    text + &format!("Exit codes: {EXIT_CODES}.\n")
}
