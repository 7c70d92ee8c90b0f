//! Renders pull requests: those that orc is about to open, and those that exist.

use orc_engine::ops::ship::{LinkedPull, Planned};
use orc_model::readiness::{CheckState, PullState, Reviews};
use orc_model::text::plain;

use crate::output::table;

/// With more failed or pending checks than this, only their number is shown.
const MAX_CHECKS_NAMED: usize = 3;

/// Returns a table of what shipping will do in each repo.
pub fn preview(planned: &[Planned]) -> String {
    table(
        ["repo", "action", "branch", "commits", "lines", "title"],
        planned.iter().map(preview_row),
    )
}

fn preview_row(planned: &Planned) -> [String; 6] {
    let action = match planned.number {
        Some(number) if planned.pushes => format!("push to #{number}"),
        Some(number) => format!("keep #{number}"),
        None => "open".into(),
    };
    [
        planned.repo.to_string(),
        action,
        format!("{} → {}", planned.branch, planned.base),
        planned.commits.to_string(),
        planned.size.to_string(),
        planned.title.clone(),
    ]
}

/// Returns a line for each pull request, with its checks and reviews.
pub fn list(pulls: &[LinkedPull], indent: &str) -> String {
    let mut text = String::new();
    for pull in pulls {
        text += &plain(&format!(
            "{indent}{}  {}  {}\n",
            pull.label(),
            pull.url,
            state(pull)
        ));
    }
    text
}

fn state(pull: &LinkedPull) -> String {
    let is_open = pull.state == PullState::Open;
    let mut facts = Vec::new();
    if is_open && pull.draft {
        facts.push("draft".into());
    } else {
        facts.push(pull.state.to_string());
    }
    if is_open {
        for state in [
            CheckState::Failed,
            CheckState::Cancelled,
            CheckState::Pending,
            CheckState::Passed,
        ] {
            if let Some(checks) = checks_in_state(pull, state) {
                facts.push(format!("checks {state}: {checks}"));
            }
        }
    }
    if is_open && pull.readiness.queued {
        facts.push("in the merge queue".into());
    }
    if is_open && pull.readiness.behind {
        facts.push("behind its base".into());
    }
    if is_open && !pull.readiness.blocked_by.is_empty() {
        facts.push(format!(
            "depends on {}",
            pull.readiness.blocked_by.join(", ")
        ));
    }
    let reviews = pull.readiness.reviews;
    if reviews != Reviews::NotRequired {
        facts.push(format!("review {}", reviews.to_string().replace('_', " ")));
    }
    facts.join("; ")
}

/// Returns the names or the number of the checks in `state`, or `None` if there are none.
fn checks_in_state(pull: &LinkedPull, state: CheckState) -> Option<String> {
    let names: Vec<_> = pull
        .readiness
        .checks
        .iter()
        .filter(|check| check.state == state)
        .map(|check| check.name.as_str())
        .collect();
    if names.is_empty() {
        None
    } else if state == CheckState::Passed || names.len() > MAX_CHECKS_NAMED {
        Some(names.len().to_string())
    } else {
        Some(names.join(", "))
    }
}
