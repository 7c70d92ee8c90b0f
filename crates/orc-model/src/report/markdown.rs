//! Writes a report as Markdown. What waits comes before what has landed, which may be a long list.

use jiff::tz::TimeZone;

use super::data::{ClosedTask, LandedFlow, Report, WaitingTask};
use super::words::{GROUPS, cost, local_time};
use crate::markdown::inline;
use crate::names::{RepoName, TaskId};

impl Report {
    /// Returns the report on the workspace `name`, with its times in `zone`.
    pub fn to_markdown(&self, name: &str, zone: &TimeZone) -> String {
        let period = match &self.since {
            Some(since) => format!("Since {}", local_time(since, zone)),
            None => "So far".into(),
        };
        let mut text = format!("# orc report: {}\n\n", inline(name));
        text += &format!("{period}: {}.\n", self.headline());
        for run in self.run_summaries(zone) {
            text += &format!("\n{}.", inline(&run.text));
            if let Some(step) = &run.next_step {
                text += &format!(" Next: {}", inline(step));
            }
            text.push('\n');
        }
        if let Some(spending) = self.spending() {
            text += &format!("\n{spending}\n");
        }

        let mut waiting: Vec<String> = self.waiting.iter().map(waiting_task).collect();
        for flow in &self.waiting_flows {
            waiting.push(format!(
                "- Flow **{}** has no task left\n  - Next: {}\n",
                inline(flow.branch.as_str()),
                inline(&format!("`{}`", flow.next_step))
            ));
        }
        text += &section("Waits for you", waiting);
        let running = self.running.iter();
        let running = running.map(|task| label(&task.id, task.repo.as_ref(), &task.title));
        text += &section("Running", running);
        text += &section("Flows", self.landed_flows.iter().map(landed_flow));
        for (group, heading) in GROUPS {
            text += &section(heading, self.tasks_in(group).into_iter().map(closed_task));
        }
        text
    }
}

/// Returns a heading above the items of a list, or nothing if there is no item.
fn section(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() {
        return String::new();
    }
    format!("\n## {heading} ({})\n\n{}", items.len(), items.concat())
}

/// Returns the line that opens a task's item in a list.
fn label(id: &TaskId, repo: Option<&RepoName>, title: &str) -> String {
    let repo = match repo {
        Some(repo) => format!(" ({})", inline(repo.as_str())),
        None => String::new(),
    };
    format!("- **{}**{repo} {}\n", inline(id.as_str()), inline(title))
}

fn waiting_task(task: &WaitingTask) -> String {
    let mut text = label(&task.id, task.repo.as_ref(), &task.title);
    text += &format!("  - Why (`{}`): {}\n", task.code, inline(&task.reason));
    text + &format!("  - Next: {}\n", inline(&task.next_step))
}

fn closed_task(task: &ClosedTask) -> String {
    let label = label(&task.id, task.repo.as_ref(), &task.title);
    format!("{label}  - {}\n", inline(&task.describe()))
}

fn landed_flow(flow: &LandedFlow) -> String {
    let mut text = format!("- **{}**", inline(flow.branch.as_str()));
    if let Some(title) = &flow.title {
        text += &format!(" {}", inline(title));
    }
    if let Some(cost) = cost(&flow.usage) {
        text += &format!(" ({cost})");
    }
    text.push('\n');
    for repo in &flow.repos {
        text += &format!("  - In {}\n", inline(&repo.describe()));
    }
    text
}
