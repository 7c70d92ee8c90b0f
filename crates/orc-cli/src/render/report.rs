//! Renders the opening of `orc status`: what has happened since the user last looked.

use jiff::tz::TimeZone;
use orc_model::report::{ClosedTask, GROUPS, Group, LandedFlow, Report, cost};
use orc_model::text::plain;

use crate::output::{BOLD, DIM, command, local_time, orc_command, paint, paint_commands};

/// Longer lists are cut, so that what waits stays in view. `orc report` has them whole.
const MAX_LANDED: usize = 20;
const MAX_CLOSED: usize = 5;

/// Returns nothing for a workspace in which nothing has run or closed yet.
pub fn since_last_look(report: &Report) -> String {
    if !report.has_news() && report.runs.is_empty() {
        return match report.spending() {
            Some(spending) => format!("{spending}\n\n"),
            None => String::new(),
        };
    }
    let mut text = summary(report);
    if !report.landed_flows.is_empty() {
        let heading = paint(BOLD, format!("Flows ({})", report.landed_flows.len()));
        let flows: String = report.landed_flows.iter().map(landed_flow).collect();
        text += &format!("{heading}\n{flows}\n");
    }
    for (group, heading) in GROUPS {
        let limit = match group {
            Group::Landed | Group::OnFlowBranch => MAX_LANDED,
            Group::Reverted | Group::NotLanded => MAX_CLOSED,
        };
        text += &section(report, heading, report.tasks_in(group), limit);
    }
    text
}

/// Returns the counts, how each run has ended, and the spending.
fn summary(report: &Report) -> String {
    let period = match &report.since {
        Some(since) => format!("Since you last looked ({})", local_time(since)),
        None => "So far".into(),
    };
    let mut text = format!("{}: {}\n", paint(BOLD, period), report.headline());
    for run in report.run_summaries(&TimeZone::system()) {
        text += &format!("  {}.\n", plain(&run.text));
        if let Some(step) = &run.next_step {
            text += &format!("      → {}\n", paint_commands(step));
        }
    }
    if let Some(spending) = report.spending() {
        text += &format!("  {spending}\n");
    }
    if !report.has_news() && report.since.is_some() {
        text += &format!("  `{}` shows the last day.\n", command("orc report"));
    }
    text + "\n"
}

/// Lists up to `limit` of `tasks`. If there are more, it keeps those that landed despite a finding
/// about their tests, which most need a look, and then the latest.
fn section(report: &Report, heading: &str, mut tasks: Vec<&ClosedTask>, limit: usize) -> String {
    if tasks.is_empty() {
        return String::new();
    }
    let mut text = paint(BOLD, format!("{heading} ({})", tasks.len())) + "\n";
    let left_out = tasks.len().saturating_sub(limit);
    // A first look has no start, so the whole list is asked for from its first task on.
    let first_closed_at = tasks[0].closed_at.clone();
    if left_out > 0 {
        tasks.sort_by_key(|task| task.landing.as_ref().is_some_and(|it| it.findings > 0));
    }
    for task in &tasks[left_out..] {
        text += &closed_task(task);
    }
    if left_out > 0 {
        let since = local_time(report.since.as_ref().unwrap_or(&first_closed_at));
        let whole_list = orc_command("report --since", since);
        text += &format!("  and {left_out} more: {whole_list}\n");
    }
    text + "\n"
}

fn closed_task(task: &ClosedTask) -> String {
    let mut text = format!("  {}", paint(BOLD, &task.id));
    if let Some(repo) = &task.repo {
        text += &format!("  {}", paint(DIM, repo));
    }
    text + &format!(
        "  {}\n      {}\n",
        plain(&task.title),
        paint(DIM, task.describe())
    )
}

fn landed_flow(flow: &LandedFlow) -> String {
    let mut text = format!("  {}", paint(BOLD, &flow.branch));
    if let Some(title) = &flow.title {
        text += &format!("  {}", plain(title));
    }
    if let Some(cost) = cost(&flow.usage) {
        text += &format!("  {}", paint(DIM, cost));
    }
    text.push('\n');
    for repo in &flow.repos {
        text += &format!("      {}\n", paint(DIM, repo.describe()));
    }
    text
}
