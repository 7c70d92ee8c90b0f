//! Says of a task where it stands, and which command moves it on.

use std::fmt::Write;

use orc_engine::Workspace;
use orc_model::agent::Usage;
use orc_model::records::{Flow, Task};
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};

use crate::output::{BOLD, COMMAND, DIM, WAITS, paint, word};

/// Its status, with the reason or the resolution: `blocked (checks)`.
pub fn standing(task: &Task) -> String {
    let state = &task.state;
    let detail = state
        .reason()
        .map(|reason| reason.to_string())
        .or(state.resolution.map(|how| how.to_string()));
    match detail {
        Some(_) if state.given_up => format!("{} (given up)", state.status),
        Some(detail) => format!("{} ({detail})", state.status),
        None if state.status == Status::Open && task.waiting => "open (waiting)".into(),
        None => state.status.to_string(),
    }
}

/// `t-3  api  Title`.
pub fn label(task: &Task) -> String {
    let repo = task
        .repo
        .as_ref()
        .map(|repo| paint(DIM, repo) + "  ")
        .unwrap_or_default();
    format!("{}  {repo}{}", paint(BOLD, &task.id), plain(&task.title))
}

pub fn command(text: impl std::fmt::Display) -> String {
    paint(COMMAND, text)
}

pub fn land(ws: &Workspace, flow: &Flow) -> String {
    command(format!(
        "orc {} {}",
        ws.way_to_land(flow),
        word(flow.branch.as_str())
    ))
}

/// What to do about a task that has not closed.
pub fn next_step(task: &Task) -> Option<String> {
    let orc = |verb: &str| command(format!("orc {verb} {}", word(task.id.as_str())));
    let (retry, run) = (orc("task retry"), orc("run"));
    Some(match task.state.reason() {
        Some(Reason::Decision) => format!(
            "read {}, then {} (or iterate, or reject)",
            orc("diff"),
            orc("decide ship")
        ),
        Some(Reason::Checkout) => format!("commit or stash your changes, then {run}"),
        Some(Reason::Target) if task.flow.is_some() => {
            format!(
                "mend it, or merge the fix, in the flow's worktree, then {run}; if this task is to mend it, {retry}"
            )
        }
        Some(Reason::Target) => {
            format!("mend the target, then {run}; if this task is to mend it, {retry}")
        }
        Some(Reason::Conflict) => {
            format!(
                "{retry} has a worker redo it on the new base; {} checks it out",
                orc("restore")
            )
        }
        Some(Reason::Sync | Reason::Setup | Reason::Gate) => {
            format!("mend the cause, then {retry}")
        }
        Some(Reason::NoChange) => format!(
            "{} if nothing was needed, or else {retry}",
            orc("task close --done")
        ),
        Some(Reason::Dependency) => format!(
            "retry the task that it depends on, or pass that to {} if it was done elsewhere; {} gives this one up",
            command("orc task close --done"),
            orc("task close")
        ),
        Some(Reason::Tracker) => {
            format!("free it in the tracker and sync or import again, or take it over with {retry}")
        }
        Some(_) => format!("read {}, then {retry}", orc("log")),
        None if task.state.status == Status::InProgress => orc("log --follow"),
        None if task.state.status == Status::Closed || task.waiting => return None,
        None => run,
    })
}

/// A few lines on a task that has not closed.
pub fn explain(task: &Task) -> String {
    let why = match &task.state.attention {
        Some(attention) => format!(": {}", plain(headline(&attention.message))),
        None if task.waiting && task.depends_on.is_empty() && task.parent.is_some() => {
            ": on its parent".into()
        }
        None if task.waiting => {
            format!(
                ": on {}",
                task.depends_on
                    .iter()
                    .map(|id| id.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        None => String::new(),
    };
    let mut text = format!(
        "  {}\n      {}{why}\n",
        label(task),
        paint(WAITS, standing(task))
    );
    if let Some(step) = next_step(task) {
        let _ = writeln!(text, "      → {step}");
    }
    text
}

/// [`explain`] for each task, those that need a person first, and not for hundreds of them.
pub fn explain_all(tasks: &[Task]) -> String {
    const MOST: usize = 30;
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by_key(|task| task.state.attention.is_none());
    let mut text: String = tasks.iter().take(MOST).map(|task| explain(task)).collect();
    if tasks.len() > MOST {
        let _ = writeln!(
            text,
            "  and {} more: {}",
            tasks.len() - MOST,
            command("orc task list")
        );
    }
    text
}

/// `1200 tokens in, 60 out, $0.03`; nothing for an agent that reports none.
pub fn usage(usage: &Usage) -> Option<String> {
    let cost = usage.cost_usd.map(|usd| {
        if usd < 0.1 {
            format!(", ${usd:.4}")
        } else {
            format!(", ${usd:.2}")
        }
    });
    (*usage != Usage::default()).then(|| {
        format!(
            "{} tokens in, {} out{}",
            usage.input_tokens,
            usage.output_tokens,
            cost.unwrap_or_default()
        )
    })
}
