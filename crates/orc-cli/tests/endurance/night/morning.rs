//! The user in the morning, who runs only commands that orc's report has named.

use orc_testkit::{Output, Workspace, wait_until};

use super::backlog::{Backlog, Kind, Task};
use super::report;

pub fn follow_next_steps(ws: &Workspace, backlog: &Backlog) {
    // From here on, the workers that cheated or failed do their work.
    ws.raise("morning");
    for task in &backlog.tasks {
        if task.expected_wait().is_some() {
            follow_next_step(ws, task);
        }
    }
}

fn follow_next_step(ws: &Workspace, task: &Task) {
    let step = report::next_step(ws, task);
    match task.kind {
        Kind::Asks => {
            let answer = command_in(&step, "task answer").replace("TEXT", "Postgres");
            ws.orc(&answer).succeeds();
        }
        Kind::NamesMissingAgent => {
            let edit = command_in(&step, "task edit").replace("NAME", "claude");
            ws.orc(&edit).succeeds();
            // The run notices the edit by itself, and until then the task still seems to need a person.
            wait_until("the task has an agent", || {
                ws.state(&task.id) != "open/agent"
            });
        }
        Kind::DeclaresChangedTest => {
            run(ws, &step, "diff").says("the rule has changed");
            run(ws, &step, "decide ship");
        }
        Kind::ChangesNothing => {
            run(ws, &step, "task close");
        }
        Kind::NeverPasses => {
            run(ws, &step, "log").says(&format!("src/{} is wrong", task.id));
            let worktree = ws.repo_at(run(ws, &step, "task take").stdout.trim());
            worktree.commit(&format!("src/{}", task.id), &format!("{}\n", task.id));
            run(ws, &report::next_step(ws, task), "task submit");
        }
        _ => {
            run(ws, &step, "log");
            run(ws, &step, "task retry");
        }
    }
}

#[track_caller]
fn run(ws: &Workspace, step: &str, subcommand: &str) -> Output {
    ws.orc(command_in(step, subcommand)).succeeds()
}

/// Returns the arguments of the command `orc <subcommand> …` that `step` has in backticks.
#[track_caller]
fn command_in<'a>(step: &'a str, subcommand: &str) -> &'a str {
    let mut commands = step.split('`').filter_map(|part| part.strip_prefix("orc "));
    let command = commands.find(|command| command.starts_with(subcommand));
    command.unwrap_or_else(|| panic!("`orc {subcommand}` is not in the next step: {step}"))
}
